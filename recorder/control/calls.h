/*
 * The C API of the recorder in this process, for adapters that bind it to another language. It is
 * part of the services, and so has their version.
 */
#pragma once

#include <hindstat/hindstat.h>
#include <stdbool.h>

struct hst_calls {
    __typeof__(hst_start) *start;
    __typeof__(hst_flush) *flush;
    __typeof__(hst_reset) *reset;
    __typeof__(hst_stop) *stop;
    __typeof__(hst_last_error) *last_error;
    __typeof__(hst_trigger) *trigger;

    __typeof__(hst_counter_get) *counter_get;
    __typeof__(hst_counter_describe) *counter_describe;
    __typeof__(hst_counter_release) *counter_release;
    __typeof__(hst_counter_add) *counter_add;
    __typeof__(hst_counter_observe) *counter_observe;
    __typeof__(hst_counter_value) *counter_value;

    __typeof__(hst_gauge_get) *gauge_get;
    __typeof__(hst_gauge_describe) *gauge_describe;
    __typeof__(hst_gauge_release) *gauge_release;
    __typeof__(hst_gauge_set) *gauge_set;
    __typeof__(hst_gauge_add) *gauge_add;

    __typeof__(hst_op_get) *op_get;
    __typeof__(hst_op_describe) *op_describe;
    __typeof__(hst_op_release) *op_release;
    __typeof__(hst_op_record) *op_record;
    __typeof__(hst_op_record_id) *op_record_id;
    __typeof__(hst_op_count) *op_count;

    __typeof__(hst_begin) *begin;
    __typeof__(hst_begin_id) *begin_id;
    __typeof__(hst_end) *end;
    __typeof__(hst_async_begin) *async_begin_id;
    __typeof__(hst_async_end) *async_end;

    /* These two have no public name. */
    hst_async (*async_begin)(hst_op *op);
    bool (*is_overflow)(const void *handle);
};

extern const struct hst_calls hst_calls;
