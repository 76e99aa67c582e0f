#include "recorder/activity/switches.h"

#include "recorder/activity/drains.h"
#include "recorder/base/last_error.h"
#include "store/base/map.h"

#include <stdio.h>

struct hst_switches hst_switches = {.kinds = HST_ACTIVITY_ALL, .filter_version = 1};

/* Under the live lock. */
static struct hst_activity_choice of_program = {.kinds = HST_ACTIVITY_ALL};
static struct hst_activity_choice of_operator = {.kinds = HST_ACTIVITY_ALL};

_Static_assert(sizeof(of_program.filter) == HST_FILTER_BYTES, "a filter must fit the segment");

static uint64_t checksum_of(const struct hst_activity_choice *choice)
{
    return hst_hash(choice, offsetof(struct hst_activity_choice, checksum));
}

bool hst_choice_read(const struct hst_segment_header *header, struct hst_activity_choice *out)
{
    *out = header->activity.asked;
    HST_IN_ORDER();
    return out->checksum == checksum_of(out) && memchr(out->filter, '\0', sizeof(out->filter));
}

void hst_choice_write(struct hst_segment_header *header, uint32_t kinds, const char *filter)
{
    struct hst_activity_choice choice = {.kinds = kinds};
    snprintf(choice.filter, sizeof(choice.filter), "%s", filter);
    choice.checksum = checksum_of(&choice);
    header->activity.asked = choice;
}

/* Under the lock. `header` is NULL while no run is on. */
static void publish(struct hst_segment_header *header, bool has_new_filter)
{
    HST_SET(hst_switches.kinds, (uint32_t)(of_program.kinds & of_operator.kinds));
    HST_SET(hst_switches.has_filter, of_program.filter[0] || of_operator.filter[0]);
    if (has_new_filter)
        HST_RELEASE(hst_switches.filter_version, hst_switches.filter_version + 1);
    if (header) {
        HST_SET(header->activity.program_kinds, of_program.kinds);
        HST_RELEASE(header->activity.answered, of_operator.checksum);
    }
}

void hst_switches_begin_run(struct hst_segment_header *header, const struct hst_config *config)
{
    uint32_t kinds = HST_ACTIVITY_ALL;
    struct hst_error ignored; /* The settings were checked when they were read. */
    hst_kinds_parse(config->activity_kinds, &kinds, &ignored);
    hst_choice_write(header, kinds, config->activity_filter);
    hst_choice_read(header, &of_operator);
    publish(header, true);
}

void hst_switches_follow(struct hst_segment_header *header)
{
    struct hst_activity_choice asked;
    if (HST_GET(header->activity.asked.checksum) == HST_GET(header->activity.answered) ||
        !hst_choice_read(header, &asked) || !hst_live_lock())
        return;
    of_operator = asked;
    publish(header, true);
    hst_live_unlock();
}

bool hst_switches_pass(uint32_t kind, const char *name)
{
    if (!HST_GET(hst_switches.has_filter))
        return true;
    bool has_locked = hst_live_lock(); /* If not, this thread has it further up its stack. */
    bool passes = hst_name_filter_passes(of_program.filter, kind, name) &&
                  hst_name_filter_passes(of_operator.filter, kind, name);
    if (has_locked)
        hst_live_unlock();
    return passes;
}

/* A NULL leaves that as it is. */
static void choose(const uint32_t *kinds, const char *filter)
{
    bool has_locked = hst_live_lock();
    if (kinds)
        of_program.kinds = *kinds & HST_ACTIVITY_ALL;
    if (filter)
        snprintf(of_program.filter, sizeof(of_program.filter), "%s", filter);
    publish(hst_live.segment ? hst_live.segment->header : NULL, filter != NULL);
    if (has_locked)
        hst_live_unlock();
}

int hst_activity_start(uint32_t kinds)
{
    hst_adapters_drain(); /* What they hold was made under the old choice. */
    choose(&kinds, NULL);
    hst_adapters_drain(); /* On return, their vendors have the new one. */
    if (kinds <= HST_ACTIVITY_ALL)
        return 0;
    struct hst_error err;
    hst_error_set(&err, HST_EINVAL, "the unknown kinds of activity 0x%x were left out",
                  kinds & ~(uint32_t)HST_ACTIVITY_ALL);
    return hst_keep_error(&err);
}

void hst_activity_stop(void)
{
    hst_activity_start(0);
}

uint32_t hst_activity_kinds(void)
{
    return HST_GET(hst_private_recording) ? HST_GET(hst_switches.kinds) : 0;
}

int hst_activity_filter(const char *filter)
{
    struct hst_error err;
    if (filter && hst_name_filter_check(filter, &err) < 0) {
        hst_error_prefix(&err, "the filter on activity");
        return hst_keep_error(&err);
    }
    hst_adapters_drain();
    choose(NULL, filter ? filter : "");
    return 0;
}
