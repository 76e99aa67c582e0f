/* Between the files that verify a store. */
#pragma once

#include "store/file/tables.h"
#include "store/read/verify.h"

/* To join with slices as `s`. What is on its way in or out may be half there. */
#define HST_SHOWN_RUNS "run_rows r ON r.key = s.run AND NOT r.is_hidden"
/* Ends a list in which each SELECT is followed by UNION ALL. */
#define HST_NO_ROWS "SELECT NULL WHERE 0"

__attribute__((format(printf, 2, 3))) void hst_fault(struct hst_verification *result,
                                                     const char *format, ...);
/* Turns the damage that a reader found in one row into a finding, so that the rest is checked. */
bool hst_was_damaged(struct hst_store *store);

void hst_verify_periods(struct hst_store *store, struct hst_verification *result);
void hst_verify_totals(struct hst_store *store, struct hst_verification *result);
void hst_verify_rollups(struct hst_store *store, struct hst_verification *result);
void hst_verify_sizes(struct hst_store *store, struct hst_verification *result);
