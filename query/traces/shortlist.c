#include "query/traces/shortlist.h"

#include "query/task/printing.h"

enum { SPARE_SCORES = 64, SPARE_ROWS = 4096 };

bool hst_shortlist_offer(struct hst_shortlist *list, const struct hst_task *task, int64_t score)
{
    if (!task->limit.present || !task->limit.value)
        return true;
    if (!hst_shortlist_admits(list, score))
        return false;
    size_t limit = (size_t)task->limit.value;
    hst_numbers *scores = &list->scores;
    if (hst_array_push(scores, score) && scores->count / 2 > limit + SPARE_SCORES) {
        list->worst = hst_present(hst_select(scores, limit - 1));
        scores->count = limit;
    }
    return true;
}

void hst_cut_result(struct hst_task *task, bool at_once)
{
    size_t limit = (size_t)task->limit.value;
    if (!task->limit.present ||
        (!at_once && hst_result_rows(&task->result) / 2 < limit + SPARE_ROWS))
        return;
    size_t earlier_notes = task->notes.size;
    if (hst_arrange_result(task) < 0) {
        task->result.failure = task->err;
        return;
    }
    task->notes.size = earlier_notes; /* Its count of rows is not that of all. */
    hst_result_shrink(&task->result);
}
