"""Ops: outcomes, the slowest calls, and the settings that act on a count of calls."""

import random

from host import EMPTY, FAIL, FULL, MOST, OK, TIMEOUT, HostCase
from support import SEED


class Ops(HostCase):
    def rows(self):
        return self.sql("SELECT outcome, calls, count, total_ns, min_ns, max_ns FROM ops"
                        " ORDER BY period, outcome")

    def slowest(self):
        rows = self.sql("SELECT slow1_ns, slow1_id, slow2_ns, slow2_id, slow3_ns, slow3_id"
                        " FROM op_rows WHERE tier = 0 ORDER BY slice, outcome")
        return [[call for call in zip(row[::2], row[1::2]) if call[0] is not None] for row in rows]

    def test_each_outcome_has_its_own_figures_and_untimed_calls_have_none(self):
        host = self.recording_host()
        op = host.op("o")
        for ns, outcome in ((10, OK), (0, OK), (999, OK), (5, TIMEOUT), (70, FULL)):
            host.record(op, ns, outcome)
        host.repeat(3, "count", op, OK)
        host.repeat(2, "count", op, EMPTY)
        host.record(op, 8, 99)
        host.count(op, -1)
        host.finish()
        self.assertEqual(self.rows(), [
            ("empty", 2, 0, None, None, None), ("fail", 2, 1, 8, 8, 8), ("full", 1, 1, 70, 70, 70),
            ("ok", 6, 3, 1009, 0, 999), ("timeout", 1, 1, 5, 5, 5)])

    def test_a_period_has_its_own_three_slowest_calls_from_all_threads(self):
        host = self.recording_host()
        op = host.op("o")
        shuffler = random.Random(SEED)
        expected = []
        for most_ns in (10**9, 10**6, 10**3, 10**7):
            calls = [(ns, shuffler.getrandbits(63)) for ns in shuffler.sample(range(most_ns), 60)]
            for ns, call_id in calls:
                host.on(shuffler.randrange(3), "record", op, ns, OK, call_id)
            host.flush()
            expected.append(sorted(calls, reverse=True)[:3])
        self.assertEqual(self.slowest(), expected)
        self.assertEqual(self.sql(
            "SELECT count(*) FROM op_rows JOIN slices USING (tier)"
            " WHERE tier = 0 AND key = slice AND slow1_at BETWEEN -1e6 AND duration_ns + 1e6"),
            [(4,)])

    def test_falling_durations_keep_their_order_and_an_id_may_be_zero_or_missing(self):
        host = self.recording_host()
        op = host.op("o")
        host.record(op, 10, OK, 0)
        host.record(op, 9, OK)
        host.record(op, 8, OK, 2**64 - 1)
        host.record(op, 7, OK, 5)
        host.finish()
        self.assertEqual(self.slowest(), [[(10, 0), (9, None), (8, -1)]])

    def test_counts_pass_16_bits_and_sums_32_bits_in_every_period(self):
        host = self.recording_host()
        op = host.op("o")
        for calls in (140000, 65535, 65536):
            host.repeat(calls, "record", op, 100000, OK)
            host.flush()
        self.assertEqual(self.rows(), [("ok", n, n, n * 100000, 100000, 100000)
                                       for n in (140000, 65535, 65536)])

    def test_the_quick_and_the_careful_path_fill_the_same_buckets(self):
        edges = sorted({max(2**power + step * 2**max(power - 6, 0) + offset, 0)
                        for power in range(62) for step in (0, 33) for offset in (-1, 0)})
        host = self.recording_host()
        quick, careful = host.op("quick"), host.op("careful")
        for op in (quick, careful):
            host.record(op, 0, OK)
            host.repeat(3, "record", op, 2**62, OK)
        host.end_period_after(careful, 10**9)  # Each call then needs a closer look.
        # Rising, each is among the slowest so far.
        rising = host.op("rising")
        host.record(rising, 0, OK)
        for ns in edges:
            for op in (quick, careful, rising):
                host.repeat(2, "record", op, ns, OK)
        host.repeat(3, "record", rising, 2**62, OK)
        host.finish()
        self.assertEqual(self.sql("SELECT count(*), count FROM ops GROUP BY histogram"),
                         [(3, 4 + 2 * len(edges))])

    def test_a_duration_or_a_sum_past_63_bits_saturates_and_is_counted(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        op = host.op("o")
        host.record(op, 2**64 - 1, FAIL)
        host.repeat(9, "record", op, 2**62, OK)
        host.finish()
        self.assertEqual(self.rows(), [("fail", 1, 1, MOST, MOST, MOST),
                                       ("ok", 9, 9, MOST, 2**62, 2**62)])
        self.assertEqual(self.losses(), {"saturated": 2})


class CountsOfCalls(HostCase):
    def test_the_first_calls_of_each_run_are_left_out_and_counted(self):
        host = self.host()
        op = host.op("o")
        host.ignore_first(op, 4)
        for _ in range(2):
            host.start()
            host.record(op, 10**9, OK)
            host.on(0, "count", op, FAIL)
            host.span(op, 1)
            host.reset()
            host.on(0, "record", op, 10**9, OK)
            host.record(op, 5, OK)
            host.on(0, "record", op, 6, OK)
            host.stop()
        self.assertEqual(self.sql("SELECT calls, total_ns FROM ops"), [(2, 11)] * 2)
        self.assertEqual((self.total("hindstat.ignored_calls"), self.traced()), (8, 0))

    def test_an_ops_own_number_of_ignored_calls_beats_the_setting(self):
        host = self.recording_host(HINDSTAT_IGNORE_FIRST="3")
        plain, own = host.op("plain"), host.op("own")
        host.ignore_first(own, 0)
        for op in (plain, own):
            host.repeat(10, "count", op, OK)
        host.finish()
        self.assertEqual(self.sql("SELECT name, calls FROM ops ORDER BY 1"),
                         [("own", 10), ("plain", 7)])

    def test_a_period_ends_each_time_an_op_has_had_its_calls(self):
        host = self.recording_host()
        op = host.op("o")
        host.repeat(5, "record", op, 1, OK)
        host.flush()
        host.end_period_after(op, 100)
        for period, call in enumerate((("record", op, 1, OK), ("count", op, OK), ("span", op, 1))):
            host.repeat(60, *call)
            host.on(0, "repeat", 40, *call)
            self.wait_for_rows("SELECT 1 FROM ops WHERE period = ?", period + 2)
        host.end_period_after(op, 0)
        host.repeat(250, "count", op, OK)
        host.finish()
        self.assertEqual(self.column("SELECT calls FROM ops ORDER BY period"),
                         [5, 100, 100, 100, 250])

    def test_the_option_ends_periods_for_every_op(self):
        host = self.host()
        host.start(period_calls=10)
        host.repeat(10, "count", host.op("o"), OK)
        self.assertEqual(self.wait_for_rows("SELECT calls FROM ops"), [(10,)])
