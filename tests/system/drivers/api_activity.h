/* <hindstat/activity.h> as commands of api.c. A record is MEMBER VALUE pairs. */
#pragma once

#include "tests/system/drivers/api_calls.h"

#include <hindstat/activity.h>

enum { FIELDS_MAX = 16, OPEN_ACTIVITIES = 8 };

/* A field is TYPE:KEY VALUE, where the type is s, u, r or t. */
static struct hst_field read_field(char **words)
{
    const char *key = words[0] + 2;
    return words[0][0] == 's'   ? hst_field_signed(key, strtoll(word(words, 1), NULL, 10))
           : words[0][0] == 'u' ? hst_field_unsigned(key, NUMBER(1))
           : words[0][0] == 'r' ? hst_field_real(key, strtod(word(words, 1), NULL))
                                : hst_field_text(key, TEXT(1));
}

static void read_activity(char **words, struct hst_activity *out, struct hst_field *fields)
{
    const struct {
        const char *name;
        void *number;
        uint32_t *small;
        const char **text;
    } members[] = {
        {"size", .number = &out->size},      {"kind", .small = &out->kind},
        {"flags", .small = &out->flags},     {"name", .text = &out->name},
        {"labels", .text = &out->labels},    {"category", .text = &out->category},
        {"start", .number = &out->start_ns}, {"end", .number = &out->end_ns},
        {"tid", .number = &out->tid},        {"device", .number = &out->device},
        {"stream", .number = &out->stream},  {"correlation", .number = &out->correlation},
        {"id", .number = &out->id},          {"outcome", .small = &out->outcome},
    };
    out->fields = fields;
    out->field_count = 0;
    for (; words[0]; words += 2) {
        if (words[0][1] == ':' && out->field_count < FIELDS_MAX)
            fields[out->field_count++] = read_field(words);
        for (size_t i = 0; i < LENGTH(members); i++) {
            if (IS(members[i].name) && members[i].number)
                *(uint64_t *)members[i].number = NUMBER(1);
            else if (IS(members[i].name) && members[i].small)
                *members[i].small = NUMBER(1);
            else if (IS(members[i].name) && members[i].text)
                *members[i].text = TEXT(1);
        }
    }
}

/* The calls that keep errno. */
static bool call_activity(char **words)
{
    static struct hst_activity open[OPEN_ACTIVITIES];
    struct hst_activity activity = {.size = sizeof(activity)};
    struct hst_field fields[FIELDS_MAX];
    if (IS("activity")) {
        read_activity(words + 1, &activity, fields);
        hst_activity_record(&activity);
    } else if (IS("activity_begin")) {
        read_activity(words + 2, &activity, fields);
        hst_activity_begin(&activity);
        activity.name = activity.labels = NULL;
        open[NUMBER(1) % OPEN_ACTIVITIES] = activity;
    } else if (IS("activity_end")) {
        struct hst_activity *begun = &open[NUMBER(1) % OPEN_ACTIVITIES];
        read_activity(words + 2, begun, fields);
        hst_activity_end(begun);
        begun->fields = NULL;
    } else if (IS("activity_dropped")) {
        hst_activity_dropped(NUMBER(1));
    } else {
        return false;
    }
    return true;
}

static bool call_activity_switch(char **words, int64_t *result)
{
    if (IS("activity_start"))
        *result = hst_activity_start(NUMBER(1));
    else if (IS("activity_stop"))
        hst_activity_stop();
    else if (IS("activity_kinds"))
        *result = hst_activity_kinds();
    else if (IS("activity_filter"))
        *result = hst_activity_filter(TEXT(1));
    else
        return false;
    return true;
}
