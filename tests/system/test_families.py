"""The statistics of a KV-cache service and of a queue scheduler, recorded and then reported.

The tests make up each call, keep it in a list, and work out the reports from those lists.
"""

import math
import random
from collections import defaultdict

from host import EMPTY, FAIL, FULL, OK, TIMEOUT, HostCase
from support import SEED, pick

OUTCOMES = {OK: "ok", FAIL: "fail", TIMEOUT: "timeout", FULL: "full", EMPTY: "empty"}

PROCESS_OPS = """allocate deallocate remove_key sync_kv transfer_kv merge_kv execute_model copy_kv
    link unlink risk_link""".split()
CONNECTION_OPS = """probe recv send test_recv test_send send_req recv_req send_kv recv_kv sync_kv
    transfer_kv recv_transfer_kv send_transfer_req recv_transfer_req""".split()
TRANSPORT_OPS = """improbe get_count imrecv imrecv_scatter isend test_some accept connect open
    close""".split()

SCHEDULER_COUNTERS = [
    *((f"sched.{name}", None) for name in (
        "wakeups", "false_wakeups", "empty_wakeups", "events", "binds", "unbinds", "queries",
        "responses")),
    *((f"queue.{name}", f"queue={queue}")
      for name in ("enqueued", "enqueue_failed", "enqueue_full", "dequeued")
      for queue in ("data", "relation", "async_memory", "full_to_not_full")),
    *((f"link.{name}", f"stage={stage}") for name in ("send", "receive", "complete", "callback")
      for stage in ("event", "empty", "done", "failed")),
    *((f"buffer.{name}", None) for name in (
        "allocations", "allocated_bytes", "failed_allocations", "frees", "freed_bytes",
        "failed_frees")),
]


def nearest_rank(ordered, percent):
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


class KvCache(HostCase):
    WARM_UP = 2

    def call(self, host, name, labels, handle):
        """Durations reach from under a microsecond to past 2^32 ns, and so do their sums."""
        outcome = self.random.choice((OK, OK, OK, FAIL, TIMEOUT, FULL, EMPTY))
        duration = None if self.random.random() < 0.2 else int(10 ** self.random.uniform(1, 10.5))
        self.requests += 1
        if duration is None:
            host.count(handle, outcome)
        else:
            host.record(handle, duration, outcome, self.requests)
        self.seen[name, labels] += 1
        if self.seen[name, labels] > self.WARM_UP:
            self.calls.append({"name": name, "peer": labels and labels.split("=")[1] or "",
                               "outcome": OUTCOMES[outcome], "ns": duration, "id": self.requests,
                               "period": self.period})

    def work(self, host, family, names, labels=None):
        handles = {f"{family}.{name}": host.op(f"{family}.{name}", labels) for name in names}
        for name, handle in [*handles.items()] * 12:
            self.call(host, name, labels, handle)
        return handles.values()

    def serve_a_connection(self, host, peer):
        live = host.gauge("kv.connections")
        linked = host.gauge("conn.linked_at", f"peer={peer}")
        host.change(live, 1)
        host.set(linked, 1_800_000_000 + peer)
        for handle in self.work(host, "conn", CONNECTION_OPS, f"peer={peer}"):
            host.op_release(handle)
        host.gauge_release(linked)
        host.change(live, -1)

    def record(self):
        self.random = random.Random(SEED)
        self.calls, self.seen, self.requests = [], defaultdict(int), 0
        host = self.host()
        host.start(labels="role=server", ignore_first=self.WARM_UP)
        for self.period in range(1, 5):
            self.work(host, "kv", PROCESS_OPS)
            self.work(host, "transport", TRANSPORT_OPS)
            self.serve_a_connection(host, self.period)
            (host.flush, host.reset, host.flush, host.finish)[self.period - 1]()

    def grouped(self, *keys, timed=False):
        groups = defaultdict(list)
        for call in self.calls:
            if call["ns"] is not None or not timed:
                groups[tuple(str(call[key]) for key in keys)].append(call)
        return groups

    def assert_latency(self, *keys):
        rows = self.report("latency", "--where", "role=server",
                           *(word for key in keys for word in ("--by", key)))
        reported = {pick([row], *keys, "name")[0]: row for row in rows if row["count"] != "0"}
        groups = self.grouped(*keys, "name", timed=True)
        self.assertEqual(reported.keys(), groups.keys())
        for group, calls in groups.items():
            row, ns = reported[group], sorted(call["ns"] for call in calls)
            self.assertEqual([int(row[key]) for key in ("count", "total_ns", "min_ns", "max_ns")],
                             [len(ns), sum(ns), ns[0], ns[-1]], group)
            self.assertAlmostEqual(int(row["mean_ns"]), sum(ns) / len(ns), delta=0.5)
            for percent in (50, 90, 99):
                exact = nearest_rank(ns, percent)
                self.assertAlmostEqual(int(row[f"p{percent}_ns"]), exact, delta=exact / 100)

    def assert_failures(self):
        rows = {(row["name"],): row for row in self.report("failures")}
        groups = self.grouped("name")
        self.assertEqual(rows.keys(), groups.keys())
        for name, calls in groups.items():
            counts = {word: sum(call["outcome"] == word for call in calls)
                      for word in OUTCOMES.values()}
            self.assertEqual({word: int(rows[name][word]) for word in counts}, counts)
            self.assertAlmostEqual(float(rows[name]["failure_ratio"]),
                                   (counts["fail"] + counts["timeout"]) / len(calls))

    def assert_slowest(self):
        reported = defaultdict(set)
        for row in self.report("slowest", "--by", "period"):
            reported[row["period"], row["name"]].add((int(row["duration_ns"]), int(row["id"])))
        self.assertEqual(reported, {
            group: set(sorted(pick(calls, "ns", "id"))[-3:])
            for group, calls in self.grouped("period", "name", timed=True).items()})

    def test_its_reports_agree_with_the_calls(self):
        self.record()
        for keys in ((), ("outcome",), ("peer",), ("period",)):
            self.assert_latency(*keys)
        self.assert_failures()
        self.assert_slowest()
        self.assertEqual(self.sql("SELECT DISTINCT period, generation FROM ops ORDER BY 1"),
                         [(1, 0), (2, 0), (3, 1), (4, 1)])
        self.assertEqual(self.total("hindstat.ignored_calls"), self.WARM_UP * len(self.seen))
        self.assertEqual(pick(self.report("gauges", "kv.connections"), "last", "max"), [("0", "1")])
        self.assertEqual(pick(self.report("gauges", "conn.linked_at", "--by", "peer"), "last"),
                         [(str(1_800_000_000 + peer),) for peer in range(1, 5)])


class Scheduler(HostCase):
    def test_each_counter_has_its_delta_rate_and_total_in_each_period(self):
        self.assertEqual(len(SCHEDULER_COUNTERS), 46)
        chance = random.Random(SEED)
        host = self.recording_host()
        handles = {series: host.counter(*series) for series in SCHEDULER_COUNTERS}
        own_totals = dict.fromkeys(SCHEDULER_COUNTERS[::2], 0)  # The program keeps these itself.
        totals, expected = defaultdict(int), []
        for period in range(1, 5):
            for series, handle in handles.items():
                delta = chance.choice((0, 1, chance.randrange(2**40)))
                totals[series] += delta
                if series in own_totals:
                    own_totals[series] += delta
                    host.observe(handle, own_totals[series])
                else:
                    host.on(period % 2, "add", handle, delta)
                self.assertEqual(host.value(handle), totals[series])
                expected.append((str(period), series[0], series[1] or "", str(delta),
                                 str(totals[series])))
            (host.flush, host.reset, host.flush, host.finish)[period - 1]()
            if period == 2:
                totals.clear()

        rows = self.report("deltas", "sched.*", "queue.*", "link.*", "buffer.*")
        self.assertCountEqual(pick(rows, "period", "name", "labels", "delta", "total"), expected)
        seconds = dict(self.sql("SELECT period, duration_ns / 1e9 FROM slices WHERE tier = 0"))
        for row in rows:  # By the period's own length, not by the one that was configured.
            rate = int(row["delta"]) / seconds[int(row["period"])]
            self.assertAlmostEqual(float(row["rate_per_s"]), rate, delta=rate / 1e9)

    def test_costs_gauges_memory_and_a_stall(self):
        host = self.recording_host()
        cost, delay = host.op("sched.cost"), host.op("sched.delay")
        for ns in (10, 9, 8):
            host.record(cost, ns, OK)
            host.record(delay, 100 - ns, OK)
        paused = host.gauge("sched.paused")
        for change in (1, 1, 1, -1):
            host.change(paused, change)
        host.hook(0, 0, "set", host.gauge("sched.bindings"), 12)
        host.watchdog(1, "sched.loop", 1, "add", host.counter("sched.stalls"), 1)
        self.wait_for_rows("SELECT 1 FROM incident_rows")
        host.flush()
        host.process.kill()  # Memory is reported without a clean stop, too.
        host.process.wait()

        self.assertEqual(pick(self.report("slowest", "sched.cost"), "duration_ns"),
                         [("10",), ("9",), ("8",)])
        self.assertEqual(pick(self.report("latency", "sched.*"), "mean_ns", "max_ns"),
                         [("9", "10"), ("91", "92")])
        self.assertEqual(pick(self.report("gauges", "sched.*"), "name", "last", "max"),
                         [("sched.bindings", "12", "12"), ("sched.paused", "2", "3")])
        self.assertEqual(pick(self.report("incidents"), "cause", "name"), [("stall", "sched.loop")])
        self.assertEqual(self.total("sched.stalls"), 1)
        peak, resident = self.report("gauges", "process.*rss_bytes")
        self.assertTrue(2**20 < float(resident["mean"]) <= float(peak["max"]))
