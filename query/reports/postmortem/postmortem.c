/* Choosing the death, and gathering its last periods. */
#include "query/reports/postmortem/inquest.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"

#include <math.h>

#define NEAR_NS (10 * HST_MINUTE)

static const struct hst_column columns[] = {
    {"section",
     .help = "run, ending, open_span, mover, failure, slowest, incident, recovered or lost"},
    {"name", .help = "of the fact, or of the series"},
    {"labels", .help = "of the series"},
    {"detail", .help = "a fact in words; what of a mover is compared; an incident's cause"},
    {"value", .help = "a fact's number; a mover in the last periods; a count of failures"},
    {"before", .help = "a mover in the periods before"},
    {"history", .help = "a mover in each period, oldest first"},
    {"time", HST_TIME, .help = "of the fact, or when the call ended"},
    {"duration_ns", .help = "of the call"},
    {"age_ns", .help = "of an open span, when the process was last alive"},
    {"id", .help = "of the call or span"},
    {"outcome", .help = "of the call"},
    {"thread", .help = "of an open span"},
    {"thread_name", .help = "as the kernel had it, or the track's"},
    {"depth", .help = "the spans open around it; missing if it may end on another thread"},
    {0},
};

static bool ended_badly(const struct hst_task *task, const struct hst_stored_run *stored)
{
    enum hst_run_state state = hst_state_now(task, stored);
    return state == HST_DIED || state == HST_UNKNOWN || stored->run.ending.exit_status.value;
}

/* The run that `hindstat run` made of the same process, or the other way round. */
static const struct hst_stored_run *twin_of(const struct hst_task *task,
                                            const struct hst_stored_run *stored)
{
    const struct hst_run *run = &stored->run;
    hst_array_each (other, &task->catalog.runs)
        if ((*other)->run.from_outside != run->from_outside && (*other)->run.pid == run->pid &&
            strcmp((*other)->run.node, run->node) == 0 &&
            (*other)->run.start_ns <= stored->end_ns && run->start_ns <= (*other)->end_ns)
            return *other;
    return NULL;
}

/* Lower is better. A watcher that only saw its own child end says less than that child's run. */
static hst_int128 distance_of(const struct hst_stored_run *stored, struct hst_optional at)
{
    hst_int128 end_ns = stored->end_ns;
    if (stored->run.from_outside) /* What ended before it started was no child of its own. */
        end_ns = HST_MAX(end_ns - HST_SECOND, (hst_int128)stored->run.start_ns);
    return !at.present ? -end_ns : end_ns > at.value ? end_ns - at.value : at.value - end_ns;
}

static const struct hst_stored_run *choose_death(struct hst_task *task, struct hst_optional at)
{
    const struct hst_stored_run *best = NULL;
    size_t deaths = 0;
    hst_array_each (stored, &task->catalog.runs) {
        if (!ended_badly(task, *stored) || !hst_run_passes(task, *stored) ||
            !hst_filter_holds_time(&task->filter, (*stored)->end_ns) ||
            !hst_filter_matches_name(&task->filter, (*stored)->run.program))
            continue;
        const struct hst_stored_run *twin =
            (*stored)->run.from_outside ? twin_of(task, *stored) : NULL;
        if (twin && ended_badly(task, twin) && hst_run_passes(task, twin))
            continue;
        deaths++;
        if (!best || distance_of(*stored, at) < distance_of(best, at))
            best = *stored;
    }
    double after_ns = best && at.present ? (double)hst_subtract(best->end_ns, at.value) : 0;
    if (fabs(after_ns) > (double)NEAR_NS)
        hst_note(task, "warning: no death is near that time; this one is %s %s",
                 hst_format_duration(fabs(after_ns)).text, after_ns > 0 ? "later" : "earlier");
    if (deaths > 1)
        hst_note(task,
                 "this is the %s of %zu deaths; `hindstat runs` lists them, and --at or "
                 "--where run=ID chooses",
                 at.present ? "nearest" : "latest", deaths);
    return best;
}

static void gather_ending(struct hst_inquest *inquest)
{
    struct hst_ending *ending = &inquest->ending;
    const struct hst_stored_run *twin = twin_of(inquest->task, inquest->stored);
    *ending = inquest->stored->run.ending;
    if (twin && !ending->signal.present && !ending->exit_status.present) {
        ending->signal = twin->run.ending.signal;
        ending->exit_status = twin->run.ending.exit_status;
    }
    if (twin && !ending->oom_kills.present)
        ending->oom_kills = twin->run.ending.oom_kills;
}

static int gather_periods(struct hst_inquest *inquest)
{
    struct hst_task *task = inquest->task;
    int rc = hst_catalog_last_periods(&task->catalog, inquest->stored, HST_PERIODS_COMPARED,
                                      &inquest->periods, &task->err);
    size_t count = inquest->periods.count;
    if (rc == 0 && !count && inquest->stored->last_period)
        hst_note(task, "warning: this run's last periods are no longer kept, so its open spans and "
                       "last calls are not known");
    /* The very last period may be a moment long, so where there are enough, it is not alone. */
    inquest->recent = count > 3 ? 2 : HST_MIN(count, 1);
    inquest->filter.since_ns = INT64_MAX;
    hst_array_each (period, &inquest->periods)
        inquest->filter.since_ns = HST_MIN(inquest->filter.since_ns, period->start_ns);
    for (enum hst_series_type type = 0; rc == 0 && type <= HST_OP; type++) {
        struct hst_scan_request request = {type, &inquest->filter, .with_histograms = true};
        rc = hst_scan(&task->catalog, &request, &inquest->scans[type], &task->err);
    }
    return rc;
}

/* A run whose end never reached the store still has its memory in its last period. */
static void gather_memory(struct hst_inquest *inquest, const char *gauge,
                          struct hst_optional *bytes)
{
    hst_array_each (cell, &inquest->scans[HST_GAUGE].cells) {
        double last = (*cell)->gauge->last;
        if (!bytes->present && strcmp((*cell)->name, gauge) == 0 &&
            hst_periods_back(inquest, *cell) == 0 && last > 0 && last < 0x1p63)
            *bytes = hst_present((int64_t)last);
    }
}

static int inquire(struct hst_inquest *inquest)
{
    /* Movers come last, since they take the cells out of time order. */
    static int (*const steps[])(struct hst_inquest *) = {
        hst_inquire_open_spans, hst_inquire_calls,  hst_inquire_incidents,
        hst_inquire_losses,     hst_inquire_movers,
    };
    int rc = gather_periods(inquest);
    if (rc < 0)
        return rc;
    gather_ending(inquest);
    gather_memory(inquest, "process.rss_bytes", &inquest->ending.rss_bytes);
    gather_memory(inquest, "cgroup.memory_bytes", &inquest->ending.cgroup_bytes);
    gather_memory(inquest, "cgroup.memory_limit_bytes", &inquest->ending.cgroup_limit_bytes);
    hst_inquire_run(inquest);
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(steps); i++)
        rc = steps[i](inquest);
    for (size_t i = 0; rc == 0 && i < HST_SECTIONS; i++)
        rc = hst_result_status(&inquest->sections[i], &inquest->task->err);
    return rc;
}

static int run(struct hst_task *task)
{
    struct hst_optional at = {.present = hst_option_value(task, "at") != NULL};
    int rc = hst_option_time(task, "at", &at.value);
    if (rc < 0 || (rc = hst_open_stores(task)) < 0)
        return rc;
    hst_note_conditions_on_series(task);
    hst_result_add_columns(&task->result, columns);
    struct hst_inquest inquest = {.task = task, .stored = choose_death(task, at)};
    if (!inquest.stored)
        return hst_explain_no_data(task, "run that died or failed");

    struct hst_condition this_run = {.key = "run", .value = inquest.stored->run.id};
    inquest.filter = (struct hst_filter){.conditions = {&this_run, 1, 1}, .until_ns = INT64_MAX};
    rc = inquire(&inquest);
    if (rc == 0 && (task->format == HST_TABLE || task->format == HST_MARKDOWN))
        rc = hst_show_inquest(&inquest);
    else if (rc == 0)
        hst_flatten_inquest(&inquest);
    hst_array_free(&inquest.periods);
    for (size_t i = 0; i < HST_LENGTH(inquest.scans); i++)
        hst_scan_free(&inquest.scans[i]);
    for (size_t i = 0; i < HST_SECTIONS; i++)
        hst_result_free(&inquest.sections[i]);
    return rc;
}

static const struct hst_option options[] = {
    {"at", "TIME", "the death that is nearest to it, in place of the latest", 0},
    {0},
};

const struct hst_command hst_command_postmortem = {
    .name = "postmortem",
    .summary = "What a process was doing when it died",
    .description = "One screen on the latest run that died, fell silent, or exited with an error.\n"
                   "Patterns are matched against the program. CSV and JSON have the same facts in\n"
                   "one table.",
    .examples = "postmortem\n"
                "postmortem --at 03:12 --where node=gpu42\n"
                "postmortem --where pid=4711 -o ticket.md\n",
    .takes = HST_LISTS,
    .keys = hst_run_keys,
    .options = options,
    .columns = columns,
    .run = run,
};
