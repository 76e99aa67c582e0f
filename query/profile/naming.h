/*
 * Turning stored stacks into the stacks that people read.
 *
 * (1) In the named tree, a function has its demangled name, or "" if nothing names it; the last
 *     part of its module's path; and no build id. So one function of two releases is one.
 * (2) There, a place in a function is no address but the number of a line in `lines`. Line 0 is
 *     not known, and is the only one unless lines were asked for.
 */
#pragma once

#include "query/profile/binaries.h"

/* Zero it, and set `with_lines` and the places of `binaries` as wanted. */
struct hst_naming {
    bool with_lines;
    struct hst_binaries binaries;

    struct hst_call_tree named;
    HST_ARRAY(const char *) lines; /* "src/pool.c:42", or "0x1f40" in a function with no name. */

    HST_ARRAY(const struct hst_function *) functions; /* The named one for each stored one. */
    HST_ARRAY(struct hst_named_place) callers;        /* Where each stored call was made. */
    struct hst_map line_numbers;
    struct hst_buffer text;
    struct hst_arena arena;
};

struct hst_named_place {
    const struct hst_call *call;
    uint64_t line;
};

/* Names the calls of a stored tree. Call it once, first. False if out of memory. */
bool hst_name_calls(struct hst_naming *naming, const struct hst_call_tree *stored);
/* Names an address in one of those calls. The call is NULL if out of memory. */
struct hst_named_place hst_name_place(struct hst_naming *naming, const struct hst_call *stored,
                                      uint64_t address);
void hst_naming_free(struct hst_naming *naming);
