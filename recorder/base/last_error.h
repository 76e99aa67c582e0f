#pragma once

#include "store/base/error.h"

/* Makes it this thread's hst_last_error, and returns its code. */
int hst_keep_error(const struct hst_error *err);
