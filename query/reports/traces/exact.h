/*
 * The durations of the stored spans, in the groups that a scan makes of their ops.
 *
 * (1) They are complete if each name has as many spans as its op has timed calls.
 * (2) A recorder's threads do not stop while a period closes, so a call that ends just then may
 *     count on one side of the edge and have its span on the other. Where a window cuts such a run,
 *     the counts may differ by the spans that end within a millisecond of the cut.
 * (3) Spans are read after the scan, so those of a period that closes meanwhile are never missed.
 * (4) Durations are kept in memory while they are few. Beyond that, spans are read twice.
 */
#pragma once

#include "query/reports/groups.h"
#include "query/reports/traces/sample.h"
#include "query/task.h"

enum { HST_PERCENTILES_MAX = 64 };

struct hst_percentiles {
    int64_t of[HST_PERCENTILES_MAX];
    size_t count;
};

/* Of a group's timed calls. With a count of 0 the rest means nothing. */
struct hst_figures {
    hst_int128 count;
    struct hst_sample_summary summary;
    int64_t percentiles_ns[HST_PERCENTILES_MAX];
};

struct hst_exact {
    struct hst_task *task;
    const struct hst_percentiles *percentiles;
    size_t room; /* For so many more durations; see (4). */

    enum { HST_EXACT_UNREAD, HST_EXACT_KEEPING, HST_EXACT_COUNTING, HST_EXACT_NARROWING } stage;
    struct hst_groups groups, names;
    int rc;
};

struct hst_exact hst_exact_start(struct hst_task *task, const struct hst_percentiles *percentiles);
/* Call it once for each cell of the scan, with `out` zeroed. A failure is kept for the check. */
void hst_exact_figures(struct hst_exact *exact, const struct hst_cell *cell,
                       struct hst_figures *out);
/* After the last cell: fails, saying how many and why, unless (1) holds. */
int hst_exact_check(struct hst_exact *exact);
void hst_exact_free(struct hst_exact *exact);
