/* What the parts of an import share while they work on one file. Importers see import.h alone. */
#pragma once

#include "query/bulk/sorter.h"
#include "query/formats/import/frame/input.h"
#include "query/formats/import/import.h"
#include "store/model/timeline.h"

/* What the command asks for, of all its files. */
struct hst_import_plan {
    struct hst_task *task;
    const char *folder; /* For temporary files. */
    const char *node;
    bool node_is_given;
    struct hst_labels labels;
    int64_t period_ns;
    struct hst_optional start_ns;  /* Each run is moved to start then. */
    size_t step_bytes, sort_bytes; /* 0 means the usual. Tests make them small. */
    struct hst_meter meter;
    /* Takes each run's snapshots. Only the last has the run's true id and description. */
    int (*sink)(void *context, const char *staged_id, const struct hst_snapshot *snapshot,
                struct hst_error *err);
    void *context;
};

/* What came of one file. Its texts lie in the task's arena. */
struct hst_import_summary {
    const char *file;
    const char *format;
    struct hst_run run; /* Its id is "" if the file gave nothing. */
    int64_t end_ns;
    int64_t records; /* Events, or the calls, samples and values in its rows. */
    int64_t skipped;
};

struct hst_skip_count {
    const char *reason, *help;
    int64_t count;
};

struct hst_import_frame {
    struct hst_import_plan *plan;
    struct hst_import_summary *summary;
    struct hst_input input;
    int64_t line; /* The last that hst_import_line gave, or 0 outside the lines. */
    bool line_is_unended, is_cut;
    struct hst_labels labels;
    HST_ARRAY(struct hst_skip_count) skips;

    struct hst_map processes_by_id, tracks_by_id;
    HST_ARRAY(struct hst_virtual_process *) processes;
    HST_ARRAY(struct hst_import_track *) tracks;
    size_t id_bytes;
    struct hst_buffer scratch;

    struct hst_sorter sorter;
    int64_t events, first_ns;

    struct hst_timeline *timeline; /* It also numbers the series of an importer of periods. */
    uint32_t series_count;
    struct hst_snapshot rows;
    hst_int128 moved_ns;      /* Added to the times of periods. */
    struct hst_snapshot held; /* The latest, which waits to learn whether it is the last. */
    char staged_id[HST_ID_LENGTH + 1];
};

/* Reads one file, which stays open, into the plan's sink. The task's `err` tells of a failure. */
int hst_import_file(struct hst_import_plan *plan, int fd, const char *name,
                    struct hst_import_summary *summary);

/* database.c */
int hst_import_open_database(struct hst_import *import, const char *path);
/* events.c: sorts the events, and feeds them to the timeline. */
int hst_import_replay_events(struct hst_import *import);
/* tracks.c */
int hst_import_declare_tracks(struct hst_import *import, struct hst_snapshot *snapshot);

/* run.c */
struct hst_run hst_import_run(const struct hst_import *import, int64_t start_ns);
/* A sink, whose context is the import. */
int hst_import_take_snapshot(void *context, struct hst_snapshot *snapshot, struct hst_error *err);
int hst_import_end_run(struct hst_import *import);
