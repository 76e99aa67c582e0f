/*
 * The durations of the stored spans, in the groups that a scan makes of their ops.
 *
 * (1) They are complete if each name has as many spans as its op has timed calls.
 * (2) A recorder's threads do not stop while a period closes, so a call that ends just then may
 *     count on one side of the edge and have its span on the other. Where a window cuts such a run,
 *     the counts may differ by the spans that end within a millisecond of the cut.
 * (3) Spans are read after the scan, and only as far as it got, since more periods may close.
 * (4) The scan's histograms say which few durations to keep. Where the spans differ from them by
 *     too much, the spans are read for histograms of their own, and then once more.
 */
#pragma once

#include "query/analysis/groups.h"
#include "query/task/task.h"
#include "query/traces/narrowing.h"

struct hst_exact {
    struct hst_task *task;
    const struct hst_percentiles *percentiles;
    int64_t scanned_until_ns;
    bool is_counting; /* See (4). */
    struct hst_groups groups, names;
};

struct hst_exact hst_exact_start(struct hst_task *task, const struct hst_percentiles *percentiles);
/* Takes a scan of the task's ops, with histograms. Fails, saying how many and why, unless (1). */
int hst_exact_read(struct hst_exact *exact, const struct hst_scan *scan);
/* Of a cell of that scan. */
void hst_exact_figures(struct hst_exact *exact, const struct hst_cell *cell,
                       struct hst_figures *out);
void hst_exact_free(struct hst_exact *exact);
