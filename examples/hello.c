#include <hindstat/hindstat.h>
#include <stdio.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
    if (hst_start(NULL) < 0) /* Records into hindstat.db until the program exits. */
        fprintf(stderr, "not recording: %s\n", hst_last_error());
    hst_op *lookup = hst_op_get("file.stat", NULL);
    hst_counter *bytes = hst_counter_get("file.bytes", NULL);

    for (int i = 1; i < argc; i++) {
        struct stat file;
        hst_span span = hst_begin(lookup);
        int found = stat(argv[i], &file) == 0;
        hst_end(span, found ? HST_OK : HST_FAIL);
        hst_counter_add(bytes, found ? (uint64_t)file.st_size : 0);
    }
    return 0;
}
