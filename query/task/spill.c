#include "query/task/spill.h"

#include "query/task/printing.h"

static struct hst_sort_key key_of(const struct hst_spill *spill, const struct hst_result *result,
                                  const size_t *columns, size_t row)
{
    struct hst_sort_key key = {0};
    for (size_t i = 0; i < HST_SORT_KEYS && spill->order[i].column; i++) {
        const struct hst_value *value = hst_result_row(result, row) + columns[i];
        int64_t number = (int64_t)value->integer;
        key.of[i] = value->kind == HST_VALUE_MISSING ? INT64_MAX
                    : spill->order[i].is_descending  ? ~number
                                                     : number;
    }
    return key;
}

static void spill_all(struct hst_task *task, struct hst_spill *spill)
{
    struct hst_result *result = &task->result;
    size_t columns[HST_SORT_KEYS] = {0};
    for (size_t i = 0; i < HST_SORT_KEYS && spill->order[i].column; i++)
        columns[i] =
            (size_t)(hst_result_column(result, spill->order[i].column) - result->columns.items);
    struct hst_buffer packed = {0};
    for (size_t row = 0; row < hst_result_rows(result) && !packed.failed; row++, spill->rows++) {
        hst_buffer_clear(&packed);
        hst_result_pack_row(result, row, &packed);
        void *room =
            hst_sorter_add(&spill->sorter, key_of(spill, result, columns, row), packed.size);
        if (room)
            memcpy(room, packed.data, packed.size);
    }
    result->arena.failed |= packed.failed;
    hst_buffer_free(&packed);
    hst_result_keep_first(result, 0);
    hst_result_shrink(result);
    if (spill->sorter.failure.code)
        result->failure = spill->sorter.failure;
}

void hst_spill_rows(struct hst_task *task, struct hst_spill *spill)
{
    if (hst_result_rows(&task->result) >= HST_PIECE_ROWS && !task->result.failure.code)
        spill_all(task, spill);
}

static int print_pieces(struct hst_task *task, struct hst_spill *spill, size_t rows, FILE *stream)
{
    struct hst_result *piece = &task->result;
    int rc = 0;
    for (size_t row = 1; rc == 0 && row <= rows && !ferror(stream); row++) {
        struct hst_sorted record;
        if ((rc = hst_sorter_next(&spill->sorter, &record, &task->err)) <= 0)
            break;
        rc = 0;
        hst_result_unpack_row(piece, record.data);
        if (row % HST_PIECE_ROWS && row < rows)
            continue;
        piece->has_rows_before = row > HST_PIECE_ROWS;
        piece->has_rows_after = row < rows;
        rc = hst_print_result(piece, task->format, &task->dialect, stream, &task->err);
        hst_result_keep_first(piece, 0);
        hst_result_shrink(piece);
    }
    return rc;
}

int hst_show_spilled(struct hst_task *task, struct hst_spill *spill)
{
    int rc = hst_result_status(&task->result, &task->err);
    if (rc < 0)
        return rc;
    spill_all(task, spill);
    size_t rows =
        task->limit.present ? HST_MIN(spill->rows, (size_t)task->limit.value) : spill->rows;
    struct hst_destination output;
    if ((rc = hst_result_status(&task->result, &task->err)) < 0 ||
        (rc = hst_open_output(task, rows, &output)) < 0)
        return rc;
    return hst_destination_close(&output, print_pieces(task, spill, rows, output.stream),
                                 &task->err);
}
