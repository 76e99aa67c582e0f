/* Which files a command is about. */
#pragma once

#include "query/task/task.h"

enum hst_file_sort { HST_OTHER_FILE, HST_OTHER_DATABASE, HST_STORE_FILE, HST_LATER_STORE_FILE };

/* By its first bytes. No store may be open in this process: the close would drop its locks. */
enum hst_file_sort hst_sniff_file(const char *path);
/* The same way: whether it is a store that no writer has opened, as an export is. */
bool hst_is_sealed_store(const char *path);
/* Loads the task's `config`; `file` may be NULL. The last -d is first set as HINDSTAT_DB. */
int hst_load_settings(struct hst_task *task, const char *file);
/* Does that, and fills the catalog's paths from -d, or else the settings. Opens no store. */
int hst_find_stores(struct hst_task *task);
/* Adds a store, or those in a folder, to the catalog's paths. */
int hst_add_stores(struct hst_task *task, const char *path);
/* Whether the user said which store is meant, by option, variable or config file. */
bool hst_store_was_named(const struct hst_task *task);
