/* The output of perf stat. The same bytes give the same run, however they are cut into reads. */
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct imported whole = import_bytes(data, size, 0, 0);
    if (!whole.format || strcmp(whole.format, "perf-stat") != 0)
        return 0;
    struct imported stepped = import_bytes(data, size, 17, 0);
    if (stepped.format != whole.format) /* Its head was too short to be recognised. */
        return 0;
    REQUIRE(whole.rc == stepped.rc);
    REQUIRE(whole.rc < 0 || (whole.digest == stepped.digest && whole.skipped == stepped.skipped));
    return 0;
}
