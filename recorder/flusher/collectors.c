/*
 * (1) The list's mutex is taken before a collector's. The flusher holds it while it works through
 *     the list; a program takes it only to open and close.
 * (2) Fork waits for neither. A collector joins and leaves the list by one store, so the child can
 *     walk it, close the descriptors, and start an empty one.
 * (3) A closed collector gives its descriptors back at once, and stays in the list until its last
 *     period has been taken.
 */
#include "recorder/flusher/collectors.h"

#include "recorder/base/last_error.h"
#include "recorder/live/live.h"

#include <pthread.h>
#include <unistd.h>

#define DRAIN_NS (10 * HST_MS)

enum { CLOSED_TO_END_PERIOD = 256, CLOSED_MAX = 4096 };

struct hst_collector {
    struct hst_collector *next;
    pthread_mutex_t mutex;
    struct hst_pmu *pmu;
    bool is_inherited;                         /* From the parent of a fork. */
    bool is_closed, is_declared, is_in_period; /* These are under the list's mutex. */
};

static struct collectors {
    pthread_mutex_t mutex;
    hst_collector *first, *own;
    bool is_run_on, has_hasty;
    size_t closed;
    uint64_t dropped;
    int64_t drain_due_ns;
} list = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Kept reachable, since what a thread of another process was changing cannot be freed. */
static hst_collector *inherited;

#define each_collector(each)                                                                       \
    for (hst_collector * (each) = list.first; (each); (each) = (each)->next)

/* Returns the cancellation state to restore: a thread must not be cancelled holding a mutex. */
static int lock(pthread_mutex_t *mutex)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(mutex);
    return cancel_state;
}

static void unlock(pthread_mutex_t *mutex, int cancel_state)
{
    pthread_mutex_unlock(mutex);
    pthread_setcancelstate(cancel_state, NULL);
}

static void forget_in_child(void)
{
    for (hst_collector *collector; (collector = list.first);) {
        hst_pmu_close_in_child(collector->pmu);
        collector->is_inherited = true;
        list.first = collector->next;
        collector->next = inherited;
        inherited = collector;
    }
    list = (struct collectors){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static void watch_forks_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

static int add(struct hst_pmu_options options, hst_collector **out, struct hst_error *err)
{
    hst_collector *collector = calloc(1, sizeof(*collector));
    if (!collector)
        return hst_fail_memory(err);
    collector->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    options.next_series_number = hst_live_next_series_number;
    int rc = hst_pmu_open(&options, &collector->pmu, err);
    if (rc < 0) {
        free(collector);
        return rc;
    }
    watch_forks_once();
    int cancel_state = lock(&list.mutex);
    collector->next = list.first;
    HST_RELEASE(list.first, collector);
    if (hst_pmu_is_hasty(collector->pmu))
        HST_SET(list.has_hasty, true);
    *out = collector;
    unlock(&list.mutex, cancel_state);
    return 0;
}

static void remove_at(hst_collector **link)
{
    hst_collector *collector = *link;
    HST_RELEASE(*link, collector->next);
    list.closed -= collector->is_closed;
    hst_pmu_close(collector->pmu);
    free(collector);
}

static void remove_one(const hst_collector *collector)
{
    hst_collector **link = &list.first;
    while (*link && *link != collector)
        link = &(*link)->next;
    if (*link)
        remove_at(link);
}

/* ---- For the flusher. ---- */

int hst_collectors_begin_run(const struct hst_pmu_options *options, struct hst_error *err)
{
    watch_forks_once();
    pthread_mutex_lock(&list.mutex);
    each_collector (each) {
        pthread_mutex_lock(&each->mutex);
        hst_pmu_restart(each->pmu);
        pthread_mutex_unlock(&each->mutex);
        each->is_declared = each->is_in_period = false;
    }
    HST_SET(list.is_run_on, true);
    pthread_mutex_unlock(&list.mutex);
    return options ? add(*options, &list.own, err) : 0;
}

void hst_collectors_end_run(void)
{
    watch_forks_once();
    pthread_mutex_lock(&list.mutex);
    HST_SET(list.is_run_on, false);
    remove_one(list.own);
    list.own = NULL;
    for (hst_collector **link = &list.first; *link;) {
        if ((*link)->is_closed)
            remove_at(link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&list.mutex);
}

size_t hst_collectors_each_trouble(void (*tell)(const char *name, const char *status,
                                                const char *detail))
{
    pthread_mutex_lock(&list.mutex);
    size_t working = list.own ? hst_pmu_each_trouble(list.own->pmu, tell) : 0;
    pthread_mutex_unlock(&list.mutex);
    return working;
}

void hst_collectors_poll(struct hst_pmu_losses *losses)
{
    pthread_mutex_lock(&list.mutex);
    *losses = (struct hst_pmu_losses){.samples = list.dropped};
    list.dropped = 0;
    bool has_hasty = false;
    each_collector (each) {
        struct hst_pmu_losses own;
        pthread_mutex_lock(&each->mutex);
        hst_pmu_ignore_thread(each->pmu, gettid());
        hst_pmu_poll(each->pmu);
        hst_pmu_take_losses(each->pmu, &own);
        has_hasty |= hst_pmu_is_hasty(each->pmu);
        pthread_mutex_unlock(&each->mutex);
        losses->samples += own.samples;
        losses->throttles += own.throttles;
        losses->threads += own.threads;
    }
    HST_SET(list.has_hasty, has_hasty);
    pthread_mutex_unlock(&list.mutex);
}

int64_t hst_collectors_drain(int64_t now_ns)
{
    if (!HST_GET(list.has_hasty))
        return INT64_MAX;
    if (now_ns < list.drain_due_ns)
        return list.drain_due_ns;
    pthread_mutex_lock(&list.mutex);
    each_collector (each) {
        pthread_mutex_lock(&each->mutex);
        hst_pmu_ignore_thread(each->pmu, gettid());
        hst_pmu_drain(each->pmu);
        pthread_mutex_unlock(&each->mutex);
    }
    pthread_mutex_unlock(&list.mutex);
    return list.drain_due_ns = now_ns + DRAIN_NS;
}

static int declare(hst_collector *collector, bool again, struct hst_snapshot *snapshot)
{
    if (collector->is_declared && !again)
        return 0;
    pthread_mutex_lock(&collector->mutex);
    int rc = hst_pmu_declare(collector->pmu, snapshot);
    pthread_mutex_unlock(&collector->mutex);
    collector->is_declared |= rc == 0;
    return rc;
}

int hst_collectors_declare(bool all, struct hst_snapshot *snapshot)
{
    int rc = 0;
    pthread_mutex_lock(&list.mutex);
    each_collector (each)
        rc = rc < 0 ? rc : declare(each, all, snapshot);
    pthread_mutex_unlock(&list.mutex);
    return rc;
}

static int collect(hst_collector *collector, struct hst_snapshot *snapshot)
{
    int rc = declare(collector, false, snapshot);
    if (rc < 0)
        return rc;
    pthread_mutex_lock(&collector->mutex);
    rc = hst_pmu_collect(collector->pmu, snapshot);
    pthread_mutex_unlock(&collector->mutex);
    collector->is_in_period = rc == 0;
    return rc;
}

int hst_collectors_collect(struct hst_snapshot *snapshot)
{
    int rc = 0;
    pthread_mutex_lock(&list.mutex);
    for (hst_collector **link = &list.first; rc == 0 && *link;) {
        if (!(*link)->is_in_period && (rc = collect(*link, snapshot)) == 0 && (*link)->is_closed) {
            struct hst_pmu_losses losses;
            hst_pmu_take_losses((*link)->pmu, &losses);
            list.dropped += losses.samples;
            remove_at(link);
        } else {
            link = &(*link)->next;
        }
    }
    each_collector (each)
        each->is_in_period &= rc < 0;
    pthread_mutex_unlock(&list.mutex);
    return rc;
}

/* ---- For the program. ---- */

static int open_collector(const struct hst_collector_options *theirs, hst_collector **out,
                          struct hst_error *err)
{
    struct hst_collector_options ours = {0};
    if (!theirs || !out)
        return hst_fail(err, HST_EINVAL, "hst_collector_open needs options, and a place for it");
    int rc = hst_copy_sized(&ours, sizeof(ours), theirs, "hst_collector_options", err);
    if (rc < 0)
        return rc;
    struct hst_pmu_options options = {
        .events = ours.events,
        .sample = ours.sample,
        .syscalls = ours.syscalls,
        .per = ours.per,
        .labels = ours.labels,
        .target = {.pids = ours.pids, .cpus = ours.cpus, .cgroup = ours.cgroup},
        .from_exec = ours.from_exec,
        .is_paused = true,
    };
    if (hst_config_is_switched_off())
        options.events = options.sample = options.syscalls = NULL;
    return add(options, out, err);
}

int hst_collector_open(const struct hst_collector_options *options, hst_collector **out)
{
    struct hst_error err;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int rc = open_collector(options, out, &err);
    pthread_setcancelstate(cancel_state, NULL);
    return rc < 0 ? hst_keep_error(&err) : 0;
}

enum call { START, PAUSE, READ, ENDED };

static int perform(hst_collector *collector, enum call call)
{
    struct hst_error err;
    int rc = !collector                ? hst_fail(&err, HST_EINVAL, "the collector is NULL")
             : collector->is_inherited ? hst_fail(&err, HST_ESTATE,
                                                  "the collector belongs to the parent of this "
                                                  "process; open another")
                                       : 0;
    if (rc < 0)
        return hst_keep_error(&err);
    int cancel_state = lock(&collector->mutex);
    if (call == READ && hst_pmu_read(collector->pmu, HST_GET(list.is_run_on)) < 0)
        rc = hst_fail_memory(&err);
    else if (call == ENDED)
        rc = hst_pmu_has_ended(collector->pmu);
    else if (call != READ)
        hst_pmu_switch(collector->pmu, call == START);
    unlock(&collector->mutex, cancel_state);
    return rc < 0 ? hst_keep_error(&err) : rc;
}

int hst_collector_start(hst_collector *collector)
{
    return perform(collector, START);
}

int hst_collector_pause(hst_collector *collector)
{
    return perform(collector, PAUSE);
}

int hst_collector_read(hst_collector *collector)
{
    return perform(collector, READ);
}

int hst_collector_ended(hst_collector *collector)
{
    return perform(collector, ENDED);
}

const struct hst_count *hst_collector_count(const hst_collector *collector, uint64_t index)
{
    return collector && !collector->is_inherited ? hst_pmu_count(collector->pmu, index) : NULL;
}

void hst_collector_close(hst_collector *collector)
{
    if (!collector || collector->is_inherited)
        return;
    int cancel_state = lock(&list.mutex);
    if (list.is_run_on && list.closed < CLOSED_MAX) {
        hst_pmu_stop(collector->pmu);
        collector->is_closed = true;
        if (++list.closed % CLOSED_TO_END_PERIOD == 0)
            hst_ask_period_end();
    } else {
        list.dropped += list.is_run_on;
        remove_one(collector);
    }
    unlock(&list.mutex, cancel_state);
}
