/* The side file whose lock orders all writers of a store. A failure sticks to the store. */
#pragma once

#include "store/file/query.h"

void hst_store_lock(struct hst_store *store, int64_t wait_ns);
void hst_store_unlock(struct hst_store *store);

/*
 * One writer at a time may claim the store for a change that takes many transactions. Meanwhile
 * others record as ever, but leave its runs and slices alone. A claim ends with its process.
 */
int hst_store_claim(struct hst_store *store, struct hst_error *err);
void hst_store_unclaim(struct hst_store *store);
/* Inside a transaction. */
bool hst_store_is_claimed_by_another(const struct hst_store *store);

/*
 * SQLite pairs a database with its WAL by name alone, so a file that is put in a store's place
 * would be overwritten with the old one's pages. The lock file notes which two belong together.
 */
void hst_store_note_wal(struct hst_store *store);
void hst_store_remove_stale_wal(struct hst_store *store);
/* Whether another writer has since given the same database another WAL. */
bool hst_store_wal_is_superseded(const struct hst_store *store);
