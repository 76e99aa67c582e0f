/* The table of settings, and how each type of value is read and shown. */
#include "recorder/config/config.h"

#include "recorder/config/choice.h"
#include "recorder/sources/pmu/calls.h"
#include "recorder/sources/pmu/pmu.h"
#include "store/base/numbers.h"
#include "store/base/text.h"
#include "store/base/units.h"

#include <inttypes.h>
#include <stdio.h>

struct hst_setting_type {
    int (*parse)(const struct hst_setting *setting, const char *text, void *field,
                 struct hst_error *err);
    void (*show)(const struct hst_setting *setting, const void *field, struct hst_buffer *out);
    /* For the types that use them. */
    int (*parse_number)(const char *text, int64_t *value, struct hst_error *err);
    struct hst_short_text (*spell_number)(int64_t value);
    int (*check)(const char *text, struct hst_error *err); /* A list, or each pair's value. */
};

static const char *const trace_modes[] = {"all", "incidents", "off", NULL};

static int parse_text(const struct hst_setting *setting, const char *text, void *field,
                      struct hst_error *err)
{
    if (strlen(text) >= setting->size)
        return hst_fail(err, HST_EINVAL, "longer than the limit of %zu bytes", setting->size - 1);
    int rc = setting->type->check ? setting->type->check(text, err) : 0;
    if (rc == 0)
        memcpy(field, text, strlen(text) + 1);
    return rc;
}

static void show_text(const struct hst_setting *setting, const void *field, struct hst_buffer *out)
{
    (void)setting;
    hst_buffer_add_text(out, field);
}

static int parse_number(const struct hst_setting *setting, const char *text, void *field,
                        struct hst_error *err)
{
    const struct hst_setting_type *type = setting->type;
    int64_t value;
    int rc = type->parse_number(text, &value, err);
    if (rc < 0)
        return rc;
    if (value < setting->least || value > setting->most)
        return hst_fail(
            err, HST_EINVAL, "'%.64s' is %s the limit of %s", text,
            value < setting->least ? "below" : "above",
            type->spell_number(value < setting->least ? setting->least : setting->most).text);
    *(int64_t *)field = value;
    return 0;
}

static void show_number(const struct hst_setting *setting, const void *field,
                        struct hst_buffer *out)
{
    hst_buffer_add_text(out, setting->type->spell_number(*(const int64_t *)field).text);
}

static struct hst_short_text spell_count(int64_t count)
{
    struct hst_short_text out;
    snprintf(out.text, sizeof(out.text), "%" PRId64, count);
    return out;
}

static int parse_flag(const struct hst_setting *setting, const char *text, void *field,
                      struct hst_error *err)
{
    (void)setting;
    return hst_parse_switch(text, field, err);
}

static void show_flag(const struct hst_setting *setting, const void *field, struct hst_buffer *out)
{
    (void)setting;
    hst_buffer_add_text(out, *(const bool *)field ? "true" : "false");
}

static int parse_trace(const struct hst_setting *setting, const char *text, void *field,
                       struct hst_error *err)
{
    (void)setting;
    bool on;
    int mode = hst_parse_switch(text, &on, err) < 0 ? hst_choose(trace_modes, text, "mode", err)
               : on                                 ? HST_TRACE_ALL
                                                    : HST_TRACE_OFF;
    if (mode < 0)
        return mode;
    *(int *)field = mode;
    return 0;
}

static void show_trace(const struct hst_setting *setting, const void *field, struct hst_buffer *out)
{
    (void)setting;
    hst_buffer_add_text(out, trace_modes[*(const int *)field]);
}

static int parse_pairs(const struct hst_setting *setting, const char *text, void *field,
                       struct hst_error *err)
{
    const struct hst_setting_type *type = setting->type;
    struct hst_labels pairs;
    int rc = (type->check ? hst_pairs_parse : hst_labels_parse)(text, &pairs, err);
    for (size_t i = 0; rc == 0 && i < pairs.count; i++) {
        const char *value = hst_labels_value(&pairs, i);
        if (!type->check || (rc = type->check(value, err)) == 0)
            rc = hst_labels_set(field, hst_labels_key(&pairs, i), value, err);
    }
    return rc;
}

static void show_pairs(const struct hst_setting *setting, const void *field, struct hst_buffer *out)
{
    (void)setting;
    hst_labels_add_text(out, field);
}

static int check_switch(const char *text, struct hst_error *err)
{
    bool on;
    return hst_parse_switch(text, &on, err);
}

static int check_duration(const char *text, struct hst_error *err)
{
    int64_t ns;
    return hst_parse_duration(text, &ns, err);
}

#define NUMBER_TYPE(reader, speller)                                                               \
    {                                                                                              \
        .parse = parse_number, .show = show_number, .parse_number = (reader),                      \
        .spell_number = (speller)                                                                  \
    }

/* clang-format off */
static const struct hst_setting_type
    text_type = {.parse = parse_text, .show = show_text},
    events_type = {.parse = parse_text, .show = show_text, .check = hst_pmu_check_events},
    sample_type = {.parse = parse_text, .show = show_text, .check = hst_pmu_check_sample},
    calls_type = {.parse = parse_text, .show = show_text, .check = hst_calls_check},
    per_type = {.parse = parse_text, .show = show_text, .check = hst_pmu_check_per},
    kinds_type = {.parse = parse_text, .show = show_text, .check = hst_kinds_check},
    filter_type = {.parse = parse_text, .show = show_text, .check = hst_name_filter_check},
    flag_type = {.parse = parse_flag, .show = show_flag},
    trace_type = {.parse = parse_trace, .show = show_trace},
    labels_type = {.parse = parse_pairs, .show = show_pairs},
    switches_type = {.parse = parse_pairs, .show = show_pairs, .check = check_switch},
    durations_type = {.parse = parse_pairs, .show = show_pairs, .check = check_duration},
    duration_type = NUMBER_TYPE(hst_parse_duration, hst_spell_duration),
    size_type = NUMBER_TYPE(hst_parse_size, hst_spell_size),
    count_type = NUMBER_TYPE(hst_parse_count, spell_count);

#define SETTING(name, kind, field) .key = (name), .type = &(kind), \
    .offset = offsetof(struct hst_config, field), .size = sizeof(((struct hst_config *)0)->field)

const struct hst_setting hst_settings[HST_SETTINGS] = {
    {SETTING("enabled", flag_type, enabled), .initial = "true",
     .help = "false turns every call into a no-op"},
    {SETTING("db", text_type, db), .initial = "hindstat.db",
     .help = "the store; %n stands for the node"},
    {SETTING("period", duration_type, period_ns), .initial = "10s", .least = 10 * HST_MS, .most = HST_DAY,
     .help = "the time between snapshots"},
    {SETTING("node", text_type, node),
     .help = "the name of this machine"},
    {SETTING("labels", labels_type, labels),
     .help = "labels of the run: release=2.4.1,role=decode"},
    {SETTING("families", switches_type, families),
     .help = "families to record or not: process=off,debug*=off"},
    {SETTING("live_dir", text_type, live_dir),
     .help = "the folder of live segments, best on tmpfs"},
    {SETTING("trace", trace_type, trace), .initial = "all",
     .help = "which spans are kept one by one: all, incidents or off"},
    {SETTING("ring_size", size_type, ring_bytes), .initial = "1MiB", .least = 4 * HST_KIB, .most = 64 * HST_MIB,
     .help = "the trace ring of each thread, rounded up to a power of two"},
    {SETTING("ignore_first", count_type, ignore_first), .most = INT64_MAX,
     .help = "calls of each op to leave out at the start of a run"},
    {SETTING("period_calls", count_type, period_calls), .most = INT64_MAX,
     .help = "end the period early once an op has had this many calls; 0 for never"},
    {SETTING("max_size", size_type, max_bytes), .initial = "4GiB", .least = HST_MIB, .most = INT64_MAX,
     .help = "the cap of a new store; `hindstat compact` changes it later"},
    {SETTING("pmu.events", events_type, pmu_events),
     .help = "events to count, as perf spells them"},
    {SETTING("pmu.sample", sample_type, pmu_sample),
     .help = "what to sample: cpu-clock@99"},
    {SETTING("pmu.syscalls", calls_type, pmu_syscalls),
     .help = "system calls to time as ops: all, or read,futex"},
    {SETTING("pmu.per", per_type, pmu_per),
     .help = "what to keep apart in PMU events: none, thread or cpu"},
    {SETTING("activity.kinds", kinds_type, activity_kinds), .initial = "all",
     .help = "which of api, kernel, memcpy, comm and marker to keep, or all or none"},
    {SETTING("activity.filter", filter_type, activity_filter),
     .help = "names of activity to keep, or with - to leave out: kernel=gemm*,api=-cudaGet*"},
    {SETTING("incidents.slower_than", durations_type, slower_than),
     .help = "a call that takes longer is an incident: kv.get=50ms,kv.*=1s"},
    {SETTING("incidents.before", duration_type, incident_before_ns), .initial = "5s", .most = HST_DAY,
     .help = "trace to keep from before an incident"},
    {SETTING("incidents.after", duration_type, incident_after_ns), .initial = "2s", .most = HST_DAY,
     .help = "trace to keep from after an incident"},
    {SETTING("incidents.min_gap", duration_type, incident_gap_ns), .initial = "10s", .most = HST_DAY,
     .help = "the least time between two incidents from one source"},
};
/* clang-format on */

const struct hst_setting *hst_setting_find(const char *key, struct hst_error *err)
{
    for (size_t i = 0; i < HST_SETTINGS; i++)
        if (strcmp(hst_settings[i].key, key) == 0)
            return &hst_settings[i];
    struct hst_nearest nearest = {.typed = key};
    for (size_t i = 0; i < HST_SETTINGS; i++) {
        hst_nearest_offer(&nearest, hst_settings[i].key);
        if (hst_starts_with(hst_settings[i].key, key) && hst_settings[i].key[strlen(key)] == '.') {
            nearest.best = hst_settings[i].key; /* Of a section, the first key is the main one. */
            break;
        }
    }
    hst_fail_unknown(err, "key", &nearest);
    return NULL;
}

bool hst_setting_is_pairs(const struct hst_setting *setting)
{
    return setting->type->parse == parse_pairs;
}

bool hst_setting_is_list(const struct hst_setting *setting)
{
    return hst_setting_is_pairs(setting) || setting->type->check;
}

int hst_setting_apply(const struct hst_setting *setting, const char *value, const char *origin,
                      struct hst_config *config, struct hst_error *err)
{
    int rc = setting->type->parse(setting, value, (char *)config + setting->offset, err);
    if (rc == 0)
        hst_utf8_copy(config->origins[setting - hst_settings], HST_ORIGIN_BYTES, origin);
    return rc;
}

void hst_setting_show(const struct hst_setting *setting, const struct hst_config *config,
                      struct hst_buffer *out)
{
    setting->type->show(setting, (const char *)config + setting->offset, out);
}

void hst_setting_variable(const struct hst_setting *setting, char variable[64])
{
    snprintf(variable, 64, "HINDSTAT_%s", setting->key);
    for (char *at = variable; *at; at++) {
        if (*at == '.')
            *at = '_';
        else if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    }
}

static const char *best_match(const struct hst_labels *pairs, const char *name)
{
    const char *value = hst_labels_get(pairs, name);
    size_t longest = value ? SIZE_MAX : 0;
    for (size_t i = 0; i < pairs->count; i++) {
        const char *glob = hst_labels_key(pairs, i);
        if (strlen(glob) > longest && hst_glob_matches(glob, name)) {
            longest = strlen(glob);
            value = hst_labels_value(pairs, i);
        }
    }
    return value;
}

bool hst_config_records(const struct hst_config *config, const char *series_name)
{
    char family[256];
    snprintf(family, sizeof(family), "%.*s", (int)hst_family_length(series_name), series_name);
    const char *value = best_match(&config->families, family);
    bool on = true;
    struct hst_error ignored;
    if (value)
        hst_parse_switch(value, &on, &ignored);
    return on;
}

int64_t hst_config_slow_ns(const struct hst_config *config, const char *op_name)
{
    const char *value = best_match(&config->slower_than, op_name);
    int64_t ns = INT64_MAX;
    struct hst_error ignored;
    if (value)
        hst_parse_duration(value, &ns, &ignored);
    return ns;
}
