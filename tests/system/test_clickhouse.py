"""Push and reports against two real servers. The local files say what each answer must be."""

import itertools
import json
import re
import shutil
import tempfile
import unittest

import clickhouse
import hlogs
from fleets import (EACH_REPORT, ODD_NAME, FleetCase, Proxy, many_choices, random_questions,
                    skip_without_libcurl)
from support import HINDSTAT, SANITIZER, SEED, SOAK, wait_until
from tracing import TracerCase

SUMS = [["failures", "--by", "run"], ["deltas", "--by", "run", "--every", "10m"]]
servers = []
databases = (f"test{number}" for number in itertools.count())


def setUpModule():
    if not clickhouse.PROGRAM:
        raise unittest.SkipTest("clickhouse-server is not installed")
    skip_without_libcurl()
    folder = tempfile.mkdtemp(prefix="hindstat-test-")
    unittest.addModuleCleanup(shutil.rmtree, folder, ignore_errors=True)
    servers.extend(clickhouse.start_cluster(folder, 2, unittest.addModuleCleanup))


class ClusterCase(FleetCase):
    def setUp(self):
        super().setUp()
        self.database = next(databases)
        self.url = servers[0].url(self.database)
        for server in servers:
            self.hindstat("push", server.url(self.database), "--init", "--cluster",
                          clickhouse.CLUSTER)
            self.addCleanup(server.sql, f"DROP DATABASE {self.database}")

    def push(self, stores, *options, url=None, **more):
        return self.hindstat("push", url or self.url, "-d", stores, "--retry-for", "0", *options,
                             **more).stderr

    def assert_sums(self, stores):
        for question in SUMS:
            self.assert_same(stores, self.url, question, status=0)

    def compact(self, stores):
        self.hindstat("compact", "-d", stores, "--keep", "fine=1s,minutes=1s,hours=forever")


class Reports(ClusterCase):
    def test_each_gives_what_the_files_give(self):
        stores = self.simulate()
        self.push(stores)
        for server in servers:
            self.assertNotEqual(server.sql(f"SELECT count() FROM {self.database}.run_rows"),
                                [["0"]])
        for question in EACH_REPORT + [["latency", ODD_NAME], ["failures", "idle*"]]:
            with self.subTest(question):
                self.assertTrue(self.assert_same(stores, self.url, question, status=0))
        self.assert_same(stores, servers[1].url(self.database), ["gauges", "--by", "pear,role"])
        self.assert_same(stores, self.url, ["latency", "request.srve"], status=3)
        if SANITIZER:
            return
        self.assert_same_review(stores, self.url)
        for question in random_questions(SEED, 4 * SOAK):
            with self.subTest(question):
                self.assert_same(stores, self.url, question)

    @unittest.skipIf(SANITIZER, "the client does the same as for finer rows")
    def test_windows_inside_rollups_are_answered_as_the_files_do(self):
        stores = self.simulate(seed=SEED)
        self.compact(stores)
        self.push(stores)
        inside = ["--since", "2026-03-28T10:20", "--until", "2026-03-28T10:40"]
        for question in [["deltas", *inside], ["failures", *inside, "--every", "10m"]]:
            self.assertTrue(self.assert_same(stores, self.url, question, status=0))
        for question in random_questions(SEED + 1, 3 * SOAK):
            with self.subTest(question):
                self.assert_same(stores, self.url, question)


@unittest.skipIf(SANITIZER, "the client does the same as in the other tests")
class ExactlyOnce(ClusterCase):
    def test_a_second_push_sends_nothing_and_a_later_one_only_what_is_new(self):
        stores = self.simulate(60)
        self.push(stores)
        self.assertIn("is up to date", self.push(stores))
        self.assert_same(stores, self.url, SUMS[0], status=0)
        for server in servers:
            server.sql("SYSTEM STOP MERGES")
            self.addCleanup(server.sql, "SYSTEM START MERGES")
        self.push(self.simulate(), url=servers[1].url(self.database))
        self.assert_sums(stores)
        slices = sum(self.value("SELECT count(*) FROM slices", db=db) for db in stores.glob("*.db"))
        self.assertEqual(servers[0].sql(f"SELECT count() FROM {self.database}.all_slices"),
                         [[str(slices)]])

    def test_a_push_that_is_killed_after_any_insert_counts_once(self):
        def kill_pusher(proxy, handler, body):
            answer = proxy.forward(handler, body)
            if not re.match(rb"INSERT INTO \S+_%s " % table, body):
                return answer
            wait_until(lambda: pushers, "the pusher is known").pop().kill()
            return None

        stores = self.simulate(40)
        proxy = Proxy(self, kill_pusher, servers[0].port)
        pushers = []
        for table in (b"series_rows", b"op_rows", b"slices", b"run_rows"):
            pusher = self.start(HINDSTAT, "push", proxy.url(self.database), "-d", stores)
            pushers.append(pusher)
            self.assertEqual(pusher.wait(), -9)
            if table == b"op_rows":
                self.hindstat("failures", "-d", self.url, status=3)
        self.assertIn("is up to date", self.push(stores))
        self.assert_sums(stores)

    def test_a_push_after_compaction_fills_the_gap_with_rollups(self):
        stores = self.simulate(45)
        self.push(stores)
        whole = self.simulate(110, folder="whole")
        self.compact(self.simulate(110))
        self.push(stores)
        daily = ("latency", "--by", "run", "--every", "1d", "-d")
        self.assertEqual(self.report(*daily, self.url), self.report(*daily, whole))
        # Windows that cut rollups, of which the server has some of the periods too.
        calls = [sum(int(row["calls"]) for row in self.report("failures", "-d", source, *window))
                 for source, window in [(whole, ["--every", "1d"]), (self.url, ["--by", "period"]),
                                        (self.url, ["--until", "2026-03-28T13:00:01"]),
                                        (self.url, ["--since", "2026-03-28T13:00:01"])]]
        self.assertEqual([calls[1], calls[2] + calls[3]], [calls[0]] * 2)
        self.assertIn("is up to date", self.push(whole))

    def test_a_shard_that_is_down_fails_reports_and_delays_pushes(self):
        stores = self.simulate(30)
        self.push(stores)
        self.simulate(60)

        def stop_shard(proxy, handler, body):
            if body.startswith(b"INSERT INTO") and b"op_rows" in body[:60] and not stopped:
                servers[1].stop()
                stopped.append(True)
            return proxy.forward(handler, body)

        stopped = []
        proxy = Proxy(self, stop_shard, servers[0].port)
        follower = self.start(HINDSTAT, "push", proxy.url(self.database), "-d", stores, "--follow",
                              "--interval", "200ms")
        try:
            self.assertRegex(follower.stderr.readline(), "trying again in .*a shard is down")
            for report in ("latency", "runs"):
                done = self.hindstat(report, "-d", self.url, status=2)
                self.assertEqual(done.stdout, "")
                self.assertIn("a shard is down", done.stderr)
            self.assertIn("a shard is down", self.push(stores, status=2))
        finally:
            servers[1].stop()
            servers[1].start()
        self.assertTrue(any(line.startswith("pushed") for line in follower.stderr))
        self.simulate(70)
        wait_until(lambda: servers[0].sql(f"SELECT min(last_period) FROM {self.database}."
                                          "all_run_rows FINAL") == [["70"]], "it has followed")
        wait_until(lambda: "up to date" in self.push(stores), "the rollups are there too")
        self.assert_sums(stores)


class OneServer(FleetCase, TracerCase):
    def setUp(self):
        super().setUp()
        self.database = next(databases)
        self.url = servers[0].url(self.database)
        self.addCleanup(servers[0].sql, f"DROP DATABASE IF EXISTS {self.database}")

    def refusal(self, *arguments, **options):
        done = self.hindstat(*arguments, status=2, **options)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_a_recording_is_pushed_with_an_account_and_an_open_trace_is_not(self):
        self.hindstat("run", "--", "true")
        host = self.host()
        self.open_tracer(host)
        self.assertIn("`hindstat push` makes them", self.refusal("runs", "-d", self.url))
        secret = self.folder / "secret"
        secret.write_bytes(b"\xef\xbb\xbf" + clickhouse.PASSWORD.encode() + b"\r\n")
        account = {"HINDSTAT_CLICKHOUSE_USER": clickhouse.USER}
        said = self.refusal("push", self.url,
                            env={**account, "HINDSTAT_CLICKHOUSE_PASSWORD": "oops"})
        self.assertIn("refused the account", said)
        self.assertNotIn("oops", said)
        said = self.hindstat("push", self.url, env={
            **account, "HINDSTAT_CLICKHOUSE_PASSWORD_FILE": str(secret)}).stderr
        self.assertIn("left out 1 trace", said)
        reader = {"HINDSTAT_CLICKHOUSE_USER": "reader", "HINDSTAT_DB": self.url}
        self.assertEqual([row["program"] for row in self.report("runs", env=reader)], ["true"])
        self.assertEqual(len(self.report("runs")), 2)
        self.assert_same(self.db, self.url, ["gauges"], status=0)

        servers[0].sql(f"INSERT INTO {self.database}.layout VALUES (2, '', 1)")
        self.assertIn("have version 2", self.refusal("push", self.url))
        self.assertIn("have version 2", self.refusal("runs", "-d", self.url))

    def test_an_error_after_http_200_fails_the_report(self):
        def fail_late(proxy, handler, body):
            if body.startswith(b"SELECT name, labels"):
                body = (b"SELECT 'x', '{}', 'op', 'span', '',"
                        b" toString(throwIf(number = 150000)), '.' FROM system.numbers")
            status, answer = proxy.forward(handler, body)
            statuses.add(status)
            return status, answer

        statuses = set()
        stores = self.simulate(20)
        self.hindstat("push", self.url, "-d", stores, "--finest", "minutes")
        self.assertEqual(servers[0].sql(f"SELECT min(tier) FROM {self.database}.op_rows"), [["1"]])
        proxy = Proxy(self, fail_late, servers[0].port)
        self.assertRegex(self.refusal("latency", "kv.*", "-d", proxy.url(self.database)),
                         "the answer broke off: Code: 395")
        self.assertEqual(statuses, {200})

    def test_a_file_that_was_imported_with_two_periods_counts_once(self):
        (self.folder / "t.json").write_text(json.dumps(
            [{"ph": "X", "name": "f", "pid": 1, "tid": 1, "ts": i * 10**6, "dur": 5}
             for i in range(30)]))
        for period in ("10s", "1s"):
            self.hindstat("import", "t.json", "--period", period, "-d", f"{period}.db")
            said = self.hindstat("push", self.url, "-d", f"{period}.db").stderr
        self.assertIn("left out 1 import", said)
        self.assertEqual(sum(int(row["calls"]) for row in self.report(
            "failures", "--by", "period", "-d", self.url)), 30)

    def test_the_longest_name_of_a_database_and_the_most_conditions(self):
        self.cap(mib=512, seconds=20)
        stores, name = self.simulate(2), "a-" + "d" * 126
        self.assertIn("HOST:PORT/DATABASE", self.refusal("push", servers[0].url(name + "d")))
        self.addCleanup(servers[0].sql, f"DROP DATABASE IF EXISTS `{name}`")
        self.hindstat("push", servers[0].url(name), "-d", stores)
        keys = [f"--where=k{i}!=x" for i in range(33)]
        self.assertIn("limit of 32", self.refusal("failures", *keys, "-d", servers[0].url(name)))
        for question in many_choices(self.report("runs", "-d", stores)) + [["failures", *keys[1:]]]:
            self.assertTrue(self.assert_same(stores, servers[0].url(name), question, status=0))

    def test_a_bucket_holds_fewer_than_2_to_the_64_calls(self):
        self.cap(mib=512, seconds=20)
        for node, calls in enumerate((2**63 - 1, 2**63 - 1, 1, 1)):
            if node == 3:
                self.assertEqual(self.report("latency", "-d", self.url)[0]["count"], str(2**64 - 1))
            self.hindstat("import", "-", "--node", node,
                          stdin=hlogs.log([hlogs.line(0, {1: calls}, "op")]))
            self.hindstat("push", self.url)
        self.refusal("latency", "-d", self.url)

    def test_a_cluster_that_cannot_hold_the_tables_is_refused(self):
        push = ("push", self.url, "-d", self.simulate(1), "--retry-for", "0", "--cluster")
        self.assertIn("knows no cluster 'absent'", self.refusal(*push, "absent"))
        self.assertIn("has replicas", self.refusal(*push, "twins"))
        self.assertIn("lacks the tables", self.refusal(*push, clickhouse.CLUSTER))
        self.assertIn("not made for the cluster", self.refusal(*push, "twins"))
