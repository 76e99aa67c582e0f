/*
 * Starting and stopping runs, and carrying the recorder across fork and exit.
 *
 * (1) The control mutex orders starts and stops. Fork never waits for it: the child gets a new one,
 *     and takes what it needs to know from state that the live lock guards.
 * (2) A forked child starts its own run when it first records, so fork and exec costs nothing.
 * (3) A run that an adapter started gives way to the program's hst_start. It goes on if the
 *     settings are the same, and otherwise ends.
 */
#include "recorder/control/control.h"

#include "recorder/activity/drains.h"
#include "recorder/base/last_error.h"
#include "recorder/control/services.h"
#include "recorder/flusher/flusher.h"
#include "recorder/flusher/gate.h"
#include "recorder/flusher/hooks.h"
#include "recorder/recovery/recovery.h"
#include "store/file/connection.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum state { OFF, DISABLED, RUNNING, FORKED };

static pthread_mutex_t control_mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread bool is_in_control __attribute__((tls_model("initial-exec")));
static enum state state;
static struct hst_run_plan plan; /* Of the latest run. It changes only while none is on. */
static pthread_t flusher_thread;
static pid_t owner_pid;
static bool avoids_sqlite;
static bool is_adapters_run;

/* Only its note leads to the table, so a static link would leave both out. */
__attribute__((used)) static const void *const linked_services = &hst_services;

/* Of the fork that is under way, which holds the live lock unless it could not get it. */
static __thread struct {
    bool has_lock, store_was_clear;
} this_fork __attribute__((tls_model("initial-exec")));

/* Returns the cancellation state to restore, or -1 if this thread must not wait for the mutex. */
static int enter_control(void)
{
    if (is_in_control || hst_is_flusher || hst_live_is_held())
        return -1;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_in_control = true;
    pthread_mutex_lock(&control_mutex);
    return cancel_state;
}

static void leave_control(int cancel_state)
{
    pthread_mutex_unlock(&control_mutex);
    is_in_control = false;
    pthread_setcancelstate(cancel_state, NULL);
}

static int fail_in_hook(struct hst_error *err)
{
    return hst_fail(err, HST_ESTATE, "a hook cannot start, flush, reset or stop the recorder");
}

static int launch(uint64_t *ticket, struct hst_error *err)
{
    plan.avoids_sqlite = avoids_sqlite;
    owner_pid = getpid();
    int rc = hst_flusher_start(&plan, &flusher_thread, ticket, err);
    if (rc < 0)
        hst_flusher_stop_recording();
    HST_SET(state, rc < 0 ? OFF : RUNNING);
    return rc;
}

static void start_in_child(void)
{
    int cancel_state = enter_control();
    if (cancel_state < 0)
        return;
    struct hst_error err;
    uint64_t ticket;
    plan.must_open = false;
    if (state == FORKED && launch(&ticket, &err) < 0)
        hst_keep_error(&err);
    leave_control(cancel_state);
}

static void before_fork(void)
{
    int saved_errno = errno;
    this_fork.store_was_clear = hst_gate_before_fork(hst_flusher_close_store);
    this_fork.has_lock = hst_live_lock();
    errno = saved_errno;
}

static void after_fork_in_parent(void)
{
    if (this_fork.has_lock)
        hst_live_unlock();
    hst_gate_after_fork_in_parent();
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    bool was_recording = hst_private_recording && !plan.watched_pid;
    control_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    avoids_sqlite |= !this_fork.store_was_clear || hst_sqlite_is_held_in_child();
    state = was_recording ? FORKED : state == DISABLED ? DISABLED : OFF;
    hst_gate_after_fork_in_child();
    hst_mailbox_reset_in_child();
    hst_hooks_reset_in_child();
    hst_flusher_forget_in_child();
    hst_live_reset_in_child(was_recording ? start_in_child : NULL);
    if (this_fork.has_lock)
        hst_live_unlock();
    errno = saved_errno;
}

/* Waits for the flusher's thread if it is done. One that is stuck ends by itself later. */
static void part_from_flusher(void)
{
    if (hst_mailbox_is_closed()) {
        pthread_join(flusher_thread, NULL);
    } else {
        hst_flusher_stop_recording();
        pthread_detach(flusher_thread);
    }
    HST_SET(state, OFF);
}

static int end_run(struct hst_optional wait_status, struct hst_error *err)
{
    hst_adapters_drain();
    hst_flusher_note_stop(wait_status);
    int rc = hst_mailbox_wait(hst_mailbox_ask(HST_REQUEST_STOP), true, err);
    part_from_flusher();
    return rc;
}

static int stop(struct hst_optional wait_status, struct hst_error *err)
{
    int cancel_state = enter_control();
    if (cancel_state < 0)
        return fail_in_hook(err);
    int rc = 0;
    if (state == RUNNING)
        rc = end_run(wait_status, err);
    else if (state == FORKED)
        hst_flusher_stop_recording();
    HST_SET(state, OFF);
    leave_control(cancel_state);
    return rc;
}

static void stop_at_exit(int status, void *unused)
{
    (void)unused;
    if (owner_pid != getpid())
        return;
    struct hst_error ignored;
    struct hst_optional wait_status = hst_present((status & 0xff) << 8);
    hst_flusher_note_stop(wait_status); /* For recovery, if this thread cannot wait. */
    stop(wait_status, &ignored);
}

static int register_handlers(struct hst_error *err)
{
    static bool has_fork_handlers;
    static bool has_exit_handler;
    if (!has_fork_handlers)
        has_fork_handlers =
            pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
    if (!has_exit_handler)
        has_exit_handler = on_exit(stop_at_exit, NULL) == 0;
    return has_fork_handlers && has_exit_handler ? 0 : hst_fail_memory(err);
}

int hst_control_share_sqlite(struct hst_error *err)
{
    if (avoids_sqlite)
        return hst_fail(err, HST_EACCESS,
                        "this process was forked while its parent was inside SQLite, so it "
                        "cannot use SQLite");
    int cancel_state = enter_control();
    if (cancel_state < 0) /* A recorder is at work, so the handlers are there. */
        return 0;
    int rc = register_handlers(err);
    leave_control(cancel_state);
    return rc;
}

static int make_way_for_run(struct hst_error *err)
{
    if (state == RUNNING)
        return hst_fail(err, HST_ESTATE, "the recorder is already running");
    if (!hst_mailbox_is_closed())
        return hst_fail(err, HST_EBUSY,
                        "the last run's flusher is still stuck in a hook or on the disk");
    hst_flusher_stop_recording();
    HST_SET(state, OFF);
    return register_handlers(err);
}

static int start_planned_run(struct hst_error *err)
{
    uint64_t ticket;
    plan.must_open = true;
    int rc = launch(&ticket, err);
    if (rc < 0 || hst_mailbox_wait(ticket, true, err) == 0 || !hst_mailbox_is_closed())
        return rc;
    part_from_flusher();
    return hst_error_code(err);
}

/* `db`, if not NULL, overrules all other settings. */
static int load_config(const struct hst_options *options, const char *db, struct hst_config *config,
                       struct hst_error *err)
{
    config->enabled = false;
    int rc = hst_config_is_switched_off() ? 0 : hst_config_load(options, NULL, config, err);
    if (rc < 0 || !config->enabled)
        return rc;
    if (db)
        snprintf(config->db, sizeof(config->db), "%s", db);
    return hst_config_resolve_store(config, err);
}

static int start(const struct hst_options *options, const char *db, struct hst_error *err)
{
    int rc = make_way_for_run(err);
    if (rc < 0)
        return rc;
    is_adapters_run = false;
    plan.watched_pid = 0;
    plan.target = (struct hst_target_names){0};
    plan.program = NULL;
    if ((rc = load_config(options, db, &plan.config, err)) < 0)
        return rc;
    if (plan.config.enabled)
        return start_planned_run(err);
    HST_SET(state, DISABLED);
    return 0;
}

/* See (3). */
static int take_over_run(const struct hst_options *options, struct hst_error *err)
{
    struct hst_config *wanted = calloc(1, sizeof(*wanted));
    int rc = wanted ? load_config(options, NULL, wanted, err) : hst_fail_memory(err);
    bool goes_on = rc == 0 && hst_config_is_same(wanted, &plan.config);
    free(wanted);
    if (rc < 0)
        return rc;
    is_adapters_run = false;
    if (goes_on)
        return 0;
    end_run((struct hst_optional){0}, err); /* What it cannot commit waits for recovery. */
    return start(options, NULL, err);
}

int hst_start(const struct hst_options *options)
{
    struct hst_error err;
    int cancel_state = enter_control();
    int rc = cancel_state < 0                      ? fail_in_hook(&err)
             : state == RUNNING && is_adapters_run ? take_over_run(options, &err)
                                                   : start(options, NULL, &err);
    if (cancel_state >= 0)
        leave_control(cancel_state);
    return rc < 0 ? hst_keep_error(&err) : 0;
}

bool hst_start_for_adapter(void)
{
    struct hst_error ignored;
    int cancel_state = enter_control();
    if (cancel_state < 0)
        return HST_GET(hst_private_recording);
    if (state == OFF)
        is_adapters_run = start(NULL, secure_getenv(HST_WATCHED_VARIABLE), &ignored) == 0;
    bool is_recording = state == RUNNING || state == FORKED;
    leave_control(cancel_state);
    return is_recording;
}

int hst_stop(void)
{
    struct hst_error err;
    return stop((struct hst_optional){0}, &err) < 0 ? hst_keep_error(&err) : 0;
}

static int request(enum hst_request kind)
{
    struct hst_error err;
    enum state now = HST_GET(state);
    int rc = 0;
    if (now == RUNNING)
        hst_adapters_drain();
    if (hst_is_flusher)
        rc = fail_in_hook(&err);
    else if (now == OFF)
        rc = hst_fail(&err, HST_ESTATE, "the recorder is not running");
    else if (now == RUNNING && (rc = hst_mailbox_wait(hst_mailbox_ask(kind), false, &err)) < 0)
        hst_error_prefix(&err, "not committed yet, but kept for another try");
    return rc < 0 ? hst_keep_error(&err) : 0;
}

int hst_flush(void)
{
    return request(HST_REQUEST_FLUSH);
}

int hst_reset(void)
{
    return request(HST_REQUEST_RESET);
}

int hst_watch_start(const struct hst_config *config, pid_t child,
                    const struct hst_target_names *target, const char *program,
                    struct hst_error *err)
{
    int cancel_state = enter_control();
    int rc = make_way_for_run(err);
    if (rc == 0) {
        plan.config = *config;
        plan.watched_pid = child;
        plan.target = target ? *target : (struct hst_target_names){0};
        plan.program = program;
        rc = start_planned_run(err);
    }
    leave_control(cancel_state);
    return rc;
}

int hst_watch_stop(struct hst_optional wait_status, struct hst_error *err)
{
    return stop(wait_status, err);
}

int hst_child_ended(int pid, int wait_status)
{
    struct hst_error err;
    struct hst_config *config = malloc(sizeof(*config));
    int rc = config ? 0 : hst_fail_memory(&err);
    bool is_recording = false;
    if (config && hst_live_lock()) {
        if ((is_recording = hst_live.config != NULL))
            *config = *hst_live.config;
        hst_live_unlock();
    }
    if (config && !is_recording)
        rc = hst_config_load(NULL, NULL, config, &err);
    if (rc == 0)
        rc = hst_note_child_ended(config->live_dir, pid, wait_status, &err);
    free(config);
    return rc < 0 ? hst_keep_error(&err) : 0;
}
