/* The table of importers, in the order in which they are asked: the least particular comes last. */
#include "query/formats/import/import.h"

/* ROW(NAME) stands for hst_importer_NAME. */
/* clang-format off */
#define IMPORTERS(ROW)          \
    ROW(nsys)                   \
    ROW(ascend)                 \
    ROW(chrome)                 \
    ROW(hlog)                   \
    ROW(perf_stat)              \
    ROW(perf_script)            \
    ROW(folded)

#define DECLARATION(name) extern const struct hst_importer hst_importer_##name;
IMPORTERS(DECLARATION)

#define ADDRESS(name) &hst_importer_##name,
static const struct hst_importer *const importers[] = {IMPORTERS(ADDRESS) NULL};
/* clang-format on */

#define SIGNATURE(bytes, advice)                                                                   \
    {                                                                                              \
        bytes, sizeof(bytes) - 1, advice                                                           \
    }

/* Files that people bring, and that take one more step. */
static const struct {
    const char *bytes;
    size_t size;
    const char *advice;
} near_misses[] = {
    SIGNATURE("\x28\xb5\x2f\xfd", "it is packed with zstd; try `zstdcat FILE | hindstat import -`"),
    SIGNATURE("\xfd\x37zXZ", "it is packed with xz; try `xzcat FILE | hindstat import -`"),
    SIGNATURE("BZh91AY", "it is packed with bzip2; try `bzcat FILE | hindstat import -`"),
    SIGNATURE("PK\x03\x04", "it is a zip archive; unpack it first"),
    SIGNATURE("\xff\xfe", "it is UTF-16; try `iconv -f UTF-16 -t UTF-8 FILE | hindstat import -`"),
    SIGNATURE("\xfe\xff", "it is UTF-16; try `iconv -f UTF-16 -t UTF-8 FILE | hindstat import -`"),
    SIGNATURE("PERFILE2", "it is perf's own data; try `perf script -i FILE | hindstat import -`"),
};

static const char *advice_for(const struct hst_import *import)
{
    if (import->database)
        return NULL;
    if (strspn(import->head, " \t\r\n") == import->head_size)
        return "it is empty";
    for (size_t i = 0; i < HST_LENGTH(near_misses); i++)
        if (import->head_size >= near_misses[i].size &&
            memcmp(import->head, near_misses[i].bytes, near_misses[i].size) == 0)
            return near_misses[i].advice;
    return NULL;
}

static void fail_unknown(const struct hst_import *import)
{
    struct hst_buffer formats = {0};
    for (const struct hst_importer *const *importer = importers; *importer; importer++)
        hst_buffer_printf(&formats, "%s%s", formats.size ? ", " : "", (*importer)->description);
    hst_error_set(import->err, HST_EFORMAT, "%s is not in a format that can be imported: %s",
                  import->database ? "this SQLite database" : "line 1: what starts here",
                  hst_buffer_text(&formats));
    hst_buffer_free(&formats);
}

const struct hst_importer *hst_importer_for(const struct hst_import *import)
{
    const char *advice = advice_for(import);
    if (advice) {
        hst_error_set(import->err, HST_EFORMAT, "%s", advice);
        return NULL;
    }
    for (const struct hst_importer *const *importer = importers; *importer; importer++)
        if ((*importer)->reads_database == !!import->database && (*importer)->recognises(import))
            return *importer;
    fail_unknown(import);
    return NULL;
}
