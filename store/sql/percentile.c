/* The SQL aggregate hst_percentile(histogram, P), which merges histograms and then ranks. */
#include "store/model/histogram.h"
#include "store/sql/extension.h"

#include <hindstat/hindstat.h>

#include <stdlib.h>

struct merge {
    struct hst_histogram histogram;
    int64_t percentile;
};

/* SQLite aligns its aggregate context to 8 bytes only, so the context holds a pointer. */
static struct merge *merge_of(sqlite3_context *call, int64_t percentile)
{
    struct merge **merge = sqlite3_aggregate_context(call, sizeof(*merge));
    if (merge && !*merge && (*merge = calloc(1, sizeof(**merge))))
        (*merge)->percentile = percentile;
    return merge ? *merge : NULL;
}

static void add_histogram(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    int type = sqlite3_value_numeric_type(arguments[1]);
    double percent = sqlite3_value_double(arguments[1]);
    if ((type != SQLITE_INTEGER && type != SQLITE_FLOAT) || !(percent >= 0 && percent <= 100)) {
        sqlite3_result_error(call, "hst_percentile: the percentile must be from 0 to 100", -1);
        return;
    }
    int64_t percentile = (int64_t)__builtin_round(percent * (double)HST_PERCENT);
    struct merge *merge = merge_of(call, percentile);
    int rc = merge ? 0 : HST_ENOMEM;
    if (merge && sqlite3_value_type(arguments[0]) != SQLITE_NULL) {
        const void *blob = sqlite3_value_blob(arguments[0]);
        rc = hst_histogram_merge_blob(&merge->histogram, blob,
                                      (size_t)sqlite3_value_bytes(arguments[0]));
    }
    if (rc == HST_ENOMEM)
        sqlite3_result_error_nomem(call);
    else if (rc < 0)
        sqlite3_result_error(call, "hst_percentile: the first argument is not a histogram", -1);
    else if (merge->percentile != percentile)
        sqlite3_result_error(call, "hst_percentile: the percentile differs between rows", -1);
}

static void give_percentile(sqlite3_context *call)
{
    struct merge **context = sqlite3_aggregate_context(call, 0);
    struct merge *merge = context ? *context : NULL;
    if (!merge)
        return;
    if (merge->histogram.count)
        sqlite3_result_int64(call, hst_histogram_percentile(&merge->histogram, merge->percentile));
    hst_histogram_free(&merge->histogram);
    free(merge);
}

int hst_sql_add_percentile(sqlite3 *db)
{
    return sqlite3_create_function(db, "hst_percentile", 2,
                                   SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, NULL,
                                   NULL, add_histogram, give_percentile);
}
