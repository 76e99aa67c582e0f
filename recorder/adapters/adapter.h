/*
 * What every adapter shares. An adapter is a module in somebody else's process.
 *
 * (1) It holds no recorder. It uses the one that the process has, or else loads the shared library
 *     that lies beside its own folder.
 * (2) It never prints and never fails the host. What it cannot do is stored as a loss.
 */
#pragma once

#include "recorder/control/services.h"
#include "store/base/bytes.h"

#include <stddef.h>

#define HST_ENTRY_POINT __attribute__((visibility("default")))

/* Good once hst_adapter_connect has returned true. */
extern const struct hst_services *hst_recorder;

/* Finds the recorder, and starts nothing. NULL, with the reason in dlerror, if there is none. */
const struct hst_services *hst_adapter_find(void);
/* Finds the recorder, and has it start a run if none is on. After one success it does no more. */
bool hst_adapter_connect(void);

/* Appends the labels of the markers in a domain. Any text makes good labels. */
void hst_adapter_spell_domain(struct hst_buffer *labels, const char *domain);

/* A function of a vendor's library, and where its address goes. A NULL name ends a list. */
struct hst_import {
    const char *name;
    void *pointer;
    bool is_optional;
};

/*
 * Finds the functions in the copy of the library that the process has loaded, whose file name
 * starts with `stem`; or else in the first of `paths` that loads. False, with the reason, if it
 * cannot.
 */
bool hst_adapter_import(const char *stem, const char *const *paths,
                        const struct hst_import *imports, char *reason, size_t reason_size);
