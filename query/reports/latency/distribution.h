#pragma once

#include "query/task/task.h"

/* `latency --histogram`, on open stores. */
int hst_report_distribution(struct hst_task *task);
