/* Functions that a text file lists, as the kernel and JIT compilers give them. */
#pragma once

#include "store/base/array.h"
#include "store/base/bytes.h"

struct hst_listed_function {
    uint64_t start;
    uint32_t size;
    uint32_t text; /* An offset among the texts, so the one that was added later has the larger. */
};

/* All zeros is an empty listing. */
struct hst_listing {
    HST_ARRAY(struct hst_listed_function) functions;
    size_t settled; /* This many are in order, and can be found. */
    size_t dropped; /* Those that are gone, but still have their texts. */
    struct hst_buffer texts;
};

/* Adds a function with a text, as UTF-8 and cut to fit. False if out of memory. */
bool hst_listing_add(struct hst_listing *listing, uint64_t start, uint32_t size, const char *text);
/* Puts all in order. Of two that overlap, the later stays. If out of memory: false, free it. */
bool hst_listing_settle(struct hst_listing *listing);
/* The text of the function that holds the address, or NULL. Good until the listing changes. */
const char *hst_listing_find(const struct hst_listing *listing, uint64_t address);
size_t hst_listing_bytes(const struct hst_listing *listing);
void hst_listing_free(struct hst_listing *listing);

/*
 * Gives `take` each whole line from the descriptor's offset on, with no line end, until it returns
 * false. Lines that are too long are cut. Returns the bytes that it has dealt with.
 */
int64_t hst_read_lines(int fd, bool (*take)(void *context, char *line), void *context);
