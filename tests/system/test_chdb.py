"""The same SQL on a current ClickHouse. `./dev chdb` installs it, and names it in TEST_CHDB."""

import os
import unittest

import clickhouse
from fleets import EACH_REPORT, ODD_NAME, FleetCase, many_choices, random_questions
from support import SEED, SOAK, SOURCE


@unittest.skipUnless(os.environ.get("TEST_CHDB"), "it needs the npm package chdb: ./dev chdb")
class CurrentEngine(FleetCase):
    def setUp(self):
        super().setUp()
        port, = clickhouse.free_ports(1)
        self.server = clickhouse.Server(self.folder, port, [
            "node", SOURCE / "tests/system/fleet/chdb_server.js", os.environ["TEST_CHDB"],
            self.folder, str(port)])
        self.addCleanup(self.server.stop)
        self.server.start()
        self.url = self.server.url("fleet")

    def test_each_report_gives_what_the_files_give(self):
        self.assertGreaterEqual(int(self.server.sql("SELECT version()")[0][0].split(".")[0]), 25)
        self.server.sql("SET limit = 1, prefer_column_name_to_alias = 1")  # As a profile might.
        for periods in (50, 160):
            stores = self.simulate(periods)
            self.hindstat("push", self.url, "-d", stores, "--retry-for", "0")
        self.server.sql("TRUNCATE TABLE fleet.run_rows")  # So all is sent twice.
        self.hindstat("push", self.url, "-d", stores, "--retry-for", "0")
        for question in EACH_REPORT + [["latency", ODD_NAME]] + many_choices(
                self.report("runs", "-d", stores)):
            with self.subTest(question):
                self.assertTrue(self.assert_same(stores, self.url, question, status=0))
        self.assert_same_review(stores, self.url)
        for question in random_questions(SEED, 40 * SOAK):
            with self.subTest(question):
                self.assert_same(stores, self.url, question)
