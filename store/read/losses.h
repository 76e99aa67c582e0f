/* For use inside store/ alone. */
#pragma once

#include "store/read/scan.h"
#include "store/read/slices.h"

/* `labels` are those of a series HST_LOST_SERIES. False if out of memory. */
bool hst_add_loss(struct hst_scan *scan, const char *labels, hst_int128 count);
/* Adds what the run lost in these slices to the scan's coverage, whatever the scan is about. */
void hst_add_losses(struct hst_store *store, int64_t run_key, const hst_slice_list *slices,
                    struct hst_scan *scan);
