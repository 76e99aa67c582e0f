/* Values as text. Each appends to a buffer. */
#pragma once

#include "query/output/result.h"

/* Bare numbers that read back exactly, and UTC times. Text is left as it is; missing is nothing. */
void hst_spell_for_programs(struct hst_buffer *out, const struct hst_value *value);
/* Scaled units and local times. Text is made safe; missing is a dash. */
void hst_spell_for_people(struct hst_buffer *out, const struct hst_value *value);
/* The same, in an arena. "" if that has no room. */
const char *hst_spelt(struct hst_arena *arena, struct hst_value value, enum hst_style style);
/* Writes as \xNN or \uNNNN whatever a terminal would obey: controls, bidi marks, broken UTF-8. */
void hst_spell_safely(struct hst_buffer *out, const char *text);
/* A bar for each value, scaled from 0. One that is NaN leaves a gap. */
void hst_spell_sparkline(struct hst_buffer *out, const double *values, size_t count);

static inline const char *hst_plural(hst_int128 count)
{
    return count == 1 ? "" : "s";
}
