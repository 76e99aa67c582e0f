/*
 * A run is read in stretches: slices in a row, with no period missing, that fall into the same
 * cells. So each series finds its cell once a stretch, and not once a row.
 */
#include "store/read/scan.h"

#include "store/read/cell_index.h"
#include "store/read/losses.h"
#include "store/read/profile.h"
#include "store/read/remote.h"
#include "store/read/rows.h"
#include "store/read/totals.h"

/* With at most this many series, rows are looked up one by one, and others are not read. */
enum { FEW_SERIES = 8 };
/* Rows of runs side by side lie together, so the next run finds this one's pages cached. */
enum { PAGES_PER_LOOKUP = 6 };

struct series_cells {
    struct hst_cell *by_outcome[HST_OUTCOMES];
};

struct scanner {
    const struct hst_scan_request *request;
    struct hst_scan *scan;
    struct hst_cell_index index;
    struct hst_slice_choice choice;

    /* Of the copy of the run that is being read. */
    struct hst_store *store;
    const struct hst_run *run;
    size_t store_index;
    int64_t run_key;
    hst_series_list series;
    HST_ARRAY(struct series_cells) cells;  /* Of each series, in this stretch. */
    HST_ARRAY(struct hst_optional) totals; /* Of each counter, as last seen in this generation. */
    hst_slice_list slices;
    HST_ARRAY(struct hst_interval) timeline; /* Of each slice, by monotonic durations. */
    size_t first, end;                       /* The slices of the stretch. */
    int64_t reached_ns; /* The latest end so far, which a step of the clock cannot take back. */
};

static const struct hst_slice *slice_at(const struct scanner *scanner, size_t i)
{
    return &scanner->slices.items[i].slice;
}

static bool follows_on(const struct scanner *scanner, size_t i)
{
    return i > 0 && slice_at(scanner, i - 1)->last_period + 1 == slice_at(scanner, i)->period;
}

static size_t index_of(const struct scanner *scanner, const struct hst_stored_series *series)
{
    return (size_t)(series - scanner->series.items);
}

static struct hst_cell *cell_of(struct scanner *scanner, const struct hst_stored_series *series,
                                int outcome)
{
    if (!scanner->index.by_outcome)
        outcome = -1;
    struct hst_cell **cell =
        &scanner->cells.items[index_of(scanner, series)].by_outcome[HST_MAX(outcome, 0)];
    if (!*cell) {
        struct hst_subject subject = {scanner->run, &series->series, outcome};
        *cell =
            hst_cell_index_get(&scanner->index, &subject, &scanner->slices.items[scanner->first]);
    }
    if (!*cell)
        hst_store_fail_memory(scanner->store);
    return *cell;
}

/* A suspend or a step of the clock is in a slice's end, but not in its duration. */
static void reach(struct hst_cell *cell, const struct hst_slice *slice, int64_t lived_ns)
{
    int64_t end_ns = HST_MIN(hst_add(slice->start_ns, lived_ns), slice->end_ns);
    cell->reach_ns = HST_MAX(cell->reach_ns, end_ns);
}

static void add_op(struct scanner *scanner, const struct hst_stored_series *series,
                   const struct hst_slice *slice, sqlite3_stmt *row)
{
    struct hst_op_row op = hst_read_op_counts(scanner->store, row);
    struct hst_cell *cell =
        series->outcomes >> op.outcome & 1 ? cell_of(scanner, series, (int)op.outcome) : NULL;
    if (!cell)
        return;
    if (cell->op->slowest_count < HST_SLOWEST_KEPT ||
        op.max_ns >= cell->op->slowest[HST_SLOWEST_KEPT - 1].call.duration_ns)
        hst_read_slowest(row, slice->start_ns, &op);
    hst_store_check_decoded(
        scanner->store,
        hst_op_cell_add(cell->op, &op, scanner->run, scanner->request->with_histograms),
        "a histogram");
}

static void add_row(struct scanner *scanner, const struct hst_stored_series *series,
                    const struct hst_slice *slice, sqlite3_stmt *row)
{
    struct hst_cell *cell;
    if (scanner->request->type == HST_OP) {
        add_op(scanner, series, slice, row);
    } else if (!(cell = cell_of(scanner, series, -1))) {
        return;
    } else if (scanner->request->type == HST_COUNTER) {
        cell->counter->delta += sqlite3_column_int64(row, 1);
        scanner->totals.items[index_of(scanner, series)] =
            hst_present(sqlite3_column_int64(row, 2));
    } else if (scanner->request->type == HST_PMU_COUNT) {
        struct hst_stored_pmu counts = hst_read_pmu(row);
        hst_pmu_cell_add(cell->pmu, &counts.row, counts.scaled_extra, counts.unmeasured_ns,
                         &series->series);
    } else {
        struct hst_stored_gauge gauge = hst_read_gauge(row);
        struct hst_gauge_turn turn = {
            HST_MAX(scanner->reached_ns, hst_subtract(slice->end_ns, gauge.last_age_ns)),
            scanner->run, HST_MIN(slice->last_period, series->last_period)};
        hst_gauge_cell_add(cell->gauge, &gauge.row, &turn);
        reach(cell, slice, hst_subtract(slice->duration_ns, gauge.last_age_ns));
    }
}

static void read_rows(struct scanner *scanner, const struct hst_chosen_slice *chosen,
                      const struct hst_stored_series *first, const struct hst_stored_series *last)
{
#define IN_RANGE " WHERE tier = ? AND slice = ? AND series BETWEEN ? AND ?"
    static const char *const selects[] = {
        [HST_COUNTER] = "SELECT series, delta, total FROM counter_rows" IN_RANGE,
        [HST_GAUGE] = "SELECT " HST_GAUGE_COLUMNS " FROM gauge_rows" IN_RANGE,
        [HST_OP] = "SELECT " HST_OP_COLUMNS " FROM op_rows" IN_RANGE,
        [HST_PMU_COUNT] = "SELECT " HST_PMU_COLUMNS " FROM pmu_rows" IN_RANGE,
    };
    sqlite3_stmt *row = hst_query(scanner->store, selects[scanner->request->type],
                                  sql_int(chosen->slice.tier), sql_int(chosen->key),
                                  sql_int(first->series.number), sql_int(last->series.number));
    for (const struct hst_stored_series *series = first; hst_next(scanner->store, row);) {
        int64_t number = sqlite3_column_int64(row, 0);
        while (series < last && series->series.number < number)
            series++;
        if (series->series.number == number)
            add_row(scanner, series, &chosen->slice, row);
    }
}

static void read_samples(struct scanner *scanner, const struct hst_chosen_slice *chosen)
{
    hst_array_each (series, &scanner->series) {
        struct hst_profile_source source = {scanner->store,   scanner->store_index,
                                            scanner->run_key, chosen->slice.tier,
                                            chosen->key,      series->series.number};
        hst_profile_add(scanner->request->profile, &source, cell_of(scanner, series, -1));
    }
}

static void read_slice(struct scanner *scanner, const struct hst_chosen_slice *chosen)
{
    const hst_series_list *list = &scanner->series;
    if (scanner->request->type == HST_PMU_SAMPLE)
        read_samples(scanner, chosen);
    else if (list->count > FEW_SERIES)
        read_rows(scanner, chosen, &list->items[0], &list->items[list->count - 1]);
    else
        hst_array_each (series, list)
            read_rows(scanner, chosen, series, series);
    scanner->reached_ns = HST_MAX(scanner->reached_ns, chosen->slice.end_ns);
}

/* The first slice of the stretch that does not end before `period`. */
static size_t slice_reaching(const struct scanner *scanner, int64_t period)
{
    size_t low = scanner->first;
    for (size_t high = scanner->end; low < high;) {
        size_t middle = (low + high) / 2;
        if (slice_at(scanner, middle)->last_period < period)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool shows_totals(const struct scanner *scanner)
{
    return scanner->request->type == HST_COUNTER && !scanner->request->grouping;
}

/* The place on the timeline of a moment within a rollup. */
static int64_t time_within(const struct scanner *scanner, size_t i, int64_t elapsed_ns)
{
    const struct hst_chosen_slice *chosen = &scanner->slices.items[i];
    int64_t into_ns = hst_subtract(elapsed_ns, chosen->elapsed_ns);
    return hst_add(scanner->timeline.items[i].start_ns,
                   HST_MAX(HST_MIN(into_ns, chosen->slice.duration_ns), 0));
}

/* Gives a series its cell even if it did not move, and notes for how long it existed. */
static void fill(struct scanner *scanner, const struct hst_stored_series *series, int outcome)
{
    size_t from = slice_reaching(scanner, series->first_period);
    size_t to = slice_reaching(scanner, series->last_period);
    if (to < scanner->end && slice_at(scanner, to)->period <= series->last_period)
        to++;
    struct hst_cell *cell = from < to ? cell_of(scanner, series, outcome) : NULL;
    if (!cell)
        return;
    const struct hst_interval *timeline = scanner->timeline.items;
    struct hst_interval lifetime = {timeline[from].start_ns, timeline[to - 1].end_ns};
    if (series->first_period > slice_at(scanner, from)->period)
        lifetime.start_ns = time_within(scanner, from, series->first_elapsed_ns);
    if (series->last_period < slice_at(scanner, to - 1)->last_period)
        lifetime.end_ns = time_within(scanner, to - 1, series->last_elapsed_ns);
    reach(cell, slice_at(scanner, to - 1),
          hst_subtract(lifetime.end_ns, timeline[to - 1].start_ns));
    if (!hst_cell_cover(cell, lifetime))
        hst_store_fail_memory(scanner->store);
    if (scanner->request->type == HST_PMU_COUNT &&
        !hst_pmu_cell_describe(cell->pmu, &series->series, &scanner->scan->arena))
        hst_store_fail_memory(scanner->store);
    if (shows_totals(scanner))
        cell->counter->total = scanner->totals.items[index_of(scanner, series)].value;
}

/* Only rows tell whether a gauge was set, or an outcome occurred. */
static bool needs_rows(const struct scanner *scanner)
{
    const struct hst_scan_request *request = scanner->request;
    return !request->only_existence || request->type == HST_GAUGE ||
           (scanner->index.by_outcome && !request->with_every_outcome);
}

static void read_stretch(struct scanner *scanner)
{
    size_t first = scanner->first;
    const struct hst_slice *slice = slice_at(scanner, first);
    size_t count = scanner->series.count;
    memset(scanner->cells.items, 0, count * sizeof(scanner->cells.items[0]));
    if (!follows_on(scanner, first) ||
        slice_at(scanner, first - 1)->generation != slice->generation)
        memset(scanner->totals.items, 0, count * sizeof(scanner->totals.items[0]));
    for (size_t i = first; i < scanner->end && needs_rows(scanner); i++)
        read_slice(scanner, &scanner->slices.items[i]);
    if (shows_totals(scanner) && !follows_on(scanner, first))
        hst_find_earlier_totals(scanner->store, scanner->run_key, slice, &scanner->series,
                                scanner->totals.items);

    /* A gauge with no row was never set, and no call has no outcome. */
    enum hst_series_type type = scanner->request->type;
    if (type != HST_GAUGE && (type != HST_OP || !scanner->index.by_outcome))
        hst_array_each (series, &scanner->series)
            fill(scanner, series, -1);
    else if (type == HST_OP && scanner->request->with_every_outcome)
        hst_array_each (series, &scanner->series)
            for (int outcome = 0; outcome < HST_OUTCOMES; outcome++)
                if (series->outcomes >> outcome & 1)
                    fill(scanner, series, outcome);
}

static bool in_stretch(const struct scanner *scanner, size_t i)
{
    const struct hst_chosen_slice *slices = scanner->slices.items;
    return !scanner->choice.by_period && follows_on(scanner, i) &&
           slices[i].bucket_ns == slices[scanner->first].bucket_ns;
}

/* The wall clock places only the first slice, and each that comes after missing periods. */
static void lay_timeline(struct scanner *scanner)
{
    int64_t end_ns = INT64_MIN;
    for (size_t i = 0; i < scanner->slices.count; i++) {
        const struct hst_slice *slice = slice_at(scanner, i);
        int64_t start_ns = follows_on(scanner, i) ? end_ns : HST_MAX(end_ns, slice->start_ns);
        end_ns = hst_add(start_ns, slice->duration_ns);
        scanner->timeline.items[i] = (struct hst_interval){start_ns, end_ns};
    }
}

static void read_slices(struct scanner *scanner)
{
    size_t count = scanner->slices.count;
    if (!hst_array_reserve(&scanner->timeline, count) ||
        !hst_array_reserve(&scanner->cells, scanner->series.count) ||
        !hst_array_reserve(&scanner->totals, scanner->series.count)) {
        hst_store_fail_memory(scanner->store);
        return;
    }
    if (scanner->series.count <= FEW_SERIES && needs_rows(scanner))
        hst_store_want_cache(scanner->store, (int64_t)count * PAGES_PER_LOOKUP);
    scanner->reached_ns = INT64_MIN;
    lay_timeline(scanner);

    for (scanner->first = 0; scanner->first < count; scanner->first = scanner->end) {
        for (scanner->end = scanner->first + 1; scanner->end < count; scanner->end++)
            if (!in_stretch(scanner, scanner->end))
                break;
        read_stretch(scanner);
    }
}

static void note_too_coarse(struct hst_coverage *coverage, const struct hst_slice *slice)
{
    coverage->too_coarse++;
    coverage->coarsest_ns = HST_MAX(coverage->coarsest_ns, hst_tier_lengths_ns[slice->tier]);
}

static void note_coverage(struct hst_coverage *coverage, const hst_slice_list *slices)
{
    hst_array_each (chosen, slices) {
        const struct hst_slice *slice = &chosen->slice;
        if (!coverage->periods || slice->start_ns < coverage->start_ns)
            coverage->start_ns = slice->start_ns;
        if (!coverage->periods || slice->end_ns > coverage->end_ns)
            coverage->end_ns = slice->end_ns;
        coverage->periods = hst_add(coverage->periods, slice->last_period - slice->period + 1);
        if (chosen->is_too_coarse)
            note_too_coarse(coverage, slice);
    }
}

/* Reads what the choice gives of this copy, or else the one slice that is named. */
static int read_copy(struct scanner *scanner, struct hst_catalog *catalog,
                     const struct hst_stored_run *copy, const struct hst_chosen_slice *only,
                     struct hst_error *err)
{
    int rc = hst_catalog_store(catalog, copy->store, &scanner->store, err);
    if (rc < 0)
        return rc;
    struct hst_arena names = {0};
    hst_load_series_of_type(scanner->store, copy, scanner->request->filter,
                            hst_type_names[scanner->request->type], &names, &scanner->series);
    size_t kept = scanner->series.count;

    scanner->store_index = copy->store;
    scanner->run_key = copy->key;
    scanner->slices.count = 0;
    if (kept && !only)
        hst_choose_slices(scanner->store, copy, &scanner->choice, &scanner->slices);
    else if (kept && !hst_array_push(&scanner->slices, *only))
        hst_store_fail_memory(scanner->store);
    if (scanner->slices.count && !scanner->store->failure.code) {
        read_slices(scanner);
        note_coverage(&scanner->scan->coverage, &scanner->slices);
        hst_add_losses(scanner->store, copy->key, &scanner->slices, scanner->scan);
    }
    hst_arena_free(&names);
    return hst_store_status(scanner->store, err);
}

static int read_run(struct scanner *scanner, struct hst_catalog *catalog,
                    const struct hst_stored_run *run, struct hst_error *err)
{
    struct hst_slice_choice *choice = &scanner->choice;
    struct hst_coverage *coverage = &scanner->scan->coverage;
    const struct hst_filter *filter = scanner->request->filter;
    scanner->run = &run->run;
    hst_choice_start_run(choice);
    if (filter->warmup_ns)
        choice->since_ns = HST_MAX(filter->since_ns, hst_add(run->run.start_ns, filter->warmup_ns));
    int rc = 0;
    for (const struct hst_stored_run *copy = run; rc == 0 && copy; copy = copy->next_copy)
        rc = read_copy(scanner, catalog, copy, NULL, err);
    struct hst_chosen_slice enclosing;
    const struct hst_stored_run *holder = rc == 0 ? hst_choose_enclosing(choice, &enclosing) : NULL;
    if (holder)
        rc = read_copy(scanner, catalog, holder, &enclosing, err);
    if (hst_choice_left_rollup_out(choice))
        note_too_coarse(coverage, &choice->cut.slice);
    if (choice->taken.count || holder) {
        coverage->runs++;
        coverage->damaged += run->run.ending.damage != NULL;
    }
    return rc;
}

/* A run's start rules nothing out: after a step of the clock, periods may start before it. */
static bool is_worth_reading(const struct hst_stored_run *run, const struct hst_filter *filter)
{
    return (run->end_ns >= filter->since_ns || run->run.state == HST_RUNNING) &&
           hst_filter_may_match_run(filter, &run->run);
}

int hst_scan(struct hst_catalog *catalog, const struct hst_scan_request *request,
             struct hst_scan *out, struct hst_error *err)
{
    out->type = request->type;
    if (catalog->server && request->type != HST_PMU_SAMPLE)
        return hst_remote_scan(catalog, request, out, err);
    struct scanner scanner = {.request = request, .scan = out};
    hst_cell_index_start(&scanner.index, request->grouping, out);
    scanner.choice = (struct hst_slice_choice){
        .since_ns = request->filter->since_ns,
        .until_ns = request->filter->until_ns,
        .every_ns = request->grouping ? request->grouping->every_ns : 0,
        .by_period = scanner.index.by_period,
    };

    struct hst_run_list runs = request->runs;
    if (!runs.count)
        runs = (struct hst_run_list){(const void *)catalog->runs.items, catalog->runs.count};
    int rc = 0;
    hst_array_each (run, &runs)
        if (rc == 0 && is_worth_reading(*run, request->filter))
            rc = read_run(&scanner, catalog, *run, err);
    hst_array_each (cell, &out->cells)
        hst_cell_finish(*cell, request->type);

    hst_profile_end_scan(request->profile);
    hst_cell_index_free(&scanner.index);
    hst_choice_free(&scanner.choice);
    hst_array_free(&scanner.series);
    hst_array_free(&scanner.cells);
    hst_array_free(&scanner.totals);
    hst_array_free(&scanner.slices);
    hst_array_free(&scanner.timeline);
    return rc;
}

void hst_scan_free(struct hst_scan *scan)
{
    if (scan->type == HST_OP)
        hst_array_each (cell, &scan->cells)
            hst_histogram_free(&(*cell)->op->timed);
    hst_array_free(&scan->cells);
    hst_array_free(&scan->coverage.losses);
    hst_arena_free(&scan->arena);
    *scan = (struct hst_scan){0};
}

size_t hst_scan_nodes_at_once(const struct hst_catalog *catalog)
{
    return catalog->server ? 64 : 1;
}
