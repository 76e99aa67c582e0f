"""Sampling with call stacks, beside `perf record -g` and `perf report` on the same program.

A slowdown counts the recorder's CPU time with the program's, as on a machine with no idle core.
"""

import csv
import io
import resource
import shutil
import subprocess
import time

from harness import Figure, WrongResult

THREADS, SECONDS = 2, 30


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def costs(bench, *recorder):
    """All CPU time, and the program's own, over what its work takes undisturbed."""
    before = children_seconds()
    output = bench.run(*recorder, bench.program("sampled"), THREADS, SECONDS)
    undisturbed, own = map(float, output.split())
    return (children_seconds() - before) / undisturbed, own / undisturbed


def slowdowns(bench, bare, *recorder):
    return [(cost / base - 1) * 100 for cost, base in zip(costs(bench, *recorder), bare)]


def quickest(bench, *command):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        bench.run(*command)
        times.append(time.perf_counter() - start)
    return min(times)


def store_bytes(bench):
    return sum(path.stat().st_size for path in bench.folder.glob(f"{bench.db.name}*"))


def check_answer(bench):
    rows = csv.DictReader(io.StringIO(bench.run(bench.hindstat, "hotspots", "--format", "csv")))
    totals = {row["function"]: int(row["total"]) / 1e9 for row in rows}
    seconds = totals.get("serve", 0)  # Only whole stacks reach it.
    if not 0.9 < seconds / (THREADS * SECONDS) < 1.1:
        raise WrongResult(f"{seconds:.1f} s in the program's work, not {THREADS * SECONDS}")


def measure_rate(bench, hz, bare, empty_bytes):
    bench.new_store()
    data = bench.folder / f"perf{hz}.data"
    ours = slowdowns(bench, bare, bench.hindstat, "run", "--sample", f"cpu-clock@{hz}", "--")
    theirs = slowdowns(bench, bare, "perf", "record", "-qgN", "-e", "cpu-clock", "-F", hz,
                       "-o", data, "--")
    check_answer(bench)
    yield Figure(f"slowdown at {hz} Hz", ours[0], 1 if hz == 99 else None, "%",
                 f"{ours[1]:.2f}% in the program's threads")
    yield Figure(f"slowdown at {hz} Hz, less perf's", ours[0] - theirs[0], 0, "points",
                 f"perf {theirs[0]:.2f}%, {theirs[1]:.2f}% in the program's threads")

    size, perf_size = store_bytes(bench), data.stat().st_size
    yield Figure(f"store / perf.data at {hz} Hz", size / perf_size, 0.1, "x",
                 f"{size // 1024:,} and {perf_size // 1024:,} KiB")
    yield Figure("  less a store with no samples", (size - empty_bytes) / perf_size, None, "x",
                 f"which has {empty_bytes // 1024:,} KiB")

    our_time = quickest(bench, bench.hindstat, "hotspots")
    their_time = quickest(bench, "perf", "report", "--stdio", "-g", "none", "-i", data)
    yield Figure(f"perf report / hotspots at {hz} Hz", their_time / our_time, 5, "x",
                 f"{their_time * 1e3:.0f} and {our_time * 1e3:.1f} ms", at_least=True)


def measure(bench):
    probe = "perf", "record", "-q", "-e", "cpu-clock", "-o", "/dev/null", "true"
    if not shutil.which("perf") or subprocess.run(probe, capture_output=True,
                                                  check=False).returncode:
        print("sampling: skipped, as perf is absent or may not record here")
        return
    bench.run(bench.hindstat, "run", "--", "true")
    empty_bytes = store_bytes(bench)
    bare = costs(bench)
    for hz in (99, 999):
        yield from measure_rate(bench, hz, bare, empty_bytes)
