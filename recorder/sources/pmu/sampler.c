/*
 * (1) A record that cannot be taken for lack of memory stays in its ring for the next poll.
 * (2) A sample of ours is either summed or counted as lost.
 * (3) Before Linux 5.13 forked children inherit our events. Their records are dropped here.
 */
#include "recorder/sources/pmu/sampler.h"

#include "recorder/sources/pmu/timings.h"
#include "store/base/numbers.h"

#include <sys/sysmacros.h>

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct fork_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid;
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, lost;
};

static bool is_wanted(const struct hst_sampler *sampler, uint32_t pid)
{
    return !sampler->only_pid || (pid_t)pid == sampler->only_pid;
}

int hst_sampler_add_sample(struct hst_sampler *sampler, uint32_t series,
                           const struct hst_sample_record *sample)
{
    int rc = hst_stacks_add(&sampler->stacks, &sampler->spaces, series, sample);
    sampler->lost += rc == HST_STACKS_FULL;
    return rc < 0 ? rc : 0;
}

static uint64_t context_of(uint64_t address)
{
    return address >> 63 ? (uint64_t)PERF_CONTEXT_KERNEL : (uint64_t)PERF_CONTEXT_USER;
}

/* A branch is a stack of two frames. A mark before each says that it is no return address. */
static void add_branch(struct hst_sampler *sampler, uint32_t series,
                       const struct hst_sample_record *sample,
                       const struct perf_branch_entry *branch)
{
    const uint64_t chain[] = {context_of(branch->to), branch->to, context_of(branch->from),
                              branch->from};
    union {
        struct hst_sample_record sample;
        char bytes[sizeof(*sample) + sizeof(chain)];
    } pair = {.sample = *sample};
    pair.sample.period = 1;
    pair.sample.chain_length = HST_LENGTH(chain);
    memcpy(pair.bytes + sizeof(*sample), chain, sizeof(chain));
    /* Its sample is in, so the record cannot be left for another try. */
    sampler->lost += hst_sampler_add_sample(sampler, series + HST_TAKEN_PART, &pair.sample) < 0;
    if (branch->mispred)
        sampler->lost +=
            hst_sampler_add_sample(sampler, series + HST_MISPREDICTED_PART, &pair.sample) < 0;
}

/* They follow the chain: their number, then the newest first. */
static void take_branches(struct hst_sampler *sampler, uint32_t series,
                          const struct hst_sample_record *sample)
{
    const uint64_t *count = sample->chain + sample->chain_length;
    size_t left = sample->header.size - (size_t)((const char *)count - (const char *)sample);
    const struct perf_branch_entry *branches = (const void *)(count + 1);
    if (left < sizeof(*count) || *count > (left - sizeof(*count)) / sizeof(*branches)) {
        sampler->lost++;
        return;
    }
    for (uint64_t i = 0; i < *count; i++)
        if (branches[i].from && branches[i].to) /* An end that we may not see is 0. */
            add_branch(sampler, series, sample, &branches[i]);
}

static int take_sample(struct hst_sampler *sampler, const struct hst_event_ring *source,
                       struct hst_sample_record *sample)
{
    if (source->role == HST_CALL_ENTRY || source->role == HST_CALL_EXIT)
        return hst_timings_take_call(sampler, source->role == HST_CALL_EXIT, &sample->header);
    size_t size = sample->header.size;
    if (size < sizeof(*sample) ||
        sample->chain_length > (size - sizeof(*sample)) / sizeof(sample->chain[0])) {
        sampler->lost++;
        return 0;
    }
    if (!is_wanted(sampler, sample->pid))
        return 0;
    if (source->role == HST_OFF_CPU)
        return hst_timings_take_stack(sampler, sample);
    sample->period = source->fixed_period ?: sample->period;
    int rc = hst_sampler_add_sample(sampler, source->series, sample);
    if (rc == 0 && source->has_branches)
        take_branches(sampler, source->series, sample);
    return rc;
}

static int take_mapping(struct hst_sampler *sampler, const struct mapping_record *record)
{
    if (record->header.size < sizeof(*record) || !is_wanted(sampler, record->pid))
        return 0;
    struct hst_mapping mapping = {
        .start = record->start, .end = record->start + record->size, .offset = record->offset};
    struct hst_mapped_file file = {.path = record->path,
                                   .device = makedev(record->major, record->minor),
                                   .inode = record->inode,
                                   .generation = record->generation};
    return hst_spaces_map(&sampler->spaces, (pid_t)record->pid, mapping, &file);
}

static int take_fork_or_exit(struct hst_sampler *sampler, const struct hst_event_ring *source,
                             const struct fork_record *record)
{
    bool is_exit = record->header.type == PERF_RECORD_EXIT;
    if (record->header.size < sizeof(*record) || !is_wanted(sampler, record->pid))
        return 0;
    if (source->role != HST_SAMPLED)
        hst_timings_take_life(sampler, (pid_t)record->tid, is_exit);
    bool has_stacks = source->role == HST_SAMPLED || source->role == HST_OFF_CPU;
    if (is_exit || !has_stacks || record->pid == record->parent_pid)
        return 0;
    return hst_spaces_fork(&sampler->spaces, (pid_t)record->parent_pid, (pid_t)record->pid);
}

static int take_comm(struct hst_sampler *sampler, const struct comm_record *record)
{
    if (record->header.size <= sizeof(*record) || record->pid != record->tid ||
        !is_wanted(sampler, record->pid))
        return 0;
    int rc = hst_spaces_name(&sampler->spaces, (pid_t)record->pid, record->name);
    if (rc == 0 && record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        rc = hst_spaces_exec(&sampler->spaces, (pid_t)record->pid);
    return rc;
}

static void forget_what_a_loss_spoils(struct hst_sampler *sampler)
{
    hst_spaces_mark_stale(&sampler->spaces); /* A mapping may have been among them. */
    hst_sampler_forget_threads(sampler);
}

void hst_sampler_note_dropped(struct hst_sampler *sampler, uint64_t total)
{
    if (total <= sampler->dropped)
        return;
    sampler->lost += total - sampler->dropped;
    sampler->dropped = total;
    forget_what_a_loss_spoils(sampler);
}

static int take_record(void *context, const struct hst_event_ring *source,
                       struct perf_event_header *header)
{
    struct hst_sampler *sampler = context;
    void *record = header;
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return sampler->is_discarding ? 0 : take_sample(sampler, source, record);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return sampler->is_discarding ? 0
                                      : hst_timings_take_switch(sampler, source->series, header);
    case PERF_RECORD_MMAP2:
        return take_mapping(sampler, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return take_fork_or_exit(sampler, source, record);
    case PERF_RECORD_COMM:
        return take_comm(sampler, record);
    case PERF_RECORD_LOST:
        sampler->dropped_in_records += ((const struct lost_record *)record)->lost;
        hst_sampler_note_dropped(sampler, sampler->dropped_in_records);
        return 0;
    case PERF_RECORD_LOST_SAMPLES: /* By the hardware, in precise sampling. */
        sampler->lost += *(const uint64_t *)(header + 1);
        return 0;
    case PERF_RECORD_THROTTLE:
        sampler->throttles++;
        return 0;
    default:
        return 0;
    }
}

int hst_sampler_add(struct hst_sampler *sampler, struct hst_event *event,
                    const struct hst_target *target, size_t ring_bytes_max)
{
    sampler->is_cpu_wide = target->kind == HST_TARGET_CPUS;
    int rc = hst_rings_add(&sampler->rings, event, ring_bytes_max);
    if (event->status != HST_EVENT_OK || !event->attr.mmap || target->from_exec)
        return rc;
    /* Only now, so that each mapping is either in /proc already or will have a record. */
    const struct hst_space *space;
    hst_array_each (pid, &target->processes)
        rc = rc < 0 ? rc : hst_spaces_get(&sampler->spaces, *pid, &space);
    return rc;
}

int hst_sampler_drain(struct hst_sampler *sampler)
{
    return hst_rings_drain(&sampler->rings, take_record, sampler);
}

int hst_sampler_poll(struct hst_sampler *sampler)
{
    if (!sampler->only_pid)
        hst_spaces_mark_ended(&sampler->spaces);
    int rc = hst_sampler_drain(sampler);
    if (rc == 0) {
        hst_spaces_drop_ended(&sampler->spaces);
        hst_timings_forget_exited(sampler);
    }
    return rc;
}

int hst_sampler_end_period(struct hst_sampler *sampler)
{
    uint64_t now_ns = (uint64_t)hst_monotonic_ns(); /* First, so that all before it is drained. */
    int rc = hst_sampler_poll(sampler);
    return rc < 0 ? rc : hst_timings_end_period(sampler, now_ns);
}

void hst_sampler_commit(struct hst_sampler *sampler)
{
    hst_stacks_free(&sampler->stacks);
    hst_spaces_sweep(&sampler->spaces);
}

void hst_sampler_free(struct hst_sampler *sampler)
{
    hst_rings_free(&sampler->rings);
    hst_stacks_free(&sampler->stacks);
    hst_spaces_free(&sampler->spaces);
    hst_sampler_forget_threads(sampler);
    hst_array_free(&sampler->timed);
    hst_map_free(&sampler->timed_by_tid);
    hst_calls_free(&sampler->calls);
}
