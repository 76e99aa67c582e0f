"""Each format keeps users' text as text, and a failed write loses nothing."""

import contextlib
import csv
import io
import json
import os
import resource
import signal
import subprocess
import unicodedata
from pathlib import Path

from host import OK, HostCase
from support import HINDSTAT, wait_until


def literal(text):
    return "char(" + ",".join(str(ord(letter)) for letter in text) + ")"


def width(text):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class OutputCase(HostCase):
    def setUp(self):
        super().setUp()
        host = self.recording_host()
        host.record(host.op("缓存.读取"), 1_250_000, OK)
        host.repeat(1200, "record", host.op("disk.read"), 7, OK)
        host.finish()

    def texts(self, texts, *options):
        query = " union all ".join(f"select {literal(text)} as text" for text in texts)
        self.hindstat("sql", query, "-o", "out", *options)
        return (self.folder / "out").read_bytes().decode()


class Formats(OutputCase):
    AWKWARD = ['a,b', 'say "hi"', "two\nlines", "cr\rlf", "缓存", "\x1b[2J", "back\\slash", " pad "]

    def test_csv_and_json_give_back_the_very_text(self):
        written = self.texts(self.AWKWARD, "--format", "csv")
        as_csv = csv.DictReader(io.StringIO(written, newline=""))
        as_json = json.loads(self.texts(self.AWKWARD, "--format", "json"))
        as_lines = map(json.loads, self.texts(self.AWKWARD, "--format", "jsonl").splitlines())
        for rows in (as_csv, as_json, as_lines):
            self.assertEqual([row["text"] for row in rows], self.AWKWARD)

    def test_csv_guards_what_a_spreadsheet_would_run(self):
        formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
        rows = csv.reader(io.StringIO(self.texts(formulas + ["-5", "a=b"], "--format", "csv")))
        self.assertEqual([row[0] for row in rows][1:],
                         ["'" + text for text in formulas] + ["-5", "a=b"])

    def test_numbers_read_back_exactly(self):
        query = "select 9223372036854775807 a, 0.1 + 0.2 b, -1e300 c, 1e999 d, null e"
        self.assertEqual(json.loads(self.hindstat("sql", query, "--format", "json").stdout),
                         [{"a": 2**63 - 1, "b": 0.1 + 0.2, "c": -1e300, "d": float("inf"),
                           "e": None}])

    def test_a_table_scales_units_and_aligns_wide_characters_in_any_locale(self):
        for locale in ("C", "C.UTF-8"):
            lines = self.hindstat("latency", env={"LC_ALL": locale}).stdout.splitlines()
            self.assertEqual([line.split()[:4] for line in lines], [
                ["name", "count", "total", "min"], ["disk.read", "1,200", "8.40", "us"],
                ["缓存.读取", "1", "1.25", "ms"]])
            self.assertEqual(len({width(line) for line in lines}), 1)

    def test_nothing_that_steers_a_terminal_gets_through(self):
        self.assertEqual(self.texts(["\x1b[2J\x9b\u202e\n"]).split(),
                         ["text", r"\x1b[2J\u009b\u202e\x0a"])
        self.assertNotIn("\x1b", self.hindstat("latency", "\x1b[2J", status=3).stderr)
        self.assertNotIn("\x1b", self.hindstat("\x1b[2J", status=2).stderr)

    def test_markdown_escapes_its_own_marks(self):
        self.assertEqual(self.texts(["a|<b>*_c_ d_e"], "--format", "markdown"),
                         "| text |\n| --- |\n| a\\|\\<b\\>\\*\\_c\\_ d_e |\n")


class Files(OutputCase):
    def test_the_ending_chooses_the_format_unless_one_is_named(self):
        for name, options, start in (("a.CSV", (), "name,"), ("a.json", (), "[\n{"),
                                     ("a.jsonl", (), "{"), ("a.md", (), "| name"),
                                     ("a.txt", (), "name  "), ("b.csv", ("--format=json",), "[")):
            self.assertEqual(self.hindstat("latency", *options, "-o", name).stdout, "")
            self.assertTrue((self.folder / name).read_text().startswith(start), name)

    def test_a_file_is_replaced_only_by_a_whole_one(self):
        (self.folder / "out").mkdir()
        report = self.folder / "out" / "report.csv"
        report.write_text("last week")
        done = self.hindstat("sql", "select hex(zeroblob(200000))", "-o", report, status=2,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE,
                                                                   (100_000, 100_000)))
        self.assertIn("File too large", done.stderr)
        self.assertEqual((os.listdir(report.parent), report.read_text()),
                         (["report.csv"], "last week"))

    def test_an_interrupted_write_leaves_nothing_behind(self):
        out = self.make_folder(self.folder)
        try:
            os.close(os.open(out, os.O_TMPFILE | os.O_WRONLY))
        except OSError:
            self.skipTest("this filesystem has no unnamed files")
        query = "with n(i) as (select 1 union all select i + 1 from n limit 300000) select i from n"
        writer = self.start(HINDSTAT, "sql", query, "-o", out / "report.csv")

        def is_writing():
            with contextlib.suppress(FileNotFoundError):
                return writer.poll() is not None or any(
                    os.readlink(fd).startswith(str(out))
                    for fd in Path(f"/proc/{writer.pid}/fd").iterdir())

        wait_until(is_writing, "it has opened its output")
        writer.kill()
        writer.wait()
        self.assertIn([len(path.read_text().split()) for path in out.iterdir()], ([], [300001]))

    def test_the_store_is_not_overwritten_by_a_slip_of_the_hand(self):
        before = self.db.read_bytes()
        self.assertIn("is a database", self.hindstat("latency", "-o", self.db, status=2).stderr)
        self.assertEqual(self.db.read_bytes(), before)

    def test_a_full_disk_is_an_error_and_a_closed_pipe_is_quiet(self):
        self.assertIn("No space", self.hindstat("latency", "-o", "/dev/full", status=2).stderr)
        reader, writer = os.pipe()
        os.close(reader)
        process = self.start(HINDSTAT, "latency", stdout=writer, stdin=subprocess.DEVNULL)
        os.close(writer)
        self.assertEqual((process.stderr.read(), process.wait()), ("", -signal.SIGPIPE))
