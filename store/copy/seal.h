/* Making a store into one file that needs no side files, and so no right to write beside it. */
#pragma once

#include "store/file/store.h"

/*
 * For a writer that nobody else has open, outside a transaction. It is then fit only to be closed.
 * `is_flat` adds plain tables of what otherwise takes our SQL functions to read.
 */
int hst_store_seal(struct hst_store *store, bool is_flat, struct hst_error *err);
