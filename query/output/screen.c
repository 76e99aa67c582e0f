#include "query/output/screen.h"

#include "query/output/terminal.h"
#include "store/base/numbers.h"
#include "store/base/system.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

/* The second screen, with no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
static volatile sig_atomic_t caught;
static sigset_t mask_before;
static struct termios keys_before;
static bool has_keys;

static void note_signal(int number)
{
    caught = number;
}

/* The signals are blocked but for the wait, so none is missed. */
void hst_screen_open(void)
{
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < HST_LENGTH(watched_signals); i++) {
        sigaddset(&watched, watched_signals[i]);
        sigaction(watched_signals[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
    }
    sigprocmask(SIG_BLOCK, &watched, &mask_before);
    has_keys = tcgetattr(STDIN_FILENO, &keys_before) == 0;
    struct termios single_keys = keys_before;
    single_keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &single_keys);
    fputs(ENTER, stdout);
}

void hst_screen_close(void)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys_before);
    sigprocmask(SIG_SETMASK, &mask_before, NULL);
}

void hst_screen_draw(const char *text)
{
    size_t height = hst_terminal_of(stdout).height ?: 24;
    fputs("\033[H", stdout);
    for (size_t row = 0; *text && row < height; row++) {
        size_t length = strcspn(text, "\n");
        printf("%s\033[2K%.*s", row ? "\n" : "", (int)length, text);
        text += length + (text[length] != '\0');
    }
    fputs("\033[J", stdout);
    fflush(stdout);
}

bool hst_screen_wait(int64_t ns)
{
    struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    struct timespec timeout = hst_timespec(ns);
    char key;
    caught = 0;
    if (ppoll(&keys, 1, &timeout, &mask_before) > 0)
        return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
    if (caught == SIGTSTP) {
        hst_screen_close();
        raise(SIGSTOP);
        hst_screen_open();
    }
    return !caught || caught == SIGTSTP || caught == SIGWINCH;
}
