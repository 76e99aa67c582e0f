#include "store/fleet/push.h"

#include "store/fleet/batch.h"
#include "store/read/rows.h"

#include <inttypes.h>
#include <pthread.h>

enum { RUNS_AT_ONCE = 1024 }; /* Whose ledgers are fetched together. */

/* A batch on its way, while the next is read. None follows one that failed. */
struct delivery {
    struct hst_server *server;
    struct hst_buffer inserts[HST_TABLE_LAYOUT];
    int64_t rows, bytes;
    pthread_t thread;
    bool has_thread;
    int rc;
    struct hst_error err;
};

struct pusher {
    struct hst_server *server;
    struct hst_catalog *catalog;
    const struct hst_push_options *options;
    struct hst_pushed *pushed;
    struct hst_error *err;

    struct hst_batch batch;
    struct delivery delivery;

    struct hst_stored_run *const *runs;
    size_t count;
    struct hst_ledger ledgers[RUNS_AT_ONCE];
    struct hst_arena arena; /* Of the ledgers. */
};

static void *deliver(void *context)
{
    struct delivery *delivery = context;
    for (size_t i = 0; delivery->rc == 0 && i < HST_LENGTH(delivery->inserts); i++)
        if (delivery->inserts[i].size || delivery->inserts[i].failed)
            delivery->rc = hst_server_send(delivery->server, &delivery->inserts[i], &delivery->err);
    return NULL;
}

/* Comes before any other use of the server. */
static int await_delivery(struct pusher *pusher)
{
    struct delivery *delivery = &pusher->delivery;
    hst_catalog_release(pusher->catalog);
    if (delivery->has_thread)
        pthread_join(delivery->thread, NULL);
    delivery->has_thread = false;
    if (delivery->rc < 0) {
        *pusher->err = delivery->err;
        return delivery->rc;
    }
    pusher->pushed->rows += delivery->rows;
    pusher->pushed->bytes += delivery->bytes;
    delivery->rows = delivery->bytes = 0;
    return 0;
}

static int send_batch(struct pusher *pusher)
{
    struct delivery *delivery = &pusher->delivery;
    int rc = await_delivery(pusher);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < HST_LENGTH(delivery->inserts); i++) {
        const struct hst_block *block = &pusher->batch.blocks[i];
        hst_buffer_clear(&delivery->inserts[i]);
        if (block->rows)
            hst_block_encode(block, &pusher->server->sql, &delivery->inserts[i]);
        delivery->rows += block->rows;
        delivery->bytes += (int64_t)delivery->inserts[i].size;
    }
    hst_batch_clear(&pusher->batch);
    delivery->has_thread = pthread_create(&delivery->thread, NULL, deliver, delivery) == 0;
    if (!delivery->has_thread)
        deliver(delivery);
    return 0;
}

static int take_ledger(struct hst_fields *row, void *context)
{
    struct pusher *pusher = context;
    struct hst_ledger ledger = {0};
    int rc = hst_field_ledger(row, &pusher->arena, &ledger);
    size_t at = 0;
    while (at < pusher->count && strcmp(pusher->runs[at]->run.id, ledger.run.run.id) != 0)
        at++;
    if (rc == 0 && at < pusher->count && !pusher->ledgers[at].version)
        pusher->ledgers[at] = ledger;
    else
        hst_ledger_free(&ledger);
    return rc;
}

static int fetch_ledgers(struct pusher *pusher)
{
    struct hst_sql sql = {.outer = &pusher->server->sql};
    struct hst_buffer keys = {0};
    for (size_t i = 0; i < pusher->count; i++)
        hst_buffer_printf(&keys, "%s%" PRIu64, i ? ", " : "",
                          (uint64_t)hst_key_of(pusher->runs[i]->run.id));
    hst_sql_define_from(&sql, "keys", &keys);
    int rc = await_delivery(pusher);
    if (rc == 0)
        rc = hst_server_select(pusher->server, &sql,
                               "SELECT " HST_LEDGER_FIELDS HST_ROW_END
                               " FROM {all:run_rows} FINAL WHERE run IN ({keys})",
                               take_ledger, pusher, pusher->err);
    hst_sql_free(&sql);
    return rc;
}

/* The store may have changed since the catalog was loaded. False if the run is not to be sent. */
static bool read_run(struct hst_source_run *source, const char *id)
{
    struct hst_store *store = source->store;
    bool is_found = false;
    for (sqlite3_stmt *row = hst_query(store, HST_SELECT_RUNS " AND id = ?", sql_text(id));
         hst_next(store, row);) {
        struct hst_stored_run read = hst_read_run(store, row);
        source->stored = read;
        is_found = !(read.run.caller_timed && read.run.state == HST_RUNNING);
        if (hst_run_copy(&source->stored.run, &read.run, &source->arena) < 0)
            hst_store_fail_memory(store);
    }
    return is_found && !store->failure.code;
}

static int64_t reached_before(const struct hst_source_run *source, int64_t period)
{
    struct hst_optional end_ns = {0};
    if (source->stored.clock_went_back)
        end_ns = hst_run_sql(source->store,
                             "SELECT max(end_ns) FROM slices WHERE run = ? AND last_period < ?",
                             sql_int(source->stored.key), sql_int(period));
    return end_ns.present ? end_ns.value : INT64_MIN;
}

static sqlite3_stmt *slices_after(const struct hst_source_run *source, enum hst_tier tier,
                                  int64_t period)
{
    return hst_query(source->store,
                     HST_SELECT_SLICES " WHERE run = ? AND tier = ? AND last_period > ?3"
                                       " AND period >= coalesce((SELECT max(period) FROM slices"
                                       "  WHERE run = ?1 AND tier = ?2 AND period <= ?3), 0)"
                                       " ORDER BY period",
                     sql_int(source->stored.key), sql_int(tier), sql_int(period));
}

/* True if it added any. It adds none to a full batch. */
static bool add_tier(struct pusher *pusher, struct hst_source_run *source,
                     struct hst_ledger *ledger, enum hst_tier tier)
{
    struct hst_store *store = source->store;
    struct hst_optional reached_ns = {0};
    bool has_added = false;
    sqlite3_stmt *row = slices_after(source, tier, 0);
    while (!hst_batch_is_full(&pusher->batch) && hst_next(store, row)) {
        struct hst_stored_slice stored = hst_read_stored_slice(store, row);
        const struct hst_slice *slice = &stored.slice;
        if (store->failure.code)
            break;
        int64_t held_until = hst_ledger_held_until(ledger, slice);
        if (held_until) {
            row = slices_after(source, tier, held_until);
            reached_ns.present = false;
            continue;
        }
        if (!reached_ns.present)
            reached_ns = hst_present(reached_before(source, slice->period));
        hst_batch_add_slice(&pusher->batch, source, &stored, hst_ledger_is_leaf(ledger, slice),
                            reached_ns.value);
        reached_ns.value = HST_MAX(reached_ns.value, slice->end_ns);
        if (!hst_ledger_add(ledger, slice, stored.is_inexact))
            hst_store_fail_memory(store);
        has_added = true;
    }
    sqlite3_reset(row);
    return has_added;
}

/* Adds what there is room for. */
static void add_run(struct pusher *pusher, struct hst_source_run *source, struct hst_ledger *ledger)
{
    const struct hst_stored_run *stored = &source->stored;
    if (ledger->version && !hst_copies_share_periods(&ledger->run, stored)) {
        pusher->pushed->other_imports++;
        return;
    }
    bool is_further = !ledger->version || stored->last_sequence > ledger->run.last_sequence ||
                      (ledger->run.run.state == HST_RUNNING && stored->run.state != HST_RUNNING);
    bool has_slices = false;
    for (enum hst_tier tier = pusher->options->finest; tier < HST_TIERS; tier++)
        has_slices |= add_tier(pusher, source, ledger, tier);
    if (!is_further && !has_slices)
        return;
    hst_batch_add_details(&pusher->batch, source, ledger);
    if (is_further) {
        ledger->run = *stored;
        ledger->run.lag_ns = pusher->options->lag_ns;
        if (hst_run_copy(&ledger->run.run, &stored->run, &pusher->arena) < 0)
            hst_store_fail_memory(source->store);
    }
    hst_ledger_put(ledger, &pusher->batch.blocks[HST_TABLE_RUNS]);
}

static int push_copy(struct pusher *pusher, const struct hst_stored_run *copy,
                     struct hst_ledger *ledger)
{
    for (;;) {
        struct hst_source_run source = {0};
        int rc = hst_catalog_store(pusher->catalog, copy->store, &source.store, pusher->err);
        if (rc < 0)
            return rc;
        if (read_run(&source, copy->run.id))
            add_run(pusher, &source, ledger);
        rc = hst_store_status(source.store, pusher->err);
        hst_source_run_free(&source);
        if (rc < 0 || !hst_batch_is_full(&pusher->batch) || (rc = send_batch(pusher)) < 0)
            return rc;
    }
}

static int push_some_runs(struct pusher *pusher)
{
    int rc = fetch_ledgers(pusher);
    for (size_t i = 0; i < pusher->count; i++) {
        const struct hst_stored_run *copy = pusher->runs[i];
        pusher->pushed->open_traces += copy->run.caller_timed && copy->run.state == HST_RUNNING;
        for (; rc == 0 && copy; copy = copy->next_copy)
            rc = push_copy(pusher, copy, &pusher->ledgers[i]);
        hst_ledger_free(&pusher->ledgers[i]);
    }
    hst_arena_free(&pusher->arena);
    return rc;
}

int hst_push(struct hst_server *server, struct hst_catalog *catalog,
             const struct hst_push_options *options, struct hst_pushed *pushed,
             struct hst_error *err)
{
    struct pusher *pusher = calloc(1, sizeof(*pusher));
    if (!pusher)
        return hst_fail_memory(err);
    pusher->server = pusher->delivery.server = server;
    pusher->catalog = catalog;
    pusher->options = options;
    pusher->pushed = pushed;
    pusher->err = err;
    pushed->open_traces = pushed->other_imports = 0;
    hst_batch_start(&pusher->batch);
    int rc = 0;
    for (size_t done = 0; rc == 0 && done < catalog->runs.count; done += pusher->count) {
        pusher->runs = catalog->runs.items + done;
        pusher->count = HST_MIN(catalog->runs.count - done, RUNS_AT_ONCE);
        rc = push_some_runs(pusher);
    }
    if (rc == 0)
        rc = send_batch(pusher);
    rc = await_delivery(pusher) ?: rc;
    hst_batch_free(&pusher->batch);
    for (size_t i = 0; i < HST_LENGTH(pusher->delivery.inserts); i++)
        hst_buffer_free(&pusher->delivery.inserts[i]);
    free(pusher);
    return rc;
}
