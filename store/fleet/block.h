/*
 * Rows on their way into one table, kept column by column, as ClickHouse's Native format has them.
 * Values are given in the order of the table's columns. Running out of memory shows when sending.
 */
#pragma once

#include "store/fleet/tables.h"

enum { HST_TABLE_COLUMNS_MAX = 32 };

struct hst_block_column {
    size_t width; /* Of an integer, in bytes. */
    bool is_list;
    uint64_t items;
    struct hst_buffer values, ends;
};

struct hst_block {
    const struct hst_table_definition *table;
    struct hst_block_column columns[HST_TABLE_COLUMNS_MAX];
    size_t count, at;
    int64_t rows, bytes;
};

void hst_block_start(struct hst_block *block, enum hst_table table);
void hst_block_free(struct hst_block *block);

/* In a column of arrays, each of these adds an item, until hst_block_end_list. */
void hst_block_integer(struct hst_block *block, int64_t value);
void hst_block_text(struct hst_block *block, const char *text);
void hst_block_end_list(struct hst_block *block);

/* Each fills a column of arrays. */
void hst_block_list(struct hst_block *block, const int64_t *values, size_t count);
void hst_block_optional(struct hst_block *block, struct hst_optional optional);

/* One for each of the next columns. */
#define hst_block_integers(block, ...)                                                             \
    do {                                                                                           \
        const int64_t values_[] = {__VA_ARGS__};                                                   \
        for (size_t i_ = 0; i_ < HST_LENGTH(values_); i_++)                                        \
            hst_block_integer(block, values_[i_]);                                                 \
    } while (0)
#define hst_block_texts(block, ...)                                                                \
    do {                                                                                           \
        const char *const texts_[] = {__VA_ARGS__};                                                \
        for (size_t i_ = 0; i_ < HST_LENGTH(texts_); i_++)                                         \
            hst_block_text(block, texts_[i_]);                                                     \
    } while (0)

/* Appends the INSERT and its data. */
void hst_block_encode(const struct hst_block *block, const struct hst_sql *sql,
                      struct hst_buffer *out);
/* Forgets the rows, but keeps the memory. */
void hst_block_clear(struct hst_block *block);
