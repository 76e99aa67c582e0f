/* Values as text. Each appends to a buffer. */
#pragma once

#include "query/output/result.h"

/* What durations are given in. All zeros leaves each format to its own way. */
struct hst_time_unit {
    const char *name;
    int digits; /* It is 10 to this power nanoseconds. */
};

/* Bare numbers that read back exactly, and UTC times. Text is left as it is; missing is nothing. */
void hst_spell_for_programs(struct hst_buffer *out, const struct hst_value *value);
/* The same and the column's name, where a column that is named *_ns takes the unit. */
void hst_spell_field(struct hst_buffer *out, const struct hst_column *column,
                     const struct hst_value *value, struct hst_time_unit unit);
const char *hst_spell_field_name(struct hst_buffer *room, const struct hst_column *column,
                                 struct hst_time_unit unit);
/* Scaled units and local times. Text is made safe; missing is a dash. */
void hst_spell_for_people(struct hst_buffer *out, const struct hst_value *value);
/* The same, with every duration in the unit. */
void hst_spell_in_unit(struct hst_buffer *out, const struct hst_value *value,
                       struct hst_time_unit unit);
/* hst_spell_for_people, in an arena. "" if that has no room. */
const char *hst_spelt(struct hst_arena *arena, struct hst_value value, enum hst_style style);
/* Writes as \xNN or \uNNNN whatever a terminal would obey: controls, bidi marks, broken UTF-8. */
void hst_spell_safely(struct hst_buffer *out, const char *text);
/* A bar for each value, scaled from 0. One that is NaN leaves a gap. */
void hst_spell_sparkline(struct hst_buffer *out, const double *values, size_t count);

static inline const char *hst_plural(hst_int128 count)
{
    return count == 1 ? "" : "s";
}

static inline const char *hst_spelt_count(struct hst_arena *arena, hst_int128 count)
{
    return hst_spelt(arena, hst_integer(count), HST_AMOUNT);
}
