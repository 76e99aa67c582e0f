"""Rollback on seeded random histories. The model keeps the calls, and strikes out later ones."""

import collections
import dataclasses
import itertools
import json
import random

import tally
from support import SANITIZER, SEED, SOAK, pick
from tracing import GHZ, NO_TASK, ZERO_NS, TracerCase

COUNTS = ("push", "pop", "hit", "miss", "size")
TRACKS = 3


@dataclasses.dataclass(eq=False)
class Call:
    what: str
    tick: int  # A rollback to before it strikes the call out.
    track: int = 0
    name: str = ""
    start: int = 0
    number: int = None  # A task, or items.
    hint: str = None
    event_id: int = 0
    spans: tuple = ()  # Of a flow.


class History:
    def __init__(self, case, host, seed, frequency, period_ticks):
        self.case, self.host, self.frequency = case, host, frequency
        self.random = random.Random(seed)
        period_ns = max(1, period_ticks * GHZ // frequency)
        self.tracer = host.tracer("sim", frequency, period_ns, ZERO_NS)
        process = host.add_process(self.tracer, "chip", 0)
        self.handles = {track: host.add_track(process, f"t{track}", None, track)
                        for track in range(1, TRACKS + 1)}
        self.clocks = dict.fromkeys(self.handles, 0)
        self.calls, self.undone_spans = [], []

    def ns(self, tick):
        return ZERO_NS + tick * GHZ // self.frequency

    def spans(self):
        return [call for call in self.calls if call.what in ("begin", "whole")]

    def depth(self, track):
        return sum({"begin": 1, "end": -1}.get(call.what, 0) for call in self.calls
                   if call.track == track)

    def add_event(self):
        choose, host = self.random.choice, self.host
        track = choose(list(self.handles))
        handle = self.handles[track]
        self.clocks[track] += choose((0, 0, 1, 1, 2, 7, 30))
        now = self.clocks[track]
        call = Call(choose(("begin", "end", "whole", "instant", choose(COUNTS))), now, track,
                    choose("abc"), now)
        if call.what == "end":
            result = host.track_end(handle, now)
            self.case.assertEqual(result < 0, self.depth(track) == 0)
            if result < 0:
                return
        elif call.what in COUNTS:
            call.number = self.random.randrange(9)
            result = host.track_count(handle, call.name, now, COUNTS.index(call.what), call.number)
        else:
            call.hint = choose((None, f'a "hint", {len(self.calls)}'))
            attributes = ("hint", call.hint) if call.hint else ()
            result = (host.track_instant(handle, call.name, now, *attributes)
                      if call.what == "instant" else self.add_span(call, attributes))
        self.case.assertGreaterEqual(result, 0, host.error())
        self.calls.append(call)

    def add_span(self, call, attributes):
        call.number = self.random.choice((None, self.random.randrange(12)))
        rest = (NO_TASK if call.number is None else call.number, *attributes)
        handle = self.handles[call.track]
        if call.what == "begin":
            call.event_id = self.host.track_begin(handle, call.name, call.start, *rest)
        else:
            call.start = max(0, call.start + self.random.randrange(-50, 20))
            call.tick = call.start + self.random.choice((0, 1, 5, 40, 300))
            call.event_id = self.host.track_span(handle, call.name, call.start, call.tick, *rest)
        return call.event_id

    def add_flow(self):
        spans = self.spans()
        if spans and self.random.random() < 0.5:
            pair = self.random.choices(spans + self.undone_spans[-5:], k=2)
            result = self.host.flow(self.tracer, "f", *(span.event_id for span in pair))
        else:
            tasks = self.random.choices(range(12), k=2)
            pair = [{span.number: span for span in spans}.get(task) for task in tasks]
            result = self.host.flow_tasks(self.tracer, "f", *tasks)
        is_right = all(span in spans for span in pair) and pair[0].start <= pair[1].start
        self.case.assertEqual(result == 0, is_right, self.host.error())
        if is_right:
            self.calls.append(Call("flow", 0, spans=tuple(pair)))

    def roll_back(self, ask=None):
        """Mostly to the very tick of some call, or one beside it."""
        near = self.random.choice(self.calls[-self.random.choice((8, 60, 9999)):] or [Call("", 0)])
        tick = max(0, (near.tick or self.clocks[1]) + self.random.choice((-1, 0, 0, 1)))
        if ask:
            ask(tick)
        else:
            self.host.must(self.host.rollback(self.tracer, tick))
        self.undone_spans += [span for span in self.spans() if span.tick > tick]
        self.calls = [call for call in self.calls
                      if all(part.tick <= tick for part in (call, *call.spans))]
        self.clocks = {track: min(now, tick) for track, now in self.clocks.items()}

    def flush(self):
        self.host.must(self.host.tracer_flush(self.tracer))

    def play(self, steps):
        for step in self.random.choices((self.add_event, self.add_flow, self.flush, self.roll_back),
                                        (80, 14, 2, 1.5), k=steps):
            step()

    def expected(self):
        """Events as (type, track, name, start, end, depth, number, hint), and flows."""
        events, flows = [], []
        stacks = collections.defaultdict(list)

        def add(kind, call, end, depth=None):
            events.append((kind, call.track, call.name, self.ns(call.start), end, depth,
                           call.number, call.hint))

        for call in self.calls:
            stack = stacks[call.track]
            if call.what == "begin":
                stack.append(call)
            elif call.what == "end":
                add("span", stack.pop(), self.ns(call.tick), len(stack))
            elif call.what == "whole":
                add("span", call, self.ns(call.tick))
            elif call.what == "flow":
                flows.append(tuple((span.track, self.ns(span.start)) for span in call.spans))
            else:
                add(call.what, call, None)
        for stack in stacks.values():
            for depth, call in enumerate(stack):
                add("unfinished", call, None, depth)
        return events, flows


class Rollback(TracerCase):
    def setUp(self):
        super().setUp()
        self.db = self.live / "test.db"  # In memory, where there is such a place.
        self.env["HINDSTAT_DB"] = str(self.db)
        self.lives = itertools.count()

    def assert_store_agrees(self, history):
        run = self.value("SELECT id FROM run_rows ORDER BY key DESC")
        events, flows = history.expected()
        rows = self.query("SELECT type, tid, name, ts_ns, ts_ns + duration_ns, depth,"
                          " coalesce(id, CAST(value AS INT)), args ->> 'hint'"
                          f" FROM trace_events WHERE run = '{run}'")
        ends = {kind: {row[6]: (row[1], row[3]) for row in rows if row[0] == kind}
                for kind in ("flow_start", "flow_end")}
        self.assertEqual(ends["flow_start"].keys(), ends["flow_end"].keys())
        self.assertCountEqual([(start, ends["flow_end"][flow])
                               for flow, start in ends["flow_start"].items()], flows)
        self.assertCountEqual([row for row in rows if row[0] not in ends], events)
        self.assertEqual(len(rows), len(events) + 2 * len(flows))
        self.assert_series_agree(run, events, flows)

    def assert_series_agree(self, run, events, flows):
        durations, sizes = collections.defaultdict(list), collections.defaultdict(list)
        totals = collections.Counter({("f", "flow"): len(flows)})
        for kind, _, name, start, end, _, number, _ in events:
            if kind == "span":
                durations[name].append(end - start)
            elif kind == "size":
                sizes[name].append(number)
            elif kind != "unfinished":
                totals[name, kind] += 1 if kind == "instant" else number
        self.assertCountEqual(
            self.sql("SELECT name, sum(count), sum(total_ns), min(min_ns), max(max_ns) FROM ops"
                     " WHERE run = ? GROUP BY name", run),
            [(name, len(ns), sum(ns), min(ns), max(ns)) for name, ns in durations.items()])
        self.assertCountEqual(
            self.sql("SELECT name, min(min), max(max) FROM gauges WHERE run = ? GROUP BY 1", run),
            [(name, min(each), max(each)) for name, each in sizes.items()])
        counters = self.sql("SELECT name, labels, sum(delta), max(total) FROM counters"
                            " WHERE run = ? AND name NOT LIKE 'hindstat.%' GROUP BY 1, 2", run)
        self.assertEqual({(name, json.loads(labels)["event"]): (deltas, total)
                          for name, labels, deltas, total in counters},
                         {key: (total, total) for key, total in totals.items() if total})

    def finish(self, history):
        history.host.must(history.host.tracer_close(history.tracer))
        self.assert_store_agrees(history)

    def test_random_histories_agree_with_the_model(self):
        host = self.host()
        frequencies = (GHZ, 1_800_000_000, 10**12, 50_000_000, 3)
        for number in range(15 * SOAK):
            seed = SEED * 100_000 + number
            with self.subTest(seed=seed):
                history = History(self, host, seed, frequencies[number % 5],
                                  (3, 100, 10**6)[number % 3])
                history.play(600)
                self.finish(history)
        self.hindstat("check")

    def test_a_rollback_that_the_store_refuses_is_done_later(self):
        plan, faulty = tally.Case.faults(self)
        host = self.host(**faulty)
        history = History(self, host, SEED, 1_800_000_000, 100)
        failures = []

        def ask(tick):
            failures.append(host.rollback(history.tracer, tick) < 0)

        for nth in range(1, 60, 7 if SANITIZER else 3):
            for _ in range(80):
                history.add_event()
            history.flush()
            plan.arm(tally.WRITE, tally.KEEP_FAILING, nth)
            history.roll_back(ask)
            if nth % 2:
                history.roll_back(ask)
            plan.heal()
            history.flush()
        self.finish(history)
        self.assertGreater(sum(failures), 3)
        self.hindstat("check")

    def test_out_of_memory_in_a_rollback_is_made_good_or_leaves_a_sound_store(self):
        plan, faulty = tally.Case.faults(self)
        host = self.host(**faulty)
        outcomes = collections.Counter()
        for _ in plan.sweep(tally.MEMORY, tally.FAIL_ONCE, least=15, stride=1 if SANITIZER else 4):
            plan.heal()
            history = History(self, host, 1, GHZ, 100)
            for _ in range(4):  # So that the rollback has several blocks to read.
                for _ in range(30):
                    history.add_event()
                history.flush()
            plan.kinds = tally.MEMORY
            history.roll_back(lambda tick: host.rollback(history.tracer, tick))
            plan.heal()
            result = host.tracer_close(history.tracer)
            outcomes[result] += 1
            if result == 0:
                self.assert_store_agrees(history)
        self.assertEqual(outcomes.keys(), {0, tally.ENOMEM})
        self.assertEqual(pick(self.report("runs"), "state").count(("died",)),
                         outcomes[tally.ENOMEM])
        self.hindstat("check")

    def test_later_periods_go_and_a_level_is_carried_on(self):
        host = self.host()
        tracer, track = self.open_tracer(host, period_ns=100)
        host.track_count(track, "q", 50, COUNTS.index("size"), 4)
        host.track_span(track, "kept", 110, 120, NO_TASK)
        host.track_count(track, "q", 160, COUNTS.index("size"), 9)
        host.track_span(track, "undone", 300, 390, NO_TASK)
        host.tracer_flush(tracer)
        host.must(host.rollback(tracer, 150))
        self.assertEqual(self.sql("SELECT period, end_ns - ?, max FROM gauges", ZERO_NS),
                         [(1, 100, 4), (2, 150, 4)])
        self.assertEqual(self.sql("SELECT period, name FROM ops"), [(2, "kept")])
        self.assertEqual(self.value("SELECT end_ns FROM runs"), ZERO_NS + 150)

    def test_a_rollback_across_batches_keeps_every_flow_whole(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        self.assertEqual(host.chain(tracer, track, 0, 150_000), 150_000)
        self.assertGreater(self.calls("link"), 60_000)
        host.must(host.rollback(tracer, 60_000 * 10 + 6))  # Inside the span of task 60,000.
        self.assertLess(host.flow_tasks(tracer, "next", 59_999, 60_000), 0)
        host.must(host.tracer_close(tracer))
        self.assertEqual(self.calls("link"), 60_000)
        found = self.query("SELECT type, count(*), max(ts_ns) FROM trace_events GROUP BY 1")
        self.assertEqual(found,
                         [("flow_end", 59_999, ZERO_NS + 599_990),
                          ("flow_start", 59_999, ZERO_NS + 599_980),
                          ("span", 60_000, ZERO_NS + 599_990)])
