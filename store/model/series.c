#include "store/model/series.h"

#include "store/base/text.h"

#include <string.h>

const char *const hst_type_names[] = {"counter", "gauge", "op", "pmu", "sample", NULL};
const char *const hst_kind_names[] = {"span",   "async", "api",    "kernel",
                                      "memcpy", "comm",  "marker", NULL};
const char *const hst_outcome_names[] = {"ok", "fail", "timeout", "full", "empty", NULL};

int hst_series_check_name(const char *name, struct hst_error *err)
{
    if (!name || !*name)
        return hst_fail(err, HST_EINVAL, "a series needs a name");
    if (strnlen(name, HST_NAME_MAX + 1) > HST_NAME_MAX)
        return hst_fail(err, HST_EINVAL, "a name is longer than the limit of %d bytes",
                        HST_NAME_MAX);
    if (!hst_utf8_valid(name)) {
        char shown[80];
        hst_utf8_copy(shown, sizeof(shown), name);
        return hst_fail(err, HST_EINVAL, "the name '%s' is not UTF-8", shown);
    }
    return 0;
}

size_t hst_family_length(const char *name)
{
    return strcspn(name, ".");
}
