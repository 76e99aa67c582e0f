#include "store/file/tables.h"

#include "store/base/numbers.h"

struct hst_slice hst_read_slice(struct hst_store *store, sqlite3_stmt *row)
{
    int64_t tier = sqlite3_column_int64(row, 0);
    struct hst_slice slice = {
        .tier = tier >= 0 && tier < HST_TIERS ? (enum hst_tier)tier : HST_TIER_FINE,
        .period = sqlite3_column_int64(row, 1),
        .last_period = sqlite3_column_int64(row, 2),
        .generation = sqlite3_column_int64(row, 3),
        .start_ns = sqlite3_column_int64(row, 4),
        .end_ns = sqlite3_column_int64(row, 5),
        .duration_ns = sqlite3_column_int64(row, 6),
    };
    if (slice.tier != tier || slice.period < 1 || slice.last_period < slice.period ||
        slice.last_period == INT64_MAX || slice.duration_ns < 0)
        hst_store_fail_damaged(store, "a period");
    return slice;
}

struct hst_op_row hst_read_op_counts(struct hst_store *store, sqlite3_stmt *row)
{
    int64_t outcome = sqlite3_column_int64(row, 1);
    struct hst_op_row op = {
        .series = (uint32_t)sqlite3_column_int64(row, 0),
        .outcome = outcome >= 0 && outcome < HST_OUTCOMES ? (enum hst_outcome)outcome : HST_OK,
        .calls = sqlite3_column_int64(row, 2),
        .count = sqlite3_column_int64(row, 3),
        .total_ns = sqlite3_column_int64(row, 4),
        .min_ns = sqlite3_column_int64(row, 5),
        .max_ns = sqlite3_column_int64(row, 6),
        .histogram = sqlite3_column_blob(row, 7),
    };
    op.histogram_size = (size_t)sqlite3_column_bytes(row, 7);
    if (op.outcome != outcome || op.count < 0 || op.calls < op.count)
        hst_store_fail_damaged(store, "the row of an op");
    return op;
}

void hst_read_slowest(sqlite3_stmt *row, int64_t slice_start_ns, struct hst_op_row *op)
{
    for (int column = 8; op->slowest_count < HST_SLOWEST_KEPT; column += 3) {
        if (sqlite3_column_type(row, column) == SQLITE_NULL)
            break;
        op->slowest[op->slowest_count++] = (struct hst_slow_call){
            .duration_ns = sqlite3_column_int64(row, column),
            .time_ns = hst_add(slice_start_ns, sqlite3_column_int64(row, column + 1)),
            .id = hst_column_optional(row, column + 2),
        };
    }
}

struct hst_op_row hst_read_op(struct hst_store *store, sqlite3_stmt *row, int64_t slice_start_ns)
{
    struct hst_op_row op = hst_read_op_counts(store, row);
    hst_read_slowest(row, slice_start_ns, &op);
    return op;
}

struct hst_stored_slice hst_read_stored_slice(struct hst_store *store, sqlite3_stmt *row)
{
    int64_t share = sqlite3_column_int64(row, 11);
    struct hst_stored_slice stored = {
        .slice = hst_read_slice(store, row),
        .key = sqlite3_column_int64(row, 7),
        .elapsed_ns = sqlite3_column_int64(row, 8),
        .is_inexact = sqlite3_column_int(row, 9),
        .run = sqlite3_column_int64(row, 10),
        .share = share >= 0 && share < HST_SHARES ? (enum hst_share)share : HST_SHARE_IMPORTS,
        .bytes = sqlite3_column_int64(row, 12),
    };
    if (stored.share != share || stored.bytes < 0)
        hst_store_fail_damaged(store, "a period");
    return stored;
}

struct hst_stored_slice hst_first_slice(struct hst_store *store, sqlite3_stmt *rows)
{
    struct hst_stored_slice stored = {0};
    if (hst_next(store, rows)) {
        stored = hst_read_stored_slice(store, rows);
        sqlite3_reset(rows);
    }
    return store->failure.code ? (struct hst_stored_slice){0} : stored;
}

struct hst_optional hst_oldest_start(struct hst_store *store, enum hst_share share)
{
    return hst_run_sql(store,
                       "SELECT start_ns FROM slices WHERE share = ? AND share < 7 AND run NOT NULL"
                       " ORDER BY start_ns LIMIT 1",
                       sql_int(share));
}

int64_t hst_insert_slice(struct hst_store *store, const struct hst_stored_slice *stored)
{
    const struct hst_slice *slice = &stored->slice;
    hst_run_sql(store,
                "INSERT INTO slices (" HST_SLICE_COLUMNS ", elapsed_ns, is_inexact, run, share,"
                " bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                sql_int(slice->tier), sql_int(slice->period), sql_int(slice->last_period),
                sql_int(slice->generation), sql_int(slice->start_ns), sql_int(slice->end_ns),
                sql_int(slice->duration_ns), sql_int(stored->elapsed_ns),
                sql_int(stored->is_inexact), sql_int_if(stored->run, stored->run),
                sql_int(stored->share), sql_int(stored->bytes));
    int64_t key = sqlite3_last_insert_rowid(store->db);
    hst_share_add(store, stored->share, stored->bytes);
    return key;
}

void hst_charge_slice(struct hst_store *store, const struct hst_stored_slice *stored, int64_t bytes)
{
    hst_run_sql(store, "UPDATE slices SET bytes = bytes + ? WHERE key = ?", sql_int(bytes),
                sql_int(stored->key));
    hst_share_add(store, stored->share, bytes);
}

#define SLOW_CALL(op, i, start_ns)                                                                 \
    sql_int_if((i) < (op)->slowest_count, (op)->slowest[i].duration_ns),                           \
        sql_int_if((i) < (op)->slowest_count, hst_subtract((op)->slowest[i].time_ns, start_ns)),   \
        sql_optional((op)->slowest[i].id)

void hst_insert_op(struct hst_store *store, const struct hst_stored_slice *into,
                   const struct hst_op_row *op)
{
    int64_t start_ns = into->slice.start_ns;
    hst_insert(store,
               "INSERT INTO op_rows (tier, slice, series, outcome, calls, count, total_ns, min_ns,"
               " max_ns, slow1_ns, slow1_at, slow1_id, slow2_ns, slow2_at, slow2_id, slow3_ns,"
               " slow3_at, slow3_id, histogram)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               HST_SLICE_KEY(into), sql_int(op->series), sql_int(op->outcome), sql_int(op->calls),
               sql_int(op->count), sql_int_if(op->count, op->total_ns),
               sql_int_if(op->count, op->min_ns), sql_int_if(op->count, op->max_ns),
               SLOW_CALL(op, 0, start_ns), SLOW_CALL(op, 1, start_ns), SLOW_CALL(op, 2, start_ns),
               sql_blob(op->count ? op->histogram : NULL, op->histogram_size));
}

void hst_insert_counter(struct hst_store *store, const struct hst_stored_slice *into,
                        const struct hst_counter_row *row)
{
    hst_insert(store,
               "INSERT INTO counter_rows (tier, slice, series, delta, total)"
               " VALUES (?, ?, ?, ?, ?)",
               HST_SLICE_KEY(into), sql_int(row->series), sql_int(row->delta), sql_int(row->total));
}

struct hst_stored_gauge hst_read_gauge(sqlite3_stmt *row)
{
    return (struct hst_stored_gauge){
        .row = {(uint32_t)sqlite3_column_int64(row, 0), sqlite3_column_double(row, 1),
                sqlite3_column_double(row, 2), sqlite3_column_double(row, 3),
                sqlite3_column_double(row, 4), sqlite3_column_int64(row, 5)},
        .last_age_ns = sqlite3_column_int64(row, 6),
    };
}

void hst_insert_gauge(struct hst_store *store, const struct hst_stored_slice *into,
                      const struct hst_stored_gauge *gauge)
{
    const struct hst_gauge_row *row = &gauge->row;
    hst_insert(store,
               "INSERT INTO gauge_rows (tier, slice, " HST_GAUGE_COLUMNS ")"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
               HST_SLICE_KEY(into), sql_int(row->series), sql_real(row->last), sql_real(row->min),
               sql_real(row->mean), sql_real(row->max), sql_int(row->weight_ns),
               sql_int(gauge->last_age_ns));
}

struct hst_stored_pmu hst_read_pmu(sqlite3_stmt *source)
{
    struct hst_pmu_row row = {(uint32_t)sqlite3_column_int64(source, 0),
                              sqlite3_column_int64(source, 1), sqlite3_column_int64(source, 2),
                              sqlite3_column_int64(source, 3)};
    struct hst_stored_pmu stored = {.row = row};
    if (sqlite3_column_type(source, 5) != SQLITE_NULL) {
        stored.scaled_extra = sqlite3_column_double(source, 4);
        stored.unmeasured_ns = sqlite3_column_int64(source, 5);
    } else if (row.running_ns <= 0) {
        stored.unmeasured_ns = row.enabled_ns;
    } else if (row.running_ns < row.enabled_ns) {
        stored.scaled_extra =
            (double)row.value * (double)(row.enabled_ns - row.running_ns) / (double)row.running_ns;
    }
    return stored;
}

bool hst_slice_continues(const struct hst_slice *first, const struct hst_slice *next,
                         enum hst_tier tier)
{
    int64_t length_ns = hst_tier_lengths_ns[tier];
    return next->generation == first->generation && next->start_ns >= first->start_ns &&
           hst_floor_to(next->start_ns, length_ns) == hst_floor_to(first->start_ns, length_ns);
}

void hst_add_chore(struct hst_store *store, enum hst_chore chore, int64_t run_key)
{
    hst_run_sql(store, "INSERT OR IGNORE INTO chores (chore, run) VALUES (?, ?)", sql_int(chore),
                sql_int(run_key));
}

struct hst_optional hst_next_chore(struct hst_store *store, enum hst_chore chore)
{
    return hst_run_sql(store, "SELECT run FROM chores WHERE chore = ? LIMIT 1", sql_int(chore));
}

void hst_end_chore(struct hst_store *store, enum hst_chore chore, int64_t run_key)
{
    hst_run_sql(store, "DELETE FROM chores WHERE chore = ? AND run = ?", sql_int(chore),
                sql_int(run_key));
}

int64_t hst_name_key(struct hst_store *store, const struct hst_series *series)
{
    const struct hst_parameter identity[] = {
        sql_text(series->name),
        sql_text(series->labels),
        sql_text(hst_type_names[series->type]),
        sql_text(series->type == HST_OP ? hst_kind_names[series->kind] : ""),
        {0},
    };
    int64_t key = hst_intern(
        store,
        "SELECT key FROM series_names WHERE name = ? AND labels = ? AND type = ? AND kind = ?",
        "INSERT INTO series_names (name, labels, type, kind) VALUES (?, ?, ?, ?)", identity);
    if (series->unit || series->help)
        hst_run_sql(store,
                    "UPDATE series_names SET unit = coalesce(?, unit), help = coalesce(?, help)"
                    " WHERE key = ?",
                    sql_text(series->unit), sql_text(series->help), sql_int(key));
    return key;
}

int64_t hst_use_name(struct hst_store *store, int64_t key, int change)
{
    int64_t uses = 0;
    int64_t name_bytes = 0;
    sqlite3_stmt *row = hst_query(
        store, "SELECT uses, " HST_NAME_BYTES " FROM series_names WHERE key = ?", sql_int(key));
    while (hst_next(store, row)) {
        uses = sqlite3_column_int64(row, 0);
        name_bytes = sqlite3_column_int64(row, 1);
    }
    int64_t after = hst_add(uses, change);
    if (after == 0)
        hst_run_sql(store, "DELETE FROM series_names WHERE key = ?", sql_int(key));
    else
        hst_run_sql(store, "UPDATE series_names SET uses = ? WHERE key = ?", sql_int(after),
                    sql_int(key));
    return change * (HST_RUN_SERIES_BYTES + (uses && after ? 0 : name_bytes));
}
