/*
 * The self time of spans, from their times alone.
 *
 * (1) A span's parent is the latest to start of those on its lane that hold all of it. Of two with
 *     the same times, the one that was stored later is the parent.
 * (2) Self time is the duration less the time that children cover, so overlaps count once.
 */
#pragma once

#include "query/traces/walk.h"

/* Adds the walk's span. Only one that `is_wanted` is given back; the others are its children. */
void hst_self_time_add(struct hst_sorter *spans, const struct hst_walk *walk, int64_t place,
                       bool is_wanted);

typedef void hst_self_time_visitor(const struct hst_trace_event *span, size_t lane, int64_t self_ns,
                                   void *context);
int hst_self_time_each(struct hst_sorter *spans, hst_self_time_visitor *visit, void *context,
                       struct hst_error *err);
