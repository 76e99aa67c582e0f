/*
 * An importer reads one format. It is one row of the table in importers.c, and the frame in
 * frame/ does the rest: gzip, standard input, the run's id, sorting, staging and progress.
 *
 * (1) One file becomes one run. Nothing reaches the store until every file has been read whole.
 * (2) An importer gives either events, in any order, or periods whose rows it fills itself.
 * (3) A function that returns a code has set `err`. The frame puts the file's name before the
 *     message, and the number of the line that was last read.
 * (4) Whatever is left out is counted, with its reason.
 */
#pragma once

#include "query/task/task.h"
#include "store/model/trace_event.h"

/* A time from here on, in 2001, is a date. An earlier one counts from some boot or start. */
#define HST_DATE_NS INT64_C(1000000000000000000)

struct hst_import {
    struct hst_task *task; /* For an importer's own options. */
    struct hst_error *err;
    int64_t period_ns;   /* From --period, or else the settings. */
    int64_t modified_ns; /* Of the file, or now: for a format that has no times. */

    /* Its first 64 KiB or more, after gzip and a BOM, then a NUL. Good until it is read. */
    const char *head;
    size_t head_size;
    struct sqlite3 *database; /* Open for reading if the file is one of SQLite's, else NULL. */

    /* What the importer may tell of the run, at any time. Options overrule it. */
    int64_t pid;
    const char *program, *node;
    int64_t base_ns; /* Added to the time of every event, but not to those of periods. */

    struct hst_arena arena; /* Lasts until the file has been staged. */
    struct hst_import_frame *frame;
};

struct hst_importer {
    const char *name;
    const char *description; /* As a list of formats says it: "Chrome trace JSON". */
    bool reads_database;     /* It is offered SQLite's files, and no others. */
    bool (*recognises)(const struct hst_import *import);
    int (*read)(struct hst_import *import);
};

/* NULL, with an error that says what can be read, if no importer recognises the file. */
const struct hst_importer *hst_importer_for(const struct hst_import *import);

/*
 * The next line, without its LF or CRLF. The caller may change it, and it is good until the next
 * call. It need not be UTF-8. Returns 1, 0 at the end, or an error.
 */
int hst_import_line(struct hst_import *import, char **line);
/* Whether the last line that was read had no line end, as in a file that was cut short. */
bool hst_import_line_is_unended(const struct hst_import *import);

/* A label of the run, unless --label gives that key. */
int hst_import_label(struct hst_import *import, const char *key, const char *value);
/* Counts what is left out. `reason` is a constant such as "no_time"; `help` says it in words. */
void hst_import_skip(struct hst_import *import, const char *reason, const char *help,
                     int64_t count);
/* Warns, once, that the file was cut short. */
void hst_import_cut_short(struct hst_import *import);
__attribute__((format(printf, 2, 3))) void hst_import_warn(struct hst_import *import,
                                                           const char *format, ...);
/* The number of a series, which is declared if it is new. `series->number` is ignored. */
int hst_import_series(struct hst_import *import, const struct hst_series *series, uint32_t *number);

/* Events. */

/* The importer may set the names, class and order of both. Their texts belong in `arena`. */
struct hst_import_track {
    struct hst_virtual_track track; /* Its `number` is the `tid` of its events. */
    struct hst_virtual_process *process;
};

/* Each finds or makes one. An id is as the file spells it, in UTF-8, or NULL. */
int hst_import_process(struct hst_import *import, const char *pid,
                       struct hst_virtual_process **out);
int hst_import_track(struct hst_import *import, const char *pid, const char *tid,
                     struct hst_import_track **out);
/* The series that events of this type and name feed. `kind` is for spans. */
int hst_import_name(struct hst_import *import, enum hst_event_type type, enum hst_op_kind kind,
                    const char *name, uint32_t *number);
/* Copies the event and its texts. */
int hst_import_event(struct hst_import *import, const struct hst_trace_event *event);

/* Periods. */

/* The snapshot whose rows are being filled. Its run, sequence and slice are the frame's to set. */
struct hst_snapshot *hst_import_rows(struct hst_import *import);
/* Makes those rows the next period. It may not start before the one before it has ended. */
int hst_import_close_period(struct hst_import *import, int64_t start_ns, int64_t end_ns);
