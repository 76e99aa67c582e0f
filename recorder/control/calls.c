#include "recorder/control/calls.h"

#include "recorder/live/frames.h"
#include "recorder/live/registry.h"

const struct hst_calls hst_calls = {
    .start = hst_start,
    .flush = hst_flush,
    .reset = hst_reset,
    .stop = hst_stop,
    .last_error = hst_last_error,
    .trigger = hst_trigger,
    .counter_get = hst_counter_get,
    .counter_describe = hst_counter_describe,
    .counter_release = hst_counter_release,
    .counter_add = hst_counter_add,
    .counter_observe = hst_counter_observe,
    .counter_value = hst_counter_value,
    .gauge_get = hst_gauge_get,
    .gauge_describe = hst_gauge_describe,
    .gauge_release = hst_gauge_release,
    .gauge_set = hst_gauge_set,
    .gauge_add = hst_gauge_add,
    .op_get = hst_op_get,
    .op_describe = hst_op_describe,
    .op_release = hst_op_release,
    .op_record = hst_op_record,
    .op_record_id = hst_op_record_id,
    .op_count = hst_op_count,
    .begin = hst_begin,
    .begin_id = hst_begin_id,
    .end = hst_end,
    .async_begin_id = hst_async_begin,
    .async_end = hst_async_end,
    .async_begin = hst_async_begin_without_id,
    .is_overflow = hst_is_overflow,
};
