"""How far the recorder raises a process's peak RSS: its segment, rings, SQLite and all."""

from harness import Figure, expect

PERIODS, CALLS = 4, 2000
THREADS, COUNTERS, OPS, SPANS_AN_OP = 8, 2000, 200, 100  # As in the program.


def measure(bench):
    added_kib = int(bench.run(bench.program("memory"), PERIODS, CALLS))
    expect("the counters",
           bench.value("SELECT sum(delta) FROM counters WHERE name = 'bench.counter'"),
           PERIODS * THREADS * COUNTERS)
    expect("the ops' calls", bench.value("SELECT sum(count) FROM ops"),
           PERIODS * THREADS * OPS * (2 * CALLS + SPANS_AN_OP))
    segment = bench.value("SELECT max(max) FROM gauges WHERE name = 'hindstat.segment_bytes'")
    yield Figure("added RSS: 2,000 counters, 200 ops, 8 threads", added_kib * 1024 / 1e6, 32, "MB",
                 f"{segment / 1e6:.1f} MB of it is the segment")
