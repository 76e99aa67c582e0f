/* Which runs, series and periods a question is about. */
#pragma once

#include "store/model/labels.h"
#include "store/model/snapshot.h"

/* Conditions on different keys must all hold. Of several `=` on one key, one must. */
struct hst_condition {
    const char *key;
    const char *value; /* Exact, or a glob. For `run`, the start of an id will do. */
    bool negated;
};

struct hst_pattern {
    const char *text;
    bool is_exact; /* Some series has this very name, so it is not taken as a glob. */
};

struct hst_filter {
    HST_ARRAY(struct hst_pattern) patterns; /* None means all names. */
    HST_ARRAY(struct hst_condition) conditions;
    int64_t since_ns, until_ns; /* A period counts where it starts. */
    int64_t warmup_ns;          /* Periods that start this early in their run are left out. */
};

#define HST_FILTER_ALL ((struct hst_filter){.since_ns = INT64_MIN, .until_ns = INT64_MAX})

/* What keys are looked up in. A part that is NULL or negative is not known. */
struct hst_subject {
    const struct hst_run *run;
    const struct hst_series *series;
    int outcome;
};

/* Holds the text that hst_subject_value returns. */
struct hst_key_scratch {
    struct hst_labels labels;
    char text[HST_NAME_MAX + 1];
};

/* NULL where the key is absent. A series' label beats its run's. */
const char *hst_subject_value(const struct hst_subject *subject, const char *key,
                              struct hst_key_scratch *scratch);

static inline const char *hst_run_value(const struct hst_run *run, const char *key,
                                        struct hst_key_scratch *scratch)
{
    return hst_subject_value(&(struct hst_subject){run, NULL, -1}, key, scratch);
}

bool hst_pattern_matches(const struct hst_pattern *pattern, const char *name);
bool hst_filter_matches_name(const struct hst_filter *filter, const char *name);
/* Tests node, pid and run alone: a series may still overrule one of the run's labels. */
bool hst_filter_may_match_run(const struct hst_filter *filter, const struct hst_run *run);
/* Tests all but the window. With no series, only the run's own keys and labels are present. */
bool hst_filter_matches(const struct hst_filter *filter, const struct hst_subject *subject);
/* A bit for each outcome that passes. For what is not an op, all bits or none. */
unsigned hst_filter_outcomes(const struct hst_filter *filter, const struct hst_run *run,
                             const struct hst_series *series);

static inline bool hst_filter_holds_time(const struct hst_filter *filter, int64_t ns)
{
    return ns >= filter->since_ns && ns < filter->until_ns;
}
