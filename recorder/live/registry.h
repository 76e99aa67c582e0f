/*
 * The series of this process. They outlive runs, and are published in each run's segment.
 *
 * (1) A handle is an index among the series of its type, so NULL records nothing. Index 1 is the
 *     overflow series.
 * (2) A series whose last handle is released is retired at the end of the period, and its index is
 *     free only after that period is committed. The next series there finds empty cells.
 * (3) Entries never move. A thread that holds a handle may read its entry without the lock.
 */
#pragma once

#include "recorder/live/live.h"

struct hst_entry {
    char *texts; /* As in its record. NULL while the index is free. */
    uint32_t size;
    uint32_t index;
    uint64_t handles;
    bool is_retiring;
    char *description; /* As in struct hst_description. */
    uint32_t description_size;
    struct hst_entry *next_free;

    uint64_t observed; /* The last total that hst_counter_observe saw, in any run. */
    struct hst_optional own_ignore_first, own_period_calls;

    /* Of the run that is on. */
    struct hst_series_record *record; /* NULL if it is muted, or found no room. */
    bool is_muted;
    uint64_t ignore_first, ignored;
    uint64_t period_calls, calls_in_period;
    uint64_t slow_ns, last_incident;
};

static inline uint32_t hst_index_of(const void *handle)
{
    return (uint32_t)(uintptr_t)handle;
}

/* Whether a series was refused, and its handle is that of the overflow series. */
bool hst_is_overflow(const void *handle);

/* As hst_op_get. Ops of two kinds are two series, even with one name. */
hst_op *hst_op_get_of_kind(enum hst_op_kind kind, const char *name, const char *labels);

/* NULL for an index that was never handed out. */
struct hst_entry *hst_registry_entry(enum hst_series_type type, uint32_t index);

/* Under the lock: publishes all series in the segment that is now on, if there is one. */
void hst_registry_switch(void);
/* For the flusher, before it reads a period: marks the records of released series as retiring. */
void hst_registry_close_period(void);
/* For the flusher, after COMMIT: frees the series that ended in this period or before. */
void hst_registry_free_ended(int64_t period);
