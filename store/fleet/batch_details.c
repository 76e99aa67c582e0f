/* A run's series and incidents may change, so they are sent whole whenever their digest does. */
#include "store/base/map.h"
#include "store/fleet/batch.h"

struct past_total {
    int64_t period, generation, total;
};

static int64_t mix(int64_t digest, int64_t value)
{
    const int64_t both[] = {digest, value};
    return (int64_t)hst_hash(both, sizeof(both));
}

static int64_t digest_series(const hst_series_list *list)
{
    int64_t digest = 0;
    hst_array_each (each, list) {
        const struct hst_series *series = &each->series;
        const char *const texts[] = {series->unit, series->help, series->status, series->detail};
        digest = mix(mix(digest, series->number), each->last_period);
        for (size_t i = 0; i < HST_LENGTH(texts); i++)
            digest = mix(digest, hst_key_of(texts[i] ?: ""));
    }
    return digest;
}

static struct past_total find_past_total(const struct hst_source_run *source, uint32_t series)
{
    struct past_total past = {0};
    sqlite3_stmt *row =
        hst_query(source->store,
                  "SELECT period, generation, total FROM past_totals WHERE run = ? AND series = ?",
                  sql_int(source->stored.key), sql_int(series));
    while (hst_next(source->store, row))
        past = (struct past_total){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                   sqlite3_column_int64(row, 2)};
    return past;
}

/* A query finds a key's first place, so a series' label beats its run's. */
static void put_labels(const struct hst_subject *subject, struct hst_block *block)
{
    static const char *const builtin[] = {"family", "type", "kind"};
    struct hst_labels sets[2] = {0};
    struct hst_key_scratch scratch;
    struct hst_error ignored; /* They were checked when they were read. */
    hst_labels_parse_json(subject->series->labels, &sets[0], &ignored);
    hst_labels_parse_json(subject->run->labels, &sets[1], &ignored);
    for (int are_values = 0; are_values < 2; are_values++) {
        for (size_t i = 0; i < HST_LENGTH(builtin); i++) {
            const char *value = hst_subject_value(subject, builtin[i], &scratch);
            if (value)
                hst_block_text(block, are_values ? value : builtin[i]);
        }
        for (const struct hst_labels *set = sets; set < sets + HST_LENGTH(sets); set++)
            for (size_t i = 0; i < set->count; i++)
                hst_block_text(block,
                               are_values ? hst_labels_value(set, i) : hst_labels_key(set, i));
        hst_block_end_list(block);
    }
}

static void put_series(const struct hst_source_run *source, const struct hst_stored_series *stored,
                       struct hst_block *block)
{
    const struct hst_run *run = &source->stored.run;
    const struct hst_series *series = &stored->series;
    struct past_total past = find_past_total(source, series->number);
    hst_block_integers(block, hst_key_of(run->id), series->number, source->stored.last_sequence,
                       hst_key_of(series->name));
    hst_block_texts(block, hst_type_names[series->type], series->name, series->labels,
                    hst_kind_names[series->kind], series->unit, series->help, series->status,
                    series->detail, run->id, run->node);
    hst_block_integers(block, run->pid, run->start_ns);
    put_labels(&(struct hst_subject){run, series, -1}, block);
    hst_block_integers(block, stored->first_period, stored->first_elapsed_ns, stored->last_period,
                       stored->last_elapsed_ns, past.period, past.generation, past.total);
}

static sqlite3_stmt *select_incidents(const struct hst_source_run *source)
{
    return hst_query(source->store,
                     "SELECT number, kind, name, period, time_ns, tid, pin_from_ns, pin_to_ns,"
                     " (SELECT total(events) FROM trace_blocks b WHERE b.run = i.run"
                     "  AND last_ns >= pin_from_ns AND first_ns <= pin_to_ns), duration_ns, id"
                     " FROM incident_rows i WHERE run = ? ORDER BY number",
                     sql_int(source->stored.key));
}

static int64_t digest_incidents(const struct hst_source_run *source)
{
    int64_t digest = 0;
    for (sqlite3_stmt *row = select_incidents(source); hst_next(source->store, row);)
        digest = mix(mix(digest, sqlite3_column_int64(row, 0)), sqlite3_column_int64(row, 8));
    return digest;
}

static void put_incidents(const struct hst_source_run *source, struct hst_block *block)
{
    for (sqlite3_stmt *row = select_incidents(source); hst_next(source->store, row);) {
        int kind = hst_column_word(source->store, row, 1, hst_incident_kind_names);
        hst_block_integers(block, hst_key_of(source->stored.run.id), sqlite3_column_int64(row, 0),
                           source->stored.last_sequence);
        hst_block_texts(block, hst_incident_kind_names[kind], hst_column_text(row, 2));
        for (int column = 3; column <= 8; column++)
            hst_block_integer(block, sqlite3_column_int64(row, column));
        hst_block_optional(block, hst_column_optional(row, 9));
        hst_block_optional(block, hst_column_optional(row, 10));
    }
}

void hst_batch_add_details(struct hst_batch *batch, struct hst_source_run *source,
                           struct hst_ledger *ledger)
{
    hst_source_run_load(source);
    int64_t digest = digest_series(&source->series);
    hst_array_each (series, &source->series)
        if (digest != ledger->series_digest && series->series.type != HST_PMU_SAMPLE)
            put_series(source, series, &batch->blocks[HST_TABLE_SERIES]);
    ledger->series_digest = digest;

    digest = digest_incidents(source);
    if (digest != ledger->incidents_digest)
        put_incidents(source, &batch->blocks[HST_TABLE_INCIDENTS]);
    ledger->incidents_digest = digest;
}
