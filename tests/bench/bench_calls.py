"""The cost of each recording call, as a ratio to a baseline that is timed in turns with it."""

import os
from statistics import median

from harness import Figure, expect

ROUNDS = 41
DURATIONS = 4096  # The length of the program's table.

# What, the program's pair, threads, passes over the table in a round, goal.
ROWS = [
    ("hst_counter_add / atomic add", "counter", 1, 512, 0.5),
    ("  two threads on one counter", "counter", 2, 512, 0.2),
    ("hst_op_record / atomic count+sum+min+max", "record", 1, 256, 0.45),
    ("  two threads on one op", "record", 2, 256, 0.15),
    ("traced span / two clock_gettime", "span", 1, 64, 0.8),
    ("span while off / empty library call", "off", 1, 1024, 0.6),
]


def check_store(bench, pair, passes, table_sum):
    calls = passes * DURATIONS
    added = bench.value("SELECT sum(delta) FROM counters WHERE name = 'bench.counter'")
    count, total_ns = bench.sql("SELECT sum(count), sum(total_ns) FROM ops")[0]
    expect("the counter", added, calls if pair == "counter" else None)
    expect("the op's calls", count, calls if pair in ("record", "span") else None)
    if pair == "record":
        expect("the op's total", total_ns, passes * table_sum)
    if pair == "span":
        traced = bench.value("SELECT sum(events) FROM trace_blocks")
        lost = bench.value("SELECT total(delta) FROM counters WHERE name = 'hindstat.lost'")
        expect("spans traced or counted as lost", traced + lost, calls)


def measure(bench):
    for what, pair, threads, passes, goal in ROWS:
        if threads > len(os.sched_getaffinity(0)):
            continue
        bench.new_store()
        # Short periods, so that the work of starting new ones is in the figure.
        *lines, table_sum = bench.run(bench.program("calls"), pair, threads, ROUNDS,
                                      passes * DURATIONS,
                                      env={"HINDSTAT_PERIOD": "100ms"}).splitlines()
        check_store(bench, pair, threads * ROUNDS * passes, int(table_sum))
        rounds = [[float(ns) for ns in line.split()] for line in lines]
        ours, baseline = zip(*rounds)
        yield Figure(what, median(a / b for a, b in rounds), goal, "x",
                     f"{median(ours):.1f} ns / {median(baseline):.1f} ns")
