"""latency --exact, spans and the table trace_events, against values worked out here."""

import contextlib
import sqlite3
import unittest

from support import SOAK, pick
from traces import TraceCase, moment, offset_of, span
from tracing import HIT, MISS, NO_TASK, POP, PUSH, SIZE, ZERO_NS


def figures(durations):
    ordered = sorted(durations)
    ranks = (-(-len(ordered) * thousandths // 1000) for thousandths in (500, 900, 990, 999))
    return (len(ordered), sum(ordered), ordered[0], *(ordered[rank - 1] for rank in ranks),
            ordered[-1])


FIGURES = ("count", "total_ns", "min_ns", "p50_ns", "p90_ns", "p99_ns", "p99.9_ns", "max_ns")


class Exact(TraceCase):
    def test_percentiles_are_the_values_at_their_ranks(self):
        durations = {"wide": [self.random.randrange(10**9) for _ in range(2001)],
                     "ties": [self.random.choice((5000, 5001)) for _ in range(1000)],
                     "one": [123456]}
        self.import_events([span(name, 0, ns) for name in durations for ns in durations[name]])
        self.assertEqual(pick(self.rows("latency", "--exact"), "name", *FIGURES),
                         [(name, *figures(durations[name])) for name in sorted(durations)])

    def test_several_full_blocks(self):
        self.import_events([span("s", 0, ns) for ns in range(40000)])
        self.assertEqual(pick(self.rows("latency", "--exact", "s"), *FIGURES),
                         [figures(range(40000))])

    def test_a_span_counts_in_the_bucket_and_the_window_where_it_ends(self):
        ends = [self.random.randrange(1000, 4000) for _ in range(300)]
        self.import_events([span("s", end - end % 997, end) for end in ends], "--period", "1us")
        rows = self.rows("latency", "--exact", "--every", "1us", "--since", moment(2000))
        self.assertEqual(pick(rows, *FIGURES),
                         [figures([end % 997 for end in ends if end // 1000 == bucket])
                          for bucket in (2, 3)])

    def test_a_recorded_run_is_split_by_label_outcome_and_period(self):
        host = self.recording_host()
        for peer, outcome in (("a", 0), ("a", 0), ("a", 1), ("b", 0)):
            host.begin(0, host.op("fetch", f"peer={peer}"))
            host.end(0, outcome)
            host.flush()
        host.finish()
        for keys in ("peer,outcome", "period"):
            columns = (*keys.split(","), "count", "total_ns", "min_ns", "max_ns")
            self.assertEqual(pick(self.rows("latency", "--exact", "--by", keys), *columns),
                             pick(self.rows("latency", "--by", keys), *columns))

    def test_it_refuses_an_op_whose_calls_have_no_spans(self):
        host = self.recording_host()
        host.span(host.op("traced"), 1)
        host.record(host.op("timed"), 500, 0)
        host.finish()
        done = self.hindstat("latency", "--exact", status=2)
        self.assertEqual(done.stdout, "")
        self.assertIn("lacks 1 of 2, most of them of 'timed'", done.stderr)
        self.assertEqual(pick(self.rows("latency", "--exact", "traced"), "count"), [(1,)])

    def test_it_refuses_where_a_block_is_gone_and_answers_for_the_rest(self):
        self.import_events([span("s", at, at + 7) for at in (0, 1000, 1100)], "--period", "1us")
        with contextlib.closing(sqlite3.connect(self.db)) as store, store:
            store.execute("DELETE FROM trace_blocks WHERE period = 1")
        self.assertIn("lacks 1 of 3", self.hindstat("latency", "--exact", status=2).stderr)
        self.assertEqual(pick(self.rows("latency", "--exact", "--since", moment(1000)), "count"),
                         [(2,)])


def self_times(spans):
    """By brute force. Of spans with the same times, all but one have no self time."""
    distinct = {(tid, start, end) for _, start, end, tid in spans}
    free = {(tid, start, end): set(range(start, end)) for tid, start, end in distinct}
    for tid, start, end in distinct:
        holders = [(other[1], -other[2]) for other in distinct - {(tid, start, end)}
                   if other[0] == tid and other[1] <= start and end <= other[2]]
        if holders:
            free[tid, max(holders)[0], -max(holders)[1]] -= set(range(start, end))
    return sorted((tid, start, end - start, len(free.pop((tid, start, end), ())))
                  for _, start, end, tid in spans)


class Spans(TraceCase):
    def times(self, *arguments):
        return [(row["thread"], offset_of(row["time"]), row["duration_ns"], row["self_ns"])
                for row in self.rows("spans", *arguments)]

    def names(self, *arguments):
        return [row["name"] for row in self.rows("spans", *arguments)]

    def test_self_time_is_what_children_leave(self):
        self.import_events([span("frame", 0, 100), span("draw", 10, 40), span("line", 20, 25),
                            span("overlaps draw", 30, 50), span("elsewhere", 0, 90, tid=2)])
        self.assertEqual(pick(self.rows("spans"), "name", "self_ns"),
                         [("frame", 60), ("elsewhere", 90), ("draw", 25), ("line", 5),
                          ("overlaps draw", 20)])

    def test_self_time_does_not_depend_on_what_is_chosen(self):
        spans = self.random_spans(300 * SOAK)
        self.import_events([span(*one) for one in spans])
        self.assertEqual(sorted(self.times()), self_times(spans))
        everything = self.rows("spans")
        for options, is_chosen in (
                (["s1?"], lambda row: len(row["name"]) == 3 and row["name"][1] == "1"),
                (["--min-duration", "40ns"], lambda row: row["duration_ns"] >= 40),
                (["--where", "thread=2"], lambda row: row["thread"] == 2),
                (["--since", moment(100), "--until", moment(103)],
                 lambda row: offset_of(row["time"]) < 103 and (
                     offset_of(row["time"]) + max(row["duration_ns"], 1) > 100))):
            self.assertCountEqual(self.rows("spans", *options), filter(is_chosen, everything))

    def test_a_limit_gives_the_first_rows_of_the_whole_answer(self):
        starts = self.random.sample(range(10**6), 9000)
        self.import_events([span(f"s{at % 50}", at, at + self.random.randrange(300))
                            for at in starts])
        everything = self.rows("spans")
        for order, key in (("time", lambda row: 0),
                           ("-time", lambda row: -offset_of(row["time"])),
                           ("-duration", lambda row: -row["duration_ns"]),
                           ("self_ns", lambda row: row["self_ns"]),
                           ("-name", lambda row: -int(row["name"][1:]))):
            self.assertEqual(self.rows("spans", "--sort", order, "--limit", 7),
                             sorted(everything, key=key)[:7], order)
        self.assertIn("showing 7 of 9000 rows", self.hindstat("spans", "--limit", 7).stderr)

    def test_a_listing_that_is_sorted_on_disk_is_whole_and_in_order(self):
        count = 2**15 + 100  # More than one piece.
        spans = [(at, 1 + at * 7 % 3) for at in self.random.sample(range(0, 10**6, 5), count)]
        self.import_events([span(f"s{at}", at, at + ns) for at, ns in spans])
        rows = self.rows("spans")
        self.assertEqual([(offset_of(row["time"]), row["self_ns"], row["name"]) for row in rows],
                         [(at, ns, f"s{at}") for at, ns in sorted(spans)])
        rows = self.report("spans", "--sort", "-duration", "--limit", count - 1)
        self.assertEqual([row["name"] for row in rows], [
            f"s{at}" for at, _ in sorted(spans, key=lambda each: (-each[1], each[0]))[:-1]])

    def test_spans_are_chosen_by_id_track_and_device(self):
        self.import_events([
            {**span("number", 0, 1), "id": 255}, {**span("text", 1, 2), "id": "req-1"},
            span("launch", 2, 3, cat="cuda_runtime", correlation=9),
            span("gemm", 3, 4, tid=7, pid=0, cat="kernel", device=3, stream=7, correlation=9),
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "worker 1"}},
            {"ph": "i", "name": "mark", "pid": 1, "tid": 1, "ts": 0.005}])
        for options, names in (("--id 255", "number"), ("--id 0xff", "number"),
                               ("--id req-1", "text"), ("--id 9", "launch gemm"),
                               ("--where thread=work*", "number text launch"),
                               ("--where thread=7 --where thread=nobody", "gemm"),
                               ("--where type=instant", "mark"), ("--where type=inst*", "mark"),
                               ("--where type=op --where track=7", "gemm"),
                               ("--where type=OP --where track=7", "gemm"),
                               ("--where type=span --where type=instant --where name!=*e*",
                                "launch mark"),
                               ("--where type!=span --all", "mark"),
                               ("--where device=3", "gemm"), ("--where kind=api", "launch"),
                               ("--where stream!=7 --all", "number text launch mark")):
            self.assertEqual(self.names(*options.split()), names.split(), options)
        self.assertIn("no data", self.hindstat("spans", "--id", "8", status=3).stderr)
        self.assertIn("did you mean 'instant'",
                      self.hindstat("spans", "--where", "type=instnt", status=2).stderr)
        self.assertIn("only `hindstat spans`",
                      self.hindstat("latency", "--where", "type=instant", status=2).stderr)
        self.assertEqual(self.hindstat("shell", stdin="set where type=instant\nspans\n").stdout,
                         self.hindstat("spans", "mark", "--all").stdout)
        self.assertIn("--min-duration", self.hindstat("spans", "--min-duration=5", status=2).stderr)

    def test_a_death_leaves_unfinished_spans(self):
        pid = self.die_in_a_request()
        rows = self.rows("spans")
        self.assertEqual(pick(rows, "name", "labels", "outcome", "id", "pid"), [
            ("serve", None, "ok", 2**64 - 1, pid), ("fetch", "peer=a", "timeout", None, pid),
            ("wait", None, "fail", 5, pid), ("wait", None, "unfinished", 6, pid),
            ("serve", None, "unfinished", 7, pid), ("fetch", "peer=a", "unfinished", None, pid)])
        for outer, inner in (rows[:2], rows[4:]):
            self.assertEqual(outer["self_ns"], outer["duration_ns"] - inner["duration_ns"])
        self.assertIsNone(rows[2]["self_ns"])

    def test_an_unfinished_span_is_chosen_by_the_outcome_that_it_shows(self):
        self.die_in_a_request()
        for condition, outcomes in (("outcome=ok", ["ok"]),
                                    ("outcome=unfinished", ["unfinished"] * 3),
                                    ("outcome!=unfinished", ["ok", "timeout", "fail"]),
                                    ("outcome!=ok", ["timeout", "fail", *["unfinished"] * 3])):
            self.assertEqual([row["outcome"] for row in self.rows("spans", "--where", condition)],
                             outcomes)

    def test_a_copy_has_the_spans_that_were_open_in_a_run_that_fell_silent(self):
        host = self.recording_host()
        host.begin(0, host.op("serve"), 7)
        host.flush()
        self.hindstat("spans", status=3)
        self.hindstat("export", "--format", "sqlite", "-o", "copy.db")
        host.process.kill()
        host.process.wait()
        self.assertEqual(pick(self.rows("spans", "-d", "copy.db"), "name", "outcome", "id"),
                         [("serve", "unfinished", 7)])

    def test_a_table_shows_nanoseconds_and_obeys_no_name(self):
        self.import_events([span("\x1b[2J", 1234, 1240, bytes=5)])
        self.assertRegex(self.hindstat("spans", "--args").stdout,
                         r'22:13:20\.000001234 .* \\x1b\[2J +\{"bytes": ?5\}')


class Table(TraceCase):
    def test_every_type_of_event_is_a_row(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        first = host.track_span(track, "a", 0, 5, NO_TASK)
        host.flow(tracer, "f", first, host.track_begin(track, "b", 6, NO_TASK))
        host.track_instant(track, "i", 7)
        for at, event in enumerate((PUSH, POP, HIT, MISS, SIZE), 8):
            host.track_count(track, "q", at, event, at)
        host.must(host.tracer_close(tracer))
        self.import_events([{"ph": "C", "name": "c", "pid": 1, "ts": 0.02, "args": {"value": 1.5}},
                            {"ph": "t", "name": "f", "pid": 1, "tid": 1, "ts": 0.03, "id": 1}])
        self.assertEqual(self.events("type, name, ts_ns - ZERO, value"), [
            ("flow_start", "f", 0, None), ("span", "a", 0, None), ("flow_end", "f", 6, None),
            ("unfinished", "b", 6, None), ("instant", "i", 7, None), ("push", "q", 8, 8),
            ("pop", "q", 9, 9), ("hit", "q", 10, 10), ("miss", "q", 11, 11), ("size", "q", 12, 12),
            ("point", "c", 20, 1.5), ("flow_step", "f", 30, None)])

    def test_the_spans_that_a_death_left_open_are_rows(self):
        self.die_in_a_request()
        self.assertEqual(self.events("type, name, depth, duration_ns NOT NULL"), [
            ("span", "serve", 0, 1), ("span", "fetch", 1, 1), ("span", "wait", None, 1),
            ("unfinished", "wait", None, 0), ("unfinished", "serve", 0, 0),
            ("unfinished", "fetch", 1, 0)])

    def test_the_spans_that_a_silent_run_left_open_are_rows(self):
        host = self.recording_host()
        host.begin(0, host.op("serve"), 7)
        host.flush()
        self.hindstat("export", "-o", "copy.db")
        events = ("sql", "SELECT type, name, id FROM trace_events", "-d", "copy.db")
        self.hindstat(*events, status=3)
        with contextlib.closing(sqlite3.connect(self.folder / "copy.db")) as store, store:
            store.execute("UPDATE run_rows SET end_ns = end_ns - 2 * period_ns - 5000000000")
        self.assertEqual(self.rows(*events), [{"type": "unfinished", "name": "serve", "id": 7}])

    def test_blocks_are_skipped_by_time_and_run(self):
        """A block that is read fails the query, since all but one are broken."""
        self.import_events([span("s", at, at + 7) for at in (0, 1000, 2000)], "--period", "1us")
        run = self.value("SELECT run FROM runs")
        self.import_events([span("other", 1000, 1007)])
        with contextlib.closing(sqlite3.connect(self.db)) as store, store:
            store.execute("UPDATE trace_blocks SET data = x'00' WHERE key != 2")
        at = ZERO_NS + 1000
        count = "SELECT count(*) FROM trace_events WHERE "
        for when in (f"ts_ns BETWEEN {at - 5} AND {at + 5}", f"ts_ns = {at}",
                     f"ts_ns > {at - 5} AND ts_ns < {at + 5}"):
            self.assertEqual(self.query(f"{count} run = '{run}' AND {when}"), [(1,)])
            self.assertIn("cannot be read", self.hindstat("sql", count + when, status=2).stderr)
        self.hindstat("sql", f"{count} run = '{run}'", status=2)
        self.import_events([span("s", 1000, 1001)], "-d", "second.db")
        both = ("-d", self.folder)
        self.assertEqual(self.rows("sql", f"{count} run = '{run}' AND ts_ns = {at}", *both),
                         [{"count(*)": 1}])

    def test_several_stores_give_each_run_once(self):
        self.import_events([span("a", 0, 1), span("a", 5, 7)])
        self.import_events([span("a", 0, 1), span("a", 5, 7)], "-d", "copy.db")
        self.import_events([span("b", 5, 9)], "-d", "copy.db")
        self.import_events([span("c", 0, 8)], "-d", "third.db")

        def rows(query):
            return [tuple(row.values()) for row in self.rows("sql", query, "-d", self.folder)]

        self.assertEqual(rows("SELECT name, sum(duration_ns) FROM trace_events GROUP BY 1"),
                         [("a", 3), ("b", 4), ("c", 8)])
        self.assertEqual(rows("SELECT x.name, y.name FROM trace_events x JOIN trace_events y"
                              " ON x.ts_ns = y.ts_ns AND x.name < y.name ORDER BY 2"),
                         [("a", "b"), ("a", "c")])
        self.assertEqual(rows(f"SELECT count(*) FROM trace_events WHERE ts_ns < {ZERO_NS + 1}"
                              f" OR ts_ns > {ZERO_NS + 4}"), [(4,)])


if __name__ == "__main__":
    unittest.main()
