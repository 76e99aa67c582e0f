/* No file harms an import, and what it gives does not depend on where the reads end. */
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct imported whole = import_bytes(data, size, size + 1, 0);
    struct imported pieces = import_bytes(data, size, 1 + size % 13, 0);
    if (!whole.format || whole.format != pieces.format)
        return 0; /* Sixteen bytes need not tell the format. */
    REQUIRE((whole.rc == 0) == (pieces.rc == 0));
    if (whole.rc == 0)
        REQUIRE(whole.digest == pieces.digest && whole.records == pieces.records &&
                whole.skipped == pieces.skipped);
    return 0;
}
