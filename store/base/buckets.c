#include "store/base/buckets.h"

#include "store/base/calendar.h"
#include "store/base/numbers.h"

#include <stddef.h>

int64_t hst_round_length(int64_t ns)
{
    /* Each divides the next unit, so that rollups fit into buckets. */
    static const struct {
        int64_t unit_ns;
        int steps[10];
    } units[] = {
        {HST_US, {1, 2, 5, 10, 20, 50, 100, 200, 500}},
        {HST_MS, {1, 2, 5, 10, 20, 50, 100, 200, 500}},
        {HST_SECOND, {1, 2, 5, 10, 15, 20, 30}},
        {HST_MINUTE, {1, 2, 5, 10, 15, 20, 30}},
        {HST_HOUR, {1, 2, 3, 4, 6, 12}},
        {HST_DAY, {1, 2, 3}},
    };
    for (size_t i = 0; i < HST_LENGTH(units); i++)
        for (const int *step = units[i].steps; *step; step++)
            if (*step * units[i].unit_ns >= ns)
                return *step * units[i].unit_ns;
    int64_t length_ns = 7 * HST_DAY;
    while (length_ns < ns && length_ns < INT64_MAX / 2)
        length_ns *= 2;
    return length_ns;
}

/* Where the clocks change, a bucket is shorter or longer than its length: so it feels its way. */
int64_t hst_next_bucket(int64_t start_ns, int64_t length_ns)
{
    int64_t step_ns = length_ns / 2 + 1;
    for (int64_t at_ns = start_ns; at_ns < INT64_MAX;) {
        at_ns = hst_add(at_ns, step_ns);
        int64_t next_ns = hst_time_bucket(at_ns, length_ns);
        if (next_ns > start_ns)
            return next_ns;
    }
    return INT64_MAX;
}

int64_t hst_bucket_end(int64_t time_ns, int64_t length_ns)
{
    return hst_next_bucket(hst_time_bucket(time_ns, length_ns), length_ns);
}
