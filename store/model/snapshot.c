#include "store/model/snapshot.h"

const char *const hst_run_state_names[] = {"running",  "exited",  "died",
                                           "imported", "unknown", NULL};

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

int hst_snapshot_set_run(struct hst_snapshot *snapshot, const struct hst_run *run)
{
    struct hst_run copy = *run;
    const char **texts[] = {&copy.node, &copy.program, &copy.labels, &copy.live_dir, NULL};
    int rc = keep_texts(&snapshot->arena, texts);
    if (rc == 0)
        snapshot->run = copy;
    return rc;
}

int hst_snapshot_declare(struct hst_snapshot *snapshot, const struct hst_series *series)
{
    struct hst_series copy = *series;
    const char **texts[] = {&copy.name,   &copy.labels, &copy.unit, &copy.help,
                            &copy.status, &copy.detail, NULL};
    if (keep_texts(&snapshot->arena, texts) < 0 || !hst_array_push(&snapshot->series, copy))
        return HST_ENOMEM;
    return 0;
}

void hst_op_row_offer(struct hst_op_row *row, const struct hst_slow_call *call)
{
    size_t at = row->slowest_count;
    if (at < HST_SLOWEST_KEPT)
        row->slowest_count++;
    for (; at > 0 && row->slowest[at - 1].duration_ns < call->duration_ns; at--)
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
    hst_array_free(&snapshot->counters);
    hst_array_free(&snapshot->gauges);
    hst_array_free(&snapshot->ops);
    hst_array_free(&snapshot->pmu_counts);
    hst_array_free(&snapshot->frames);
    hst_array_free(&snapshot->samples);
    hst_array_free(&snapshot->open_spans);
    hst_array_free(&snapshot->blocks);
    hst_arena_free(&snapshot->arena);
    *snapshot = (struct hst_snapshot){0};
}
