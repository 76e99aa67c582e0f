"""The cost of each recording call, as a ratio to a baseline that is timed in turns with it."""

import os

from harness import Figure, Median, expect, ratio

ROUNDS = 41
DURATIONS = 4096  # The length of the program's table.

# What, our loop, the baseline, threads, a thread's passes over the table in a round, goal.
ROWS = [
    ("hst_counter_add / empty library call", "counter", "empty", 1, 512, 1.15),
    ("  two threads on one counter", "counter", "empty", 2, 512, 1.15),
    ("  256 threads on one counter", "counter", "empty", 256, 16, 1.15),
    ("  the library's function, not the header's", "counter-call", "empty", 1, 512, 1.15),
    ("hst_counter_add / atomic add", "counter", "atomic-add", 1, 512, 0.5),
    ("  two threads on one counter", "counter", "atomic-add", 2, 512, 0.2),
    ("hst_op_record / empty library call", "record", "empty", 1, 256, 2),
    ("  two threads on one op", "record", "empty", 2, 256, 2),
    ("  256 threads on one op", "record", "empty", 256, 8, None),
    ("  256 ops in turns", "record-turns", "empty", 1, 256, None),
    ("hst_op_record / atomic count+sum+min+max", "record", "atomic-record", 1, 256, 0.45),
    ("  two threads on one op", "record", "atomic-record", 2, 256, 0.15),
    ("traced span / two reads of the CPU's counter", "span", "counter-reads", 1, 64, 1.35),
    ("  256 ops in turns", "span-turns", "counter-reads", 1, 64, None),
    ("traced span / two clock_gettime", "span", "clock-reads", 1, 64, 0.8),
    ("span while off / empty library call", "off", "empty", 1, 1024, 0.6),
]


def check_store(bench, call, passes, table_sum):
    calls = passes * DURATIONS
    added = bench.value("SELECT sum(delta) FROM counters WHERE name = 'bench.counter'")
    count, total_ns = bench.sql("SELECT sum(count), sum(total_ns) FROM ops")[0]
    expect("the counter", added, calls if call == "counter" else None)
    expect("the ops' calls", count, calls if call in ("record", "span") else None)
    if call == "record":
        expect("the ops' total", total_ns, passes * table_sum)
    if call == "span":
        traced = bench.value("SELECT sum(events) FROM trace_blocks")
        lost = bench.value("SELECT total(delta) FROM counters WHERE name = 'hindstat.lost'")
        expect("spans traced or counted as lost", traced + lost, calls)


def measure(bench):
    for what, loop, baseline, threads, passes, goal in ROWS:
        if threads == 2 and len(os.sched_getaffinity(0)) < 2:
            continue
        bench.new_store()
        # Short periods, so that the work of starting new ones is in the figure.
        *lines, table_sum = bench.run(bench.program("calls"), loop, baseline, threads, ROUNDS,
                                      passes * DURATIONS,
                                      env={"HINDSTAT_PERIOD": "100ms"}).splitlines()
        check_store(bench, loop.split("-")[0], threads * ROUNDS * passes, int(table_sum))
        ours, theirs = zip(*([float(ns) for ns in line.split()] for line in lines))
        yield Figure(what, ratio(ours, theirs), goal, "x",
                     f"{Median(ours):.1f} ns / {Median(theirs):.1f} ns;"
                     f" the best rounds, {min(ours):.1f} ns / {min(theirs):.1f} ns")
