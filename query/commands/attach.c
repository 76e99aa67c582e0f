/*
 * Records processes, CPUs or a cgroup that are running already.
 *
 * (1) The target is only watched. It is never stopped, traced or signalled.
 * (2) The run ends with the target, after --for, or at a signal, and each way is a clean end.
 */
#include "query/commands/watching.h"
#include "query/stores/store_paths.h"
#include "recorder/control/control.h"
#include "recorder/sources/pmu/pmu.h"

#include <signal.h>
#include <unistd.h>

#define CHECK_NS (50 * HST_MS)

static const struct hst_option options[] = {
    {"cpu", "LIST", "all that runs on these CPUs: 0-3,8", 0},
    {"all", NULL, "all that runs on this machine", 0},
    {"cgroup", "PATH", "all that runs in this cgroup, or below it", 0},
    {"for", "DURATION", "stop after this long", 0},
    HST_WATCHING_OPTIONS,
    {0},
};

static const char *append(struct hst_task *task, const char *list, const char *item)
{
    return list ? hst_arena_printf(&task->arena, "%s,%s", list, item) : item;
}

static const char *all_values(struct hst_task *task, const char *option)
{
    const char *list = NULL;
    size_t at = 0;
    for (const char *value; (value = hst_option_next(task, option, &at));)
        list = append(task, list, value);
    return list;
}

static int name_target(struct hst_task *task, struct hst_target_names *names)
{
    *names = (struct hst_target_names){.cpus = all_values(task, "cpu"),
                                       .cgroup = hst_option_value(task, "cgroup")};
    hst_array_each (operand, &task->operands)
        names->pids = append(task, names->pids, *operand);
    if (hst_option_value(task, "all") && names->cpus)
        return hst_fail(&task->err, HST_EINVAL, "give --all or --cpu, not both");
    if (hst_option_value(task, "all"))
        names->cpus = "all";
    const char *given[] = {names->pids, names->cpus, names->cgroup};
    bool has_empty = false;
    for (size_t i = 0; i < HST_LENGTH(given); i++)
        has_empty |= given[i] && !*given[i];
    if (has_empty || (!names->pids && !names->cpus && !names->cgroup))
        return hst_fail(&task->err, HST_EINVAL,
                        "attach needs a target: a pid, --cpu LIST, --cgroup PATH or --all");
    return 0;
}

static void choose_usual_events(struct hst_config *config, const struct hst_target *target)
{
    if (config->pmu_events[0] || config->pmu_sample[0] || config->pmu_syscalls[0])
        return;
    snprintf(config->pmu_events, sizeof(config->pmu_events), "%s,page-faults,cycles,instructions",
             target->kind == HST_TARGET_CPUS ? "cpu-clock" : "task-clock");
    snprintf(config->pmu_sample, sizeof(config->pmu_sample), "cpu-clock@99");
}

/* The flusher would only count a refusal of these as a loss. */
static int check_options(struct hst_task *task, const struct hst_target_names *names)
{
    struct hst_pmu *pmu = NULL;
    int rc = hst_pmu_open(&(struct hst_pmu_options){.per = task->config.pmu_per, .target = *names},
                          &pmu, &task->err);
    hst_pmu_close(pmu);
    return rc;
}

static const char *describe(struct hst_task *task, const struct hst_target *target,
                            const struct hst_target_names *names)
{
    char name[64];
    if (target->cgroup)
        return hst_arena_printf(&task->arena, "cgroup %s", names->cgroup);
    if (target->kind == HST_TARGET_CPUS)
        return hst_arena_printf(&task->arena, "cpus %s", names->cpus);
    hst_host_read(name, sizeof(name), "/proc/%d/comm", target->roots.items[0].pid);
    return hst_arena_text(&task->arena, name);
}

static void wait_for_end(struct hst_task *task, struct hst_target *target, const sigset_t *endings,
                         int64_t duration_ns)
{
    int64_t deadline_ns = hst_add(hst_monotonic_ns(), duration_ns);
    for (int64_t left_ns; (left_ns = deadline_ns - hst_monotonic_ns()) > 0;) {
        struct timespec pause = hst_timespec(HST_MIN(left_ns, CHECK_NS));
        if (sigtimedwait(endings, NULL, &pause) > 0)
            return;
        if (hst_target_has_ended(target)) {
            hst_note(task, "the target has ended");
            return;
        }
    }
}

/* One that we were told to ignore, as by nohup, stays ignored. */
static sigset_t block_endings(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t endings;
    sigemptyset(&endings);
    for (size_t i = 0; i < HST_LENGTH(numbers); i++) {
        struct sigaction now;
        if (sigaction(numbers[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            sigaddset(&endings, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return endings;
}

static int record(struct hst_task *task, struct hst_target *target,
                  const struct hst_target_names *names, int64_t duration_ns)
{
    const char *program = describe(task, target, names) ?: "";
    pid_t pid = target->roots.count ? target->roots.items[0].pid : getpid();
    sigset_t endings = block_endings();
    hst_raise_own_descriptor_limit();
    int rc = hst_watch_start(&task->config, pid, names, program, &task->err);
    if (rc < 0)
        return rc;
    bool is_recording = hst_say_troubles() > 0;
    if (is_recording) {
        hst_say("recording %s into %s%s", program, task->config.db,
                duration_ns == INT64_MAX ? "; Ctrl-C ends it" : "");
        wait_for_end(task, target, &endings, duration_ns);
    }
    rc = hst_watch_stop((struct hst_optional){0}, &task->err);
    if (rc == 0 && !is_recording)
        rc = hst_fail(&task->err, HST_EACCESS, "none of the events could be opened");
    return rc;
}

static int run(struct hst_task *task)
{
    struct hst_target_names names;
    struct hst_target target = {0};
    int64_t duration_ns = INT64_MAX;
    int rc = name_target(task, &names);
    if (rc < 0 || (rc = hst_option_duration(task, "for", &duration_ns)) < 0 ||
        (rc = hst_export_options(task)) < 0 || (rc = hst_load_settings(task, NULL)) < 0)
        return rc;
    if (!task->config.enabled)
        return hst_fail(&task->err, HST_ESTATE, "recording is turned off by the setting `enabled`");
    if ((rc = check_options(task, &names)) == 0 &&
        (rc = hst_config_resolve_store(&task->config, &task->err)) == 0 &&
        (rc = hst_target_open(&target, "/sys", &names, 0, &task->err)) == 0) {
        choose_usual_events(&task->config, &target);
        rc = record(task, &target, &names, duration_ns);
    }
    hst_target_free(&target);
    return rc;
}

const struct hst_command hst_command_attach = {
    .name = "attach",
    .summary = "Record PMU events of running processes, CPUs or a cgroup",
    .operands = "[PID...]",
    .description =
        "Records the processes, with their descendants, or what an option names. It goes on\n"
        "until the processes have exited or the cgroup has emptied, until --for has\n"
        "passed, or until Ctrl-C. With no events given or configured, it counts CPU time,\n"
        "page-faults, cycles and instructions, and samples cpu-clock@99.",
    .examples = "attach 4711 --for 30s\n"
                "attach 4711 -e cycles,instructions --per thread --sample off-cpu\n"
                "attach --cgroup system.slice/decode.service --syscalls read,futex\n"
                "attach --all -e imc/cas_count_read/ --period 1s\n",
    .takes = HST_TAKES_TERMINAL,
    .options = options,
    .run = run,
};
