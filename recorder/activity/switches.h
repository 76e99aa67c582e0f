/*
 * Which activity this process keeps: what both its program and its operator have chosen.
 *
 * (1) The operator's choice lies in the segment. It starts as the settings say, and any process of
 *     the same user may write another there. The flusher takes that up on its next tick.
 * (2) A choice carries its checksum, so one that is half written is not taken up.
 * (3) Filters change under the live lock, and each change makes a new version.
 */
#pragma once

#include "recorder/config/choice.h"
#include "recorder/live/live.h"

struct hst_switches {
    uint32_t kinds;
    uint32_t filter_version; /* From 1. */
    bool has_filter;
};

extern struct hst_switches hst_switches HST_HIDDEN;

/* Under the lock, before the segment is switched on. */
void hst_switches_begin_run(struct hst_segment_header *header, const struct hst_config *config);
/* For the flusher. */
void hst_switches_follow(struct hst_segment_header *header);
/* Takes the lock if there is a filter. */
bool hst_switches_pass(uint32_t kind, const char *name);

/* Copies a segment's choice, whoever owns it. False if it is being written. */
bool hst_choice_read(const struct hst_segment_header *header, struct hst_activity_choice *out);
/* The owner answers with its checksum. */
void hst_choice_write(struct hst_segment_header *header, uint32_t kinds, const char *filter);
