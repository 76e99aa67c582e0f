/* The table of commands, in the order that help shows them. */
#include "query/task/command.h"

#include "store/base/text.h"

/* ROW(NAME) stands for hst_command_NAME. */
/* clang-format off */
#define COMMANDS(GROUP, ROW)                    \
    GROUP("Reports",                            \
        ROW(latency)                            \
        ROW(failures)                           \
        ROW(deltas)                             \
        ROW(gauges)                             \
        ROW(slowest)                            \
        ROW(pmu)                                \
        ROW(hotspots)                           \
        ROW(sql)                                \
        ROW(shell))                             \
    GROUP("Traces",                             \
        ROW(spans)                              \
        ROW(activity)                           \
        ROW(queues))                            \
    GROUP("Over time, and across a fleet",      \
        ROW(trend)                              \
        ROW(diff)                               \
        ROW(stragglers)                         \
        ROW(report)                             \
        ROW(push))                              \
    GROUP("When something is wrong",            \
        ROW(postmortem)                         \
        ROW(stuck)                              \
        ROW(top)                                \
        ROW(incidents)                          \
        ROW(recover))                           \
    GROUP("What a store holds",                 \
        ROW(runs)                               \
        ROW(series)                             \
        ROW(info)                               \
        ROW(check))                             \
    GROUP("Looking after stores",               \
        ROW(compact)                            \
        ROW(forget)                             \
        ROW(merge))                             \
    GROUP("Other tools' files",                 \
        ROW(import)                             \
        ROW(export))                            \
    GROUP("Recording",                          \
        ROW(run)                                \
        ROW(attach)                             \
        ROW(events)                             \
        ROW(switch)                             \
        ROW(config)                             \
        ROW(doctor))

#define ONLY_ROWS(title, rows) rows
#define DECLARATION(name) extern const struct hst_command hst_command_##name;
COMMANDS(ONLY_ROWS, DECLARATION)

#define GROUP(title, rows) {title, (const struct hst_command *const[]){rows NULL}},
#define ADDRESS(name) &hst_command_##name,
const struct hst_command_group hst_command_groups[] = {COMMANDS(GROUP, ADDRESS) {0}};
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
