/*
 * A timeline turns events that carry their own times into the snapshots of one run.
 *
 * (1) An event counts in the period in which it ends, and is kept in a block of that period. So
 *     events should come in the order of their ends. A late one counts in the open period.
 * (2) Periods close on multiples of their length. A stretch with no events is one empty period.
 * (3) No event of a period ends after it, so a rollback to a time leaves earlier periods whole.
 * (4) Beyond the names of its series, its memory is bounded: it hands over each block as it fills,
 *     and closes a period early whose histograms grow too large.
 * (5) After a failure other than HST_EINVAL, it is fit only to be freed.
 */
#pragma once

#include "store/model/trace_block.h"

enum { HST_TIMELINE_SERIES_MAX = 250000, HST_TIMELINE_NAME_BYTES = 64 << 20 };

struct hst_timeline;

/* Takes each snapshot in turn. It may keep one, by leaving an empty snapshot in its place. */
typedef int hst_snapshot_sink(void *context, struct hst_snapshot *snapshot, struct hst_error *err);

int hst_timeline_new(hst_snapshot_sink *sink, void *context, struct hst_timeline **out,
                     struct hst_error *err);
void hst_timeline_free(struct hst_timeline *timeline);

/* The number of a series, which is declared if it is new. `series->number` is ignored. */
int hst_timeline_declare(struct hst_timeline *timeline, const struct hst_series *series,
                         uint32_t *number, struct hst_error *err);
/*
 * The same for the series that events of this type and name feed. `kind` is for spans. The counters
 * have a label `event`: instant, flow, push, pop, hit or miss; and a size's gauge has `event=size`.
 */
int hst_timeline_name(struct hst_timeline *timeline, enum hst_event_type type,
                      enum hst_op_kind kind, const char *name, uint32_t *number,
                      struct hst_error *err);
/* Good until the timeline is freed. */
const struct hst_series *hst_timeline_series(const struct hst_timeline *timeline, uint32_t number);
/* The snapshot that is being filled. Tracks, processes and any rows may be added to it. */
struct hst_snapshot *hst_timeline_snapshot(struct hst_timeline *timeline);

/* Opens the first period at `run->start_ns`. Series and tracks may come before; events may not. */
int hst_timeline_start(struct hst_timeline *timeline, const struct hst_run *run,
                       struct hst_error *err);
int hst_timeline_add(struct hst_timeline *timeline, const struct hst_trace_event *event,
                     struct hst_error *err);
/* Adds to a counter in the open period, with no event: for losses, say. */
int hst_timeline_count(struct hst_timeline *timeline, uint32_t series, int64_t amount,
                       struct hst_error *err);
/* Hands over the open period's events so far, as blocks. The period stays open. */
int hst_timeline_flush(struct hst_timeline *timeline, struct hst_error *err);
/* Closes the last period at `end_ns`, or at the end of its last event if that is later. With
 * HST_RUNNING the run goes on, in a period that starts there. */
int hst_timeline_finish(struct hst_timeline *timeline, int64_t end_ns, enum hst_run_state state,
                        struct hst_error *err);

/* The open period: its number, its start, and as `end_ns` the latest end of an event so far. */
struct hst_slice hst_timeline_period(const struct hst_timeline *timeline);
/*
 * For a rollback, after a flush: makes `period` the open one again, empty, from `start_ns`. Totals
 * stay, and gauges are unset, until they are restored to what they were at its start.
 */
void hst_timeline_rewind(struct hst_timeline *timeline, int64_t period, int64_t start_ns);
void hst_timeline_restore_total(struct hst_timeline *timeline, uint32_t series, int64_t total);
int hst_timeline_restore_gauge(struct hst_timeline *timeline, uint32_t series, double value,
                               struct hst_error *err);
