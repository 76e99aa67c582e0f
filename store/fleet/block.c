#include "store/fleet/block.h"

#include "store/base/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied as they lie");

void hst_block_start(struct hst_block *block, enum hst_table table)
{
    *block = (struct hst_block){.table = &hst_tables[table]};
    for (const struct hst_table_column *column = block->table->columns; column->name; column++) {
        const char *bits = column->type + strcspn(column->type, "1368");
        block->columns[block->count++] = (struct hst_block_column){
            .width = strtoul(bits, NULL, 10) / 8,
            .is_list = hst_starts_with(column->type, "Array("),
        };
    }
}

void hst_block_free(struct hst_block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        hst_buffer_free(&block->columns[i].values);
        hst_buffer_free(&block->columns[i].ends);
    }
}

void hst_block_clear(struct hst_block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        hst_buffer_clear(&block->columns[i].values);
        hst_buffer_clear(&block->columns[i].ends);
        block->columns[i].items = 0;
    }
    block->at = 0;
    block->rows = block->bytes = 0;
}

static void next_column(struct hst_block *block)
{
    if (++block->at == block->count) {
        block->at = 0;
        block->rows++;
    }
}

static void add_integers(struct hst_block *block, const int64_t *values, size_t count)
{
    struct hst_block_column *column = &block->columns[block->at];
    size_t width = column->width;
    uint8_t *room = hst_buffer_room(&column->values, count * width + sizeof(*values));
    if (!room)
        return;
    for (size_t i = 0; i < count; i++) /* Each overwrites the high bytes of the one before. */
        memcpy(room + i * width, &values[i], sizeof(*values));
    column->values.size += count * width;
    column->items += count;
    block->bytes += (int64_t)(count * width);
}

void hst_block_integer(struct hst_block *block, int64_t value)
{
    add_integers(block, &value, 1);
    if (!block->columns[block->at].is_list)
        next_column(block);
}

static void add_string(struct hst_buffer *out, const char *text)
{
    hst_buffer_add_varint(out, strlen(text));
    hst_buffer_add_text(out, text);
}

void hst_block_text(struct hst_block *block, const char *text)
{
    struct hst_block_column *column = &block->columns[block->at];
    size_t before = column->values.size;
    add_string(&column->values, text ?: "");
    column->items++;
    block->bytes += (int64_t)(column->values.size - before);
    if (!column->is_list)
        next_column(block);
}

void hst_block_end_list(struct hst_block *block)
{
    struct hst_block_column *column = &block->columns[block->at];
    hst_buffer_add(&column->ends, &column->items, sizeof(column->items));
    block->bytes += (int64_t)sizeof(column->items);
    next_column(block);
}

void hst_block_list(struct hst_block *block, const int64_t *values, size_t count)
{
    add_integers(block, values, count);
    hst_block_end_list(block);
}

void hst_block_optional(struct hst_block *block, struct hst_optional optional)
{
    hst_block_list(block, &optional.value, optional.present);
}

static void add_buffer(struct hst_buffer *out, const struct hst_buffer *part)
{
    out->failed |= part->failed;
    if (part->size)
        hst_buffer_add(out, part->data, part->size);
}

void hst_block_encode(const struct hst_block *block, const struct hst_sql *sql,
                      struct hst_buffer *out)
{
    struct hst_sql own = {.outer = sql};
    hst_sql_define(&own, "table", block->table->name);
    hst_sql_expand(&own, "INSERT INTO {all:{table}} FORMAT Native\n", out);
    hst_sql_free(&own);
    hst_buffer_add_varint(out, block->count);
    hst_buffer_add_varint(out, (uint64_t)block->rows);
    for (size_t i = 0; i < block->count; i++) {
        add_string(out, block->table->columns[i].name);
        add_string(out, block->table->columns[i].type);
        add_buffer(out, &block->columns[i].ends);
        add_buffer(out, &block->columns[i].values);
    }
}
