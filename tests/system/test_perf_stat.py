"""Importing `perf stat -I -x`, and the pmu report on counts that are known from the file."""

import re
import shutil

from support import Case, pick

HEADER = "# started on Sun Mar  1 03:12:00 2026\n\n"


def line(second, *fields, separator=","):
    return separator.join([f"{second:16.9f}", *map(str, fields)]) + "\n"


def count(second, value, event, *, scope=(), unit="", running=10**9, share="100.00"):
    return line(second, *scope, value, unit, event, running, share, "", "")


class ImportCase(Case):
    def load(self, text, *options, header=HEADER, **expected):
        file = self.folder / "stat.csv"
        file.write_bytes((header + text).encode("utf-8", "surrogateescape"))
        return self.hindstat("import", file, *options, **expected)

    def start_over(self):
        for file in self.folder.glob("test.db*"):
            file.unlink()

    def values(self, *arguments, keys=()):
        return pick(self.report("pmu", *arguments), *keys, "name", "value")


class Layouts(ImportCase):
    def test_any_separator_and_a_decimal_comma_give_the_same_counts(self):
        for separator, point in ((",", "."), (",", ","), (";", ","), ("\t", "."), (" ", "."),
                                 ("|", "."), ("::", "."), (":", "."), (", ", ".")):
            with self.subTest(separator=separator, point=point):
                rows = [(1, f"12{point}50", "msec", "task-clock", 12500000, f"100{point}00", 0),
                        (1, 40, "", "faults:u", 12500000, f"100{point}00", "", ""),
                        (2, "<not counted>", "msec", "task-clock", 0, f"100{point}00", "", ""),
                        (3, f"7{point}25", "msec", "task-clock", 7250000, f"100{point}00"),
                        (3, 2, "", "faults:u", 7250000, f"100{point}00", 275, "/sec")]
                self.start_over()
                self.load("".join(line(*row, separator=separator) for row in rows))
                self.assertEqual(self.values(), [("faults:u", "42"), ("task-clock", "19750000")])

    def test_quoted_fields_are_read_and_reformatted_numbers_are_refused_with_the_cause(self):
        self.load('"1.000000000","40","","faults","9","100.00","",""\n')
        self.assertEqual(self.values(), [("faults", "40")])
        self.assertIn("spreadsheet", self.load("1.5,40,,faults,9,100,,\n", status=2).stderr)

    def test_each_aggregation_becomes_labels(self):
        for key, first, second, names in (
                ("cpu", ["CPU2"], ["CPU10"], ("2", "10")),
                ("socket", ["S0", 8], ["S1", 8], ("0", "1")),
                ("numa", ["N0", 8], ["N1", 8], ("0", "1")),
                ("die", ["S0-D0", 4], ["S1-D0", 4], ("S0-D0", "S1-D0")),
                ("core", ["S0-D0-C0", 2], ["S1-D0-C0", 2], ("S0-D0-C0", "S1-D0-C0")),
                ("socket", ["S0-C0", 2], ["S1-C0", 2], ("0", "1")),
                ("cluster", ["S0-D0-CLS0", 2], ["S0-D0-CLS4", 2], ("S0-D0-CLS0", "S0-D0-CLS4")),
                ("cache", ["S0-D0-L3-ID0", 2], ["S0-D0-L3-ID1", 2],
                 ("S0-D0-L3-ID0", "S0-D0-L3-ID1")),
                ("thread", ["kworker/0:1-7"], ["7z-81"], ("7", "81")),
                ("thread_name", ["a, b-c-7"], ["r\udcffs-8"], ("a, b-c", "r?s"))):
            with self.subTest(key=key, scope=first):
                self.start_over()
                self.load(count(1, 11, "cs", scope=first) + count(1, 22, "cs", scope=second) +
                          count(2, 33, "cs", scope=first))
                self.assertEqual(self.values("--by", key, keys=[key]),
                                 [(names[0], "cs", "44"), (names[1], "cs", "22")])

    def test_terms_cgroups_and_variances_do_not_shift_the_fields(self):
        self.load(line(1, 5, "", "cpu/event=0x3c,umask=1/u", "/a/b", "0.25%", 9, "100.00", "", "") +
                  line(1, 6, "", "cs", "c", 0, "25%", 9, 100, "00", "", "") +
                  line(1, 7, "", "mem:0x10/8:w", "", 9, "100.00", "", ""))
        self.assertEqual(self.values("--by", "cgroup", keys=["cgroup"]),
                         [("/a/b", "cpu/event=0x3c,umask=1/u", "5"), ("c", "cs", "6"),
                          ("", "mem:0x10/8:w", "7")])

    def test_summaries_and_further_metrics_add_nothing_and_stray_lines_are_counted(self):
        done = self.load("starting up, please wait\n" + count(1, 5, "cs") +
                         line(1, "", "", "", "", "0.50", "stalled cycles per insn") +
                         "         summary,5,,cs,1,100.00,,\n5,,cs,1,100.00,,\n", header="")
        self.assertEqual(self.values(), [("cs", "5")])
        self.assertEqual(self.sql("SELECT labels, delta FROM counters"),
                         [('{"cause":"other_lines"}', 1)])
        self.assertIn("no `# started on`", done.stderr)

    def test_an_event_that_was_asked_for_twice_is_not_added_to_itself(self):
        self.load("".join(count(second, value, "cycles") for second in (1, 2) for value in (5, 6)))
        self.assertEqual(self.values(), [("cycles", "10"), ("cycles#2", "12")])

    def test_a_value_with_decimals_keeps_them_and_its_unit(self):
        self.load(count(1, "1.25", "power/energy-pkg/", unit="Joules") +
                  count(2, "2.50", "power/energy-pkg/", unit="Joules"))
        self.assertEqual(pick(self.report("pmu"), "value", "unit"), [("3.75", "Joules")])

    def test_intervals_become_periods_unless_a_period_is_asked_for(self):
        text = "".join(count(second, second, "cs") for second in range(1, 5))
        text += "# started on Sun Mar  1 04:00:00 2026\n" + count(1, 9, "cs")
        query = "SELECT time(start_ns / 1e9, 'unixepoch'), (end_ns - start_ns) / 1e9, value" \
                " FROM pmu_counts ORDER BY period"
        self.load(text)
        self.assertEqual(self.sql(query),
                         [(f"03:12:0{i}", 1, i + 1) for i in range(4)] + [("04:00:00", 1, 9)])
        self.start_over()
        self.load(text, "--period", "2s")
        self.assertEqual(self.sql(query),
                         [("03:12:00", 2, 3), ("03:12:02", 2, 7), ("04:00:00", 1, 9)])

    def test_any_line_end_will_do(self):
        for end in ("\r\n", "\r"):
            self.start_over()
            text = HEADER + count(1, 5, "cs") + count(2, 6, "cs")
            self.load(text.replace("\n", end), header="")
            self.assertEqual(self.values(), [("cs", "11")])

    def test_a_file_that_was_cut_short_keeps_its_whole_lines(self):
        done = self.load(count(1, 5, "cs") + "     2.000000000,6,,cs,1000,10")
        self.assertIn("cut short", done.stderr)
        self.assertEqual(self.values(), [("cs", "5")])

    def test_output_with_no_intervals_or_no_counts_is_refused_with_the_remedy(self):
        for text, cause in (("5,,cs,1,100.00,,\n", "no times"),
                            (" time,ipc,\n" + line(1, "", "", "", "", ""), "--metric-only")):
            done = self.load(text, header="", status=2)
            self.assertRegex(done.stderr, f"(?=.*{cause}).*perf stat -I")

    def test_what_perf_writes_here_adds_up(self):
        if not shutil.which("perf"):
            self.skipTest("perf is not installed")
        file = self.folder / "real.csv"
        done = self.run_program("perf", "stat", "-I", "20", "-x", ";", "-o", file, "-e", "faults",
                                "sh", "-c", "sleep 0.05; sleep 0.05", status=None)
        counts = re.findall(r";(\d+);;faults", file.read_text()) if file.exists() else []
        if done.returncode or not counts:
            self.skipTest(f"perf cannot count here: {done.stderr}")
        self.hindstat("import", file)
        self.assertEqual(int(self.values()[0][1]), sum(map(int, counts)))


class Report(ImportCase):
    def metrics(self, *arguments, keys=()):
        return [(*(row[key] for key in keys), row["name"], row["metric"],
                 float(row["metric_value"]))
                for row in self.report("pmu", *arguments) if row["metric"]]

    def test_a_multiplexed_count_is_stored_raw_and_reported_as_perf_scaled_it(self):
        self.load(count(1, 4000, "cycles", running=250_000_000, share="25.00") +
                  count(2, 1000, "cycles", running=500_000_000, share="50.00"))
        self.assertEqual(self.sql("SELECT value, enabled_ns, running_ns FROM pmu_counts"),
                         [(1000, 10**9, 250_000_000), (500, 10**9, 500_000_000)])
        self.assertEqual(
            pick(self.report("pmu"), "value", "enabled_ns", "running_ns", "rate_per_s"),
            [("5000", "2000000000", "750000000", "2500")])
        self.assertIn("is an estimate", self.hindstat("pmu").stderr)

    def test_what_was_not_measured_has_a_status_and_is_never_0(self):
        self.load(count(1, "<not supported>", "cycles", running=0) + count(1, 0, "cs") +
                  count(1, "<not counted>", "branches", running=0, share="0.00"))
        self.assertEqual(pick(self.report("pmu"), "name", "value", "status"),
                         [("branches", "", "not-counted"), ("cs", "0", "ok"),
                          ("cycles", "", "unsupported")])
        self.assertIn("cycles is unsupported: ", self.hindstat("pmu", "cycles", status=3).stderr)

    def test_an_event_that_only_some_runs_have_is_partial_and_feeds_no_ratio(self):
        self.load(count(1, "<not supported>", "cycles", running=0) + count(1, 8, "instructions"))
        self.load(count(1, 4, "cycles") + count(1, 8, "instructions"), "--node", "node2")
        self.assertEqual(pick(self.report("pmu", "cycles"), "value", "status"), [("4", "partial")])
        self.assertEqual(self.metrics(), [])
        self.assertEqual(self.metrics("--by", "node", keys=["node"]),
                         [("node2", "instructions", "ipc", 2)])

    def test_ratios_pair_events_with_the_same_device_and_modifiers(self):
        values = {"cycles": 1000, "instructions": 2500, "cycles:u": 100, "instructions:u": 50,
                  "instructions:k": 7, "cpu_atom/cycles/": 10, "cpu_atom/instructions/": 5,
                  "branches": 200, "branch-misses": 10, "cache-references": 40, "cache-misses": 30,
                  "LLC-loads": 8, "LLC-load-misses": 2, "dTLB-load-misses": 1,
                  "stalled-cycles-backend": 100}
        self.load("".join(count(2, value, name) for name, value in values.items()) +
                  count(2, "500.00", "task-clock", unit="msec"))
        self.assertCountEqual(self.metrics(), [
            ("instructions", "ipc", 2.5), ("instructions:u", "ipc", 0.5),
            ("cpu_atom/instructions/", "ipc", 0.5), ("branch-misses", "miss_ratio", 0.05),
            ("cache-misses", "miss_ratio", 0.75), ("LLC-load-misses", "miss_ratio", 0.25),
            ("stalled-cycles-backend", "stall_ratio", 0.1), ("task-clock", "cpus_used", 0.25)])

    def test_each_group_and_bucket_has_its_own_ratio(self):
        self.load("".join(count(second, value, name, scope=[f"CPU{cpu}"])
                          for second in (1, 2) for cpu in (0, 1) for name, value in
                          (("cycles", 10), ("instructions", 10 * second + 20 * cpu))))
        self.assertEqual([row[-1] for row in self.metrics("--by", "cpu", "--every", "1s")],
                         [1, 2, 3, 4])
        self.assertIn("--per thread", self.hindstat("pmu", "--by", "thread").stderr)
