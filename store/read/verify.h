/* Verifies a store: SQLite's own integrity, every blob, and that the numbers agree. */
#pragma once

#include "store/file/store.h"

enum { HST_VERIFICATIONS = 9 };

struct hst_verification {
    const char *subject;
    int64_t checked, faults;
    char first_fault[256];
};

/* Damage is a finding. It fails only for what keeps it from looking, such as lack of memory. */
int hst_store_verify(struct hst_store *store, struct hst_verification out[HST_VERIFICATIONS],
                     struct hst_error *err);
