/* Work of a known size for test_pmu.py. The first argument names the scenario. */
#include "tests/system/drivers/forks.h"

#include <hindstat/pmu.h>

#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t watched;
static char watchpoint[64];

static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s\n", hst_last_error());
        exit(1);
    }
}

__attribute__((no_sanitize("thread"))) static void write_watched(int times)
{
    for (int i = 0; i < times; i++)
        watched = 1;
}

static hst_collector *start_collector(const char *labels, const char *per)
{
    struct hst_collector_options options = {.size = sizeof(options),
                                            .events = watchpoint,
                                            .sample = per ? NULL : watchpoint,
                                            .labels = labels,
                                            .per = per};
    hst_collector *collector;
    check(hst_collector_open(&options, &collector));
    check(hst_collector_start(collector));
    return collector;
}

static void outlive_runs(void)
{
    hst_collector *lasting = start_collector("who=lasting", NULL);
    write_watched(1);
    check(hst_start(NULL));
    write_watched(2);
    hst_collector *brief = start_collector("who=brief", NULL);
    write_watched(4);
    check(hst_flush());
    write_watched(8);
    check(hst_collector_read(brief));
    hst_collector_close(brief);
    write_watched(16);
    check(hst_flush());
    check(hst_stop());
    write_watched(32);
    check(hst_start(NULL));
    write_watched(64);
    check(hst_collector_read(lasting));
    printf("%lld\n", (long long)hst_collector_count(lasting, 0)->value);
    check(hst_stop());
    hst_collector_close(lasting);
}

static void *write_in_thread(void *unused)
{
    write_watched(10);
    usleep(1000);
    write_watched(10);
    return unused;
}

/* Collectors and threads come and go, and the process forks, all while periods end. */
static void churn(void)
{
    check(hst_start(NULL));
    hst_collector *lasting = start_collector("who=lasting", "thread");
    for (int i = 0; i < 60; i++) {
        pthread_t thread;
        hst_collector *brief = start_collector("who=brief", "cpu");
        pthread_create(&thread, NULL, write_in_thread, NULL);
        check(hst_collector_read(lasting));
        pthread_join(thread, NULL);
        hst_collector_close(brief);
        if (MAY_FORK && i % 20 == 0 && fork() == 0)
            _exit(hst_collector_start(lasting) == HST_ESTATE ? 0 : 1);
    }
    for (int status; wait(&status) > 0;)
        if (status)
            exit(1);
}

static void make_calls(void)
{
    uint32_t word = 0;
    for (int i = 0; i < 300; i++)
        syscall(SYS_getppid);
    for (int i = 0; i < 7; i++)
        syscall(SYS_fchdir, -1);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_nsec = 30000000});
}

static void *write_for_each_line(void *unused)
{
    prctl(PR_SET_NAME, "writer");
    printf("%s %d\n", watchpoint, gettid());
    for (char line[32]; fflush(stdout) == 0 && fgets(line, sizeof(line), stdin); puts("done"))
        write_watched((int)strtol(line, NULL, 10));
    return unused;
}

static void be_attached_to(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, write_for_each_line, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"runs", outlive_runs},
                     {"churn", churn},
                     {"calls", make_calls},
                     {"target", be_attached_to}};
    snprintf(watchpoint, sizeof(watchpoint), "mem:%p/8:w/name=writes/u", (void *)&watched);
    for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
