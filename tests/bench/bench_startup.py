"""Each report on a small store, start to exit, in turns with `sqlite3 STORE 'select 1'`.

The store has four runs of ten periods. Each has five counters, five gauges and five ops beside the
process's own figures, a trace with kernels, an incident, and PMU counts and samples. One has died.
A fifth run is the simulator's example.
"""

import shutil
import signal

from harness import Figure, Median, Skipped, expect, ratio
from reports import QUERIES, check_latency

RUNS, SERIES, PERIODS = 4, 5, 10
ROUNDS = 41


def record(bench):
    """Gives the reports that have nothing to read, as this machine allows no PMU events."""
    for run in range(RUNS):
        dies = run == RUNS - 1
        bench.run(bench.program("periods"), SERIES, PERIODS, *["die"] * dies,
                  status=-signal.SIGKILL * dies,
                  env={"HINDSTAT_NODE": f"node{run}", "HINDSTAT_LABELS": f"release={run % 2}",
                       "HINDSTAT_PMU_EVENTS": "task-clock", "HINDSTAT_PMU_SAMPLE": "cpu-clock@999"})
    bench.run(bench.hindstat, "recover")
    check_latency(bench, SERIES, RUNS * PERIODS)
    bench.run(bench.build / "bin" / "hindstat-simulator-example")
    return [] if bench.sql("SELECT 1 FROM pmu_samples LIMIT 1") else ["pmu", "hotspots"]


def measure(bench):
    sqlite = shutil.which("sqlite3")
    if not sqlite:
        yield Skipped("the reports' start", "sqlite3 is not installed")
        return
    empty = record(bench)
    expect("what sqlite3 selects", bench.run(sqlite, bench.db, "select 1"), "1\n")
    for query in QUERIES:
        if query[0] in empty:
            yield Skipped(query[0], "perf_event_open is not allowed here")
            continue
        ours, theirs = zip(*((bench.time(bench.hindstat, *query),
                              bench.time(sqlite, bench.db, "select 1")) for _ in range(ROUNDS)))
        yield Figure(f"{query[0]}, start to exit / sqlite3", ratio(ours, theirs), 2, "x",
                     f"{Median(ours) * 1e3:.2f} ms / {Median(theirs) * 1e3:.2f} ms")
