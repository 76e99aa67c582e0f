#include "query/task/printing.h"

#include "query/output/screen.h"
#include "query/output/terminal.h"

int hst_arrange_result(struct hst_task *task)
{
    struct hst_result *result = &task->result;
    const char *asked = hst_option_value(task, "sort");
    int rc =
        task->order.failed ? hst_fail_memory(&task->err) : hst_result_status(result, &task->err);
    if (rc == 0 && task->order.size)
        rc = hst_result_sort(result, hst_buffer_text(&task->order), &task->err);
    if (rc == 0 && asked && hst_result_sort(result, asked, &task->err) < 0)
        rc = hst_fail_in(&task->err, "--sort");
    if (rc == 0 && task->limit.present && (size_t)task->limit.value < hst_result_rows(result)) {
        hst_note(task, "showing %zu of %zu rows", (size_t)task->limit.value,
                 hst_result_rows(result));
        hst_result_keep_first(result, (size_t)task->limit.value);
    }
    return rc;
}

int hst_open_output(struct hst_task *task, size_t rows, struct hst_destination *out)
{
    hst_catalog_release(&task->catalog);
    task->has_printed = true;
    if (task->dialect.for_excel && rows >= HST_EXCEL_ROWS)
        hst_note(task,
                 "warning: of these %zu rows, a spreadsheet shows only the first %d; try --every "
                 "or --where",
                 rows, HST_EXCEL_ROWS - 1);
    return hst_destination_open(hst_option_value(task, "output"), out, &task->err);
}

static int print(struct hst_task *task, const struct hst_result *result, FILE *stream)
{
    return hst_print_result(result, task->format, &task->dialect, stream, &task->err);
}

int hst_show_result(struct hst_task *task)
{
    int rc = hst_arrange_result(task);
    return rc < 0 ? rc : hst_show_tables(task, &(struct hst_titled_result){NULL, &task->result}, 1);
}

int hst_show_tables(struct hst_task *task, const struct hst_titled_result *tables, size_t count)
{
    struct hst_destination output;
    int rc = hst_open_output(task, hst_result_rows(tables->result), &output);
    if (rc < 0)
        return rc;
    for (const struct hst_titled_result *table = tables; rc == 0 && table < tables + count;
         table++) {
        if (table->title && !hst_result_rows(table->result))
            fprintf(output.stream, "\n%s: none\n", table->title);
        else if (table->title)
            fprintf(output.stream, "\n%s:\n%s", table->title,
                    task->format == HST_MARKDOWN ? "\n" : "");
        rc = print(task, table->result, output.stream);
    }
    return hst_destination_close(&output, rc, &task->err);
}

int hst_show_chart(struct hst_task *task, const struct hst_chart *chart)
{
    struct hst_destination output;
    int rc = hst_open_output(task, 0, &output);
    if (rc < 0)
        return rc;
    rc = hst_print_chart(chart, output.stream) ? 0 : hst_fail_memory(&task->err);
    return hst_destination_close(&output, rc, &task->err);
}

bool hst_can_show_live(const struct hst_task *task)
{
    return task->format == HST_TABLE && !hst_option_value(task, "output") &&
           hst_terminal_of(stdout).is_terminal;
}

static int draw_frame(struct hst_task *task, const char *title)
{
    char *text = NULL;
    size_t size;
    int rc = hst_arrange_result(task);
    FILE *frame = rc < 0 ? NULL : open_memstream(&text, &size);
    if (!frame)
        return rc < 0 ? rc : hst_fail_memory(&task->err);
    fprintf(frame, "%s   q quits\n\n", title);
    hst_terminal_stand_in(frame, fileno(stdout));
    rc = print(task, &task->result, frame);
    hst_terminal_stand_in(NULL, -1);
    if (fclose(frame) == 0)
        hst_screen_draw(text);
    free(text);
    hst_buffer_clear(&task->notes);
    return rc;
}

int hst_show_live(struct hst_task *task, int64_t interval_ns,
                  int (*fill)(struct hst_task *task, struct hst_buffer *title))
{
    struct hst_buffer title = {0};
    int rc;
    task->has_printed = true;
    hst_screen_open();
    do {
        hst_buffer_clear(&title);
        if ((rc = fill(task, &title)) == 0)
            rc = draw_frame(task, hst_buffer_text(&title));
    } while (rc == 0 && hst_screen_wait(interval_ns));
    hst_screen_close();
    hst_buffer_free(&title);
    return rc;
}
