/*
 * Any text as a name that Prometheus takes, and in which promtool finds no fault.
 *
 * (1) A metric's name depends on its series' name and unit alone, so it stays the same from one
 *     export to the next.
 * (2) Different series may get the same one. The label `name` tells them apart.
 */
#pragma once

#include "store/base/arena.h"
#include "store/model/series.h"

#define HST_METRIC_CALLS "hindstat_op_calls_total"
#define HST_METRIC_DURATIONS "hindstat_op_duration_seconds"
#define HST_METRIC_EVENTS "hindstat_pmu_events_total"
#define HST_METRIC_FRESHNESS "hindstat_last_record_timestamp_seconds"

/* Of a counter or a gauge; never one of those above. `unit` may be NULL. NULL if out of memory. */
const char *hst_metric_name(const char *name, enum hst_series_type type, const char *unit,
                            struct hst_arena *arena);
/* Fills `names` with a different one for each key. A failure shows in the arena. */
void hst_label_names(const char *const *keys, size_t count, const char **names,
                     struct hst_arena *arena);
