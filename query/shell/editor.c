#include "query/shell/editor.h"

#include "store/base/library.h"

#include <locale.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#ifdef HST_WITH_LIBEDIT
#include <editline/readline.h>
#define FILES "libedit.so.2", "libedit.so.0"
#define EACH_OWN_SYMBOL(DO)
#else
#include <readline/history.h>
#include <readline/readline.h>
#define FILES "libreadline.so.8", "libreadline.so.7"
#define EACH_OWN_SYMBOL(DO) DO(rl_change_environment)
#endif

/* clang-format off */
#define EACH_SYMBOL(DO)                                                                            \
    DO(readline) DO(using_history) DO(add_history) DO(rl_readline_name) DO(rl_line_buffer)         \
    DO(rl_completion_matches) DO(rl_completion_append_character) DO(rl_attempted_completion_over)  \
    DO(rl_attempted_completion_function) DO(rl_basic_word_break_characters)                        \
    DO(rl_completer_word_break_characters) EACH_OWN_SYMBOL(DO)
/* clang-format on */

static struct {
    EACH_SYMBOL(HST_POINTER_TO)
} library;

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
    *library.rl_completion_append_character = is_finished ? ' ' : '\0';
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
    completer(*library.rl_line_buffer, (size_t)start, (size_t)cursor, &matches, &arena,
              completer_context);
    *library.rl_attempted_completion_over = 1;
    char **found = library.rl_completion_matches(text, next_match);
    hst_array_free(&matches);
    hst_arena_free(&arena);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return found;
}

int hst_editor_open(hst_editor_completer *complete_line, void *context, struct hst_error *err)
{
    int rc = hst_load_library((const char *[]){FILES, NULL},
                              (const char *[]){EACH_SYMBOL(HST_NAME_OF) NULL}, &library, err);
    if (rc < 0)
        return rc;
    static char breaks[] = " \t\n=,;(/";
    completer = complete_line;
    completer_context = context;
    /* Names are UTF-8, and the C locale would take their bytes for keys. */
    const char *locale = setlocale(LC_CTYPE, "");
    if (!locale || strcmp(locale, "C") == 0)
        setlocale(LC_CTYPE, "C.UTF-8");
    *library.rl_readline_name = "hindstat";
    *library.rl_attempted_completion_function = complete;
    *library.rl_basic_word_break_characters = *library.rl_completer_word_break_characters = breaks;
#ifndef HST_WITH_LIBEDIT
    /* A COLUMNS of its making would outlast a change of size. */
    *library.rl_change_environment = 0;
#endif
    library.using_history();
    return 0;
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
    char *line = library.readline(prompt);
    sigaction(SIGINT, &before, NULL);
    if (!line)
        return HST_INPUT_ENDED;
    hst_buffer_add_text(out, line);
    free(line);
    return HST_LINE_ENTERED;
}

void hst_editor_remember(const char *statement)
{
    library.add_history(statement);
}
