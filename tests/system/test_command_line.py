"""Help, mistakes on the command line, and the commands that vet a machine or a store."""

import contextlib
import os
import re
import shlex
import sqlite3

from host import OK, HostCase


class Help(HostCase):
    def test_it_is_wrapped_to_the_terminal_and_loses_no_word(self):
        for command in ("diff", "shell", "export"):
            narrow = self.hindstat("help", command, env={"COLUMNS": "70"}).stdout
            self.assertEqual(narrow.split(), self.hindstat("help", command).stdout.split())
            self.assertLessEqual(max(map(len, narrow.split("Examples:")[0].splitlines())), 70)

    def test_help_on_help_lists_the_commands(self):
        for word in ("help", "--help", "-h"):
            self.assertIn("Usage: hindstat COMMAND", self.hindstat("help", word).stdout)

    def test_every_command_has_examples_that_use_only_its_options(self):
        commands = re.findall(r"^  (\w+) ", self.hindstat("--help").stdout, re.M)
        self.assertLessEqual({"latency", "failures", "deltas", "gauges", "slowest", "runs",
                              "series", "info", "sql", "config", "postmortem"}, set(commands))
        for command in commands:
            with self.subTest(command):
                text = self.hindstat("help", command).stdout
                examples = re.findall(r"^  hindstat (.*)", text.split("Examples:")[1], re.M)
                self.assertTrue(examples)
                for example in examples:  # Help comes only after the whole line has been parsed.
                    words = shlex.split(example)
                    self.assertEqual(self.hindstat(words[0], "-h", *words[1:]).stdout,
                                     self.hindstat("help", words[0]).stdout)

    def test_the_example_of_trend_names_a_series_that_every_run_records(self):
        self.recording_host().finish()
        example, = re.findall(r"hindstat (trend process.*)", self.hindstat("help", "trend").stdout)
        self.hindstat(*shlex.split(example))


class Mistakes(HostCase):
    def test_each_names_its_cause(self):
        self.recording_host().finish()
        for line, cause in (
                ("latncy", "did you mean 'latency'"),
                ("-d x latency", "the command comes before its options"),
                ("latency --sinse 1h", "did you mean '--since'"),
                ("latency -since 1h", "did you mean '--since'"),
                ("latency --since", "needs a value"),
                ("latency --since soon", "--since"),
                ("latency --since 1h --until 2h", "is later than"),
                ("latency --format cvs", "did you mean 'csv'"),
                ("latency --where node", "KEY=VALUE"),
                ("latency --where outcome=timeuot", "did you mean 'timeout'"),
                ("latency --by node,", "empty key"),
                ("latency --every 0", "longer than 0"),
                ("latency --limit -1", "whole number"),
                ("latency -p 101", "from 0 to 100"),
                ("latency --tz Mars/Olympus", "unknown time zone"),
                ("info test.db", "named with -d"),
                ("sql select 1", "in quotes"),
                ("sql 'select nothing_here from ops'", "nothing_here")):
            with self.subTest(line):
                done = self.hindstat(*shlex.split(line), status=2)
                self.assertEqual(done.stdout, "")
                self.assertIn(cause, done.stderr)

    def test_a_report_creates_no_store(self):
        for command in ("latency", "runs", "info", "check", "recover", "postmortem"):
            self.assertIn(str(self.db), self.hindstat(command, status=2).stderr)
        self.hindstat("doctor")
        self.assertEqual(os.listdir(self.folder), [])

    def test_a_foreign_file_is_refused_and_left_alone(self):
        with contextlib.closing(sqlite3.connect(self.db)) as other:
            other.executescript("CREATE TABLE ops (name)")
        before = self.db.read_bytes()
        for command in ("latency", "check", "recover"):
            self.assertIn("not a hindstat store", self.hindstat(command, status=2).stderr)
        self.assertEqual((os.listdir(self.folder), self.db.read_bytes()), (["test.db"], before))

    def test_a_bad_setting_does_not_stop_a_report_on_a_named_store(self):
        self.recording_host().finish()
        done = self.hindstat("runs", "-d", self.db, env={"HINDSTAT_PERIOD": "often"})
        self.assertIn("HINDSTAT_PERIOD", done.stderr)


class Config(HostCase):
    def test_it_says_where_each_setting_comes_from(self):
        (self.folder / "h.yaml").write_text("trace: incidents\nperiod: 2s\n")
        rows = {row["key"]: (row["value"], row["origin"])
                for row in self.report("config", "h.yaml")}
        self.assertEqual([rows["trace"], rows["period"], rows["max_size"]], [
            ("incidents", "h.yaml:1"), ("1d", "HINDSTAT_PERIOD"), ("4GiB", "default")])


class Check(HostCase):
    def setUp(self):
        super().setUp()
        host = self.recording_host()
        host.add(host.counter("items"), 5)
        host.span(host.op("work"), 1)
        host.record(host.op("work"), 9, OK)
        host.finish()

    def faults(self, status):
        rows = self.report("check", status=status)
        return {row["subject"] for row in rows if row["faults"] != "0"}

    def test_it_finds_a_wrong_count_and_a_damaged_blob(self):
        self.assertEqual(self.faults(0), set())
        with contextlib.closing(sqlite3.connect(self.db)) as store:
            store.executescript("UPDATE counter_rows SET delta = 4 WHERE delta = 5 AND total = 5;"
                                "UPDATE trace_blocks SET data = substr(data, 1, 5)")
        self.assertEqual(self.faults(1), {"totals", "trace blocks"})

    def test_a_store_that_was_cut_short_is_a_finding(self):
        os.truncate(self.db, self.db.stat().st_size // 2)
        self.assertTrue(self.faults(1))


class Doctor(HostCase):
    def problems(self, **env):
        rows = self.report("doctor", env=env, status=1)
        self.assertTrue(all(row["remedy"] for row in rows if row["status"] != "ok"))
        return [row["check"] for row in rows if row["status"] == "problem"]

    def test_it_tries_the_clock_the_folders_and_perf(self):
        self.assertLessEqual({"clock", "live folder", "filesystem", "counting task-clock"},
                             {row["check"] for row in self.report("doctor")})

    def test_each_problem_comes_with_a_remedy(self):
        self.assertEqual(self.problems(HINDSTAT_DB="missing/a.db"), ["filesystem"])
        self.assertEqual(self.problems(HINDSTAT_LIVE_DIR="missing/live"), ["live folder"])
        self.assertEqual(self.problems(HINDSTAT_PMU_EVENTS="cycels"), ["counting cycels"])
        self.assertEqual(self.problems(HINDSTAT_TRACE="some"), ["settings"])
