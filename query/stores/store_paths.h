/* Which files a command is about. */
#pragma once

#include "query/task/task.h"

/* Loads the task's `config`; `file` may be NULL. The last -d is first set as HINDSTAT_DB. */
int hst_load_settings(struct hst_task *task, const char *file);
/* Does that, and fills the catalog's paths from -d, or else the settings. Opens no store. */
int hst_find_stores(struct hst_task *task);
/* Adds a store, or those in a folder, to the catalog's paths. */
int hst_add_stores(struct hst_task *task, const char *path);
/* Whether the user said which store is meant, by option, variable or config file. */
bool hst_store_was_named(const struct hst_task *task);
