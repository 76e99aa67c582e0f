"""The reports activity and queues, against sums taken here a nanosecond at a time."""

import collections
import contextlib
import json
import sqlite3
import time
import unittest

from support import SOAK, pick
from traces import TraceCase, moment, offset_of, span
from tracing import HIT, MISS, POP, PUSH, SIZE

API, KERNEL, COMM, ON_DEVICE = 1, 2, 8, 1
CATEGORIES = {"gemm": "kernel", "ncclAllReduce": "kernel", "copy": "gpu_memcpy"}


def work(name, start, end, device=0, stream=1, **more):
    return span(name, start, end, tid=stream, pid=100 + device, cat=CATEGORIES.get(name, "kernel"),
                device=device, stream=stream, **more)


def launch(start, end, correlation):
    return span("cudaLaunchKernel", start, end, cat="cuda_runtime", correlation=correlation)


def moments(intervals):
    return {at for start, end in intervals for at in range(start, end)}


class Activity(TraceCase):
    def test_a_small_trace(self):
        self.import_events([
            span("step", 0, 1000), launch(10, 20, 1), launch(30, 35, 2), launch(31, 34, 2),
            work("gemm", 100, 300, correlation=1), work("gemm", 250, 400, correlation=2),
            work("ncclAllReduce", 350, 600, stream=2, correlation=77),
            work("copy", 500, 700, stream=3),
            span("note", 0, 900, cat="gpu_user_annotation", device=0, stream=1)])
        columns = ("count", "busy_ns", "busy_ratio", "comm_ns", "exposed_ns", "launches",
                   "mean_delay_ns", "max_delay_ns")
        self.assertEqual(pick(self.rows("activity"), "device", "stream", "kind", *columns), [
            (0, 1, "kernel", 2, 300, 0.3, None, None, 2, (90 + 220) / 2, 220),
            (0, 2, "kernel", 1, 250, 0.25, 250, 200, 0, None, None),
            (0, 3, "memcpy", 1, 200, 0.2, None, None, 0, None, None)])
        self.assertEqual(pick(self.rows("activity", "--by", "device"), *columns),
                         [(4, 600, 0.6, 250, 200, 2, 155, 220)])
        self.assertIn("device 0 on node1: busy for 60.00% of 1.00 us",
                      self.hindstat("activity").stderr)
        late = self.rows("activity", "gemm", "--since", moment(320), "--until", moment(420))
        self.assertEqual(pick(late, "count", "busy_ns", "covered_ns", "max_delay_ns"),
                         [(1, 80, 100, 220)])

    def test_random_work_in_buckets_and_windows(self):
        choose = self.random.choice
        works = [(choose(list(CATEGORIES)), start, start + choose((0, 2, 9, 30, 120)),
                  choose((0, 1)), choose((1, 2, 3)))
                 for start in self.random.choices(range(1800 * SOAK), k=150 * SOAK)]
        self.import_events([span("all", 0, 2000 * SOAK)] + [work(*one) for one in works])

        def used(device, stream, *names):
            return moments((start, end) for name, start, end, on, queue in works
                           if name in names and on == device and stream in (None, queue))

        window = set(range(130, 1750))
        for keys, groups in (("device", 2), ("device,stream", 6)):
            rows = self.rows("activity", "--by", keys, "--every", "100ns",
                             "--since", moment(130), "--until", moment(1750))
            self.assertEqual(len(rows), groups * 17)
            for row in rows:
                bucket = window & moments([(offset_of(row["time"]), offset_of(row["time"]) + 100)])
                place = (row["device"], row.get("stream"))
                comm = bucket & used(*place, "ncclAllReduce")
                self.assertEqual(
                    (row["covered_ns"], row["busy_ns"], row["comm_ns"] or 0,
                     row["exposed_ns"] or 0),
                    (len(bucket), len(bucket & used(*place, *CATEGORIES)), len(comm),
                     len(comm - used(row["device"], None, "gemm"))), row)

    def test_compute_that_is_not_chosen_still_hides_communication(self):
        self.import_events([work("gemm", 0, 60), work("my_gather", 40, 100, stream=2),
                            work("gemm", 60, 100, device=1),
                            {**work("allreduce", 50, 70, stream=3), "hst_kind": "comm"}])
        rows = self.rows("activity", "--where", "stream=2", "--where", "kind=kernel",
                         "--collective=my_*")
        self.assertEqual(pick(rows, "comm_ns", "exposed_ns"), [(60, 40)])
        self.assertEqual(pick(self.rows("activity", "allreduce"), "comm_ns", "exposed_ns"),
                         [(20, 0)])

    def test_a_collective_is_known_by_its_name_but_not_by_its_arguments(self):
        self.import_events([work("void gemm<ClusterBarrier>(AllReduceArgs)", 0, 10),
                            work("void (anonymous namespace)::one_shot_all_reduce<8>()", 10, 12)])
        self.assertEqual(pick(self.rows("activity"), "comm_ns", "exposed_ns"), [(2, 2)])

    def test_runs_share_a_device_unless_their_ranks_differ(self):
        self.import_events([launch(0, 100, 1), work("gemm", 0, 60, correlation=1)])
        self.import_events([span("all", 0, 200), work("gemm", 50, 80, correlation=1)])
        columns = ("busy_ns", "covered_ns", "launches")
        self.assertEqual(pick(self.rows("activity"), *columns), [(80, 200, 1)])
        self.import_events([span("all", 0, 200), work("gemm", 10, 30)], "--label", "rank=1")
        self.assertEqual(pick(self.rows("activity", "--by", "device"), *columns), [(100, 400, 1)])

    def test_a_launch_is_looked_for_a_minute_before_the_window(self):
        self.cap(mib=512, seconds=20)
        second = 10**9
        self.import_events([launch(at * second, at * second + 1000, at) for at in (39, 41)] + [
            work("gemm", 101 * second, 102 * second, correlation=at) for at in (39, 41)])
        self.assertEqual(pick(self.rows("activity", "--since", moment(100 * second)),
                              "count", "launches"), [(2, 1)])

    def test_ascends_flow_stands_in_for_a_launch_that_its_trace_lacks(self):
        events = []
        for connection, launched, start in ((8, 10, 40), (10, 100, 170)):
            number = str(connection << 32 | 0xffffffff)
            events += [
                {"ph": "s", "name": f"HostToDevice{number}", "cat": "HostToDevice", "id": number,
                 "pid": 5, "tid": 1, "ts": launched / 1000},
                span("mul", start, start + 5, pid=8, connection_id=connection,
                     **{"Task Type": "AI_CORE"})]
        self.import_events(events)
        self.hindstat("import", "-", "-d", "copy.db", stdin=self.export("chrome"))
        for store in (self.db, "copy.db"):
            self.assertEqual(pick(self.rows("activity", "-d", store), "launches", "mean_delay_ns",
                                  "max_delay_ns"), [(2, 50, 70)])

    def test_delays_that_cannot_be_trusted_are_warned_of(self):
        self.import_events([
            launch(0, 5, 1), work("gemm", 10, 20, correlation=1),
            {**launch(900, 905, 1), "pid": 2}, work("gemm", 910, 920, device=1, correlation=1),
            launch(100, 105, 2), work("gemm", 130, 140, correlation=2),
            launch(200, 205, 3), work("gemm", 195, 210, correlation=3)])
        self.assertEqual(pick(self.rows("activity"), "device", "launches", "mean_delay_ns"),
                         [(0, 2, 15), (1, 0, None)])
        notes = self.hindstat("activity").stderr
        self.assertIn("1 of 2 delays are below 0", notes)
        self.assertIn("no delay is known for 2 of the spans", notes)

    def record_kernel(self, **env):
        host = self.recording_host(**env)
        now = time.time_ns()
        host.activity("kind", KERNEL, "name", "gemm", "start", now, "end", now + 100,
                      "flags", ON_DEVICE, "device", 0)
        host.finish()

    def test_work_that_was_not_traced_does_not_pass_for_idle_time(self):
        self.record_kernel()
        self.assertNotIn("warning", self.hindstat("activity").stderr)
        self.record_kernel(HINDSTAT_TRACE="incidents")
        self.assertIn("only 1 of 2 spans are in the trace", self.hindstat("activity").stderr)

    def test_latency_says_that_ops_know_no_device(self):
        self.record_kernel()
        warning = "nothing that latency reads has the label 'device'"
        self.assertIn(warning, self.hindstat("latency", "--by", "device").stderr)
        self.assertIn(warning, self.hindstat("latency", "--where", "device=0", status=3).stderr)
        self.assertNotIn("warning", self.hindstat("deltas", "--by", "device").stderr)

    def test_recorded_activity_in_any_order(self):
        host = self.recording_host()
        now = time.time_ns()
        for kind, name, start, end, *more in (
                (KERNEL, "gemm", 300, 500, "flags", ON_DEVICE, "device", 2, "stream", 7),
                (COMM, "allreduce", 400, 900, "flags", ON_DEVICE, "device", 2, "stream", 8),
                (API, "launch", 0, 50)):
            host.activity("kind", kind, "name", name, "start", now + start, "end", now + end,
                          "correlation", 5, *more)
        host.finish()
        self.assertEqual(pick(self.rows("activity"), "device", "stream", "kind", "busy_ns",
                              "exposed_ns", "max_delay_ns"),
                         [(2, 7, "kernel", 200, None, 300), (2, 8, "comm", 500, 400, 400)])
        lanes = json.loads(self.export("lanes", "--where", "device=2"))["lanes"]
        self.assertEqual(pick(lanes, "process", "track"),
                         [("device 2", "stream 7"), ("device 2", "stream 8")])
        self.hindstat("import", "-", "-d", "copy.db", stdin=self.export("chrome"))
        columns = ("device", "stream", "kind", "busy_ns", "exposed_ns", "max_delay_ns")
        self.assertEqual(pick(self.rows("activity", "-d", "copy.db"), *columns),
                         pick(self.rows("activity"), *columns))

    def test_evicted_time_is_not_idle_time(self):
        self.import_events([work("gemm", at, at + 500) for at in (0, 1000, 2000)], "--period=1us")
        with contextlib.closing(sqlite3.connect(self.db)) as store, store:
            store.execute("DELETE FROM trace_blocks WHERE period = 1")
            store.execute("UPDATE run_rows SET evicted_events = 1")
        self.assertEqual(pick(self.rows("activity"), "busy_ns", "covered_ns"), [(1000, 1500)])
        self.assertIn("were evicted", self.hindstat("activity").stderr)
        self.assertIn("were evicted", self.hindstat("spans", "--until", moment(9), status=3).stderr)
        self.assertNotIn("evicted", self.hindstat("spans", "--since", moment(1200)).stderr)

    def test_no_activity_is_no_data_and_endless_rows_are_refused(self):
        self.cap(mib=1024, seconds=20)
        self.import_events([span("cpu", 0, 10**12)])
        self.assertIn("found no kernels", self.hindstat("activity", status=3).stderr)
        self.assertIn("found no queue", self.hindstat("queues", status=3).stderr)
        self.assertIn("--every", self.hindstat("activity", "--by", "period", status=2).stderr)
        self.import_events([span("cpu", 0, 10**12), work("gemm", 0, 1)])
        self.assertIn("longer --every", self.hindstat("activity", "--every=1us", status=2).stderr)


class Queues(TraceCase):
    def record(self, events, end):
        """Events are (track, name, time, event, items). Tracks c0 and c1 are cubes."""
        host = self.host()
        tracer, clock = self.open_tracer(host)
        process = host.add_process(tracer, "die", 0)
        tracks = {name: host.add_track(process, name, kind, 0)
                  for name, kind in (("c0", "cube"), ("c1", "cube"), ("v0", "vector"))}
        for track, *rest in events:
            host.must(host.track_count(tracks[track], *rest))
        host.track_instant(clock, "end", end)
        host.must(host.tracer_close(tracer))

    def test_a_queue_and_a_cache(self):
        self.record([("c0", "ready", 10, PUSH, 3), ("c0", "ready", 30, POP, 2),
                     ("c0", "ready", 50, PUSH, 9), ("c0", "ready", 50, POP, 9),
                     ("v0", "l2", 0, SIZE, 64), ("v0", "l2", 5, HIT, 3), ("v0", "l2", 75, MISS, 1),
                     ("v0", "l2", 75, SIZE, 32)], 100)
        columns = ("track", "class", "name", "depth", "mean_depth", "max_depth", "pushes", "pops",
                   "lookups", "hits", "misses", "hit_ratio")
        self.assertEqual(pick(self.rows("queues"), *columns), [
            ("c0", "cube", "ready", 1, (3 * 20 + 70) / 100, 3, 12, 11, None, None, None, None),
            ("v0", "vector", "l2", 32, 56, 64, None, None, 4, 3, 1, 0.75)])
        quiet = self.rows("queues", "--where", "class=cube", "--since", moment(60))
        self.assertEqual(pick(quiet, "depth", "mean_depth", "pushes"), [(1, 1, 0)])
        self.hindstat("queues", "--since", moment(101), status=3)

    def test_random_traffic_per_interval_track_and_class(self):
        choose = self.random.choice
        events = [(choose(("c0", "c1", "v0")), "q", self.random.randrange(300),
                   choose((PUSH, PUSH, POP, HIT, MISS)), choose((1, 2, 5))) for _ in range(400)]
        self.record(events, 400)
        for key in ("track", "class"):
            rows = self.rows("queues", "--by", key, "--every", "50ns", "--since", moment(100))
            self.assertEqual(len(rows), 6 * (3 if key == "track" else 2))
            for row in rows:
                own = [event[2:] for event in events
                       if event[0].startswith(row.get("track") or row["class"][0])]
                bucket = range(offset_of(row["time"]), offset_of(row["time"]) + 50)
                depths = [sum({PUSH: items, POP: -items}.get(event, 0)
                              for at, event, items in own if at <= now) for now in bucket]
                sums = collections.Counter()
                for at, event, items in own:
                    sums[event] += items * (at in bucket)
                self.assertEqual(
                    pick([row], "depth", "mean_depth", "max_depth", "pushes", "pops", "hits",
                         "misses"),
                    [(depths[-1], sum(depths) / 50, max(depths), sums[PUSH], sums[POP], sums[HIT],
                      sums[MISS])])

    def test_what_a_run_leaves_in_a_queue_ends_with_it(self):
        self.record([("c0", "q", 0, PUSH, 4)], 100)
        self.record([("c0", "q", 0, PUSH, 1)], 200)
        self.assertEqual(pick(self.rows("queues", "--by", "class", "--every", "100ns"), "depth"),
                         [(5,), (1,)])
        self.assertCountEqual(pick(self.rows("queues"), "mean_depth"), [(4,), (1,)])


if __name__ == "__main__":
    unittest.main()
