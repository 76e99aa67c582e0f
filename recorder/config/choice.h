/* A choice of kinds and of names, as programs and operators spell it. */
#pragma once

#include "store/base/bytes.h"
#include "store/model/series.h"

#include <hindstat/activity.h>

enum { HST_ACTIVITY_KINDS = 5, HST_FILTER_BYTES = 1024 };

/* From a single hst_activity_kind to its place among them, and to the kind of its op. */
static inline unsigned hst_activity_index(uint32_t kind)
{
    return (unsigned)__builtin_ctz(kind);
}

static inline enum hst_op_kind hst_activity_op_kind(uint32_t kind)
{
    return HST_KIND_API + hst_activity_index(kind);
}

/* "kernel,memcpy", "all" or "none". */
int hst_kinds_parse(const char *text, uint32_t *kinds, struct hst_error *err);
void hst_kinds_spell(struct hst_buffer *out, uint32_t kinds);
int hst_kinds_check(const char *text, struct hst_error *err);

/* The syntax is in <hindstat/activity.h>. */
int hst_name_filter_check(const char *filter, struct hst_error *err);
/* Allocates nothing. */
bool hst_name_filter_passes(const char *filter, uint32_t kind, const char *name);
