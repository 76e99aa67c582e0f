/* For use inside store/ alone. */
#pragma once

#include "store/file/query.h"
#include "store/read/catalog.h"

/*
 * A counter has no row in a period in which it did not move, so its total there lies in an earlier
 * one. `totals` has an entry for each of `counters`. Each that is missing gets the total that its
 * counter had when `slice` began, or stays missing if the counter had not moved by then.
 */
void hst_find_earlier_totals(struct hst_store *store, int64_t run_key,
                             const struct hst_slice *slice, const hst_series_list *counters,
                             struct hst_optional *totals);
