"""The SQLite extension, and the values that the examples in docs/other-tools.md give."""

import contextlib
import json
import re
import shutil
import sqlite3
import unittest

from host import FAIL, FULL, MS, OK, HostCase
from pages import PAGES
from pythons import NEEDS_PLAIN_BUILD, python_that_runs
from support import BUILD

EXTENSION = BUILD / "lib" / "libhindstat_sqlite.so"
example = PAGES["other-tools.md"].example
NEEDS_SQLITE3 = unittest.skipUnless(shutil.which("sqlite3"), "sqlite3 is not installed")


@NEEDS_PLAIN_BUILD
class OtherTools(HostCase):
    def setUp(self):
        super().setUp()
        self.db = self.folder / "hindstat.db"
        self.env.update(HINDSTAT_DB=str(self.db), LD_LIBRARY_PATH=str(EXTENSION.parent))
        self.program = host = self.recording_host(HINDSTAT_LABELS="release=2.4")
        get, span = host.op("cache.get", None), host.op("traced", None)
        for ms in range(1, 101):
            host.record(get, ms * MS, FAIL if ms <= 20 else FULL if ms <= 30 else OK)
        host.span(span, 77)
        host.add(host.counter("cache.evictions", None), 120)
        depth = host.gauge("queue.depth", None)
        for level in (4, 9, 2):
            host.set(depth, level)
        host.flush()

    def stock(self, *statements, db=None, **options):
        return self.run_program("sqlite3", "-init", "/dev/null", "-readonly", db or self.db,
                                f".load '{EXTENSION}'", *statements, **options)

    @NEEDS_SQLITE3
    def test_sqlite3_reads_a_store_that_is_in_use(self):
        rows = [line.split("|") for line in
                self.run_program("sh", "-ec", example("sh"),
                                 env={"HOME": str(self.folder)}).stdout.splitlines()]
        self.assertEqual([row[0] for row in rows], ["cache.get", "traced", "traced"])
        self.assertAlmostEqual(int(rows[0][1]), 99 * MS, delta=99 * MS / 128)
        duration = self.value("SELECT total_ns FROM ops WHERE name = 'traced'")
        self.assertEqual(rows[2], ["traced", "77", str(duration)])

    @NEEDS_SQLITE3
    def test_the_extension_says_what_it_cannot_read(self):
        self.program.finish()
        self.assertIn("not a histogram",
                      self.stock("SELECT hst_percentile(x'ff', 50)", status=1).stderr)
        events = "SELECT count(*) FROM trace_events"
        self.assertIn("not a hindstat store", self.stock(events, db=":memory:", status=1).stderr)
        with contextlib.closing(sqlite3.connect(self.db, isolation_level=None)) as store:
            store.executescript("INSERT INTO format_versions VALUES (99, 1, 99);"
                                "PRAGMA user_version = 99")
            self.assertEqual(self.stock(events).stdout, "1\n")
            store.execute("UPDATE format_versions SET oldest_reader = 99 WHERE version = 99")
            self.assertIn("too new", self.stock(events, status=1).stderr)

    @NEEDS_SQLITE3
    def test_the_extension_runs_no_view_that_has_the_name_of_a_table(self):
        self.program.finish()
        for name, undo in (("pragma_user_version", ""),
                           ("slices", "DROP VIEW pragma_user_version; DROP TABLE slices")):
            with contextlib.closing(sqlite3.connect(self.db, isolation_level=None)) as store:
                store.executescript(
                    f"{undo}; CREATE VIEW {name} AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL"
                    " SELECT i FROM n) SELECT max(i) AS user_version FROM n")
            self.assertIn(f"{name} is computed",
                          self.stock("SELECT count(*) FROM trace_events", status=1).stderr)

    def test_the_extension_brings_neither_sqlite_nor_a_recorder(self):
        symbols = self.run_program("nm", "-D", EXTENSION).stdout
        self.assertEqual(re.findall(r"\w (?:sqlite|hst)\w+", symbols), ["T sqlite3_extension_init"])
        headers = self.run_program("readelf", "-dn", EXTENSION).stdout
        self.assertNotRegex(headers, r"NEEDED.*(sqlite|hindstat)|\.note\.hindstat")

    def test_pandas(self):
        python = python_that_runs("import importlib.util as u, sqlite3;"
                                  "u.find_spec('pandas').name,"
                                  "sqlite3.Connection.enable_load_extension")
        shown = self.run_program(python, "-c", example("python") + "for table in (\n"
                                 "per_minute.reset_index(), by_release, p99, spans):\n"
                                 "    print(table.to_json(orient='records'))").stdout
        (minute,), by_release, p99, spans = map(json.loads, shown.splitlines())
        self.assertEqual((minute["start_ns"], minute["cache.evictions"]),
                         (self.value("SELECT start_ns FROM ops") // (60_000 * MS) * 60_000, 120))
        self.assertEqual(by_release[0],
                         {"release": "2.4", "name": "cache.get", "calls": 100, "mean_ms": 50.5})
        self.assertAlmostEqual(p99[0]["p99_ns"], 99 * MS, delta=99 * MS / 128)
        self.assertEqual([(span["name"], span["id"]) for span in spans], [("traced", 77)])

    def test_grafana(self):
        self.program.process.kill()
        self.program.process.wait()
        self.hindstat("recover")
        ((start_ns, end_ns),) = self.sql("SELECT start_ns, end_ns FROM runs")
        minute = start_ns // (60_000 * MS) * 60

        def first_rows(from_ms, to_ms):
            text = example("sql").replace("$__from", str(from_ms)).replace("$__to", str(to_ms))
            return [self.sql(query)[:1] for query in text.split(";\n")[:-1]]

        self.assertEqual(first_rows(start_ns // MS - 1, end_ns // MS + 1), [
            [(minute, "node1", 2)], [(minute, 0.2, 50.5, 100)], [(minute, 2, 9)],
            [(end_ns // (1000 * MS), f"api_driver {self.program.pid} died on node1")]])
        self.assertEqual(first_rows(0, start_ns // MS - 1000), [[]] * 4)
