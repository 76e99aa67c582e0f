/*
 * Time buckets in SQL. The client's time zone goes with the query, as the moments at which its
 * offset changes: the server's own zone and rules play no part.
 *
 * The slot of a bucket of up to an hour is its start. That of a longer one is what the local clock
 * reads at its start, which stays the same across a change of the clocks.
 */
#include "store/base/calendar.h"
#include "store/fleet/question.h"

#include <inttypes.h>

/* The first second after `from_ns` with another offset, given that `to_ns` has one. */
static int64_t find_change(int64_t from_ns, int64_t to_ns)
{
    int64_t offset_ns = hst_local_offset(from_ns);
    while (to_ns - from_ns > HST_SECOND) {
        int64_t middle_ns = from_ns + hst_floor_to((to_ns - from_ns) / 2, HST_SECOND);
        *(hst_local_offset(middle_ns) == offset_ns ? &from_ns : &to_ns) = middle_ns;
    }
    return to_ns;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* Defines {offset:NS}. Gives a length that divides every offset and every moment of change. */
static int64_t define_offset(struct hst_sql *sql, int64_t from_ns, int64_t to_ns)
{
    struct hst_buffer text = {0};
    int64_t offset_ns = hst_local_offset(from_ns);
    int64_t grain_ns = offset_ns;
    for (int64_t at_ns = from_ns; at_ns < to_ns; at_ns += HST_DAY) {
        if (hst_local_offset(at_ns + HST_DAY) == offset_ns)
            continue;
        int64_t change_ns = find_change(at_ns, at_ns + HST_DAY);
        hst_buffer_printf(&text, "%s$ < toInt64(%" PRId64 "), toInt64(%" PRId64 "), ",
                          text.size ? "" : "multiIf(", change_ns, offset_ns);
        offset_ns = hst_local_offset(at_ns + HST_DAY);
        grain_ns = common_divisor(common_divisor(grain_ns, offset_ns), change_ns);
    }
    bool changes = text.size;
    hst_sql_add_integer(&text, offset_ns);
    hst_buffer_add_text(&text, changes ? ")" : "");
    hst_sql_define_from(sql, "offset", &text);
    return grain_ns;
}

/* Two days past the data, or as near to that as leaves room for arithmetic. */
static int64_t day_beyond(int64_t ns, int days)
{
    int64_t limit_ns = INT64_MAX - 7 * HST_DAY;
    return hst_floor_to(HST_MAX(-limit_ns, HST_MIN(ns, limit_ns)), HST_DAY) + days * HST_DAY;
}

void hst_define_slots(struct hst_question *question, const struct hst_extent *extent)
{
    struct hst_sql *sql = &question->sql;
    int64_t every_ns = question->every_ns;
    int64_t grain_ns = 0;
    hst_sql_define(sql, "slot", "toInt64(0)");
    if (every_ns) {
        const struct hst_filter *filter = question->filter;
        grain_ns = define_offset(sql, day_beyond(HST_MAX(extent->first_ns, filter->since_ns), -2),
                                 day_beyond(HST_MIN(extent->last_ns, filter->until_ns), 3));
        hst_sql_define_integer(sql, "every", every_ns);
        hst_sql_define_integer(sql, "monday", every_ns % (7 * HST_DAY) ? 0 : 4 * HST_DAY);
        hst_sql_define(sql, "rest", "((($) % {every} + {every}) % {every})");
        hst_sql_define(sql, "slot",
                       every_ns <= HST_HOUR
                           ? "toInt64($ - {rest:$ + {offset:$}})"
                           : "toInt64($ + {offset:$} - {rest:$ + {offset:$} - {monday}})");
    }
    for (enum hst_tier tier = HST_TIER_FINE; tier < HST_TIERS; tier++) {
        int64_t length_ns = hst_frame_length(tier);
        const char *name = hst_arena_printf(&sql->arena, "cuts_frames%d", tier);
        const char *cuts = hst_arena_printf(
            &sql->arena, "{slot:$} != {slot:($ + toInt64(%" PRId64 "))}", length_ns - 1);
        bool never = every_ns % length_ns == 0 && grain_ns % length_ns == 0;
        hst_sql_define(sql, name ?: "", never ? "0" : cuts);
    }
}

int64_t hst_slot_start(const struct hst_question *question, int64_t slot)
{
    return question->every_ns > HST_HOUR ? hst_time_of_reading(slot) : slot;
}
