/* The registry's entries as records in the segment that is on. All calls are under the lock. */
#pragma once

#include "recorder/live/registry.h"

/* Forgets the space that was free in the segment before. */
void hst_records_reset(void);
/* Leaves `entry->record` NULL if there is no room. */
void hst_record_publish(enum hst_series_type type, struct hst_entry *entry);
void hst_record_describe(const struct hst_entry *entry);
/* Takes the record away, and makes the cells at its index ready for another series. */
void hst_record_withdraw(enum hst_series_type type, struct hst_entry *entry);
