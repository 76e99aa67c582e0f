/* The text of `perf script` and folded stacks give sound stacks, whatever ends their lines. */
#include "tests/fuzz/importing.h"

static bool is_stacks(const struct imported *result)
{
    return result->format &&
           (strcmp(result->format, "folded") == 0 || strcmp(result->format, "perf-script") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct imported plain = import_bytes(data, size, 0, 0);
    if (!is_stacks(&plain) || size > 16384 || data[0] == 0x1f) /* Then it may be gzip. */
        return 0;
    struct hst_buffer text = {0};
    for (size_t i = 0; i < size; i++)
        hst_buffer_add(&text, data[i] == '\n' ? "\r\n" : (const char *)data + i,
                       1 + (data[i] == '\n'));
    struct imported windows = import_bytes(text.data, text.size, 0, 0);
    REQUIRE(is_stacks(&windows) && windows.rc == plain.rc);
    REQUIRE(windows.records == plain.records && windows.skipped == plain.skipped);
    hst_buffer_free(&text);
    return 0;
}
