"""What the engineer who is called at night sees of a death."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import unittest

from host import FAIL, OK, TIMEOUT, Host, HostCase
from support import HINDSTAT, driver


class DeathCase(HostCase):
    def kill(self, host):
        host.process.kill()
        host.process.wait()

    def sections(self, *options):
        found = {}
        for row in json.loads(self.hindstat("postmortem", "--format", "json", *options).stdout):
            found.setdefault(row["section"], []).append(row)
        return found

    def facts(self, section, *options):
        return {row["name"]: row["detail"] or row["value"]
                for row in self.sections(*options)[section]}


class Content(DeathCase):
    def setUp(self):
        super().setUp()
        host = self.recording_host(HINDSTAT_LABELS="rank=3",
                                   HINDSTAT_FAMILIES="process=off,cgroup=off")
        serve, fetch = host.op("serve"), host.op("fetch", "peer=7")
        steady, leak = host.gauge("steady"), host.gauge("leak")
        host.set(steady, 100)
        host.set(leak, 10)
        for _ in range(6):
            host.record(serve, 1000, OK)
            host.flush()
        host.set(leak, 900)
        host.record(serve, 9_000_000_000, OK, 41)
        for request, outcome in ((42, TIMEOUT), (43, FAIL), (44, TIMEOUT)):
            host.begin(0, fetch, request)
            host.end(0, outcome)
        host.trigger("giving up")
        host.begin(0, serve, 45)
        host.begin(1, fetch, 46)
        self.pid = host.pid
        self.kill(host)

    def test_programs_get_every_section(self):
        found = self.sections()

        def values(section, *columns):
            return [tuple(row[column] for column in columns) for row in found[section]]

        self.assertEqual(values("open_span", "thread", "depth", "name", "labels", "id"), [
            (self.pid, 0, "serve", None, 45), (self.pid, 1, "fetch", "peer=7", 46)])
        self.assertEqual(values("failure", "outcome", "value", "id"),
                         [("timeout", 2, 44), ("fail", 1, 43)])
        self.assertEqual(values("slowest", "duration_ns", "id")[0], (9_000_000_000, 41))
        self.assertEqual(values("incident", "detail", "name"), [("trigger", "giving up")])
        self.assertIn(("calls", 4), values("recovered", "name", "value"))
        self.assertNotIn("lost", found)
        # The last two periods, 10 and 900, against the five before.
        self.assertEqual([row for row in values("mover", "name", "detail", "before", "value")
                          if row[1] == "level"], [("leak", "level", 10, 455)])

    def test_people_get_one_screen(self):
        screen = self.hindstat("postmortem").stdout
        self.assertLessEqual(screen.count("\n"), 40)
        for expected in (f"api_driver, pid {self.pid} on node1", "rank=3", "▁▁▁▁▁▁█"):
            self.assertIn(expected, screen)
        self.assertRegex(screen, r"lost +nothing")

    def test_with_no_evidence_the_cause_is_unknown(self):
        ending = self.facts("ending")
        self.assertEqual(ending["cause"], "cause unknown")
        self.assertNotIn("signal", ending)

    def test_the_cgroup_s_evidence_is_shown(self):
        self.hindstat("recover")
        with contextlib.closing(sqlite3.connect(self.db)) as store:
            store.executescript("UPDATE run_endings SET signal = 9, oom_kills = 1,"
                                " cgroup_bytes = 3 << 30, cgroup_limit_bytes = 4 << 30")
        screen = self.hindstat("postmortem").stdout
        self.assertIn("killed by SIGKILL (9); its cgroup counted 1 OOM kill\n", screen)
        self.assertIn("3.00 GiB of 4.00 GiB (75%)", screen)

    def test_a_copy_says_that_it_lacks_the_end(self):
        (self.folder / "copy").mkdir()
        for name in ("test.db", "test.db-wal"):
            shutil.copy(self.folder / name, self.folder / "copy")
        self.assertIn("unrecovered", self.facts("lost", "-d", "copy"))
        self.assertEqual(self.facts("run", "-d", "copy")["state"], "unknown")
        self.assertEqual(len(self.segments()), 1)

    def test_recover_says_what_it_took_and_has_nothing_to_do_the_second_time(self):
        row, = self.report("recover")
        self.assertEqual((row["pid"], row["state"], row["calls"], row["open_spans"]),
                         (str(self.pid), "died", "4", "2"))
        self.assertEqual((self.report("recover"), self.segments()), ([], []))

    @unittest.skipUnless(os.geteuid() == 0, "only root can read as another user")
    def test_a_reader_who_may_not_write_is_told_what_is_waiting(self):
        self.folder.chmod(0o755)
        for file in self.folder.iterdir():
            file.chmod(0o644)
        program = shutil.copy(HINDSTAT, self.folder)
        done = self.run_program(program, "failures", "--format", "json",
                                preexec_fn=lambda: os.setuid(65534))
        self.assertEqual(sum(row["calls"] for row in json.loads(done.stdout)), 6)
        self.assertRegex(done.stderr, "1 unfinished run is waiting .* `hindstat recover`")
        done = self.run_program(program, "recover", preexec_fn=lambda: os.setuid(65534))
        self.assertNotIn("nothing to recover", done.stderr)


class OpenSpans(DeathCase):
    def test_the_screen_has_only_the_oldest_async_span_of_an_op(self):
        host = self.recording_host()
        waiting = host.op("waiting")
        for place in range(3):
            host.async_begin(place, waiting, 70 + place)
        host.begin(0, host.op("serve"), 80)
        self.kill(host)
        title, _, *rows = self.hindstat("postmortem").stdout.split("\n\n")[1].splitlines()
        self.assertEqual(title, "Open spans, 2 of 4 (CSV and JSON have all):")
        self.assertCountEqual([row.split()[-1] for row in rows], ["70", "80"])
        self.assertCountEqual([row["id"] for row in self.sections()["open_span"]], [70, 71, 72, 80])


class Choice(DeathCase):
    def test_the_latest_death_unless_another_is_asked_for(self):
        hosts = [self.recording_host(HINDSTAT_LABELS=f"rank={rank}") for rank in range(4)]
        for host in hosts[:3]:
            host.flush()
            self.kill(host)
        hosts[3].finish()
        self.assertEqual(self.facts("run")["pid"], hosts[2].pid)
        self.assertEqual(self.facts("run", "--where", "rank=0")["pid"], hosts[0].pid)
        end = self.value("SELECT end_ns FROM runs WHERE pid = ?", hosts[1].pid)
        self.assertEqual(self.facts("run", "--at", f"@{end // 10**9}.{end % 10**9:09}")["pid"],
                         hosts[1].pid)

    def test_a_death_far_from_the_time_asked_for_is_said_to_be(self):
        self.kill(self.recording_host())
        self.assertNotIn("near", self.hindstat("postmortem", "--at", "1s").stderr)
        self.assertRegex(self.hindstat("postmortem", "--at", "3h").stderr,
                         r"no death is near that time; this one is (2\.9.|3\.00) h later")

    def test_a_watched_program_that_fails_just_after_a_death_is_the_latest(self):
        self.kill(self.recording_host())
        self.hindstat("run", "sh", "-c", "exit 7", status=7)
        self.assertEqual(self.facts("ending")["cause"], "exited with status 7")

    def test_a_run_that_fell_silent_has_the_memory_of_its_last_period(self):
        host = self.recording_host()
        host.flush()
        self.hindstat("export", "--format", "sqlite", "-o", "copy.db")
        self.kill(host)
        stored = self.value("SELECT last FROM gauges WHERE name = 'process.rss_bytes'"
                            " ORDER BY period DESC", db=self.folder / "copy.db")
        self.assertEqual(self.facts("ending", "-d", "copy.db")["rss_bytes"], stored)

    def test_a_clean_exit_is_no_death_but_a_failing_one_is(self):
        self.recording_host().finish()
        self.hindstat("postmortem", status=3)
        host = self.recording_host()
        host.send("exit", 7)
        host.finish(7)
        self.assertEqual(self.facts("ending")["cause"], "exited with status 7")

    def test_a_watched_program_is_one_death_with_its_signal_and_its_spans(self):
        host = Host(self.start(HINDSTAT, "run", driver("api")))
        host.start()
        host.begin(0, host.op("serve"), 5)
        os.kill(self.value("SELECT max(pid) FROM runs"), signal.SIGTERM)
        host.process.wait()
        self.assertEqual(self.segments(), [])
        self.assertEqual(self.facts("ending")["cause"], "killed by SIGTERM (15)")
        self.assertEqual([row["id"] for row in self.sections()["open_span"]], [5])
        self.assertEqual(self.hindstat("postmortem").stderr, "")
