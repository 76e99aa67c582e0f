/*
 * Where a label of the runs changes. A value is marked when a run starts with it and no run had it
 * just before, so a release that rolls over a fleet is marked once, and so is its rollback.
 */
#pragma once

#include "query/analysis/survey.h"
#include "query/output/chart.h"

typedef HST_ARRAY(struct hst_chart_mark) hst_mark_list;

/* The bucket that holds a time, or the nearest. */
size_t hst_chart_bucket(const struct hst_chart *chart, int64_t ns);
/*
 * Replaces `out` with the marks of the runs that have these cells of a survey. They are for the
 * keys of --mark, or else for all labels but rank and role. False if out of memory.
 */
bool hst_find_marks(struct hst_task *task, const struct hst_survey *survey, struct hst_cells cells,
                    const struct hst_chart *chart, hst_mark_list *out);
