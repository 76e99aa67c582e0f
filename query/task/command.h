/*
 * A command is one file and one row of the table in query/commands.c. Dispatch, parsing and help
 * all read these declarations, so they cannot disagree.
 *
 * (1) A report fills its task's result and adds notes. It never prints.
 * (2) `run` returns 0, or an error code with the task's `err` set.
 */
#pragma once

#include "query/output/formats.h"

struct hst_task;

struct hst_option {
    const char *name;  /* Without its dashes. NULL ends a list. */
    const char *value; /* What help calls its value, or NULL if it takes none. */
    const char *help;
    char letter;
};

/* Which of the common options a command takes, and what else the frame must know of it. */
enum {
    HST_TAKES_STORES = 1 << 0,
    HST_TAKES_SERVER = 1 << 1, /* Its -d may be a ClickHouse server. */
    HST_ONLY_SCANS = 1 << 2,   /* It reads no list of runs, which on a server would be long. */
    HST_TAKES_WINDOW = 1 << 3,
    HST_TAKES_WHERE = 1 << 4,
    HST_TAKES_BY = 1 << 5,
    HST_TAKES_EVERY = 1 << 6,
    HST_TAKES_OUTPUT = 1 << 7, /* -o and --tz */
    HST_TAKES_FORMAT = 1 << 8, /* --format, its variants and --sort. The result is printed. */
    HST_TAKES_LIMIT = 1 << 9,
    HST_TAKES_PATTERNS = 1 << 10,
    HST_TAKES_PROGRAM = 1 << 11,  /* Options end at the first operand, and errors exit with 125. */
    HST_TAKES_TERMINAL = 1 << 12, /* It draws, asks or shows progress, so it is never paged. */

    HST_TAKES_FILTER = HST_TAKES_WINDOW | HST_TAKES_WHERE,
    HST_TAKES_ROWS = HST_TAKES_FORMAT | HST_TAKES_LIMIT,
    HST_TABULATES = HST_TAKES_STORES | HST_TAKES_OUTPUT | HST_TAKES_ROWS,
    HST_LISTS = HST_TABULATES | HST_TAKES_FILTER | HST_TAKES_PATTERNS,
    HST_AGGREGATES = HST_LISTS | HST_TAKES_BY | HST_TAKES_EVERY,
    HST_REPORTS_CELLS = HST_AGGREGATES | HST_TAKES_SERVER | HST_ONLY_SCANS,
};

struct hst_command {
    const char *name;
    const char *summary;
    const char *operands; /* For help, as "[FILE]". NULL if it takes patterns, or nothing. */
    const char *description;
    const char *examples; /* Lines, each with a newline, and without the program's name. */
    unsigned takes;
    const struct hst_option *options; /* Its own, or NULL. One may stand in for a common one. */
    const char *const *keys;          /* Its own keys of --where and --by, then NULL. Or NULL. */
    const struct hst_column *columns;
    int (*run)(struct hst_task *task);
};

struct hst_command_group {
    const char *title; /* NULL ends the table. */
    const struct hst_command *const *commands;
};

extern const struct hst_command_group hst_command_groups[];

/* NULL, with an error that gives the nearest name, if there is none. */
const struct hst_command *hst_command_find(const char *name, struct hst_error *err);
/* The command's own options and then its common ones, by number. NULL after the last. */
const struct hst_option *hst_command_option(const struct hst_command *command, size_t number);
/* NULL if it has none of that name. */
const struct hst_option *hst_command_option_named(const struct hst_command *command,
                                                  const char *name);
/* Whether what help calls a value, or the operands, stands for files. That may be NULL. */
bool hst_value_is_path(const char *value);

void hst_print_commands(FILE *stream);
void hst_print_overview(FILE *stream);
void hst_print_help(const struct hst_command *command, FILE *stream);
