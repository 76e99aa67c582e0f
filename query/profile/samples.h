/*
 * The samples that a task asks for, named and summed: what `hotspots`, folded stacks and flame
 * graphs are made from. They do not need the stores once they are loaded.
 *
 * Without --base and --new, all is on the new side.
 */
#pragma once

#include "query/analysis/sides.h"
#include "query/profile/naming.h"
#include "store/read/profile.h"

/* The samples of one event, in one group of --by and --every. */
struct hst_sample_group {
    const struct hst_cell *cell; /* Has its name, unit, keys and time. */
    hst_int128 weight[HST_SIDES];
};

struct hst_weighed_stack {
    const struct hst_sample_group *group;
    const struct hst_profile_thread *thread; /* NULL unless threads were asked for. */
    struct hst_named_place place;
    hst_int128 weight[HST_SIDES];
};

/* Zero it, and set `by_thread` and `naming.with_lines` as wanted. */
struct hst_samples {
    bool by_thread;
    struct hst_profile profile;
    struct hst_naming naming;

    bool compares;
    HST_ARRAY(struct hst_sample_group *) groups;
    HST_ARRAY(struct hst_weighed_stack *) stacks; /* None has no weight. */
    struct hst_scan scans[HST_SIDES];
    struct hst_arena arena;
};

/*
 * Loads what the task's filter, grouping and options choose from its open stores, and notes what
 * that covers. With no stacks, it has said why and set the exit status. Free it in any case.
 */
int hst_load_samples_of(struct hst_task *task, struct hst_samples *samples);
/* The same for two filters of the caller's own. `base` may be NULL. */
int hst_load_sides(struct hst_task *task, const struct hst_filter *new,
                   const struct hst_filter *base, struct hst_samples *samples);
void hst_samples_free(struct hst_samples *samples);

/* What --where takes for samples, beside the usual keys. */
extern const char *const hst_sample_keys[];

/* Takes a key out of the task's grouping. False if it was not there. */
bool hst_take_key(struct hst_task *task, const char *key);
