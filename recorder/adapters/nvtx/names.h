/*
 * The texts that NVTX lets a program register: domains, strings and the names of categories.
 * Each is kept once and for good, so a handle is never stale, and is read with no lock.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HST_NVTX_TEXT_BYTES = 16384 + 1 };

/* Call it once, before the others. */
void hst_nvtx_names_start(void);

/* These give NULL past the limit on all such texts, or for a NULL. */
const char *hst_nvtx_register(const char *text);
/* A domain's handle is the labels of its ops. */
const char *hst_nvtx_domain(const char *name);

void hst_nvtx_name_category(const char *domain, uint32_t number, const char *name);
/* NULL if it has no name. */
const char *hst_nvtx_category(const char *domain, uint32_t number);

/* As UTF-8, whatever the locale. What does not fit is cut. NULL gives NULL. */
const char *hst_nvtx_narrow(const wchar_t *wide, char *out, size_t size);
