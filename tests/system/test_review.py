"""`report`: its windows, and the tables that it writes to a folder."""

import csv

import test_reports
from hlogs import MS, T0, HistoryCase, steady
from host import HostCase
from support import pick

DAY = 86400
TOPICS = ("coverage deaths deltas failures improvements incidents latency notes regressions "
          "stragglers").split()


def review(case, *options, **how):
    case.hindstat("report", "-o", "pack/", *options, **how)
    return {topic: list(csv.DictReader((case.folder / "pack" / f"{topic}.csv").read_text()
                                       .splitlines(keepends=True))) for topic in TOPICS}


def windows(pack):
    return {row["window"]: (row["since"][:16], row["until"][:16]) for row in pack["coverage"]}


class TwoWeeks(HistoryCase):
    def add_weeks(self, nodes=4):
        """In the second, serve takes twice as long and encode half. Node n1 always lags."""
        for node in range(nodes):
            def weeks(first, second):
                return [first and steady(first)] * 7 + [second and steady(second)] * 7

            lag = 3 if node == 1 else 1
            ops = {"serve": weeks(10, 20), "encode": weeks(2, 1), "step": weeks(5 * lag, 5 * lag),
                   "gone": weeks(1, None), "added": weeks(None, 1)}
            self.add_run(ops, f"n{node}", period=DAY)


class Weeks(TwoWeeks):
    def test_the_last_seven_days_are_held_against_the_seven_before(self):
        self.add_weeks()
        pack = review(self)
        self.assertEqual(windows(pack), {"this": ("2026-03-08T00:00", "2026-03-15T00:00"),
                                         "previous": ("2026-03-01T00:00", "2026-03-08T00:00")})
        self.assertEqual(pick(pack["latency"], "name", "count", "previous_count", "p99_verdict"), [
            ("serve", "2800", "2800", "regressed"), ("step", "2800", "2800", "unclear"),
            ("added", "2800", "", "too-few"), ("encode", "2800", "2800", "improved"),
            ("gone", "", "2800", "too-few")])
        for column, value in (("p50_ns", 20 * MS), ("previous_p50_ns", 10 * MS),
                              ("p99_ns", 40 * MS), ("p99_change_ratio", 1)):
            self.assertAlmostEqual(float(pack["latency"][0][column]) / value, 1, delta=0.03)
        self.assertEqual(sorted(pick(pack["regressions"], "name", "stat")),
                         [("serve", "p50"), ("serve", "p99")])
        self.assertEqual({row["name"] for row in pack["improvements"]}, {"encode"})
        self.assertEqual(pick(pack["stragglers"], "node", "name", "finding"),
                         [("n1", "step", "slow")])
        self.assertEqual({row["name"] for row in review(self, "s*")["latency"]}, {"serve", "step"})
        self.assertEqual(pick(review(self, "--where", "node=n2")["coverage"], "node"),
                         [("n2",)] * 2)

    def test_a_window_that_is_given_has_one_as_long_before_it(self):
        self.add_run({"serve": [steady(1)] * 40}, period=DAY)
        for options, this, previous in (
                ("--until 2026-03-20", ("13T00", "20T00"), ("06T00", "13T00")),
                ("--since 2026-03-05T12:00 --until 2026-03-08", ("05T12", "08T00"),
                 ("03T00", "05T12")),
                # Berlin's clocks go forward on the 29th.
                ("--since 2026-03-29 --until 2026-03-31 --tz Europe/Berlin", ("28T23", "30T22"),
                 ("26T23", "28T23"))):
            with self.subTest(options):
                self.assertEqual(windows(review(self, *options.split())), {
                    name: tuple(f"2026-03-{end}:00" for end in ends)
                    for name, ends in (("this", this), ("previous", previous))})

    def test_coverage_counts_runs_side_by_side_once_and_shows_a_node_that_went(self):
        self.add_run({"serve": [steady(1)] * 14}, "whole", period=DAY)
        self.add_run({"serve": [steady(1)] * 3}, "gone", period=DAY)
        for day, days in ((7, 2), (8, 2), (13, 1)):
            self.add_run({"serve": [steady(1)] * days}, "gappy", T0 + day * DAY, period=DAY)
        self.assertEqual([(row["window"], row["node"], row["runs"],
                           round(float(row["covered_ratio"]) * 7, 6))
                          for row in review(self)["coverage"]], [
            ("this", "gone", "0", 0), ("this", "gappy", "3", 4), ("this", "whole", "1", 7),
            ("previous", "gappy", "0", 0), ("previous", "gone", "1", 3),
            ("previous", "whole", "1", 7)])

    def test_what_could_not_be_searched_is_said(self):
        self.add_run({"serve": [steady(1)]})
        (self.folder / "broken.db").write_text("not a store")
        pack = review(self, "-d", self.folder)
        self.assertEqual(pick(pack["latency"], "count", "previous_count", "p50_change_ratio"),
                         [("100", "", "")])
        self.assertEqual({row["topic"] for row in pack["notes"] if "no data" in row["note"]},
                         {"regressions", "stragglers", "deaths", "deltas"})
        self.assertTrue([row for row in pack["notes"] if "warning: left out" in row["note"]])


class Recorded(test_reports.FleetCase):
    WINDOW = ("--since", "2026-03-01T02:00", "--until", "2026-03-01T04:00")

    def test_failures_and_deltas_stand_beside_the_previous_ones(self):
        pack = review(self, *self.WINDOW)
        self.assertEqual(pick(pack["deltas"], "name", "delta", "previous_delta", "rate_per_s",
                              "previous_rate_per_s", "rate_change_ratio"),
                         [("net.sent", "55", "550", "5.5", "27.5", "-0.8")])
        self.assertEqual(pick(pack["failures"], "name", "calls", "previous_calls", "fail",
                              "failure_ratio", "previous_failure_ratio", "failure_change_ratio"),
                         [("kv.get", "6", "20", "2", str(4 / 6), "0", ""),
                          ("queue.push", "0", "2", "0", "", "0", "")])

    def test_the_options_of_csv_hold_for_every_file(self):
        self.hindstat("report", "-o", "new", "--excel", "--decimal-comma", "--time-unit", "us",
                      "--tz=+08:00", "--since=2026-03-01T10:00", "--until=2026-03-01T12:00")
        files = {path.stem: path.read_bytes() for path in (self.folder / "new").iterdir()}
        self.assertEqual(sorted(files), TOPICS)
        for text in files.values():
            self.assertRegex(text, rb"\A\xef\xbb\xbf\w+;[\w;.]+\r\n")
        self.assertIn(b";p50_us;previous_p50_us;", files["latency"])
        self.assertIn(b"net.sent;55;550;5,5;27,5;-0,8\r\n", files["deltas"])
        self.assertIn(b";2026-03-01 10:00:00;2026-03-01 12:00:00\r\n", files["coverage"])

    def test_no_file_is_replaced_unless_all_are_whole(self):
        def contents():
            return {path.name: path.read_bytes() for path in (self.folder / "pack").iterdir()}

        review(self)
        before = contents()
        (self.folder / "pack" / "notes.csv").unlink()
        (self.folder / "pack" / "notes.csv").mkdir()
        self.assertIn("notes.csv", self.hindstat("report", "-o", "pack", *self.WINDOW,
                                                 status=2).stderr)
        (self.folder / "pack" / "notes.csv").rmdir()
        del before["notes.csv"]
        self.assertEqual(contents(), before)

    def test_a_full_disk_is_an_error(self):
        (self.folder / "page.html").symlink_to("/dev/full")
        self.assertIn("No space", self.hindstat("report", "-o", "page.html", status=2).stderr)

    def test_a_mistake_or_an_empty_window_writes_nothing(self):
        for line, status, cause in (
                ("", 2, "needs -o"),
                ("-o x.csv", 2, "neither FILE.html nor a folder"),
                ("-o x.html --excel", 2, "is for CSV files"),
                ("-o x/ --title T", 2, "is for the page"),
                ("-o x/ --delimiter ab", 2, "--delimiter"),
                ("-o x/y/", 2, "cannot make the folder"),
                ("-o x.html --every 1s", 2, "limit of 1000 buckets"),
                ("-o x.html --stragglers-by period", 2, "no stragglers by period"),
                ("-o x.html --since 2026-04-01", 3, "no data"),
                ("-o x/ kv.gte", 3, "kv.get")):
            with self.subTest(line):
                self.assertIn(cause, self.hindstat("report", *line.split(), status=status).stderr)
        self.assertEqual(list(self.folder.glob("x*")), [])

    def test_a_run_with_no_end_is_dead_only_if_its_node_went_on(self):
        self.edit("UPDATE run_rows SET state = 'running', period_ns = 1e10")
        pack = review(self)
        self.assertEqual(pack["deaths"], [])
        self.assertIn("2 runs had not ended", str(pack["notes"]))
        self.edit("UPDATE run_rows SET end_ns = end_ns + 3600e9 WHERE node = 'gpu2';"
                  "UPDATE run_rows SET node = 'gpu2'")
        self.assertEqual(pick(review(self)["deaths"], "pid", "state"), [(self.pids[1], "unknown")])


class Trouble(HostCase):
    def test_deaths_and_incidents_are_of_the_runs_whatever_the_patterns(self):
        self.recording_host().finish()
        host = self.recording_host(HINDSTAT_LABELS="rank=3")
        host.record(host.op("serve"), 5, 0)
        host.trigger("=cache miss")
        host.flush()
        host.process.kill()
        host.process.wait()
        pack = review(self, "serve", "--where", "kind=span")
        self.assertEqual(pick(pack["deaths"], "pid", "labels", "state"),
                         [(str(host.pid), "rank=3", "died")])
        self.assertEqual(pick(pack["incidents"], "cause", "name"), [("trigger", "'=cache miss")])
        self.assertEqual(review(self, "--where", "rank!=3")["deaths"], [])
