"""The flusher's CPU time with 2,000 counters and 400 ops busy, and how it grows with threads."""

from harness import Figure, Median, expect

COUNTERS, OPS, CALLS, TURNS_A_SECOND = 2000, 400, 10, 10  # As in the program.


def record(bench, seconds, threads, period):
    """Gives the flusher's nanoseconds in each steady period, and a sleeper's % of a core."""
    bench.new_store()
    sleeper = bench.run(bench.program("flusher"), seconds, threads, env={"HINDSTAT_PERIOD": period})
    turns = seconds * TURNS_A_SECOND * threads
    expect("the counters",
           bench.value("SELECT sum(delta) FROM counters WHERE name = 'bench.counter'"),
           turns * COUNTERS)
    expect("the ops' calls", bench.value("SELECT sum(count) FROM ops"), turns * OPS * CALLS)
    rows = bench.sql("SELECT delta FROM counters WHERE name = 'hindstat.flusher_cpu_ns'"
                     " ORDER BY period")
    return [ns for ns, in rows[3:-1]], float(sleeper)


def segment_bytes(bench):
    return bench.value("SELECT max(max) FROM gauges WHERE name = 'hindstat.segment_bytes'")


def measure(bench):
    # A whole minute, since one period in six also makes a rollup.
    periods, sleeper = record(bench, 90, 4, "10s")
    minute = [100 * ns / 10e9 for ns in periods[:6]]
    yield Figure("the flusher: 2,000 counters, 400 ops, 4 threads", sum(minute) / len(minute), 0.1,
                 "%", f"of a core, in a minute; periods of {min(minute):.3f} to {max(minute):.3f}")
    yield Figure("  a thread that only wakes as often", sleeper, None, "%")

    few, few_bytes = Median(record(bench, 5, 32, "500ms")[0]), segment_bytes(bench)
    many, many_bytes = record(bench, 5, 256, "500ms")[0], segment_bytes(bench)
    yield Figure("  its time, 256 threads / 32", Median(ns / few for ns in many), 8, "x",
                 f"{Median(many) / 1e6:.0f} ms / {few / 1e6:.0f} ms a period")
    yield Figure("  the segment, 256 threads / 32", many_bytes / few_bytes, 8, "x",
                 f"{many_bytes / 1e6:.0f} MB / {few_bytes / 1e6:.0f} MB")
