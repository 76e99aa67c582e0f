/* The top of the page: its windows in words, and a tile for each kind of finding. */
#include "query/review/page/page.h"

#include "query/statistics/stat.h"
#include "store/base/calendar.h"
#include "store/base/map.h"
#include "store/base/text.h"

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
        return (struct tile){title, topic, UNKNOWN, "–", "not known"};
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
    struct tile tile =
        findings(review, "Regressed ops", HST_REVIEW_REGRESSIONS, count_distinct(review, rows, 1));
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

/* Of a table in the order of time, whose last row is told by two of its columns. */
static struct tile of_events(struct hst_review *review, const char *title,
                             enum hst_review_topic topic, const char *subject, const char *what)
{
    const struct hst_result *rows = &review->tables[topic].result;
    size_t count = hst_result_rows(rows);
    struct tile tile = findings(review, title, topic, count);
    if (count)
        tile.detail =
            TEXT(review, "%s%s, %s", count > 1 ? "last: " : "",
                 field(review, rows, count - 1, subject), field(review, rows, count - 1, what));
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
static const char *spell_window(struct hst_review *review, enum hst_side_name side)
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
    bool is_one_year = hst_ends_with(last.text, spell_local(since_ns, "%Y").text);
    return TEXT(review, "%s to %s",
                spell_local(since_ns, is_one_year ? "%a %-d %b" : "%a %-d %b %Y").text, last.text);
}

static bool was_asked_for_window(const struct hst_task *task)
{
    return hst_option_value(task, "since") || hst_option_value(task, "until");
}

/* One trace, or one trial run, is not a week. */
static bool is_one_recording(const struct hst_review *review)
{
    const struct hst_review_extent *extent = &review->extents[HST_NEW];
    return !was_asked_for_window(review->task) && !review->extents[HST_BASE].runs && extent->runs &&
           hst_subtract(extent->end_ns, extent->start_ns) < HST_DAY;
}

const char *hst_page_time(struct hst_review *review)
{
    if (!is_one_recording(review))
        return spell_window(review, HST_NEW);
    const struct hst_review_extent *extent = &review->extents[HST_NEW];
    return TEXT(review, "%s from %s",
                hst_format_duration((double)(extent->end_ns - extent->start_ns)).text,
                spell_local(extent->start_ns, "%H:%M:%S on %a %-d %b %Y").text);
}

static void add_times(struct hst_buffer *out, struct hst_review *review)
{
    hst_buffer_printf(out, "<p><strong>%s</strong>", hst_page_time(review));
    if (review->extents[HST_BASE].runs)
        hst_buffer_printf(out, ", against %s.", spell_window(review, HST_BASE));
    else if (is_one_recording(review))
        hst_buffer_add_text(out, ", with no previous week to compare with.");
    else
        hst_buffer_printf(out, ". Nothing is stored for %s.", spell_window(review, HST_BASE));
    struct hst_short_text zone = spell_local(review->windows[HST_NEW].until_ns - 1, "%z");
    if (strcmp(zone.text, "+0000") == 0)
        hst_buffer_add_text(out, " Times are in UTC.</p>\n");
    else
        hst_buffer_printf(out, " Times are in UTC%.3s:%s.</p>\n", zone.text, zone.text + 3);
}

static void add_warnings(struct hst_buffer *out, struct hst_review *review)
{
    const struct hst_task *task = review->task;
    const struct hst_result *notes = &review->tables[HST_REVIEW_NOTES].result;
    if (!was_asked_for_window(task) && !is_one_recording(review) &&
        hst_subtract(task->now_ns, review->windows[HST_NEW].until_ns) > HST_DAY)
        hst_buffer_add_text(out, "<p class=warning>Nothing later is stored.</p>\n");
    size_t count = 0;
    for (size_t row = 0; row < hst_result_rows(notes); row++)
        count += hst_value_is(notes, row, "topic", hst_review_names[HST_REVIEW_COVERAGE]) &&
                 hst_starts_with(hst_value_in(notes, row, "note").text, "warning: ");
    if (count)
        hst_buffer_printf(out,
                          "<p class=warning>See <a href=\"#coverage\">%s</a> about what the "
                          "figures rest on.</p>\n",
                          counted(review, count, "warning"));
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
    hst_buffer_add_text(out, "<header>\n");
    hst_page_element(out, "h1", hst_page_title(review));
    add_times(out, review);
    add_choices(out, review);
    add_warnings(out, review);
    hst_buffer_add_text(out, "</header>\n<div class=tiles>\n");
    add_tile(out, of_regressions(review));
    add_tile(out, of_stragglers(review));
    add_tile(out, of_events(review, "Deaths", HST_REVIEW_DEATHS, "node", "cause"));
    add_tile(out, of_events(review, "Incidents", HST_REVIEW_INCIDENTS, "cause", "name"));
    add_tile(out, of_failures(review));
    add_tile(out, of_coverage(review));
    hst_buffer_add_text(out, "</div>\n");
}
