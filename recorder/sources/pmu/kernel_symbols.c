/*
 * (1) The list takes the kernel tens of milliseconds to print. It is read at the first sample in
 *     the kernel, and after that only for an address that it lacks, and seldom.
 * (2) It gives no sizes, so a function ends where the next symbol starts.
 * (3) A named frame has no address. It would differ on each boot, and give away where the kernel
 *     lies to whoever reads the store.
 */
#include "recorder/sources/pmu/kernel_symbols.h"

#include "store/base/numbers.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#define READ_AGAIN_NS (5 * HST_MINUTE)

enum {
    LISTING_BYTES_MAX = 32 * HST_MIB,
    FUNCTION_BYTES_MAX = 64 * HST_KIB, /* A longer way to the next symbol is a hole. */
    BYTES_BEFORE_HOLE = 4 * HST_KIB,
};

/* "ffffffffc0201000 t ext4_read_folio\t[ext4]". Until all are read, a size of 1 marks code. */
static bool take_line(void *context, char *line)
{
    struct hst_listing *listing = context;
    uint64_t address = strtoull(line, &line, 16);
    if (strnlen(line, 4) < 4)
        return true;
    bool is_code = strchr("tTwW", line[1]);
    if (!address)
        return !is_code; /* kernel.kptr_restrict hides all addresses from us. */
    return hst_listing_bytes(listing) < LISTING_BYTES_MAX &&
           hst_listing_add(listing, address, is_code, is_code ? line + 3 : "");
}

/* Of several names for one address, the kernel lists the best first. */
static int compare_symbols(const void *left, const void *right)
{
    const struct hst_listed_function *a = left;
    const struct hst_listed_function *b = right;
    return HST_COMPARE(a->start, b->start)
               ?: HST_COMPARE(b->size, a->size) ?: HST_COMPARE(a->text, b->text);
}

static void find_sizes(struct hst_listing *listing)
{
    struct hst_listed_function *all = listing->functions.items;
    size_t count = listing->functions.count;
    hst_array_sort(&listing->functions, compare_symbols);
    for (size_t i = 0, next = 0; i < count; i = next) {
        while (next < count && all[next].start == all[i].start)
            next++;
        uint64_t way = next < count ? all[next].start - all[i].start : UINT64_MAX;
        if (!all[i].size)
            continue;
        all[i].size = way <= FUNCTION_BYTES_MAX ? (uint32_t)way : BYTES_BEFORE_HOLE;
        all[listing->settled++] = all[i];
    }
    listing->functions.count = listing->settled;
}

static void read_build_id(struct hst_kernel_symbols *kernel)
{
    static const struct {
        uint32_t type;
        char owner[4];
    } wanted = {NT_GNU_BUILD_ID, "GNU"};
    uint32_t notes[256] = {0};
    hst_read_small_file("/sys/kernel/notes", (char *)notes, sizeof(notes));
    for (size_t i = 1; i + 2 + HST_BUILD_ID_BYTES_MAX / 4 <= HST_LENGTH(notes); i++)
        if (memcmp(&notes[i], &wanted, sizeof(wanted)) == 0)
            hst_spell_build_id(kernel->build_id, (const uint8_t *)&notes[i + 2], notes[i - 1]);
}

void hst_kernel_symbols_read(struct hst_kernel_symbols *kernel, const char *path)
{
    hst_listing_free(&kernel->listing);
    kernel->read_again_ns = hst_monotonic_ns() + READ_AGAIN_NS;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    hst_read_lines(fd, take_line, &kernel->listing);
    close(fd);
    find_sizes(&kernel->listing);
    read_build_id(kernel);
}

struct hst_frame hst_kernel_describe(struct hst_kernel_symbols *kernel, uint64_t address,
                                     struct hst_arena *arena)
{
    const char *text = hst_listing_find(&kernel->listing, address);
    if (!text && hst_monotonic_ns() >= kernel->read_again_ns) {
        hst_kernel_symbols_read(kernel, "/proc/kallsyms");
        text = hst_listing_find(&kernel->listing, address);
    }
    char *module = hst_arena_text(arena, text);
    if (!module)
        return (struct hst_frame){"", "[kernel]", "", address};
    const char *function = strsep(&module, "\t");
    return (struct hst_frame){function, module ?: "[kernel]", module ? "" : kernel->build_id, 0};
}
