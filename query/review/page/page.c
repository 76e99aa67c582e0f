#include "query/review/page/page.h"

#include "query/output/destination.h"
#include "query/profile/flame.h"
#include "query/statistics/stat.h"
#include "store/base/calendar.h"
#include "store/base/text.h"

#include <ctype.h>

extern const char hst_review_css[], hst_review_js[];

struct page {
    struct hst_review *review;
    struct hst_buffer body, links;
    struct hst_buffer charts, flame;
};

void hst_page_element(struct hst_buffer *out, const char *opening, const char *text)
{
    hst_buffer_printf(out, "<%s>", opening);
    hst_markup_add_text(out, text);
    hst_buffer_printf(out, "</%.*s>", (int)strcspn(opening, " "), opening);
}

const char *hst_page_spelt(struct hst_review *review, struct hst_value value, enum hst_style style)
{
    return hst_spelt(&review->task->arena, value, style);
}

/* A note is a line for a terminal. Here it is a sentence, whose `code` is set as code. */
static void add_note(struct page *page, const char *note)
{
    static const char *const labels[] = {"warning: ", "no data: "};
    bool warns = hst_starts_with(note, labels[0]);
    bool has_label = warns || hst_starts_with(note, labels[1]);
    char *rest =
        hst_arena_text(&page->review->task->arena, note + (has_label ? strlen(*labels) : 0));
    if (rest && rest[strspn(rest, "abcdefghijklmnopqrstuvwxyz")] == ' ') /* A word, and no name. */
        *rest = (char)toupper(*rest);
    hst_buffer_printf(&page->body, "<p class=%s>", warns ? "warning" : "note");
    bool is_code = false;
    for (char *piece; (piece = strsep(&rest, "`")); is_code = !is_code)
        hst_page_element(&page->body, is_code && rest ? "code" : "span", piece);
    hst_buffer_add_text(&page->body, ".</p>\n");
}

static void open_section(struct page *page, const char *id, const char *title, bool is_empty)
{
    hst_buffer_printf(&page->links, "<a href=\"#%s\">%s</a>\n", id, title);
    hst_buffer_printf(&page->body, "<section id=%s%s>\n<h2>%s</h2>\n", id,
                      is_empty ? " class=empty" : "", title);
}

static void add_notes(struct page *page, const char *topic)
{
    const struct hst_result *notes = &page->review->tables[HST_REVIEW_NOTES].result;
    for (size_t row = 0; row < hst_result_rows(notes); row++)
        if (hst_value_is(notes, row, "topic", topic))
            add_note(page, hst_value_in(notes, row, "note").text);
}

static void close_section(struct page *page, const char *id)
{
    add_notes(page, id);
    hst_buffer_add_text(&page->body, "</section>\n");
}

static const struct {
    const char *title, *lead;
    const char *of_changes; /* Follows the lead where there is a previous window. */
    const char *none;       /* Said where a search found nothing. */
} sections[HST_REVIEW_TOPICS] = {
    [HST_REVIEW_REGRESSIONS] =
        {"Regressions",
         "Largest first. Each is more than the variation between periods and runs explains.",
         .none = "No op is clearly worse than in the previous window."},
    [HST_REVIEW_IMPROVEMENTS] = {"Improvements"},
    [HST_REVIEW_STRAGGLERS] = {"Stragglers",
                               "Those that fell silent, or did worse than their peers at the same "
                               "times. The ratio is how many times worse."},
    [HST_REVIEW_DEATHS] = {"Deaths",
                           "Runs that were killed, failed or fell silent. <code>hindstat "
                           "postmortem --where run=ID</code> shows what one was doing.",
                           .none = "No run is known to have died."},
    [HST_REVIEW_INCIDENTS] = {"Incidents", "Stalls, triggers and calls that were too slow."},
    [HST_REVIEW_LATENCY] = {"Latency", "Timed calls, by their total time.",
                            "A change is marked ▲ or ▼ only where it is clearly more than noise."},
    [HST_REVIEW_FAILURES] = {"Failures", "Calls by outcome. Only fail and timeout are failures."},
    [HST_REVIEW_DELTAS] =
        {"Counters", "What each gained.",
         "The change is that of its rate, over the time in which it was recorded."},
    [HST_REVIEW_COVERAGE] =
        {"Coverage", "The time for which each node has ops or counters stored, least first."},
};

static void open_table(struct page *page, enum hst_review_topic topic,
                       const struct hst_result *rows)
{
    struct hst_review *review = page->review;
    bool has_rows = hst_result_rows(rows);
    open_section(page, hst_review_names[topic], sections[topic].title, !has_rows);
    bool compares = review->extents[HST_BASE].runs && sections[topic].of_changes;
    if (has_rows && sections[topic].lead)
        hst_buffer_printf(&page->body, "<p class=lead>%s %s</p>\n", sections[topic].lead,
                          compares ? sections[topic].of_changes : "");
    hst_page_table(&page->body, rows, &review->task->dialect);
    if (!has_rows && !review->tables[topic].has_no_data && sections[topic].none)
        hst_buffer_printf(&page->body, "<p class=note>%s</p>\n", sections[topic].none);
}

static void add_table(struct page *page, enum hst_review_topic topic)
{
    open_table(page, topic, &page->review->tables[topic].result);
    close_section(page, hst_review_names[topic]);
}

static bool was_always_ok(const struct hst_result *all, size_t row)
{
    return !(hst_number_of(hst_value_in(all, row, "ok")) <
                 hst_number_of(hst_value_in(all, row, "calls")) ||
             hst_number_of(hst_value_in(all, row, "previous_failure_ratio")) > 0);
}

/* A trace has thousands of ops that cannot fail. */
static void add_failures(struct page *page)
{
    const struct hst_result *all = &page->review->tables[HST_REVIEW_FAILURES].result;
    struct hst_result shown = {0};
    size_t rest = 0;
    hst_array_each (column, &all->columns)
        hst_result_add_column(&shown, column);
    for (size_t row = 0; row < hst_result_rows(all); row++) {
        if (!was_always_ok(all, row))
            hst_result_put(&shown, hst_result_row(all, row), all->columns.count);
        else
            rest += hst_number_of(hst_value_in(all, row, "calls")) > 0;
    }
    page->body.failed |= shown.failure.code != 0;
    open_table(page, HST_REVIEW_FAILURES, &shown);
    if (rest)
        hst_buffer_printf(&page->body, "<p class=note>Every call of %s%s op%s was ok.</p>\n",
                          hst_page_spelt(page->review, hst_integer(rest), HST_AMOUNT),
                          hst_result_rows(&shown) ? " other" : "", hst_plural(rest));
    close_section(page, hst_review_names[HST_REVIEW_FAILURES]);
    hst_result_free(&shown);
}

static void add_drawing(struct page *page, const char *id, const char *title,
                        const struct hst_buffer *drawing)
{
    open_section(page, id, title, !drawing->size);
    hst_buffer_add(&page->body, drawing->data, drawing->size);
    page->body.failed |= drawing->failed;
    close_section(page, id);
}

static int draw_flame(struct hst_task *part, struct hst_buffer *out)
{
    struct hst_samples samples = {0};
    struct hst_outline outline = {0};
    int rc = hst_load_sides(part, &part->filter, NULL, &samples);
    if (rc == 0 && samples.stacks.count &&
        (rc = hst_outline_samples(part, &samples, &outline)) == 0) {
        hst_buffer_add_text(out, "<div class=flame>");
        hst_draw_flame(out, &outline,
                       &(struct hst_flame_captions){
                           outline.event, hst_flame_subtitle(part, &samples, &outline) ?: ""});
        hst_buffer_add_text(out, "</div>\n");
    }
    hst_outline_free(&outline);
    hst_samples_free(&samples);
    return rc;
}

static int find_flame(struct page *page)
{
    struct hst_review *review = page->review;
    struct hst_task part = hst_part_start(review, &review->of_runs);
    int rc = part.catalog.server ? 0 : draw_flame(&part, &page->flame);
    if (part.catalog.server)
        hst_note(&part, "stacks stay on the nodes, so a server has no flame graph");
    if (part.exit_status == HST_EXIT_NO_DATA) { /* The last note, which says so in general. */
        const char *notes = hst_buffer_text(&part.notes);
        part.notes.size = (size_t)((strstr(notes, "no data: ") ?: notes) - notes);
        hst_note(&part, "no stacks were sampled in this window; `HINDSTAT_PMU_SAMPLE=cpu-clock@99` "
                        "records them");
    }
    hst_review_take_notes(review, &part, "flame");
    return hst_part_end(review, &part, rc);
}

static void add_sections(struct page *page)
{
    add_table(page, HST_REVIEW_REGRESSIONS);
    if (hst_result_rows(&page->review->tables[HST_REVIEW_IMPROVEMENTS].result))
        add_table(page, HST_REVIEW_IMPROVEMENTS);
    add_table(page, HST_REVIEW_STRAGGLERS);
    add_table(page, HST_REVIEW_DEATHS);
    add_table(page, HST_REVIEW_INCIDENTS);
    add_table(page, HST_REVIEW_LATENCY);
    if (page->charts.size || page->charts.failed)
        add_drawing(page, "charts", "Charts", &page->charts);
    add_failures(page);
    add_table(page, HST_REVIEW_DELTAS);
    add_drawing(page, "flame", "Flame graph", &page->flame);
    add_table(page, HST_REVIEW_COVERAGE);
}

static void assemble(struct page *page, struct hst_buffer *out)
{
    struct hst_review *review = page->review;
    hst_buffer_add_text(out,
                        "<!doctype html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n"
                        "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                        "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>");
    hst_markup_add_text(out, hst_page_title(review));
    hst_buffer_printf(out, ", %s</title>\n<style>\n%s</style>\n</head>\n<body>\n",
                      hst_page_time(review), hst_review_css);
    hst_page_summary(out, review);
    hst_buffer_printf(out, "<nav>\n%s</nav>\n<main>\n", hst_buffer_text(&page->links));
    hst_buffer_add(out, page->body.data, page->body.size);
    hst_buffer_printf(out,
                      "</main>\n<footer>Made by hindstat " HST_VERSION " on %.16s. Counts are "
                      "exact, and percentiles are within 1%%.</footer>\n"
                      "<script>\n%s</script>\n</body>\n</html>\n",
                      hst_format_local(review->task->now_ns).text, hst_review_js);
    out->failed |= page->body.failed || page->links.failed || review->task->arena.failed;
}

static int save(struct hst_task *task, const struct hst_buffer *html, const char *path)
{
    struct hst_destination file;
    int rc =
        html->failed ? hst_fail_memory(&task->err) : hst_destination_open(path, &file, &task->err);
    if (rc < 0)
        return rc;
    fwrite(html->data, 1, html->size, file.stream);
    return hst_destination_close(&file, 0, &task->err);
}

int hst_write_review_page(struct hst_review *review, const char *path)
{
    struct hst_task *task = review->task;
    struct page page = {.review = review};
    struct hst_buffer html = {0};
    int rc;
    if ((rc = hst_page_charts(&page.charts, review)) == 0 && (rc = find_flame(&page)) == 0 &&
        (rc = hst_result_status(&review->tables[HST_REVIEW_NOTES].result, &task->err)) == 0) {
        hst_catalog_release(&task->catalog);
        add_sections(&page);
        assemble(&page, &html);
        rc = save(task, &html, path);
    }
    struct hst_buffer *buffers[] = {&html, &page.body, &page.links, &page.charts, &page.flame};
    for (size_t i = 0; i < HST_LENGTH(buffers); i++)
        hst_buffer_free(buffers[i]);
    return rc;
}
