/*
 * (1) A wait runs from a switch out to the next switch in. Its stack is that of the sample which
 * the kernel writes just before the switch, if this user may have it. (2) A wait that outlasts a
 * period is cut there, so each period has its share, even of a wait that never ends. (3) After a
 * loss all beginnings are forgotten, as their ends may have been lost. (4) On CPUs, a thread's last
 * switch comes after the record of its exit, and starts no wait.
 */
#include "recorder/sources/pmu/timings.h"

#include "store/base/numbers.h"

#include <errno.h>
#include <signal.h>

enum { THREADS_MAX = 65536, CHAIN_MAX = HST_STACK_MAX + 8 };

struct hst_timed_thread {
    pid_t pid, tid;
    uint64_t call_since_ns, wait_since_ns; /* 0 outside of one. */
    int64_t call;
    uint32_t wait_series;
    bool has_exited, is_forgettable;
    struct hst_sample_record *stack; /* With room for CHAIN_MAX entries. NULL until it waits. */
};

/* What ends every record but a sample. */
struct record_end {
    uint32_t pid, tid;
    uint64_t time;
};

struct call_record {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t size;
    uint8_t data[];
};

static struct hst_timed_thread *find(const struct hst_sampler *sampler, pid_t tid)
{
    return hst_map_get(&sampler->timed_by_tid, &tid, sizeof(tid));
}

/* Gives NULL for a thread that is left out. 0 is the idle task, or one outside our namespace. */
static int intern(struct hst_sampler *sampler, uint32_t pid, uint32_t tid,
                  struct hst_timed_thread **out)
{
    bool is_left_out = (pid_t)tid <= 0 || (pid_t)tid == sampler->ignored_tid ||
                       (sampler->only_pid && (pid_t)pid != sampler->only_pid);
    *out = is_left_out ? NULL : find(sampler, (pid_t)tid);
    if (*out)
        (*out)->pid = (pid_t)pid; /* The tid may have been another process's. */
    if (*out || is_left_out)
        return 0;
    if (sampler->timed.count >= THREADS_MAX) {
        sampler->lost++;
        return 0;
    }
    struct hst_timed_thread *thread = calloc(1, sizeof(*thread));
    if (thread)
        *thread = (struct hst_timed_thread){.pid = (pid_t)pid, .tid = (pid_t)tid};
    if (!thread || !hst_array_reserve(&sampler->timed, sampler->timed.count + 1) ||
        !hst_map_put(&sampler->timed_by_tid, &thread->tid, sizeof(thread->tid), thread)) {
        free(thread);
        return HST_ENOMEM;
    }
    *out = sampler->timed.items[sampler->timed.count++] = thread;
    return 0;
}

int hst_timings_take_stack(struct hst_sampler *sampler, const struct hst_sample_record *sample)
{
    struct hst_timed_thread *thread;
    int rc = intern(sampler, sample->pid, sample->tid, &thread);
    if (!thread)
        return rc;
    if (!thread->stack && !(thread->stack = malloc(sizeof(*sample) + CHAIN_MAX * sizeof(uint64_t))))
        return HST_ENOMEM;
    uint64_t length = HST_MIN(sample->chain_length, CHAIN_MAX);
    memcpy(thread->stack, sample, sizeof(*sample) + length * sizeof(uint64_t));
    thread->stack->chain_length = length;
    return 0;
}

static int add_wait(struct hst_sampler *sampler, struct hst_timed_thread *thread, uint64_t until_ns)
{
    if (!thread->wait_since_ns || until_ns <= thread->wait_since_ns)
        return 0;
    struct hst_sample_record bare = {.header.misc = PERF_RECORD_MISC_USER,
                                     .pid = (uint32_t)thread->pid,
                                     .tid = (uint32_t)thread->tid,
                                     .time = thread->wait_since_ns};
    struct hst_sample_record *sample = thread->stack ?: &bare;
    sample->period = until_ns - thread->wait_since_ns;
    int rc = hst_sampler_add_sample(sampler, thread->wait_series, sample);
    if (rc == 0)
        thread->wait_since_ns = until_ns;
    return rc;
}

int hst_timings_take_switch(struct hst_sampler *sampler, uint32_t first_series,
                            const struct perf_event_header *record)
{
    if (record->size < sizeof(*record) + sizeof(struct record_end))
        return 0;
    struct record_end end;
    memcpy(&end, (const char *)record + record->size - sizeof(end), sizeof(end));
    struct hst_timed_thread *thread;
    int rc = intern(sampler, end.pid, end.tid, &thread);
    if (!thread || thread->has_exited)
        return rc;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        bool was_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        thread->wait_series =
            first_series + (was_preempted ? HST_PREEMPTED_PART : HST_BLOCKED_PART);
        thread->wait_since_ns = end.time;
    } else if ((rc = add_wait(sampler, thread, end.time)) == 0) {
        thread->wait_since_ns = 0;
    }
    return rc;
}

static bool read_field(const struct call_record *record, size_t offset, int64_t *out)
{
    size_t start = offsetof(struct call_record, data);
    if (record->header.size < start + offset + sizeof(*out))
        return false;
    memcpy(out, record->data + offset, sizeof(*out));
    return true;
}

int hst_timings_take_call(struct hst_sampler *sampler, bool is_exit,
                          const struct perf_event_header *record)
{
    const struct call_record *call = (const void *)record;
    int64_t number;
    int64_t result = 0;
    if (!read_field(call, sampler->calls.number_offset, &number) ||
        (is_exit && !read_field(call, sampler->calls.result_offset, &result))) {
        sampler->lost++;
        return 0;
    }
    struct hst_timed_thread *thread;
    int rc = intern(sampler, call->pid, call->tid, &thread);
    if (!thread)
        return rc;
    /* The return from a signal handler leaves with no number, and with any result. */
    if (is_exit && thread->call_since_ns && call->time >= thread->call_since_ns &&
        (number == thread->call || number < 0))
        hst_calls_record(&sampler->calls, thread->call, number < 0 ? 0 : result,
                         call->time - thread->call_since_ns, thread->tid);
    thread->call = number;
    thread->call_since_ns = is_exit ? 0 : call->time;
    return 0;
}

void hst_timings_take_life(struct hst_sampler *sampler, pid_t tid, bool has_exited)
{
    struct hst_timed_thread *thread = find(sampler, tid);
    if (has_exited && !thread &&
        intern(sampler, (uint32_t)sampler->only_pid, (uint32_t)tid, &thread) < 0)
        sampler->lost++;
    if (!thread || (!has_exited && !thread->has_exited))
        return;
    thread->has_exited = has_exited;
    thread->call_since_ns = thread->wait_since_ns = 0;
    thread->is_forgettable = false;
    free(thread->stack);
    thread->stack = NULL;
}

static void forget(struct hst_sampler *sampler, bool all)
{
    size_t kept = 0;
    hst_array_each (each, &sampler->timed) {
        struct hst_timed_thread *thread = *each;
        if (all || thread->is_forgettable) {
            hst_map_remove(&sampler->timed_by_tid, &thread->tid, sizeof(thread->tid));
            free(thread->stack);
            free(thread);
        } else {
            thread->is_forgettable = thread->has_exited;
            sampler->timed.items[kept++] = thread;
        }
    }
    sampler->timed.count = kept;
}

static bool is_gone(const struct hst_timed_thread *thread)
{
    return tgkill(thread->pid, thread->tid, 0) < 0 && errno == ESRCH;
}

int hst_timings_end_period(struct hst_sampler *sampler, uint64_t now_ns)
{
    hst_array_each (thread, &sampler->timed) {
        /* A long exit may switch for the last time after we have forgotten its record. */
        if (sampler->is_cpu_wide && is_gone(*thread))
            hst_timings_take_life(sampler, (*thread)->tid, true);
        if (add_wait(sampler, *thread, now_ns) < 0)
            return HST_ENOMEM;
    }
    return 0;
}

void hst_timings_forget_exited(struct hst_sampler *sampler)
{
    forget(sampler, false);
}

void hst_sampler_forget_threads(struct hst_sampler *sampler)
{
    forget(sampler, true);
}
