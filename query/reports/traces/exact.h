/*
 * The durations of the stored spans, in the groups that a scan makes of their ops.
 *
 * (1) They are complete if each name has as many spans as its op has timed calls.
 * (2) A recorder's threads do not stop while a period closes, so a call that ends just then may
 *     count on one side of the edge and have its span on the other. Where a window cuts such a run,
 *     the counts may differ by the spans that end within a millisecond of the cut.
 */
#pragma once

#include "query/reports/groups.h"
#include "query/reports/traces/sample.h"
#include "query/task.h"

struct hst_exact {
    struct hst_groups samples, names;
    bool has_failed;
};

/* Free `out` whether this fails or not. */
int hst_exact_read(struct hst_task *task, struct hst_exact *out);
/* Call it once for each cell of the scan. NULL if out of memory, which the check then reports. */
struct hst_sample *hst_exact_sample(struct hst_exact *exact, const struct hst_task *task,
                                    const struct hst_cell *cell);
/* After the scan: fails, saying how many and why, unless (1) holds. */
int hst_exact_check(struct hst_exact *exact, struct hst_task *task);
void hst_exact_free(struct hst_exact *exact);
