/*
 * (1) Threads are listed before the first is opened. None of them can have inherited the event,
 *     so none is counted twice.
 * (2) A thread that starts meanwhile inherits the event only if its creator had it already, and
 *     nothing tells which. So all is closed, which takes the inherited copies too, and opened anew.
 * (3) If threads never stop starting, the last attempt stands and the detail says so.
 * (4) A sampled event is opened once per CPU: the kernel maps no ring for an inherited event
 *     that may run on any.
 */
#include "recorder/sources/pmu/attach.h"

#include "recorder/sources/pmu/attr.h"
#include "recorder/sources/pmu/host.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ATTEMPTS = 8 };

struct attempt {
    hst_id_list cpus, threads, threads_after;
    bool unlisted; /* /proc did not give the threads. */
    int failure;   /* The latest errno. */
    size_t newcomers;
};

static int choose_threads(struct attempt *attempt, pid_t child)
{
    hst_id_list *threads = &attempt->threads;
    threads->count = 0;
    if (child)
        return hst_array_push(threads, child) ? 0 : HST_ENOMEM;
    if (hst_host_threads(threads) < 0)
        return HST_ENOMEM;
    attempt->unlisted = threads->count == 0;
    if (!attempt->unlisted)
        return 0;
    bool room = hst_array_push(threads, getpid()) &&
                (gettid() == getpid() || hst_array_push(threads, gettid()));
    return room ? 0 : HST_ENOMEM;
}

/* There must be room for the descriptor. Returns 0 or an errno. */
static int open_one(struct hst_event *event, pid_t tid, int cpu)
{
    struct hst_descriptor descriptor = {.fd = hst_attr_open(&event->attr, tid, cpu), .cpu = cpu};
    if (descriptor.fd < 0)
        return -descriptor.fd;
    if (ioctl(descriptor.fd, PERF_EVENT_IOC_ID, &descriptor.id) < 0) {
        int failure = errno;
        close(descriptor.fd);
        return failure;
    }
    event->descriptors.items[event->descriptors.count++] = descriptor;
    return 0;
}

static void open_threads(struct hst_event *event, struct attempt *attempt)
{
    event->missed_threads = 0;
    attempt->failure = ESRCH;
    hst_array_each (tid, &attempt->threads) {
        bool missed = false;
        hst_array_each (cpu, &attempt->cpus) {
            int failure = open_one(event, *tid, *cpu);
            if (failure && failure != ESRCH) { /* A thread that has exited is no loss. */
                attempt->failure = failure;
                missed = true;
            }
        }
        event->missed_threads += missed;
    }
}

static int count_newcomers(struct attempt *attempt)
{
    if (hst_host_threads(&attempt->threads_after) < 0)
        return HST_ENOMEM;
    hst_array_each (tid, &attempt->threads_after)
        attempt->newcomers += !hst_id_list_has(&attempt->threads, *tid);
    return 0;
}

static int try_once(struct hst_event *event, struct attempt *attempt, pid_t child, size_t budget)
{
    hst_event_close_descriptors(event);
    attempt->newcomers = 0;
    if (choose_threads(attempt, child) < 0)
        return HST_ENOMEM;
    size_t needed = attempt->threads.count * attempt->cpus.count;
    if (needed > budget) {
        hst_event_refuse(event, HST_EVENT_FAILED,
                         "it needs %zu descriptors and %zu can be spared; raise `ulimit -n`, or "
                         "start recording before the program starts its threads",
                         needed, budget);
        return 0;
    }
    if (!hst_array_reserve(&event->descriptors, needed))
        return HST_ENOMEM;
    open_threads(event, attempt);
    if (event->descriptors.count == 0) {
        hst_event_refuse_errno(event, attempt->failure);
        return 0;
    }
    return child || attempt->unlisted ? 0 : count_newcomers(attempt);
}

static void note_gaps(struct hst_event *event, const struct attempt *attempt)
{
    char text[128];
    if (attempt->unlisted)
        hst_event_note(event, "/proc does not list this process's threads, so some that started "
                              "earlier may be missing");
    if (attempt->newcomers)
        hst_event_note(event, "threads kept starting while it was opened, so %zu may be missing",
                       attempt->newcomers);
    if (event->missed_threads)
        hst_event_note(event, "could not be opened on %zu of %zu threads: %s",
                       (size_t)event->missed_threads, attempt->threads.count,
                       strerror_r(attempt->failure, text, sizeof(text)));
}

int hst_event_attach(struct hst_event *event, pid_t child, size_t budget)
{
    struct attempt attempt = {0};
    int rc = event->spec.hz                      ? hst_host_cpus(&attempt.cpus)
             : hst_array_push(&attempt.cpus, -1) ? 0
                                                 : HST_ENOMEM;
    for (int i = 0; rc == 0 && i < ATTEMPTS; i++) {
        rc = try_once(event, &attempt, child, budget);
        if (!attempt.newcomers)
            break;
    }
    if (rc == 0 && event->status == HST_EVENT_OK)
        note_gaps(event, &attempt);
    hst_array_free(&attempt.cpus);
    hst_array_free(&attempt.threads);
    hst_array_free(&attempt.threads_after);
    return rc;
}
