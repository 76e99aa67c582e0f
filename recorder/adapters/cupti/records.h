/* CUPTI's activity records, as ours. For the one thread that drains. */
#pragma once

#include <cupti_activity.h>

/* `name_of` is cuptiGetCallbackName. */
void hst_cupti_decode(const CUpti_Activity *record, __typeof__(cuptiGetCallbackName) *name_of);
