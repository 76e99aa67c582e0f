"""Counters, gauges and the life of handles."""

import json

from host import FAIL, MOST, OK, HostCase
from support import SANITIZER, wait_until

SERIES_LIMIT = 65534


class Counters(HostCase):
    def rows(self, name="c"):
        return self.sql("SELECT period, generation, delta, total FROM counters WHERE name = ?"
                        " ORDER BY start_ns", name)

    def test_a_period_stores_its_delta_and_the_total_and_a_quiet_one_no_row(self):
        host = self.recording_host()
        counter = host.counter("c")
        host.add(counter, 3)
        host.on(0, "add_by_symbol", counter, 4)
        host.flush()
        host.flush()
        host.add_by_symbol(counter, 10)
        host.finish()
        self.assertEqual(self.rows(), [(1, 0, 7, 7), (3, 0, 10, 17)])

    def test_a_reset_restarts_totals_in_a_new_generation_and_gauges_stay(self):
        host = self.recording_host()
        counter, gauge = host.counter("c"), host.gauge("g")
        host.add(counter, 5)
        host.set(gauge, 2.5)
        host.reset()
        self.assertEqual(host.value(counter), 0)
        host.add(counter, 2)
        host.reset()
        host.reset()
        host.add(counter, 1)
        host.finish()
        self.assertEqual(self.rows(), [(1, 0, 5, 5), (2, 1, 2, 2), (4, 3, 1, 1)])
        self.assertEqual(self.column("SELECT last FROM gauges WHERE name = 'g'"), [2.5] * 4)

    def test_the_value_holds_all_threads_and_periods_and_is_zero_while_off(self):
        host = self.recording_host()
        counter = host.counter("c")
        host.add(counter, 1)
        host.on(0, "add", counter, 20)
        host.end_thread(0)
        host.flush()
        host.on(1, "add", counter, 2**40)
        self.assertEqual(host.value(counter), 2**40 + 21)
        host.stop()
        self.assertEqual(host.value(counter), 0)

    def test_an_observed_total_gives_deltas_and_a_drop_is_a_restart(self):
        host = self.recording_host()
        counter = host.counter("c")
        for totals in ([100], [100], [130, 150], [20], [25, 5, 6]):
            for total in totals:
                host.observe(counter, total)
            host.flush()
        self.assertEqual([row[2] for row in self.rows()], [100, 50, 20, 5 + 5 + 1])

    def test_an_observed_total_is_not_counted_again_after_a_reset_a_restart_or_a_fork(self):
        host = self.recording_host()
        counter = host.counter("c")
        host.observe(counter, 100)
        host.reset()
        host.observe(counter, 101)
        host.stop()
        host.start()
        host.observe(counter, 103)
        host.flush()
        with host.child():
            host.observe(counter, 107)
        host.finish()
        self.assertEqual([row[2] for row in self.rows()], [100, 1, 2, 4])

    def test_large_adds_are_exact_until_they_saturate_which_is_counted(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        counter = host.counter("c")
        host.add(counter, 2**62 + 1)
        host.repeat(5, "add", counter, 2**32 - 1)
        host.flush()
        self.assertEqual(self.losses(), {})
        host.repeat(3, "add", counter, 2**64 - 1)
        host.finish()
        exact = 2**62 + 1 + 5 * (2**32 - 1)
        self.assertEqual(self.rows(), [(1, 0, exact, exact), (2, 0, MOST, MOST)])
        self.assertEqual(self.losses(), {"saturated": 1})


class Gauges(HostCase):
    def rows(self):
        return self.sql("SELECT period, last, min, max FROM gauges WHERE name = 'g' ORDER BY 1")

    def test_extremes_between_snapshots_are_kept_and_the_last_value_carries_on(self):
        host = self.recording_host()
        gauge = host.gauge("g")
        host.flush()
        for value in (5, -1.5, 90, 7):
            host.set(gauge, value)
        host.flush()
        host.flush()
        host.change(gauge, 3)
        host.on(0, "change", gauge, -8)
        host.finish()
        self.assertEqual(self.rows(), [(2, 7, -1.5, 90), (3, 7, 7, 7), (4, 2, 2, 10)])
        self.assertEqual(self.value("SELECT mean FROM gauges WHERE name = 'g' AND period = 3"), 7)

    def test_the_mean_is_over_time_and_not_over_calls(self):
        host = self.recording_host()
        gauge = host.gauge("g")
        host.repeat(100, "set", gauge, 1000)
        host.set(gauge, 0)
        host.hook(0, 100, "tid")
        wait_until(lambda: host.calls_ended(0) >= 4, "the flusher has looked a few times")
        host.finish()
        self.assertLess(self.value("SELECT mean FROM gauges WHERE name = 'g'"), 500)

    def test_a_value_that_is_not_finite_is_counted_and_changes_nothing(self):
        host = self.recording_host()
        gauge = host.gauge("g")
        host.change(gauge, 1e308)
        for command, value in (("set", "nan"), ("set", "-inf"), ("change", "nan"),
                               ("change", 1e308)):
            host.call(command, gauge, value)
        host.finish()
        self.assertEqual(self.rows(), [(1, 1e308, 1e308, 1e308)])
        self.assertEqual(self.losses(), {"bad_value": 4})


class Handles(HostCase):
    def test_labels_in_any_order_name_one_series_and_escapes_are_read(self):
        host = self.recording_host()
        for labels in (r'b=x\,y\=z\\,a="é', r' a = "é , b=x\,y\=z\\', None, ""):
            host.add(host.counter("c", labels), 1)
        host.finish()
        rows = self.sql("SELECT labels, delta FROM counters WHERE name = 'c' ORDER BY 1")
        self.assertEqual([(list(json.loads(labels).items()), delta) for labels, delta in rows],
                         [([("a", '"é'), ("b", "x,y=z\\")], 2), ([], 2)])

    def test_one_name_may_be_a_counter_a_gauge_and_an_op(self):
        host = self.recording_host()
        host.add(host.counter("x"), 1)
        host.set(host.gauge("x"), 2)
        host.record(host.op("x"), 3, OK)
        host.finish()
        self.assertEqual(self.sql("SELECT delta, last, total_ns FROM counters JOIN gauges USING"
                                  " (name) JOIN ops USING (name)"), [(1, 2, 3)])

    def test_a_series_keeps_its_first_description_even_if_it_comes_late(self):
        host = self.host()
        counter, gauge, op = host.counter("x"), host.gauge("x"), host.op("x")
        host.counter_describe(counter, "bytes", "sent")
        host.start()
        host.counter_describe(counter, "bits", "other")
        host.flush()
        host.gauge_describe(gauge, None, "é" * 2000)
        host.op_describe(op, None)
        host.finish()
        self.assertEqual(
            self.sql("SELECT type, unit, help FROM series_names WHERE name = 'x' ORDER BY 1"),
            [("counter", "bytes", "sent"), ("gauge", None, "é" * 1023), ("op", "ns", None)])

    def test_a_series_lasts_until_it_is_released_as_often_as_it_was_got(self):
        host = self.recording_host()
        gauge = host.gauge("g")
        host.gauge("g")
        host.set(gauge, 1)
        host.gauge_release(gauge)
        host.flush()
        host.set(gauge, 2)
        host.gauge_release(gauge)
        host.flush()
        host.finish()
        self.assertEqual(self.sql("SELECT period, last FROM gauges WHERE name = 'g' ORDER BY 1"),
                         [(1, 1), (2, 2)])

    def test_a_released_series_reports_once_more_and_leaves_nothing_to_the_next(self):
        host = self.recording_host()
        for connection in range(1, 6):
            labels = f"connection={connection}"
            counter, op = host.counter("c", labels), host.op("o", labels)
            host.on(0, "add", counter, connection)
            host.add(counter, 2**32)
            host.on(0, "record", op, 1000 // connection, FAIL)
            host.span(op, connection)
            host.counter_release(counter)
            host.op_release(op)
            host.flush()
        host.finish()
        self.assertEqual(
            self.sql("SELECT json_extract(labels, '$.connection') + 0, delta, total FROM counters"
                     " WHERE name = 'c' ORDER BY 1"),
            [(i, 2**32 + i, 2**32 + i) for i in range(1, 6)])
        self.assertEqual(
            self.sql("SELECT json_extract(labels, '$.connection') + 0, calls, max_ns FROM ops"
                     " WHERE outcome = 'fail' ORDER BY 1"),
            [(i, 1, 1000 // i) for i in range(1, 6)])
        self.assertEqual((self.traced(), self.losses()), (5, {}))

    def test_a_name_that_is_got_again_goes_on_within_the_period_and_starts_anew_after_it(self):
        host = self.recording_host()
        for ends_period in (False, True, True):
            counter = host.counter("c")
            host.add(counter, 1)
            host.counter_release(counter)
            if ends_period:
                host.flush()
        self.assertEqual(self.sql("SELECT delta, total FROM counters WHERE name = 'c'"
                                  " ORDER BY period"), [(2, 2), (1, 1)])

    def test_a_null_handle_records_nothing(self):
        host = self.recording_host()
        for command in (("add", 0, 1), ("observe", 0, 1), ("value", 0), ("set", 0, 1),
                        ("record", 0, 1, OK), ("count", 0, OK), ("span", 0, 1), ("op_release", 0),
                        ("async_begin", 0, 0, 1), ("async_end", 0, OK), ("ignore_first", 0, 1),
                        ("counter_describe", 0, "a", "b")):
            self.assertEqual(host.call(*command), 0)
        host.finish()
        self.assertEqual((self.sql("SELECT * FROM ops"), self.losses()), ([], {}))


class Limits(HostCase):
    def test_a_bad_name_says_why_and_records_into_the_overflow_series(self):
        self.cap(mib=512, seconds=20)
        refused = [
            (None, None, "needs a name"),
            ("", None, "needs a name"),
            ("n" * 16385, None, "limit of 16384 bytes"),
            ("bad\udcff", None, "not UTF-8"),
            ("c", "peer", "the labels of c: 'peer' has no value"),
            ("c", "=1", "has no key"),
            ("c", "a=1,a=2", "'a' is given twice"),
            ("c", "node=1", "'node' is a built-in key"),
            ("c", ",".join(f"k{i}=1" for i in range(33)), "limit of 32 pairs"),
            ("c", "k=" + "v" * 4094, "4096 bytes"),
        ]
        host = self.host()
        self.assertEqual(host.error(), "")
        early = host.op("")
        host.start()
        host.record(early, 7, OK)
        for name, labels, reason in refused:
            counter = host.counter(name, labels)
            self.assertIn(reason, host.error())
            host.add(counter, 2)
            host.counter_release(counter)
        host.finish()
        self.assertEqual(self.total("hindstat.overflow"), 2 * len(refused))
        self.assertEqual(self.sql("SELECT name, total_ns FROM ops"), [("hindstat.overflow", 7)])
        self.assertEqual(self.losses(), {"bad_name": len(refused) + 1})

    def test_names_and_labels_at_their_limits_are_stored_whole(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        cases = [("n" * 16384, {"k": '"' * 4093}), ("n'; --", {f"k{i}": "v" for i in range(32)}),
                 ("n" * 16384, {"k": "\x01" * 4093})]
        for name, labels in cases:
            host.add(host.counter(name, ",".join(map("=".join, labels.items()))), 1)
        host.finish()
        rows = self.sql("SELECT name, labels FROM counters WHERE name GLOB 'n*'")
        self.assertCountEqual([(name, json.loads(labels)) for name, labels in rows], cases)

    def test_past_the_series_limit_calls_overflow_until_a_series_is_released(self):
        self.cap(mib=512, seconds=20)
        if SANITIZER == "thread":
            self.skipTest("it is slow there, and has one thread")
        host = self.recording_host()
        first = host.op("first")
        last = host.repeat(SERIES_LIMIT - 1, "op", "o", "i=#")
        self.assertEqual(host.error(), "")
        host.span(last, 1)
        host.count(host.op("too.many"), OK)
        self.assertIn(f"limit of {SERIES_LIMIT} series", host.error())
        host.op_release(first)
        wait_until(lambda: host.call("flush") == 0, "all the names are stored")
        host.count(host.op("fits"), OK)
        host.finish()
        self.assertEqual(self.sql("SELECT name, labels, calls FROM ops ORDER BY 1"),
                         [("fits", "{}", 1), ("hindstat.overflow", "{}", 1),
                          ("o", f'{{"i":"{SERIES_LIMIT - 2}"}}', 1)])
        self.assertEqual((self.traced(), self.losses()), (1, {"series_limit": 1}))
