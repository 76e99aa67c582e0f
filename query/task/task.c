#include "query/task/task.h"

#include "query/output/spelling.h"
#include "query/task/printing.h"
#include "store/base/text.h"

#include <signal.h>
#include <stdarg.h>

__attribute__((format(printf, 2, 0))) static void add_message(struct hst_buffer *out,
                                                              const char *format, va_list values)
{
    char *text;
    if (vasprintf(&text, format, values) < 0)
        return;
    hst_hide_passwords(text); /* A URL may have been given where a path or a name belongs. */
    hst_spell_safely(out, text);
    hst_buffer_add_char(out, '\n');
    free(text);
}

void hst_note(struct hst_task *task, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_message(&task->notes, format, values);
    va_end(values);
}

void hst_say(const char *format, ...)
{
    struct hst_buffer line = {0};
    va_list values;
    va_start(values, format);
    add_message(&line, format, values);
    va_end(values);
    fputs(line.failed || !line.size ? "hindstat: out of memory\n" : hst_buffer_text(&line), stderr);
    hst_buffer_free(&line);
}

static int perform(struct hst_task *task, int argc, char **argv)
{
    const struct hst_command *command = task->command;
    task->keys = command->keys;
    int rc = hst_parse_arguments(task, argc, argv);
    if (rc == 0 && hst_option_value(task, "help")) {
        hst_print_help(command, stdout);
        return 0;
    }
    if (rc < 0 || (rc = hst_apply_common_options(task)) < 0)
        return rc;
    if (!(command->takes & HST_TAKES_PROGRAM)) { /* That program would inherit them. */
        signal(SIGXFSZ, SIG_IGN);
        signal(SIGPIPE, SIG_DFL); /* A reader that has seen enough is no error. */
    }
    rc = command->run(task);
    hst_catalog_release(&task->catalog);
    if (rc == 0 && task->arena.failed)
        rc = hst_fail_memory(&task->err);
    bool prints = rc == 0 && command->takes & HST_TAKES_FORMAT && !task->has_printed;
    return prints ? hst_show_result(task) : rc;
}

void hst_task_free(struct hst_task *task)
{
    hst_array_free(&task->options);
    hst_array_free(&task->operands);
    hst_array_free(&task->filter.patterns);
    hst_array_free(&task->filter.conditions);
    hst_array_free(&task->grouping.keys);
    hst_catalog_close(&task->catalog);
    hst_array_free(&task->sightings);
    hst_result_free(&task->result);
    hst_buffer_free(&task->order);
    hst_buffer_free(&task->notes);
    hst_arena_free(&task->arena);
}

int hst_run_command_line(int argc, char **argv)
{
    struct hst_task task = {.now_ns = hst_wall_ns(), .filter = HST_FILTER_ALL};
    task.command = hst_command_find(argv[0], &task.err);
    int rc = task.command ? perform(&task, argc - 1, argv + 1) : HST_EINVAL;
    fflush(stdout);
    fputs(hst_buffer_text(&task.notes), stderr);
    if (rc < 0) {
        hst_say("hindstat: %s", task.err.message);
        bool watches = task.command && task.command->takes & HST_TAKES_PROGRAM;
        task.exit_status = watches ? HST_EXIT_CANNOT_WATCH : HST_EXIT_ERROR;
    }
    hst_task_free(&task);
    return task.exit_status;
}
