/*
 * Reading Chrome's Trace Event Format. docs/import.md has the rules.
 *
 * (1) Times are read as decimals and kept as integer nanoseconds, relative to the file's base time,
 *     which may come after the events.
 * (2) Begins and ends may come in any order, so they are sorted, and paired at the file's end.
 * (3) Metadata may follow the events that it explains. A span whose kind or device depends on
 *     metadata that has not come is put off, as it was written, until the file's end.
 */
#pragma once

#include "query/bulk/sorter.h"
#include "query/formats/import/chrome/memo.h"
#include "query/formats/import/import.h"

/* A key of the last event, up to its value. The next event likely has it in the same place. */
struct hst_chrome_guess {
    uint64_t word, mask;
    size_t size;
    struct hst_json_value *member;
    bool is_rare;
};

/* The members of an event that mean something here. All zeros at first, and it must not move. */
struct hst_chrome_event {
    struct hst_json_value ph, name, cat, pid, tid, ts, dur, args;
    bool has_rare; /* While this is false, all of `rare` is absent. */

    struct {
        struct hst_json_value id, id2, scope, s, bp, bind_id, flow_in, flow_out;
        struct hst_json_value hst_kind, hst_outcome, hst_id, hst_labels;
    } rare;

    struct hst_chrome_guess guesses[16];
};

/* What Ascend's profiler has in a process, which its name tells. */
enum hst_chrome_role { HST_ROLE_NONE, HST_ROLE_CANN, HST_ROLE_COMMUNICATION };

struct hst_chrome_process {
    enum hst_chrome_role role;
    int64_t device;
    bool has_name, has_labels;
};

struct hst_chrome_reader {
    struct hst_import *import;
    struct hst_memo *memo;
    struct hst_buffer name, category, id, args, other; /* For the texts of the event at hand. */
    HST_ARRAY(struct hst_chrome_process) processes;    /* By number. */
    struct hst_sorter marks, put_off;
    const char *written; /* The event at hand, or NULL if it was put off. */
    size_t written_size;
    struct hst_trace_event blank; /* Copying it is faster than the `rep stos` of an initializer. */
    int64_t last_ns;              /* The latest time in the file. */
    hst_int128 far_ns; /* The first time that is too large to store, which such times count from. */
    bool has_phase;    /* Something in the array was an event. */
};

/* members.c: as the scanners of scan.h. What is no object has no members. */
const char *hst_chrome_scan_event(struct hst_json_scanner *scanner, const char *at,
                                  struct hst_chrome_event *event);

/* phases.c */
int hst_chrome_take_event(struct hst_chrome_reader *reader, const struct hst_chrome_event *source);
int hst_chrome_take_put_off(struct hst_chrome_reader *reader);

/* fields.c: the parts of an event. */

/* Any value as a text in `buffer`. "" if it is absent. */
const char *hst_chrome_text(struct hst_buffer *buffer, const struct hst_json_value *value);
int hst_chrome_find_track(struct hst_chrome_reader *reader, const struct hst_chrome_event *source,
                          struct hst_import_track **out);
/* Sets the series, for an event whose type is set. */
int hst_chrome_name_event(struct hst_chrome_reader *reader, const struct hst_json_value *name,
                          enum hst_op_kind kind, struct hst_trace_event *event);
/* Sets the id, from `id` or else from the event's id2. Returns whether it is local to a process. */
bool hst_chrome_identify(struct hst_chrome_reader *reader, const struct hst_json_value *id,
                         const struct hst_chrome_event *source, struct hst_trace_event *event);
/* The args as they are stored, or NULL. */
const char *hst_chrome_args(struct hst_chrome_reader *reader, const struct hst_json_value *args);
/* The same, for args that are in the reader's buffer. */
const char *hst_chrome_args_if_fit(struct hst_chrome_reader *reader);
/* Finds the series with these labels. `given` is an event's hst_labels, which replace them. */
int hst_chrome_labelled_series(struct hst_chrome_reader *reader, struct hst_series series,
                               const struct hst_json_value *given, struct hst_labels *labels,
                               uint32_t *number);

/* kinds.c: what PyTorch's and Ascend's profilers mean. */

/* Also sets the span's device, stream and correlation id. */
enum hst_op_kind hst_chrome_classify(struct hst_chrome_reader *reader,
                                     const struct hst_chrome_event *source, int64_t process,
                                     struct hst_trace_event *span);
/* For a span with no category; see (3). */
bool hst_chrome_awaits_metadata(const struct hst_chrome_reader *reader,
                                const struct hst_chrome_event *source, int64_t process);
int hst_chrome_take_metadata(struct hst_chrome_reader *reader,
                             const struct hst_chrome_event *source);

/* pairs.c */

/* The begin or the end of a span. Those of one group, a track or an async id, pair up. */
struct hst_chrome_mark {
    uint64_t name_hash;
    uint32_t process;
    bool is_end, has_name;
};

int hst_chrome_add_mark(struct hst_chrome_reader *reader, int64_t group, int64_t rest,
                        struct hst_chrome_mark mark, const struct hst_trace_event *event);
int hst_chrome_pair_marks(struct hst_chrome_reader *reader);
