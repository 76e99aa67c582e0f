/* A watchdog is a hook that looks for a count of beats that has stopped moving. */
#include "recorder/base/last_error.h"
#include "recorder/live/incidents.h"
#include "store/base/text.h"

#include <sys/syscall.h>
#include <unistd.h>

struct hst_watchdog {
    uint64_t beats;
    int64_t tid;       /* Of the thread that beat last. */
    uint32_t beat_run; /* The run in which it did. */

    /* The flusher's. */
    hst_hook *hook;
    int64_t timeout_ns;
    void (*on_stall)(void *context);
    void *context;
    uint64_t seen_beats, last_incident;
    int64_t seen_ns;
    uint32_t seen_run;
    pid_t pid;
    bool is_armed;
    char name[200];
};

static void report_stall(struct hst_watchdog *watchdog, int64_t silent_ns)
{
    const struct hst_thread *thread = hst_thread_join();
    if (thread)
        hst_raise_incident(thread, &watchdog->last_incident,
                           &(struct hst_incident){.kind = HST_INCIDENT_STALL,
                                                  .name = watchdog->name,
                                                  .tid = HST_GET(watchdog->tid),
                                                  .duration_ns = hst_present(silent_ns)});
    if (watchdog->on_stall)
        watchdog->on_stall(watchdog->context); /* Last, since it may stop the watchdog. */
}

static void check(void *context)
{
    struct hst_watchdog *watchdog = context;
    int64_t now_ns = hst_monotonic_ns();
    uint64_t beats = HST_ACQUIRE(watchdog->beats);
    uint32_t run = HST_GET(hst_live.run_count);
    if (run != watchdog->seen_run) {
        /* Nobody looked between runs. After a fork, the thread that beat may not exist. */
        watchdog->is_armed = watchdog->pid == getpid() || HST_GET(watchdog->beat_run) == run;
        watchdog->seen_run = run;
    } else if (beats != watchdog->seen_beats) {
        watchdog->is_armed = true;
    } else {
        if (watchdog->is_armed && now_ns - watchdog->seen_ns >= watchdog->timeout_ns) {
            watchdog->is_armed = false;
            report_stall(watchdog, now_ns - watchdog->seen_ns);
        }
        return;
    }
    watchdog->seen_beats = beats;
    watchdog->seen_ns = now_ns;
}

hst_watchdog *hst_watchdog_start(const char *name, uint64_t timeout_ms,
                                 void (*on_stall)(void *context), void *context)
{
    struct hst_error err;
    int rc = timeout_ms && name
                 ? 0
                 : hst_fail(&err, HST_EINVAL, "a watchdog needs a name and a timeout");
    struct hst_watchdog *watchdog = rc == 0 ? malloc(sizeof(*watchdog)) : NULL;
    if (!watchdog) {
        if (rc == 0)
            hst_error_set(&err, HST_ENOMEM, "out of memory");
        hst_keep_error(&err);
        return NULL;
    }
    *watchdog = (struct hst_watchdog){
        .tid = syscall(SYS_gettid),
        .timeout_ns = hst_saturate((hst_int128)timeout_ms * HST_MS),
        .on_stall = on_stall,
        .context = context,
        .pid = getpid(),
    };
    hst_utf8_copy(watchdog->name, sizeof(watchdog->name), name);
    hst_hook *hook = hst_hook_add(HST_MIN(timeout_ms / 8 + 1, 100), check, watchdog);
    if (!hook) {
        free(watchdog);
        return NULL;
    }
    HST_RELEASE(watchdog->hook, hook);
    return watchdog;
}

void hst_watchdog_beat(hst_watchdog *watchdog)
{
    if (!watchdog)
        return;
    /* Joining gives the tid with no later system call, and starts the run of a forked child. */
    const struct hst_thread *thread = hst_self->slot ? hst_self : hst_thread_join();
    if (thread)
        HST_SET(watchdog->tid, HST_GET(thread->slot->tid));
    HST_SET(watchdog->beat_run, HST_GET(hst_live.run_count));
    HST_RELEASE(watchdog->beats, HST_GET(watchdog->beats) + 1);
}

void hst_watchdog_stop(hst_watchdog *watchdog)
{
    if (!watchdog)
        return;
    hst_hook_remove(HST_ACQUIRE(watchdog->hook));
    free(watchdog);
}
