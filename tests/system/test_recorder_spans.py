"""Spans: how they nest and cross threads, and which of them the trace keeps."""

import time

from host import FAIL, MS, OK, TIMEOUT, HostCase
from support import pick


class SpanCase(HostCase):
    def events(self, *columns, where="type = 'span'"):
        query = f"SELECT {', '.join(columns)} FROM trace_events WHERE {where} ORDER BY ts_ns, depth"
        return pick(self.report("sql", query), *columns)

    def ids(self):
        return [int(number) for number, in self.events("id")]

    def calls(self):
        return self.sql("SELECT name, outcome, sum(count) FROM ops GROUP BY 1, 2")


class Nesting(SpanCase):
    def test_a_span_has_the_time_that_a_clock_outside_gives(self):
        host = self.recording_host()
        op = host.op("step")
        wall_before, before = time.time_ns(), time.monotonic_ns()
        host.begin(0, op, 2**64 - 1)
        host.sleep(20_000)
        host.end(0, FAIL)
        elapsed = time.monotonic_ns() - before
        host.finish()
        (start, duration, *rest), = self.events("ts_ns", "duration_ns", "tid", "outcome", "id")
        self.assertEqual(rest, [str(host.pid), "fail", str(2**64 - 1)])
        self.assertTrue(0.999 * 20 * MS <= int(duration) <= 1.001 * elapsed, duration)
        self.assertTrue(-2 * MS <= int(start) - wall_before <= elapsed, start)
        self.assertEqual(self.value("SELECT total_ns FROM ops"), int(duration))

    def test_a_scope_ends_with_its_block_however_that_is_left(self):
        host = self.recording_host()
        host.scopes(host.op("outer"), host.op("inner"), 5)
        host.finish()
        self.assertEqual(self.events("name", "depth", "outcome", "id"), [
            ("outer", "0", "ok", "5"), ("inner", "1", "ok", ""), ("inner", "1", "ok", ""),
            ("inner", "1", "timeout", "")])

    def test_spans_deeper_than_the_stack_are_still_counted_and_traced(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        host.repeat(300, "begin", "#", host.op("level"))
        for place in reversed(range(300)):
            host.end(place, OK)
        self.assertEqual(self.report("stuck"), [])
        host.finish()
        self.assertEqual((self.calls(), self.traced()), ([("level", "ok", 300)], 300))

    def test_a_span_that_is_never_ended_goes_with_the_one_around_it(self):
        host = self.recording_host()
        host.begin(0, host.op("outer"))
        host.begin(1, host.op("forgotten"))
        host.end(0, OK)
        self.assertEqual(self.report("stuck"), [])
        host.finish()
        self.assertEqual(self.calls(), [("outer", "ok", 1)])

    def test_spans_that_end_out_of_order_are_both_counted(self):
        host = self.recording_host()
        host.begin(0, host.op("first"), 1)
        host.begin(1, host.op("second"), 2)
        host.end(0, OK)
        host.end(1, TIMEOUT)
        host.finish()
        self.assertEqual(self.events("name", "outcome", "id"),
                         [("first", "ok", "1"), ("second", "timeout", "2")])

    def test_a_span_counts_in_the_period_and_the_run_in_which_it_ends_if_it_began_in_that_run(self):
        host = self.host()
        op = host.op("step")
        host.begin(0, op, 1)
        host.start()
        host.begin(1, op, 2)
        host.begin(2, op, 3)
        host.flush()
        host.end(2, OK)
        host.stop()
        host.start()
        host.end(1, OK)
        host.end(0, OK)
        host.finish()
        self.assertEqual(self.sql("SELECT period, count FROM ops"), [(2, 1)])
        self.assertEqual(self.ids(), [3])


class AcrossThreads(SpanCase):
    def test_async_spans_overlap_and_end_on_any_thread(self):
        host = self.recording_host()
        host.on(0, "repeat", 3, "async_begin", "#", host.op("request"), "10#")
        host.end_thread(0)
        host.on(1, "async_end", 0, FAIL)
        host.async_end(2, OK)
        self.assertEqual(pick(self.report("stuck"), "id"), [("101",)])
        host.async_end(1, OK)
        host.finish()
        self.assertEqual(self.events("id", "outcome"),
                         [("100", "fail"), ("101", "ok"), ("102", "ok")])

    def test_more_async_spans_than_can_be_seen_open_are_all_counted(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        host.repeat(5000, "async_begin", "#", host.op("request"), "#")
        self.assertEqual(len(self.report("stuck")), 4096)
        host.repeat(5000, "async_end", "#", OK)
        self.assertEqual(self.report("stuck"), [])
        host.finish()
        self.assertEqual(self.ids(), list(range(5000)))

    def test_a_thread_that_takes_over_a_ring_does_not_take_its_spans(self):
        host = self.recording_host()
        op = host.op("step")
        expected = []
        for number in range(3):
            host.on(0, "name_thread", f"worker{number}")
            host.on(0, "span", op, number)
            expected.append((str(host.on(0, "tid")), f"worker{number}"))
            host.end_thread(0)
        host.finish()
        self.assertEqual(self.events("tid", "track"), expected)


class WhatIsKept(SpanCase):
    def test_a_ring_that_overflows_keeps_the_latest_and_counts_the_rest(self):
        host = self.recording_host(HINDSTAT_RING_SIZE="4KiB")
        # In a hook, the one thread that drains the rings is busy filling its own.
        host.hook(0, 0, "repeat", 1000, "span", host.op("step"), "#")
        host.flush()
        host.hook_remove(0)
        host.finish()
        kept = self.traced()
        self.assertTrue(120 <= kept <= 4096 // 32, kept)
        self.assertEqual(self.ids(), list(range(1000 - kept, 1000)))
        self.assertEqual(sum(self.losses().values()), 1000 - kept)
        self.assertEqual(self.calls(), [("step", "ok", 1000)])

    def test_with_tracing_off_spans_are_timed_and_seen_open_but_not_kept(self):
        host = self.recording_host(HINDSTAT_TRACE="off")
        host.repeat(10, "span", host.op("step"), "#")
        host.begin(0, host.op("wait"))
        host.trigger("look")
        self.assertEqual(pick(self.report("stuck"), "name"), [("wait",)])
        host.finish()
        self.assertEqual((self.calls(), self.traced(), self.losses()),
                         ([("step", "ok", 10)], 0, {}))


class Incidents(SpanCase):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_TRACE"] = "incidents"

    def test_a_quiet_run_keeps_no_span_and_has_lost_none(self):
        host = self.recording_host(HINDSTAT_RING_SIZE="4KiB")
        host.repeat(1000, "span", host.op("step"), "#")
        host.finish()
        self.assertEqual((self.calls(), self.traced(), self.losses()),
                         ([("step", "ok", 1000)], 0, {}))

    def test_a_trigger_keeps_the_spans_around_it_and_no_others(self):
        host = self.recording_host(HINDSTAT_INCIDENTS_BEFORE="700ms",
                                   HINDSTAT_INCIDENTS_AFTER="700ms")
        op = host.op("step")
        host.span(op, 1)
        host.sleep(750_000)
        host.span(op, 2)
        host.trigger("look")
        host.span(op, 3)
        host.sleep(750_000)
        host.flush()
        host.span(op, 4)
        host.finish()
        self.assertEqual(self.ids(), [2, 3])

    def test_a_slow_call_keeps_what_happened_inside_it(self):
        host = self.recording_host(HINDSTAT_INCIDENTS_SLOWER_THAN="serve*=50ms",
                                   HINDSTAT_INCIDENTS_BEFORE="0s")
        host.begin(0, host.op("serve.get"), 1)
        host.sleep(20_000)
        host.span(host.op("lookup"), 2)
        host.sleep(40_000)
        host.end(0, OK)
        host.finish()
        self.assertEqual(self.ids(), [1, 2])
        self.assertEqual(pick(self.report("incidents"), "cause", "name", "id"),
                         [("slow", "serve.get", "1")])

    def test_a_death_keeps_the_ring(self):
        host = self.recording_host()
        host.repeat(100, "span", host.op("step"), "#")
        host.flush()
        host.process.kill()
        host.process.wait()
        self.assertEqual(self.ids(), list(range(100)))

    def test_each_source_is_limited_by_itself_and_what_is_held_back_is_counted(self):
        host = self.recording_host(HINDSTAT_INCIDENTS_SLOWER_THAN="serve=1s",
                                   HINDSTAT_INCIDENTS_MIN_GAP="1h")
        serve = host.op("serve")
        host.record(serve, 1000 * MS, OK, 99)  # At the limit, and so not past it.
        host.repeat(50, "record", serve, 1000 * MS + 1, OK, "#")
        host.repeat(20, "trigger", "one")
        host.repeat(10, "trigger", "other")
        host.finish()
        self.assertEqual(pick(self.report("incidents"), "name", "id"),
                         [("serve", "0"), ("one", ""), ("other", "")])
        self.assertEqual(self.total("hindstat.suppressed_incidents"), 49 + 19 + 9)
