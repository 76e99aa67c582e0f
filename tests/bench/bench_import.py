"""Importing a Chrome trace, beside Python's json.load; and its percentiles, beside DuckDB's.

DuckDB's rows need its CLI, `duckdb`, on the PATH.
"""

import csv
import fcntl
import io
import shutil
import subprocess
import sys
import time

from harness import Figure, Median, Skipped, expect, ratio

SPANS = 2_000_000
PARSE = """
import json, os, sys, time
start = time.perf_counter()
with open(sys.argv[1]) as file:
    trace = json.load(file)
print(time.perf_counter() - start, len(trace["traceEvents"]), flush=True)
os._exit(0)
"""
# A child starts with its parent's peak, so the parent must be small.
PEAK = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(status, usage.ru_maxrss * 1024)
"""
PERCENTILES = """
SELECT name, count, total_ns, min_ns, q[1] AS p50_ns, q[2] AS p90_ns, q[3] AS p99_ns, max_ns
FROM (SELECT name, count(*) AS count, sum(duration_ns) AS total_ns, min(duration_ns) AS min_ns,
             quantile_disc(duration_ns, [0.5, 0.9, 0.99, 0.999]) AS q, max(duration_ns) AS max_ns
      FROM spans GROUP BY name) ORDER BY name
"""


def write_trace(bench, name, *arguments):
    path = bench.folder / name
    with path.open("wb") as file:
        subprocess.run([bench.program("trace_file"), str(SPANS), *arguments], stdout=file,
                       check=True)
    return path


def longest_lock_wait(bench, process):
    """Takes turns at the store's lock, as a recorder does, until the process ends."""
    longest = 0
    with open(f"{bench.db}-lock", "a") as lock:
        while process.poll() is None:
            start = time.perf_counter()
            while not takes_lock(lock):
                time.sleep(0.002)
            longest = max(longest, time.perf_counter() - start)
            fcntl.flock(lock, fcntl.LOCK_UN)
            time.sleep(0.02)
    return longest


def takes_lock(lock):
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def import_from_pipe(bench, spans):
    """Its peak memory, and the longest wait that it caused. A pipe spares the disk 2.4 GB."""
    bench.new_store()
    with subprocess.Popen([bench.program("trace_file"), str(spans)],
                          stdout=subprocess.PIPE) as writer, \
            subprocess.Popen([sys.executable, "-S", "-c", PEAK, bench.hindstat, "import", "-"],
                             stdin=writer.stdout, stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL, env=bench.env) as reader:
        writer.stdout.close()
        wait = longest_lock_wait(bench, reader)
        status, peak = map(int, reader.stdout.read().split()[-2:])
    expect("the status of the import", status, 0)
    expect("the spans imported", bench.value("SELECT sum(count) FROM ops"), spans)
    return peak, wait


def measure_import(bench):
    trace = write_trace(bench, "trace.json")
    size = trace.stat().st_size
    ours, theirs = [], []
    for _ in range(3):
        seconds, events = bench.run(sys.executable, "-c", PARSE, trace).split()
        expect("the events that Python parsed", int(events), SPANS)
        theirs.append(float(seconds))
        bench.new_store()
        ours.append(bench.time(bench.hindstat, "import", trace))
        expect("the spans imported", bench.value("SELECT sum(count) FROM ops"), SPANS)
    trace.unlink()
    yield Figure("import, times as fast as json.load", ratio(theirs, ours), 6, "x",
                 f"{Median(ours):.2f} s against {Median(theirs):.2f} s, for {size / 1e6:.0f} MB",
                 at_least=True)
    stored = bench.store_bytes()
    yield Figure("the store, as a share of the file", 100 * stored / size, 10, "%",
                 f"{stored / SPANS:.1f} B a span")


def compare(ours, theirs, tolerance):
    got = {row["name"]: row for row in csv.DictReader(io.StringIO(ours))}
    wanted = list(csv.DictReader(io.StringIO(theirs)))
    expect("the names", sorted(got), [row["name"] for row in wanted])
    for row in wanted:
        name = row.pop("name")
        for column, value in row.items():
            slack = tolerance * int(value) if column.startswith("p") else 0
            if abs(int(got[name][column]) - int(value)) > slack:
                expect(f"{column} of {name}", got[name][column], value)


def measure_latency(bench):
    duckdb = shutil.which("duckdb")
    if not duckdb:
        yield Skipped("latency against DuckDB", "`duckdb` is not on the PATH")
        return
    table = write_trace(bench, "spans.csv", "csv")
    bench.run(duckdb, "spans.duckdb", f"CREATE TABLE spans AS FROM '{table.name}'")
    asked = duckdb, "-readonly", "-csv", "spans.duckdb", PERCENTILES
    answer = bench.run(*asked)
    for flags, goal, tolerance in (([], 3, 0.01), (["--exact"], 1, 0)):
        report = bench.hindstat, "latency", "--format", "csv", *flags
        compare(bench.run(*report), answer, tolerance)
        ours, theirs = zip(*((bench.time(*report), bench.time(*asked)) for _ in range(11)))
        yield Figure(f"{' '.join(['latency', *flags])}, times as fast as DuckDB",
                     ratio(theirs, ours), goal, "x",
                     f"{Median(ours) * 1e3:.0f} ms against {Median(theirs) * 1e3:.0f} ms",
                     at_least=True)


def measure(bench):
    yield from measure_import(bench)
    yield from measure_latency(bench)
    peak, _ = import_from_pipe(bench, SPANS)
    yield Figure("memory of an import", peak / 1e6, 256, "MB")
    larger, wait = import_from_pipe(bench, 10 * SPANS)
    # Two runs on one file differ by up to 2%.
    yield Figure("memory at ten times the size, as a multiple", larger / peak, 1.02, "x",
                 f"{larger / 1e6:.1f} MB")
    yield Figure("the longest wait for the store's lock meanwhile", wait * 1e3, None, "ms")
