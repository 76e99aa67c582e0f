/*
 * Our tables on a server. They are no public interface; any change to them raises the version.
 *
 * (1) All the rows of a run lie on one shard, so each shard joins and chooses by itself.
 * (2) A row that is sent twice has the same key, and is read with FINAL, so it counts once.
 * (3) Rows of data count only once their slice is there, which is sent after them.
 * (4) A slice's frame is the minute, hour, six hours or day of the rollup that will hold it.
 * (5) A missing number is an empty array, and a missing text is empty.
 */
#pragma once

#include "store/fleet/server.h"

/* In the order in which a batch is sent. */
enum hst_table {
    HST_TABLE_SERIES,
    HST_TABLE_COUNTERS,
    HST_TABLE_GAUGES,
    HST_TABLE_OPS,
    HST_TABLE_PMU,
    HST_TABLE_INCIDENTS,
    HST_TABLE_SLICES,
    HST_TABLE_RUNS,
    HST_TABLE_LAYOUT,
    HST_TABLES,
};

struct hst_table_column {
    const char *name;
    const char *type; /* String, an integer, or an Array of one of those. */
};

struct hst_table_definition {
    const char *name;
    const struct hst_table_column *columns; /* A column with no name ends them. */
    const char *engine;
};

extern const struct hst_table_definition hst_tables[HST_TABLES];

/* Checks the version on every shard, and points {all} at them. HST_ESTATE if there are none. */
int hst_tables_find(struct hst_server *server, struct hst_error *err);
/* Creates what this one server lacks, and asks no other. `cluster` may be NULL. */
int hst_tables_create(struct hst_server *server, const char *cluster, struct hst_error *err);

/* What stands for a run's id or a series' name in keys. */
int64_t hst_key_of(const char *text);
int64_t hst_frame_length(enum hst_tier tier);
