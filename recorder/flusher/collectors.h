/* All the collectors of this process, as the flusher sees them. */
#pragma once

#include "recorder/sources/pmu/pmu.h"

/*
 * From here on all collectors are stored. `options`, unless NULL, are those of the run's own, which
 * is started at once. That is all that can fail.
 */
int hst_collectors_begin_run(const struct hst_pmu_options *options, struct hst_error *err);
void hst_collectors_end_run(void);
/* hst_pmu_each_trouble, of the run's own. */
size_t hst_collectors_each_trouble(void (*tell)(const char *name, const char *status,
                                                const char *detail));

/* About ten times a second. */
void hst_collectors_poll(struct hst_pmu_losses *losses);
/* Drains those that are hasty, if that is due. Returns the monotonic time at which it next is. */
int64_t hst_collectors_drain(int64_t now_ns);

/* These return 0 or HST_ENOMEM, and may then be called again with the same snapshot. */
int hst_collectors_declare(bool all, struct hst_snapshot *snapshot);
int hst_collectors_collect(struct hst_snapshot *snapshot);
