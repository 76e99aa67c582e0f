"""The cap, compact, forget, merge and the SQLite export, with real recorders."""

import contextlib
import fcntl
import os
import pty
import resource
import shutil
import sqlite3
import time

from host import OK, HostCase
from support import HINDSTAT, pick

MIB = 2**20


class HistoryCase(HostCase):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_FAMILIES"] = "process=off,cgroup=off,hindstat=off"

    def record(self, release, periods=3, **env):
        """In period p, `sent` counts p and `get` has a call of 10 p ns. The host goes on."""
        host = self.recording_host(HINDSTAT_LABELS=f"release={release}", **env)
        self.add_periods(host, range(1, periods + 1))
        return host

    def add_periods(self, host, periods):
        for period in periods:
            host.add(host.counter("net.sent"), period)
            host.record(host.op("kv.get"), 10 * period, OK)
            host.flush()

    def sent(self, *where):
        return pick(self.report("deltas", "net.sent", "--by", "release", *where),
                    "release", "delta")

    def facts(self, *where):
        return {row["name"]: row["value"] for row in self.report("info", *where)}

    def files(self, pattern="test.db*"):
        return sorted(self.folder.glob(pattern))


class Cap(HistoryCase):
    def test_it_holds_with_the_wal_while_processes_write_and_no_count_is_lost(self):
        self.cap(mib=256, seconds=60)
        hosts = [self.recording_host(HINDSTAT_MAX_SIZE=size) for size in ("4MiB", "1MiB")]
        ops = [[host.op(f"op.{i}", None) for i in range(150)] for host in hosts]
        most = 0
        for period in range(190):
            for host, handles in zip(hosts, ops):
                for op in handles:
                    host.send("record", op, 1000 + period, OK, 2**60 + period)
                host.send("flush")
            for host, handles in zip(hosts, ops):
                self.assertEqual({host.answer() for _ in range(len(handles) + 1)}, {"0"})
            most = max(most, sum(path.stat().st_size for path in self.files()))
        for host in hosts:
            host.finish()
        self.assertTrue(2 * MIB < most <= 4 * MIB, most)
        facts = self.facts()
        self.assertEqual(facts["max_bytes"], str(4 * MIB))  # As its first writer set it.
        self.assertGreater(int(facts["tier.fine.evicted_bytes"]), 0)
        self.assertEqual(set(pick(self.report("latency"), "count", "total_ns")),
                         {("380", str(2 * sum(range(1000, 1190))))})
        self.hindstat("check")


class Compact(HistoryCase):
    def test_a_dry_run_shows_what_the_real_one_then_does(self):
        self.record("a").finish()
        before = [path.read_bytes() for path in (self.db, self.folder / "test.db-wal")]
        options = ("--keep", "fine=0, Minutes = 3 days", "--max-size", "64MiB")
        preview = {row["tier"]: row for row in self.report("compact", *options, "--dry-run")}
        self.assertEqual([path.read_bytes() for path in (self.db, self.folder / "test.db-wal")],
                         before)
        done = {row["tier"]: row for row in self.report("compact", *options)}
        self.assertEqual(preview["fine"], done["fine"])
        self.assertEqual(preview["file"], done["file"])
        self.assertEqual(done["fine"]["after_bytes"], "0")
        self.assertEqual(done["fine"]["expired_bytes"], done["fine"]["before_bytes"])
        self.assertEqual(self.sql("SELECT min(period), max(last_period), sum(delta) FROM counters"
                                  " WHERE name = 'net.sent'")[0][::2], (1, 6))

        self.record("b", HINDSTAT_MAX_SIZE="2MiB").finish()
        facts = self.facts()
        self.assertEqual((facts["max_bytes"], facts["tier.minutes.keep_ns"]),
                         (str(64 * MIB), str(3 * 86400 * 10**9)))
        self.assertGreater(int(facts["family.kv.bytes"]), int(facts["family.net.bytes"]))
        self.assertEqual(self.sent(), [("a", "6"), ("b", "6")])

    def test_a_window_finer_than_what_is_left_is_answered_and_the_report_says_so(self):
        self.record("a").finish()
        start = self.value("SELECT start_ns FROM ops WHERE period = 2")
        self.hindstat("compact", "--keep", "hours=0")
        since, until = (f"@{ns // 10**9}.{ns % 10**9:09}" for ns in (start, start + 1))
        done = self.hindstat("latency", "--since", since, "--until", until, "--format", "csv")
        self.assertIn("kv.get,3,60,", done.stdout)
        self.assertIn("only rollups of up to 1d are left", done.stderr)

    def test_a_death_keeps_its_last_periods_and_a_post_mortem_says_when_they_are_gone(self):
        host = self.record("a")
        host.process.kill()
        host.process.wait()
        self.hindstat("compact", "--keep", "hours=0")
        self.assertIn("kv.get", self.hindstat("postmortem").stdout)
        self.hindstat("compact", "--keep", "incidents=0")
        self.assertIn("no longer kept", self.hindstat("postmortem").stderr)

    def test_exact_latency_knows_that_its_spans_were_evicted(self):
        host = self.recording_host()
        host.span(host.op("work"), 1)
        host.finish()
        self.hindstat("latency", "--exact")
        self.hindstat("compact", "--keep", "traces=0")
        self.assertIn("were evicted", self.hindstat("latency", "--exact", status=2).stderr)
        self.assertEqual(pick(self.report("latency"), "count"), [("1",)])

    def test_mistakes_name_their_cause_and_change_nothing(self):
        self.record("a").finish()
        for option, value, cause in (("--keep", "minuts=1d", "minutes"), ("--keep", "7", "--keep"),
                                     ("--keep", "fine=1d,", "--keep"),
                                     ("--keep", "6M", "months or minutes"),
                                     ("--keep", "hours=12m", "months or minutes"),
                                     ("--max-size", "100", "at least 1MiB")):
            self.assertIn(cause, self.hindstat("compact", option, value, status=2).stderr)
        self.assertEqual(self.facts()["tier.fine.keep_ns"], str(2 * 86400 * 10**9))


class Forget(HistoryCase):
    def test_it_shows_and_removes_the_runs_that_have_ended_from_every_copy(self):
        for release in "ab":
            self.record(release).finish()
        running = self.record("b")
        self.hindstat("export", "-o", "copy.db")
        where = ("--where", "release=b", "-d", self.folder)
        self.assertEqual(pick(self.report("forget", *where, "-n"), "state"), [("exited",)])
        self.assertEqual(self.sent(), [("a", "6"), ("b", "12")])
        self.assertIn("kept 1 run that is still running", self.hindstat("forget", *where).stderr)
        running.finish()
        self.assertEqual(self.sent("-d", self.folder), [("a", "6"), ("b", "6")])
        self.hindstat("check", "-d", self.folder)

    def test_at_a_terminal_it_asks(self):
        self.record("a").finish()
        for answer, runs in ((b"\n", 1), (b"y\n", 0)):
            ours, theirs = pty.openpty()
            os.write(ours, answer)
            process = self.start(HINDSTAT, "forget", "--where", "release=a", stdin=theirs)
            self.assertIn("Remove 1 run", process.communicate(timeout=60)[1])
            os.close(ours)
            os.close(theirs)
            self.assertEqual(self.value("SELECT count(*) FROM runs"), runs)

    def test_a_filter_that_could_take_too_much_removes_nothing(self):
        self.record("a").finish()
        for arguments in ((), ("--where", "relase!=b"), ("--where", "name=kv.get"),
                          ("--where", "release!=")):
            self.hindstat("forget", *arguments, status=2)
        self.hindstat("forget", "--where", "release=c", status=3)
        self.assertEqual(self.sent(), [("a", "6")])


class Merge(HistoryCase):
    def merge(self, *sources):
        return pick(self.report("merge", *sources, "-o", "all.db"), "new", "updated", "unchanged")

    def test_it_can_be_repeated_as_a_store_grows_and_is_compacted(self):
        host = self.record("a")
        self.assertEqual(self.merge(self.db), [("1", "0", "0")])
        self.assertEqual(self.merge(self.folder), [("0", "0", "1")])
        self.add_periods(host, [4, 5])
        host.finish()
        self.record("b").finish()
        self.hindstat("compact", "--keep", "minutes=0")
        self.assertEqual(self.merge(self.db), [("1", "1", "0")])
        self.assertEqual(self.sent("-d", "all.db"), [("a", "15"), ("b", "6")])
        self.assertEqual(self.sent("-d", self.folder), [("a", "15"), ("b", "6")])
        self.hindstat("check", "-d", "all.db")

    def test_a_backup_goes_into_the_live_store_that_it_came_from(self):
        host = self.record("a")
        self.hindstat("export", "-o", "backup.db")
        self.record("b", HINDSTAT_DB=str(self.folder / "other.db")).finish()
        self.add_periods(host, [4])
        self.hindstat("merge", "backup.db", "other.db", "-o", self.db)
        self.add_periods(host, [5])
        host.finish()
        self.assertEqual(self.sent(), [("a", "15"), ("b", "6")])
        self.hindstat("check")

    def test_commands_that_change_a_store_wait_for_one_another(self):
        self.record("a").finish()
        self.record("b", HINDSTAT_DB=str(self.folder / "other.db")).finish()
        (self.folder / "stacks.txt").write_text("main;work 5\n")
        self.cap(mib=256, seconds=20)
        with open(f"{self.db}-lock", "r+b") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX, 1)  # As one of them does.
            commands = [self.start(HINDSTAT, *words) for words in (
                ("merge", "other.db", "-o", self.db), ("import", "stacks.txt"),
                ("forget", "--where", "release=a", "--yes"))]
            time.sleep(0.5)
            self.assertEqual([command.poll() for command in commands], [None] * 3)
            self.assertEqual(self.sent(), [("a", "6")])
        self.assertEqual([command.wait() for command in commands], [0] * 3)
        self.assertEqual(self.sent(), [("b", "6")])
        self.assertEqual(self.value("SELECT sum(weight) FROM pmu_samples"), 5)

    def test_what_is_not_a_store_is_refused_and_left_alone(self):
        self.record("a").finish()
        notes = self.folder / "notes.txt"
        notes.write_text("mine")
        for arguments in ((self.db, "-o", notes), (notes, "-o", "all.db"), (self.db,)):
            self.hindstat("merge", *arguments, status=2)
        self.assertEqual((notes.read_text(), self.files("all.db*")), ("mine", []))

    def test_a_folder_of_many_stores_needs_few_descriptors(self):
        self.record("a").finish()
        self.hindstat("export", "-o", "model.db")
        fleet = self.live / "fleet"
        fleet.mkdir()
        for node in range(120):
            path = shutil.copy(self.folder / "model.db", fleet / f"{node}.db")
            with contextlib.closing(sqlite3.connect(path)) as store, store:
                store.execute("UPDATE run_rows SET id = ?", (f"{node // 2:016x}",))

        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))

        self.assertEqual(pick(self.report("latency", "-d", fleet, preexec_fn=limit), "count"),
                         [("180",)])
        self.hindstat("merge", fleet, "-o", "all.db", preexec_fn=limit)
        self.assertEqual(self.sent("-d", "all.db"), [("a", "360")])


class Export(HistoryCase):
    def test_it_is_one_file_of_the_window_that_needs_no_write_to_read(self):
        host = self.record("a")
        start = self.value("SELECT start_ns FROM ops WHERE period = 2")
        for _ in range(2):  # An earlier export is replaced.
            self.hindstat("export", "--format", "sqlite", "-o", "out",
                          "--since", f"@{start // 10**9}.{start % 10**9:09}")
        host.finish()
        out = self.folder / "out"
        content = out.read_bytes()
        self.assertEqual(self.sql("SELECT period, delta, total FROM counters"
                                  " WHERE name = 'net.sent'", db=out), [(2, 2, 3), (3, 3, 6)])
        self.assertEqual(self.sent("-d", out), [("a", "5")])
        self.assertEqual(self.sent("-d", self.folder), [("a", "6")])
        self.hindstat("check", "-d", out)
        self.assertEqual((self.files("out*"), self.files(".*"), out.read_bytes()),
                         ([out], [], content))

    def test_flat_tables_need_no_extension(self):
        host = self.record("a")
        host.span(host.op("work"), 2**64 - 1)
        host.finish()
        self.hindstat("export", "--flat", "-o", "flat.db")
        flat = self.folder / "flat.db"
        self.assertEqual(self.sql("SELECT name, id FROM trace_events", db=flat),
                         [("work", str(2**64 - 1))])
        self.assertEqual(self.sql("SELECT * FROM percentiles WHERE name = 'kv.get'", db=flat),
                         [("kv.get", 3, 10, 20, 20, 30, 30, 30, 30)])
        self.assertEqual(self.sql("SELECT period, p99_ns FROM period_percentiles"
                                  " WHERE name = 'kv.get'", db=flat), [(1, 10), (2, 20), (3, 30)])
        self.assertEqual(pick(self.report("sql", "SELECT name FROM trace_events", "-d", flat),
                              "name"), [("work",)])

    def test_a_change_to_an_export_says_that_it_unseals_it_and_drops_the_flat_tables(self):
        for release in "ab":
            host = self.record(release)
            host.span(host.op(f"secret_of_{release}"), 1)
            host.finish()
        for number, command in enumerate((("merge", self.db, "-o"), ("compact", "-d"),
                                          ("forget", "--where", "release=a", "-d"))):
            sealed = self.folder / f"sealed{number}.db"
            self.hindstat("export", "--flat", "-o", sealed)
            self.assertIn(f"{sealed} was sealed", self.hindstat(*command, sealed).stderr)
            self.assertNotIn("sealed;", self.hindstat("compact", "-d", sealed).stderr)
            self.assertEqual(self.sql("SELECT name FROM sqlite_schema WHERE name GLOB"
                                      " '*percentiles' OR name = 'trace_events'", db=sealed), [])
        self.assertEqual(pick(self.report("sql", "SELECT name FROM trace_events", "-d", sealed),
                              "name"), [("secret_of_b",)])

    def test_it_overwrites_no_store_and_leaves_no_file_without_data(self):
        self.record("a").finish()
        self.hindstat("merge", self.db, "-o", "other.db")
        for arguments, status in ((("-o", self.db), 2), (("-o", "other.db"), 2),
                                  (("kv.get", "-o", "x.db"), 2),
                                  (("--until", "2001-01-01", "-o", "x.db"), 3)):
            self.hindstat("export", *arguments, status=status)
        self.assertEqual(self.files("x.db*") + self.files(".*"), [])
