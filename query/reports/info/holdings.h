/* The rows of `info` on where a store's bytes go, what was dropped, and what will fit. */
#pragma once

#include "query/task/task.h"

int hst_put_holdings(struct hst_task *task, size_t store_index);
