/* Spends CPU time in known places. Its argument says where. */
#include <hindstat/hindstat.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define WORKLOAD __attribute__((noinline, disable_sanitizer_instrumentation))
#else
#define WORKLOAD __attribute__((noipa, no_sanitize("address", "thread", "undefined")))
#endif

#define FOR_MS(ms) for (long end = cpu_us() + (ms)*1000L; cpu_us() < end;)
#define SPIN(turns)                                                                                \
    for (long turn = 0; turn < (turns); turn++)                                                    \
    __asm__ volatile("")

enum { TURNS = 100000, NOBODY = 65534 };

static void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

WORKLOAD static void seventy(void)
{
    FOR_MS(70) SPIN(TURNS);
}

WORKLOAD static void thirty(void)
{
    FOR_MS(30) SPIN(TURNS);
}

static pthread_barrier_t gate;

static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&gate);
    for (int round = 0; round < 3; round++) {
        seventy();
        thirty();
    }
    return NULL;
}

/* One thread is older than the recorder, and one younger. */
static void split(void)
{
    pthread_t early;
    pthread_t late;
    pthread_barrier_init(&gate, NULL, 2);
    require(pthread_create(&early, NULL, work, "early") == 0, "pthread_create");
    require(hst_start(NULL) == 0, "hst_start");
    require(pthread_create(&late, NULL, work, "late") == 0, "pthread_create");
    pthread_join(early, NULL);
    pthread_join(late, NULL);
}

static void split_as_ordinary_user(void)
{
    require(geteuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0), "setuid");
    prctl(PR_SET_DUMPABLE, 1); /* As if that user had started us. */
    split();
}

/* The linker marks the ends of a section whose name is an identifier. */
extern const char template_start[] __asm__("__start_template");
extern const char template_end[] __asm__("__stop_template");

WORKLOAD __attribute__((section("template"), used)) static void generated(long turns)
{
    SPIN(turns);
}

/* As a JIT compiler: runs code under one name, and after a flush the same bytes under another. */
static void jit(void)
{
    size_t size = (size_t)(template_end - template_start);
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(code != MAP_FAILED, "mmap");
    for (size_t i = 0; i < size; i++)
        code[i] = template_start[i];
    __builtin___clear_cache(code, code + size);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    unlink(path);
    FILE *map = fopen(path, "wxe");
    require(map != NULL, path);
    for (int version = 1; version <= 2; version++) {
        fprintf(map, "%lx %zx JS:*hot v%d app.js:7\n", (unsigned long)code, size, version);
        fflush(map);
        FOR_MS(40)((void (*)(long))code)(TURNS);
        puts("ran");
        fflush(stdout);
        getchar(); /* The test answers once those samples are stored. */
    }
    fclose(map);
    unlink(path);
}

static void vdso(void)
{
    struct timespec now;
    FOR_MS(60)
    for (int i = 0; i < 1000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void kernel(void)
{
    static char zeros[1 << 20];
    int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    FOR_MS(60) require(read(fd, zeros, sizeof(zeros)) > 0, "read");
    close(fd);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"split", split},
                 {"ordinary", split_as_ordinary_user},
                 {"jit", jit},
                 {"vdso", vdso},
                 {"kernel", kernel}};
    for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(modes[0]); i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
