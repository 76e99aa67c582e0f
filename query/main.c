/* The words that are no command: help, version, and what completion scripts call. */
#include "query/shell/completion.h"

#include <malloc.h>
#include <sqlite3.h>
#include <unistd.h>

static bool is_any(const char *word, const char *name, const char *option, const char *letter)
{
    return strcmp(word, name) == 0 || strcmp(word, option) == 0 || strcmp(word, letter) == 0;
}

static bool asks_for_help(const char *word)
{
    return is_any(word, "help", "--help", "-h");
}

int main(int argc, char **argv)
{
    /* Else the buffers of each trace block go back to the kernel, to be faulted in again. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    /* Counting its memory takes a lock at each of SQLite's thousands of small allocations. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (argc < 2 && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        return hst_run_command_line(1, (char *[]){"shell"});
    if (argc > 2 && strcmp(argv[1], "--complete") == 0)
        return hst_print_completions(argv[2], argv[3]);
    if (argc < 2) {
        hst_print_overview(stderr);
        return HST_EXIT_ERROR;
    }
    if (is_any(argv[1], "version", "--version", "-V")) {
        puts("hindstat " HST_VERSION);
        return HST_EXIT_FINE;
    }
    if (!asks_for_help(argv[1]))
        return hst_run_command_line(argc - 1, argv + 1);
    if (argc > 2 && !asks_for_help(argv[2]))
        return hst_run_command_line(2, (char *[]){argv[2], "--help"});
    hst_print_overview(stdout);
    return HST_EXIT_FINE;
}
