/* A ClickHouse server in place of a task's stores. */
#pragma once

#include "query/task/task.h"

/* Makes it the catalog's one source, or says why the command needs a local store. */
int hst_add_server(struct hst_task *task, const char *url);
