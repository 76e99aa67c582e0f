"""The cost of the Python module's calls, as a ratio to prometheus_client's, timed in turns."""

import json
import subprocess
import sys

from harness import Figure, Median, Skipped, expect, ratio

ROUNDS, CALLS = 31, 20_000

# What, our statement, theirs, goal.
ROWS = [
    ("Python: Counter.add / prometheus_client's inc", "counter.add()", "their_counter.inc()", 0.5),
    ("  with an amount", "counter.add(128)", "their_counter.inc(128)", 0.5),
    ("Python: Op.record / its Histogram.observe", "op.record(2_000_000)",
     "their_histogram.observe(0.002)", None),
    ("Python: with Op.span / its Histogram.time", "with op.span(): pass",
     "with their_histogram.time(): pass", None),
]

PROGRAM = f"""
import hindstat, prometheus_client, sys, time, timeit
hindstat.start()
counter, op = hindstat.Counter("bench.counter"), hindstat.Op("bench.op")
their_counter = prometheus_client.Counter("counter", "")
their_histogram = prometheus_client.Histogram("histogram", "")
timers = [timeit.Timer(code, timer=time.thread_time_ns, globals=globals()) for code in sys.argv[1:]]
print([[timer.timeit({CALLS}) / {CALLS} for timer in timers] for _ in range({ROUNDS})])
"""


def measure(bench):
    pythons = [python for python in ("/usr/bin/python3", sys.executable) if not subprocess.call(
        ["env", python, "-c", "import prometheus_client"], stderr=subprocess.DEVNULL)]
    if not pythons or not (bench.build / "python").exists():
        yield Skipped("python", "it needs Python.h and prometheus_client")
        return
    for what, ours, theirs, goal in ROWS:
        bench.new_store()
        rounds = json.loads(bench.run(pythons[0], "-B", "-c", PROGRAM, ours, theirs,
                                      env={"PYTHONPATH": str(bench.build / "python")}))
        stored = bench.value("SELECT (SELECT total(calls) FROM ops) + total(delta) FROM counters"
                             " WHERE name = 'bench.counter'")
        expect(ours, stored, ROUNDS * CALLS * (128 if "128" in ours else 1))
        our_ns, their_ns = map(Median, zip(*rounds))
        yield Figure(what, ratio(*zip(*rounds)), goal, "x",
                     f"{our_ns:.0f} ns / {their_ns:.0f} ns")
