/* Running a command line on the store a.db, within the test's own process. */
#pragma once

#include "query/task/task.h"
#include "tests/unit/basics.h"

#include <fcntl.h>

/* The rows of its CSV, without the header, until the next call. It must exit with 0. */
#define answer_of(...) run_command((char *[]){__VA_ARGS__, "-d", "a.db", "-o", "answer.csv", NULL})

static inline const char *text_of_file(const char *path)
{
    static char text[1 << 16];
    assert_true(hst_read_small_file(path, text, sizeof(text)));
    return text;
}

/* What it says on standard error is left in notes.txt. */
static inline const char *run_command(char **words)
{
    int count = 0;
    while (words[count])
        count++;
    int saved = dup(STDERR_FILENO);
    int notes = open("notes.txt", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(notes, STDERR_FILENO);
    int status = hst_run_command_line(count, words);
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(notes);
    if (status)
        fail_now("%s exited with %d: %s", words[0], status, text_of_file("notes.txt"));
    const char *answer = text_of_file("answer.csv");
    return answer + strcspn(answer, "\n") + 1;
}
