/*
 * Records a program from outside, and otherwise keeps out of its way.
 *
 * (1) The program gets our streams, terminal, process group, signal mask and dispositions.
 * (2) We block all signals and take them one by one. Those that a process sent to us are passed
 *     on; those from the terminal have reached the program already.
 * (3) We end as the program did: with its exit status, or by its signal.
 */
#include "query/commands/adapters.h"
#include "query/commands/watching.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "recorder/control/control.h"
#include "recorder/recovery/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_INVOKE = 126, EXIT_NOT_FOUND = 127 };

struct watch {
    struct hst_task *task;
    pid_t child;
    sigset_t mask_before;
    struct sigaction on_child_before;
};

static const struct hst_option options[] = {
    HST_WATCHING_OPTIONS,
    {"adapters", "NAME,...", "nvtx, cupti, mspti or none (default: nvtx)", 0},
    {"kinds", "KIND,...", "the activity to keep: api, kernel, memcpy, comm, marker; all, none", 0},
    {"filter", "RULE,...", "on its names, each [KIND=][-]GLOB, where - leaves out", 0},
    {0},
};

__attribute__((noreturn)) static void become_program(const struct hst_task *task)
{
    execvp(task->operands.items[0], (char *const *)task->operands.items);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_INVOKE;
    hst_say("hindstat: cannot run %s: %s", task->operands.items[0], strerror(errno));
    _exit(status);
}

/* The program starts only when a byte comes, which says that it is being watched. */
__attribute__((noreturn)) static void wait_then_become_program(const struct watch *watch, int gate)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(HST_EXIT_CANNOT_WATCH);
    setenv(HST_WATCHED_VARIABLE, watch->task->config.db, 1);
    if (getenv("HINDSTAT_DB")) /* It may be relative, and the program may change its folder. */
        setenv("HINDSTAT_DB", watch->task->config.db, 1);
    sigaction(SIGCHLD, &watch->on_child_before, NULL);
    sigprocmask(SIG_SETMASK, &watch->mask_before, NULL);
    become_program(watch->task);
}

static int start_program(struct watch *watch)
{
    struct hst_task *task = watch->task;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &watch->mask_before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &watch->on_child_before);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* Orphans stay in sight, and leave their usage with us. */

    int gate[2];
    if (pipe2(gate, O_CLOEXEC) < 0 || (watch->child = fork()) < 0)
        return hst_fail_errno(&task->err, "cannot start a process");
    if (watch->child == 0) {
        close(gate[1]);
        wait_then_become_program(watch, gate[0]);
    }
    hst_raise_own_descriptor_limit();
    char name[NAME_MAX + 1];
    hst_program_name(task->operands.items[0], name, sizeof(name));
    int rc = hst_watch_start(&task->config, watch->child, NULL, name, &task->err);
    if (rc == 0)
        hst_say_troubles();
    if (rc == 0 && write(gate[1], "", 1) != 1)
        rc = hst_fail_errno(&task->err, "cannot start the program");
    close(gate[0]);
    close(gate[1]);
    if (rc < 0)
        waitpid(watch->child, NULL, 0);
    return rc;
}

static void suffer(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
}

static void pass_on(const struct watch *watch, const siginfo_t *received)
{
    bool was_sent = received->si_code <= SI_USER && received->si_pid != watch->child &&
                    received->si_pid != getpid();
    /* A terminal that hangs up tells only the leader of its session. */
    bool is_ours_alone = received->si_signo == SIGHUP && getsid(0) == getpid();
    if (received->si_code == SI_QUEUE)
        sigqueue(watch->child, received->si_signo, received->si_value);
    else if (was_sent || is_ours_alone)
        kill(watch->child, received->si_signo);
}

/* Returns the program's wait status once it has ended, else -1. */
static int reap(const struct watch *watch)
{
    int ended = -1;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        struct hst_error ignored; /* The segment is still recovered, with less evidence. */
        if (!WIFSTOPPED(status))
            hst_note_child_ended(watch->task->config.live_dir, pid, status, &ignored);
        if (pid == watch->child && !WIFSTOPPED(status))
            ended = status;
        else if (pid == watch->child && WSTOPSIG(status) != SIGSTOP)
            suffer(WSTOPSIG(status)); /* The shell waits for us to stop too. */
    }
    return ended;
}

static int wait_for_program(const struct watch *watch)
{
    sigset_t all;
    sigfillset(&all);
    int status;
    while ((status = reap(watch)) < 0) {
        siginfo_t received;
        if (sigwaitinfo(&all, &received) > 0 && received.si_signo != SIGCHLD)
            pass_on(watch, &received);
    }
    return status;
}

static void finish_recording(struct hst_task *task, int wait_status)
{
    struct hst_recovery_plan plan = {.wait_ns = 2 * HST_SECOND};
    if (hst_watch_stop(hst_present(wait_status), &task->err) < 0)
        hst_say("hindstat: %s", task->err.message);
    else if (hst_array_push(&task->catalog.paths, (const char *)task->config.db))
        hst_load_and_recover(task, &plan);
    hst_say_adapter_failures(task);
    hst_catalog_release(&task->catalog);
    if (!plan.left_waiting) /* The streams are the program's, so we speak only of trouble. */
        hst_buffer_clear(&task->notes);
}

static int run(struct hst_task *task)
{
    if (!task->operands.count)
        return hst_fail(&task->err, HST_EINVAL, "run needs a command: hindstat run -- COMMAND...");
    if (!hst_array_push(&task->operands, (const char *)NULL))
        return hst_fail_memory(&task->err);
    int rc = hst_export_options(task);
    if (rc == 0 && !hst_config_is_switched_off())
        rc = hst_load_settings(task, NULL);
    if (rc == 0 && !task->config.enabled)
        become_program(task);
    struct watch watch = {.task = task};
    if (rc < 0 || (rc = hst_config_resolve_store(&task->config, &task->err)) < 0 ||
        (rc = hst_export_adapters(task)) < 0 || (rc = start_program(&watch)) < 0)
        return rc;

    int status = wait_for_program(&watch);
    finish_recording(task, status);
    if (WIFSIGNALED(status)) {
        fputs(hst_buffer_text(&task->notes), stderr);
        hst_buffer_clear(&task->notes);
        prctl(PR_SET_DUMPABLE, 0); /* Our core must not replace the program's. */
        suffer(WTERMSIG(status));
    }
    task->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return 0;
}

const struct hst_command hst_command_run = {
    .name = "run",
    .summary = "Record a program that was not changed",
    .operands = "[--] COMMAND...",
    .description = "Runs COMMAND, and records it with all its descendants as one run: process and\n"
                   "cgroup figures, PMU events, and how it ended. Signals and its exit status are\n"
                   "passed on. Our own errors are 125, or 126 and 127 if COMMAND cannot be run or\n"
                   "found. If it links the recorder too, nothing is counted twice.\n"
                   "Adapters add its NVTX ranges, and what its GPU or NPU does.",
    .examples =
        "run -- python train.py\n"
        "run -d job.db --label release=2.4.1 -e task-clock --sample cpu-clock@99 -- ./server\n"
        "run --adapters nvtx,cupti --filter 'api=-cudaGet*' -- python serve.py\n",
    .takes = HST_TAKES_PROGRAM,
    .options = options,
    .run = run,
};
