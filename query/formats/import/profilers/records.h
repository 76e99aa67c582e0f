/*
 * What the importers of profilers' databases share: names by id, tracks, args, and turning a row
 * into an event. The words for args and copies are those of the adapters, so that an imported run
 * and a recorded one can be compared.
 */
#pragma once

#include "query/formats/import/profilers/tables.h"
#include "store/base/map.h"

enum { HST_STRINGS_CACHED = 4096 };

struct hst_cached_string {
    int64_t id;
    char *text;
};

/* Set the first three. The rest starts at zero. */
struct hst_profile {
    struct hst_tables tables;
    const char *start_column, *end_column;

    struct hst_table *strings;
    struct hst_cached_string cache[HST_STRINGS_CACHED];
    int64_t base_ns;   /* Added to each time that is not already a date. */
    int64_t latest_ns; /* Of any event so far, as the file counts. */
    bool has_warned_of_names;
    char nameless[24];
    struct hst_map tracks; /* By struct place. */

    struct hst_map markers; /* Their series. */
    size_t marker_bytes;
    int64_t merged_markers;
    struct hst_buffer args, key, unread_tables;
    int64_t unread_rows;
};

/* An event on its way from a row. All but the name may stay at zero. */
struct hst_record {
    struct hst_table *table;
    const char *name;
    enum hst_op_kind kind;
    const char *domain; /* Of a marker. */
    struct hst_optional start, end;
    struct hst_optional pid, tid;
    const char *track; /* For one that is on no thread. By default it is its device and stream. */
    struct hst_trace_event event;
};

/* Reports what was left out, frees all, and returns the first failure. */
int hst_profile_close(struct hst_profile *profile);

/*
 * The text that a column's id stands for, or its own text. NULL if there is none. It is good until
 * the next call that looks one up, so copy it, or look a record's name up last.
 */
const char *hst_profile_string(struct hst_profile *profile, struct hst_table *table,
                               const char *column);
/* The same, but an id that stands for nothing gives "#ID", and a NULL gives "unnamed". */
const char *hst_profile_name(struct hst_profile *profile, struct hst_table *table,
                             const char *column);
/* A copy that lasts, is UTF-8, and is short enough for a label or the name of a track. */
const char *hst_profile_keep(struct hst_profile *profile, const char *text);
/* Labels the run with the one rank that this column has, if it has just one. */
void hst_profile_take_rank(struct hst_profile *profile, const char *table, const char *column);

/* Opens a table of events, which must have their times. */
struct hst_table *hst_profile_events(struct hst_profile *profile, const char *name);
/* Starts a record, with the row's times and no args. */
struct hst_record hst_record_of(struct hst_profile *profile, struct hst_table *table);
/* Each adds nothing for a missing value. */
void hst_record_number(struct hst_profile *profile, const char *key, struct hst_optional value);
void hst_record_text(struct hst_profile *profile, const char *key, const char *text);
void hst_record_real(struct hst_profile *profile, const char *key, double value);
void hst_record_add(struct hst_profile *profile, struct hst_record *record);

/* NULL after a failure. */
struct hst_import_track *hst_profile_track(struct hst_profile *profile,
                                           const struct hst_record *record);
/* The track of a thread that has one, or with no tid any track of the process. Else NULL. */
struct hst_import_track *hst_profile_thread(const struct hst_profile *profile,
                                            struct hst_optional pid, struct hst_optional tid);
/* Counts the rows of a table that is not read, if they have a start and an end. */
void hst_profile_pass_over(struct hst_profile *profile, struct hst_table *table);

/* The word for a number, or `otherwise`. */
#define HST_WORD_OF(words, number, otherwise)                                                      \
    ((number).present && (uint64_t)(number).value < HST_LENGTH(words) && (words)[(number).value]   \
         ? (words)[(number).value]                                                                 \
         : (otherwise))
