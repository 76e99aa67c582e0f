/*
 * What stands between the slashes of `pmu/.../`.
 *
 * (1) A term is one of perf's own, a field in the device's format/, or an event in its events/.
 * (2) Later terms overrule earlier ones, and an event's file has no further events in it.
 */
#include "recorder/sources/pmu/names/kinds.h"

#include "store/base/numbers.h"
#include "store/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

static const char *const configs[] = {"config", "config1", "config2", NULL};

struct reading {
    const char *device;
    struct hst_device_code *on_device;
    struct hst_event_code *code;
    char awaited[64]; /* A field that an event left to the user, as "core=?". */
    struct hst_error *err;
};

/* A term with no value means 1. */
static int parse_number(const struct reading *reading, const char *key, const char *value,
                        uint64_t *out)
{
    char *end = NULL;
    errno = 0;
    *out = value ? strtoull(value, &end, strncasecmp(value, "0x", 2) == 0 ? 16 : 10) : 1;
    if (value && (errno || *end || *value < '0' || *value > '9'))
        return hst_fail(reading->err, HST_EINVAL, "'%s' needs a number, such as 12 or 0x3c", key);
    return 0;
}

/* `format` is such as "config:0-7,32-35". The value's low bits go to the first range. */
static int set_field(const struct reading *reading, const char *key, char *format, uint64_t value)
{
    char *ranges = format;
    int word = hst_word_index(configs, strsep(&ranges, ":"));
    hst_id_list bits = {0};
    int rc = word < 0 || !ranges ? HST_EINVAL : hst_id_list_parse(ranges, &bits);
    hst_array_each (bit, &bits) {
        if (rc < 0 || *bit > 63)
            break;
        uint64_t *config = &reading->on_device->config[word];
        *config = (*config & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }
    size_t width = bits.count;
    hst_array_free(&bits);
    if (rc == HST_ENOMEM)
        return hst_fail_memory(reading->err);
    if (rc < 0)
        return hst_fail(reading->err, HST_EINVAL, "'%s' lies outside config to config2", key);
    return value ? hst_fail(reading->err, HST_EINVAL, "'%s' must fit in %zu bits", key, width) : 0;
}

static int set_branch_filters(const struct reading *reading, char *filters)
{
    /* In the order of the bits of branch_sample_type. */
    static const char *const names[] = {"u",       "k",        "hv",       "any",   "any_call",
                                        "any_ret", "ind_call", "abort_tx", "in_tx", "no_tx",
                                        "cond",    "stack",    "ind_jmp",  "call",  NULL};
    uint64_t mask = 0;
    for (char *filter; (filter = strsep(&filters, "+"));) {
        int bit = hst_choose(names, filter, "branch filter", reading->err);
        if (bit < 0)
            return bit;
        mask |= UINT64_C(1) << bit;
    }
    if (!(mask & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        mask |= PERF_SAMPLE_BRANCH_ANY;
    reading->code->attr.branch_sample_type = mask;
    return 0;
}

static int set_sampling(const struct reading *reading, const char *key, const char *value)
{
    struct perf_event_attr *attr = &reading->code->attr;
    uint64_t number;
    int rc = parse_number(reading, key, value, &number);
    if (rc == 0 && (number < 1 || number > INT64_MAX))
        rc = hst_fail(reading->err, HST_EINVAL, "'%s' must be from 1 to 2^63-1", key);
    if (strcmp(key, "max-stack") == 0) {
        attr->sample_max_stack = (uint16_t)HST_MIN(number, UINT16_MAX);
    } else {
        attr->freq = strcmp(key, "freq") == 0;
        attr->sample_period = number;
    }
    return rc;
}

/* These two return 1 if the term is not of their sort. */
static int apply_own(const struct reading *reading, const char *key, char *value)
{
    static const char *const sampling[] = {"period", "freq", "max-stack", NULL};
    int word = hst_word_index(configs, key);
    if (word >= 0)
        return parse_number(reading, key, value, &reading->on_device->config[word]);
    if (hst_word_index(sampling, key) >= 0)
        return set_sampling(reading, key, value);
    if (strcmp(key, "branch_type") == 0 && value)
        return set_branch_filters(reading, value);
    if (strcmp(key, "name") != 0 || !value)
        return 1;
    size_t quoted = *value == '\'' && value[1] && hst_ends_with(value, "'");
    snprintf(reading->code->name, sizeof(reading->code->name), "%.*s",
             (int)(strlen(value) - 2 * quoted), value + quoted);
    return 0;
}

static int apply_field(struct reading *reading, const char *key, const char *value)
{
    char format[128];
    uint64_t number;
    if (!reading->device ||
        !hst_host_read(format, sizeof(format), "%s/format/%s", reading->device, key) || !*format)
        return 1;
    if (value && strcmp(value, "?") == 0) {
        snprintf(reading->awaited, sizeof(reading->awaited), "%s", key);
        return 0;
    }
    if (strcmp(key, reading->awaited) == 0)
        reading->awaited[0] = '\0';
    int rc = parse_number(reading, key, value, &number);
    return rc < 0 ? rc : set_field(reading, key, format, number);
}

/* Cuts the next "key" or "key=value" off a list. False at its end. */
static bool next_term(char **rest, char **key, char **value)
{
    do {
        if (!(*value = strsep(rest, ",")))
            return false;
        *key = hst_trim(strsep(value, "="));
    } while (!**key && !*value);
    if (*value)
        *value = hst_trim(*value);
    return true;
}

static int expand_event(struct reading *reading, const char *event)
{
    struct hst_event_code *code = reading->code;
    char terms[512];
    hst_host_read(terms, sizeof(terms), "%s/events/%s", reading->device, event);
    hst_host_read(code->unit, sizeof(code->unit), "%s/events/%s.unit", reading->device, event);
    hst_host_read(code->scale, sizeof(code->scale), "%s/events/%s.scale", reading->device, event);
    int rc = 0;
    for (char *rest = terms, *key, *value; rc == 0 && next_term(&rest, &key, &value);)
        if ((rc = apply_own(reading, key, value)) > 0 &&
            (rc = apply_field(reading, key, value)) > 0)
            rc = hst_fail(reading->err, HST_EINVAL, "sysfs defines '%s' with an unknown term '%s'",
                          event, key);
    return rc;
}

/* "r1a8" is a raw code, and "cycles" that generic event on this one of a hybrid CPU's PMUs. */
static int apply_code(const struct reading *reading, const char *word)
{
    struct hst_device_code *on_device = reading->on_device;
    struct hst_device_code generic = {0};
    char *end;
    uint64_t raw = word[0] == 'r' ? strtoull(word + 1, &end, 16) : 0;
    if (word[0] == 'r' && end > word + 1 && !*end) {
        on_device->config[0] = raw;
    } else if (hst_generic_find(word, &generic) && generic.type != PERF_TYPE_SOFTWARE &&
               !reading->code->is_uncore &&
               (on_device->cpus.count || on_device->type == PERF_TYPE_RAW)) {
        uint64_t chosen = on_device->cpus.count ? on_device->type : 0;
        on_device->config[0] = generic.config[0] | chosen << 32;
        on_device->type = generic.type;
    } else {
        return 1;
    }
    return 0;
}

static int apply_event(struct reading *reading, const char *key, const char *value)
{
    struct hst_folder events = hst_folder_list("%s/events", reading->device);
    struct hst_folder fields = hst_folder_list("%s/format", reading->device);
    struct hst_nearest nearest = {.typed = key};
    int rc = 1;
    for (int i = 0; !value && rc > 0 && i < events.count; i++) {
        hst_nearest_offer(&nearest, events.entries[i]->d_name);
        if (strcasecmp(events.entries[i]->d_name, key) == 0)
            rc = expand_event(reading, events.entries[i]->d_name);
    }
    if (rc > 0 && !value)
        rc = apply_code(reading, key);
    for (int i = 0; i < fields.count; i++)
        hst_nearest_offer(&nearest, fields.entries[i]->d_name);
    if (rc > 0)
        rc = hst_fail_unknown(reading->err, value ? "term" : "event or term", &nearest);
    hst_folder_free(&events);
    hst_folder_free(&fields);
    return rc;
}

int hst_terms_apply(const char *terms, const char *device, struct hst_device_code *on_device,
                    struct hst_event_code *code, struct hst_error *err)
{
    struct reading reading = {.device = device, .on_device = on_device, .code = code, .err = err};
    char copy[2 * HST_EVENT_NAME_SIZE];
    snprintf(copy, sizeof(copy), "%s", terms);
    int rc = 0;
    for (char *rest = copy, *key, *value; rc == 0 && next_term(&rest, &key, &value);) {
        if ((rc = apply_own(&reading, key, value)) > 0)
            rc = apply_field(&reading, key, value);
        if (rc > 0 && device)
            rc = apply_event(&reading, key, value);
        else if (rc > 0)
            rc = hst_fail(
                err, HST_EINVAL,
                "unknown term '%s'; use period=, freq=, max-stack=, branch_type= or name=", key);
    }
    if (rc == 0 && reading.awaited[0])
        return hst_fail(err, HST_EINVAL, "it needs a value for '%s'; add %s=N between the slashes",
                        reading.awaited, reading.awaited);
    return rc;
}
