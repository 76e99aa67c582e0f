/*
 * A rollup is written a range of keys at a time, so that neither a step's time nor its memory
 * grows with the number of series or stacks. The range starts with no end, and is cut back whenever
 * it holds more keys than a step can afford.
 */
#include "store/upkeep/folds.h"
#include "store/upkeep/step.h"

enum { FEWEST_SUMS = 8 }; /* With fewer, looking up each source costs more than reading it. */

struct range {
    struct hst_folding folding;
    const struct hst_fold *fold;
    struct hst_sum *sums;   /* Room for `most`. */
    struct hst_sum **order; /* The first `count` are in use, by key. */
    size_t count, most;
    int64_t work;
};

static int compare_keys(const struct hst_fold_key *a, const struct hst_fold_key *b)
{
    int order = 0;
    for (int i = 0; !order && i < HST_FOLD_KEYS; i++)
        order = HST_COMPARE(a->columns[i], b->columns[i]);
    return order;
}

static void empty_sum(struct hst_sum *sum)
{
    hst_histogram_free(&sum->histogram);
    hst_array_free(&sum->hits);
    memset(sum, 0, sizeof(*sum));
}

/* A new key goes in at `at`. Where the range is full, its highest key makes way. */
static void insert_sum(struct range *range, size_t at, const struct hst_fold_key *key)
{
    if (range->count == range->most)
        empty_sum(range->order[--range->count]);
    struct hst_sum *sum = range->order[range->count];
    memmove(&range->order[at + 1], &range->order[at], (range->count++ - at) * sizeof(sum));
    range->order[at] = sum;
    sum->key = *key;
}

/* One damaged row must not stop all upkeep. Its key is left out of the rollup, which says so. */
static void add_row(struct range *range, struct hst_sum *sum, sqlite3_stmt *row)
{
    struct hst_store *store = range->folding.store;
    range->work += range->fold->work_per_row;
    if (sum->is_damaged)
        return;
    range->fold->add(&range->folding, sum, row);
    sum->has_rows = true;
    if (store->failure.code == HST_EFORMAT) {
        store->failure.code = 0;
        sum->is_damaged = range->folding.rollup->is_inexact = true;
    }
}

static void read_source(struct range *range, const struct hst_stored_slice *source,
                        const struct hst_fold_key *above)
{
    struct hst_store *store = range->folding.store;
    struct hst_parameter parameters[2 + HST_FOLD_KEYS + 1] = {HST_SLICE_KEY(source)};
    for (int i = 0; i < range->fold->keys; i++)
        parameters[2 + i] = sql_int(above->columns[i]);
    range->folding.source = &source->slice;
    range->work += HST_WORK_PER_LOOKUP;

    sqlite3_stmt *row = hst_query_with(store, range->fold->select, parameters);
    for (size_t at = 0; hst_next(store, row);) {
        struct hst_fold_key key = {0};
        for (int i = 0; i < range->fold->keys; i++)
            key.columns[i] = sqlite3_column_int64(row, i);
        int order = -1;
        while (at < range->count && (order = compare_keys(&range->order[at]->key, &key)) < 0)
            at++;
        if (at == range->most)
            break;
        if (order != 0)
            insert_sum(range, at, &key);
        add_row(range, range->order[at++], row);
    }
    sqlite3_reset(row);
    range->folding.reached_ns = HST_MAX(range->folding.reached_ns, source->slice.end_ns);
}

static void write_range(struct range *range, struct hst_fold_cursor *cursor)
{
    struct hst_store *store = range->folding.store;
    store->inserted_bytes = 0;
    for (size_t i = 0; i < range->count; i++)
        if (!range->order[i]->is_damaged)
            range->fold->write(&range->folding, range->order[i]);
    hst_charge_slice(store, range->folding.rollup, store->inserted_bytes);
    range->work += store->inserted_bytes;
    if (range->count == range->most)
        cursor->key = range->order[range->count - 1]->key;
    else
        *cursor = (struct hst_fold_cursor){cursor->table + 1, HST_BEFORE_ALL_KEYS};
}

int64_t hst_fold_some(struct hst_store *store, struct hst_stored_slice *rollup,
                      const hst_stored_slices *sources, struct hst_fold_cursor *cursor,
                      int64_t work)
{
    const struct hst_fold *fold = &hst_folds[cursor->table];
    int64_t affordable = work / fold->work_per_row / (int64_t)(sources->count + 1);
    struct range range = {
        .folding = {.store = store, .rollup = rollup, .reached_ns = INT64_MIN},
        .fold = fold,
        .most = (size_t)HST_MAX(HST_MIN(affordable, fold->most_sums), FEWEST_SUMS),
    };
    range.sums = calloc(range.most, sizeof(*range.sums));
    range.order = calloc(range.most, sizeof(*range.order));
    if (range.sums && range.order) {
        for (size_t i = 0; i < range.most; i++)
            range.order[i] = &range.sums[i];
        hst_array_each (source, sources)
            read_source(&range, source, &cursor->key);
        write_range(&range, cursor);
    } else {
        hst_store_fail_memory(store);
    }
    for (size_t i = 0; i < range.count; i++)
        empty_sum(range.order[i]);
    free(range.sums);
    free(range.order);
    hst_buffer_free(&range.folding.scratch);
    return range.work;
}
