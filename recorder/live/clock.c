#include "recorder/live/clock.h"

#include <string.h>

uint64_t hst_clock_multiplier;

struct reading {
    uint64_t ticks;
    int64_t ns;
};

/* The kernel takes a counter off this list when it finds it unstable. */
static bool kernel_trusts_counter(void)
{
    char sources[256];
    hst_read_small_file("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                        sources, sizeof(sources));
    return hst_ticks() && (strstr(sources, "tsc ") || strstr(sources, "arch_sys_counter"));
}

/* Of several tries, the one that was disturbed least. */
static struct reading read_both(void)
{
    struct reading best = {0};
    int64_t narrowest = INT64_MAX;
    for (int i = 0; i < 64; i++) {
        int64_t before = hst_monotonic_ns();
        uint64_t ticks = hst_ticks();
        int64_t width = hst_monotonic_ns() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct reading){ticks, before + width / 2};
        }
    }
    return best;
}

void hst_clock_calibrate(void)
{
    static bool is_done;
    if (is_done)
        return;
    is_done = true;
    if (!kernel_trusts_counter())
        return;
    struct reading first = read_both();
    hst_sleep_ns(3 * HST_MS); /* With readings good to 10 ns, a few parts in a million. */
    struct reading second = read_both();
    if (second.ticks > first.ticks && second.ns > first.ns)
        hst_clock_multiplier =
            (uint64_t)(((hst_uint128)(second.ns - first.ns) << 32) / (second.ticks - first.ticks));
}
