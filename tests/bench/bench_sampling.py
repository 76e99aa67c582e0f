"""Sampling with call stacks, beside `perf record -g` and `perf report` on the same program.

A slowdown counts the recorder's CPU time with the program's, as on a machine with no idle core.
Its rounds are the seconds of one run, among which the recorder's own time is shared evenly.
"""

import csv
import io
import shutil
import subprocess

from harness import Figure, Median, Skipped, WrongResult, ratio

THREADS, SECONDS, BARE_SECONDS = 2, 30, 5


def costs(bench, seconds, *recorder):
    """Of each second of each thread, its CPU time over what its work takes undisturbed. Then all
    other CPU time, as a share of the threads'."""
    usage = bench.usage(*recorder, bench.program("sampled"), THREADS, seconds)
    undisturbed, own = zip(*(map(float, line.split()) for line in usage.output.splitlines()))
    return [a / b for a, b in zip(own, undisturbed)], usage.cpu_seconds / sum(own) - 1


def slowdown(bench, bare, *recorder):
    """In percent, and in words how much of it is in the recorder's own process."""
    seconds, outside = costs(bench, SECONDS, *recorder)
    return (Median(100 * (cost / bare - 1 + outside) for cost in seconds),
            f"{100 * outside:.2f}% in its own process")


def check_answer(bench):
    rows = csv.DictReader(io.StringIO(bench.run(bench.hindstat, "hotspots", "--format", "csv")))
    totals = {row["function"]: int(row["total"]) / 1e9 for row in rows}
    seconds = totals.get("serve", 0)  # Only whole stacks reach it.
    if not 0.9 < seconds / (THREADS * SECONDS) < 1.1:
        raise WrongResult(f"{seconds:.1f} s in the program's work, not {THREADS * SECONDS}")


def measure_rate(bench, hz, bare, empty_bytes):
    bench.new_store()
    data = bench.folder / f"perf{hz}.data"
    ours, our_part = slowdown(bench, bare, bench.hindstat, "run", "--sample", f"cpu-clock@{hz}",
                              "--")
    theirs, their_part = slowdown(bench, bare, "perf", "record", "-qgN", "-e", "cpu-clock",
                                  "-F", hz, "-o", data, "--")
    check_answer(bench)
    yield Figure(f"slowdown at {hz} Hz", ours, 1 if hz == 99 else None, "%", our_part)
    yield Figure("  perf's", theirs, None, "%", their_part)
    yield Figure("  ours less perf's", ours - theirs, 0, "points")

    size, perf_size = bench.store_bytes(), data.stat().st_size
    yield Figure(f"store / perf.data at {hz} Hz", size / perf_size, 0.1, "x",
                 f"{size // 1024:,} and {perf_size // 1024:,} KiB")
    yield Figure("  less a store with no samples", (size - empty_bytes) / perf_size, None, "x",
                 f"which has {empty_bytes // 1024:,} KiB")

    report = shutil.which("perf"), "report", "--stdio", "-g", "none", "-i", data
    our_times, their_times = zip(*((bench.time(bench.hindstat, "hotspots"), bench.time(*report))
                                   for _ in range(7)))
    yield Figure(f"perf report / hotspots at {hz} Hz", ratio(their_times, our_times), 5, "x",
                 f"{Median(their_times) * 1e3:.0f} and {Median(our_times) * 1e3:.1f} ms",
                 at_least=True)


def measure(bench):
    probe = "perf", "record", "-q", "-e", "cpu-clock", "-o", "/dev/null", "true"
    if not shutil.which("perf") or subprocess.run(probe, capture_output=True,
                                                  check=False).returncode:
        yield Skipped("sampling", "perf is absent or may not record here")
        return
    bench.run(bench.hindstat, "run", "--", "true")
    empty_bytes = bench.store_bytes()
    bare = Median(costs(bench, BARE_SECONDS)[0])
    for hz in (99, 999):
        yield from measure_rate(bench, hz, bare, empty_bytes)
