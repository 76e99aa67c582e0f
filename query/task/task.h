/* A task is one run of one command: what was asked, what it has open, and what it will say. */
#pragma once

#include "query/task/command.h"
#include "recorder/config/config.h"
#include "store/read/scan.h"

enum hst_exit_status {
    HST_EXIT_FINE = 0,
    HST_EXIT_FOUND = 1, /* A check that was asked for found something. */
    HST_EXIT_ERROR = 2,
    HST_EXIT_NO_DATA = 3,
    HST_EXIT_CANNOT_WATCH = 125,
};

enum { HST_CONDITIONS_MAX = 4096 };

struct hst_given_option {
    const struct hst_option *option;
    const char *value; /* "" for one that takes none. */
};

/* What this machine's live segments say of a run. */
enum hst_sighting_kind { HST_SEEN_ALIVE, HST_SEEN_WAITING, HST_SEEN_DEAD_ELSEWHERE };

struct hst_sighting {
    char run_id[HST_ID_LENGTH + 1];
    enum hst_sighting_kind kind;
};

struct hst_task {
    const struct hst_command *command;
    const char *const *keys; /* The command's own, unless it has narrowed them. */
    HST_ARRAY(struct hst_given_option) options;
    HST_ARRAY(const char *) operands;
    int64_t now_ns;

    /* From the common options. */
    struct hst_filter filter;
    struct hst_grouping grouping;
    enum hst_format format;
    struct hst_dialect dialect;
    struct hst_optional limit;

    /* From hst_find_stores and hst_open_stores. */
    struct hst_config config;
    struct hst_catalog catalog;
    HST_ARRAY(struct hst_sighting) sightings;
    bool is_part; /* Of another task, which lends it those and has checked the patterns. */

    struct hst_result result;
    struct hst_buffer order; /* The columns that rows are sorted by, below those of --sort. */
    bool has_printed;        /* The command wrote its own output in place of the result. */
    struct hst_buffer notes;
    int exit_status;
    struct hst_error err;
    struct hst_arena arena;
};

/* Runs a command line, which starts with the command's name. Returns the exit status. */
int hst_run_command_line(int argc, char **argv);
void hst_task_free(struct hst_task *task);

/* These fill `options` and `operands`, and then what comes from the common options. */
int hst_parse_arguments(struct hst_task *task, int argc, char **argv);
int hst_apply_common_options(struct hst_task *task);
/* Whether --where and --by have this key in this command alone. */
bool hst_has_own_key(const struct hst_task *task, const char *key);
/* Reads K=V or K!=V, as --where does. */
int hst_add_condition(struct hst_task *task, const char *text, struct hst_filter *filter);
/* For a command whose --by is its own: adds the keys to the grouping, as the common one does. */
int hst_add_keys(struct hst_task *task);
/* Reads the length of time buckets, as --every does. */
int hst_set_buckets(const char *text, struct hst_task *task);
/* The value that the option was last given, or NULL. */
const char *hst_option_value(const struct hst_task *task, const char *name);
/* Each of its values in turn. `*at` starts as 0. */
const char *hst_option_next(const struct hst_task *task, const char *name, size_t *at);

/* All zeros is the start of an option's items. */
struct hst_items {
    size_t at;
    char *rest;
};

/* Each item in turn, trimmed, of an option whose values are lists with commas. Then NULL. */
char *hst_option_item(struct hst_task *task, const char *name, struct hst_items *items);
/* These leave `*ns` as it is if the option was not given. */
int hst_option_duration(struct hst_task *task, const char *name, int64_t *ns);
int hst_option_time(struct hst_task *task, const char *name, int64_t *ns);

/* A line for standard error, after the data. Texts are made safe for a terminal. */
__attribute__((format(printf, 2, 3))) void hst_note(struct hst_task *task, const char *format, ...);
/* The same, at once. */
__attribute__((format(printf, 1, 2))) void hst_say(const char *format, ...);
/* Notes why there is nothing to report, sets the exit status, and gives 0. */
#define hst_no_data(task, ...)                                                                     \
    (hst_note(task, "no data: " __VA_ARGS__), (task)->exit_status = HST_EXIT_NO_DATA, 0)
