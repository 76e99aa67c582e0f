/* The public API as commands of api.c. Handles are numbers; spans are kept in numbered places. */
#pragma once

#include <err.h>
#include <hindstat/hindstat.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define NUMBER(i) strtoull(word(words, i), NULL, 10)
#define HANDLE(i) ((void *)(uintptr_t)NUMBER(i))
#define OUTCOME(i) ((enum hst_outcome)NUMBER(i))
#define TEXT(i) (strcmp(word(words, i), "NULL") != 0 ? words[i] : NULL)
#define IS(name) (strcmp(word(words, 0), name) == 0)

enum { PLACES = 8192 };

static const char *word(char **words, int i)
{
    if (!words[i])
        errx(1, "a command lacks its word %d", i);
    return words[i];
}

/* Words are FIELD VALUE pairs. With none, the options are NULL. */
static int start(char **words)
{
    struct {
        struct hst_options known;
        uint64_t future; /* A field of a later version. */
    } options = {.known.size = sizeof(options.known)};
    struct hst_options *known = &options.known;
    const struct {
        const char *name;
        uint64_t *number;
        const char **text;
    } fields[] = {
        {"size", .number = &known->size},
        {"period_ms", .number = &known->period_ms},
        {"ring_bytes", .number = &known->ring_bytes},
        {"ignore_first", .number = &known->ignore_first},
        {"period_calls", .number = &known->period_calls},
        {"future", .number = &options.future},
        {"db", .text = &known->db},
        {"config", .text = &known->config},
        {"node", .text = &known->node},
        {"labels", .text = &known->labels},
        {"live_dir", .text = &known->live_dir},
        {"trace", .text = &known->trace},
        {"families", .text = &known->families},
        {"pmu_events", .text = &known->pmu_events},
        {"pmu_sample", .text = &known->pmu_sample},
    };
    bool has_options = words[0];
    for (; words[0]; words += 2) {
        for (size_t i = 0; i < LENGTH(fields); i++) {
            if (IS(fields[i].name) && fields[i].number)
                *fields[i].number = NUMBER(1);
            else if (IS(fields[i].name) && fields[i].text)
                *fields[i].text = words[1];
        }
    }
    return hst_start(has_options ? known : NULL);
}

static bool call_run(char **words, int64_t *result)
{
    if (IS("start"))
        *result = start(words + 1);
    else if (IS("flush"))
        *result = hst_flush();
    else if (IS("reset"))
        *result = hst_reset();
    else if (IS("stop"))
        *result = hst_stop();
    else
        return false;
    return true;
}

static bool call_counter(char **words, int64_t *result)
{
    if (IS("counter"))
        *result = (intptr_t)hst_counter_get(TEXT(1), words[2] ? TEXT(2) : NULL);
    else if (IS("counter_describe"))
        hst_counter_describe(HANDLE(1), TEXT(2), TEXT(3));
    else if (IS("counter_release"))
        hst_counter_release(HANDLE(1));
    else if (IS("add"))
        hst_counter_add(HANDLE(1), NUMBER(2));
    else if (IS("add_by_symbol")) /* As a binding for another language does. */
        (hst_counter_add)(HANDLE(1), NUMBER(2));
    else if (IS("observe"))
        hst_counter_observe(HANDLE(1), NUMBER(2));
    else if (IS("value"))
        *result = (int64_t)hst_counter_value(HANDLE(1));
    else
        return false;
    return true;
}

static bool call_gauge(char **words, int64_t *result)
{
    if (IS("gauge"))
        *result = (intptr_t)hst_gauge_get(TEXT(1), words[2] ? TEXT(2) : NULL);
    else if (IS("gauge_describe"))
        hst_gauge_describe(HANDLE(1), TEXT(2), TEXT(3));
    else if (IS("gauge_release"))
        hst_gauge_release(HANDLE(1));
    else if (IS("set"))
        hst_gauge_set(HANDLE(1), strtod(word(words, 2), NULL));
    else if (IS("change"))
        hst_gauge_add(HANDLE(1), strtod(word(words, 2), NULL));
    else
        return false;
    return true;
}

static bool call_op(char **words, int64_t *result)
{
    if (IS("op"))
        *result = (intptr_t)hst_op_get(TEXT(1), words[2] ? TEXT(2) : NULL);
    else if (IS("op_describe"))
        hst_op_describe(HANDLE(1), TEXT(2));
    else if (IS("op_release"))
        hst_op_release(HANDLE(1));
    else if (IS("record") && words[4])
        hst_op_record_id(HANDLE(1), NUMBER(2), OUTCOME(3), NUMBER(4));
    else if (IS("record"))
        hst_op_record(HANDLE(1), NUMBER(2), OUTCOME(3));
    else if (IS("count"))
        hst_op_count(HANDLE(1), OUTCOME(2));
    else if (IS("ignore_first"))
        hst_op_ignore_first(HANDLE(1), NUMBER(2));
    else if (IS("end_period_after"))
        hst_op_end_period_after(HANDLE(1), NUMBER(2));
    else if (IS("trigger"))
        hst_trigger(TEXT(1));
    else
        return false;
    return true;
}

static void leave_scopes_early(hst_op *outer_op, hst_op *inner_op, uint64_t id)
{
    HST_SCOPE_ID(outer, outer_op, id);
    for (int i = 0;; i++) {
        HST_SCOPE(inner, inner_op);
        if (i == 2) {
            inner.outcome = HST_TIMEOUT;
            return;
        }
    }
}

static bool call_span(char **words)
{
    static hst_span spans[PLACES];
    static hst_async asyncs[PLACES];
    if (IS("begin") && words[3])
        spans[NUMBER(1)] = hst_begin_id(HANDLE(2), NUMBER(3));
    else if (IS("begin"))
        spans[NUMBER(1)] = hst_begin(HANDLE(2));
    else if (IS("end"))
        hst_end(spans[NUMBER(1)], OUTCOME(2));
    else if (IS("span"))
        hst_end(hst_begin_id(HANDLE(1), NUMBER(2)), HST_OK);
    else if (IS("async_begin"))
        asyncs[NUMBER(1)] = hst_async_begin(HANDLE(2), NUMBER(3));
    else if (IS("async_end"))
        hst_async_end(asyncs[NUMBER(1)], OUTCOME(2));
    else if (IS("scopes"))
        leave_scopes_early(HANDLE(1), HANDLE(2), NUMBER(3));
    else
        return false;
    return true;
}
