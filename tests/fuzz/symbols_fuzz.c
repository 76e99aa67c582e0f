/* A sampled process chooses its files, so any bytes must do as an ELF file or a list of symbols. */
#include "query/output/markup.h"
#include "query/profile/demangle.h"
#include "recorder/sources/pmu/jit_map.h"
#include "recorder/sources/pmu/kernel_symbols.h"
#include "store/base/text.h"
#include "store/model/hits.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

static void show(const char *name)
{
    struct hst_buffer shorter = {0};
    struct hst_buffer markup = {0};
    REQUIRE(hst_utf8_valid(name) && hst_length_without_parameters(name) <= strlen(name));
    hst_abbreviate(&shorter, name);
    REQUIRE(hst_utf8_valid(hst_buffer_text(&shorter)));
    hst_markup_add_text(&markup, name);
    REQUIRE(!strpbrk(hst_buffer_text(&markup), "<>\"'\n"));
    hst_buffer_free(&shorter);
    hst_buffer_free(&markup);
}

static void read_elf(int fd)
{
    struct hst_symbols symbols = {0};
    hst_symbols_read(&symbols, fd, 1 << 20);
    hst_symbols_follow_jumps(&symbols, fd);
    hst_array_each (symbol, &symbols.functions) {
        char name[HST_FUNCTION_NAME_SIZE];
        hst_symbols_name(&symbols, symbol, fd, name);
        show(name);
    }
    hst_symbols_free(&symbols);
}

static void check_listing(struct hst_listing *listing)
{
    hst_array_each (function, &listing->functions) {
        const char *text = hst_listing_find(listing, function->start);
        REQUIRE(text == (const char *)listing->texts.data + function->text);
        show(text);
    }
    hst_listing_free(listing);
}

static void decode_hits(const uint8_t *data, size_t size)
{
    enum { WEIGHT = 720720 };
    hst_hit_list hits = {0};
    struct hst_buffer blob = {0};
    REQUIRE(hst_hits_decode(data, size, WEIGHT, &hits) < 0 ||
            hst_hits_encode(&hits, &blob) == WEIGHT);
    hst_array_free(&hits);
    hst_buffer_free(&blob);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && write(fd, data, size / 2) == (ssize_t)(size / 2));
    struct hst_jit_map map = {0};
    hst_jit_map_update(&map, getpid(), 1024);
    REQUIRE(pwrite(fd, data, size, 0) == (ssize_t)size);
    hst_jit_map_update(&map, getpid(), 1024);
    struct hst_kernel_symbols kernel = {0};
    hst_kernel_symbols_read(&kernel, path);
    unlink(path);

    check_listing(&map.listing);
    check_listing(&kernel.listing);
    read_elf(fd);
    close(fd);
    decode_hits(data, size);
    return 0;
}
