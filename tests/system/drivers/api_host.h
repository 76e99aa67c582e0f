/* Commands of api.c that are the host's own doings: work to be measured, and lost privileges. */
#pragma once

#include "tests/system/drivers/api_calls.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The samples are looked for under this name. */
__attribute__((noinline, no_sanitize_thread)) static void burn_cpu(int64_t ns)
{
    for (int64_t end_ns = thread_cpu_ns() + ns; thread_cpu_ns() < end_ns;)
        for (int i = 0; i < 200000; i++)
            __asm__ volatile("");
}

/* Each page faults once, and is given back. */
static void touch_pages(size_t pages)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = pages * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += page_size)
        ((volatile char *)memory)[i] = 1;
    munmap(memory, size);
}

static void move_mebibytes(uint64_t to_read, uint64_t to_write)
{
    static char block[1 << 20];
    int fd = open("/dev/zero", O_RDWR | O_CLOEXEC);
    for (uint64_t i = 0; i < to_read + to_write; i++)
        if ((i < to_read ? read(fd, block, sizeof(block)) : write(fd, block, sizeof(block))) < 0)
            err(1, "/dev/zero");
    close(fd);
}

/* As a container's default filter does. */
static int deny_perf_events(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

/* After this, the modes of files bind root too. */
static long drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    return syscall(SYS_capset, &header, none);
}

static bool call_host(char **words, int64_t *result)
{
    if (IS("tid"))
        *result = syscall(SYS_gettid);
    else if (IS("name_thread"))
        *result = prctl(PR_SET_NAME, words[1]);
    else if (IS("chdir"))
        *result = chdir(word(words, 1));
    else if (IS("sleep"))
        *result = usleep((useconds_t)NUMBER(1));
    else if (IS("await_file"))
        while (access(word(words, 1), F_OK) < 0)
            usleep(1000);
    else if (IS("open_descriptor"))
        *result = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (IS("burn"))
        burn_cpu((int64_t)NUMBER(1));
    else if (IS("touch"))
        touch_pages(NUMBER(1));
    else if (IS("move"))
        move_mebibytes(NUMBER(1), NUMBER(2));
    else if (IS("deny_perf_events"))
        *result = deny_perf_events();
    else if (IS("drop_capabilities"))
        *result = drop_capabilities();
    else
        return false;
    return true;
}
