/*
 * Harvest turns a segment into a snapshot, in the same way whether its owner is this process,
 * another live one, or dead. The numbered rules are those of layout.h.
 *
 * Only the owner's harvest writes to the segment, and only stamps and baselines. Any call that
 * returns HST_ENOMEM may be made again.
 */
#pragma once

#include "recorder/live/details.h"
#include "recorder/live/view.h"
#include "store/model/trace_block.h"

enum hst_owner { HST_OWNER_SELF, HST_OWNER_LIVE, HST_OWNER_DEAD };

struct hst_harvest {
    struct hst_view view;
    enum hst_owner owner;
    int64_t period, sequence; /* The last that were sealed, by the owner, or else committed. */

    /* How far the rings and the incidents have been read. */
    HST_ARRAY(struct hst_ring_cursor) cursors;
    uint64_t incidents_taken;
    /* For the owner: when to read the rings again, and whether their blocks should be committed. */
    uint64_t rings_due;
    bool has_unsaved_ring;
    /* Where only incidents keep the trace: the range that they pin. `pinned_to` is 0 for none. */
    uint64_t pinned_from, pinned_to;

    uint64_t damaged_series, damaged_rows;
    HST_ARRAY(uint32_t) listed_twice; /* Series numbers, in order. Only in a damaged segment. */
    uint64_t saturated;

    HST_ARRAY(struct hst_bank *) stamped; /* The owner's banks to be zeroed after COMMIT. */
    HST_ARRAY(struct hst_ring_slot) ring_copy;
    struct hst_details_texts details;
    struct hst_block_builder blocks;
    struct hst_bank_reader *bank_reader;
};

enum { HST_BOTH_BANKS = 3 }; /* For the last period of a run. */

/* What the owner asks of a period's end. For others only `time` counts. */
struct hst_period_end {
    uint64_t time;
    int64_t time_wall_ns;
    unsigned banks; /* A bit for each bank to be read. */
    int64_t resets;
};

void hst_harvest_start(struct hst_harvest *harvest, struct hst_view view, enum hst_owner owner,
                       int64_t period, int64_t sequence);
void hst_harvest_free(struct hst_harvest *harvest);

/* Adds the incidents that were raised since the last call, and pins the trace around them. */
int hst_harvest_incidents(struct hst_harvest *harvest, struct hst_snapshot *snapshot);
/*
 * Adds the spans of each ring that holds at least `least_slots`, as blocks. With a NULL snapshot
 * they are dropped, and counted as lost.
 */
int hst_harvest_rings(struct hst_harvest *harvest, uint32_t least_slots,
                      struct hst_snapshot *snapshot);
/* Fills in the next period: its slice, its rows, and the spans that are open. */
int hst_harvest_period(struct hst_harvest *harvest, const struct hst_period_end *end,
                       struct hst_snapshot *snapshot);
/* Declares the series: all of them, or those that are new since the owner's last call. */
int hst_harvest_declare(struct hst_harvest *harvest, bool all, struct hst_snapshot *snapshot);
/* Gives the snapshot its run and its number. The owner also notes there how far it has read. */
int hst_harvest_seal(struct hst_harvest *harvest, const char *live_dir,
                     struct hst_snapshot *snapshot);
/* For the owner, once the sealed snapshot is in the store. */
void hst_harvest_committed(struct hst_harvest *harvest);

/* All of the above, for a segment that is another's. Fills a zeroed snapshot. */
int hst_harvest_other(struct hst_harvest *harvest, const char *live_dir, uint64_t end_time,
                      struct hst_snapshot *snapshot);
/* The latest time at which the owner is known to have run. */
uint64_t hst_harvest_last_alive(struct hst_harvest *harvest);

/* For the owner: adds each gauge's value, held for that long, to its mean. */
void hst_harvest_sample_gauges(struct hst_harvest *harvest, uint64_t elapsed);
/* For the owner: a counter's total now. */
int64_t hst_counter_total(struct hst_view *view, uint32_t index,
                          const struct hst_series_record *record);

/* ---- Between the files of the harvest. ---- */

int hst_harvest_counters(struct hst_harvest *harvest, const struct hst_period_end *end,
                         struct hst_snapshot *snapshot);
int hst_harvest_tallies(struct hst_harvest *harvest, const struct hst_period_end *end,
                        struct hst_snapshot *snapshot);
int hst_harvest_gauges(struct hst_harvest *harvest, struct hst_snapshot *snapshot);
int hst_harvest_ops(struct hst_harvest *harvest, const struct hst_period_end *end,
                    struct hst_snapshot *snapshot);
int hst_harvest_open_spans(struct hst_harvest *harvest, uint64_t now,
                           struct hst_snapshot *snapshot);
int hst_harvest_declare_tallies(struct hst_snapshot *snapshot);
/* Whether a later period may still get calls of the op from the banks. */
bool hst_harvest_op_has_more(struct hst_harvest *harvest, uint32_t index);
void hst_harvest_zero_banks(struct hst_harvest *harvest);
void hst_bank_reader_free(struct hst_bank_reader *reader);

/* The next record that belongs in the period: it is whole, and did not end in an earlier one. */
struct hst_series_record *hst_harvest_next_record(struct hst_harvest *harvest,
                                                  enum hst_series_type type, uint32_t *index);
bool hst_harvest_trusts(struct hst_harvest *harvest, enum hst_series_type type,
                        const struct hst_series_record *record);
int64_t hst_harvest_saturate(struct hst_harvest *harvest, hst_int128 value);

static inline int64_t hst_harvest_wall_ns(const struct hst_harvest *harvest, uint64_t time)
{
    return (int64_t)(time + (uint64_t)HST_GET(harvest->view.header->wall_offset_ns));
}
