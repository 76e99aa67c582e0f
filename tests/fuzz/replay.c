/* In place of libFuzzer: gives a target each file of a folder, once. */
#include "tests/fuzz/fuzz.h"

#include <glob.h>
#include <limits.h>

int main(int argc, char **argv)
{
    static uint8_t data[1 << 16];
    char folder[PATH_MAX];
    char pattern[PATH_MAX + 2];
    glob_t seeds;
    REQUIRE(argc == 2 && realpath(argv[1], folder));
    snprintf(pattern, sizeof(pattern), "%s/*", folder);
    REQUIRE(glob(pattern, 0, NULL, &seeds) == 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        FILE *seed = fopen(seeds.gl_pathv[i], "re");
        REQUIRE(seed);
        size_t size = fread(data, 1, sizeof(data), seed);
        REQUIRE(feof(seed) && fclose(seed) == 0);
        fprintf(stderr, "%s\n", seeds.gl_pathv[i]);
        LLVMFuzzerTestOneInput(data, size);
    }
    globfree(&seeds);
    return 0;
}
