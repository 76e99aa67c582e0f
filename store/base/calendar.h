/* Times as people type and read them. Local time is that of TZ, as tzset last read it. */
#pragma once

#include "store/base/units.h"

/*
 * ISO 8601, "03:12" or "3pm" (the latest that has passed), a day of dates.h with or without a time,
 * "now", "30m" or "30m ago", "@1700000000.5". A time with no zone is local: where the clocks
 * change, it is the first moment at which they read that or later.
 */
int hst_parse_time(const char *text, int64_t now_ns, int64_t *ns, struct hst_error *err);
/*
 * For the end of a window that would else lie before its start: "03:15" is today's, though it has
 * not passed. Gives `otherwise_ns` for all but a bare time of day.
 */
int64_t hst_time_today(const char *text, int64_t now_ns, int64_t otherwise_ns);
/* The start of the bucket that holds `ns`. Whole days start at local midnight, weeks on Monday. */
int64_t hst_time_bucket(int64_t ns, int64_t length_ns);
/* What the local clock reads at `ns`, less `ns`. */
int64_t hst_local_offset(int64_t ns);
/* The first moment at which the local clock has reached a reading, which counts from its 1970. */
int64_t hst_time_of_reading(int64_t reading_ns);

/* "2026-03-01T02:12:00.000000000Z" */
struct hst_short_text hst_format_utc(int64_t ns);
/* "2026-03-01 03:12:00.000" */
struct hst_short_text hst_format_local(int64_t ns);
