"""Importing the text of `perf script`, and folded stacks."""

import collections
import gzip
import shutil

from profiles import ProfileCase, perf_sample
from support import driver, pick


class Folded(ProfileCase):
    def test_a_file_gives_the_same_however_it_was_saved(self):
        clean = "main;a b (x.py:3);c 5\nmain 2\nmain;a b (x.py:3);c 1\n"
        for number, text in enumerate((
                clean, clean.rstrip(), "\ufeff" + clean.replace("\n", "\r\n"),
                "# made by hand\n\n" + clean.replace("\n", "  \n\n"), clean.replace(" 5", "\t5.0"),
                clean + "never 0\n", gzip.compress(clean.encode()))):
            self.assertEqual(self.bring(text, "--label", f"n={number}").stderr, "")
            self.assertEqual(self.folded("--where", f"n={number}"),
                             "main 2\nmain;a b (x.py:3);c 6\n")

    def test_what_is_left_out_or_changed_is_said(self):
        said = self.bring(b"a;b 2.5\nb;\xff 1\nno weight\nc;d -4\n").stderr
        self.assertIn("skipped 2 (no_weight)", said)
        self.assertIn("2.5 were rounded", said)
        self.assertEqual(self.folded(), "a;b 3\nb;? 1\n")

    def test_marks_give_modules(self):
        self.bring("run_[j];write_[k] 1\n")
        self.assertEqual(pick(self.report("hotspots"), "function", "module"),
                         [("write_[k]", "[kernel]"), ("run_[j]", "[jit]")])

    def test_the_deepest_stack_comes_back(self):
        self.cap(mib=512, seconds=20)
        text = ";".join(f"frame{i}" for i in range(16384)) + " 9223372036854775807\n"
        self.bring(text)
        self.assertEqual(self.folded(), text)

    def test_refusals_name_their_cause_and_store_nothing(self):
        for text, said in (("a 1\n" + "f;" * 16384 + "g 1\n", "line 2: a stack has more than"),
                           ("a 1\nb 9223372036854775808\n", "line 2: the weight"),
                           ("a 9223372036854775807\na 1\n", "add up to more than"),
                           ("a;b 1\ra;c 2\r", "carriage return"),
                           ("a;b 1 2\na;c 0 4\n", "two numbers"),
                           ("Dear all,\nthe meeting is at 3\nin the hall.\n", "not in a format")):
            self.assertIn(said, self.bring(text, status=2).stderr)
        self.assertFalse(self.db.exists())


class PerfScript(ProfileCase):
    def test_each_choice_of_fields_in_a_heading(self):
        headings = {
            "app 7 5.5: 30 cycles:u": ("app", "7", "30", "cycles:u"),
            "V8 Worker 2 6/7 [003] 5.500000001: cycles": ("V8 Worker 2", "7", "1", "cycles"),
            "kworker/0:1    7 [000] K     5.5: sched:sched_switch: prev_pid=1 at 2.5":
                ("kworker/0:1", "7", "1", "sched:sched_switch"),
            "sshd: 1 7 2026-03-01 03:12:00.000001 5.5:   4 cpu/event=0x3c/pp":
                ("sshd: 1", "7", "4", "cpu/event=0x3c/pp"),
            "pool 1 7 cycles": ("pool 1", "7", "1", "cycles"),
            "pool 7         30 cycles": ("pool", "7", "30", "cycles"),
            ":-1 -1/-1 [001] 5.5: 2 cycles": (":-1", "-1", "2", "cycles"),
            "#1\t7 [001] 5.5:\t\t2 cycles": ("#1", "7", "2", "cycles"),
        }
        for number, (heading, expected) in enumerate(headings.items()):
            self.bring(perf_sample(heading, "main"), "--label", f"n={number}")
            rows = self.report("hotspots", "--by", "thread", "--where", f"n={number}")
            self.assertEqual(pick(rows, "thread_name", "thread", "self", "name"), [expected])

    def test_each_form_of_frame(self):
        self.bring("app 7 5.5: 1 cycles:\n"
                   "\tffffffff8104f45a do_read+0x5 ([kernel.kallsyms])\n"
                   "  [kernel.kallsyms][ffffffff8104f45a]\n"
                   "\t 7f01 RegExp:a(b (/tmp/perf-7.map)\n"
                   "\t 41 (anonymous namespace)::add(int)+0x2 (inlined)\n"
                   "  add.h:3\n"
                   "        41 operator+ (/opt/my app (x86)/lib.so (deleted))\n"
                   "\t 42 _ZN1a1bEv (/bin/app+0x42)\n"
                   "\t 43 [unknown] (/bin/app)\n"
                   "\t 0 [unknown] ([unknown])")
        self.assertEqual(self.folded(), "[unknown];[app];a::b();operator+;"
                                        "(anonymous namespace)::add(int);RegExp:a(b;do_read 1\n")
        self.assertEqual(sorted(pick(self.report("hotspots", "--by", "module"), "module")),
                         [("",), ("[jit]",), ("[kernel]",), ("app",), ("lib.so",)])

    def test_samples_with_no_call_chains(self):
        self.bring("              dd    12  5.1:          2 cycles:      7fa6 add+0x4 (/bin/dd)\n"
                   "              dd    12  5.2: PERF_RECORD_LOST lost 9\n"
                   "              dd    12  5.3: 3 cycles:      7fa6 add+0x4 (/bin/dd) insn: 90\n"
                   "  dd.c:3\n"
                   "              dd    12  5.4:          4 cycles: \n")
        done = self.hindstat("export", "--format", "folded")
        self.assertEqual(done.stdout, "[unknown] 4\nadd 5\n")
        self.assertIn("lost pmu_samples: 9", done.stderr)

    def test_the_header_gives_the_node_and_the_time_of_day(self):
        del self.env["HINDSTAT_NODE"]
        self.bring("# ========\n# hostname : gpu7\n# reference time: 2026-03-01 00:00:00.000000 = "
                   "1772323200.000000 (TOD) = 50.000000000 (monotonic)\n# ========\n#\n"
                   + "".join(perf_sample(f"app 6/7 {time}: 1 cycles", "main")
                             for time in (55.5, 61.0, 59.0, 95.0)))
        rows = self.sql("SELECT node, pid, start_ns / 1e9 - 1772323200, weight FROM pmu_samples")
        self.assertEqual(rows, [("gpu7", 6, 5.5, 1), ("gpu7", 6, 10, 2), ("gpu7", 6, 40, 1)])

    def test_a_sample_that_was_cut_is_left_out_and_noise_is_counted(self):
        whole = perf_sample("app 7 5.5: 1 cycles", "main", "work")
        said = self.bring("Warning:\nProcessed 9 events\n" + whole * 2 + whole[:-12]).stderr
        self.assertIn("cut short", said)
        self.assertIn("skipped 2 (unknown_line)", said)
        self.assertEqual(self.folded(), "main;work 2\n")

    def test_weights_agree_with_perf_report(self):
        record = ("perf", "record", "-qgNB", "-e", "cpu-clock:u", "-o", "perf.data", "--",
                  driver("sampled"), "vdso")
        if not shutil.which("perf") or self.run_program(*record, status=None).returncode:
            self.skipTest("perf cannot record here")
        self.bring(self.run_program("perf", "script", "-i", "perf.data").stdout)
        expected = collections.Counter()
        for line in self.run_program("perf", "report", "-i", "perf.data", "--stdio", "-q",
                                     "--no-children", "-g", "none",
                                     "-F", "period,dso").stdout.split("\n"):
            if line:
                weight, module = line.split()
                expected[module] += int(weight)
        found = {row["module"] or "[unknown]": int(row["self"])
                 for row in self.report("hotspots", "--by", "module")}
        self.assertIn("[vdso]", expected)
        self.assertEqual(+collections.Counter(found), expected)
