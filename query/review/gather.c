/* Fills a review's tables, mostly by running other reports on its two windows. */
#include "query/review/review.h"

#include "store/base/calendar.h"
#include "store/base/text.h"

const char *const hst_review_names[HST_REVIEW_TOPICS] = {
    "regressions", "improvements", "stragglers", "deaths",   "incidents",
    "latency",     "failures",     "deltas",     "coverage", "notes",
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int ask(struct hst_review *review, enum hst_review_topic topic,
               const struct hst_filter *filter, const char *const *words)
{
    return hst_review_ask(review, filter, words, hst_review_names[topic], &review->tables[topic]);
}

void hst_review_note(struct hst_review *review, enum hst_review_topic topic, const char *text)
{
    hst_put(&review->tables[HST_REVIEW_NOTES].result, hst_text(hst_review_names[topic]),
            hst_text(text));
}

static void keep_verdict(const struct hst_result *changes, const char *verdict,
                         struct hst_review_table *out)
{
    out->has_no_data = true;
    hst_array_each (column, &changes->columns)
        hst_result_add_column(&out->result, column);
    for (size_t row = 0; row < hst_result_rows(changes); row++) {
        out->has_no_data &= hst_value_is(changes, row, "verdict", "too-few");
        if (hst_value_is(changes, row, "verdict", verdict))
            hst_result_put(&out->result, hst_result_row(changes, row), changes->columns.count);
    }
}

static int find_changes(struct hst_review *review, struct hst_review_table *changes)
{
    char sides[HST_SIDES][2 * sizeof(struct hst_short_text) + 2];
    for (int side = 0; side < HST_SIDES; side++)
        snprintf(sides[side], sizeof(sides[side]), "%s..%s",
                 hst_format_utc(review->windows[side].since_ns).text,
                 hst_format_utc(review->windows[side].until_ns).text);
    struct hst_filter both = review->windows[HST_NEW];
    both.since_ns = review->windows[HST_BASE].since_ns;
    bool has_previous = review->extents[HST_BASE].runs;
    if (!has_previous) { /* It then only declares its columns. */
        both.until_ns = both.since_ns;
        hst_review_note(review, HST_REVIEW_REGRESSIONS,
                        "no data: there is no previous window to compare with");
    }
    int rc = hst_review_ask(
        review, &both, WORDS("diff", "--base", sides[HST_BASE], "--new", sides[HST_NEW]),
        has_previous ? hst_review_names[HST_REVIEW_REGRESSIONS] : NULL, changes);
    if (rc == 0) {
        keep_verdict(&changes->result, "regressed", &review->tables[HST_REVIEW_REGRESSIONS]);
        keep_verdict(&changes->result, "improved", &review->tables[HST_REVIEW_IMPROVEMENTS]);
    }
    return rc;
}

static const struct {
    enum hst_review_topic topic;
    const char *words[4];
    const char *order;
    struct hst_compared_column columns[HST_COMPARED_MAX + 1];
} comparisons[] = {
    {HST_REVIEW_LATENCY,
     {"latency"},
     "-total_ns,name",
     {{.name = "count"}, {"p50_ns", "p50", .stat = "p50"}, {"p99_ns", "p99", .stat = "p99"}}},
    {HST_REVIEW_FAILURES,
     {"failures"},
     "-failure_ratio,-calls,name",
     {{.name = "calls"}, {"failure_ratio", "failure", "failure_ratio", .shows_previous = true}}},
    {HST_REVIEW_DELTAS,
     {"deltas", "--by", "name"},
     "name",
     {{"delta", .shows_previous = true}, {"rate_per_s", "rate", .shows_previous = true}}},
};

static int compare_windows(struct hst_review *review, size_t which,
                           const struct hst_result *changes)
{
    enum hst_review_topic topic = comparisons[which].topic;
    struct hst_review_table *table = &review->tables[topic];
    struct hst_review_table sides[HST_SIDES] = {0};
    int rc = hst_review_ask(review, &review->windows[HST_NEW], comparisons[which].words,
                            hst_review_names[topic], &sides[HST_NEW]);
    if (rc == 0 && review->extents[HST_BASE].runs)
        rc = hst_review_ask(review, &review->windows[HST_BASE], comparisons[which].words, NULL,
                            &sides[HST_BASE]);
    if (rc == 0) {
        table->has_no_data = sides[HST_NEW].has_no_data;
        hst_join_windows(sides, comparisons[which].columns, changes, &table->result);
        rc = hst_result_status(&table->result, &review->task->err);
    }
    for (int side = 0; side < HST_SIDES; side++)
        hst_result_free(&sides[side].result);
    return rc < 0 ? rc
                  : hst_result_sort(&table->result, comparisons[which].order, &review->task->err);
}

static int find_incidents(struct hst_review *review)
{
    int rc = ask(review, HST_REVIEW_INCIDENTS, &review->of_runs, WORDS("incidents"));
    review->tables[HST_REVIEW_INCIDENTS].has_no_data |=
        review->tables[HST_REVIEW_DEATHS].has_no_data &&
        !hst_result_rows(&review->tables[HST_REVIEW_INCIDENTS].result);
    return rc;
}

static int find_stragglers(struct hst_review *review)
{
    const char *keys = hst_option_value(review->task, "stragglers-by") ?: "node";
    int rc = ask(review, HST_REVIEW_STRAGGLERS, &review->windows[HST_NEW],
                 WORDS("stragglers", "--by", keys));
    return rc == HST_EINVAL ? hst_fail_in(&review->task->err, "stragglers") : rc;
}

/* The reader must know of a store that was left out, or of a name that matched nothing. */
static void note_openings(struct hst_review *review)
{
    struct hst_task *task = review->task;
    char *rest = hst_arena_text(&task->arena, hst_buffer_text(&task->notes));
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        bool is_plain = hst_starts_with(line, "warning: ") || hst_starts_with(line, "recovered ");
        hst_review_note(review, HST_REVIEW_COVERAGE,
                        is_plain ? line : hst_arena_printf(&task->arena, "warning: %s", line) ?: "");
    }
    review->notes_told = hst_result_rows(&review->tables[HST_REVIEW_NOTES].result);
}

int hst_review_gather(struct hst_review *review)
{
    static const struct hst_column of_notes[] = {{.name = "topic"}, {.name = "note"}, {0}};
    hst_result_add_columns(&review->tables[HST_REVIEW_NOTES].result, of_notes);
    note_openings(review);
    struct hst_review_table changes = {0};
    int rc;
    if ((rc = hst_review_cover(review)) < 0 || (rc = find_stragglers(review)) < 0 ||
        (rc = hst_review_find_deaths(review)) < 0 || (rc = find_incidents(review)) < 0)
        return rc;
    rc = find_changes(review, &changes);
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(comparisons); i++)
        rc = compare_windows(review, i, &changes.result);
    hst_result_free(&changes.result);
    for (int topic = 0; rc == 0 && topic < HST_REVIEW_TOPICS; topic++)
        rc = hst_result_status(&review->tables[topic].result, &review->task->err);
    return rc;
}

void hst_review_free(struct hst_review *review)
{
    for (int topic = 0; topic < HST_REVIEW_TOPICS; topic++)
        hst_result_free(&review->tables[topic].result);
}
