/*
 * (1) Commas and white space separate events, and an empty item is no event.
 * (2) Nothing separates inside perf's `pmu/a=1,b=2/` and `{a,b}`, so each gets one status.
 */
#include "recorder/sources/pmu/list.h"

#include "store/base/text.h"
#include "store/base/units.h"

#include <strings.h>

#define SPACES " \t\r\n"
#define SEPARATORS "," SPACES

static size_t name_length(const char *text)
{
    bool in_terms = false;
    bool in_group = false;
    size_t length = 0;
    for (; text[length]; length++) {
        char c = text[length];
        if (c == '/')
            in_terms = !in_terms && strchr(text + length + 1, '/');
        else if (c == '{' || c == '}')
            in_group = c == '{' && strchr(text + length, '}');
        else if (!in_terms && !in_group && strchr("@" SEPARATORS, c))
            break;
    }
    return length;
}

static int scan_name(const char **at, struct hst_event_spec *spec, struct hst_error *err)
{
    size_t length = name_length(*at);
    if (length == 0 || **at == ':')
        return hst_fail(err, HST_EINVAL, "an event's name is missing before '%c'", **at);
    if (length >= sizeof(spec->name))
        return hst_fail(err, HST_EINVAL, "an event's name is longer than the limit of %zu bytes",
                        sizeof(spec->name) - 1);
    memcpy(spec->name, *at, length);
    spec->name[length] = '\0';
    *at += length;
    if (!hst_utf8_valid(spec->name))
        return hst_fail(err, HST_EINVAL, "an event's name is not UTF-8");
    return 0;
}

static int scan_rate(const char **at, struct hst_event_spec *spec, struct hst_error *err)
{
    const char *text = *at + strspn(*at, SPACES);
    int64_t hz = 0;
    bool whole = text[strspn(text, "0123456789")] != '.' && hst_scan_decimal(&text, 1, &hz);
    const char *unit = text + strspn(text, SPACES);
    if (strncasecmp(unit, "Hz", 2) == 0)
        text = unit + 2;
    if (!whole || hz < 1 || (*text && !strchr(SEPARATORS, *text)))
        return hst_fail(err, HST_EINVAL,
                        "the rate of '%s' must be a whole number of samples a second, from 1 up",
                        spec->name);
    spec->hz = (uint64_t)hz;
    *at = text;
    return 0;
}

static int add_once(hst_event_list *list, const struct hst_event_spec *spec, struct hst_error *err)
{
    hst_array_each (earlier, list) {
        if (strcmp(earlier->name, spec->name) != 0)
            continue;
        if (earlier->hz != spec->hz)
            return hst_fail(err, HST_EINVAL, "'%s' is given two different rates", spec->name);
        return 0;
    }
    if (list->count == HST_EVENTS_MAX)
        return hst_fail(err, HST_EINVAL, "a list may have at most %d events", HST_EVENTS_MAX);
    return hst_array_push(list, *spec) ? 0 : hst_fail_memory(err);
}

static int scan_event(const char **at, bool sampled, hst_event_list *list, struct hst_error *err)
{
    struct hst_event_spec spec = {.hz = sampled ? HST_DEFAULT_HZ : 0};
    int rc = scan_name(at, &spec, err);
    if (rc < 0)
        return rc;
    *at += strspn(*at, SPACES);
    if (**at == '@') {
        if (!sampled)
            return hst_fail(err, HST_EINVAL, "'%s' has a rate, which only a sampled event takes",
                            spec.name);
        ++*at;
        rc = scan_rate(at, &spec, err);
    }
    return rc < 0 ? rc : add_once(list, &spec, err);
}

int hst_event_list_parse(const char *text, bool sampled, hst_event_list *out, struct hst_error *err)
{
    hst_event_list list = {0};
    for (const char *at = text ? text : ""; *(at += strspn(at, SEPARATORS));) {
        int rc = scan_event(&at, sampled, &list, err);
        if (rc < 0) {
            hst_array_free(&list);
            return rc;
        }
    }
    *out = list;
    return 0;
}
