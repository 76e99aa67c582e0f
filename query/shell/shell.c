/* The prompt and the script: two ways in which lines come, and one in which they are read. */
#include "query/output/terminal.h"
#include "query/shell/child.h"
#include "query/shell/completion.h"
#include "query/shell/editor.h"
#include "query/shell/history.h"
#include "query/shell/statements.h"
#include "query/stores/store_paths.h"
#include "store/base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { STATEMENT_BYTES_MAX = 1 << 20, SUMMARY_COLUMNS_MAX = 44 };

struct progress {
    int status;     /* Of the whole script so far. */
    size_t line;    /* On which the pending text starts. */
    bool is_in_sql; /* The pending text is SQL that waits for its semicolon. */
};

static size_t count_lines(const char *from, const char *to)
{
    size_t lines = 0;
    for (; from < to; from++)
        lines += *from == '\n';
    return lines;
}

/* An answer of "found" or "no data" lets the next statement run. Any other failure does not. */
static bool stops(int status)
{
    return status != HST_EXIT_FINE && status != HST_EXIT_FOUND && status != HST_EXIT_NO_DATA;
}

static void note_status(struct progress *progress, int status)
{
    int signal_number = status - HST_EXIT_SIGNALLED;
    if (signal_number == SIGINT)
        fputs("\ninterrupted\n", stderr);
    else if (signal_number > 0 && signal_number < SIGRTMIN && signal_number != SIGPIPE)
        hst_say("hindstat: the statement ended with the signal: %s", strsignal(signal_number));
    if (stops(status) || status == HST_EXIT_FOUND || progress->status == HST_EXIT_FINE)
        progress->status = status;
}

/* Runs the statements that have ended, and keeps the rest. At the input's end, all have. */
static void run_pending(struct hst_shell *shell, bool has_ended, struct progress *progress)
{
    struct hst_buffer *pending = &shell->pending;
    if (pending->failed || pending->size > STATEMENT_BYTES_MAX) {
        hst_say("hindstat: a statement is longer than the limit of 1 MiB");
        note_status(progress, HST_EXIT_ERROR);
    }
    const char *at = hst_buffer_text(pending);
    for (bool is_whole = true; *at && is_whole && !shell->has_quit && !stops(progress->status);) {
        struct hst_statement statement = {0};
        hst_read_statement(at, &statement);
        progress->line += count_lines(at, statement.start);
        progress->is_in_sql = statement.sql && !statement.is_whole;
        is_whole = statement.is_whole || has_ended;
        if (is_whole)
            note_status(progress, hst_run_statement(shell, &statement));
        at = is_whole ? statement.end : statement.start;
        progress->line += stops(progress->status) ? 0 : count_lines(statement.start, at);
        hst_statement_free(&statement);
    }
    size_t left = stops(progress->status) ? 0 : strlen(at);
    if (left)
        memmove(pending->data, at, left);
    hst_buffer_clear(pending);
    pending->size = left;
}

/* Without a carriage return, and at most a little past the limit. False at the script's end. */
static bool add_line(FILE *script, struct hst_buffer *out)
{
    size_t start = out->size;
    int byte = 0;
    while (byte != '\n' && out->size <= STATEMENT_BYTES_MAX && !out->failed &&
           (byte = getc(script)) != EOF) {
        if (byte == '\n' && out->size > start && out->data[out->size - 1] == '\r')
            out->size--;
        hst_buffer_add_char(out, (char)byte);
    }
    return byte != EOF;
}

static void run_lines(struct hst_shell *shell, FILE *script, struct progress *progress)
{
    struct hst_buffer *pending = &shell->pending;
    for (bool has_more = true; has_more && !shell->has_quit && !stops(progress->status);) {
        size_t start = pending->size;
        has_more = add_line(script, pending);
        const char *line = hst_buffer_text(pending) + (pending->failed ? 0 : start);
        if (!start && hst_starts_with(line, "\xef\xbb\xbf"))
            memset(pending->data, ' ', 3);
        if (!pending->failed && start + strlen(line) != pending->size) {
            hst_say("hindstat: the script has a NUL byte; it must be text in UTF-8");
            note_status(progress, HST_EXIT_ERROR);
        } else if (!progress->is_in_sql || !has_more || strchr(line, ';') ||
                   pending->size > STATEMENT_BYTES_MAX || pending->failed) {
            run_pending(shell, !has_more, progress);
        }
    }
}

/* Statements get an empty standard input, so that none can eat the script. */
static int run_script(struct hst_shell *shell, struct hst_task *task)
{
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    FILE *script = fd < 0 ? NULL : fdopen(fd, "r");
    if (!script)
        return hst_fail_errno(&task->err, "cannot read standard input");
    struct progress progress = {.line = 1};
    int rc = freopen("/dev/null", "r", stdin) ? 0 : hst_fail_errno(&task->err, "/dev/null");
    if (rc == 0)
        run_lines(shell, script, &progress);
    if (ferror(script))
        rc = hst_fail_errno(&task->err, "cannot read standard input");
    if (stops(progress.status) && progress.status != HST_EXIT_SIGNALLED + SIGPIPE)
        hst_say("hindstat: the script stopped at line %zu", progress.line);
    task->exit_status = progress.status;
    fclose(script);
    return rc;
}

static void make_prompt(const struct hst_shell *shell, struct hst_buffer *out)
{
    struct hst_buffer summary = {0};
    hst_kept_summarize(&shell->kept, &summary);
    const char *text = hst_buffer_text(&summary);
    bool is_long = hst_text_width(text, strlen(text)) > SUMMARY_COLUMNS_MAX;
    size_t shown = hst_text_start_within(text, SUMMARY_COLUMNS_MAX - (is_long ? 3 : 0));
    hst_buffer_clear(out);
    if (shell->pending.size)
        hst_buffer_add_text(out, "     ...> ");
    else if (shown)
        hst_buffer_printf(out, "hindstat (%.*s%s)> ", (int)shown, text, is_long ? "..." : "");
    else
        hst_buffer_add_text(out, "hindstat> ");
    hst_buffer_free(&summary);
}

static void greet(struct hst_task *task)
{
    puts("hindstat " HST_VERSION
         ". `help` lists the commands; SQL ends with a ; and Ctrl-D leaves.");
    if (hst_option_value(task, "db"))
        return;
    if (hst_load_settings(task, NULL) < 0)
        hst_say("warning: %s", task->err.message);
    else if (!strstr(task->config.db, "://") && access(task->config.db, F_OK) < 0)
        hst_say("There is no store at %s; `set db PATH` names one.", task->config.db);
    else
        hst_say("The store is %s.", task->config.db);
}

static void do_nothing(int number)
{
    (void)number;
}

static bool is_unfinished(const char *text)
{
    for (bool is_whole = true; is_whole && *text;) {
        struct hst_statement statement = {0};
        hst_read_statement(text, &statement);
        is_whole = statement.is_whole;
        text = is_whole ? statement.end : statement.start;
        hst_statement_free(&statement);
    }
    return *text;
}

/* What was entered over several lines is one entry of the history, before any of it runs. */
static void take_line(struct hst_shell *shell)
{
    struct hst_buffer *pending = &shell->pending;
    hst_buffer_add_char(pending, '\n');
    if (is_unfinished(hst_buffer_text(pending)))
        return;
    char *entry = strdup(hst_buffer_text(pending));
    if (entry && *hst_trim(entry))
        hst_history_add(hst_trim(entry));
    free(entry);
    run_pending(shell, true, &(struct progress){0});
}

static int run_prompt(struct hst_shell *shell, struct hst_task *task)
{
    int rc = hst_editor_open(hst_complete_at_prompt, shell, &task->err);
    if (rc < 0)
        return rc;
    struct sigaction outlast = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &outlast, NULL);
    sigaction(SIGQUIT, &outlast, NULL);
    greet(task);
    hst_history_load();
    struct hst_buffer prompt = {0};
    while (!shell->has_quit) {
        make_prompt(shell, &prompt);
        enum hst_editor_event event = hst_editor_read(hst_buffer_text(&prompt), &shell->pending);
        if (event == HST_LINE_ENTERED) {
            take_line(shell);
            continue;
        }
        putchar('\n');
        shell->has_quit = event == HST_INPUT_ENDED && !shell->pending.size;
        hst_buffer_clear(&shell->pending);
    }
    hst_buffer_free(&prompt);
    return 0;
}

static int run(struct hst_task *task)
{
    struct hst_shell shell = {.is_at_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)};
    int rc = 0;
    signal(SIGCHLD, SIG_DFL); /* If it is ignored, children leave no status. */
    task->exit_status = hst_keep_options_of(&shell.kept, task);
    if (task->exit_status == HST_EXIT_FINE && shell.is_at_terminal)
        rc = run_prompt(&shell, task);
    else if (task->exit_status == HST_EXIT_FINE)
        rc = run_script(&shell, task);
    hst_kept_free(&shell.kept);
    hst_buffer_free(&shell.pending);
    return rc;
}

static const struct hst_option options[] = {
    {"tz", "ZONE", "for times that you type and read: Asia/Shanghai, UTC, +08:00", 0},
    {"format", "FORMAT", "table, csv, json, jsonl or markdown", 0},
    {"time-unit", "UNIT", "of durations: ns, us, ms or s", 0},
    {0},
};

const struct hst_command hst_command_shell = {
    .name = "shell",
    .summary = "Every command, and SQL, at one prompt",
    .description =
        "Takes commands without the word hindstat, and SQL that ends with a semicolon. The\n"
        "options stay set for each command that takes them, and these change them:\n"
        "  set NAME VALUE...  as in `set since 1h` or `set where node=gpu7 role=decode`\n"
        "  set                shows what is set\n"
        "  unset NAME...      drops those; `unset where KEY` drops one condition\n"
        "`tables` lists what SQL sees. Tab completes, Ctrl-C stops a query, and Ctrl-D or\n"
        "`quit` leaves. Long output goes to PAGER, or else less.\n"
        "A script on standard input stops at its first error. Otherwise it exits with 1 if\n"
        "a check found something, and else with 3 if a statement had no data.",
    .examples = "shell -d stores/ --since yesterday\n"
                "shell --where role=decode --time-unit ms\n",
    .takes = HST_TAKES_STORES | HST_TAKES_SERVER | HST_TAKES_FILTER | HST_TAKES_TERMINAL,
    .options = options,
    .run = run,
};
