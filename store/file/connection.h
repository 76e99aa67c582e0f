/* The SQLite connection of a store. A failure sticks to the store, as in query.h. */
#pragma once

#include "store/file/query.h"

/* A store that is not connected yet, or NULL. It takes `path`, also if it fails. */
struct hst_store *hst_store_new(char *path);
/* Of a resolved path. SQLite would only say that it cannot open the file. */
int hst_check_path_length(const char *path, struct hst_error *err);
/* `name` is the path, or a URI if the flags say so. */
void hst_store_connect(struct hst_store *store, const char *name, int flags);
void hst_store_disconnect(struct hst_store *store);
/* Reads the header without locks, so that no side file appears beside a foreign database. */
void hst_store_refuse_foreign(struct hst_store *store);
void hst_store_read_id(struct hst_store *store);
/*
 * For a child, straight after fork: whether one of SQLite's global mutexes is locked for good. The
 * program shares them with us, and any of its threads may have been inside SQLite.
 */
bool hst_sqlite_is_held_in_child(void);
