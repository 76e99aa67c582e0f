/* Members that stopped storing, or stopped working, while their peers went on. */
#include "query/reports/stragglers/fleet.h"

#include "query/stores/stores.h"

/* Twice the skew that clocks may have. */
#define SKEW_NS HST_SECOND

enum { IDLE_STRETCHES = 3 };

static bool are_peers(const struct hst_member *a, const struct hst_member *b)
{
    return a != b && b->is_in_window &&
           (a->role && b->role ? !strcmp(a->role, b->role) : a->role == b->role);
}

/* A store is up to a period behind its run, and may have been read a little earlier than others. */
static int64_t deadline_of(const struct hst_member *member)
{
    int64_t period_ns = member->last_run->run.period_ns;
    int64_t lag_ns = member->last_run->run.state == HST_RUNNING ? member->last_run->lag_ns : 0;
    return hst_saturate((hst_int128)2 * period_ns + member->end_ns + SKEW_NS + lag_ns);
}

/* Members may finish one by one, so the surer a run's end, the more peers must outlast it. */
static bool is_silent(const struct hst_fleet *fleet, const struct hst_member *member)
{
    enum hst_run_state state = hst_state_now(fleet->task, member->last_run);
    bool has_finished = state == HST_IMPORTED ||
                        (state == HST_EXITED && !member->last_run->run.ending.exit_status.value);
    int64_t deadline_ns = deadline_of(member);
    size_t peers = 0;
    size_t outlasting = 0;
    hst_array_each (other, &fleet->members) {
        const struct hst_member *peer = *other;
        if (are_peers(member, peer) && peer->start_ns < member->end_ns &&
            peer->end_ns > member->start_ns) {
            peers++;
            outlasting += peer->end_ns > deadline_ns;
        }
    }
    if (state == HST_EXITED && has_finished && !member->is_in_window)
        return false;
    bool has_broken_down = state == HST_DIED || (state == HST_EXITED && !has_finished);
    return outlasting && (has_broken_down || outlasting * (has_finished ? 2 : 4) > peers);
}

static int64_t reading_length(const struct hst_fleet *fleet, const struct hst_member *member)
{
    return HST_MAX(fleet->stretch_ns, member->last_run->run.period_ns);
}

static int64_t idle_since(const struct hst_fleet *fleet, const struct hst_member *member)
{
    int64_t first_ns = HST_MAX(fleet->survey.scan.coverage.start_ns, member->start_ns);
    return HST_MAX(hst_add(member->busy_ns, reading_length(fleet, member)), first_ns);
}

/* It stores periods, as a process does whose workers hang, but they have no calls. */
static bool is_idle(const struct hst_fleet *fleet, const struct hst_member *member)
{
    int64_t deadline_ns = hst_saturate((hst_int128)reading_length(fleet, member) * IDLE_STRETCHES +
                                       idle_since(fleet, member) + SKEW_NS);
    if (!member->is_in_window || member->end_ns <= deadline_ns)
        return false;
    size_t peers = 0;
    size_t working = 0;
    hst_array_each (peer, &fleet->members) {
        if (are_peers(member, *peer)) {
            peers++;
            working += (*peer)->has_steady_work && (*peer)->busy_ns >= deadline_ns &&
                       (*peer)->start_ns < member->end_ns;
        }
    }
    return working * 2 > peers;
}

bool hst_find_silent(struct hst_fleet *fleet)
{
    int64_t latest_ns = INT64_MIN; /* So that only those that end early are held against all. */
    hst_array_each (each, &fleet->members)
        latest_ns = HST_MAX(latest_ns, (*each)->end_ns);
    hst_array_each (each, &fleet->members) {
        const struct hst_member *member = *each;
        struct hst_suspect suspect = {member, HST_SILENT, .since_ns = member->end_ns};
        if (!member->last_run) /* It appeared between two scans. */
            continue;
        if (deadline_of(member) >= latest_ns || !is_silent(fleet, member)) {
            if (!is_idle(fleet, member))
                continue;
            suspect.finding = HST_IDLE;
            suspect.since_ns = idle_since(fleet, member);
        }
        if (!hst_array_push(&fleet->suspects, suspect))
            return false;
    }
    return true;
}
