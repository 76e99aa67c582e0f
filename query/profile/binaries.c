/*
 * (1) A file is trusted for its build id alone, never for its path: that may hold a later release.
 * (2) Nothing is fetched. libdwfl would ask debuginfod servers, so only libdw proper is used.
 */
#include "query/profile/binaries.h"

#include "recorder/sources/pmu/debug_files.h"
#include "recorder/sources/pmu/symbols.h"
#include "store/base/library.h"
#include "store/base/numbers.h"

#include <elfutils/libdw.h>
#include <stdio.h>
#include <unistd.h>

/* clang-format off */
#define EACH_SYMBOL(DO)                                                                            \
    DO(dwarf_begin_elf) DO(dwarf_end) DO(dwarf_get_units) DO(dwarf_ranges) DO(dwarf_getsrc_die)    \
    DO(dwarf_lineno) DO(dwarf_linesrc)
/* clang-format on */

static struct {
    EACH_SYMBOL(HST_POINTER_TO)
} libdw;

int hst_binaries_allow_lines(struct hst_error *err)
{
    return hst_load_library((const char *[]){"libdw.so.1", NULL},
                            (const char *[]){EACH_SYMBOL(HST_NAME_OF) NULL}, &libdw, err);
}

/* The addresses of one compilation unit. clang writes no index of them, so we make our own. */
struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

struct hst_binary {
    const char *build_id;
    struct hst_symbols symbols;
    int symbols_fd;
    struct hst_map names; /* From a symbol to its name. */

    bool wants_lines;
    Elf *elf;
    Dwarf *dwarf;
    HST_ARRAY(struct unit_range) ranges;
};

static bool has_build_id(Elf *elf, const char *wanted)
{
    char text[2 * HST_BUILD_ID_BYTES_MAX + 1] = "";
    hst_read_build_id(text, elf);
    return strcmp(text, wanted) == 0;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *a = left;
    const struct unit_range *b = right;
    return HST_COMPARE(a->start, b->start);
}

static bool index_units(struct hst_binary *binary)
{
    struct unit_range range;
    Dwarf_Addr base;
    for (Dwarf_CU *unit = NULL;
         libdw.dwarf_get_units(binary->dwarf, unit, &unit, NULL, NULL, &range.unit, NULL) == 0;)
        for (ptrdiff_t at = 0;
             (at = libdw.dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;)
            /* The linker moves the code that it discards to 0. */
            if (range.start && range.start < range.end && !hst_array_push(&binary->ranges, range))
                return false;
    hst_array_sort(&binary->ranges, compare_ranges);
    return true;
}

static bool has_all_names(const struct hst_binary *binary)
{
    return binary->symbols_fd >= 0 && !binary->symbols.is_stripped;
}

static bool is_complete(const struct hst_binary *binary)
{
    return has_all_names(binary) && (binary->dwarf || !binary->wants_lines);
}

static void forget_names(struct hst_binary *binary)
{
    hst_map_free(&binary->names);
    hst_symbols_free(&binary->symbols);
    if (binary->symbols_fd >= 0)
        close(binary->symbols_fd);
}

static void try_file(struct hst_binaries *binaries, struct hst_binary *binary, const char *path)
{
    struct stat status;
    int fd = is_complete(binary) ? -1 : hst_open_regular_file(path, 0, &status);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool fits = has_build_id(elf, binary->build_id);
    if (fits && binary->wants_lines && !binary->dwarf &&
        (binary->dwarf = libdw.dwarf_begin_elf(elf, DWARF_C_READ, NULL))) {
        elf_cntl(elf, ELF_C_FDDONE);
        binary->elf = elf;
        binaries->arena.failed |= !index_units(binary);
    } else {
        elf_end(elf);
    }
    if (fits && !has_all_names(binary)) {
        forget_names(binary);
        binaries->arena.failed |= hst_symbols_read(&binary->symbols, fd, SIZE_MAX) < 0;
        binary->symbols_fd = fd;
    } else {
        close(fd);
    }
}

/* Tries a path where the module itself may be, and then where its debug file would be. */
static void try_home(struct hst_binaries *binaries, struct hst_binary *binary, const char *home,
                     const char *debug_folder)
{
    char path[PATH_MAX];
    try_file(binaries, binary, home);
    struct hst_debug_clues clues = {"", debug_folder, home, binary->build_id,
                                    binary->symbols.debug_link};
    for (size_t place = 0; hst_debug_place(&clues, place, path); place++)
        try_file(binaries, binary, path);
}

static void search(struct hst_binaries *binaries, struct hst_binary *binary, const char *module)
{
    struct hst_arena *arena = &binaries->arena;
    elf_version(EV_CURRENT);
    if (module[0] == '/')
        try_home(binaries, binary, module, HST_DEBUG_FOLDER);
    hst_array_each (place, &binaries->places) {
        const char *homes[] = {*place, hst_arena_printf(arena, "%s/%s", *place, basename(module)),
                               hst_arena_printf(arena, "%s/%s", *place, module)};
        for (size_t i = 0; i < HST_LENGTH(homes) && homes[i]; i++)
            try_home(binaries, binary, homes[i], *place);
    }
}

static struct hst_binary *known_binary(const struct hst_binaries *binaries, const char *build_id)
{
    return hst_map_get(&binaries->by_build_id, build_id, strlen(build_id));
}

/* Frames in the kernel have a build id, but no address. */
static struct hst_binary *find_binary(struct hst_binaries *binaries,
                                      const struct hst_function *function, uint64_t address,
                                      bool wants_lines)
{
    if (strlen(function->build_id) < 2 || !address)
        return NULL;
    struct hst_binary *binary = known_binary(binaries, function->build_id);
    if (binary && (binary->wants_lines || !wants_lines))
        return binary;
    if (!binary) {
        struct hst_binary new = {hst_arena_text(&binaries->arena, function->build_id),
                                 .symbols_fd = -1};
        binary = new.build_id ? hst_arena_copy(&binaries->arena, &new, sizeof(new)) : NULL;
        if (!binary || !hst_array_push(&binaries->all, binary) ||
            !hst_map_put(&binaries->by_build_id, new.build_id, strlen(new.build_id), binary)) {
            binaries->arena.failed = true;
            return NULL;
        }
    }
    binary->wants_lines = wants_lines;
    search(binaries, binary, function->module);
    return binary;
}

const char *hst_binaries_name(struct hst_binaries *binaries, const struct hst_function *function,
                              uint64_t address)
{
    struct hst_binary *binary = find_binary(binaries, function, address, false);
    const struct hst_symbol *symbol = binary ? hst_symbols_find(&binary->symbols, address) : NULL;
    if (!symbol)
        return "";
    char *known = hst_map_get(&binary->names, symbol, sizeof(*symbol));
    if (known)
        return known;
    char name[HST_FUNCTION_NAME_SIZE];
    hst_symbols_name(&binary->symbols, symbol, binary->symbols_fd, name);
    if ((known = hst_arena_text(&binaries->arena, name)))
        hst_map_put(&binary->names, symbol, sizeof(*symbol), known); /* It is only a cache. */
    return known ?: "";
}

static int compare_with_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct unit_range *range = item;
    return address < range->start ? -1 : address >= range->end;
}

struct hst_source_line hst_binaries_line(struct hst_binaries *binaries,
                                         const struct hst_function *function, uint64_t address)
{
    struct hst_source_line found = {0};
    const struct hst_binary *binary = find_binary(binaries, function, address, true);
    struct unit_range *range = binary && binary->ranges.count
                                   ? bsearch(&address, binary->ranges.items, binary->ranges.count,
                                             sizeof(*range), compare_with_range)
                                   : NULL;
    Dwarf_Line *line = range ? libdw.dwarf_getsrc_die(&range->unit, address) : NULL;
    if (line && libdw.dwarf_lineno(line, &found.number) == 0 && found.number)
        found.file = libdw.dwarf_linesrc(line, NULL, NULL);
    return found;
}

bool hst_binaries_lack_lines(const struct hst_binaries *binaries,
                             const struct hst_function *function)
{
    const struct hst_binary *binary = known_binary(binaries, function->build_id);
    return binary && binary->wants_lines && !binary->ranges.count;
}

void hst_binaries_free(struct hst_binaries *binaries)
{
    hst_array_each (each, &binaries->all) {
        struct hst_binary *binary = *each;
        forget_names(binary);
        hst_array_free(&binary->ranges);
        if (binary->dwarf)
            libdw.dwarf_end(binary->dwarf);
        elf_end(binary->elf);
    }
    hst_array_free(&binaries->places);
    hst_array_free(&binaries->all);
    hst_map_free(&binaries->by_build_id);
    hst_arena_free(&binaries->arena);
}
