#include "store/read/catalog.h"

#include "store/base/map.h"
#include "store/base/numbers.h"
#include "store/read/remote.h"
#include "store/read/rows.h"

void hst_catalog_release(struct hst_catalog *catalog)
{
    hst_store_close(catalog->open_store);
    catalog->open_store = NULL;
}

void hst_catalog_close(struct hst_catalog *catalog)
{
    hst_catalog_release(catalog);
    hst_remote_close(catalog);
    hst_array_free(&catalog->paths);
    hst_array_free(&catalog->runs);
    hst_arena_free(&catalog->arena);
}

int hst_catalog_store(struct hst_catalog *catalog, size_t index, struct hst_store **out,
                      struct hst_error *err)
{
    if (catalog->server)
        return hst_fail(err, HST_EINVAL, "this needs a local store, and cannot work on a server");
    if (!catalog->open_store || catalog->open_index != index) {
        hst_catalog_release(catalog);
        int rc = hst_store_open_reader(catalog->paths.items[index], &catalog->open_store, err);
        if (rc < 0)
            return rc;
        catalog->open_index = index;
    }
    *out = catalog->open_store;
    return 0;
}

bool hst_copies_share_periods(const struct hst_stored_run *a, const struct hst_stored_run *b)
{
    return a->run.state != HST_IMPORTED ||
           (a->run.period_ns == b->run.period_ns && a->run.start_ns == b->run.start_ns &&
            a->last_period == b->last_period);
}

/* Every whole copy of an import has all of it, in however many periods. */
static bool is_ahead(const struct hst_stored_run *copy, const struct hst_stored_run *other)
{
    int by_progress = HST_COMPARE(copy->last_sequence, other->last_sequence);
    int by_wholeness = other->is_partial - copy->is_partial;
    return (copy->run.state == HST_IMPORTED ? by_wholeness ?: by_progress
                                            : by_progress ?: by_wholeness) > 0;
}

static void set_other_periods_aside(struct hst_stored_run *first)
{
    for (struct hst_stored_run **link = &first->next_copy, *copy; (copy = *link);) {
        if (hst_copies_share_periods(first, copy)) {
            link = &copy->next_copy;
            continue;
        }
        *link = copy->next_copy;
        copy->next_copy = first->set_aside;
        first->set_aside = copy;
    }
}

/* Puts the copy that got furthest first, at the address that the catalog already holds. */
static void add_copy(struct hst_stored_run *first, struct hst_stored_run *copy)
{
    copy->next_copy = first->next_copy;
    if (is_ahead(copy, first)) {
        struct hst_stored_run behind = *first;
        *first = *copy;
        *copy = behind;
    }
    first->next_copy = copy;
}

static bool keep_run(struct hst_catalog *catalog, struct hst_map *by_id,
                     const struct hst_stored_run *read)
{
    struct hst_stored_run *run = hst_arena_copy(&catalog->arena, read, sizeof(*read));
    if (!run || hst_run_copy(&run->run, &read->run, &catalog->arena) < 0)
        return false;
    struct hst_stored_run *first = hst_map_get(by_id, run->run.id, strlen(run->run.id));
    if (first)
        add_copy(first, run);
    return first || (hst_array_push(&catalog->runs, run) &&
                     hst_map_put(by_id, run->run.id, strlen(run->run.id), run));
}

static int compare_runs(const void *left, const void *right)
{
    const struct hst_stored_run *a = *(struct hst_stored_run *const *)left;
    const struct hst_stored_run *b = *(struct hst_stored_run *const *)right;
    if (a->store != b->store)
        return HST_COMPARE(a->store, b->store);
    if (a->run.start_ns != b->run.start_ns)
        return HST_COMPARE(a->run.start_ns, b->run.start_ns);
    return strcmp(a->run.id, b->run.id);
}

static void measure_extent(struct hst_catalog *catalog)
{
    struct hst_extent extent = {(int64_t)catalog->runs.count, INT64_MAX, INT64_MIN};
    hst_array_each (stored, &catalog->runs) {
        extent.first_ns = HST_MIN(extent.first_ns, (*stored)->run.start_ns);
        extent.last_ns = HST_MAX(extent.last_ns, (*stored)->end_ns);
    }
    catalog->extent = extent;
}

int hst_catalog_load(struct hst_catalog *catalog, struct hst_error *err)
{
    if (catalog->server)
        return hst_remote_load(catalog, err);
    struct hst_map by_id = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < catalog->paths.count; i++) {
        struct hst_store *store;
        if ((rc = hst_catalog_store(catalog, i, &store, err)) < 0)
            break;
        for (sqlite3_stmt *row = hst_query(store, HST_SELECT_RUNS); hst_next(store, row);) {
            struct hst_stored_run run = hst_read_run(store, row);
            run.store = i;
            if (!keep_run(catalog, &by_id, &run))
                hst_store_fail_memory(store);
        }
        rc = hst_store_status(store, err);
    }
    hst_map_free(&by_id);
    hst_array_each (run, &catalog->runs)
        set_other_periods_aside(*run);
    hst_array_sort(&catalog->runs, compare_runs);
    measure_extent(catalog);
    return rc;
}

bool hst_run_in_reach(const struct hst_stored_run *run, const struct hst_filter *filter)
{
    return run->run.start_ns < filter->until_ns &&
           (run->end_ns >= filter->since_ns || run->run.state == HST_RUNNING) &&
           hst_filter_may_match_run(filter, &run->run);
}

int hst_catalog_series(struct hst_catalog *catalog, const struct hst_stored_run *run,
                       const struct hst_filter *filter, struct hst_arena *arena,
                       hst_series_list *out, struct hst_error *err)
{
    if (catalog->server)
        return hst_remote_series(catalog, run, filter, arena, out, err);
    struct hst_store *store;
    int rc = hst_catalog_store(catalog, run->store, &store, err);
    if (rc < 0)
        return rc;
    hst_load_series(store, run, filter, arena, out);
    return hst_store_status(store, err);
}

struct hst_stored_series *hst_series_find(const hst_series_list *list, int64_t number)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].series.number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < list->count && list->items[low].series.number == number ? &list->items[low] : NULL;
}

int hst_catalog_each_name(struct hst_catalog *catalog,
                          void (*visit)(const struct hst_series *series, void *context),
                          void *context, struct hst_error *err)
{
    if (catalog->server)
        return hst_remote_each_name(catalog, visit, context, err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < catalog->paths.count; i++) {
        struct hst_store *store;
        if ((rc = hst_catalog_store(catalog, i, &store, err)) < 0)
            break;
        sqlite3_stmt *row = hst_query(store, "SELECT " HST_SERIES_COLUMNS " FROM series_names n");
        while (hst_next(store, row)) {
            struct hst_series series = hst_read_series(store, row);
            visit(&series, context);
        }
        rc = hst_store_status(store, err);
    }
    return rc;
}

int hst_catalog_each_run_labels(struct hst_catalog *catalog,
                                void (*visit)(const char *labels, void *context), void *context,
                                struct hst_error *err)
{
    if (catalog->server)
        return hst_remote_each_run_labels(catalog, visit, context, err);
    hst_array_each (stored, &catalog->runs)
        visit((*stored)->run.labels, context);
    return 0;
}
