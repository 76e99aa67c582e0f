/*
 * A review: the tables that `report` writes, for a window and the one before it.
 *
 * (1) Its figures are those of the other reports, which it runs as parts on its own open stores.
 * (2) The page and the folder are made from the same tables.
 * (3) A table that is empty because nothing could be searched says so, and never looks like good
 *     news.
 */
#pragma once

#include "query/analysis/sides.h"

/* The page and the notes call each by its name in hst_review_names, as does its CSV file. */
enum hst_review_topic {
    HST_REVIEW_REGRESSIONS,
    HST_REVIEW_IMPROVEMENTS,
    HST_REVIEW_STRAGGLERS,
    HST_REVIEW_DEATHS,
    HST_REVIEW_INCIDENTS,
    HST_REVIEW_LATENCY,
    HST_REVIEW_FAILURES,
    HST_REVIEW_DELTAS,
    HST_REVIEW_COVERAGE,
    HST_REVIEW_NOTES, /* topic, note */
    HST_REVIEW_TOPICS,
};

extern const char *const hst_review_names[HST_REVIEW_TOPICS];

struct hst_review_table {
    struct hst_result result;
    bool has_no_data;
};

/* What is stored of one window, of the ops and counters that were chosen. */
struct hst_review_extent {
    size_t nodes, runs;
    int64_t start_ns, end_ns; /* Meaningless with no runs. */
    int64_t covered_ns;       /* Of all nodes together. */
};

/* Zero it, and set `task`. */
struct hst_review {
    struct hst_task *task;
    struct hst_filter windows[HST_SIDES]; /* HST_BASE is the previous one. */
    struct hst_filter of_runs; /* The new window, with nothing that chooses among series. */
    struct hst_review_extent extents[HST_SIDES];
    bool has_runs; /* In the new window, with or without ops and counters. */
    struct hst_review_table tables[HST_REVIEW_TOPICS];
    size_t notes_told; /* The first notes are those that the task has too. */
};

/* windows.c: on open stores, fills `windows` and `of_runs`. */
int hst_review_choose_windows(struct hst_review *review);
/* gather.c: fills the rest. */
int hst_review_gather(struct hst_review *review);
void hst_review_note(struct hst_review *review, enum hst_review_topic topic, const char *text);
void hst_review_free(struct hst_review *review);
/* deaths.c */
int hst_review_find_deaths(struct hst_review *review);
/* coverage.c */
int hst_review_cover(struct hst_review *review);
int64_t hst_review_elapsed_ns(const struct hst_review *review, enum hst_side_name side);

/* parts.c: a task that borrows the review's stores until it is ended. It may narrow its filter. */
struct hst_task hst_part_start(struct hst_review *review, const struct hst_filter *filter);
/* Frees it, and passes on `rc` with its message. */
int hst_part_end(struct hst_review *review, struct hst_task *part, int rc);
/* Runs a report, given as words that end with NULL. Its notes are dropped if `topic` is NULL. */
int hst_review_ask(struct hst_review *review, const struct hst_filter *filter,
                   const char *const *words, const char *topic, struct hst_review_table *out);
/* Moves a part's notes to the table of notes, but for those that are there already. */
void hst_review_take_notes(struct hst_review *review, struct hst_task *part, const char *topic);

enum { HST_COMPARED_MAX = 4 };

/* A column of a report that gets `previous_NAME` beside it. */
struct hst_compared_column {
    const char *name;    /* NULL ends a list, of at most HST_COMPARED_MAX. */
    const char *stem;    /* With this, STEM_change_ratio follows too. */
    const char *stat;    /* And with this, STEM_verdict: what `diff` says of that statistic. */
    bool shows_previous; /* To people. */
};

/* join.c: one row for each name of either window. `changes` is the result of `diff`. */
void hst_join_windows(const struct hst_review_table sides[HST_SIDES],
                      const struct hst_compared_column *compared, const struct hst_result *changes,
                      struct hst_result *out);

/* Each writes nothing if it fails. */
int hst_write_review_folder(struct hst_review *review, const char *path);
int hst_write_review_page(struct hst_review *review, const char *path);

/* The value in a column that the result is known to have. */
static inline struct hst_value hst_value_in(const struct hst_result *result, size_t row,
                                            const char *column)
{
    return hst_result_row(result, row)[hst_result_column(result, column) - result->columns.items];
}

/* Whether that value is this text. */
static inline bool hst_value_is(const struct hst_result *result, size_t row, const char *column,
                                const char *text)
{
    struct hst_value value = hst_value_in(result, row, column);
    return value.kind == HST_VALUE_TEXT && strcmp(value.text, text) == 0;
}
