"""Reports over months of history, and how much history the default cap holds.

It needs about 9 GiB of room in TMPDIR. The workload is described in history.c.
"""

import concurrent.futures
import copy
import csv
import io
import math

from harness import Figure, Median, expect, ratio

PROCESSES, OPS, CALLS_PER_SECOND = 64, 20, 100
GIB = 2**30
P99_OF_FIRST_OP = 1e5 * math.exp(0.6 * 2.32635)


def write_history(bench, name, *numbers):
    """Gives a bench for its store, and the time at which it ends, in seconds."""
    own = copy.copy(bench)
    own.db = bench.folder / name
    own.env = {**bench.env, "HINDSTAT_DB": str(own.db)}
    return own, int(own.run(own.program("history"), own.db, *numbers))


def timed(bench, *arguments, rounds=7):
    """The time in ms, the most memory in MB, and the rows of a command."""
    usages = [bench.usage(bench.hindstat, *arguments, "--format", "csv") for _ in range(rounds)]
    return (Median(usage.seconds * 1e3 for usage in usages),
            max(usage.peak_bytes for usage in usages) / 1e6,
            list(csv.DictReader(io.StringIO(usages[-1].output))))


def expect_p99(value):
    """Recent rows repeat some 20,000 draws, whose p99 has a standard error of 1.6%."""
    expect(f"the p99 of {value} is within 8% of the lognormal's",
           abs(float(value) / P99_OF_FIRST_OP - 1) < 0.08, True)


def expect_latency(rows, seconds):
    expect("the counts", [int(row["count"]) for row in rows],
           [seconds * PROCESSES * CALLS_PER_SECOND] * OPS)
    expect_p99(next(row["p99_ns"] for row in rows if row["name"] == "op.1"))


def last_hour(bench, end):
    ms, _, rows = timed(bench, "latency", "--since", f"@{end - 3600}", rounds=1)
    expect_latency(rows, 3600)
    return ms


def measure_last_hour(short, long):
    short_ms, long_ms = zip(*((last_hour(*short), last_hour(*long)) for _ in range(7)))
    yield Figure("the last hour, in 90 days against 9", ratio(long_ms, short_ms), 1.2, "x",
                 f"{Median(long_ms):.0f} and {Median(short_ms):.0f} ms")


def measure_reports(bench):
    finest = "SELECT hst_percentile(histogram, 99) AS p99 FROM ops"
    all_ms, _, _ = timed(bench, "sql", finest, rounds=1)
    scan_ms, _, rows = timed(bench, "sql", finest + " WHERE name = 'op.1'", rounds=1)
    expect_p99(rows[0]["p99"])
    memory = 0
    for zone, goal in (("UTC", 100), ("Europe/Berlin", 500), ("America/Los_Angeles", 500)):
        ms, used, rows = timed(bench, "trend", "op.1", "--stat", "p99", "--every", "1d",
                               "--tz", zone)
        expect("the days", len(rows) in (90, 91), True)
        for row in rows:
            expect_p99(row["value"])
        memory = max(memory, used)
        yield Figure(f"90 days of one op's p99, in {zone}", ms, goal, "ms",
                     f"{scan_ms / ms:.0f} x as fast as a scan of the finest rows")

    ms, used, rows = timed(bench, "latency")
    expect_latency(rows, 90 * 86400 + 1800)
    yield Figure("latency of all ops over 90 days", ms, 500, "ms",
                 f"{all_ms / ms:.0f} x as fast as a scan of the finest rows")
    yield Figure("the most memory of those reports", max(memory, used), 200, "MB",
                 f"the store has {bench.db.stat().st_size / GIB:.1f} GiB")


def measure_capacity(bench, end):
    size = bench.store_bytes()
    yield Figure("a busy node's files, at the default cap", size / GIB, 4, "GiB",
                 "1,600 counters, 400 ops and a trace")
    for tier, what, unit, seconds, goal in ((0, "fine periods", "h", 3600, 12),
                                            (1, "minutes", "days", 86400, 2),
                                            (2, "hours", "days", 86400, 90)):
        first = bench.value("SELECT min(start_ns) / 1e9 FROM slices WHERE tier = ?", tier)
        yield Figure(f"its {what} reach back", (end - first) / seconds, goal, unit, at_least=True)
    expect("the calls that it keeps", bench.value(
        "SELECT sum(count) FROM ops WHERE name = 'op.1'"), (126 * 86400 + 1800) * CALLS_PER_SECOND)


def measure(bench):
    # Writing is most of the time, and is not measured, so the stores are written side by side.
    with concurrent.futures.ThreadPoolExecutor(2) as writers:
        # Every tier is given more than its share, traces too, so that none can borrow much.
        full = writers.submit(write_history, bench, "full.db", 1, 1600, 400, 126, 78, 20, 4 * GIB,
                              160_000)
        short, long = writers.map(lambda days: write_history(
            bench, f"{days}.db", PROCESSES, 0, OPS, days, 6, 1, 64 * GIB, 0), (9, 90))
    yield from measure_capacity(*full.result())
    full.result()[0].db.unlink()  # The page cache is wanted for the others.
    yield from measure_last_hour(short, long)
    yield from measure_reports(long[0])
