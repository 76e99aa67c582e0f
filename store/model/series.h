/* What identifies a series, and the words that the store and the CLI use for its parts. */
#pragma once

#include "store/base/error.h"

#include <stddef.h>

enum { HST_OUTCOMES = HST_EMPTY + 1, HST_NAME_MAX = 16384 };

enum hst_series_type {
    HST_COUNTER,
    HST_GAUGE,
    HST_OP,
    HST_PMU_COUNT,
    HST_PMU_SAMPLE,
};

enum hst_op_kind {
    HST_KIND_SPAN,
    HST_KIND_ASYNC,
    HST_KIND_API,
    HST_KIND_KERNEL,
    HST_KIND_MEMCPY,
    HST_KIND_COMM,
    HST_KIND_MARKER,
};

/* Each is in the order of its enum, and ends with NULL. */
extern const char *const hst_type_names[];
extern const char *const hst_kind_names[];
extern const char *const hst_outcome_names[];

/* The counter of all that a run lost. Its label `cause` says why. */
#define HST_LOST_SERIES "hindstat.lost"

/* The label of a PMU event whose raw count is not in its unit: the factor that makes it so. */
#define HST_SCALE_LABEL "scale"

/* A series as one run knows it. Rows and trace events refer to it by `number`. */
struct hst_series {
    uint32_t number; /* From 1, and never used twice in a run. */
    enum hst_series_type type;
    enum hst_op_kind kind; /* Of an op. */
    const char *name;
    const char *labels; /* A JSON object with sorted keys. */
    const char *unit;   /* NULL if not given, as are the next three. */
    const char *help;
    const char *status; /* Of a PMU event: ok, unsupported, denied, unknown or failed. */
    const char *detail; /* The reason for that status, and the remedy. */
};

int hst_series_check_name(const char *name, struct hst_error *err);
/* The family is this many bytes at the start of the name. */
size_t hst_family_length(const char *name);
