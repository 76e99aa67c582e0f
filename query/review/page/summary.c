#include "query/review/page/page.h"

#include "query/statistics/stat.h"
#include "store/base/calendar.h"
#include "store/base/map.h"

#include <time.h>

enum tone { PLAIN, FINE, BAD, UNKNOWN };

struct tile {
    const char *title;
    enum hst_review_topic topic;
    enum tone tone;
    const char *figure, *detail;
};

#define TEXT(review, ...) (hst_arena_printf(&(review)->task->arena, __VA_ARGS__) ?: "")

static const char *amount(struct hst_review *review, hst_int128 count)
{
    return hst_page_spelt(review, hst_integer(count), HST_AMOUNT);
}

static const char *counted(struct hst_review *review, hst_int128 count, const char *noun)
{
    return TEXT(review, "%s %s%s", amount(review, count), noun, hst_plural(count));
}

static const char *field(struct hst_review *review, const struct hst_result *result, size_t row,
                         const char *column)
{
    struct hst_value value = hst_value_in(result, row, column);
    return hst_page_spelt(review, value, value.style);
}

/* A count of findings, where none is good news. */
static struct tile findings(struct hst_review *review, const char *title,
                            enum hst_review_topic topic, size_t count)
{
    if (review->tables[topic].has_no_data)
        return (struct tile){title, topic, UNKNOWN, "–", "nothing to go by"};
    return (struct tile){title, topic, count ? BAD : FINE, amount(review, count), "none found"};
}

/* Rows that differ in their first `columns` columns. */
static size_t count_distinct(struct hst_review *review, const struct hst_result *result,
                             size_t columns)
{
    struct hst_map seen = {0};
    for (size_t row = 0; row < hst_result_rows(result); row++) {
        const char *key = "";
        for (const struct hst_value *value = hst_result_row(result, row);
             value < hst_result_row(result, row) + columns; value++)
            key = TEXT(review, "%s%s\n", key, hst_page_spelt(review, *value, value->style));
        if (!hst_map_get(&seen, key, strlen(key)) && !hst_map_put(&seen, key, strlen(key), review))
            review->task->arena.failed = true;
    }
    size_t count = seen.count;
    hst_map_free(&seen);
    return count;
}

static struct tile of_regressions(struct hst_review *review)
{
    const struct hst_result *rows = &review->tables[HST_REVIEW_REGRESSIONS].result;
    struct tile tile = findings(review, "Ops that regressed", HST_REVIEW_REGRESSIONS,
                                count_distinct(review, rows, 1));
    if (!review->extents[HST_BASE].runs)
        tile.detail = "no previous window";
    else if (tile.tone == BAD)
        tile.detail =
            TEXT(review, "%s from %s to %s in %s",
                 hst_value_is(rows, 0, "stat", "failure_ratio") ? "failures"
                                                                : field(review, rows, 0, "stat"),
                 field(review, rows, 0, "base"), field(review, rows, 0, "new"),
                 field(review, rows, 0, "name"));
    return tile;
}

static struct tile of_stragglers(struct hst_review *review)
{
    const struct hst_result *rows = &review->tables[HST_REVIEW_STRAGGLERS].result;
    size_t keys = HST_MAX((size_t)(hst_result_column(rows, "ratio") - rows->columns.items), 2) - 1;
    struct tile tile =
        findings(review, "Stragglers", HST_REVIEW_STRAGGLERS, count_distinct(review, rows, keys));
    if (tile.tone == UNKNOWN)
        tile.detail = "no peers to compare";
    else if (tile.tone == BAD)
        tile.detail = TEXT(review, "%s %s is %s", rows->columns.items[0].name,
                           field(review, rows, 0, rows->columns.items[0].name),
                           field(review, rows, 0, "finding"));
    return tile;
}

static struct tile of_deaths(struct hst_review *review)
{
    const struct hst_result *rows = &review->tables[HST_REVIEW_DEATHS].result;
    size_t count = hst_result_rows(rows);
    struct tile tile = findings(review, "Deaths", HST_REVIEW_DEATHS, count);
    if (count)
        tile.detail =
            TEXT(review, "%son %s: %s", count > 1 ? "the last " : "",
                 field(review, rows, count - 1, "node"), field(review, rows, count - 1, "cause"));
    return tile;
}

static struct tile of_incidents(struct hst_review *review)
{
    const struct hst_result *rows = &review->tables[HST_REVIEW_INCIDENTS].result;
    size_t count = hst_result_rows(rows);
    struct tile tile = findings(review, "Incidents", HST_REVIEW_INCIDENTS, count);
    if (count)
        tile.detail =
            TEXT(review, "%s%s: %s", count > 1 ? "the last was " : "",
                 field(review, rows, count - 1, "cause"), field(review, rows, count - 1, "name"));
    return tile;
}

static hst_int128 sum_of(const struct hst_result *rows, const char *column)
{
    hst_int128 sum = 0;
    for (size_t row = 0; row < hst_result_rows(rows); row++) {
        struct hst_value value = hst_value_in(rows, row, column);
        sum += value.kind == HST_VALUE_INTEGER ? value.integer : 0;
    }
    return sum;
}

static struct tile of_failures(struct hst_review *review)
{
    const struct hst_result *rows = &review->tables[HST_REVIEW_FAILURES].result;
    hst_int128 calls = sum_of(rows, "calls");
    hst_int128 failed = sum_of(rows, "fail") + sum_of(rows, "timeout");
    if (!calls)
        return (struct tile){"Calls that failed", HST_REVIEW_FAILURES, UNKNOWN, "–", "no calls"};
    return (struct tile){
        "Calls that failed", HST_REVIEW_FAILURES, failed ? PLAIN : FINE,
        hst_page_spelt(review, hst_quotient((double)failed, (double)calls), HST_RATIO),
        TEXT(review, "%s of %s", amount(review, failed), amount(review, calls))};
}

static struct tile of_coverage(struct hst_review *review)
{
    const struct hst_review_extent *extent = &review->extents[HST_NEW];
    if (!extent->runs)
        return (struct tile){"Recorded", HST_REVIEW_COVERAGE, UNKNOWN, "–", "no ops or counters"};
    double each_ns = (double)extent->covered_ns / (double)extent->nodes;
    struct hst_value share = hst_quotient(each_ns, (double)hst_review_elapsed_ns(review, HST_NEW));
    bool is_brief = !(hst_number_of(share) >= 0.01);
    return (struct tile){"Recorded", HST_REVIEW_COVERAGE, PLAIN,
                         is_brief ? hst_page_spelt(review, hst_real(each_ns), HST_DURATION)
                                  : hst_page_spelt(review, share, HST_RATIO),
                         TEXT(review, "%s%s on %s",
                              !is_brief           ? "of the window; "
                              : extent->nodes > 1 ? "a node; "
                                                  : "",
                              counted(review, extent->runs, "run"),
                              counted(review, extent->nodes, "node"))};
}

static void add_tile(struct hst_buffer *out, struct tile tile)
{
    static const char *const tones[] = {"plain", "fine", "bad", "unknown"};
    hst_buffer_printf(out, "<a class=\"tile %s\" href=\"#%s\">", tones[tile.tone],
                      hst_review_names[tile.topic]);
    hst_page_element(out, "span", tile.title);
    hst_page_element(out, "b", tile.figure);
    hst_page_element(out, "small", tile.detail);
    hst_buffer_add_text(out, "</a>\n");
}

static struct hst_short_text spell_local(int64_t ns, const char *format)
{
    time_t seconds = hst_floor_to(ns, HST_SECOND) / HST_SECOND;
    struct tm date = {0};
    struct hst_short_text out = {""};
    strftime(out.text, sizeof(out.text), format, localtime_r(&seconds, &date) ?: &date);
    return out;
}

/* Whole days go by the first and the last of them. */
const char *hst_page_window(struct hst_review *review, enum hst_side_name side)
{
    int64_t since_ns = review->windows[side].since_ns;
    int64_t until_ns = review->windows[side].until_ns;
    if (hst_time_bucket(since_ns, HST_DAY) != since_ns ||
        hst_time_bucket(until_ns, HST_DAY) != until_ns)
        return TEXT(review, "%.19s to %.19s", hst_format_local(since_ns).text,
                    hst_format_local(until_ns).text);
    struct hst_short_text last = spell_local(until_ns - 1, "%a %-d %b %Y");
    if (hst_time_bucket(until_ns - 1, HST_DAY) == since_ns)
        return TEXT(review, "%s", last.text);
    return TEXT(review, "%s to %s", spell_local(since_ns, "%a %-d %b").text, last.text);
}

static void add_choices(struct hst_buffer *out, struct hst_review *review)
{
    const struct hst_filter *filter = &review->windows[HST_NEW];
    if (!filter->patterns.count && !filter->conditions.count)
        return;
    hst_buffer_add_text(out, "<p>Only");
    hst_array_each (pattern, &filter->patterns) {
        hst_buffer_add_char(out, ' ');
        hst_page_element(out, "code", pattern->text);
    }
    hst_array_each (condition, &filter->conditions) {
        hst_buffer_add_char(out, ' ');
        hst_page_element(out, "code",
                         TEXT(review, "%s%s=%s", condition->key, condition->negated ? "!" : "",
                              condition->value));
    }
    hst_buffer_add_text(out, "</p>\n");
}

void hst_page_summary(struct hst_buffer *out, struct hst_review *review)
{
    struct hst_task *task = review->task;
    bool has_previous = review->extents[HST_BASE].runs;
    hst_buffer_add_text(out, "<header>\n");
    hst_page_element(out, "h1", hst_page_title(review));
    hst_buffer_add_text(out, "<p>");
    hst_page_element(out, "strong", hst_page_window(review, HST_NEW));
    hst_buffer_printf(out, has_previous ? ", against %s." : ". Nothing is stored for %s.",
                      hst_page_window(review, HST_BASE));
    hst_buffer_printf(out, " Times are in %s.</p>\n",
                      spell_local(review->windows[HST_NEW].until_ns - 1, "UTC%z").text);
    add_choices(out, review);
    if (!hst_option_value(task, "since") && !hst_option_value(task, "until") &&
        hst_subtract(task->now_ns, review->windows[HST_NEW].until_ns) > HST_DAY)
        hst_buffer_add_text(out, "<p class=warning>Nothing later is stored.</p>\n");
    hst_buffer_add_text(out, "</header>\n<div class=tiles>\n");
    add_tile(out, of_regressions(review));
    add_tile(out, of_stragglers(review));
    add_tile(out, of_deaths(review));
    add_tile(out, of_incidents(review));
    add_tile(out, of_failures(review));
    add_tile(out, of_coverage(review));
    hst_buffer_add_text(out, "</div>\n");
}
