#include "store/read/census.h"

#include "store/base/map.h"
#include "store/file/tables.h"

#include <math.h>

enum { SAMPLED_BYTES = 4 << 20, SAMPLED_SLICES = 48 };

struct census {
    struct hst_store *store;
    struct hst_arena *arena;
    struct hst_map by_family;
    hst_family_sizes *sizes;
    double bytes;
};

static bool add_to_family(struct census *census, const char *name, double bytes)
{
    size_t length = hst_family_length(name);
    struct hst_family_size *size = hst_map_get(&census->by_family, name, length);
    if (!size) {
        size = hst_arena_alloc(census->arena, sizeof(*size));
        if (!size || !(size->family = hst_arena_copy(census->arena, name, length)) ||
            !hst_array_push(census->sizes, size) ||
            !hst_map_put(&census->by_family, size->family, length, size))
            return false;
    }
    size->bytes += bytes;
    census->bytes += bytes;
    return true;
}

static void measure_slice(struct census *census, const struct hst_stored_slice *stored)
{
#define IN_SLICE " WHERE tier = ?1 AND slice = ?2"
    sqlite3_stmt *row = hst_query(
        census->store,
        "SELECT n.name, bytes FROM (SELECT series, 18 AS bytes FROM counter_rows" IN_SLICE
        " UNION ALL SELECT series, 52 FROM gauge_rows" IN_SLICE
        " UNION ALL SELECT series, coalesce(66 + length(histogram), 28) FROM op_rows" IN_SLICE
        " UNION ALL SELECT series, 30 FROM pmu_rows" IN_SLICE
        " UNION ALL SELECT series, 24 + length(hits) FROM sample_rows" IN_SLICE ") d"
        " CROSS JOIN run_series r ON r.run = ?3 AND r.series = d.series"
        " CROSS JOIN series_names n ON n.key = r.name",
        HST_SLICE_KEY(stored), sql_int(stored->run));
    while (hst_next(census->store, row))
        if (!add_to_family(census, hst_column_text(row, 0), sqlite3_column_double(row, 1)))
            hst_store_fail_memory(census->store);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct hst_family_size *a = *(struct hst_family_size *const *)left;
    const struct hst_family_size *b = *(struct hst_family_size *const *)right;
    return HST_COMPARE(b->bytes, a->bytes) ?: strcmp(a->family, b->family);
}

int hst_store_family_sizes(struct hst_store *store, struct hst_arena *arena, hst_family_sizes *out,
                           struct hst_error *err)
{
#define SHOWN " WHERE +run IN (SELECT key FROM run_rows WHERE NOT is_hidden)"
    struct census census = {.store = store, .arena = arena, .sizes = out};
    double bytes = 0;
    double chance = 0;
    sqlite3_stmt *row = hst_query(store, "SELECT total(bytes), count(*) FROM slices" SHOWN);
    while (hst_next(store, row)) {
        bytes = sqlite3_column_double(row, 0);
        chance = fmax(SAMPLED_BYTES / fmax(bytes, 1),
                      SAMPLED_SLICES / fmax(sqlite3_column_double(row, 1), 1));
    }
    /* By a hash, since a fixed stride could fall on the same run each time. */
    for (row = hst_query(store, HST_SELECT_SLICES SHOWN); hst_next(store, row);) {
        struct hst_stored_slice stored = hst_read_stored_slice(store, row);
        if ((double)hst_hash(&stored.key, sizeof(stored.key)) <= chance * (double)UINT64_MAX)
            measure_slice(&census, &stored);
    }
    hst_array_each (size, out)
        (*size)->bytes *= bytes / census.bytes;
    hst_array_sort(out, compare_sizes);
    hst_map_free(&census.by_family);
    return hst_store_status(store, err);
}
