/* Lists of PMU events, and the names in them. No event is opened. */
#include "recorder/sources/pmu/list.h"
#include "recorder/sources/pmu/names.h"
#include "tests/fuzz/fuzz.h"

static void check_list(const char *text, bool sampled)
{
    hst_event_list events = {0};
    struct hst_error err;
    if (hst_event_list_parse(text, sampled, &events, &err) < 0)
        return;
    REQUIRE(events.count <= HST_EVENTS_MAX);
    hst_array_each (event, &events) {
        REQUIRE(event->name[0] && (event->hz != 0) == sampled);
        struct hst_event_code code;
        if (hst_event_lookup("tests/fuzz/sysfs", event->name, &code, &err) == 0)
            REQUIRE(code.devices.count > 0);
        hst_event_code_free(&code);
    }
    hst_array_free(&events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("LIBPFM_FORCE_PMU", "ix86arch", 0); /* It has few names to search for the nearest. */
    char *text = text_of(data, size);
    check_list(text, false);
    check_list(text, true);
    free(text);
    return 0;
}
