"""`trend`: its rows and its chart."""

import os
import pty

from hlogs import MS, T0, HistoryCase, line, log, spans
from support import HINDSTAT, pick

HOUR = 3600
DAY = 24 * HOUR


class TrendCase(HistoryCase):
    def values(self, *options):
        return [row["value"] and float(row["value"]) for row in self.report("trend", *options)]

    def add_levels(self, *ms, period=10, **run):
        """One op, with one call of exactly that length in each period."""
        self.add_trace([event for i, each in enumerate(ms) if each is not None
                        for event in spans("serve", i * period // 10, [each])], **run)


class Rows(TrendCase):
    def test_each_statistic_of_an_op(self):
        self.add_trace(spans("serve", 0, [1, 2, 3]) + spans("serve", 0, [6], hst_outcome="fail")
                       + spans("serve", 1, [5, 5]) + spans("serve", 2, [5]))
        for stat, first, second in [("min", MS, 5 * MS), ("max", 6 * MS, 5 * MS),
                                    ("mean", 3 * MS, 5 * MS), ("p100", 6 * MS, 5 * MS),
                                    ("total", 12 * MS, 10 * MS), ("count", 4, 2),
                                    ("rate", 0.4, 0.2), ("failure_ratio", 0.25, 0)]:
            self.assertEqual(self.values("--stat", stat)[:2], [first, second], stat)
        self.assertAlmostEqual(self.values("--stat", "median")[0], 2 * MS, delta=0.01 * 2 * MS)
        self.assertEqual(self.values("--stat", "rate", "--by", "outcome", "--until", f"@{T0 + 20}"),
                         [0.1, 0, 0.3, 0.2])

    def test_a_percentile_is_merged_and_not_averaged(self):
        self.add_run({"serve": [{10: 990}, {100: 10}]})
        self.assertEqual(self.values("--stat", "p99,p99.1", "--every", "1m"), [10, 100])

    def test_each_type_of_series_has_its_own_statistic(self):
        self.add_trace([{"ph": "C", "name": "depth", "pid": 1, "ts": ts * 10**6, "args": {"v": v}}
                        for ts, v in [(0, 2), (5, 6), (10, 1), (20, 1)]]
                       + [{"ph": "i", "name": "tick", "pid": 1, "ts": i} for i in range(5)])
        rows = self.report("trend", "*", "--until", f"@{T0 + 20}")
        self.assertEqual(pick(rows, "stat", "value"),
                         [("mean", "4"), ("rate", "0.5"), ("mean", "1"), ("rate", "0")])
        self.assertEqual(self.values("depth*", "--stat", "last,min")[:2], [6, 2])
        self.assertEqual(self.values("tick", "--stat", "delta")[:2], [5, 0])

    def test_a_pmu_event_that_was_not_counted_is_a_gap(self):
        self.add_text("2.000000000,700,,page-faults,5,100.00,,\n"
                      "4.000000000,<not counted>,,page-faults,0,0.00,,\n"
                      "6.000000000,300,,page-faults,5,100.00,,\n")
        self.assertEqual(self.values("--stat", "count", "--every", "2s"), [700, "", 300])
        self.assertEqual(self.values("page-faults", "--every", "2s"), [350, "", 150])

    def test_a_gap_is_missing_and_an_idle_period_is_zero_calls(self):
        self.add_run({"serve": [[7], [], None, [9]]})
        self.assertEqual(self.values(), [7, "", "", 9])
        self.assertEqual(self.values("--stat", "count"), [1, 0, "", 1])

    def test_a_period_that_spans_buckets_leaves_no_gap_in_them(self):
        self.add_text(log([line(0, [1], length=9.998), line(9.998, [1], length=10.004),
                           line(20.002, [7, 7], length=30.1), line(70, [9], length=10)]))
        self.assertEqual(self.values("--every", "10s"), [1, 1, 7, 7, 7, "", "", 9])
        self.assertEqual(self.values("--every", "10s", "--stat", "count"),
                         [2, 0, 2, 0, 0, "", "", 1])
        self.assertNotIn("no data", self.hindstat("trend", "--until", f"@{T0 + 50}").stdout)

    def test_a_gauge_holds_through_the_buckets_of_its_period(self):
        self.add_trace([{"ph": "C", "name": "depth", "pid": 1, "ts": ts * 10**6, "args": {"v": v}}
                        for ts, v in [(0, 2), (10, 6), (12, 6)]])
        self.assertEqual(self.values("depth*", "--every", "5s"), [2, 2, 6])

    def test_days_and_weeks_follow_the_local_clock(self):
        # In Berlin, March 29 has 23 hours and October 25 has 25.
        for start in (T0 + 27 * DAY - HOUR, T0 + 237 * DAY - 2 * HOUR):
            self.add_run({"serve": [[1]] * 71}, start=start, period=HOUR)
        rows = self.report("trend", "--stat", "count", "--every", "1d", "--tz", "Europe/Berlin")
        self.assertEqual(len(rows), 213)
        self.assertEqual([(row["time"][5:13], row["value"]) for row in rows if row["value"]],
                         [("03-27T23", "24"), ("03-28T23", "23"), ("03-29T22", "24"),
                          ("10-23T22", "24"), ("10-24T22", "25"), ("10-25T23", "22")])
        rows = self.report("trend", "--stat", "count", "--every", "1w", "--tz", "Europe/Berlin")
        self.assertEqual([(row["time"][5:13], row["value"]) for row in rows[:3]],
                         [("03-22T23", "47"), ("03-29T22", "24"), ("04-05T22", "")])

    def test_a_rolling_release_is_marked_once_and_so_is_its_rollback(self):
        for node, switch in (("a", 2), ("b", 4)):
            self.add_run({"serve": [[1]] * switch}, node, release=1, rank=node)
            self.add_run({"serve": [[1]] * (8 - switch)}, node, T0 + 10 * switch, release=2,
                         rank=node)
        self.add_run({"serve": [[1]] * 2}, "a", T0 + 80, release=1, rank="c", job="x")
        self.add_run({"other": [[1]]}, "c", T0 + 50, release=3)

        def marks(*options):
            rows = self.report("trend", "serve", *options)
            return [(row["time"][14:19], row["mark"]) for row in rows if row["mark"]]
        self.assertEqual(marks(), [("00:20", "release=2"), ("01:20", "job=x,release=1")])
        self.assertEqual(marks("--mark", "job"), [("01:20", "job=x")])
        self.assertEqual(marks("--where", "node=b"), [("00:40", "release=2")])
        self.assertEqual(marks("--since", f"@{T0 + 20}", "--until", f"@{T0 + 80}"), [])

    def test_buckets_fit_the_data(self):
        self.add_run({"serve": [[1]] * 600})
        self.assertEqual(self.values("--stat", "count"), [12] * 50)
        self.assertEqual(self.values("--stat", "count", "--until", f"@{T0 + 30}"), [1] * 3)
        self.assertIn("longer than the buckets", self.hindstat("trend", "--every", "1s").stderr)
        self.assertIn("limit of 100000", self.hindstat("trend", "--every", "1ms", status=2).stderr)

    def test_nothing_to_show_is_no_data(self):
        self.add_run({"serve": [[1]], "idle": [[]]})
        self.assertIn("did you mean 'serve'", self.hindstat("trend", "serv", status=3).stderr)
        self.assertIn("names an op",
                      self.hindstat("trend", "serve", "--stat", "last", status=3).stderr)
        self.assertEqual(self.report("trend", "idle", status=3), [])
        self.assertIn("left out", self.hindstat("trend").stderr)
        self.assertIn("'mean'", self.hindstat("trend", "--stat", "maen", status=2).stderr)
        self.assertIn("p0 to p100", self.hindstat("trend", "--stat", "p999", status=2).stderr)


class Chart(TrendCase):
    def chart(self, *options, columns=40):
        return self.hindstat("trend", *options, env={"COLUMNS": str(columns)}).stdout.splitlines()

    def test_bars_gaps_marks_and_axes(self):
        self.add_levels(1, 2.5, 4, 4, 4, release="a")
        self.add_levels(8, 0, 7.25, 3, 3, 3, start=T0 + 70, release="b")
        self.assertEqual(self.chart(), [
            "serve p99   last 3.00 ms, low 0 ns, high 8.00 ms (00:01:10)",
            "                       ╭ release=b",
            "   8 ms ┤              ██  ▂▂",
            "        │              ██  ██",
            "   6 ms ┤              ██  ██",
            "        │              ██  ██",
            "   4 ms ┤    ██████    ██  ██",
            "        │  ▄▄██████    ██  ████████",
            "   2 ms ┤  ████████    ██  ████████",
            "        │██████████    ██  ████████",
            "      0 └┬─────────····──────────┬─",
            "         Mar 1       00:01       00:02",
            "         each bar is 10s; ··· has no data"])

    def test_a_narrow_chart_keeps_a_spike(self):
        self.add_levels(*[1] * 150, 8, *[1] * 149)
        lines = self.chart("--every", "10s")
        self.assertEqual(lines[1], "   8 ms ┤" + " " * 15 + "█")
        self.assertIn("the highest of 10 buckets", lines[-1])

    def test_groups_of_one_series_share_a_scale(self):
        for i in range(1, 13):
            self.add_levels(i, i, node=f"n{i}")
        lines = self.chart("--by", "node")
        titles = [i for i, text in enumerate(lines) if text.startswith("serve")]
        self.assertEqual([lines[i].split()[2] for i in titles],
                         [f"node=n{i}" for i in range(1, 13)])
        self.assertEqual({lines[i + 1][:7] for i in titles}, {"  12 ms"})

    def test_a_level_far_from_zero_or_below_it_shows_its_shape(self):
        for name, levels in (("high", (1000, 1004, 1008, 1008)), ("signed", (-3, 0, 1, 1))):
            self.add_trace([{"ph": "C", "name": name, "pid": 1, "ts": i * 10**7, "args": {"v": v}}
                            for i, v in enumerate(levels)])
        for name, labels in (("high*", "1.009k 1.0065k 1.004k 1.0015k 0.999k"),
                             ("signed*", "1 0 -1 -2 -3")):
            self.assertEqual([text.split()[0] for text in self.chart(name)[1:10:2]], labels.split())

    def test_names_cannot_steer_the_terminal_and_colours_need_one(self):
        self.add_trace(spans("a\x1b[2Jb", 0, [1]))
        self.assertTrue(self.chart()[0].startswith("a\\x1b[2Jb p99"))
        for env, is_coloured in (({"TERM": "xterm"}, True),
                                 ({"TERM": "xterm", "NO_COLOR": "1"}, False)):
            ours, theirs = pty.openpty()
            self.run_program(HINDSTAT, "trend", stdout=theirs, env=env)
            os.close(theirs)
            self.assertEqual(b"\x1b[" in os.read(ours, 4096), is_coloured)
            os.close(ours)

    def test_a_long_name_keeps_its_ends(self):
        self.add_trace(spans("a" + "核" * 999 + "z", 0, [1]))
        self.assertEqual(self.chart()[0].split()[0], f"a{'核' * 19}…{'核' * 9}z")

    def test_a_table_is_there_for_the_asking(self):
        self.add_levels(1, 3, 2)
        self.assertEqual([text.split()[4] for text in self.chart("--sort=time", columns=80)[1:]],
                         ["1.00", "3.00", "2.00"])
        self.assertIn("3.00 ms", self.chart("--sort", "-value", "--limit", "1", columns=80)[1])
