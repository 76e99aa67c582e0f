"""All that the manual's examples take their reader to have: stores, files and programs."""

import contextlib
import gzip
import json
import shutil
import sqlite3
import tempfile
import time
import unittest
from pathlib import Path

import hlogs
from activity_support import KERNEL, ON_DEVICE
from host import FAIL, MS, OK, HostCase
from profiles import perf_sample
from support import BUILD, SOURCE

HOUR, DAY = 3600, 86400
# In this zone it is just past noon, so "03:12" is today and "yesterday" stays the same day.
ZONE_HOURS = 12 - time.gmtime().tm_hour
MIDNIGHT = (int(time.time()) + ZONE_HOURS * HOUR) // DAY * DAY - ZONE_HOURS * HOUR
RELEASE_HOURS = {"2.3.0": range(-216, -120, 3), "2.4.0": range(-120, -60, 3),
                 "2.4.1": range(-60, 12, 3)}
USUAL_MS = {"request.serve": 12, "kv.get": 60, "kv.fetch": 0.4, "peer.fetch": 3}

PROFILERS = {
    "report.sqlite": """CREATE TABLE StringIds AS SELECT 0 AS id, 'cudaMalloc' AS value;
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 1 AS start, 9 AS [end], 0 AS nameId""",
    "ascend_pytorch_profiler_0.db": """CREATE TABLE STRING_IDS AS SELECT 0 AS id, 'launch' AS value;
        CREATE TABLE CANN_API AS SELECT 1 AS startNs, 9 AS endNs, 0 AS name"""}

# The names that the fragments of C use without declaring them. Each fragment becomes part of main.
C_PROGRAM = """
#include <hindstat/hindstat.h>
#include <stdbool.h>
#include <stdio.h>
#ifndef __cplusplus
#include <stdatomic.h>
struct queue_stats { atomic_long enqueued, depth; } stats = {7, 3};
#endif
struct { uint64_t number, size; hst_async wait; } request[] = {{1, 512, {{0}}}};
struct vendor_kernel { const char *name, *type; uint64_t start, end, device, stream, launch_id; };
hst_op *serve, *lookup, *queued;
hst_counter *enqueued;
hst_gauge *depth;
bool served = true, found;
bool schedule(void) { return request->number++ < 3; }
void decode(void) {}
%(outside)s
int main(void)
{
    serve = hst_op_get("serve", NULL), lookup = hst_op_get("lookup", NULL);
    queued = hst_op_get("queued", NULL), depth = hst_gauge_get("depth", NULL);
    enqueued = hst_counter_get("enqueued", NULL);
    %(start)s
    {
        %(inside)s
    }
    fputs(hst_last_error(), stderr);
}
"""


def trace(events, **members):
    return json.dumps({"baseTimeNanoseconds": (MIDNIGHT - 10 * DAY) * 10**9,
                       "traceEvents": events, **members})


def span(name, hour, start_us, duration_us, **members):
    """It starts that long after 12 minutes past the hour."""
    return {"ph": "X", "name": name, "pid": 1, "tid": 1, "dur": duration_us,
            "ts": (10 * DAY + hour * HOUR + 12 * 60) * 10**6 + start_us, **members}


def requests(node, hours):
    """A few every three hours. gpu2 is slow to fetch."""
    events = [{"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "worker"}}]
    for hour in hours:
        for call in range(4):
            for place, (name, ms) in enumerate(USUAL_MS.items()):
                slowness = 2 if (node, name) == ("gpu2", "kv.fetch") else 1
                events.append(span(name, hour, (4 * call + place) * 200_000,
                                   ms * slowness * (1000 + 100 * call), hst_id=48213 + call))
    return trace(events, host_name=node)


def device_work(rank):
    args = {"device": 0, "stream": 7, "correlation": 5}
    return trace([span("cudaLaunchKernel", 3, 0, 5, cat="cuda_runtime", args={"correlation": 5}),
                  span("gemm", 3, 10, 60, cat="kernel", tid=7, args=args),
                  span("Memcpy", 3, 80, 9, cat="gpu_memcpy", tid=7, args={**args, "bytes": 8})],
                 distributedInfo={"rank": rank}, host_name="gpu1")


class ReaderCase(HostCase):
    """The folder has a fleet's history in hindstat.db and stores/, and hindstat is installed."""

    made = None

    def setUp(self):
        super().setUp()
        self.db = self.folder / "hindstat.db"
        del self.env["HINDSTAT_DB"], self.env["HINDSTAT_PERIOD"]
        self.env.update(HOME=str(self.folder), TZ=f"Etc/GMT{-ZONE_HOURS:+}", COLUMNS="200")
        if not ReaderCase.made:
            made = Path(tempfile.mkdtemp(prefix="hindstat-test-"))
            unittest.addModuleCleanup(shutil.rmtree, made)
            self.run_program("cmake", "--install", BUILD, "--prefix", made / "prefix")
            self.make_files()
            self.make_stores()
            shutil.copytree(self.folder, made / "home", symlinks=True)
            ReaderCase.made = made
        else:
            shutil.copytree(self.made / "home", self.folder, symlinks=True, dirs_exist_ok=True)
        prefix = self.made / "prefix"
        lib = next(prefix.rglob("libhindstat.so")).parent
        self.env.update(PATH=f"{prefix}/bin:{self.env['PATH']}", LD_LIBRARY_PATH=str(lib),
                        PKG_CONFIG_PATH=str(lib / "pkgconfig"))

    def write(self, name, text):
        path = self.folder / name
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    def make_files(self):
        for name in ("stores", "textfiles", "files"):
            (self.folder / name).mkdir()
        (self.folder / "build").mkdir()
        (self.folder / "build/bin").symlink_to(BUILD / "bin")
        shutil.copytree(SOURCE / "examples", self.folder / "examples")
        shutil.copy(SOURCE / "examples/hello.c", self.folder / "server.c")
        self.write("server", "#!/bin/sh\nexec build/bin/hindstat-cache-example --workers 1 "
                             "--seconds 0.2 --files examples\n").chmod(0o755)
        self.write("train.py", "sum(range(100000))\n")
        for rank in (0, 1):
            self.write(f"rank{rank}.json.gz", device_work(rank))
        for name, script in PROFILERS.items():
            with contextlib.closing(sqlite3.connect(self.folder / name)) as database:
                database.executescript(script)
        self.write("counts.csv", "1.000512345,2000,,cycles,1000,100.00,,\n")
        self.write("latencies.hlog", hlogs.log([hlogs.line(0, [5, 7, 900])]))
        sampled = f"server 10 {MIDNIGHT + 3 * HOUR + 12 * 60 + 30}.5: 1000 cpu-clock"
        self.write("stacks.txt",
                   perf_sample(sampled, "main", "malloc") + perf_sample(sampled, "main"))

    def make_stores(self):
        for release, hours in RELEASE_HOURS.items():
            files = [self.write(f"files/{node}.json", requests(node, hours))
                     for node in ("gpu1", "gpu2", "gpu3", "gpu4", "gpu7")]
            self.hindstat("import", *files, "--label", f"release={release}", "--label=role=decode")
            self.hindstat("import", "stacks.txt", "--label", f"release={release}", "--node=gpu1")
        self.hindstat("import", "rank0.json.gz", "counts.csv", "--node=gpu1")
        shutil.rmtree(self.folder / "files")
        self.run_program(BUILD / "bin/hindstat-simulator-example")
        host = self.busy_worker()
        host.process.kill()
        self.hindstat("recover")
        self.hindstat("export", "-o", "stores/fleet.db")

    def busy_worker(self):
        """One whose queue has just filled, and that hangs in a request."""
        host = self.recording_host(HINDSTAT_LABELS="rank=3", HINDSTAT_PERIOD="1d")
        serve, fetch = host.op("request.serve", None), host.op("peer.fetch", "peer=0")
        depth, evictions = host.gauge("queue.depth", None), host.counter("cache.evictions", None)
        fetched, get = host.counter("peer.bytes_fetched", "peer=0"), host.op("cache.get", None)
        # It leaves a flat 0, so it is among what moved most, whatever the process's figures do.
        backlog = host.gauge("peer.backlog", "peer=0")
        for period, level in enumerate((2, 3, 2, 3, 2, 3, 40, 50)):
            host.set(depth, level)
            host.set(backlog, 9 if period == 7 else 0)
            host.record(fetch, MS, FAIL if period > 5 else OK)
            host.record(get, MS, OK)
            host.add(evictions, 5)
            host.add(fetched, 4096)
            if period == 6:
                host.trigger("out of KV blocks")
                host.activity("kind", KERNEL, "flags", ON_DEVICE, "name", "gemm",
                              "start", time.time_ns() - MS, "end", time.time_ns())
                host.begin(0, serve, 7)
                host.begin(1, fetch, 7)
                time.sleep(0.1)
            host.flush()
        host.record(get, MS, OK)
        return host
