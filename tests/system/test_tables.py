"""Tables at a terminal of a given width, and the drawn distribution."""

import bisect
import contextlib
import fcntl
import os
import pty
import random
import re
import struct
import termios
import unicodedata

from host import OK, HostCase
from support import HINDSTAT, SEED

LONG = "void at::native::" + "elementwise<" * 300 + "Tail>()"
WIDE = "缓存." + "读取" * 40 + "结束"


def width(text):
    return sum(0 if unicodedata.combining(letter) else
               2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class Fitting(HostCase):
    def setUp(self):
        super().setUp()
        host = self.recording_host()
        for name, ns in ((LONG, 1_250_000), (WIDE, 7), ("e\u0301" * 90, 900), ("short", 31_000)):
            host.record(host.op(name), ns, OK)
        host.finish()

    def at_terminal(self, columns, *arguments, **env):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.start(HINDSTAT, *arguments, stdout=theirs, env=env)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # The end of a terminal's output is an error.
            while piece := os.read(ours, 65536):
                shown += piece
        return shown.decode().splitlines()

    def test_no_line_is_too_wide_and_no_number_is_cut(self):
        for columns in (20, 31, 47, 64, 80, 97, 133, 250):
            for locale in ("C", "C.UTF-8"):
                lines = self.at_terminal(columns, "latency", LC_ALL=locale)
                self.assertLessEqual(max(map(width, lines)), max(columns, 25), lines)
                left_out = re.findall(r"total|min", lines[-1]) if "no room" in lines[-1] else []
                self.assertEqual("".join(lines).count("1.25 ms"), 8 - len(left_out), lines)

    def test_a_long_name_loses_its_middle_and_columns_stay_aligned(self):
        lines = self.at_terminal(120, "latency")
        self.assertEqual({width(line) for line in lines}, {120})
        self.assertRegex(lines[3], r"^void at::native::.*….*Tail>\(\) ")
        self.assertRegex(lines[4], r"^缓存\.读取.*….*结束 ")
        self.assertRegex(lines[1], "^(e\u0301)+…(e\u0301)+ ")

    def test_what_is_left_out_is_named_and_a_fold_repeats_the_name(self):
        self.assertEqual(self.at_terminal(80, "latency")[-1], "(no room for total, min)")
        folds = "\n".join(self.at_terminal(50, "latency", "short")).split("\n\n")
        headings = [fold.splitlines()[0].split() for fold in folds]
        self.assertEqual({heading[0] for heading in headings}, {"name"})
        self.assertEqual([word for heading in headings for word in heading[1:]],
                         "count total min mean p50 p90 p99 p99.9 max".split())

    def test_sentences_wrap_and_lose_no_word(self):
        whole = self.report("series", "process.cpu_ns", "process.page_faults")
        lines = self.at_terminal(66, "series", "process.cpu_ns", "process.page_faults")
        lines = [line for line in lines if "no room" not in line]
        start = lines[0].index("help")
        self.assertGreater(len(lines), 1 + len(whole))
        self.assertEqual(" ".join(line[start:] for line in lines[1:]),
                         " ".join(row["help"] for row in whole))

    def test_a_pipe_or_a_file_gets_whole_names_unless_columns_asks(self):
        self.assertIn(LONG, self.hindstat("latency").stdout)
        self.assertNotIn(LONG, self.hindstat("latency", env={"COLUMNS": "100"}).stdout)
        self.hindstat("latency", "-o", "out.txt", env={"COLUMNS": "100"})
        self.assertIn(LONG, (self.folder / "out.txt").read_text())

    def test_colour_is_for_a_terminal_that_wants_it(self):
        self.assertIn("\033[1mname", self.at_terminal(80, "latency", TERM="xterm")[0])
        for env in ({"TERM": "xterm", "NO_COLOR": "1"}, {"TERM": "dumb"}):
            self.assertNotIn("\033", "".join(self.at_terminal(80, "latency", **env)))
        self.assertNotIn("\033", self.hindstat("latency", env={"TERM": "xterm"}).stdout)


class Distribution(HostCase):
    def test_its_ranges_touch_and_hold_exactly_the_calls_that_lie_in_them(self):
        chance = random.Random(SEED)
        shapes = {"one": [5000], "small": [0, 1, 1, 9], "vast": [0, 2**63 - 1],
                  "two peaks": [int(chance.lognormvariate(chance.choice((9, 14)), 0.5))
                                for _ in range(1000)]}
        host = self.recording_host()
        for name, durations in shapes.items():
            op = host.op(name)
            for ns in durations:
                host.record(op, ns, OK)
        host.finish()
        for name, durations in shapes.items():
            durations.sort()
            start = durations[0]
            rows = self.report("latency", name, "--histogram")
            self.assertLessEqual(len(rows), 24)
            for row in rows:
                end = bisect.bisect_right(durations, int(row["to_ns"]))
                self.assertEqual((int(row["from_ns"]), int(row["count"])),
                                 (start, end - bisect.bisect_left(durations, start)))
                self.assertAlmostEqual(float(row["cumulative_ratio"]), end / len(durations))
                start = int(row["to_ns"]) + 1
            self.assertEqual(start, durations[-1] + 1)
        bars = re.findall(r"% *(.*)", self.hindstat("latency", "small", "--histogram").stdout)
        self.assertEqual(bars, ["█" * 12, "█" * 24, *[""] * 7, "█" * 12])
