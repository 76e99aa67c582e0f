/*
 * With --limit, keeps a report of single events to little more than the rows that it will show.
 * A row is offered with its score: of two rows, the one with the lower score is sorted first.
 */
#pragma once

#include "query/task/task.h"
#include "query/traces/selection.h"

/* All zeros has seen no score. */
struct hst_shortlist {
    hst_numbers scores;
    struct hst_optional worst; /* No row with a higher score will be shown. */
};

static inline bool hst_shortlist_admits(const struct hst_shortlist *list, int64_t score)
{
    return !list->worst.present || score <= list->worst.value;
}

/* Whether the row may still be shown. Offer each row at most once. */
bool hst_shortlist_offer(struct hst_shortlist *list, const struct hst_task *task, int64_t score);
/* Between rows: drops those that are sure to be cut, once they are many or if `at_once`. */
void hst_cut_result(struct hst_task *task, bool at_once);
