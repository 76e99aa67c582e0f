/* The two forms of a post-mortem: one screen for people, one table for programs. */
#include "query/output/spelling.h"
#include "query/reports/postmortem/inquest.h"
#include "query/task/printing.h"

enum { OPEN_SPANS_SHOWN = 16 };

int hst_keep_first_of_section(struct hst_inquest *inquest, enum hst_section section,
                              const char *order, size_t rows)
{
    struct hst_result *result = &inquest->sections[section];
    int rc = hst_result_status(result, &inquest->task->err);
    if (rc == 0)
        rc = hst_result_sort(result, order, &inquest->task->err);
    hst_result_keep_first(result, rows);
    return rc;
}

void hst_flatten_inquest(const struct hst_inquest *inquest)
{
    static const char *const names[HST_SECTIONS] = {"run",      "ending",    "open_span",
                                                    "mover",    "failure",   "slowest",
                                                    "incident", "recovered", "lost"};
    struct hst_result *flat = &inquest->task->result;
    for (size_t i = 0; i < HST_SECTIONS; i++) {
        const struct hst_result *section = &inquest->sections[i];
        for (size_t row = 0; row < hst_result_rows(section); row++) {
            hst_put(flat, hst_text(names[i]));
            for (size_t column = 1; column < flat->columns.count; column++) {
                const struct hst_column *own =
                    hst_result_column(section, flat->columns.items[column].name);
                hst_put(flat, own ? hst_result_row(section, row)[own - section->columns.items]
                                  : HST_MISSING);
            }
        }
    }
}

/* A fact as people read it, or NULL. */
static const char *fact(struct hst_inquest *inquest, enum hst_section section, const char *name)
{
    const struct hst_result *facts = &inquest->sections[section];
    for (size_t i = 0; i < hst_result_rows(facts); i++) {
        const struct hst_value *row = hst_result_row(facts, i);
        for (size_t j = 1; j < facts->columns.count && strcmp(row[0].text, name) == 0; j++)
            if (row[j].kind != HST_VALUE_MISSING)
                return hst_spelt(&inquest->task->arena, row[j], row[j].style);
    }
    return NULL;
}

#define TEXT(...) hst_arena_printf(&inquest->task->arena, __VA_ARGS__)

static void put_memory(struct hst_inquest *inquest, struct hst_result *summary)
{
    const struct hst_ending *ending = &inquest->ending;
    const char *rss = fact(inquest, HST_SECTION_ENDING, "rss_bytes");
    const char *used = fact(inquest, HST_SECTION_ENDING, "cgroup_bytes");
    const char *limit = fact(inquest, HST_SECTION_ENDING, "cgroup_limit_bytes");
    const char *cgroup = used && ending->cgroup_limit_bytes.value > 0
                             ? TEXT("; its cgroup used %s of %s (%.0f%%)", used, limit,
                                    100 * (double)ending->cgroup_bytes.value /
                                        (double)ending->cgroup_limit_bytes.value)
                             : NULL;
    if (rss)
        hst_put(summary, hst_text("memory"), hst_text(TEXT("%s resident%s", rss, cgroup ?: "")));
}

static void put_losses(struct hst_inquest *inquest, struct hst_result *summary)
{
    const char *duration = fact(inquest, HST_SECTION_RECOVERED, "duration_ns");
    if (duration)
        hst_put(summary, hst_text("recovered"),
                hst_text(TEXT("the last %s, from its segment: calls %s, counters that moved %s",
                              duration, fact(inquest, HST_SECTION_RECOVERED, "calls"),
                              fact(inquest, HST_SECTION_RECOVERED, "counters"))));
    const struct hst_result *lost = &inquest->sections[HST_SECTION_LOST];
    if (!hst_result_rows(lost))
        hst_put(summary, hst_text("lost"), hst_text("nothing"));
    for (size_t i = 0; i < hst_result_rows(lost); i++) {
        const struct hst_value *row = hst_result_row(lost, i);
        hst_put(summary, hst_text("lost"),
                row[1].kind == HST_VALUE_TEXT
                    ? row[1]
                    : hst_text(TEXT("%s: %s", row[0].text,
                                    fact(inquest, HST_SECTION_LOST, row[0].text))));
    }
}

/* A table like any other, so that each format keeps the names in it as text. */
static void summarise(struct hst_inquest *inquest, struct hst_result *summary)
{
    const struct hst_stored_run *stored = inquest->stored;
    const struct hst_run *run = &stored->run;
    const char *labels = hst_result_labels(summary, run->labels).text;
    const char *who =
        TEXT("%s, pid %s on %s", run->program, fact(inquest, HST_SECTION_RUN, "pid"), run->node);
    hst_result_add_column(summary, &(struct hst_column){.name = "process", .fit = HST_STAYS_WHOLE});
    hst_result_add_column(summary, &(struct hst_column){.name = who ?: "", .fit = HST_WRAPS});
    hst_put(summary, hst_text("run"),
            hst_text(TEXT("%s%s%s", run->id, labels ? ", " : "", labels ?: "")));
    hst_put(summary, hst_text("last alive"),
            hst_text(TEXT(
                "%s, %s after its start", fact(inquest, HST_SECTION_RUN, "last_alive"),
                hst_format_duration((double)hst_subtract(stored->end_ns, run->start_ns)).text)));
    hst_put(summary, hst_text("ending"), hst_text(fact(inquest, HST_SECTION_ENDING, "cause")));
    put_memory(inquest, summary);
    put_losses(inquest, summary);
}

static void rename_column(struct hst_result *section, const char *name, const char *heading)
{
    struct hst_column *column = hst_result_column(section, name);
    if (column)
        column->name = heading;
}

static struct hst_short_text length_of(const struct hst_inquest *inquest, size_t from, size_t to)
{
    double ns = 0;
    for (size_t i = from; i < to; i++)
        ns += (double)inquest->periods.items[i].duration_ns;
    return hst_format_duration(ns);
}

static bool is_same_text(const struct hst_value *a, const struct hst_value *b)
{
    return a->kind == b->kind && (a->kind != HST_VALUE_TEXT || strcmp(a->text, b->text) == 0);
}

/* A queue can hold thousands of async spans, so of each op only the oldest stays. */
static int shorten_open_spans(struct hst_inquest *inquest)
{
    enum { DEPTH = 2, NAME, LABELS };
    const enum hst_section number = HST_SECTION_OPEN_SPANS;
    struct hst_result *section = &inquest->sections[number];
    int rc = hst_keep_first_of_section(inquest, number, "depth,name,labels,-age_ns", SIZE_MAX);
    size_t kept = 0;
    for (size_t i = 0; i < hst_result_rows(section); i++) {
        const struct hst_value *row = hst_result_row(section, i);
        const struct hst_value *above = hst_result_row(section, kept ? kept - 1 : 0);
        if (!kept || above[DEPTH].kind != HST_VALUE_MISSING ||
            !is_same_text(&above[NAME], &row[NAME]) || !is_same_text(&above[LABELS], &row[LABELS]))
            memmove(hst_result_row(section, kept++), row, section->columns.count * sizeof(*row));
    }
    hst_result_keep_first(section, kept);
    if (rc == 0)
        rc = hst_keep_first_of_section(inquest, number, "-age_ns", OPEN_SPANS_SHOWN);
    return rc < 0 ? rc : hst_keep_first_of_section(inquest, number, "thread,depth", SIZE_MAX);
}

int hst_show_inquest(struct hst_inquest *inquest)
{
    size_t open = hst_result_rows(&inquest->sections[HST_SECTION_OPEN_SPANS]);
    int rc = shorten_open_spans(inquest);
    if (rc < 0)
        return rc;
    size_t shown = hst_result_rows(&inquest->sections[HST_SECTION_OPEN_SPANS]);
    rename_column(&inquest->sections[HST_SECTION_MOVERS], "detail", "measure");
    rename_column(&inquest->sections[HST_SECTION_MOVERS], "value", "last");
    rename_column(&inquest->sections[HST_SECTION_FAILURES], "value", "count");
    rename_column(&inquest->sections[HST_SECTION_FAILURES], "time", "latest");
    struct hst_column *duration =
        hst_result_column(&inquest->sections[HST_SECTION_FAILURES], "duration_ns");
    if (duration)
        duration->is_minor = true;
    rename_column(&inquest->sections[HST_SECTION_INCIDENTS], "detail", "cause");

    size_t count = inquest->periods.count;
    struct hst_short_text last = length_of(inquest, 0, inquest->recent);
    const char *const titles[HST_SECTIONS] = {
        [HST_SECTION_OPEN_SPANS] =
            open > shown ? TEXT("Open spans, %zu of %zu (CSV and JSON have all)", shown, open)
                         : "Open spans",
        [HST_SECTION_MOVERS] =
            count > inquest->recent
                ? TEXT("Moved most in the last %s, against the %s before", last.text,
                       length_of(inquest, inquest->recent, count).text)
                : "Earlier periods to compare with",
        [HST_SECTION_FAILURES] = TEXT("Failures in the last %s", length_of(inquest, 0, count).text),
        [HST_SECTION_SLOWEST] = TEXT("Slowest calls in the last %s", last.text),
        [HST_SECTION_INCIDENTS] = "Latest incidents",
    };
    struct hst_result summary = {0};
    summarise(inquest, &summary);
    struct hst_titled_result tables[HST_SECTIONS] = {{.result = &summary}};
    size_t used = 1;
    for (enum hst_section i = HST_SECTION_OPEN_SPANS; i <= HST_SECTION_INCIDENTS; i++)
        if (i != HST_SECTION_INCIDENTS || hst_result_rows(&inquest->sections[i]))
            tables[used++] = (struct hst_titled_result){titles[i], &inquest->sections[i]};
    rc = hst_show_tables(inquest->task, tables, used);
    hst_result_free(&summary);
    return rc;
}
