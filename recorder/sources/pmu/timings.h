/* What takes two records to measure: a thread's time off the CPU, and its system calls. */
#pragma once

#include "recorder/sources/pmu/sampler.h"

/* Each takes one record of a wanted process. They return 0 or HST_ENOMEM. */
int hst_timings_take_stack(struct hst_sampler *sampler, const struct hst_sample_record *sample);
int hst_timings_take_switch(struct hst_sampler *sampler, uint32_t first_series,
                            const struct perf_event_header *record);
int hst_timings_take_call(struct hst_sampler *sampler, bool is_exit,
                          const struct perf_event_header *record);
void hst_timings_take_life(struct hst_sampler *sampler, pid_t tid, bool has_exited);

/* Adds up the waits that go on, as far as `now_ns`. */
int hst_timings_end_period(struct hst_sampler *sampler, uint64_t now_ns);
/* Frees the threads that had exited by the call before. */
void hst_timings_forget_exited(struct hst_sampler *sampler);
