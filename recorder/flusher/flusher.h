/*
 * The flusher: the one thread that turns the live segment into snapshots and commits them.
 *
 * (1) It has at most one sealed snapshot. That never changes, and is tried until it is committed;
 *     meanwhile no period ends, so the next one grows longer.
 * (2) The rings are drained all the while, into the next snapshot, up to a bound.
 * (3) It has all signals blocked, and is the only thread that writes to the store.
 * (4) There is one at a time in a process. It frees itself, and then closes the mailbox.
 */
#pragma once

#include "recorder/flusher/collectors.h"
#include "recorder/flusher/mailbox.h"
#include "recorder/live/harvest.h"
#include "recorder/live/live.h"
#include "recorder/sources/cgroup.h"
#include "store/upkeep/upkeep.h"

/* How a run is started. */
struct hst_run_plan {
    struct hst_config config;
    bool must_open;                 /* A store that cannot be used ends the run at once. */
    bool avoids_sqlite;             /* The process was forked while its parent was inside SQLite. */
    pid_t watched_pid;              /* The child to be recorded in place of this process, or 0. */
    struct hst_target_names target; /* If it names any, they are recorded in place of that child. */
    const char *program;            /* NULL for this one. */
};

/* A period that has ended, and is being read. Running out of memory leaves it for another try. */
struct hst_closing {
    bool has_begun, has_pmu;
    struct hst_period_end end;
    struct hst_requests requests;
};

struct hst_flusher {
    struct hst_run_plan plan;
    struct hst_segment *segment;
    struct hst_harvest harvest;

    struct hst_cgroup cgroup;
    struct hst_figure_series figures;
    bool leaves_totals_to_watcher;
    uint64_t gauges_sampled_at;

    struct hst_snapshot building, sealed;
    bool has_sealed;
    struct hst_closing closing;
    uint64_t taken_ticket, sealed_ticket;
    int64_t period_boundary_wall_ns, period_due_ns;

    struct hst_store *store; /* Under the gate. NULL while it is closed. */
    struct hst_error failure;
    int64_t failing_since_ns; /* 0 if the last commit went through. */
    int64_t commits, commit_ns;
    int64_t committed_ns;         /* When the last one went through. */
    enum hst_upkeep_state upkeep; /* As the last transaction found it. */
    bool has_recovered;           /* It has been through the live folder once. */

    struct hst_flusher *inherited; /* In a forked child: those of its ancestors, never used. */
};

static inline bool hst_plan_attaches(const struct hst_run_plan *plan)
{
    return plan->target.pids || plan->target.cpus || plan->target.cgroup;
}

/* Starts a run and its flusher. Wait for `*ticket` to learn whether the store could be opened. */
int hst_flusher_start(const struct hst_run_plan *plan, pthread_t *thread, uint64_t *ticket,
                      struct hst_error *err);
/* Notes in the segment that the run is being ended on purpose. `wait_status` may be missing. */
void hst_flusher_note_stop(struct hst_optional wait_status);
/* From here on, recording calls do nothing. */
void hst_flusher_stop_recording(void);

/* For the fork handlers: the first with the gate clear, the second under the live lock. */
void hst_flusher_close_store(void);
void hst_flusher_forget_in_child(void);

/* ---- Between the files of the flusher. ---- */

/* schedule.c: runs until the run ends. Returns 0 if all of it was committed. */
int hst_flusher_loop(struct hst_flusher *flusher);

/* sampling.c */
void hst_flusher_open_sources(struct hst_flusher *flusher);
/* What is done ten times a second. */
void hst_flusher_tick(struct hst_flusher *flusher);
/* Without `all`, only what is done once a second. */
void hst_flusher_read_figures(struct hst_flusher *flusher, bool all);

/* sealing.c */
/* Takes what the rings hold, and gives the monotonic time at which to do that again. */
int64_t hst_flusher_drain(struct hst_flusher *flusher);
/* Whether what was drained should be committed before its period ends. */
bool hst_flusher_has_news(const struct hst_flusher *flusher);
/* These return 0 or HST_ENOMEM. */
int hst_flusher_seal(struct hst_flusher *flusher);
int hst_flusher_seal_period(struct hst_flusher *flusher);

/* delivery.c. Each keeps its error in `failure`. */
int hst_flusher_commit(struct hst_flusher *flusher);
/* Takes one step of the store's upkeep. */
int hst_flusher_keep_up(struct hst_flusher *flusher);
int hst_flusher_recover_others(struct hst_flusher *flusher);
