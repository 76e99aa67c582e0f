/*
 * What the parts of `stragglers` share. docs/trends.md has the method.
 *
 * (1) A member is one value of the --by keys in one role. Its peers are the others in that role.
 * (2) Time is cut into stretches of one or more periods, and each gives a member one reading an op.
 */
#pragma once

#include "query/analysis/survey.h"
#include "query/statistics/outliers.h"

enum hst_finding { HST_SILENT, HST_IDLE, HST_FAILING, HST_SLOW, HST_LATE };

struct hst_member {
    const char **keys; /* Those of --by, and then the role unless it is among them. */
    const char *role;
    size_t index;
    const struct hst_stored_run *last_run; /* The one that reaches furthest. */
    int64_t start_ns, end_ns;              /* Of its runs, up to the end of the window. */
    bool is_in_window;
    int64_t busy_ns;      /* The start of its last stretch with a call. */
    bool has_steady_work; /* Some op of its had calls in nearly every stretch. */
};

/* One statistic of one op in one role. */
struct hst_contest {
    const char *name, *role;
    const struct hst_stat *stat;
    bool is_collective;
    HST_ARRAY(struct hst_reading) readings; /* Their levels are plain values. */
};

struct hst_suspect {
    const struct hst_member *member;
    enum hst_finding finding;
    int64_t since_ns;
    const struct hst_contest *contest; /* The rest is for a member that has one. */
    double ratio, value, peers;
    size_t readings, worse;
};

struct hst_fleet {
    struct hst_task *task;
    struct hst_stats stats;
    struct hst_grouping grouping; /* The keys of a member. */
    size_t role_key;
    struct hst_survey survey;
    int64_t stretch_ns;

    HST_ARRAY(struct hst_member *) members;
    HST_ARRAY(struct hst_contest *) contests;
    struct hst_map members_by_key, contests_by_key;
    struct hst_buffer key;
    bool *is_judged; /* For each member. */
    size_t contests_held;
    HST_ARRAY(struct hst_suspect) suspects;
};

/* members.c: whether a cell has any of the keys of --by. */
bool hst_is_member(const struct hst_fleet *fleet, const struct hst_cell *cell);
/* The member that has the keys of a cell. NULL if out of memory. */
struct hst_member *hst_member_of(struct hst_fleet *fleet, const struct hst_cell *cell);
/* Lists those that have ops in the window or shortly before it, and chooses the stretches. */
int hst_list_members(struct hst_fleet *fleet);
/* readings.c: lists the contests, and fills them. */
int hst_take_readings(struct hst_fleet *fleet);
/* contests.c: adds the members that are worse than their peers. False if out of memory. */
bool hst_hold_contests(struct hst_fleet *fleet);
/* silence.c: adds the members that stopped while their peers went on. False if out of memory. */
bool hst_find_silent(struct hst_fleet *fleet);
