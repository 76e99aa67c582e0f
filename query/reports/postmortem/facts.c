/* The sections of single facts: who it was, how it ended, what was recovered and what was lost. */
#include "query/analysis/grouped.h"
#include "query/output/spelling.h"
#include "query/reports/postmortem/inquest.h"
#include "query/stores/stores.h"

#include <inttypes.h>
#include <signal.h>

static void put_fact(struct hst_result *section, const char *name, const char *detail,
                     struct hst_value value)
{
    static const struct hst_column columns[] = {
        {.name = "name"}, {.name = "detail"}, {.name = "value"}, {.name = "time"}, {0}};
    if (!section->columns.count)
        hst_result_add_columns(section, columns);
    bool is_time = value.style == HST_TIME;
    if (detail || value.kind != HST_VALUE_MISSING)
        hst_put(section, hst_text(name), hst_text(detail), is_time ? HST_MISSING : value,
                is_time ? value : HST_MISSING);
}

static void put_number(struct hst_result *section, const char *name, struct hst_optional number,
                       enum hst_style style)
{
    put_fact(section, name, NULL, hst_styled(hst_maybe(number), style));
}

static const char *signal_name(int64_t number)
{
#define NAMED(signal) [signal] = #signal
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
    return (uint64_t)number < HST_LENGTH(names) && names[number] ? names[number] : "a signal";
}

const char *hst_cause_of(const struct hst_ending *ending, struct hst_arena *arena)
{
    const char *oom =
        ending->oom_kills.value > 0
            ? hst_arena_printf(arena, "; its cgroup counted %" PRId64 " OOM kill%s",
                               ending->oom_kills.value, hst_plural(ending->oom_kills.value))
            : NULL;
    if (ending->signal.present)
        return hst_arena_printf(arena, "killed by %s (%" PRId64 ")%s",
                                signal_name(ending->signal.value), ending->signal.value, oom ?: "");
    if (ending->exit_status.present)
        return hst_arena_printf(arena, "exited with status %" PRId64, ending->exit_status.value);
    return oom ? hst_arena_printf(arena, "no signal is on record%s", oom) : "cause unknown";
}

void hst_inquire_run(struct hst_inquest *inquest)
{
    const struct hst_run *run = &inquest->stored->run;
    struct hst_result *who = &inquest->sections[HST_SECTION_RUN];
    put_fact(who, "program", run->program, HST_MISSING);
    put_fact(who, "node", run->node, HST_MISSING);
    put_number(who, "pid", hst_present(run->pid), HST_PLAIN);
    put_fact(who, "run", run->id, HST_MISSING);
    put_fact(who, "labels", hst_result_labels(who, run->labels).text, HST_MISSING);
    put_fact(who, "state", hst_run_state_names[hst_state_now(inquest->task, inquest->stored)],
             HST_MISSING);
    put_number(who, "start", hst_present(run->start_ns), HST_TIME);
    put_number(who, "last_alive", hst_present(inquest->stored->end_ns), HST_TIME);

    const struct hst_ending *ending = &inquest->ending;
    struct hst_result *how = &inquest->sections[HST_SECTION_ENDING];
    put_fact(how, "cause", hst_cause_of(&inquest->ending, &inquest->task->arena), HST_MISSING);
    put_number(how, "exit_status", ending->exit_status, HST_PLAIN);
    put_number(how, "signal", ending->signal, HST_PLAIN);
    put_number(how, "oom_kills", ending->oom_kills, HST_AMOUNT);
    put_number(how, "rss_bytes", ending->rss_bytes, HST_BYTES);
    put_number(how, "cgroup_bytes", ending->cgroup_bytes, HST_BYTES);
    put_number(how, "cgroup_limit_bytes", ending->cgroup_limit_bytes, HST_BYTES);
}

static void put_recovered(struct hst_inquest *inquest)
{
    struct hst_result *section = &inquest->sections[HST_SECTION_RECOVERED];
    hst_int128 calls = 0;
    int64_t counters = 0;
    hst_array_each (cell, &inquest->scans[HST_OP].cells)
        calls += hst_periods_back(inquest, *cell) == 0 ? hst_op_cell_calls((*cell)->op) : 0;
    hst_array_each (cell, &inquest->scans[HST_COUNTER].cells)
        counters += hst_periods_back(inquest, *cell) == 0 && (*cell)->counter->delta;
    put_number(section, "recovered_at", inquest->ending.recovered_ns, HST_TIME);
    put_number(section, "duration_ns", hst_present(inquest->periods.items[0].duration_ns),
               HST_DURATION);
    put_number(section, "calls", hst_present(hst_saturate(calls)), HST_AMOUNT);
    put_number(section, "counters", hst_present(counters), HST_AMOUNT);
}

int hst_inquire_losses(struct hst_inquest *inquest)
{
    struct hst_task *task = inquest->task;
    struct hst_result *lost = &inquest->sections[HST_SECTION_LOST];
    if (inquest->ending.recovered_ns.present && inquest->periods.count)
        put_recovered(inquest);
    put_fact(lost, "damage", inquest->ending.damage, HST_MISSING);
    if (inquest->stored->run.state == HST_RUNNING)
        put_fact(lost, "unrecovered",
                 "all after its last stored period: its segment has not reached this store",
                 HST_MISSING);

    struct hst_filter whole_run = inquest->filter;
    whole_run.since_ns = INT64_MIN;
    struct hst_scan scan = {0};
    int rc = hst_scan_losses(task, &whole_run, &scan);
    hst_array_each (loss, &scan.coverage.losses)
        put_fact(lost, loss->cause, NULL, hst_styled(hst_integer(loss->count), HST_AMOUNT));
    hst_scan_free(&scan);
    return rc;
}
