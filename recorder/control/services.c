#include "recorder/control/services.h"

#include "recorder/activity/drains.h"
#include "recorder/activity/names.h"
#include "recorder/control/control.h"

#include <stdio.h>

static void fail(const char *adapter, const char *reason)
{
    char labels[64];
    snprintf(labels, sizeof(labels), "cause=%s_unavailable", adapter);
    hst_counter *counter = hst_counter_get(HST_LOST_SERIES, labels);
    hst_counter_describe(counter, NULL, reason);
    hst_counter_add(counter, 1);
}

static void count_invalid(uint64_t records)
{
    hst_activity_lose(HST_LOST_ACTIVITY_INVALID, records);
}

__attribute__((used)) const struct hst_services hst_services = {
    .start = hst_start_for_adapter,
    .add_drain = hst_adapters_add_drain,
    .fail = fail,
    .count_invalid = count_invalid,
    .record = hst_activity_record,
    .begin = hst_activity_begin,
    .end = hst_activity_end,
    .dropped = hst_activity_dropped,
    .kinds = hst_activity_kinds,
    .calls = &hst_calls,
};

#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

/* The note holds the distance to the table, which the linker knows, so it needs no relocation. */
__asm__(".pushsection .note.hindstat, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 4, " TEXT(HST_SERVICES_VERSION) "\n"
                                                        "1: .asciz \"" HST_SERVICES_NOTE "\"\n"
                                                        "2: .balign 4\n"
                                                        ".long hst_services - .\n"
                                                        ".popsection");
