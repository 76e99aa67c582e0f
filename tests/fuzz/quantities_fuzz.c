/* Times, durations, sizes, counts and switches. What is accepted is spelt and read back exactly. */
#include "store/base/calendar.h"
#include "store/base/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <time.h>

__attribute__((constructor)) static void use_daylight_saving(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
}

static void check_time(int64_t ns)
{
    static const int64_t lengths_ns[] = {HST_SECOND, HST_HOUR, 135 * HST_MINUTE, HST_DAY,
                                         7 * HST_DAY};
    int64_t again;
    struct hst_error err;
    REQUIRE(hst_parse_time(hst_format_utc(ns).text, 0, &again, &err) == 0 && again == ns);
    for (size_t i = 0; i < HST_LENGTH(lengths_ns); i++)
        REQUIRE(hst_time_bucket(ns, lengths_ns[i]) <= ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    int64_t value;
    int64_t again;
    struct hst_error err;
    if (hst_parse_time(text, 1774749000 * HST_SECOND, &value, &err) == 0)
        check_time(value);
    if (hst_parse_duration(text, &value, &err) == 0) {
        REQUIRE(hst_parse_duration(hst_spell_duration(value).text, &again, &err) == 0);
        REQUIRE(again == value);
        REQUIRE(value == 0 || hst_time_bucket(HST_DAY, value) <= HST_DAY);
    }
    if (hst_parse_size(text, &value, &err) == 0)
        REQUIRE(hst_parse_size(hst_spell_size(value).text, &again, &err) == 0 && again == value);
    if (hst_parse_count(text, &value, &err) == 0)
        REQUIRE(value == strtoll(text, NULL, 10));
    bool on;
    hst_parse_switch(text, &on, &err);
    free(text);
    return 0;
}
