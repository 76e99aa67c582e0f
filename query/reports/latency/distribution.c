/* An op's timed calls by range of duration. Ranges are whole buckets, so their counts are exact. */
#include "query/reports/latency/distribution.h"

#include "query/analysis/grouped.h"

#include <math.h>

enum { RANGES_MAX = 24, BAR_WIDTH = 24, EIGHTHS = 8 };

static const struct hst_column columns[] = {
    {.name = "name"},
    {.name = "from_ns", HST_DURATION},
    {.name = "to_ns", HST_DURATION},
    {.name = "count", HST_AMOUNT},
    {"cumulative_ratio", HST_RATIO, .is_minor = true},
    {"", .audience = HST_FOR_PEOPLE, .fit = HST_STAYS_WHOLE},
    {0},
};

/* A range that has any call has a bar. */
static const char *draw_bar(char bar[3 * BAR_WIDTH + 1], double share)
{
    static const char *const blocks[] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    char *end = bar;
    *end = '\0';
    for (long left = (long)ceil(share * BAR_WIDTH * EIGHTHS); left > 0; left -= EIGHTHS)
        end = stpcpy(end, blocks[HST_MIN(left, EIGHTHS) - 1]);
    return bar;
}

static void put_rows(struct hst_task *task, const struct hst_cell *cell, const void *context)
{
    (void)context;
    const struct hst_histogram *timed = &cell->op->timed;
    if (!timed->count)
        return;
    uint32_t first = hst_bucket_of((uint64_t)timed->min);
    uint32_t last = hst_bucket_of((uint64_t)timed->max);
    uint32_t step = 1;
    while (last / step - first / step >= RANGES_MAX)
        step *= 2;
    hst_int128 counts[RANGES_MAX] = {0};
    hst_int128 most = 0;
    for (uint32_t bucket = first; bucket <= last; bucket++) {
        hst_int128 *count = &counts[bucket / step - first / step];
        *count += timed->buckets[bucket - timed->first];
        most = HST_MAX(most, *count);
    }
    hst_int128 so_far = 0;
    for (uint32_t range = first / step; range <= last / step; range++) {
        hst_int128 count = counts[range - first / step];
        int64_t from_ns = hst_bucket_lowest(range * step);
        int64_t to_ns = hst_bucket_highest(HST_MIN((range + 1) * step - 1, last));
        char bar[3 * BAR_WIDTH + 1];
        so_far += count;
        hst_put_group(task, cell->keys, cell->time_ns);
        hst_put(&task->result, hst_text(cell->name), hst_integer(HST_MAX(from_ns, timed->min)),
                hst_integer(HST_MIN(to_ns, timed->max)), hst_integer(count),
                hst_quotient((double)so_far, (double)timed->count),
                hst_text(draw_bar(bar, (double)count / (double)most)));
    }
}

int hst_report_distribution(struct hst_task *task)
{
    hst_declare_columns(task, columns);
    hst_order_by(task, "name,from_ns");
    return hst_report_cells(task, &(struct hst_cell_report){.type = HST_OP,
                                                            .what = "timed calls",
                                                            .with_histograms = true,
                                                            .put_rows = put_rows});
}
