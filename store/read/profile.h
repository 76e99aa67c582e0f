/*
 * A profile is the samples that a scan found, from any number of stores.
 *
 * (1) Give it to a scan of the type HST_PMU_SAMPLE. The scan's cells then only say which group a
 *     sum is in, and must outlive the profile.
 * (2) Several scans may fill one profile. Their sums then share its tree.
 */
#pragma once

#include "store/model/call_tree.h"
#include "store/read/cell.h"

struct hst_profile_thread {
    int64_t tid;
    char name[]; /* "" if it is not known. */
};

/* The samples of one group that have one stack. */
struct hst_profile_sum {
    const struct hst_cell *cell;
    const struct hst_profile_thread *thread; /* NULL unless the profile is by thread. */
    const struct hst_call *call;
    /* In the innermost function, if the profile is by address or that has no name. Else 0. */
    uint64_t address;
    hst_int128 weight;
};

/* Zero it, and set the first two as wanted. */
struct hst_profile {
    bool by_thread, by_address;

    struct hst_call_tree tree;
    HST_ARRAY(struct hst_profile_sum *) sums;
    hst_int128 samples;
    struct hst_profile_index *index;
};

void hst_profile_free(struct hst_profile *profile);

/* The rest is for the scan. */
struct hst_store;

/* The rows of one series in one slice. */
struct hst_profile_source {
    struct hst_store *store;
    size_t store_index; /* In the catalog. */
    int64_t run_key, tier, slice, series;
};

void hst_profile_add(struct hst_profile *profile, const struct hst_profile_source *source,
                     const struct hst_cell *cell);
/* A store that is opened again may give its keys other meanings. */
void hst_profile_end_scan(struct hst_profile *profile);
