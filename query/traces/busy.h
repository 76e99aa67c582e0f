/*
 * Adding up when devices were busy, from their activity in the order of its starts.
 *
 * (1) A share is what one device gives to one group of rows. Within it, overlaps count once.
 * (2) Communication is exposed while no compute runs on its device, be that chosen or not.
 * (3) All that has started covers the time from now to its latest end, so no end need be queued.
 *     A share is brought up to date only when that matters to it.
 */
#pragma once

#include "query/analysis/groups.h"

enum hst_work { HST_COMPUTE, HST_COMMUNICATION, HST_COPYING };

struct hst_busy_row {
    struct hst_group group;
    int64_t end_ns;
    int64_t count;
    hst_int128 busy_ns, covered_ns, comm_ns, exposed_ns;
    bool has_comm;
    int64_t launches, most_delay_ns;
    hst_int128 delay_ns;
};

struct hst_device {
    struct hst_group group;
    HST_ARRAY(struct hst_interval) covered; /* By the runs that use it. They may overlap. */
    int64_t compute_until_ns, busy_until_ns;
    hst_int128 busy_ns, covered_ns; /* Of all its shares together. */
    HST_ARRAY(struct hst_share *) communicating;
};

struct hst_share {
    struct hst_group group; /* Its keys are those of its rows. */
    struct hst_device *device;
    int64_t now_ns, busy_until_ns, comm_until_ns;
    bool has_comm, is_listed;
    struct hst_busy_row *row;
};

struct hst_activity {
    struct hst_device *device;
    struct hst_share *share; /* NULL if it is not chosen. */
    enum hst_work work;
};

struct hst_busy {
    const struct hst_grouping *grouping;
    struct hst_groups devices, shares, rows;
    struct hst_error failure; /* It sticks. */
};

struct hst_busy hst_busy_start(const struct hst_grouping *grouping);
/* Each gives the item whose name was just spelt in `devices` or `shares`, or NULL on failure. */
struct hst_device *hst_busy_device(struct hst_busy *busy);
struct hst_share *hst_busy_share(struct hst_busy *busy, struct hst_device *device);
/* NULL on failure. */
struct hst_busy_row *hst_busy_row(struct hst_busy *busy, struct hst_share *share, int64_t time_ns);

void hst_busy_add(struct hst_busy *busy, const struct hst_activity *activity,
                  struct hst_interval when);
/* Completes the rows, and adds those of idle time. */
int hst_busy_finish(struct hst_busy *busy, struct hst_error *err);
void hst_busy_free(struct hst_busy *busy);
