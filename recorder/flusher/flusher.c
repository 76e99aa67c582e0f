/* The life of a flusher: its segment, its thread, and its end. */
#include "recorder/flusher/flusher.h"

#include "recorder/activity/switches.h"
#include "recorder/base/proc.h"
#include "recorder/flusher/gate.h"
#include "recorder/flusher/hooks.h"
#include "recorder/live/clock.h"
#include "recorder/recovery/recovery.h"
#include "store/base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Set under the live lock; cleared under the gate too, so either keeps it from being freed. */
static struct hst_flusher *current;
/* Kept reachable, since what a thread of another process was changing cannot be freed. */
static struct hst_flusher *inherited;

static int describe_run(const struct hst_flusher *flusher, struct hst_segment_facts *facts,
                        struct hst_error *err)
{
    const struct hst_run_plan *plan = &flusher->plan;
    const struct hst_config *config = &plan->config;
    hst_random_id(facts->run_id);
    hst_process_identify(0, &facts->owner);
    facts->pid = plan->watched_pid ? plan->watched_pid : facts->owner.pid;
    facts->from_outside = plan->watched_pid != 0;
    facts->period_ns = config->period_ns;
    facts->incident_before_ns = config->incident_before_ns;
    facts->incident_after_ns = config->incident_after_ns;
    facts->incident_gap_ns = config->incident_gap_ns;
    facts->clock_multiplier = hst_clock_multiplier;
    if (config->trace != HST_TRACE_OFF)
        facts->ring_slots = (uint32_t)((size_t)config->ring_bytes / sizeof(struct hst_ring_slot));
    facts->keeps_all_spans = config->trace == HST_TRACE_ALL;
    facts->store_folder = hst_store_folder_identity(config->db);
    memcpy(facts->node, config->node, sizeof(facts->node));
    memcpy(facts->store_path, config->db, sizeof(facts->store_path));
    memcpy(facts->oom_file, flusher->cgroup.oom_file, sizeof(facts->oom_file));
    if (plan->program)
        hst_utf8_copy(facts->program, sizeof(facts->program), plan->program);
    else
        hst_program_name(program_invocation_name, facts->program, sizeof(facts->program));

    struct hst_buffer labels = {0};
    hst_labels_add_json(&labels, &config->labels);
    hst_utf8_copy(facts->labels, sizeof(facts->labels), hst_buffer_text(&labels));
    int rc = labels.failed ? hst_fail_memory(err)
             : labels.size >= sizeof(facts->labels)
                 ? hst_fail(err, HST_EINVAL, "the run's labels are too long")
                 : 0;
    hst_buffer_free(&labels);
    return rc;
}

/* The file is made under the lock, so that a fork never inherits a descriptor it does not know. */
static int start_recording(struct hst_flusher *flusher, struct hst_error *err)
{
    const struct hst_config *config = &flusher->plan.config;
    struct hst_segment_facts *facts = calloc(1, sizeof(*facts));
    int rc = facts ? describe_run(flusher, facts, err) : hst_fail_memory(err);
    if (rc == 0) {
        const char *live_dir =
            hst_recovery_is_backed_up(config->live_dir, config->db) ? NULL : config->live_dir;
        hst_live_lock();
        rc = hst_segment_create(live_dir, facts, &flusher->segment, err);
        if (rc == 0) {
            HST_RELEASE(current, flusher);
            hst_switches_begin_run(flusher->segment->header, config);
            hst_live_switch(flusher->segment, config);
        }
        hst_live_unlock();
    }
    free(facts);
    return rc;
}

/* A child that is forked meanwhile must not find a store that is half freed. */
static void close_store(struct hst_flusher *flusher)
{
    hst_store_close(__atomic_exchange_n(&flusher->store, NULL, __ATOMIC_ACQ_REL));
}

/* A segment that is kept is left for recovery. */
static void end_recording(struct hst_flusher *flusher, bool keeps_segment)
{
    hst_gate_enter();
    close_store(flusher);
    hst_live_lock();
    hst_live_switch(NULL, NULL);
    HST_RELEASE(current, NULL);
    if (!keeps_segment)
        hst_segment_unlink(flusher->segment);
    hst_segment_close_file(flusher->segment);
    hst_segment_unuse(flusher->segment);
    hst_live_unlock();
    hst_gate_leave();

    hst_collectors_end_run();
    hst_figures_release(&flusher->figures);
    hst_harvest_free(&flusher->harvest);
    hst_snapshot_free(&flusher->building);
    hst_snapshot_free(&flusher->sealed);
}

/* Registers the run, and recovers those that died. Fails only if the store will never do. */
static int open_store(struct hst_flusher *flusher)
{
    int64_t deadline_ns = hst_monotonic_ns() + HST_SECOND;
    int rc = hst_flusher_seal(flusher);
    while (rc == 0 && (rc = hst_flusher_commit(flusher)) == HST_EBUSY &&
           hst_monotonic_ns() < deadline_ns)
        rc = 0;
    while (rc == 0 && hst_flusher_recover_others(flusher) == HST_EBUSY &&
           hst_monotonic_ns() < deadline_ns) {
    }
    return flusher->plan.must_open && !flusher->plan.avoids_sqlite &&
                   (rc == HST_EACCESS || rc == HST_EFORMAT)
               ? rc
               : 0;
}

static void *run_flusher(void *argument)
{
    struct hst_flusher *flusher = argument;
    hst_is_flusher = true;
    prctl(PR_SET_NAME, "hindstat-flush");
    hst_harvest_start(&flusher->harvest, hst_segment_view(flusher->segment), HST_OWNER_SELF, 0, 0);
    hst_flusher_open_sources(flusher);

    int rc = open_store(flusher);
    bool has_opened = rc == 0;
    if (has_opened) {
        hst_mailbox_answer(flusher->taken_ticket);
        rc = hst_flusher_loop(flusher);
    }
    struct hst_error failure = flusher->failure;
    bool keeps_segment = has_opened && rc < 0;
    if (keeps_segment)
        hst_error_prefix(&failure, flusher->segment->lock_fd >= 0 && !flusher->segment->has_vanished
                                       ? "the end of the run waits for `hindstat recover`"
                                       : "the end of the run is lost");
    if (keeps_segment &&
        HST_GET(hst_private_recording)) /* Their last totals belong in what is recovered. */
        hst_hooks_run_before_snapshot();
    end_recording(flusher, keeps_segment);
    free(flusher);
    hst_mailbox_close(rc < 0 ? &failure : NULL);
    return NULL;
}

static int start_thread(struct hst_flusher *flusher, pthread_t *thread, struct hst_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int rc =
        pthread_create(thread, NULL, run_flusher, flusher)
            ? hst_fail(err, HST_ENOMEM,
                       "cannot start the flusher thread: out of memory, or at the limit of threads")
            : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc;
}

int hst_flusher_start(const struct hst_run_plan *plan, pthread_t *thread, uint64_t *ticket,
                      struct hst_error *err)
{
    struct hst_flusher *flusher = calloc(1, sizeof(*flusher));
    if (!flusher)
        return hst_fail_memory(err);
    flusher->plan = *plan;
    char membership[4096];
    hst_proc_read(plan->target.pids ? plan->watched_pid : 0, "cgroup", membership,
                  sizeof(membership));
    if (plan->target.cpus || plan->target.cgroup)
        membership[0] = '\0';
    hst_cgroup_find(membership, "/sys/fs/cgroup", &flusher->cgroup);
    const char *watched_store = secure_getenv(HST_WATCHED_VARIABLE);
    flusher->leaves_totals_to_watcher =
        watched_store && !hst_plan_attaches(plan) && strcmp(watched_store, plan->config.db) == 0;
    hst_clock_calibrate();

    int rc = start_recording(flusher, err);
    if (rc == 0) {
        *ticket = flusher->taken_ticket = hst_mailbox_open();
        if ((rc = start_thread(flusher, thread, err)) < 0) {
            end_recording(flusher, false);
            hst_mailbox_close(err);
        }
    }
    if (rc < 0)
        free(flusher);
    return rc;
}

void hst_flusher_note_stop(struct hst_optional wait_status)
{
    if (!hst_live_lock())
        return;
    if (current) {
        struct hst_segment_header *header = current->segment->header;
        if (wait_status.present)
            HST_SET(header->wait_status, (uint32_t)wait_status.value + 1);
        HST_SET(header->was_stopped, 1);
    }
    hst_live_unlock();
}

void hst_flusher_stop_recording(void)
{
    if (hst_live_lock()) {
        hst_live_switch(NULL, NULL);
        hst_live_unlock();
    }
}

void hst_flusher_close_store(void)
{
    struct hst_flusher *flusher = HST_ACQUIRE(current);
    if (flusher)
        close_store(flusher);
}

void hst_flusher_forget_in_child(void)
{
    if (!current)
        return;
    hst_store_forget_in_child(current->store);
    hst_segment_close_file(current->segment);
    hst_segment_unuse(current->segment);
    current->inherited = inherited;
    inherited = current;
    current = NULL;
}
