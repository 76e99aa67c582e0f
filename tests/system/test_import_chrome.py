"""The rules by which a Chrome trace is read."""

import collections
import itertools
import json
import random
from decimal import ROUND_HALF_UP, Decimal

from importing import ImportCase, event, span
from support import SEED, SOAK


def meta(what, pid, tid=0, **args):
    return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": args}


class Times(ImportCase):
    def test_decimals_keep_every_nanosecond_and_ties_round_away_from_zero(self):
        self.load('''[{"ph":"X","name":"a","ts":-0.0005,"dur":0.0005},
            {"ph":"X","name":"b","ts":"2.5e1","dur":" 0.00049999999999999999999 "},
            {"ph":"X","name":"c","ts":26E0,"dur":-0.0},
            {"ph":"B","name":"d","ts":1750000000000000.001},
            {"ph":"E","name":"d","ts":"1750000000000000.0045"}]''')
        self.assertEqual(self.spans(), [("a", -1, 1), ("b", 25000, 0), ("c", 26000, 0),
                                        ("d", 1750000000000000001, 4)])

    def test_a_span_counts_in_the_period_in_which_it_ends(self):
        self.load([span("late", 100_000, 5_000_000), span("early", 200_000, 1000),
                   span("edge", 300_000, 700_000)], "--period", "1s")
        self.assertEqual(self.sql("SELECT name, start_ns FROM ops ORDER BY period"),
                         [("early", 10**8), ("edge", 10**9), ("late", 5 * 10**9)])

    def test_the_base_time_may_come_before_or_after_the_events(self):
        events = {"traceEvents": [span("a", 5, 1)]}
        for number, trace in enumerate((
                {**events, "baseTimeNanoseconds": 1_700_000_000_000_000_001},
                {"beginningOfTime": 1_700_000_000_000_002, **events},
                {"otherData": {"profile_start_ts": 1_700_000_000_003}, **events},
                {"baseTimeNanoseconds": 10**18, "traceEvents": [span("a", 18 * 10**14, 1)]})):
            self.load(trace, "--node", number)
        self.assertEqual([ts - 17 * 10**17 for _, ts, _ in self.spans()],
                         [5001, 7000, 3_005_000, 10**17])

    def test_times_too_large_to_store_still_give_their_durations(self):
        far = 1_750_000_000_000_000_000
        done = self.load([span("a", far, 3), event("B", "b", far + 10), event("E", "b", far + 17)])
        self.assertIn("ts should be in microseconds", done.stderr)
        self.assertEqual(self.spans(), [("a", 0, 3000), ("b", 10000, 7000)])


class Pairs(ImportCase):
    def test_a_named_end_closes_its_own_begin_and_a_bare_one_the_innermost(self):
        done = self.load([event("E", None, 9), event("B", "inner", 3), event("B", "mid", 2),
                          event("B", "outer", 1, tid="1"), event("E", "outer", 5),
                          event("E", "other", 6), event("E", "mid", 7, tid=2), span("z", 20, 1)])
        self.assertEqual(self.spans(), [("outer", 1000, 4000), ("inner", 3000, 6000),
                                        ("z", 20000, 1000)])
        self.assertEqual(self.events("name, ts_ns", "type = 'unfinished'"), [("mid", 2000)])
        self.assertEqual(self.skipped(), {"unmatched_end": 2, "unclosed_begin": 1})
        self.assertIn("skipped 2 (unmatched_end)", done.stderr)

    def test_the_args_of_both_are_kept(self):
        self.load([event("B", "a", 1, args={"x": 1, "y": 2}), event("E", "a", 2, args={"y": [3]}),
                   event("B", "b", 3, args={"x": 1}), event("E", "b", 4, args={})])
        self.assertEqual(self.events("args"), [('{"x":1,"y":[3]}',), ('{"x":1}',)])

    def test_async_pairs_go_by_category_and_id(self):
        big = 2**64
        self.load([
            event("b", "get", 1, cat="net", id="0x1"), event("b", "get", 2, cat="disk", id="0x1"),
            event("e", "get", 5, cat="net", id="0x1", tid=2),
            event("e", "get", 9, cat="disk", id="0x1", pid=2),
            event("S", "old", 10, id=big), event("F", "old", 12, id=str(big)),
            event("b", "own", 20, id=7), event("b", "own", 21, id=7, pid=2),
            event("e", "own", 22, id=7), event("e", "own", 29, id=7, pid=2),
            event("b", "local", 30, id2={"local": 1}),
            event("e", "local", 31, id2={"local": 1}, pid=2)])
        self.assertEqual(self.events("name, kind, duration_ns, id", "type = 'span'"), [
            ("get", "async", 4000, "0x1"), ("get", "async", 7000, "0x1"),
            ("old", "async", 2000, str(big)), ("own", "async", 2000, 7), ("own", "async", 8000, 7)])
        self.assertEqual(self.skipped(), {"unmatched_end": 1, "unclosed_begin": 1})

    def test_shuffled_traces_agree_with_a_model(self):
        dice = random.Random(SEED)
        events = [event(dice.choice("BBEEX"), dice.choice(("a", "b", "c", "", None)),
                        str(Decimal(dice.randrange(-3000, 30000)) / 10000),
                        dur=str(Decimal(dice.randrange(-50, 5000)) / 10000),
                        tid=dice.choice((1, "1", 2, None))) for _ in range(6000 * SOAK)]
        self.load(events, "--period", "500ns")
        found = self.events("name, duration_ns", "type = 'span'")
        self.assertEqual(collections.Counter(found), collections.Counter(model(events)))
        self.assertEqual(self.sql("SELECT sum(count), sum(total_ns) FROM ops"),
                         [(len(found), sum(duration for _, duration in found))])
        self.hindstat("check")


def model(events):
    def ns(text):
        return int((Decimal(text) * 1000).quantize(1, ROUND_HALF_UP))

    begun = collections.defaultdict(list)
    for each in sorted(events, key=lambda each: Decimal(each["ts"])):
        name, stack = each.get("name", ""), begun[str(each["tid"])]
        if each["ph"] == "X" and Decimal(each["dur"]) >= 0:
            yield name, ns(each["dur"])
        elif each["ph"] == "B":
            stack.insert(0, (name, ns(each["ts"])))
        elif each["ph"] == "E" and (match := next((b for b in stack if name in ("", b[0])), None)):
            stack.remove(match)
            yield match[0], ns(each["ts"]) - match[1]


class OtherEvents(ImportCase):
    def test_counters_become_gauges_of_their_process(self):
        self.load([event("C", "heap", 0, args={"used": 1, "free": "2.5", "state": "full"}),
                   event("C", "heap", 30, args={"used": 5}), event("C", "q", 1, args={"value": 3}),
                   event("C", "q", 1, pid=2, id="rx", args={"value": 4}), span("end", 0, 40)])
        self.assertEqual(self.sql("SELECT name, labels, last, mean FROM gauges ORDER BY 1, 3"), [
            ("heap.free", '{"process":"1"}', 2.5, 2.5), ("heap.used", '{"process":"1"}', 5, 2),
            ("q", '{"process":"1"}', 3, 3), ("q", '{"id":"rx","process":"2"}', 4, 4)])
        self.assertEqual(self.skipped(), {"no_value": 1})

    def test_instants_flows_and_the_names_of_tracks_are_kept(self):
        self.load([event("i", "gc", 1, s="g", args={"n": 1}), event("s", "hop", 2, id=5, cat="q"),
                   event("t", "hop", 3, id=5, cat="q"), event("f", "hop", 4, id=5, cat="q", tid=2),
                   event("s", "Launch77", 5, cat="Launch", id="77"),
                   event("N", "object", 6), event("P", "sample", 6), 7, {"ph": "XX"}, {},
                   meta("process_name", 1, name="server"), meta("thread_name", 1, 2, name="io")])
        self.assertEqual(self.events("type, name, id, category, args, process, tid"), [
            ("instant", "gc", None, None, '{"n":1}', "server", 1),
            ("flow_start", "hop", 5, "q", None, "server", 1),
            ("flow_step", "hop", 5, "q", None, "server", 1),
            ("flow_end", "hop", 5, "q", None, "server", 2),
            ("flow_start", "Launch", 77, "Launch", None, "server", 1)])
        self.assertEqual(self.events("track", "tid = 2"), [("io",)])
        self.assertEqual(self.skipped(), {"object": 1, "sample": 1, "unknown_phase": 2})

    def test_a_flow_may_be_written_on_its_spans(self):
        self.load([span("post", 1, 1, bind_id="0xa", flow_out=True),
                   span("run", 5, 1, bind_id="0xa", flow_in=True, tid=2)])
        self.assertEqual(self.events("type, id, ts_ns, tid", "type != 'span'"),
                         [("flow_start", "0xa", 1000, 1), ("flow_end", "0xa", 5000, 2)])

    def test_spans_with_no_good_time_are_counted(self):
        self.load('''[{"ph":"X","ts":1,"dur":2},{"ph":"X","ts":1},{"ph":"X","ts":1,"dur":inf},
            {"ph":"X","ts":1,"dur":true},{"ph":"X","ts":1,"dur":-0.0001},{"ph":"X","dur":1},
            {"ph":"B","ts":"soon"},{"ph":"X","ts":1,"dur":1e999999999999}]''')
        self.assertEqual(self.spans(), [("", 1000, 2000)])
        self.assertEqual(self.skipped(), {"no_duration": 3, "negative_duration": 1, "no_time": 2,
                                          "out_of_range": 1})


class Kinds(ImportCase):
    def kinds(self):
        return self.events("kind, device, stream, correlation")

    def test_pytorchs_categories(self):
        args = {"device": 1, "stream": 7, "correlation": 40}
        self.load({"traceEvents": [
            span("a", 1, 1, cat="cpu_op", args=args),
            span("b", 2, 1, cat="cuda_runtime", args={"correlation": 40}),
            span("ncclKernel", 3, 1, cat="kernel", args=args),
            span("d", 4, 1, cat="gpu_memset", args={**args, "correlation": 0}),
            span("e", 5, 1, cat="user_annotation")], "distributedInfo": {"rank": 3},
            "host_name": "gpu7"})
        self.assertEqual(self.kinds(), [
            ("span", None, None, None), ("api", None, None, 40), ("kernel", 1, 7, 40),
            ("memcpy", 1, 7, None), ("marker", None, None, None)])
        self.assertEqual(self.sql("SELECT node, pid, labels FROM runs"),
                         [("gpu7", 1, '{"rank":"3"}')])

    def test_ascends_processes_and_task_types_with_their_metadata_anywhere(self):
        def task(ts, kind):
            return span("t", ts, 1, pid=8, args={"Task Type": kind, "Stream Id": 3,
                                                 "connection_id": 9})

        names = [meta("process_name", 5, name="CANN"), meta("process_name", 6, name="HCCL")]
        labels = [meta("process_labels", pid, labels="NPU 2") for pid in (6, 8)]
        spans = [span("Node@launch", 1, 1, pid=5, args={"connection_id": 9}),
                 task(2, "AI_VECTOR_CORE"), task(3, "MEMCPY_ASYNC"), task(4, "EVENT_WAIT"),
                 span("hcom_allReduce_", 5, 1, pid=6), span("Notify_Wait", 6, 1, pid=6)]
        for number, parts in enumerate(itertools.permutations((names, labels, spans))):
            self.env["HINDSTAT_DB"] = str(self.folder / f"order{number}.db")
            self.load(sum(parts, []))
            self.assertEqual(self.kinds(), [
                ("api", None, None, 9), ("kernel", 2, 3, 9), ("memcpy", 2, 3, 9),
                ("span", None, None, None), ("comm", 2, None, None), ("span", None, None, None)])

    def test_what_our_own_export_adds_is_read_back(self):
        self.load([span("a", 1, 1, cat="kernel", hst_kind="comm", hst_outcome="timeout",
                        hst_id="12", hst_labels={"peer": "b"}),
                   event("b", "c", 2, id=1, hst_kind="marker", hst_outcome="fail", hst_id="13"),
                   event("e", "c", 3, id=1)])
        self.assertEqual(self.events("kind, outcome, id, labels"),
                         [("comm", "timeout", 12, '{"peer":"b"}'), ("marker", "fail", 13, "{}")])


class Texts(ImportCase):
    def test_broken_text_is_mended_as_python_decodes_it(self):
        names = [b"\xff", b"\xe2\x82", b"\xe2\x82z", b"\xed\xa0\x80", b"\xf4\x90\x80\x80",
                 b"\xc0\xaf", b"\xf0\x9f\x98", "größe 😀".encode(), b"a\x01\tb"]
        self.load(b"[" + b",".join(b'{"ph":"X","ts":%d,"dur":1,"name":"%s"}' % (i, name)
                                   for i, name in enumerate(names)) + b"]")
        self.assertEqual(self.events("name"), [(n.decode(errors="replace"),) for n in names])

    def test_escapes(self):
        self.load(r'''[{"ph":"X","\u0074s":1,"dur":1,"name":"\ud83d\ude00\n\"\/\u00e9"},
            {"ph":"X","ts":2,"dur":1,"name":"C:\dir\u12"},{"ph":"X","ts":3,"dur":1,"name":7},
            {"ph":"X","ts":4,"dur":1,"name":"a\u0000\ud83dz"}]''')
        self.assertEqual(self.events("name"),
                         [('😀\n"/é',), (r"C:\dir\u12",), ("7",), ("a\ufffd?z",)])

    def test_args_become_strict_json(self):
        self.load(b'[{"ph":"X","ts":1,"dur":1,"args": {\r\n"a" : [inf, -NaN, -Infinity, null, 1e3],'
                  b'"inf": "x\ty \\d \xff\\"", "id": 18446744073709551617 }}]')
        self.assertEqual(json.loads(self.events("args")[0][0]), {
            "a": [None, None, None, None, 1000], "inf": 'x\ty \\d \ufffd"', "id": 2**64 + 1})

    def test_args_over_the_limit_are_dropped_and_their_span_kept(self):
        self.cap(mib=512, seconds=20)
        self.load([span("a", 1, 1, args={"image": "x" * 2**20})])
        self.assertEqual(self.events("name, args"), [("a", None)])
        self.assertEqual(self.skipped(), {"long_args": 1})
