"""CSV as spreadsheets want it, and as a real one reads it."""

import csv
import io
import json
import os
import shutil
import unittest
from xml.etree import ElementTree

from host import OK, HostCase
from support import SANITIZER

NAMES = ["1.10", "=1+1", "缓存;读取"]
LONG_ID = 2**64 - 1
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


class SpreadsheetCase(HostCase):
    def setUp(self):
        super().setUp()
        host = self.recording_host()
        for name, ns, number in zip(NAMES, (1, 1_250_000, 2**53 + 1), (7, 10**15, LONG_ID)):
            host.record(host.op(name), ns, OK, number)
        host.finish()

    def written(self, *arguments):
        self.hindstat(*arguments, "-o", "out.csv")
        return (self.folder / "out.csv").read_bytes().decode()

    def columns(self, text, *names, delimiter=","):
        rows = list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))
        return [[row[name] for row in rows] for name in names]


class Dialects(SpreadsheetCase):
    def test_excel_gets_a_mark_crlf_local_times_and_guarded_ids(self):
        text = self.written("slowest", "--excel", "--sort", "name", "--every", "1d", "--tz", "+08")
        self.assertEqual((text[0], text.count("\n"), text.count("\r\n")), ("\ufeff", 4, 4))
        names, ids, durations, days = self.columns(text[1:], "name", "id", "duration_ns", "time")
        self.assertEqual(names, ["'1.10", "'=1+1", "缓存;读取"])
        self.assertEqual(ids, ["7", f"'{10**15}", f"'{LONG_ID}"])
        self.assertEqual(durations, ["1", "1250000", str(2**53 + 1)])
        self.assertRegex(days[0], r"^\d{4}-\d\d-\d\d 00:00:00$")

    def test_a_unit_renames_its_columns_and_keeps_every_digit(self):
        text = self.written("latency", "--time-unit", "ms")
        self.assertNotIn("_ns", text)
        self.assertEqual(self.columns(text, "count", "p99.9_ms"),
                         [["1"] * 3, ["0.000001", "1.25", "9007199254.740993"]])
        as_json = self.hindstat("sql", "select -1500 a_ns, -15 b_ns, 2500.0 c_ns, null d_ns, 9 e",
                                "--time-unit", "µs", "--format", "json").stdout
        self.assertEqual(json.loads(as_json),
                         [{"a_us": -1.5, "b_us": -0.015, "c_us": 2.5, "d_us": None, "e": 9}])
        self.assertIn(" 0.00125 s ", self.hindstat("latency", "=1+1", "--time-unit", "s").stdout)

    def test_a_decimal_comma_never_splits_a_number_or_touches_a_text(self):
        for options, delimiter in (((), ";"), (("--delimiter", ","), ","),
                                   (("--delimiter", "tab"), "\t")):
            text = self.written("latency", "--decimal-comma", "--time-unit", "ms", *options)
            self.assertEqual(self.columns(text, "name", "p99.9_ms", delimiter=delimiter), [
                ["1.10", "'=1+1", "缓存;读取"], ["0,000001", "1,25", "9007199254,740993"]])

    def test_these_options_choose_csv_and_are_refused_with_another_format(self):
        self.assertTrue(self.hindstat("failures", "--delimiter", "|").stdout.startswith("name|"))
        self.hindstat("failures", "-o", "out.tsv")
        self.assertTrue((self.folder / "out.tsv").read_text().startswith("name\tcalls\t"))
        for options, cause in ((("--excel", "-o", "a.json"), "it is for CSV, not for json"),
                               (("--delimiter", ";;"), "not one mark"),
                               (("--delimiter", '"'), "not one mark"),
                               (("--time-unit", "msec"), "ns, us, ms")):
            self.assertIn(cause, self.hindstat("failures", *options, status=2).stderr)

    def test_it_warns_of_more_lines_than_a_sheet_has(self):
        query = "with n(i) as (select 1 union all select i + 1 from n limit {}) select i from n"
        for rows in (1_048_575, 1_048_576)[bool(SANITIZER):]:
            done = self.hindstat("sql", query.format(rows), "--excel", "-o", os.devnull)
            self.assertEqual("shows only the first" in done.stderr, rows == 1_048_576)


@unittest.skipUnless(shutil.which("soffice"), "LibreOffice is not installed")
class LibreOffice(SpreadsheetCase):
    def read(self, delimiter, language, *options):
        """Each row's cells by heading, as (type, value)."""
        self.written("slowest", "--excel", "--time-unit", "ms", "--sort", "name", *options)
        profile = (self.folder / "profile").as_uri()
        self.run_program("soffice", "--headless", f"-env:UserInstallation={profile}",
                         f"--infilter=CSV:{ord(delimiter)},34,76,1,,{language},false,true",
                         "--convert-to", "fods", "out.csv")
        rows = []
        for row in ElementTree.parse(self.folder / "out.fods").iter(f"{TABLE}table-row"):
            self.assertFalse(any(cell.get(f"{TABLE}formula") for cell in row))
            rows.append([(cell.get(f"{OFFICE}value-type"),
                          cell.get(f"{OFFICE}value") or "".join(cell.itertext()).strip())
                         for cell in row])
        return [dict(zip((name for _, name in rows[0]), row)) for row in rows[1:]]

    def test_numbers_arrive_as_numbers_times_as_dates_and_names_as_text(self):
        english, german = 1033, 1031
        for rows in (self.read(",", english), self.read(";", german, "--decimal-comma")):
            self.assertEqual([row["name"] for row in rows],
                             [("string", "'1.10"), ("string", "'=1+1"), ("string", "缓存;读取")])
            self.assertEqual(rows[1]["duration_ms"], ("float", "1.25"))
            self.assertEqual(rows[2]["id"], ("string", f"'{LONG_ID}"))
            self.assertEqual({row["time"][0] for row in rows}, {"date"})
