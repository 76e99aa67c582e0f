/* What the two files of the table trace_events share. */
#pragma once

#include "store/model/trace_block.h"
#include "store/sql/extension.h"

enum column {
    BLOCK_COLUMNS = 8, /* Those that every view starts with. They come from the block's row. */
    PID = 1,
    RUN = 2,
    END_NS = 7,
    TID = BLOCK_COLUMNS,
    NAME,
    KIND,
    TS_NS,
    DURATION_NS,
    OUTCOME,
    ID,
    ARGS,
    LABELS,
    DEPTH,
    TYPE,
    CATEGORY,
    VALUE,
    DEVICE,
    STREAM,
    CORRELATION,
    PROCESS,
    THREAD,
    CLASS,
};

enum { BLOCK_RUN_KEY = BLOCK_COLUMNS, BLOCK_DATA, BLOCK_KEY };
enum { TRACK_IS_VIRTUAL, TRACK_PID, TRACK_TID, TRACK_PROCESS, TRACK_THREAD, TRACK_CLASS };
enum bound { BY_RUN, NOT_BEFORE, NOT_AFTER, AT, BOUNDS };

/* A query by run and number, which stays on its row until another is asked for. */
struct lookup {
    sqlite3_stmt *row;
    int64_t run, number;
    bool was_run, is_found;
};

struct cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *block, *open_spans;
    struct lookup series, track;
    bool wants_texts;
    hst_trace_events events;
    size_t at;

    /* Over a catalog, it goes through the runs, with the store of one open at a time. */
    struct hst_store *store;
    size_t store_index, next_run;
    sqlite3_value *bounds[BOUNDS];
};

int hst_trace_give_column(sqlite3_vtab_cursor *base, sqlite3_context *call, int column);
