/* The flusher's use of the store. All of it happens inside the gate, and waits only briefly. */
#include "recorder/flusher/flusher.h"

#include "recorder/flusher/gate.h"
#include "recorder/live/registry.h"
#include "recorder/recovery/recovery.h"

#include <unistd.h>

/* Short, since no ring is drained and no fork proceeds meanwhile. The loop tries again. */
#define LOCK_WAIT_NS (5 * HST_MS)

static int open_writer(struct hst_flusher *flusher)
{
    const struct hst_config *config = &flusher->plan.config;
    if (flusher->plan.avoids_sqlite)
        return hst_fail(&flusher->failure, HST_EACCESS,
                        "this process was forked while its parent was inside SQLite, so it "
                        "cannot use SQLite");
    struct hst_writer_options options = {.create = true, .max_bytes = config->max_bytes};
    return flusher->store
               ? 0
               : hst_store_open_writer(config->db, &options, &flusher->store, &flusher->failure);
}

/* For a store that was deleted or replaced, and so lacks what earlier snapshots declared. */
static int make_self_contained(struct hst_flusher *flusher)
{
    struct hst_snapshot *snapshot = &flusher->sealed;
    if (hst_harvest_declare(&flusher->harvest, true, snapshot) < 0 ||
        hst_collectors_declare(true, snapshot) < 0)
        return hst_fail_memory(&flusher->failure);
    snapshot->self_contained = true;
    return 0;
}

static int write_sealed(struct hst_flusher *flusher)
{
    struct hst_error *err = &flusher->failure;
    int rc = open_writer(flusher);
    if (rc < 0 || (rc = hst_store_begin(flusher->store, LOCK_WAIT_NS, err)) < 0)
        return rc;
    flusher->segment->header->store = *hst_store_identity(flusher->store);
    rc = hst_store_add(flusher->store, &flusher->sealed, err);
    if (rc == HST_ESTATE && (rc = make_self_contained(flusher)) == 0)
        rc = hst_store_add(flusher->store, &flusher->sealed, err);
    if (rc == 0 && (rc = hst_upkeep_check(flusher->store, hst_wall_ns(), err)) >= 0) {
        flusher->upkeep = (enum hst_upkeep_state)rc;
        rc = 0;
    }
    /* After a run's end, a plain copy of the file is whole. */
    if (flusher->sealed.run.state != HST_RUNNING)
        hst_store_want_checkpoint(flusher->store);
    return hst_store_end(flusher->store, rc, err);
}

static void finish_commit(struct hst_flusher *flusher)
{
    bool is_last = flusher->sealed.run.state != HST_RUNNING;
    if (!is_last) {
        hst_harvest_committed(&flusher->harvest);
        if (flusher->sealed.ended_series.count)
            hst_registry_free_ended(flusher->harvest.period);
        hst_mailbox_answer(flusher->sealed_ticket);
    }
    flusher->commits++;
    flusher->committed_ns = hst_monotonic_ns();
    flusher->failing_since_ns = 0;
    flusher->has_sealed = false;
    hst_snapshot_free(&flusher->sealed);
}

int hst_flusher_commit(struct hst_flusher *flusher)
{
    int64_t start_ns = hst_monotonic_ns();
    hst_gate_enter();
    int rc = write_sealed(flusher);
    hst_gate_leave();
    flusher->commit_ns += hst_monotonic_ns() - start_ns;
    if (rc == 0) {
        finish_commit(flusher);
        return 0;
    }
    if (!flusher->failing_since_ns)
        flusher->failing_since_ns = start_ns;
    hst_tally(flusher->segment, HST_TALLY_FAILED_COMMITS, rc != HST_EBUSY);
    hst_mailbox_report_failure(&flusher->failure);
    return rc;
}

int hst_flusher_keep_up(struct hst_flusher *flusher)
{
    struct hst_error *err = &flusher->failure;
    hst_gate_enter();
    int rc = open_writer(flusher);
    if (rc == 0 && (rc = hst_store_begin(flusher->store, LOCK_WAIT_NS, err)) == 0) {
        int state = hst_upkeep_step(flusher->store,
                                    &(struct hst_upkeep_options){.now_ns = hst_wall_ns()}, err);
        if ((rc = hst_store_end(flusher->store, HST_MIN(state, 0), err)) == 0)
            flusher->upkeep = (enum hst_upkeep_state)state;
    }
    hst_gate_leave();
    hst_tally(flusher->segment, HST_TALLY_FAILED_COMMITS, rc < 0 && rc != HST_EBUSY);
    return rc;
}

static int recover_one(struct hst_found_segment *segment, void *context)
{
    struct hst_flusher *flusher = context;
    const char *path = flusher->plan.config.db;
    if (!hst_segment_awaits(segment, path, &flusher->segment->header->store))
        return 0;
    hst_gate_enter();
    int rc = open_writer(flusher);
    if (rc == 0)
        rc = hst_recover_segment(segment, flusher->store, LOCK_WAIT_NS, NULL, &flusher->failure);
    hst_gate_leave();
    return rc == HST_EBUSY ? rc : 0; /* One that cannot be stored must not hold up the others. */
}

int hst_flusher_recover_others(struct hst_flusher *flusher)
{
    const struct hst_config *config = &flusher->plan.config;
    struct hst_live_dir dir;
    struct hst_error ignored;
    if (hst_live_dir_open(config->live_dir, geteuid(), false, &dir, &ignored) < 0)
        return 0;
    int rc = hst_live_dir_each(&dir, recover_one, flusher);
    flusher->has_recovered |= rc == 0;
    hst_recovery_prune(&dir, config->db);
    hst_live_dir_close(&dir);
    return rc;
}
