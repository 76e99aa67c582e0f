#include "query/commands/watching.h"

#include "recorder/flusher/collectors.h"

#include <sys/resource.h>

int hst_export_options(struct hst_task *task)
{
    static const struct {
        const char *option, *variable;
        bool is_list, adds_to_variable;
    } exports[] = {
        {"period", .variable = "HINDSTAT_PERIOD"},
        {"node", .variable = "HINDSTAT_NODE"},
        {"label", .variable = "HINDSTAT_LABELS", .is_list = true, .adds_to_variable = true},
        {"events", .variable = "HINDSTAT_PMU_EVENTS", .is_list = true},
        {"sample", .variable = "HINDSTAT_PMU_SAMPLE", .is_list = true},
        {"syscalls", .variable = "HINDSTAT_PMU_SYSCALLS", .is_list = true},
        {"per", .variable = "HINDSTAT_PMU_PER"},
        {"kinds", .variable = "HINDSTAT_ACTIVITY_KINDS", .is_list = true},
        {"filter", .variable = "HINDSTAT_ACTIVITY_FILTER", .is_list = true},
    };
    for (size_t i = 0; i < HST_LENGTH(exports); i++) {
        const char *all = exports[i].adds_to_variable ? getenv(exports[i].variable) : NULL;
        size_t at = 0;
        for (const char *value; (value = hst_option_next(task, exports[i].option, &at));) {
            bool appends = exports[i].is_list && all && *all;
            all = appends ? hst_arena_printf(&task->arena, "%s,%s", all, value) : value;
            if (!all || setenv(exports[i].variable, all, 1) < 0)
                return hst_fail_memory(&task->err);
        }
    }
    return 0;
}

void hst_raise_own_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void say_trouble(const char *name, const char *status, const char *detail)
{
    hst_say("hindstat: %s%s%s: %s", name, status ? " is " : "", status ?: "", detail);
}

size_t hst_say_troubles(void)
{
    return hst_collectors_each_trouble(say_trouble);
}
