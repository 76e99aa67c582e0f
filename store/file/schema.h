/* The store's format versions. A failure sticks to the store, as in query.h. */
#pragma once

#include "store/file/query.h"

#define HST_APPLICATION_ID 0x48535431 /* "HST1" */

/* For SQLITE_READONLY_ROLLBACK, in a store or in a database that is imported. */
#define HST_HALF_CHANGED_MESSAGE                                                                   \
    "a program died while it changed the file. Keep its -journal, and open it once for writing, "  \
    "which undoes that change: `sqlite3 FILE .tables` will do"

/* The oldest version whose "reader" or "writer" may use the store. NULL if it does not say. */
#define HST_SELECT_OLDEST(user)                                                                    \
    "SELECT iif(max(version) = (SELECT user_version FROM pragma_user_version), max(oldest_" user   \
    "), NULL) FROM main.format_versions"

/* The files of migrations/, in order, then NULL. The build generates it. */
extern const char *const hst_migrations[];

int64_t hst_schema_latest(void);
/* The store's version, 0 if it is empty. Fails if it is foreign, computed or too new. */
int64_t hst_schema_check(struct hst_store *store, bool for_writing);
/* Applies the migrations after `version`, inside the caller's transaction. */
void hst_schema_migrate(struct hst_store *store, int64_t version);
void hst_schema_fail_foreign(struct hst_store *store);
