#include <hindstat/hindstat.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    hst_start(NULL); /* Records into hindstat.db until the program exits. */
    hst_op *check = hst_op_get("file.check", NULL);
    for (int i = 1; i < argc; i++) {
        hst_span span = hst_begin(check);
        hst_end(span, access(argv[i], R_OK) == 0 ? HST_OK : HST_FAIL);
    }
}
