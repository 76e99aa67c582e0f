/* When the flusher does what. Deadlines are monotonic, so a step of the wall clock moves none. */
#include "recorder/flusher/flusher.h"

#include "recorder/flusher/gate.h"
#include "recorder/flusher/hooks.h"
#include "recorder/sources/process.h"

#define TICK_NS (100 * HST_MS)
#define FIGURES_NS HST_SECOND
#define RECOVERY_NS (10 * HST_SECOND)
/* It looks often after a fork: children that soon leave by _exit make segments pile up. */
#define CHILDREN_WATCHED_NS (5 * HST_SECOND)
/* For a locked store, and for a failing one. Both are within the wait of hst_stop. */
#define STOP_WHEN_BUSY_NS (3 * HST_SECOND)
#define STOP_WHEN_FAILING_NS (250 * HST_MS)
/* Upkeep leaves the lock to others between its steps, and holds up a commit only for so long. */
#define UPKEEP_REST_NS (3 * HST_MS)
#define UPKEEP_FOR_ROOM_NS (500 * HST_MS)
#define UPKEEP_AT_STOP_NS (25 * HST_MS)
#define UPKEEP_RETRY_NS HST_SECOND

struct schedule {
    int64_t tick_ns, figures_ns, recovery_ns, retry_ns, upkeep_ns, children_until_ns;
    int64_t stop_asked_ns; /* 0 until then. */
    uint64_t tried_ticket; /* A new request is worth a try at once. */
};

static void plan_period(struct hst_flusher *flusher, int64_t start_wall_ns)
{
    int64_t length_ns = flusher->plan.config.period_ns;
    flusher->period_boundary_wall_ns = hst_floor_to(start_wall_ns, length_ns) + length_ns;
    int64_t left_ns = flusher->period_boundary_wall_ns - hst_wall_ns();
    flusher->period_due_ns = hst_monotonic_ns() + HST_MAX(HST_MIN(left_ns, length_ns), 0);
}

static bool period_is_over(struct hst_flusher *flusher, int64_t now_ns)
{
    if (now_ns < flusher->period_due_ns)
        return false;
    /* Just short of the boundary, the next period would start in the minute before its own. */
    int64_t left_ns = flusher->period_boundary_wall_ns - hst_wall_ns();
    if (left_ns > 0 && left_ns < 5 * HST_MS)
        flusher->period_due_ns = now_ns + left_ns;
    return now_ns >= flusher->period_due_ns;
}

static bool take_turn(int64_t *due_ns, int64_t interval_ns, int64_t now_ns)
{
    bool is_due = now_ns >= *due_ns;
    if (is_due)
        *due_ns = now_ns + interval_ns;
    return is_due;
}

static void do_chores(struct hst_flusher *flusher, struct schedule *schedule, int64_t now_ns)
{
    hst_segment_refill(flusher->segment);
    if (take_turn(&schedule->tick_ns, TICK_NS, now_ns))
        hst_flusher_tick(flusher);
    if (take_turn(&schedule->figures_ns, FIGURES_NS, now_ns)) {
        hst_flusher_read_figures(flusher, false);
        hst_segment_tend_file(flusher->segment);
        if (hst_gate_take_forks())
            schedule->children_until_ns = now_ns + CHILDREN_WATCHED_NS;
        if (now_ns < schedule->children_until_ns)
            schedule->recovery_ns = HST_MIN(schedule->recovery_ns, now_ns);
        if (hst_is_last_thread()) { /* The host left by pthread_exit, and we must not linger. */
            hst_flusher_note_stop(hst_present(0));
            hst_mailbox_ask(HST_REQUEST_STOP);
        }
    }
    if (!flusher->has_sealed && take_turn(&schedule->recovery_ns, RECOVERY_NS, now_ns) &&
        hst_flusher_recover_others(flusher) == HST_EBUSY)
        schedule->recovery_ns = now_ns + TICK_NS;
}

/*
 * Near the cap, room is made before more is added. A run that is ending first has its turn too, or
 * a store with only short runs would get no upkeep.
 */
static bool upkeep_comes_first(const struct hst_flusher *flusher, const struct schedule *schedule,
                               int64_t now_ns)
{
    if (!flusher->upkeep || schedule->upkeep_ns - now_ns > UPKEEP_REST_NS)
        return false;
    if (flusher->upkeep == HST_UPKEEP_URGENT)
        return now_ns - flusher->committed_ns < UPKEEP_FOR_ROOM_NS;
    return schedule->stop_asked_ns && now_ns - schedule->stop_asked_ns < UPKEEP_AT_STOP_NS;
}

/* Gives the time of the next step. */
static int64_t keep_up(struct hst_flusher *flusher, struct schedule *schedule, bool comes_first)
{
    if (!flusher->upkeep || (flusher->has_sealed && !comes_first))
        return INT64_MAX;
    if (comes_first || hst_monotonic_ns() >= schedule->upkeep_ns) {
        int rc = hst_flusher_keep_up(flusher);
        schedule->upkeep_ns =
            hst_monotonic_ns() + (rc < 0 && rc != HST_EBUSY ? UPKEEP_RETRY_NS : UPKEEP_REST_NS);
    }
    return comes_first ? 0 : schedule->upkeep_ns;
}

static int seal_what_is_due(struct hst_flusher *flusher, uint64_t ticket, int64_t now_ns)
{
    if (flusher->closing.has_begun || ticket > flusher->taken_ticket ||
        HST_GET(hst_live.wants_period_end) || period_is_over(flusher, now_ns)) {
        int rc = hst_flusher_seal_period(flusher);
        plan_period(flusher, flusher->closing.end.time_wall_ns);
        return rc;
    }
    return hst_flusher_has_news(flusher) ? hst_flusher_seal(flusher) : 0;
}

/* Soon at first, since the usual cause is another writer's commit. */
static int64_t retry_time(const struct hst_flusher *flusher, int rc, int64_t now_ns)
{
    int64_t failing_ns = flusher->failing_since_ns ? now_ns - flusher->failing_since_ns : 0;
    if (rc == HST_EBUSY)
        return now_ns + HST_MIN(failing_ns / 50, TICK_NS / 2);
    return now_ns + HST_MIN(10 * HST_MS + failing_ns / 4, HST_SECOND);
}

static bool gives_up(const struct hst_flusher *flusher, const struct schedule *schedule, int rc,
                     int64_t now_ns)
{
    int64_t patience_ns = flusher->plan.avoids_sqlite ? 0
                          : rc == HST_EBUSY           ? STOP_WHEN_BUSY_NS
                                                      : STOP_WHEN_FAILING_NS;
    return schedule->stop_asked_ns && now_ns - schedule->stop_asked_ns >= patience_ns;
}

/* Seals and commits what it can. Returns 1 when the run's last snapshot is in, or an error code. */
static int advance(struct hst_flusher *flusher, uint64_t ticket, int64_t now_ns)
{
    if (!flusher->has_sealed && seal_what_is_due(flusher, ticket, now_ns) < 0) {
        int rc = hst_fail_memory(&flusher->failure);
        hst_mailbox_report_failure(&flusher->failure);
        return rc;
    }
    if (!flusher->has_sealed)
        return 0;
    bool is_last = flusher->sealed.run.state != HST_RUNNING;
    int rc = hst_flusher_commit(flusher);
    if (rc == 0 && !is_last)
        hst_wake_flusher(); /* More may have come due meanwhile. */
    return rc < 0 ? rc : is_last;
}

int hst_flusher_loop(struct hst_flusher *flusher)
{
    int64_t now_ns = hst_monotonic_ns();
    struct schedule schedule = {.tick_ns = now_ns + TICK_NS / 10,
                                .figures_ns = now_ns + FIGURES_NS,
                                .recovery_ns = now_ns + (flusher->has_recovered ? RECOVERY_NS : 0)};
    plan_period(flusher, flusher->segment->header->facts.start_wall_ns);
    for (;;) {
        int64_t hooks_ns = hst_hooks_run_due(hst_monotonic_ns());
        now_ns = hst_monotonic_ns();
        int64_t samples_ns = hst_collectors_drain(now_ns);
        do_chores(flusher, &schedule, now_ns);
        int64_t spans_ns = hst_flusher_drain(flusher);
        int64_t chores_ns =
            HST_MIN(HST_MIN(hooks_ns, schedule.tick_ns), HST_MIN(samples_ns, spans_ns));

        struct hst_requests requests = hst_mailbox_peek();
        if (requests.stop && !schedule.stop_asked_ns)
            schedule.stop_asked_ns = now_ns;
        bool waits = upkeep_comes_first(flusher, &schedule, now_ns);
        if (!waits && (now_ns >= schedule.retry_ns || requests.ticket != schedule.tried_ticket)) {
            schedule.tried_ticket = requests.ticket;
            int rc = advance(flusher, requests.ticket, now_ns);
            now_ns = hst_monotonic_ns();
            if (rc > 0 || (rc < 0 && gives_up(flusher, &schedule, rc, now_ns)))
                return HST_MIN(rc, 0);
            schedule.retry_ns = rc < 0 ? retry_time(flusher, rc, now_ns) : 0;
            if (requests.stop)
                schedule.retry_ns = HST_MIN(schedule.retry_ns, now_ns + TICK_NS);
        }
        int64_t work_ns = schedule.retry_ns ? schedule.retry_ns : flusher->period_due_ns;
        int64_t upkeep_ns = keep_up(flusher, &schedule, waits);
        work_ns = HST_MIN(work_ns, upkeep_ns);
        hst_live_sleep(HST_MIN(chores_ns, work_ns) - hst_monotonic_ns());
    }
}
