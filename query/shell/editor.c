#include "query/shell/editor.h"

#include <locale.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#ifdef HST_WITH_LIBEDIT
#include <editline/readline.h>
#else
#include <readline/history.h>
#include <readline/readline.h>
#endif

static hst_editor_completer *completer;
static void *completer_context;
static hst_texts matches;
static sigjmp_buf at_prompt;

/* The editor puts a space after the only match, and none after a part that several share. */
static char *next_match(const char *text, int has_begun)
{
    static size_t next;
    (void)text;
    next = has_begun ? next + 1 : 0;
    if (next >= matches.count)
        return NULL;
    const char *match = matches.items[next];
    size_t length = strlen(match);
    bool is_finished = length && match[length - 1] == ' ';
    rl_completion_append_character = is_finished ? ' ' : '\0';
    return strndup(match, length - is_finished);
}

/* Ctrl-C waits until the end, so that its jump leaves nothing half done. */
static char **complete(const char *text, int start, int cursor)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
    struct hst_arena arena = {0};
    completer(rl_line_buffer, (size_t)start, (size_t)cursor, &matches, &arena, completer_context);
    rl_attempted_completion_over = 1;
    char **found = rl_completion_matches(text, next_match);
    hst_array_free(&matches);
    hst_arena_free(&arena);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return found;
}

void hst_editor_open(hst_editor_completer *complete_line, void *context)
{
    static char breaks[] = " \t\n=,;(/";
    completer = complete_line;
    completer_context = context;
    /* Names are UTF-8, and the C locale would take their bytes for keys. */
    const char *locale = setlocale(LC_CTYPE, "");
    if (!locale || strcmp(locale, "C") == 0)
        setlocale(LC_CTYPE, "C.UTF-8");
    rl_readline_name = "hindstat";
    rl_attempted_completion_function = complete;
    rl_basic_word_break_characters = rl_completer_word_break_characters = breaks;
#ifndef HST_WITH_LIBEDIT
    rl_change_environment = 0; /* A COLUMNS of its making would outlast a change of size. */
#endif
    using_history();
}

/* The editor has put the terminal back by the time that it passes the signal on. */
static void cancel_line(int number)
{
    (void)number;
    siglongjmp(at_prompt, 1);
}

enum hst_editor_event hst_editor_read(const char *prompt, struct hst_buffer *out)
{
    static struct sigaction before;
    if (sigsetjmp(at_prompt, 1)) {
        sigaction(SIGINT, &before, NULL);
        return HST_LINE_CANCELLED;
    }
    sigaction(SIGINT, &(struct sigaction){.sa_handler = cancel_line}, &before);
    char *line = readline(prompt);
    sigaction(SIGINT, &before, NULL);
    if (!line)
        return HST_INPUT_ENDED;
    hst_buffer_add_text(out, line);
    free(line);
    return HST_LINE_ENTERED;
}

void hst_editor_remember(const char *statement)
{
    add_history(statement);
}
