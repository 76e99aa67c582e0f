/* A segment in memory that this process records into, with no flusher. The test harvests it. */
#pragma once

#include "basics.h"

#include "recorder/live/clock.h"
#include "recorder/live/harvest.h"
#include "recorder/live/thread.h"

static struct hst_segment *segment;
static struct hst_harvest harvest;
static struct hst_snapshot snapshot;

static inline void start_segment(uint32_t ring_slots, bool keeps_all_spans)
{
    static struct hst_config config;
    static struct hst_segment_facts facts = {.run_id = "0123456789abcdef"};
    facts.ring_slots = ring_slots;
    facts.keeps_all_spans = keeps_all_spans;
    hst_clock_calibrate();
    assert_ok(hst_segment_create(NULL, &facts, &segment, &err));
    hst_live_lock();
    hst_live_switch(segment, &config);
    hst_live_unlock();
}

static inline int stop_segment(void **state UNUSED)
{
    hst_live_lock();
    hst_live_switch(NULL, NULL);
    hst_segment_unuse(segment);
    hst_live_unlock();
    hst_harvest_free(&harvest);
    hst_snapshot_free(&snapshot);
    return 0;
}
