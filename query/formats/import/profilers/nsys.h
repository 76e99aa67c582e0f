/* What nsys.c and nvtx.c share. */
#pragma once

#include "query/formats/import/profilers/records.h"

/* Sets the pid and the tid from a `globalTid`: 24 bits of each, under those of the machine. */
static inline void hst_nsys_set_thread(struct hst_record *record, struct hst_optional global)
{
    record->pid = (struct hst_optional){global.value >> 24 & 0xffffff, global.present};
    record->tid = (struct hst_optional){global.value & 0xffffff, global.present};
}

void hst_nsys_read_nvtx(struct hst_profile *profile);
