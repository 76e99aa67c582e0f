#include "store/model/snapshot.h"

#include "store/base/numbers.h"

#include <sys/wait.h>

const int64_t hst_tier_lengths_ns[HST_TIERS] = {1, HST_MINUTE, HST_HOUR, 6 * HST_HOUR, HST_DAY};
const char *const hst_run_state_names[] = {"running",  "exited",  "died",
                                           "imported", "unknown", NULL};
const char *const hst_incident_kind_names[] = {"stall", "trigger", "slow", NULL};

/* Copies each text in place. An earlier failure of the arena does not count against these. */
static int keep_texts(struct hst_arena *arena, const char **const *texts)
{
    for (; *texts; texts++) {
        const char *copy = hst_arena_text(arena, **texts);
        if (**texts && !copy)
            return HST_ENOMEM;
        **texts = copy;
    }
    return 0;
}

int hst_run_copy(struct hst_run *out, const struct hst_run *run, struct hst_arena *arena)
{
    struct hst_run copy = *run;
    const char **texts[] = {&copy.node,     &copy.program,       &copy.labels,
                            &copy.live_dir, &copy.ending.damage, NULL};
    int rc = keep_texts(arena, texts);
    if (rc == 0)
        *out = copy;
    return rc;
}

int hst_series_copy(struct hst_series *out, const struct hst_series *series,
                    struct hst_arena *arena)
{
    struct hst_series copy = *series;
    const char **texts[] = {&copy.name,   &copy.labels, &copy.unit, &copy.help,
                            &copy.status, &copy.detail, NULL};
    int rc = keep_texts(arena, texts);
    if (rc == 0)
        *out = copy;
    return rc;
}

int hst_snapshot_declare(struct hst_snapshot *snapshot, const struct hst_series *series)
{
    struct hst_series copy;
    if (hst_series_copy(&copy, series, &snapshot->arena) < 0 ||
        !hst_array_push(&snapshot->series, copy))
        return HST_ENOMEM;
    return 0;
}

int hst_snapshot_add_process(struct hst_snapshot *snapshot,
                             const struct hst_virtual_process *process)
{
    struct hst_virtual_process copy = *process;
    const char **texts[] = {&copy.pid, &copy.name, NULL};
    if (keep_texts(&snapshot->arena, texts) < 0 || !hst_array_push(&snapshot->processes, copy))
        return HST_ENOMEM;
    return 0;
}

int hst_snapshot_add_track(struct hst_snapshot *snapshot, const struct hst_virtual_track *track)
{
    struct hst_virtual_track copy = *track;
    const char **texts[] = {&copy.tid, &copy.name, &copy.class_name, NULL};
    if (keep_texts(&snapshot->arena, texts) < 0 || !hst_array_push(&snapshot->tracks, copy))
        return HST_ENOMEM;
    return 0;
}

void hst_ending_set_wait_status(struct hst_ending *ending, int wait_status)
{
    if (WIFEXITED(wait_status))
        ending->exit_status = hst_present(WEXITSTATUS(wait_status));
    else if (WIFSIGNALED(wait_status))
        ending->signal = hst_present(WTERMSIG(wait_status));
}

int hst_compare_calls(const struct hst_slow_call *a, const struct hst_slow_call *b)
{
    return HST_COMPARE(b->duration_ns, a->duration_ns) ?: HST_COMPARE(a->time_ns, b->time_ns);
}

void hst_op_row_offer(struct hst_op_row *row, const struct hst_slow_call *call)
{
    size_t at = row->slowest_count;
    if (at < HST_SLOWEST_KEPT)
        row->slowest_count++;
    for (; at > 0 && hst_compare_calls(call, &row->slowest[at - 1]) < 0; at--)
        if (at < HST_SLOWEST_KEPT)
            row->slowest[at] = row->slowest[at - 1];
    if (at < HST_SLOWEST_KEPT)
        row->slowest[at] = *call;
}

void hst_snapshot_free(struct hst_snapshot *snapshot)
{
    hst_array_free(&snapshot->series);
    hst_array_free(&snapshot->ended_series);
    hst_array_free(&snapshot->threads);
    hst_array_free(&snapshot->processes);
    hst_array_free(&snapshot->tracks);
    hst_array_free(&snapshot->counters);
    hst_array_free(&snapshot->gauges);
    hst_array_free(&snapshot->ops);
    hst_array_free(&snapshot->pmu_counts);
    hst_array_free(&snapshot->frames);
    hst_array_free(&snapshot->samples);
    hst_array_free(&snapshot->open_spans);
    hst_array_free(&snapshot->blocks);
    hst_array_free(&snapshot->incidents);
    hst_arena_free(&snapshot->arena);
    *snapshot = (struct hst_snapshot){0};
}
