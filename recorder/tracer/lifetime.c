/*
 * Opening and closing tracers, and carrying them across fork and exit.
 *
 * (1) A fork takes none of these mutexes, whose holder may be waiting for the store. The list
 *     changes by single stores, so a child finds it whole. The child never uses what it inherits.
 * (2) At exit the traces end after the program's own handlers and destructors, which may still
 *     trace. Nothing is freed then, since other threads may be running.
 */
#include "recorder/tracer/tracer.h"

#include "recorder/base/last_error.h"
#include "recorder/control/control.h"
#include "recorder/tracer/claim.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define DEFAULT_PERIOD_NS (10 * HST_SECOND)

/* These mutexes check for errors, so that an exit from a signal handler does not hang on them. */
static pthread_mutex_t list_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct hst_tracer *tracers;
static struct hst_optional exit_status;

struct hst_tracer hst_disabled_tracer = {.is_disabled = true};

int hst_tracer_enter(struct hst_tracer *tracer)
{
    struct hst_error err;
    if (!tracer || tracer->is_disabled)
        return tracer ? 0 : HST_EINVAL;
    if (tracer->is_inherited)
        hst_error_set(&err, HST_ESTATE, "the trace belongs to the parent of this forked process");
    else if (pthread_mutex_lock(&tracer->mutex) != 0)
        hst_error_set(&err, HST_ESTATE, "the tracer was called from inside one of its own calls");
    else
        return hst_tracer_status(tracer, &err) < 0 ? hst_tracer_leave(tracer, -1, &err) : 1;
    return hst_keep_error(&err);
}

int hst_tracer_leave(struct hst_tracer *tracer, int rc, const struct hst_error *err)
{
    pthread_mutex_unlock(&tracer->mutex);
    return rc < 0 ? hst_keep_error(err) : 0;
}

/* With the mutex held. A run that could not be ended keeps its claim, and is found to have died. */
static int end_trace(struct hst_tracer *tracer, struct hst_optional status, struct hst_error *err)
{
    int rc = hst_tracer_status(tracer, err);
    if (rc == 0)
        rc = hst_tracer_store_end(tracer, status, err);
    if (rc == 0 || rc == HST_ESTATE)
        hst_claim_remove(tracer->store_path, tracer->run.id);
    if (rc < 0)
        hst_error_prefix(err, "the end of the trace is lost");
    hst_error_set(&tracer->end, HST_ESTATE, "the trace has ended");
    tracer->has_ended = true;
    pthread_cond_signal(&tracer->saver.wake);
    return rc;
}

static void release_claim(struct hst_tracer *tracer)
{
    int fd = __atomic_exchange_n(&tracer->claim_fd, -1, __ATOMIC_RELAXED);
    if (fd >= 0)
        close(fd);
}

static void forget_in_child(void)
{
    list_mutex = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    for (struct hst_tracer *tracer = tracers; tracer; tracer = tracer->next) {
        if (!tracer->is_inherited)
            hst_store_forget_in_child(tracer->store);
        tracer->is_inherited = true;
        release_claim(tracer);
    }
}

static void note_exit_status(int status, void *unused)
{
    (void)unused;
    exit_status = hst_present(status & 0xff);
}

__attribute__((destructor)) static void end_traces_at_exit(void)
{
    if (!__atomic_load_n(&tracers, __ATOMIC_ACQUIRE) || pthread_mutex_lock(&list_mutex) != 0)
        return;
    for (struct hst_tracer *tracer = tracers; tracer; tracer = tracer->next) {
        struct hst_error ignored;
        if (tracer->is_inherited || tracer->run.pid != getpid() ||
            pthread_mutex_lock(&tracer->mutex) != 0)
            continue;
        if (tracer->sequence && !tracer->has_ended)
            end_trace(tracer, exit_status, &ignored);
        pthread_mutex_unlock(&tracer->mutex);
        hst_saver_join(tracer);
    }
    pthread_mutex_unlock(&list_mutex);
}

static int enlist(struct hst_tracer *tracer, struct hst_error *err)
{
    static bool has_handlers;
    pthread_mutex_lock(&list_mutex);
    if (!has_handlers)
        has_handlers = on_exit(note_exit_status, NULL) == 0 &&
                       pthread_atfork(NULL, NULL, forget_in_child) == 0;
    int rc = has_handlers ? 0 : hst_fail_memory(err);
    tracer->next = tracers;
    __atomic_store_n(&tracers, tracer, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&list_mutex);
    return rc;
}

static void delist(struct hst_tracer *tracer)
{
    pthread_mutex_lock(&list_mutex);
    for (struct hst_tracer **link = &tracers; *link; link = &(*link)->next) {
        if (*link == tracer) {
            __atomic_store_n(link, tracer->next, __ATOMIC_RELEASE);
            break;
        }
    }
    pthread_mutex_unlock(&list_mutex);
}

static void free_tracer(struct hst_tracer *tracer)
{
    release_claim(tracer);
    delist(tracer);
    hst_saver_join(tracer);
    hst_array_each (track, &tracer->tracks) {
        hst_array_each (span, &(*track)->open)
            free(span->args);
        hst_array_free(&(*track)->open);
    }
    hst_array_free(&tracer->tracks);
    hst_anchors_free(&tracer->by_event);
    hst_anchors_free(&tracer->by_task);
    hst_backlog_free(&tracer->backlog);
    hst_timeline_free(tracer->timeline);
    hst_tracer_clear_outbox(tracer);
    hst_array_free(&tracer->outbox);
    hst_buffer_free(&tracer->scratch);
    hst_arena_free(&tracer->arena);
    free(tracer);
}

static int set_clock(struct hst_tracer *tracer, const struct hst_tracer_options *options,
                     struct hst_error *err)
{
    if (tracer->clock.per_second < 1 || tracer->clock.per_second > HST_TICK_RATE_MAX)
        return hst_fail(err, HST_EINVAL, "a trace has from 1 to 10^12 ticks a second");
    if (options->period_ns > HST_TICK_NS_MAX || options->start_ns > HST_TICK_NS_MAX)
        return hst_fail(err, HST_EINVAL, "period_ns and start_ns must be under 146 years");
    int64_t period_ns = options->period_ns ? (int64_t)options->period_ns : DEFAULT_PERIOD_NS;
    /* Rounded, so that periods and time buckets start at tick 0. */
    tracer->clock.zero_ns = options->start_ns
                                ? (int64_t)options->start_ns
                                : hst_floor_to(hst_floor_to(hst_wall_ns(), HST_SECOND), period_ns);
    tracer->last_tick = hst_last_tick(&tracer->clock);
    tracer->run.period_ns = period_ns;
    tracer->run.start_ns = tracer->clock.zero_ns;
    return 0;
}

static int describe_run(struct hst_tracer *tracer, const char *name, struct hst_config *config,
                        struct hst_error *err)
{
    char frequency[24];
    snprintf(frequency, sizeof(frequency), "%" PRIu64, tracer->clock.per_second);
    if (hst_tracer_check_name(name, "trace", err) < 0 ||
        hst_config_resolve_store(config, err) < 0 ||
        hst_labels_set(&config->labels, "ticks_per_second", frequency, err) < 0)
        return hst_error_code(err);
    hst_labels_add_json(&tracer->scratch, &config->labels);

    struct hst_run *run = &tracer->run;
    hst_random_id(run->id);
    run->pid = getpid();
    run->caller_timed = true;
    run->program = hst_arena_text(&tracer->arena, name);
    run->node = hst_arena_text(&tracer->arena, config->node);
    run->labels = hst_arena_text(&tracer->arena, hst_buffer_text(&tracer->scratch));
    tracer->store_path = hst_arena_text(&tracer->arena, config->db);
    tracer->max_bytes = config->max_bytes;
    return tracer->arena.failed || tracer->scratch.failed ? hst_fail_memory(err) : 0;
}

static int configure(struct hst_tracer *tracer, const char *name,
                     const struct hst_tracer_options *theirs, struct hst_error *err)
{
    struct hst_tracer_options given = {0};
    if ((theirs && hst_copy_sized(&given, sizeof(given), theirs, "hst_tracer_options", err) < 0) ||
        set_clock(tracer, &given, err) < 0)
        return hst_error_code(err);
    struct hst_options shared = {.size = sizeof(shared),
                                 .db = given.db,
                                 .config = given.config,
                                 .node = given.node,
                                 .labels = given.labels};
    struct hst_config *config = malloc(sizeof(*config));
    int rc = config ? hst_config_load(&shared, NULL, config, err) : hst_fail_memory(err);
    tracer->is_disabled = rc == 0 && !config->enabled;
    if (rc == 0 && config->enabled)
        rc = describe_run(tracer, name, config, err);
    free(config);
    return rc;
}

static int claim_and_add_run(struct hst_tracer *tracer, struct hst_error *err)
{
    int rc = tracer->claim_fd < 0
                 ? hst_claim_take(tracer->store_path, tracer->run.id, &tracer->claim_fd, err)
                 : 0;
    return rc < 0 ? rc : hst_tracer_add_outbox(tracer, err);
}

static int start_run(struct hst_tracer *tracer, struct hst_error *err)
{
    if (hst_control_share_sqlite(err) < 0 || enlist(tracer, err) < 0 ||
        hst_timeline_new(hst_tracer_keep_snapshot, tracer, &tracer->timeline, err) < 0 ||
        hst_timeline_start(tracer->timeline, &tracer->run, err) < 0 ||
        hst_timeline_flush(tracer->timeline, err) < 0)
        return hst_error_code(err);
    pthread_mutex_lock(&tracer->mutex);
    int rc = hst_tracer_transact(tracer, claim_and_add_run, true, err);
    hst_tracer_clear_outbox(tracer);
    pthread_mutex_unlock(&tracer->mutex);
    if (rc < 0 && tracer->claim_fd >= 0)
        hst_claim_remove(tracer->store_path, tracer->run.id);
    return rc;
}

hst_tracer *hst_tracer_open(const char *name, uint64_t ticks_per_second,
                            const struct hst_tracer_options *options)
{
    if (hst_config_is_switched_off())
        return &hst_disabled_tracer;
    struct hst_error err;
    struct hst_tracer *tracer = malloc(sizeof(*tracer));
    if (!tracer) {
        (void)hst_fail_memory(&err);
        hst_keep_error(&err);
        return NULL;
    }
    *tracer = (struct hst_tracer){
        .clock.per_second = ticks_per_second,
        .mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
        .claim_fd = -1,
        .saver.wake = PTHREAD_COND_INITIALIZER,
    };
    int rc = configure(tracer, name, options, &err);
    if (rc == 0 && !tracer->is_disabled && (rc = start_run(tracer, &err)) == 0)
        return tracer;
    free_tracer(tracer);
    if (rc < 0)
        hst_keep_error(&err);
    return rc < 0 ? NULL : &hst_disabled_tracer;
}

int hst_tracer_close(hst_tracer *tracer)
{
    if (!tracer || tracer->is_disabled || tracer->is_inherited ||
        pthread_mutex_lock(&tracer->mutex) != 0)
        return 0;
    struct hst_error err;
    int rc = tracer->has_ended ? 0 : end_trace(tracer, (struct hst_optional){0}, &err);
    rc = hst_tracer_leave(tracer, rc, &err);
    free_tracer(tracer);
    return rc;
}

int hst_tracer_flush(hst_tracer *tracer)
{
    struct hst_error err;
    int rc = hst_tracer_enter(tracer);
    return rc <= 0 ? rc : hst_tracer_leave(tracer, hst_tracer_store_all(tracer, &err), &err);
}
