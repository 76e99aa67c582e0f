/*
 * NVTX's marks and ranges, as markers. A domain is a handle from names.h, or NULL for the default.
 * Names are not kept, and may be NULL.
 */
#pragma once

#include "recorder/adapters/adapter.h"

/* What an event has besides its name. All zeros is nothing. */
struct hst_nvtx_extras {
    struct hst_field payload; /* With a NULL key if there is none. */
    uint32_t category, color;
    bool has_color;
};

/* Call it once, before the others. */
void hst_nvtx_ranges_start(void);

void hst_nvtx_mark(const char *domain, const char *name, const struct hst_nvtx_extras *extras);
/* Both give the range's level among those of its domain and thread, from 0; or -1 for an error. */
int hst_nvtx_push(const char *domain, const char *name, const struct hst_nvtx_extras *extras);
int hst_nvtx_pop(const char *domain);
/* Gives the range's id, or 0 if too many are open. */
uint64_t hst_nvtx_start(const char *domain, const char *name, const struct hst_nvtx_extras *extras);
void hst_nvtx_end(uint64_t id);
