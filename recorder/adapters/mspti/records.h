/* MSPTI's activity records, as ours. For the one thread that drains. */
#pragma once

#include "recorder/adapters/mspti/declarations.h"

void hst_mspti_decode(const void *record);
void hst_mspti_decode_marker(const struct mspti_marker *record);
/* For when markers are switched on: the ends of those that were open will never come. */
void hst_mspti_forget_markers(void);
