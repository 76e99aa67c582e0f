"""The files that the first release stored, and what every release must make of them.

The expected values follow from the inputs in fixtures/make_stores.c and fixtures/imported.json.
Columns are picked by name, so a later release may add to them.
"""

import gzip
import json
import struct
import time
from fractions import Fraction

from host import HostCase
from support import SOURCE, pick

FIXTURES = SOURCE / "tests" / "fixtures"
S, DAY = 10**9, 86400 * 10**9
T0 = 1772323200 * S  # 2026-03-01
IMPORTED, SIMULATED, DIED = (T0 + 4 * DAY + minute * 60 * S for minute in range(3))

PERIODS = range(3, 11)  # The service's first day was dropped.
SUM = sum(PERIODS)
RANGES = [(3, 4), (5, 6), (7, 8), (9, 9), (10, 10)]  # A day, an hour, a minute, two fine periods.
CALLS = {"ok": 3, "fail": 2, "timeout": 3, "full": 4, "empty": 5}  # In each period.
OUTCOMES = list(CALLS)
KINDS = ("span", "async", "api", "kernel", "memcpy", "comm", "marker")


def start_of(period):
    return T0 + (period - 1) // 2 * DAY + (period - 1) % 2 * 10 * S


def durations_in(period):
    return {"ok": [10 * period, 1000 * period, period * S], "fail": [period]}


def iso(ns):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ns // S)) + f".{ns % S:09}Z"


def unpacked(name):
    return gzip.decompress((FIXTURES / "format-1" / f"{name}.gz").read_bytes())


class KeptCase(HostCase):
    def rows(self, command, *arguments):
        return json.loads(self.hindstat(command, *arguments, "--format", "json").stdout)

    def expect(self, command, columns, rows):
        self.assertEqual(pick(self.rows(*command.split()), *columns.split()), rows)


class Store(KeptCase):
    def setUp(self):
        super().setUp()
        self.db.write_bytes(unpacked("store.sqlite"))

    def assert_service(self):
        """What holds at any resolution."""
        calls = [count * len(PERIODS) for count in CALLS.values()]
        self.expect("failures kv.get", "calls ok fail timeout full empty failure_ratio",
                    [(sum(calls), *calls, (calls[1] + calls[2]) / sum(calls))])
        self.expect("deltas net.* --by node", "name delta", [("net.bytes", 100 * SUM),
                                                             ("net.links", 0)])
        self.expect("deltas net.bytes --every 1d", "time delta rate_per_s",
                    [(iso(start_of(p)), 100 * (2 * p + 1), 100 * (2 * p + 1) / 20)
                     for p in PERIODS[::2]])
        self.expect("gauges queue.depth", "last min mean max",
                    [(10, -10, SUM / 2 / len(PERIODS), 20)])
        self.expect("slowest kv.get", "duration_ns time id outcome",
                    [(p * S, iso(start_of(p) + 2), 2, "ok") for p in (10, 9, 8)])
        self.expect("pmu", "name value enabled_ns running_ns status", [
            ("cycles", 2 * 1000 * SUM, 8000 * len(PERIODS), 4000 * len(PERIODS), "ok"),
            ("instructions", None, None, None, "unsupported")])
        self.expect("hotspots", "function module self total", [
            ("main", "service", 40 * SUM, 70 * SUM), ("work(int)", "libwork.so", *[30 * SUM] * 2)])
        self.expect("series net.bytes", "labels unit help", [("peer=a", "bytes", "Sent to a peer")])
        self.assertIn(f"no_room: {len(PERIODS)}\n", self.hindstat("latency", "kv.get").stderr)

        timed = sorted(ns for p in PERIODS for some in durations_in(p).values() for ns in some)
        (row,) = self.rows("latency", "kv.get", "-p", "10,50,70,90")
        self.assertEqual(pick([row], "count", "total_ns", "min_ns", "max_ns"),
                         [(len(timed), sum(timed), timed[0], timed[-1])])
        for percent in (10, 50, 70, 90):
            exact = timed[-(-len(timed) * percent // 100) - 1]
            self.assertLessEqual(abs(row[f"p{percent}_ns"] - exact), Fraction(exact, 128))

    def assert_events(self, node, start_ns, columns, rows):
        found = self.rows("sql", f"SELECT *, ts_ns - {start_ns} AS at FROM trace_events"
                          f" WHERE node = '{node}' ORDER BY ts_ns, type")
        self.assertEqual(pick(found, *columns.split()), rows)

    def assert_traces(self):
        self.assert_events("epsilon", IMPORTED, "type name at duration_ns category id args value", [
            ("span", "load", 1000, 10000, "data", None, '{"file":"a-007.bin","rate":0.05}', None),
            ("flow_start", "batch", 2000, None, "data", 4, None, None),
            ("span", "load", 20000, 30000, "data", None, '{"file":"a-812.bin","rate":1.5}', None),
            ("flow_step", "batch", 21000, None, "data", 4, None, None),
            ("flow_end", "batch", 22000, None, "data", 4, None, None),
            ("span", "upload", 30000, 7000, "net", "x-1", None, None),
            ("instant", "轮次", 51000, None, None, None, None, None),
            ("point", "loss", 52000, None, None, None, None, 0.25),
            ("unfinished", "save", 53000, None, None, None, None, None)])
        self.assert_events("gamma", SIMULATED, "type name at duration_ns args value", [
            ("flow_start", "feeds", 0, None, None, None),
            ("span", "matmul", 0, 201 // 2, '{"tile":"3"}', None),
            ("flow_end", "feeds", 200, None, None, None), ("span", "matmul", 200, 300, None, None),
            *((kind, "tiles", 1000 + i, None, None, 9 - i)
              for i, kind in enumerate(("push", "pop", "hit", "miss", "size")))])
        self.expect("spans load --limit 1", "pid thread track", [(9, "io", "loader")])
        self.expect("queues", "process track class pushes pops hits misses",
                    [("chip", "core 0", "cube", 9, 8, 7, 6)])
        self.expect("spans job.* --where outcome!=unfinished",
                    "kind time duration_ns outcome id track device stream correlation",
                    [(kind, iso(DIED + 1000 * i), 100 + i, OUTCOMES[i % 5], 2**64 - 1 - i,
                      *((f"stream {i}", 1, i, 40 + i) if 3 <= i <= 5 else ("decoder", *[None] * 3)))
                     for i, kind in enumerate(KINDS)])
        self.expect("latency --exact load matmul", "name count p50_ns max_ns",
                    [("load", 2, 10000, 30000), ("matmul", 2, 100, 300)])
        self.expect("incidents", "cause time duration_ns",
                    [(cause, iso(DIED + i * 10**6), 50 + i)
                     for i, cause in enumerate(("stall", "trigger", "slow"))])

    def assert_whole(self):
        self.expect("runs --where node!=node1", "node program start state signal", [
            ("alpha", "service", iso(T0), "exited", None),
            ("epsilon", "imported.json", iso(IMPORTED + 1000), "imported", None),
            ("gamma", "simulator", iso(SIMULATED), "exited", None),
            ("beta", "worker", iso(DIED), "died", 9)])
        self.assert_service()
        self.assert_traces()
        self.hindstat("check")

    def assert_finest(self):
        """What needs all the detail that the store came with."""
        self.expect("deltas net.links --since 2026-03-05", "period delta total", [(9, 0, 7)])
        self.expect("stuck --where node=beta", "name age_ns id thread_name", [
            ("job.span", 7 * S // 10, 77, "decoder"), ("job.async", 3 * S // 10, None, "decoder")])
        ending = {row["name"]: row["value"] for row in self.rows("postmortem")
                  if row["section"] == "ending"}
        self.assertEqual(pick([ending], "signal", "oom_kills", "rss_bytes"), [(9, 1, 2**30)])

    def assert_views(self, read):
        def expect(view, columns, rows_of):
            found = read(f"SELECT period, last_period, generation, start_ns, end_ns, {columns}"
                         f" FROM {view} WHERE node = 'alpha' AND pid = 101")
            self.assertCountEqual(found, [
                (first, last, int(last == 10), start_of(first), start_of(last) + 10 * S, *row)
                for first, last in RANGES for row in rows_of(range(first, last + 1))])

        def ops(periods):
            for outcome, calls in CALLS.items():
                timed = [ns for p in periods for ns in durations_in(p).get(outcome, ())]
                yield (outcome, calls * len(periods), len(timed),
                       *((sum(timed), min(timed), max(timed)) if timed else [None] * 3))

        expect("counters", "name, labels, delta, total", lambda ps: [
            ("net.bytes", '{"peer":"a"}', 100 * sum(ps),
             100 * (10 if 10 in ps else sum(range(ps.stop)))),
            ("hindstat.lost", '{"cause":"no_room"}', len(ps), 1 if 10 in ps else ps[-1])])
        expect("gauges", "name, last, min, mean, max",
               lambda ps: [("queue.depth", ps[-1], -ps[-1], sum(ps) / 2 / len(ps), 2 * ps[-1])])
        expect("ops", "outcome, calls, count, total_ns, min_ns, max_ns", ops)
        expect("pmu_counts", "name, value, enabled_ns, running_ns",
               lambda ps: [("cycles", 1000 * sum(ps), 8000 * len(ps), 4000 * len(ps))])
        expect("pmu_samples", "tid, name, stack, weight", lambda ps: [
            (7, "cpu-clock", "main", 40 * sum(ps)),
            (7, "cpu-clock", "main;_Z4worki", 30 * sum(ps))])
        self.assertEqual(read("SELECT run, labels, exit_status FROM runs WHERE node = 'alpha'"),
                         [("000000000000000a", '{"release":"1.0"}', 0)])

    def test_it_has_rows_in_every_table_and_tier(self):
        for table in self.column("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            self.assertTrue(self.value(f"SELECT count(*) FROM {table}"), table)
        self.assertEqual(self.column("SELECT DISTINCT tier FROM slices ORDER BY 1"), [*range(5)])

    def test_reports_read_it_and_leave_it_as_it_was(self):
        self.db.chmod(0o444)
        self.assert_whole()
        self.assert_finest()
        self.assert_views(lambda query: [tuple(row.values()) for row in self.rows("sql", query)])
        self.assertEqual(self.db.read_bytes(), unpacked("store.sqlite"))
        self.assertFalse(any(path.stat().st_size for path in self.folder.glob("*-wal")))

    def test_a_recorder_adds_to_it(self):
        host = self.recording_host()
        host.add(host.counter("new.count"), 5)
        host.finish()
        self.assertEqual(self.total("new.count"), 5)
        self.assert_whole()
        self.assert_finest()
        self.assert_views(self.sql)

    def test_it_is_compacted(self):
        self.hindstat("compact", "--keep", "hours=0")
        self.assertEqual(self.sql("SELECT period, last_period FROM gauges WHERE node = 'alpha'"
                                  " ORDER BY 1"), RANGES)
        self.assertEqual(self.value("SELECT count(*) FROM slices WHERE tier < 4 AND run ="
                                    " (SELECT key FROM run_rows WHERE node = 'alpha')"), 0)
        self.assert_whole()

    def test_it_is_merged_into_a_new_store_and_back(self):
        kept = self.db.rename(self.folder / "kept.db")
        self.assertEqual(pick(self.rows("merge", kept, "-o", self.db), "new"), [(4,)])
        self.assert_whole()
        self.assert_finest()
        self.assert_views(self.sql)
        self.assertEqual(pick(self.rows("merge", self.db, "-o", kept), "new"), [(0,)])

    def test_the_file_that_it_imported_is_still_known(self):
        self.hindstat("import", FIXTURES / "imported.json", "--node", "epsilon")
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 4)


class Segment(KeptCase):
    def test_the_round_that_a_dead_process_left_in_it_is_recovered(self):
        self.db.write_bytes(unpacked("dead.sqlite"))
        self.assertEqual(self.total("job.items"), 2**32 + 1)
        segment = self.live / f"{self.value('SELECT run FROM runs')}.segment"
        segment.touch(0o600)
        segment.write_bytes(
            unpacked("dead.segment").replace(b"<inode!>", struct.pack("Q", self.db.stat().st_ino)))

        self.expect("runs", "node state", [("delta", "died")])
        self.assertEqual(self.segments(), [])
        self.expect("deltas job.items", "labels delta total",
                    [("queue=a", 2**32 + 1, 2**32 + 1), ("queue=a", 2**32 + 2, 2**33 + 3)])
        self.expect("gauges job.level", "last min max", [(3, 1.5, 3)])
        self.expect("latency job.step --by period", "count total_ns min_ns p50_ns max_ns",
                    [(100, 5050 * i, i, 50 * i, 100 * i) for i in (1, 2)])
        self.expect("failures job.step", "ok timeout", [(200, 2)])
        self.expect("slowest job.step", "duration_ns id", [(2 * i, i) for i in (100, 99, 98)])
        self.expect("spans", "name outcome id", [("job.span", "fail", 1), ("job.span", "fail", 2),
                                                 ("job.waiting", "unfinished", 9),
                                                 ("job.stuck", "unfinished", 8)])
        self.hindstat("check")
