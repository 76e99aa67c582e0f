/*
 * A counter has no row in a period in which it did not move, so its total there is that of its
 * latest row in the same generation. Such a row is in the window, or is the last one before it.
 * Only where a run's clock went back may it lie anywhere.
 */
#include "store/fleet/gathering.h"

/* A counter's total after a period, or else a cell that wants to know it. */
struct mark {
    int64_t run, series, generation, period;
    int64_t total;
    struct hst_cell *cell;
};

struct totalling {
    struct hst_gathering *gathering;
    HST_ARRAY(struct mark) marks;
};

static struct mark read_key(struct hst_fields *row)
{
    struct mark mark = {.run = hst_field_integer(row)};
    mark.series = hst_field_integer(row);
    mark.generation = hst_field_integer(row);
    mark.period = hst_field_integer(row);
    return mark;
}

static int take_total(struct hst_fields *row, void *context)
{
    struct totalling *totalling = context;
    struct mark mark = read_key(row);
    mark.total = hst_field_integer(row);
    return hst_array_push(&totalling->marks, mark) ? 0 : HST_ENOMEM;
}

static int take_cell(struct hst_fields *row, void *context)
{
    struct totalling *totalling = context;
    int rc = hst_read_place(totalling->gathering, row);
    struct mark mark = read_key(row);
    if (rc < 0)
        return rc;
    mark.cell = hst_cell_at_place(totalling->gathering, -1);
    return mark.cell && hst_array_push(&totalling->marks, mark) ? 0 : HST_ENOMEM;
}

static int compare_counters(const struct mark *a, const struct mark *b)
{
    return HST_COMPARE(a->run, b->run)
               ?: HST_COMPARE(a->series, b->series) ?: HST_COMPARE(a->generation, b->generation);
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left;
    const struct mark *b = right;
    return compare_counters(a, b) ?: HST_COMPARE(a->period, b->period) ?: !b->cell - !a->cell;
}

static int ask(struct totalling *totalling, const struct hst_sql *sql, const char *statement,
               hst_row_visitor *visit)
{
    struct hst_gathering *gathering = totalling->gathering;
    return hst_server_select(gathering->catalog->server, sql, statement, visit, totalling,
                             gathering->err);
}

static int ask_before_window(struct totalling *totalling)
{
    struct hst_gathering *gathering = totalling->gathering;
    const struct hst_filter *filter = gathering->request->filter;
    struct hst_filter earlier = HST_FILTER_ALL;
    earlier.until_ns = filter->since_ns;
    struct hst_question question = {.sql.outer = &gathering->question.sql, .filter = &earlier};
    hst_sql_define_integer(&question.sql, "since", earlier.since_ns);
    hst_sql_define_integer(&question.sql, "until", earlier.until_ns);
    hst_define_plan(&question);
    int rc = ask(totalling, &question.sql,
                 "SELECT run, series, max(generation), max(last_period), argMax(total, "
                 "last_period)" HST_ROW_END
                 " {rows:counter_rows} AND run IN (SELECT run FROM {here:run_rows}"
                 " WHERE end_ns >= {window_start}) GROUP BY run, series",
                 take_total);
    hst_sql_free(&question.sql);
    return rc;
}

static int ask_all(struct totalling *totalling)
{
#define SELECT_TOTALS "SELECT run, series, generation, last_period, total" HST_ROW_END
    const struct hst_sql *sql = &totalling->gathering->question.sql;
    const struct hst_filter *filter = totalling->gathering->request->filter;
    int rc = ask(totalling, sql,
                 "SELECT {lifetime_place}, run, series, generation, last_period" HST_ROW_END
                 " {lifetimes} {by_cell}, run, series, generation, last_period",
                 take_cell);
    rc = rc ?: ask(totalling, sql, SELECT_TOTALS " {rows:counter_rows}", take_total);
    rc = rc
             ?: ask(totalling, sql,
                    "SELECT run, series, past_generation, past_period, past_total" HST_ROW_END
                    " FROM {all:series_rows} FINAL WHERE {wanted} AND past_period > 0",
                    take_total);
    if (rc < 0 || (filter->since_ns == INT64_MIN && filter->until_ns == INT64_MAX))
        return rc;
    rc = filter->since_ns > INT64_MIN ? ask_before_window(totalling) : 0;
    return rc
               ?: ask(totalling, sql,
                      SELECT_TOTALS " FROM {all:counter_rows} WHERE {is_wanted_name} AND run IN"
                                    " (SELECT run FROM {here:run_rows} WHERE clock_went_back"
                                    " AND end_ns >= {window_start} AND {is_wanted_run})",
                      take_total);
}

int hst_gather_totals(struct hst_gathering *gathering)
{
    struct totalling totalling = {.gathering = gathering};
    int rc = ask_all(&totalling);
    hst_array_sort(&totalling.marks, compare_marks);
    const struct mark *known = NULL;
    hst_array_each (mark, &totalling.marks) {
        if (!mark->cell)
            known = mark;
        else
            mark->cell->counter->total = known && !compare_counters(known, mark) ? known->total : 0;
    }
    hst_array_free(&totalling.marks);
    return rc;
}
