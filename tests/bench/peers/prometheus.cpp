/* prometheus-cpp. Nothing scrapes it meanwhile, which is in its favour. */
#include "tests/bench/peers/peer.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>

static const uint64_t *durations;
static prometheus::Counter *the_counter;
static prometheus::Histogram *the_histogram;
static prometheus::Summary *the_summary;

static void start(const uint64_t *table)
{
    static prometheus::Registry registry;
    /* Eleven bounds, as Prometheus' own clients have by default, laid around our durations. */
    const prometheus::Histogram::BucketBoundaries bounds = {5e3, 1e4, 2.5e4, 5e4, 1e5, 2.5e5,
                                                            5e5, 1e6, 2.5e6, 5e6, 1e7};
    const prometheus::Summary::Quantiles quantiles = {{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}};
    durations = table;
    the_counter = &prometheus::BuildCounter().Name("counter").Register(registry).Add({});
    the_histogram =
        &prometheus::BuildHistogram().Name("histogram").Register(registry).Add({}, bounds);
    the_summary = &prometheus::BuildSummary().Name("summary").Register(registry).Add({}, quantiles);
}

static void increment(long calls)
{
    prometheus::Counter &metric = *the_counter;
    for (long i = 0; i < calls; i++)
        metric.Increment();
}

template <typename Metric> static void observe(Metric &metric, long calls)
{
    for (long i = 0; i < calls; i++)
        metric.Observe(static_cast<double>(durations[i % DURATIONS]));
}

PEER_LOOP counter = {start, increment, [] { return static_cast<uint64_t>(the_counter->Value()); }};
PEER_LOOP histogram = {start, [](long calls) { observe(*the_histogram, calls); },
                       [] { return the_histogram->Collect().histogram.sample_count; }};
PEER_LOOP summary = {start, [](long calls) { observe(*the_summary, calls); },
                     [] { return the_summary->Collect().summary.sample_count; }};
