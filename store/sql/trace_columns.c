/* The values in a row of trace_events. */
#include "store/sql/trace_cursor.h"

#include <inttypes.h>
#include <stdio.h>

static int look_up(struct cursor *cursor, struct lookup *lookup, int64_t number)
{
    int64_t run = sqlite3_column_int64(cursor->block, BLOCK_RUN_KEY);
    if (lookup->was_run && lookup->run == run && lookup->number == number)
        return SQLITE_OK;
    sqlite3_reset(lookup->row);
    sqlite3_bind_int64(lookup->row, 1, run);
    sqlite3_bind_int64(lookup->row, 2, number);
    int rc = sqlite3_step(lookup->row);
    bool worked = rc == SQLITE_ROW || rc == SQLITE_DONE;
    *lookup = (struct lookup){lookup->row, run, number, worked, rc == SQLITE_ROW};
    return worked ? SQLITE_OK : rc;
}

static int give_of_series(struct cursor *cursor, sqlite3_context *call, int column)
{
    int rc = look_up(cursor, &cursor->series, cursor->events.items[cursor->at].series);
    if (cursor->series.is_found)
        sqlite3_result_value(call, sqlite3_column_value(cursor->series.row, column));
    return rc;
}

static int give_of_track(struct cursor *cursor, sqlite3_context *call, int column)
{
    int64_t tid = cursor->events.items[cursor->at].tid;
    int rc = look_up(cursor, &cursor->track, tid);
    if (!cursor->track.is_found)
        return rc;
    bool is_virtual = sqlite3_column_int(cursor->track.row, TRACK_IS_VIRTUAL);
    if (column == TRACK_TID && !is_virtual)
        sqlite3_result_int64(call, tid);
    else if (column == TRACK_PID && !is_virtual)
        sqlite3_result_value(call, sqlite3_column_value(cursor->block, PID));
    else
        sqlite3_result_value(call, sqlite3_column_value(cursor->track.row, column));
    return SQLITE_OK;
}

static void give_text(sqlite3_context *call, const char *text)
{
    sqlite3_result_text(call, text, -1, SQLITE_TRANSIENT);
}

static void give_optional(sqlite3_context *call, struct hst_optional number)
{
    if (number.present)
        sqlite3_result_int64(call, number.value);
}

/* SQLite has no unsigned integers, so the upper half of them is given as text. */
static void give_unsigned(sqlite3_context *call, struct hst_optional number)
{
    char text[24];
    if (number.present && number.value < 0) {
        snprintf(text, sizeof(text), "%" PRIu64, (uint64_t)number.value);
        give_text(call, text);
    } else {
        give_optional(call, number);
    }
}

static void give_of_event(const struct hst_trace_event *event, sqlite3_context *call, int column)
{
    bool is_span = hst_event_is_span(event);
    bool has_depth = is_span && !event->is_async && event->depth != HST_DEPTH_UNKNOWN;
    bool is_finished = event->type == HST_EVENT_SPAN;
    if (column == TS_NS)
        sqlite3_result_int64(call, event->start_ns);
    else if (column == DURATION_NS && is_finished)
        sqlite3_result_int64(call, event->duration_ns);
    else if (column == OUTCOME && is_finished)
        sqlite3_result_text(call, hst_outcome_names[event->outcome], -1, SQLITE_STATIC);
    else if (column == TYPE)
        sqlite3_result_text(call, hst_event_type_names[event->type], -1, SQLITE_STATIC);
    else if (column == ID && event->id_text)
        give_text(call, event->id_text);
    else if (column == ID || column == CORRELATION)
        give_unsigned(call, column == ID ? event->id : event->correlation);
    else if (column == DEVICE || column == STREAM)
        give_optional(call, column == DEVICE ? event->device : event->stream);
    else if (column == ARGS || column == CATEGORY)
        give_text(call, column == ARGS ? event->args : event->category);
    else if (column == DEPTH && has_depth)
        sqlite3_result_int(call, event->depth);
    else if (column == VALUE && hst_event_has_value(event))
        sqlite3_result_double(call, event->value);
}

int hst_trace_give_column(sqlite3_vtab_cursor *base, sqlite3_context *call, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    switch (column) {
    case NAME:
        return give_of_series(cursor, call, 0);
    case KIND:
        return give_of_series(cursor, call, 1);
    case LABELS:
        return give_of_series(cursor, call, 2);
    case PID:
        return give_of_track(cursor, call, TRACK_PID);
    case TID:
        return give_of_track(cursor, call, TRACK_TID);
    case PROCESS:
    case THREAD:
    case CLASS:
        return give_of_track(cursor, call, TRACK_PROCESS + column - PROCESS);
    default:
        if (column < BLOCK_COLUMNS)
            sqlite3_result_value(call, sqlite3_column_value(cursor->block, column));
        else
            give_of_event(&cursor->events.items[cursor->at], call, column);
        return SQLITE_OK;
    }
}
