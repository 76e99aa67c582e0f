/*
 * A scan's filter and grouping, as pieces of SQL. They follow store/read/filter.c and calendar.c.
 *
 * {wanted}   the condition on series_rows
 * {cell}     over series_rows: the name and then each value that sets a cell apart. A NUL comes
 *            before each value, and then + and its text, or - if it is absent
 * {outcomes} the condition on an op's rows
 * {since}    the start of the window, for the run whose run_start_ns is at hand. {until} is its end
 * {slot:NS}  a number for the time bucket of NS, or 0 if there are none
 * {cuts_frames0:FRAME}, and so on for each tier: whether a bucket ends inside that frame
 */
#pragma once

#include "store/fleet/tables.h"
#include "store/read/scan.h"

struct hst_question {
    struct hst_sql sql;
    const struct hst_filter *filter;
    int64_t every_ns;
    bool by_period;
    unsigned outcomes; /* A bit for each that passes. */
};

void hst_define_wanted(struct hst_sql *sql, const struct hst_filter *filter, bool leaves_outcome);
/* Free its `sql`. */
void hst_question_start(struct hst_question *question, const struct hst_catalog *catalog,
                        const struct hst_scan_request *request);
/* Defines {slot} and {cuts_frames}, for a clock that is right in the catalog's extent. */
void hst_define_slots(struct hst_question *question, const struct hst_extent *extent);
int64_t hst_slot_start(const struct hst_question *question, int64_t slot);
