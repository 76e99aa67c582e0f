/*
 * A result table: what a report fills, and every output format is made from.
 *
 * (1) Values are put in reading order, so a row ends when it has one for each column.
 * (2) It owns copies of its texts, and outlives the stores that they came from.
 * (3) A failure sticks, so a report checks nothing; whoever prints it does.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/numbers.h"
#include "store/base/units.h"
#include "store/model/snapshot.h"

/* How people see a value. Programs get bare numbers for all but a time. */
enum hst_style {
    HST_PLAIN, /* Text, or a number that names something, such as a pid. */
    HST_AMOUNT,
    HST_DURATION, /* Nanoseconds. */
    HST_BYTES,
    HST_RATIO,
    HST_CHANGE, /* A ratio with a sign: 0.25 is +25%. */
    HST_TIME,   /* Nanoseconds since the epoch. */
};

enum hst_audience { HST_FOR_ALL, HST_FOR_PROGRAMS, HST_FOR_PEOPLE, HST_FOR_NOBODY };

/* What a table does with a text that is too long for the terminal. */
enum hst_fit { HST_SHORTENS, HST_WRAPS, HST_STAYS_WHOLE };

struct hst_column {
    const char *name; /* NULL ends a list. */
    enum hst_style style;
    const char *help;
    enum hst_audience audience;
    bool is_optional; /* People do not see it if it has no value. */
    bool is_fine;     /* People see its times to the nanosecond. */
    bool is_minor;    /* A narrow terminal does without it. */
    enum hst_fit fit;
};

enum hst_value_kind { HST_VALUE_MISSING, HST_VALUE_TEXT, HST_VALUE_INTEGER, HST_VALUE_REAL };

struct hst_value {
    enum hst_value_kind kind;
    enum hst_style style; /* HST_PLAIN stands for that of its column. */
    union __attribute__((packed, aligned(8))) {
        const char *text;
        hst_int128 integer;
        double real;
    };
};

/* All zeros is one with no columns. */
struct hst_result {
    HST_ARRAY(struct hst_column) columns;
    HST_ARRAY(struct hst_value) values;
    struct hst_arena arena;
    size_t bytes;
    struct hst_error failure;
    bool has_rows_before, has_rows_after; /* It is a piece of a longer one. */
};

#define HST_MISSING ((struct hst_value){0})

/* NULL is missing. */
static inline struct hst_value hst_text(const char *text)
{
    return text ? (struct hst_value){.kind = HST_VALUE_TEXT, .text = text} : HST_MISSING;
}

static inline struct hst_value hst_integer(hst_int128 integer)
{
    return (struct hst_value){.kind = HST_VALUE_INTEGER, .integer = integer};
}

static inline struct hst_value hst_real(double real)
{
    return (struct hst_value){.kind = HST_VALUE_REAL, .real = real};
}

static inline struct hst_value hst_maybe(struct hst_optional number)
{
    return number.present ? hst_integer(number.value) : HST_MISSING;
}

static inline struct hst_value hst_call_id(struct hst_optional bits)
{
    return bits.present ? hst_integer((uint64_t)bits.value) : HST_MISSING;
}

/* Missing unless the divisor is above 0. */
static inline struct hst_value hst_quotient(double dividend, double divisor)
{
    return divisor > 0 ? hst_real(dividend / divisor) : HST_MISSING;
}

static inline struct hst_value hst_rate(hst_int128 count, int64_t duration_ns)
{
    return hst_quotient((double)count * 1e9, (double)duration_ns);
}

static inline struct hst_value hst_styled(struct hst_value value, enum hst_style style)
{
    value.style = style;
    return value;
}

/* For a series' unit, which may be NULL. */
enum hst_style hst_style_of_unit(const char *unit);
/* Stored labels, spelt as they are typed. Missing if there are none. */
struct hst_value hst_result_labels(struct hst_result *result, const char *json);

void hst_result_add_column(struct hst_result *result, const struct hst_column *column);
void hst_result_add_columns(struct hst_result *result, const struct hst_column *columns);
/* NULL if there is none. */
struct hst_column *hst_result_column(const struct hst_result *result, const char *name);

void hst_result_put(struct hst_result *result, const struct hst_value *values, size_t count);
#define hst_put(result, ...)                                                                       \
    ({                                                                                             \
        const struct hst_value putting_[] = {__VA_ARGS__};                                         \
        hst_result_put(result, putting_, HST_LENGTH(putting_));                                    \
    })

static inline size_t hst_result_rows(const struct hst_result *result)
{
    return result->columns.count ? result->values.count / result->columns.count : 0;
}

static inline struct hst_value *hst_result_row(const struct hst_result *result, size_t row)
{
    return result->values.items + row * result->columns.count;
}

/* By columns such as "-p99_ns,name", where - is largest first. Stable. Missing values come last. */
int hst_result_sort(struct hst_result *result, const char *order, struct hst_error *err);
void hst_result_keep_first(struct hst_result *result, size_t rows);
/* Gives back the memory of rows that were cut. */
void hst_result_shrink(struct hst_result *result);
/* A row as bytes, which a result with the same columns takes as its next row. */
void hst_result_pack_row(const struct hst_result *result, size_t row, struct hst_buffer *out);
void hst_result_unpack_row(struct hst_result *result, const char *packed);
/* The failure of (3), or 0. */
int hst_result_status(const struct hst_result *result, struct hst_error *err);
void hst_result_free(struct hst_result *result);
