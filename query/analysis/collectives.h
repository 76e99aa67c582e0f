/* Which ops communicate among ranks, for the reports that treat those apart. */
#pragma once

#include "query/task/task.h"

#define HST_COLLECTIVE_OPTION                                                                      \
    {                                                                                              \
        "collective", "PATTERN", "more ops or kernels in which ranks communicate; repeatable", 0   \
    }

/* By a well-known word in the name, or by --collective. The caller checks for the kind `comm`. */
bool hst_is_collective(const struct hst_task *task, const char *name);
