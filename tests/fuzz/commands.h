/*
 * Runs the CLI's commands inside this process, in a folder of its own, with their output dropped.
 * Its HTTP functions take the place of the real ones, so no command reaches a server.
 */
#pragma once

#include "query/task/task.h"
#include "store/fleet/http.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/basics.h"

#include <dirent.h>
#include <time.h>

#define SERVER "clickhouse://127.0.0.1:1/fleet"
#define PUSH "push --retry-for 0s " SERVER

enum { WORDS_MAX = 32 };

/* A line "#TEXT" and the lines after it are the answer to each statement that holds the text. */
static const char *server_answers = "#FROM `fleet`.layout\n1\t\t1\t.\n";
static long server_status = 200;

int hst_http_open(const struct hst_address *address UNUSED, struct hst_http **out,
                  struct hst_error *err UNUSED)
{
    *out = NULL;
    return 0;
}

void hst_http_close(struct hst_http *http UNUSED)
{
}

int hst_http_post(struct hst_http *http UNUSED, const struct hst_http_request *request,
                  long *status, struct hst_error *err)
{
    *status = server_status;
    for (const char *at = server_answers, *end; *at == '#'; at = end) {
        const char *rows = strchrnul(at, '\n');
        end = strstr(rows, "\n#") ? strstr(rows, "\n#") + 1 : strchr(rows, '\0');
        if (!*rows || !memmem(request->body, request->size, at + 1, (size_t)(rows++ - at - 1)))
            continue;
        size_t half = (size_t)(end - rows) / 2;
        return request->receive(rows, half, *status, request->context) &&
                       request->receive(rows + half, (size_t)(end - rows) - half, *status,
                                        request->context)
                   ? 0
                   : hst_fail(err, HST_EBUSY, "the transfer was ended");
    }
    return 0;
}

static void *own_folder;

static inline void leave_own_folder(void)
{
    leave_scratch_folder(&own_folder);
}

/* Empties it, and enters it. */
static inline void enter_own_folder(void)
{
    if (!own_folder) {
        if (access("/dev/shm", W_OK) == 0)
            setenv("TMPDIR", "/dev/shm", 0);
        REQUIRE(enter_scratch_folder(&own_folder) == 0 && atexit(leave_own_folder) == 0);
        setenv("HINDSTAT_LIVE_DIR", own_folder, 1);
    }
    setenv("HINDSTAT_DB", "store.db", 1); /* A command's -d changes it. */
    REQUIRE(chdir(own_folder) == 0);
    DIR *folder = opendir(".");
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            nftw(entry->d_name, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    closedir(folder);
}

static inline void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

/* What the last command said on standard error, cut to fit. */
static char remarks[4096];

/* `mark` divides the words. Gives the exit status. FUZZ_VERBOSE shows the line and the remarks. */
static inline int run_words(const char *line, char mark)
{
    char *copy = strdup(line);
    char *words[WORDS_MAX + 1] = {0};
    int count = 0;
    for (char *rest = copy; rest && count < WORDS_MAX;)
        words[count++] = strsep(&rest, (char[]){mark, '\0'});
    if (getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "hindstat %s\n", line);
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();

    FILE *const real[] = {stdout, stderr};
    memset(remarks, 0, sizeof(remarks));
    stdout = fopen("/dev/null", "we");
    stderr = fmemopen(remarks, sizeof(remarks) - 1, "w");
    REQUIRE(copy && stdout && stderr);
    int status = hst_run_command_line(count, words);
    fclose(stdout);
    fclose(stderr);
    stdout = real[0];
    stderr = real[1];

    if (getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "%sexit status %d\n", remarks, status);
    REQUIRE(status >= HST_EXIT_FINE && status <= HST_EXIT_NO_DATA);
    REQUIRE(status != HST_EXIT_ERROR || *remarks);
    free(copy);
    return status;
}

static inline int run_command(const char *line)
{
    return run_words(line, ' ');
}
