/* What the tests of trace events share. */
#pragma once

#include "store/model/trace_event.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

static inline void assert_same_text(const char *a, const char *b)
{
    assert_int_equal(a == NULL, b == NULL);
    if (a && b)
        assert_string_equal(a, b);
}

static inline void assert_same_optional(struct hst_optional a, struct hst_optional b)
{
    assert_int_equal(a.present, b.present);
    if (a.present)
        assert_int_equal(a.value, b.value);
}

static inline void assert_same_event(const struct hst_trace_event *a,
                                     const struct hst_trace_event *b)
{
    assert_int_equal(a->series, b->series);
    assert_int_equal(a->type, b->type);
    assert_int_equal(a->scope, b->scope);
    assert_int_equal(a->outcome, b->outcome);
    assert_int_equal(a->depth, b->depth);
    assert_int_equal(a->is_async, b->is_async);
    assert_int_equal(a->start_tick, b->start_tick);
    assert_int_equal(a->end_tick, b->end_tick);
    assert_int_equal(a->tid, b->tid);
    assert_int_equal(a->start_ns, b->start_ns);
    assert_int_equal(a->duration_ns, b->duration_ns);
    assert_same_optional(a->id, b->id);
    assert_same_optional(a->device, b->device);
    assert_same_optional(a->stream, b->stream);
    assert_same_optional(a->correlation, b->correlation);
    assert_true(a->value == b->value);
    assert_same_text(a->category, b->category);
    assert_same_text(a->id_text, b->id_text);
    assert_same_text(a->args, b->args);
}
