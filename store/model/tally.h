/* What one series has taken in during a timeline's open period. For use by timeline alone. */
#pragma once

#include "store/model/histogram.h"
#include "store/model/trace_event.h"

struct hst_op_tally {
    struct hst_op_row row;
    struct hst_histogram histogram;
};

struct hst_tally {
    struct hst_series series;
    bool is_active; /* It has a row to give: it moved in this period, or is a gauge with a value. */

    union {
        struct hst_op_tally *ops[HST_OUTCOMES];
        struct hst_counter_row counter;

        struct {
            struct hst_gauge_row row;
            int64_t since_ns; /* The mean has taken in the time up to here. */
        } gauge;
    };
};

/* Adds the memory that it took to `*bytes`. False if there was none. */
bool hst_tally_span(struct hst_tally *tally, const struct hst_trace_event *span, size_t *bytes);
void hst_tally_count(struct hst_tally *tally, int64_t amount);
/* Call it before `is_active` is set. */
void hst_tally_set(struct hst_tally *tally, double value, int64_t time_ns);
/* Adds its rows to a snapshot whose slice is complete, and is then ready for the next period. */
bool hst_tally_close(struct hst_tally *tally, struct hst_snapshot *snapshot,
                     struct hst_buffer *scratch);
/* Forgets all but its series. */
void hst_tally_reset(struct hst_tally *tally);
