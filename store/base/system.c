#include "store/base/system.h"

#include "store/base/map.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * HST_SECOND + now.tv_nsec;
}

int64_t hst_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t hst_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

struct timespec hst_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / HST_SECOND, .tv_nsec = ns % HST_SECOND};
}

void hst_sleep_ns(int64_t ns)
{
    struct timespec left = hst_timespec(ns);
    while (nanosleep(&left, &left) < 0 && errno == EINTR) {
    }
}

void hst_random_id(char id[HST_ID_LENGTH + 1])
{
    uint64_t bits;
    if (getrandom(&bits, sizeof(bits), GRND_NONBLOCK) != sizeof(bits)) {
        /* Early in boot, or under a strict seccomp filter. */
        int64_t seed[] = {hst_wall_ns(), hst_monotonic_ns(), getpid(), (int64_t)(uintptr_t)id};
        bits = hst_hash(seed, sizeof(seed));
    }
    snprintf(id, HST_ID_LENGTH + 1, "%016" PRIx64, bits);
}

/* A process that sets its title puts its arguments into argv[0], with spaces between them. */
void hst_program_name(const char *command, char *name, size_t size)
{
    char path[PATH_MAX];
    size_t length = strcspn(command, " \t\n");
    if (command[length] && access(command, F_OK) == 0)
        length = strlen(command);
    snprintf(path, sizeof(path), "%.*s", (int)HST_MIN(length, sizeof(path)), command);
    hst_utf8_copy(name, size, basename(path));
}

int hst_off_streams(int fd)
{
    const int streams = 3;
    if (fd < 0 || fd >= streams)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, streams);
    close(fd);
    return moved;
}

bool hst_read_small_file(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    size_t used = 0;
    ssize_t got;
    while ((got = read(fd, text + used, size - 1 - used)) > 0)
        used += (size_t)got;
    close(fd);
    text[used] = '\0';
    return got == 0;
}
