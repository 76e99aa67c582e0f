/* The table of commands, in the order that help shows them. */
#include "query/task/command.h"

#include "store/base/text.h"

/* clang-format off */
extern const struct hst_command
    hst_command_activity,
    hst_command_attach,
    hst_command_check,
    hst_command_compact,
    hst_command_config,
    hst_command_deltas,
    hst_command_diff,
    hst_command_doctor,
    hst_command_events,
    hst_command_export,
    hst_command_failures,
    hst_command_forget,
    hst_command_gauges,
    hst_command_import,
    hst_command_hotspots,
    hst_command_incidents,
    hst_command_info,
    hst_command_latency,
    hst_command_merge,
    hst_command_pmu,
    hst_command_postmortem,
    hst_command_push,
    hst_command_queues,
    hst_command_recover,
    hst_command_report,
    hst_command_run,
    hst_command_runs,
    hst_command_series,
    hst_command_shell,
    hst_command_slowest,
    hst_command_spans,
    hst_command_sql,
    hst_command_stragglers,
    hst_command_stuck,
    hst_command_switch,
    hst_command_top,
    hst_command_trend;

#define GROUP(title, ...) {title, (const struct hst_command *const[]){__VA_ARGS__ NULL}}

const struct hst_command_group hst_command_groups[] = {
    GROUP("Reports",
          &hst_command_latency,
          &hst_command_failures,
          &hst_command_deltas,
          &hst_command_gauges,
          &hst_command_slowest,
          &hst_command_pmu,
          &hst_command_hotspots,
          &hst_command_sql,
          &hst_command_shell,
    ),
    GROUP("Traces",
          &hst_command_spans,
          &hst_command_activity,
          &hst_command_queues,
    ),
    GROUP("Over time, and across a fleet",
          &hst_command_trend,
          &hst_command_diff,
          &hst_command_stragglers,
          &hst_command_report,
          &hst_command_push,
    ),
    GROUP("When something is wrong",
          &hst_command_postmortem,
          &hst_command_stuck,
          &hst_command_top,
          &hst_command_incidents,
          &hst_command_recover,
    ),
    GROUP("What a store holds",
          &hst_command_runs,
          &hst_command_series,
          &hst_command_info,
          &hst_command_check,
    ),
    GROUP("Looking after stores",
          &hst_command_compact,
          &hst_command_forget,
          &hst_command_merge,
    ),
    GROUP("Other tools' files",
          &hst_command_import,
          &hst_command_export,
    ),
    GROUP("Recording",
          &hst_command_run,
          &hst_command_attach,
          &hst_command_events,
          &hst_command_switch,
          &hst_command_config,
          &hst_command_doctor,
    ),
    {0},
};
/* clang-format on */

const struct hst_command *hst_command_find(const char *name, struct hst_error *err)
{
    struct hst_nearest nearest = {.typed = name};
    for (const struct hst_command_group *group = hst_command_groups; group->title; group++) {
        for (const struct hst_command *const *command = group->commands; *command; command++) {
            if (strcmp((*command)->name, name) == 0)
                return *command;
            hst_nearest_offer(&nearest, (*command)->name);
        }
    }
    if (*name == '-')
        hst_error_set(err, HST_EINVAL,
                      "the command comes before its options, as in "
                      "`hindstat latency -d FILE`");
    else if (nearest.best)
        hst_fail_unknown(err, "command", &nearest);
    else
        hst_error_set(err, HST_EINVAL, "unknown command '%.200s'; see `hindstat help`", name);
    return NULL;
}
