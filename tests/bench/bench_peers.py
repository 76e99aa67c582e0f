"""Our recording calls in turns with other libraries', in one process. peers/ has their loops.

A figure is our thread's CPU time for a call, over theirs. Time spent waiting for a lock is not in
it, which is in their favour. What each side kept is counted afterwards.
"""

import contextlib
import csv
import io
import math
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

from harness import Figure, Median, Skipped, WrongResult, expect, ratio

ROUNDS = 21
DURATIONS = 4096  # The length of the program's table.
SPAN_PASSES = 4  # So that a round's spans fit the rings of both sides.
ISOLATED = Path(__file__).parent / "peers" / "isolated"
WITH_SESSION = ISOLATED.with_name("with_lttng_session")


def module(bench, peer):
    return bench.build / "tests" / "bench" / "peers" / f"{peer}_peer.so"


def thread_counts():
    return (1, 2)[:len(os.sched_getaffinity(0))]


class Contest:
    """Runs the rounds, and checks our side's counts."""

    def __init__(self, bench, ours, peer, loop, threads, passes, within=()):
        bench.new_store()
        self.threads = threads
        self.calls = threads * ROUNDS * passes * DURATIONS
        lines = bench.run(*within, bench.program("calls"), ours, f"{module(bench, peer)}:{loop}",
                          threads, ROUNDS, passes * DURATIONS,
                          env={"PCP_TMP_DIR": str(bench.folder)}).splitlines()
        self.ours, self.theirs = zip(*(map(float, line.split()) for line in lines[:ROUNDS]))
        _, *self.tallies = map(int, " ".join(lines[ROUNDS:]).split())
        expect(f"the calls of {ours}", bench.value(
            "SELECT total(delta) + (SELECT total(count) FROM ops) FROM counters"
            " WHERE name = 'bench.counter'"), 0 if ours == "off" else self.calls)
        if ours == "span":
            expect("the spans in our trace", bench.value("SELECT sum(events) FROM trace_blocks"),
                   self.calls)

    def figure(self, what, kept, goal=1):
        """A peer may lose updates, as MMV and LTTng allow themselves to. It may not invent any."""
        if not 0 <= kept <= self.calls:
            raise WrongResult(f"{what}: it kept {kept} of {self.calls} calls")
        detail = f"{Median(self.ours):.1f} ns / {Median(self.theirs):.1f} ns"
        if kept < self.calls:
            detail += f"; it LOST {100 * (1 - kept / self.calls):.2g}% of its updates"
        return Figure(what if self.threads == 1 else "  two threads",
                      ratio(self.ours, self.theirs), goal, "x", detail)


def measure_loops(bench, peer, rows):
    for what, ours, loop, passes in rows:
        for threads in thread_counts():
            contest = Contest(bench, ours, peer, loop, threads, passes)
            yield contest.figure(what, *contest.tallies)


def measure_prometheus(bench):
    yield from measure_loops(bench, "prometheus", [
        ("hst_counter_add / prometheus-cpp's Counter", "counter", "counter", 64),
        ("hst_op_record / its Histogram of 12 buckets", "record", "histogram", 16),
        ("hst_op_record / its Summary of 3 quantiles", "record", "summary", 2)])


def measure_mmv(bench):
    (bench.folder / "mmv").mkdir()
    yield from measure_loops(bench, "mmv", [
        ("hst_counter_add / PCP's mmv_inc", "counter", "shared_value", 128),
        ("hst_counter_add / mmv_inc, a value for each thread", "counter", "own_values", 128)])


def span_costs(bench, contest, peer, background_ns, peer_bytes):
    """Spans as alike as these take us under a byte, so bench_trace.py has our own size."""
    flusher_ns = bench.value("SELECT sum(delta) FROM counters WHERE name LIKE '%.flusher_cpu_ns'")
    ours = [ns + flusher_ns / contest.calls for ns in contest.ours]
    theirs = [ns + background_ns / contest.calls for ns in contest.theirs]
    yield Figure("  one thread, with the CPU time of writing to disk", ratio(ours, theirs), 1, "x",
                 f"{Median(ours):.0f} ns / {Median(theirs):.0f} ns")
    yield Figure(f"a span in {peer}", peer_bytes / contest.calls, None, "B")


def count_events(bench, trace):
    counts = bench.run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0")
    return int(re.search(r"(\d+) Event message", counts)[1])


def measure_lttng(bench):
    missing = [name for name in ("lttng", "babeltrace2", "unshare") if not shutil.which(name)]
    if missing or subprocess.run([ISOLATED, "true"], capture_output=True, check=False).returncode:
        yield Skipped("LTTng", f"{missing[0]} is not installed" if missing else
                      "its daemon is kept private with user namespaces, which are not allowed here")
        return
    costs = []
    for threads in thread_counts():
        trace = bench.folder / f"lttng{threads}"
        contest = Contest(bench, "span", "lttng", "spans", threads, SPAN_PASSES,
                          within=(ISOLATED, WITH_SESSION, trace))
        yield contest.figure("traced span / two LTTng-UST tracepoints",
                             count_events(bench, trace) / 2)
        size = sum(path.stat().st_size for path in trace.rglob("spans_*"))
        costs = costs or list(span_costs(bench, contest, "LTTng's trace", *contest.tallies, size))
    yield from costs
    contest = Contest(bench, "off", "lttng", "spans", 1, 512, within=[ISOLATED])
    # Both are two tests of a flag, so that neither can be ahead.
    yield contest.figure("span while off / two disabled tracepoints", contest.calls, goal=None)


@contextlib.contextmanager
def new_rows(bench):
    """A connection to the file that the next contest writes."""
    with contextlib.closing(sqlite3.connect(bench.folder / "rows.db")) as rows:
        yield rows
    for path in bench.folder.glob("rows.db*"):
        path.unlink()


def measure_p99(bench, rows):
    """With no percentile function, the quickest way is to sort only the slowest hundredth."""
    durations = sorted(ns for ns, in rows.execute("SELECT duration_ns FROM events"))
    rank = math.ceil(len(durations) * 99 / 100)
    theirs = (shutil.which("sqlite3"), "rows.db", "SELECT duration_ns FROM events WHERE op = 1"
              f" ORDER BY 1 DESC LIMIT 1 OFFSET {len(durations) - rank}")
    ours = bench.hindstat, "latency", "bench.op", "--format", "csv"
    expect("the table's p99", int(bench.run(*theirs)), durations[rank - 1])
    our_p99 = int(next(csv.DictReader(io.StringIO(bench.run(*ours))))["p99_ns"])
    expect(f"our p99 of {our_p99} is within 1%", abs(our_p99 / durations[rank - 1] - 1) < .01, True)
    our_times, their_times = zip(*((bench.time(*ours), bench.time(*theirs)) for _ in range(7)))
    return Figure(f"p99 of {len(durations):,} calls: latency / the table",
                  ratio(our_times, their_times), 1, "x",
                  f"{Median(our_times) * 1e3:.1f} ms / {Median(their_times) * 1e3:.0f} ms")


def measure_rows(bench):
    count = "SELECT count(*) FROM events"
    costs = []
    for threads in thread_counts():
        with new_rows(bench) as rows:
            contest = Contest(bench, "span", "rows", "spans", threads, SPAN_PASSES)
            yield contest.figure("traced span / a row in SQLite", *rows.execute(count).fetchone())
            size, = rows.execute("SELECT page_count * page_size"
                                 " FROM pragma_page_count, pragma_page_size").fetchone()
            costs = costs or list(span_costs(bench, contest, "the table", 0, size))
    yield from costs
    with new_rows(bench) as rows:
        contest = Contest(bench, "record", "rows", "given_durations", 1, 12)
        yield contest.figure("hst_op_record / a row in SQLite", *rows.execute(count).fetchone())
        yield (measure_p99(bench, rows) if shutil.which("sqlite3")
               else Skipped("the table's p99", "sqlite3 is not installed"))


def measure(bench):
    for peer, name, measure_peer in (("prometheus", "prometheus-cpp", measure_prometheus),
                                     ("mmv", "PCP's MMV", measure_mmv),
                                     ("lttng", "LTTng-UST", measure_lttng),
                                     ("rows", "a row for each event", measure_rows)):
        if module(bench, peer).exists():
            yield from measure_peer(bench)
        else:
            yield Skipped(name, "the target `peers` was not built with its library installed")
