/*
 * PCP's memory-mapped values, in a file under $PCP_TMP_DIR/mmv.
 *
 * mmv_inc is a plain add, so threads that share a value lose updates. The way around that is a
 * value for each thread, and these lie far enough apart to share no cache line.
 */
#include "tests/bench/peers/peer.h"

#include <err.h>
#include <pcp/pmapi.h>
#include <stdatomic.h>

#include <pcp/mmv_stats.h> /* It needs pmapi.h. */

enum { VALUES = 32, APART = 8, DOMAIN = 1 };

static void *map;
static pmAtomValue *values[VALUES];

static void start(const uint64_t *durations)
{
    (void)durations;
    static char names[VALUES][8];
    mmv_registry_t *registry = mmv_stats_registry("bench", 1, 0);
    mmv_stats_add_indom(registry, DOMAIN, "threads", "");
    for (int i = 0; i < VALUES; i++) {
        snprintf(names[i], sizeof(names[i]), "%d", i);
        mmv_stats_add_instance(registry, DOMAIN, i, names[i]);
    }
    mmv_stats_add_metric(registry, "counter", 1, MMV_TYPE_U64, MMV_SEM_COUNTER,
                         (pmUnits)MMV_UNITS(0, 0, 1, 0, 0, PM_COUNT_ONE), DOMAIN, "", "");
    if (!(map = mmv_stats_start(registry)))
        err(1, "mmv_stats_start");
    for (int i = 0; i < VALUES; i++)
        values[i] = mmv_lookup_value_desc(map, "counter", names[i]);
}

static void increment(pmAtomValue *value, long calls)
{
    void *address = map;
    for (long i = 0; i < calls; i++)
        mmv_inc(address, value);
}

static void increment_shared(long calls)
{
    increment(values[0], calls);
}

static void increment_own(long calls)
{
    static atomic_int taken;
    static _Thread_local pmAtomValue *own;
    if (!own)
        own = values[atomic_fetch_add(&taken, APART) % VALUES];
    increment(own, calls);
}

static uint64_t count(void)
{
    uint64_t sum = 0;
    for (int i = 0; i < VALUES; i++)
        sum += values[i]->ull;
    return sum;
}

PEER_LOOP shared_value = {start, increment_shared, count};
PEER_LOOP own_values = {start, increment_own, count};
