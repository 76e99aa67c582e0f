/*
 * (1) Commas and white space separate events, and an empty item is no event.
 * (2) Nothing separates inside `pmu/a=1,b=2/`. The slash in `mem:0x10/8` opens no terms.
 * (3) A name comes once, unless another group needs it too.
 */
#include "recorder/sources/pmu/list.h"

#include "store/base/text.h"
#include "store/base/units.h"

#include <stdio.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define SEPARATORS "," SPACES
#define MODIFIERS "ukhIGHpPDeWSb"

const char *hst_event_modifiers(const char *name)
{
    const char *end = name + strlen(name);
    const char *at = end;
    while (at > name && strchr(MODIFIERS, at[-1]))
        at--;
    if (at == name || at == end)
        return NULL;
    return at[-1] == ':' || (at[-1] == '/' && strchr(name, '/') != at - 1) ? at : NULL;
}

static size_t name_length(const char *text)
{
    bool in_terms = false;
    size_t length = 0;
    for (; text[length]; length++) {
        const char *at = text + length;
        if (*at == '/')
            in_terms = !in_terms && strchr(at + 1, '/') &&
                       !(hst_starts_with(text, "mem:") && at[1] >= '0' && at[1] <= '9');
        else if (!in_terms && strchr("@{}" SEPARATORS, *at))
            break;
    }
    return length;
}

static int fail_too_long(struct hst_error *err)
{
    return hst_fail(err, HST_EINVAL, "an event's name is longer than the limit of %d bytes",
                    HST_EVENT_NAME_SIZE - 1);
}

static int scan_name(const char **at, struct hst_event_spec *spec, struct hst_error *err)
{
    size_t length = name_length(*at);
    if (length == 0 || **at == ':')
        return hst_fail(err, HST_EINVAL, "an event's name is missing before '%c'", **at);
    if (length >= sizeof(spec->name))
        return fail_too_long(err);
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
    if (!whole || hz < 1 || (*text && !strchr("}" SEPARATORS, *text)))
        return hst_fail(err, HST_EINVAL,
                        "the rate of '%s' must be a whole number of samples a second, from 1 up",
                        spec->name);
    spec->hz = (uint64_t)hz;
    spec->has_rate = true;
    *at = text;
    return 0;
}

static int scan_optional_rate(const char **at, struct hst_event_spec *spec, struct hst_error *err)
{
    *at += strspn(*at, SPACES);
    if (**at != '@')
        return 0;
    if (!spec->hz)
        return hst_fail(err, HST_EINVAL, "'%s' has a rate, which only a sampled event takes",
                        spec->name);
    ++*at;
    return scan_rate(at, spec, err);
}

static int fail_too_many(struct hst_error *err)
{
    return hst_fail(err, HST_EINVAL, "a list may have at most %d events", HST_EVENTS_MAX);
}

static int add_once(hst_event_list *list, struct hst_event_spec spec, struct hst_error *err)
{
    hst_array_each (earlier, list) {
        if (strcmp(earlier->name, spec.name) != 0)
            continue;
        if (earlier->hz != spec.hz)
            return hst_fail(err, HST_EINVAL, "'%s' is given two different rates", spec.name);
        if (!spec.group || spec.group == earlier->group)
            return 0;
        spec.repeats++;
    }
    if (list->count == HST_EVENTS_MAX)
        return fail_too_many(err);
    return hst_array_push(list, spec) ? 0 : hst_fail_memory(err);
}

static int scan_event(const char **at, struct hst_event_spec *spec, struct hst_error *err)
{
    int rc = scan_name(at, spec, err);
    return rc < 0 ? rc : scan_optional_rate(at, spec, err);
}

static int scan_members(const char **at, const struct hst_event_spec *blank,
                        hst_event_list *members, struct hst_error *err)
{
    for (++*at; *(*at += strspn(*at, SEPARATORS)) != '}';) {
        if (!**at || **at == '{')
            return hst_fail(err, HST_EINVAL, "a group lacks its '}'");
        struct hst_event_spec member = *blank;
        int rc = scan_event(at, &member, err);
        if (rc < 0 || (rc = add_once(members, member, err)) < 0)
            return rc;
    }
    ++*at;
    return members->count ? 0 : hst_fail(err, HST_EINVAL, "a group has no events");
}

static int add_modifiers(struct hst_event_spec *spec, const char *modifiers, size_t length,
                         struct hst_error *err)
{
    size_t used = strlen(spec->name);
    bool joins = hst_event_modifiers(spec->name) || hst_ends_with(spec->name, "/");
    if (used + length + !joins >= sizeof(spec->name))
        return fail_too_long(err);
    sprintf(spec->name + used, "%s%.*s", joins ? "" : ":", (int)length, modifiers);
    return 0;
}

/* "{a,b}:u@99". The modifiers and the rate go to each member. */
static int scan_group(const char **at, struct hst_event_spec whole, hst_event_list *list,
                      struct hst_error *err)
{
    hst_event_list members = {0};
    whole.group = (unsigned)list->count + 1;
    int rc = scan_members(at, &whole, &members, err);
    const char *modifiers = *at + 1;
    size_t length = rc == 0 && **at == ':' ? strspn(modifiers, MODIFIERS) : 0;
    *at += length ? length + 1 : 0;
    if (rc == 0 && **at && !strchr("@" SEPARATORS, **at))
        rc = hst_fail(err, HST_EINVAL, "only modifiers such as ':u' may follow a group's '}'");
    snprintf(whole.name, sizeof(whole.name), "{...}");
    if (rc == 0)
        rc = scan_optional_rate(at, &whole, err);
    hst_array_each (member, &members) {
        if (!member->has_rate) {
            member->hz = whole.hz;
            member->has_rate = whole.has_rate;
        }
        if (rc == 0 && length)
            rc = add_modifiers(member, modifiers, length, err);
        if (rc == 0)
            rc = add_once(list, *member, err);
    }
    hst_array_free(&members);
    return rc;
}

int hst_event_list_parse(const char *text, bool sampled, hst_event_list *out, struct hst_error *err)
{
    hst_event_list list = {0};
    int rc = 0;
    for (const char *at = text ? text : ""; rc == 0 && *(at += strspn(at, SEPARATORS));) {
        struct hst_event_spec spec = {.hz = sampled ? HST_DEFAULT_HZ : 0};
        if (*at == '{')
            rc = scan_group(&at, spec, &list, err);
        else if ((rc = scan_event(&at, &spec, err)) == 0)
            rc = add_once(&list, spec, err);
    }
    if (rc < 0)
        hst_array_free(&list);
    else
        *out = list;
    return rc;
}
