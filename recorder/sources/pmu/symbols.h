/* What one ELF file says about its code: its build id, its segments and its functions. */
#pragma once

#include "store/base/array.h"

#include <stdint.h>

enum { HST_BUILD_ID_BYTES_MAX = 64, HST_FUNCTION_NAME_SIZE = 4096 };

struct hst_segment {
    uint64_t offset, size, address;
};

struct hst_symbol {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* An offset among the names. */
};

/* All zeros describes a file about which nothing is known. */
struct hst_symbols {
    char build_id[2 * HST_BUILD_ID_BYTES_MAX + 1];
    char debug_link[256]; /* The name of its separate debug file, or "". */
    bool is_stripped;     /* It names only the functions that it exports. */
    HST_ARRAY(struct hst_segment) segments;
    HST_ARRAY(struct hst_symbol) functions; /* By address. */
    uint64_t names_offset, names_size;      /* In the file. */
    char *names;                            /* NULL if they are too many to keep. */
};

/*
 * Fills empty `symbols` with what a file has, which may be nothing. It leaves out the functions
 * rather than keep more than `max_bytes`, or on HST_ENOMEM. The caller frees `symbols` either way.
 */
int hst_symbols_read(struct hst_symbols *symbols, int fd, size_t max_bytes);
/* Adds the functions that exported ones only jump to, under their names. For the vDSO. */
void hst_symbols_follow_jumps(struct hst_symbols *symbols, int fd);
size_t hst_symbols_bytes(const struct hst_symbols *symbols);
void hst_symbols_free(struct hst_symbols *symbols);

/* The address that the file gives to a byte of itself, or else `offset`. */
uint64_t hst_symbols_address(const struct hst_symbols *symbols, uint64_t offset);
const struct hst_symbol *hst_symbols_find(const struct hst_symbols *symbols, uint64_t address);
/*
 * Gives the plainest of the function's names, as UTF-8 and cut to fit, or "". `fd` is used only if
 * `symbols->names` is NULL.
 */
void hst_symbols_name(const struct hst_symbols *symbols, const struct hst_symbol *symbol, int fd,
                      char name[HST_FUNCTION_NAME_SIZE]);

/* Each leaves `text` as it is if there is no id, or it is too long. */
struct Elf;
void hst_read_build_id(char text[2 * HST_BUILD_ID_BYTES_MAX + 1], struct Elf *elf);
void hst_spell_build_id(char text[2 * HST_BUILD_ID_BYTES_MAX + 1], const uint8_t *id, size_t size);
