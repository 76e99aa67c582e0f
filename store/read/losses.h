/* For use inside store/ alone. */
#pragma once

#include "store/read/scan.h"
#include "store/read/slices.h"

/* Adds what the run lost in these slices to the scan's coverage, whatever the scan is about. */
void hst_add_losses(struct hst_store *store, int64_t run_key, const hst_slice_list *slices,
                    struct hst_scan *scan);
