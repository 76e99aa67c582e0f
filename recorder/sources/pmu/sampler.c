/*
 * (1) A record that cannot be taken for lack of memory stays in its ring for the next poll.
 * (2) A sample of ours is either summed or counted as lost.
 * (3) Before Linux 5.13 forked children inherit our events. Their records are dropped here.
 */
#include "recorder/sources/pmu/sampler.h"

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
    uint32_t pid, parent_pid;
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

static int take_sample(struct hst_sampler *sampler, uint32_t series,
                       const struct hst_sample_record *sample)
{
    size_t size = sample->header.size;
    if (size < sizeof(*sample) ||
        sample->chain_length > (size - sizeof(*sample)) / sizeof(sample->chain[0])) {
        sampler->lost++;
        return 0;
    }
    if (!is_wanted(sampler, sample->pid))
        return 0;
    int rc = hst_stacks_add(&sampler->stacks, &sampler->spaces, series, sample);
    sampler->lost += rc == HST_STACKS_FULL;
    return rc < 0 ? rc : 0;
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

static int take_fork(struct hst_sampler *sampler, const struct fork_record *record)
{
    if (record->pid == record->parent_pid || !is_wanted(sampler, record->pid))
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

static int take_record(void *context, uint32_t series, const struct perf_event_header *header)
{
    struct hst_sampler *sampler = context;
    const void *record = header;
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(sampler, series, record);
    case PERF_RECORD_MMAP2:
        return take_mapping(sampler, record);
    case PERF_RECORD_FORK:
        return take_fork(sampler, record);
    case PERF_RECORD_COMM:
        return take_comm(sampler, record);
    case PERF_RECORD_LOST:
        sampler->lost += ((const struct lost_record *)record)->lost;
        hst_spaces_mark_stale(&sampler->spaces); /* A mapping may have been among them. */
        return 0;
    case PERF_RECORD_THROTTLE:
        sampler->throttles++;
        return 0;
    default:
        return 0;
    }
}

int hst_sampler_add(struct hst_sampler *sampler, struct hst_event *event)
{
    int rc = hst_rings_add(&sampler->rings, event);
    /* Only now, so that each mapping is either in /proc already or will have a record. */
    const struct hst_space *space;
    if (rc == 0 && event->status == HST_EVENT_OK && sampler->only_pid)
        rc = hst_spaces_get(&sampler->spaces, sampler->only_pid, &space);
    return rc;
}

int hst_sampler_poll(struct hst_sampler *sampler)
{
    if (!sampler->only_pid)
        hst_spaces_mark_ended(&sampler->spaces);
    int rc = hst_rings_drain(&sampler->rings, take_record, sampler);
    if (rc == 0)
        hst_spaces_drop_ended(&sampler->spaces);
    return rc;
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
}
