/* A result as an HTML table. Each number carries its exact value, by which the script sorts. */
#include "query/review/page/page.h"

#include "query/output/layout.h"
#include "store/base/text.h"

enum { FEW_COLUMNS = 4, ROWS_MAX = 10000, ROWS_AT_FIRST = 15 /* As in review.css. */ };

/* "p99_change_ratio" goes with "p99_verdict", and "change_ratio" with "verdict". */
static const char *verdict_on(const struct hst_result *result, size_t row, const char *column)
{
    static const char *const verdicts[] = {"regressed", "improved"};
    if (!hst_ends_with(column, "change_ratio"))
        return NULL;
    char name[64];
    snprintf(name, sizeof(name), "%.*sverdict", (int)(strlen(column) - strlen("change_ratio")),
             column);
    for (size_t i = 0; hst_result_column(result, name) && i < HST_LENGTH(verdicts); i++)
        if (hst_value_is(result, row, name, verdicts[i]))
            return verdicts[i];
    return NULL;
}

static const char *plain_heading(const char *name)
{
    static const char *const headings[][2] = {
        {"change_ratio", "change"},
        {"low_ratio", "range from"},
        {"high_ratio", "to"},
        {"base", "previous"},
        {"new", "now"},
        {"held_by", "held by"},
        {"p50_change_ratio", "change"},
        {"p99_change_ratio", "change"},
        {"failure_ratio", "failed"},
        {"previous_failure_ratio", "previous"},
        {"failure_change_ratio", "change"},
        {"previous_delta", "previous"},
        {"rate_per_s", "per second"},
        {"previous_rate_per_s", "previous"},
        {"rate_change_ratio", "change"},
        {"first_time", "from"},
        {"last_time", "to"},
        {"covered_ratio", "of the window"},
    };
    for (size_t i = 0; i < HST_LENGTH(headings); i++)
        if (strcmp(headings[i][0], name) == 0)
            return headings[i][1];
    return name;
}

static void add_headings(struct hst_buffer *out, struct hst_layout *layout)
{
    hst_buffer_add_text(out, "<thead><tr>");
    hst_array_each (shown, &layout->columns)
        hst_page_element(out, shown->is_numeric ? "th scope=col class=n" : "th scope=col",
                         plain_heading(hst_layout_heading(layout, shown)));
    hst_buffer_add_text(out, "</tr></thead>\n");
}

static void add_number(struct hst_buffer *out, struct hst_layout *layout, size_t row,
                       const struct hst_shown_column *shown)
{
    struct hst_value bare = hst_result_row(layout->result, row)[shown->index];
    const char *verdict = verdict_on(layout->result, row, shown->column->name);
    bool is_zero = bare.kind == HST_VALUE_INTEGER && !bare.integer;
    bool is_quiet = is_zero || bare.kind == HST_VALUE_MISSING || bare.style == HST_CHANGE;
    const char *look = verdict ?: is_quiet ? "faint" : NULL;
    hst_buffer_printf(out, "<td class=\"%s%s%s\"", shown->is_numeric ? "n" : "t", look ? " " : "",
                      look ?: "");
    if (bare.kind != HST_VALUE_MISSING) {
        bare.style = HST_PLAIN;
        hst_buffer_add_text(out, " data-v=");
        hst_spell_for_programs(out, &bare);
    }
    hst_buffer_add_char(out, '>');
    hst_markup_add_text(out, hst_layout_cell(layout, row, shown));
    hst_buffer_add_text(out, "</td>");
}

static void add_row(struct hst_buffer *out, struct hst_layout *layout, size_t row)
{
    enum { SHORT_TEXT = 32 };
    hst_buffer_add_text(out, "<tr>");
    hst_array_each (shown, &layout->columns) {
        const struct hst_value *value = hst_result_row(layout->result, row) + shown->index;
        if (value->kind != HST_VALUE_TEXT) {
            add_number(out, layout, row, shown);
            continue;
        }
        hst_buffer_add_text(out, "<td>");
        hst_page_element(out, strlen(value->text) > SHORT_TEXT ? "div class=long" : "span",
                         value->text);
        hst_buffer_add_text(out, "</td>");
    }
    hst_buffer_add_text(out, "</tr>\n");
}

/* The colour of its change says it, and so does the title of its table. */
static void leave_out_verdict(struct hst_layout *layout)
{
    size_t kept = 0;
    hst_array_each (shown, &layout->columns)
        if (strcmp(shown->column->name, "verdict") != 0)
            layout->columns.items[kept++] = *shown;
    layout->columns.count = kept;
}

void hst_page_table(struct hst_buffer *out, const struct hst_result *result,
                    const struct hst_dialect *dialect)
{
    size_t rows = hst_result_rows(result);
    if (!rows)
        return;
    struct hst_layout layout = {result, .dialect = dialect};
    bool had_room = hst_layout_choose(&layout);
    leave_out_verdict(&layout);
    hst_buffer_printf(out, "<div class=\"table%s%s\"><div class=scroll><table>\n",
                      rows > ROWS_AT_FIRST ? " brief" : "",
                      layout.columns.count <= FEW_COLUMNS ? " narrow" : "");
    add_headings(out, &layout);
    hst_buffer_add_text(out, "<tbody>\n");
    for (size_t row = 0; row < HST_MIN(rows, ROWS_MAX); row++)
        add_row(out, &layout, row);
    hst_buffer_add_text(out, "</tbody></table></div></div>\n");
    if (rows > ROWS_MAX)
        hst_buffer_printf(out,
                          "<p class=warning>The page has the first %d of %zu rows. The CSV files "
                          "of <code>report -o FOLDER/</code> have all.</p>\n",
                          ROWS_MAX, rows);
    out->failed |= !hst_layout_free(&layout, had_room);
}
