/*
 * The settings in force. Lowest first: defaults, hst_options, the YAML file, the environment.
 * Each setting is one row of a table, which gives its key, its variable, its parser and its help.
 */
#pragma once

#include "store/model/labels.h"

#include <limits.h>

enum hst_trace_mode { HST_TRACE_ALL, HST_TRACE_INCIDENTS, HST_TRACE_OFF };
enum { HST_SETTINGS = 22, HST_NODE_BYTES = 256, HST_ORIGIN_BYTES = 160 };

/* `hindstat run` sets it to its store, so that a recorder in the program does not count twice. */
#define HST_WATCHED_VARIABLE "HINDSTAT_WATCHED"

/* A plain value that may be copied. */
struct hst_config {
    char db[PATH_MAX];       /* Absolute, with %n replaced. */
    char live_dir[PATH_MAX]; /* Absolute. */
    char node[HST_NODE_BYTES];
    bool enabled;
    int trace; /* enum hst_trace_mode */
    int64_t period_ns, ring_bytes, max_bytes, ignore_first, period_calls;
    struct hst_labels labels, families, slower_than;
    char pmu_events[4096], pmu_sample[1024], pmu_syscalls[1024], pmu_per[16];
    char activity_kinds[128], activity_filter[1024];
    int64_t incident_before_ns, incident_after_ns, incident_gap_ns;

    char origins[HST_SETTINGS][HST_ORIGIN_BYTES];
};

struct hst_setting {
    const char *key;
    const struct hst_setting_type *type;
    size_t offset, size; /* In struct hst_config. */
    const char *initial;
    int64_t least, most; /* For a number. */
    const char *help;
};

extern const struct hst_setting hst_settings[HST_SETTINGS];

/* Copies a caller's struct, which starts with its size, over our zeroed one of that `type`. */
int hst_copy_sized(void *ours, size_t our_size, const void *theirs, const char *type,
                   struct hst_error *err);
/* `options` may be NULL. `file`, if not NULL, is read in place of any other config file. */
int hst_config_load(const struct hst_options *options, const char *file, struct hst_config *out,
                    struct hst_error *err);
/* Whether the environment turns the recorder off. Then no other setting is even read. */
bool hst_config_is_switched_off(void);
/* Whatever their origins. False also if memory runs out. */
bool hst_config_is_same(const struct hst_config *a, const struct hst_config *b);
/* The name of the folder in which one user's segments lie, made from the uid. */
#define HST_PRIVATE_FOLDER "hindstat-%u"
void hst_live_dir_default(char path[PATH_MAX]);
/* Takes the links out of `db`. Fails if its folder does not exist. */
int hst_config_resolve_store(struct hst_config *config, struct hst_error *err);

/* NULL, with an error that gives the nearest key, if there is no such setting. */
const struct hst_setting *hst_setting_find(const char *key, struct hst_error *err);
/* Whether its value is a set of pairs, which a later layer adds to. */
bool hst_setting_is_pairs(const struct hst_setting *setting);
/* Whether its value is a list, separated by commas. */
bool hst_setting_is_list(const struct hst_setting *setting);
int hst_setting_apply(const struct hst_setting *setting, const char *value, const char *origin,
                      struct hst_config *config, struct hst_error *err);
void hst_setting_show(const struct hst_setting *setting, const struct hst_config *config,
                      struct hst_buffer *out);
/* "pmu.events" gives "HINDSTAT_PMU_EVENTS". */
void hst_setting_variable(const struct hst_setting *setting, char variable[64]);

/* For both: the exact name decides, or else the longest glob that matches. */
bool hst_config_records(const struct hst_config *config, const char *series_name);
/* The duration above which a call of this op is an incident, or INT64_MAX. */
int64_t hst_config_slow_ns(const struct hst_config *config, const char *op_name);
