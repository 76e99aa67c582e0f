/* <hindstat/trace.h> as commands of api.c. Attributes are the last words of a command. */
#pragma once

#include "tests/system/drivers/api_calls.h"

#include <hindstat/trace.h>
#include <sys/resource.h>

#define SIGNED(i) strtoll(word(words, i), NULL, 10)
#define REST(i) ((const char *const *)words + (i))

/* Spans of 7 ticks, one each 10 ticks from `first` on, each with a task and a flow from the last.
 */
static int64_t trace_chain(hst_tracer *tracer, hst_track *track, uint64_t first, uint64_t count)
{
    for (uint64_t task = first; task < first + count; task++) {
        if (hst_track_span(track, "link", task * 10, task * 10 + 7, task, NULL) < 0 ||
            (task > first && hst_tracer_flow_tasks(tracer, "next", task - 1, task) < 0))
            return (int64_t)(task - first);
    }
    return (int64_t)count;
}

static int limit_file_size(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    return setrlimit(RLIMIT_FSIZE, &limit);
}

static hst_tracer *open_tracer(char **words)
{
    struct hst_tracer_options options = {
        .size = sizeof(options), .period_ns = NUMBER(3), .start_ns = NUMBER(4), .labels = words[5]};
    return hst_tracer_open(TEXT(1), NUMBER(2), &options);
}

static bool call_tracer(char **words, int64_t *result)
{
    if (IS("tracer"))
        *result = (intptr_t)open_tracer(words);
    else if (IS("tracer_flush"))
        *result = hst_tracer_flush(HANDLE(1));
    else if (IS("tracer_close"))
        *result = hst_tracer_close(HANDLE(1));
    else if (IS("rollback"))
        *result = hst_tracer_rollback(HANDLE(1), NUMBER(2));
    else if (IS("add_process"))
        *result = (intptr_t)hst_tracer_add_process(HANDLE(1), TEXT(2), SIGNED(3));
    else if (IS("add_track"))
        *result = (intptr_t)hst_process_add_track(HANDLE(1), TEXT(2), TEXT(3), SIGNED(4));
    else if (IS("track_begin"))
        *result = hst_track_begin(HANDLE(1), TEXT(2), NUMBER(3), NUMBER(4), REST(5));
    else if (IS("track_end"))
        *result = hst_track_end(HANDLE(1), NUMBER(2));
    else if (IS("track_span"))
        *result = hst_track_span(HANDLE(1), TEXT(2), NUMBER(3), NUMBER(4), NUMBER(5), REST(6));
    else if (IS("track_instant"))
        *result = hst_track_instant(HANDLE(1), TEXT(2), NUMBER(3), REST(4));
    else if (IS("track_count"))
        *result = hst_track_count(HANDLE(1), TEXT(2), NUMBER(3), (enum hst_count_event)NUMBER(4),
                                  NUMBER(5));
    else if (IS("flow"))
        *result = hst_tracer_flow(HANDLE(1), TEXT(2), SIGNED(3), SIGNED(4));
    else if (IS("flow_tasks"))
        *result = hst_tracer_flow_tasks(HANDLE(1), TEXT(2), NUMBER(3), NUMBER(4));
    else if (IS("chain"))
        *result = trace_chain(HANDLE(1), HANDLE(2), NUMBER(3), NUMBER(4));
    else if (IS("limit_file_size"))
        *result = limit_file_size(NUMBER(1));
    else
        return false;
    return true;
}
