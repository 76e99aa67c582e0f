/* Deleting rows, with their bytes. For use inside store/ alone, in a transaction. */
#pragma once

#include "store/file/tables.h"

/* Each deletes at once, and gives the bytes that went. */
int64_t hst_delete_slice(struct hst_store *store, int64_t key);
int64_t hst_delete_block(struct hst_store *store, int64_t key);
/* From here on no reader sees the run, and its id is free. Upkeep deletes it. */
void hst_hide_run(struct hst_store *store, int64_t key);
