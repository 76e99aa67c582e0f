"""stuck, top and incidents: looking at processes from outside while they live."""

import fcntl
import os
import pty
import shutil
import signal
import termios
import time

from host import FAIL, OK, HostCase
from support import HINDSTAT, pick, wait_until


class Stuck(HostCase):
    def test_a_stopped_process_is_read_while_the_store_is_locked(self):
        host = self.recording_host()
        before = time.monotonic_ns()
        host.begin(0, host.op("step"), 7)
        host.begin(1, host.op("copy"))
        begun = time.monotonic_ns()
        host.process.send_signal(signal.SIGSTOP)
        with open(f"{self.db}-lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            asked = time.monotonic_ns()
            rows = self.report("stuck")
        self.assertEqual(list(rows[0])[:6], "node pid thread name age_ns id".split())
        pid = str(host.pid)
        self.assertEqual(pick(rows, "pid", "thread", "name", "id"),
                         [(pid, pid, "step", "7"), (pid, pid, "copy", "")])
        self.assertLess(0.99 * (asked - begun), int(rows[1]["age_ns"]))
        self.assertLess(int(rows[0]["age_ns"]), 1.01 * (time.monotonic_ns() - before))

    def test_finding_nothing_is_fine_but_looking_at_nothing_is_no_data(self):
        host = self.recording_host()
        host.begin(0, host.op("step"))
        self.assertEqual(self.report("stuck", "--older-than", "1h"), [])
        self.assertIn("did you mean 'step'", self.hindstat("stuck", "setp", status=3).stderr)
        host.finish()
        self.assertEqual(self.report("stuck"), [])

    def test_with_no_store_named_it_looks_at_the_whole_machine(self):
        for name in ("test.db", "other.db"):
            host = self.recording_host(HINDSTAT_DB=name)
            host.begin(0, host.op(name))
        self.assertEqual(pick(self.report("stuck"), "name"), [("test.db",)])
        self.assertEqual(pick(self.report("stuck", env={"HINDSTAT_DB": ""}), "name"),
                         [("test.db",), ("other.db",)])

    def hang(self):
        """Ranks 0 to 2 wait in collective 9. Rank 3 is loading, and rank 4 is still in 8."""
        ranks = [self.recording_host(RANK=str(rank)) for rank in range(5)]
        self.recording_host().flush()  # Not of the job.
        for rank in ranks[:3]:
            rank.begin(0, rank.op("all_reduce"), 9)
        ranks[3].begin(0, ranks[3].op("step"))
        ranks[3].begin(1, ranks[3].op("load_batch"), 77)
        ranks[4].begin(0, ranks[4].op("all_reduce"), 8)
        return ranks

    def assert_names_the_late(self, ranks, verb, *options):
        rows = self.report("stuck", *options)
        self.assertEqual({row["pid"]: set(row["waiting_for"].split()) for row in rows
                          if row["waiting_for"]},
                         {str(rank.pid): {f"node1:{late.pid}" for late in ranks[3:]}
                          for rank in ranks[:3]})
        notes = self.hindstat("stuck", *options).stderr
        self.assertRegex(notes, "3 runs have waited .* in all_reduce, id 9")
        self.assertRegex(notes, rf"\(rank 3\) {verb} in load_batch, id 77")
        self.assertRegex(notes, rf"\(rank 4\) {verb} in all_reduce, id 8")

    def test_it_names_the_peers_that_have_not_arrived(self):
        self.assert_names_the_late(self.hang(), "is")

    def test_a_copied_store_shows_the_same_after_the_job_is_gone(self):
        ranks = self.hang()
        for rank in ranks:
            rank.flush()
            rank.process.kill()
            rank.process.wait()
        (self.folder / "copy").mkdir()
        for name in ("test.db", "test.db-wal"):
            shutil.copy(self.folder / name, self.folder / "copy")
        self.assert_names_the_late(ranks, "was last seen", "-d", "copy")
        self.assert_names_the_late(ranks, "died")

    def test_an_old_death_is_not_stuck_now(self):
        dead = self.recording_host()
        dead.begin(0, dead.op("step"))
        dead.process.kill()
        dead.process.wait()
        self.recording_host().op("step")
        self.assertEqual(self.report("stuck"), [])
        self.assertEqual(pick(self.report("stuck", "--since", "1h"), "state"), [("died",)])


class Top(HostCase):
    def busy_host(self):
        host = self.recording_host()
        serve = host.op("serve", "peer=1")
        host.repeat(50, "record", serve, 5, OK)  # Stored, and so no longer shown.
        host.flush()
        host.repeat(197, "record", serve, 10, OK)
        host.repeat(3, "record", host.op("serve", "peer=2"), 120, FAIL)
        host.add(host.counter("bytes"), 4096)
        host.begin(0, serve)
        return host

    def test_once_shows_the_open_period(self):
        host = self.busy_host()
        serve, sent = self.report("top", "--once", "serve", "bytes")
        self.assertEqual(pick([serve], "pid", "count", "p99_ns", "failures", "open"),
                         [(str(host.pid), "200", "120", "3", "1")])
        self.assertGreater(int(serve["oldest_open_ns"]), 0)
        self.assertAlmostEqual(float(sent["rate_per_s"]), 4096e9 / int(sent["window_ns"]))

    def test_a_mistyped_name_is_no_data(self):
        self.busy_host()
        self.assertIn("did you mean 'bytes'", self.hindstat("top", "byets", status=3).stderr)

    def test_no_live_process_is_no_data(self):
        self.recording_host().finish()
        self.hindstat("top", "--once", status=3)

    def test_at_a_terminal_it_redraws_until_q_and_leaves_the_terminal_as_it_was(self):
        host = self.busy_host()
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        settings = termios.tcgetattr(theirs)
        top = self.start(HINDSTAT, "top", "--interval", "50ms", stdin=theirs, stdout=theirs)
        os.set_blocking(ours, False)
        shown = bytearray()

        def has_shown(text):
            try:
                shown.extend(os.read(ours, 65536))
            except BlockingIOError:
                pass
            return text in shown

        wait_until(lambda: has_shown(b"serve"), "the first view is drawn")
        host.count(host.op("newcomer"), OK)
        wait_until(lambda: has_shown(b"newcomer"), "a later view is drawn")
        os.write(ours, b"q")
        wait_until(lambda: has_shown(b"\033[?1049l"), "the first screen is back")
        self.assertEqual((top.wait(), termios.tcgetattr(theirs)), (0, settings))


class Incidents(HostCase):
    def test_each_cause_is_listed_and_none_is_fine(self):
        host = self.recording_host(HINDSTAT_INCIDENTS_SLOWER_THAN="serve=1s")
        self.assertEqual(self.report("incidents"), [])
        host.trigger("out of blocks")
        host.record(host.op("serve"), 2 * 10**9, OK, 12)
        host.watchdog(0, "loop", 1)
        self.wait_for_rows("SELECT 1 FROM incident_rows WHERE kind = 'stall'")
        rows = self.report("incidents")
        self.assertEqual(pick(rows, "cause", "name", "id"), [
            ("trigger", "out of blocks", ""), ("slow", "serve", "12"), ("stall", "loop", "")])
        self.assertEqual(pick(self.report("incidents", "serve"), "duration_ns"), [("2000000000",)])
