/*
 * The inside of <hindstat/trace.h>. An event goes from its call to the backlog, then through the
 * timeline into the outbox, and from there into the store.
 *
 * (1) One mutex guards a tracer. Whoever finds the backlog full stores a batch, while others wait.
 * (2) Each commit ends with a closed period and the spans that were open then. So the store is a
 *     whole trace up to some tick at every instant, and a death needs no repair.
 * (3) What the store could not take stays in the outbox, and a rollback that it could not take is
 *     owed. Both come before any other write.
 * (4) No connection is open outside the gate, so a fork inherits none.
 */
#pragma once

#include "recorder/tracer/anchors.h"
#include "recorder/tracer/backlog.h"
#include "recorder/tracer/ticks.h"
#include "store/file/store.h"
#include "store/model/timeline.h"

#include <hindstat/trace.h>

#include <pthread.h>

struct hst_process {
    struct hst_tracer *tracer;
    int64_t number;
};

struct hst_track {
    struct hst_tracer *tracer;
    uint32_t number;
    uint64_t latest;                        /* Its last begin or end. */
    HST_ARRAY(struct hst_timed_event) open; /* By depth. */
};

/* A thread that stores what has waited for a second, and ends when there is nothing to wait for. */
struct hst_saver {
    pthread_t thread;
    pthread_cond_t wake;
    bool is_running, must_be_joined;
    bool has_news;    /* There was a call since it last looked. */
    uint64_t settled; /* The tracer's `present` at that time. */
};

struct hst_tracer {
    /* These do not change while another thread can see the tracer. */
    bool is_disabled, is_inherited;
    struct hst_tick_clock clock;
    uint64_t last_tick;
    struct hst_run run;
    const char *store_path;
    int64_t max_bytes;

    struct hst_tracer *next; /* Among the open ones. */
    pthread_mutex_t mutex;
    struct hst_error end; /* Once it has a code, every call fails with it. */
    bool has_ended;
    int claim_fd;
    struct hst_saver saver;

    int64_t processes;
    HST_ARRAY(struct hst_track *) tracks; /* By number, less 1. */
    struct hst_anchors by_event, by_task;
    uint64_t flows;
    uint64_t present; /* The latest tick given, apart from the ends of whole spans. */
    int64_t refused, late;

    struct hst_backlog backlog;
    struct hst_timeline *timeline;
    uint64_t timeline_ticks; /* No event or period in it, or past it, ends later. */
    HST_ARRAY(struct hst_snapshot) outbox;

    struct hst_store *store;  /* During a transaction. */
    int64_t sequence;         /* Of the last snapshot that was committed. */
    int64_t added;            /* Snapshots, in this transaction. */
    struct hst_error failure; /* Why the last batch was not stored, and when to try again. */
    int64_t retry_ns;

    struct {
        bool is_owed, has_begun;
        uint64_t ticks;
    } rollback;

    struct hst_buffer scratch;
    struct hst_arena arena;
};

extern struct hst_tracer hst_disabled_tracer;

/*
 * lifetime.c: the frame of each public call. `enter` returns 1 with the mutex held, or else what
 * the call must return. `leave` drops the mutex, and makes a failure the thread's last error.
 */
int hst_tracer_enter(struct hst_tracer *tracer);
int hst_tracer_leave(struct hst_tracer *tracer, int rc, const struct hst_error *err);

/* tracks.c */
int hst_tracer_check_name(const char *name, const char *what, struct hst_error *err);

/* storing.c */
enum { HST_OUTBOX_SNAPSHOTS = 64 }; /* It is emptied at the first period's end beyond this. */

typedef int hst_tracer_work(struct hst_tracer *tracer, struct hst_error *err);

hst_snapshot_sink hst_tracer_keep_snapshot;
/* Makes a failure final, and returns its code. */
int hst_tracer_break(struct hst_tracer *tracer, const struct hst_error *err);
/* 0, or that failure. */
int hst_tracer_status(const struct hst_tracer *tracer, struct hst_error *err);
/* Runs `work` in a transaction. With `waits`, tries again for as long as the store is busy. */
int hst_tracer_transact(struct hst_tracer *tracer, hst_tracer_work *work, bool waits,
                        struct hst_error *err);
/* Inside a transaction. The outbox stays as it is. */
hst_tracer_work hst_tracer_add_outbox;
void hst_tracer_clear_outbox(struct hst_tracer *tracer);
/* Commits the outbox, and empties it. */
int hst_tracer_deliver(struct hst_tracer *tracer, bool waits, struct hst_error *err);
int hst_tracer_close_period(struct hst_tracer *tracer, uint64_t ticks, struct hst_error *err);

/* batches.c */
/* Gives the outbox's last period its open spans. The sorted backlog is stored up to `first`. */
int hst_tracer_note_open_spans(struct hst_tracer *tracer, size_t first, struct hst_error *err);
/* Stores the events that are complete by this tick, and ends the period there. */
int hst_tracer_store_until(struct hst_tracer *tracer, uint64_t ticks, bool waits,
                           struct hst_error *err);
int hst_tracer_store_all(struct hst_tracer *tracer, struct hst_error *err);
/* Before each change. */
int hst_tracer_make_room(struct hst_tracer *tracer, struct hst_error *err);
/* Stores the rest, and ends the run. */
int hst_tracer_store_end(struct hst_tracer *tracer, struct hst_optional exit_status,
                         struct hst_error *err);

/* rollback.c: does nothing if no rollback is owed. */
int hst_tracer_pay_rollback(struct hst_tracer *tracer, bool waits, struct hst_error *err);

/* saver.c: the first with the mutex, after each change; the second without, once `end` is set. */
void hst_saver_notify(struct hst_tracer *tracer);
void hst_saver_join(struct hst_tracer *tracer);
