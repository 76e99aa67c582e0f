#include "query/shell/child.h"

#include "query/output/terminal.h"
#include "query/task/task.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

static _Noreturn void be_child(struct hst_job job, int output, int errors)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (output != STDOUT_FILENO)
        hst_terminal_stand_in(stdout, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    int status = job.run(job.context);
    fflush(stdout);
    _exit(status); /* exit would move the shell's place in its script. */
}

int hst_run_child(struct hst_job job, int output, int errors)
{
    /* Held over the fork, a Ctrl-C that comes at once is not lost on the shell's handler. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    fflush(stdout);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child == 0)
        be_child(job, output, errors);
    sigprocmask(SIG_SETMASK, &before, NULL);
    int status = 0;
    while (child < 0 || waitpid(child, &status, 0) < 0) {
        if (child < 0 || errno != EINTR) {
            hst_say("hindstat: cannot run the statement: %s", strerror(errno));
            return HST_EXIT_ERROR;
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : HST_EXIT_SIGNALLED + WTERMSIG(status);
}

static bool fits_screen(FILE *text)
{
    struct hst_terminal screen = hst_terminal_of(stdout);
    if (!screen.height || !screen.width)
        return true;
    size_t rows = 2; /* For a note and the prompt. */
    size_t column = 0;
    bool is_in_colour = false;
    rewind(text);
    for (int byte; rows <= screen.height && (byte = getc(text)) != EOF;) {
        column += !is_in_colour && byte >= ' ' && (byte & 0xc0) != 0x80;
        is_in_colour = byte == '\033' || (is_in_colour && byte != 'm');
        if (byte == '\n' || column > screen.width) {
            rows++;
            column = byte != '\n';
        }
    }
    return rows <= screen.height;
}

static void copy(FILE *from, FILE *to)
{
    char block[BUFSIZ];
    rewind(from);
    for (size_t size; (size = fread(block, 1, sizeof(block), from));)
        fwrite(block, 1, size, to);
    fflush(to);
}

/* Without the trap, a Ctrl-C that is meant for the pager would end the sh that waits for it. */
static int be_pager(void *text)
{
    const char *pager = getenv("PAGER");
    dup2(fileno(text), STDIN_FILENO);
    lseek(STDIN_FILENO, 0, SEEK_SET);
    setenv("LESS", "FRX", 0);
    setenv("LESSCHARSET", "utf-8", 0);
    if (pager)
        execl("/bin/sh", "sh", "-c", "trap : INT; eval \"$PAGER\"", NULL);
    else
        execlp("less", "less", "-R", NULL);
    return NOT_FOUND;
}

static void show(FILE *text)
{
    bool is_paged = *(getenv("PAGER") ?: "less") && !fits_screen(text);
    int status = is_paged
                     ? hst_run_child((struct hst_job){be_pager, text}, STDOUT_FILENO, STDERR_FILENO)
                     : NOT_FOUND;
    if (status == NOT_FOUND || status == CANNOT_RUN)
        copy(text, stdout);
}

FILE *hst_open_spool(void)
{
    int fd = memfd_create("hindstat", MFD_CLOEXEC);
    FILE *spool = fd < 0 ? NULL : fdopen(fd, "r");
    if (!spool && fd >= 0)
        close(fd);
    return spool;
}

/* The pager starts when the child has ended, so a slow reader holds no store open. */
int hst_run_paged(struct hst_job job)
{
    FILE *output = hst_open_spool();
    FILE *errors = output ? hst_open_spool() : NULL;
    int status = errors ? hst_run_child(job, fileno(output), fileno(errors))
                        : hst_run_child(job, STDOUT_FILENO, STDERR_FILENO);
    if (errors && status < HST_EXIT_SIGNALLED) {
        show(output);
        copy(errors, stderr);
    }
    if (output)
        fclose(output);
    if (errors)
        fclose(errors);
    return status;
}
