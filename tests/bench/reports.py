"""A command line for each report that reads a store, on what programs/periods.c records."""

import csv
import io

from harness import expect

CALLS = 20  # Of each op in a period, as in the program.

QUERIES = [
    ["latency"], ["failures"], ["deltas"], ["gauges"], ["slowest"], ["pmu"], ["hotspots"],
    ["sql", "SELECT name, sum(calls) FROM ops GROUP BY name"],
    ["spans"], ["activity"], ["queues"],
    ["trend", "op.0", "--stat", "p99"], ["diff", "--base", "release=0", "--new", "release=1"],
    ["stragglers"], ["report", "-o", "review.html"],
    ["postmortem"], ["stuck"], ["incidents"], ["runs"], ["series"], ["info"],
]


def check_latency(bench, series, periods, *options):
    """`periods` is the sum over all runs."""
    text = bench.run(bench.hindstat, "latency", "op.*", "--format", "csv", *options)
    expect("each op's calls", [int(row["count"]) for row in csv.DictReader(io.StringIO(text))],
           [periods * CALLS] * series)
