"""Starting, stopping, forking and exiting, and what the flusher thread is like."""

import json
import os
import re
import signal
import time
from pathlib import Path

from host import EACCESS, EFORMAT, ESTATE, MS, OK, Host, HostCase
from support import SANITIZER, driver, wait_until


def signal_mask(status_file, field):
    return int(re.search(rf"{field}:\s*(\w+)", Path(status_file).read_text())[1], 16)


class Runs(HostCase):
    def record_all(self, host, n):
        host.add(host.counter("x"), n)
        host.set(host.gauge("x"), n)
        host.record(host.op("x"), n, OK)

    def test_a_normal_exit_stores_the_last_period_and_the_status(self):
        before_ns = time.time_ns()
        host = self.recording_host(HINDSTAT_LABELS="role=decode")
        host.on(0, "add", host.counter("c"), 9)
        self.assertEqual(self.column("SELECT state FROM runs"), ["running"])
        host.send("exit", 7)
        host.finish(status=7)
        self.assertEqual(self.total("c"), 9)
        self.assertEqual(
            self.sql("SELECT node, pid, program, labels, state, exit_status FROM runs"
                     " WHERE ? <= start_ns AND start_ns < end_ns AND end_ns <= ?",
                     before_ns, time.time_ns()),
            [("node1", host.pid, "api_driver", '{"role":"decode"}', "exited", 7)])
        self.assertEqual(self.segments(), [])

    def test_the_flusher_does_not_keep_alive_a_process_whose_threads_have_all_left(self):
        if SANITIZER == "thread":
            self.skipTest("the sanitizer has a thread of its own")
        host = self.recording_host()
        host.add(host.counter("c"), 1)
        host.send("pthread_exit")
        host.finish()
        self.assertEqual((self.total("c"), self.column("SELECT state FROM runs")), (1, ["exited"]))

    def test_handles_last_across_stop_and_start_and_record_nothing_between(self):
        host = self.host()
        self.record_all(host, 1000)
        for n in (1, 2, 3):
            host.start()
            self.record_all(host, n)
            host.on(0, "add", host.counter("x"), 10)
            host.stop()
            self.record_all(host, 1000)
            host.on(0, "add", host.counter("x"), 1000)
        host.finish()
        self.assertEqual(
            self.sql("SELECT c.period, total, g.max, total_ns FROM counters c"
                     " JOIN gauges g USING (run, name) JOIN ops USING (run, name) ORDER BY 2"),
            [(1, 10 + n, n, n) for n in (1, 2, 3)])

    def test_stopping_gives_back_descriptors_and_the_thread(self):
        host = self.recording_host(HINDSTAT_PMU_EVENTS="task-clock")
        host.stop()
        process = Path(f"/proc/{host.pid}")
        threads = len(list(process.glob("task/*")))
        for _ in range(3):
            host.start()
            host.span(host.op("o"), 1)
            host.stop()
        self.assertEqual(sorted(path.name for path in process.glob("fd/*")), ["0", "1", "2"])
        wait_until(lambda: len(list(process.glob("task/*"))) <= threads, "the flusher is gone")
        self.assertLessEqual((process / "maps").read_text().count(".segment"), 1)

    def test_calls_that_do_not_fit_the_state_say_so(self):
        host = self.host()
        for command in ("flush", "reset"):
            self.assertEqual((host.call(command), host.error()),
                             (ESTATE, "the recorder is not running"))
        host.stop()
        host.start()
        self.assertEqual((host.try_start(), host.error()),
                         (ESTATE, "the recorder is already running"))
        host.on(0, "counter", "")
        self.assertEqual(host.error(), "the recorder is already running")
        host.flush()

    def test_switched_off_all_calls_succeed_and_no_file_is_made(self):
        host = self.recording_host(HINDSTAT_ENABLED="false", HINDSTAT_PERIOD="nonsense")
        self.record_all(host, 1)
        host.trigger("now")
        host.flush()
        host.reset()
        with host.child():
            self.record_all(host, 1)
        host.stop()
        host.finish()
        self.assertEqual([*self.folder.iterdir(), *self.live.iterdir()], [])

    def test_a_forked_child_is_a_run_of_its_own_from_zero_once_it_records(self):
        host = self.recording_host(HINDSTAT_LABELS="role=a")
        self.record_all(host, 100)
        with host.child():
            host.flush()
        with host.child() as child:
            self.assertEqual(host.value(host.counter("x")), 0)
            self.record_all(host, 20)
            with host.child() as grandchild:
                self.record_all(host, 3)
        self.record_all(host, 100)
        host.finish()
        self.assertEqual(
            self.sql("SELECT c.pid, total, g.max, total_ns FROM counters c"
                     " JOIN gauges g USING (run, name) JOIN ops USING (run, name) ORDER BY 2"),
            [(grandchild, 3, 3, 3), (child, 20, 20, 20), (host.pid, 200, 100, 200)])
        self.assertEqual([(json.loads(labels), state) for labels, state
                          in self.sql("SELECT labels, state FROM runs")],
                         [({"role": "a"}, "exited")] * 3)

    def test_a_forked_child_may_start_with_options_of_its_own(self):
        host = self.recording_host()
        with host.child() as child:
            host.start(labels="worker=1")
        self.assertEqual(self.sql("SELECT labels FROM runs WHERE pid = ?", child),
                         [('{"worker":"1"}',)])

    def test_periods_follow_each_other_and_end_just_after_multiples_of_their_length(self):
        host = self.recording_host(HINDSTAT_PERIOD="50ms")
        host.set(host.gauge("g"), 1)
        self.wait_for_rows("SELECT 1 FROM gauges WHERE period = 8")
        host.finish()
        periods = self.sql("SELECT start_ns, end_ns FROM finest_slices ORDER BY period")
        self.assertEqual([end for _, end in periods[:-1]], [start for start, _ in periods[1:]])
        for start, end in periods[:-1]:
            self.assertGreater(end // (50 * MS), start // (50 * MS))

    def test_the_flusher_is_named_and_blocks_signals_and_the_host_is_left_as_it_was(self):
        host = self.host()
        host.tid()
        status = f"/proc/{host.pid}/status"

        # The C library sets two real-time signals aside for itself once there are threads.
        def dispositions():
            return [signal_mask(status, field) % 2**31 for field in ("SigBlk", "SigCgt", "SigIgn")]

        before = dispositions()
        host.start()
        flushers = [task for task in Path(f"/proc/{host.pid}/task").iterdir()
                    if (task / "comm").read_text() == "hindstat-flush\n"]
        self.assertEqual(len(flushers), 1)
        blocked = signal_mask(flushers[0] / "status", "SigBlk")
        self.assertEqual({each for each in signal.valid_signals() if not blocked >> each - 1 & 1},
                         {signal.SIGKILL, signal.SIGSTOP})
        self.assertEqual(dispositions(), before)


class BadStores(HostCase):
    def assert_refused_and_runs_on(self, host, code, *reasons):
        self.assertEqual(host.try_start(db=self.bad), code)
        for reason in (str(self.bad), *reasons):
            self.assertIn(reason, host.error())
        counter = host.counter("c")
        host.add(counter, 100)
        host.span(host.op("o"), 1)
        self.assertEqual(self.segments(), [])
        self.db = self.make_folder(None) / "other.db"
        host.start(db=self.db)
        host.add(counter, 1)
        host.finish()
        self.assertEqual(self.total("c"), 1)

    def setUp(self):
        super().setUp()
        del self.env["HINDSTAT_DB"]
        self.bad = self.folder / "stores" / "bad.db"

    def test_a_missing_folder(self):
        self.assert_refused_and_runs_on(self.host(), EACCESS, "folder")
        self.assertFalse(self.bad.parent.exists())

    def test_a_folder_that_cannot_be_written(self):
        self.bad.parent.mkdir(mode=0o555)
        host = self.host()
        self.assertEqual(host.drop_capabilities(), 0)
        self.assert_refused_and_runs_on(host, EACCESS, "Permission denied")

    def test_a_store_that_cannot_be_written(self):
        self.bad.parent.mkdir()
        host = self.host()
        host.start(db=self.bad)
        host.stop()
        self.bad.chmod(0o444)
        self.assertEqual(host.drop_capabilities(), 0)
        self.assert_refused_and_runs_on(host, EACCESS)

    def test_a_folder_in_place_of_the_store(self):
        self.bad.mkdir(parents=True)
        self.assert_refused_and_runs_on(self.host(), EACCESS)

    def test_a_foreign_file_is_left_untouched(self):
        self.bad.parent.mkdir()
        self.bad.write_text("my notes\n" * 100)
        self.assert_refused_and_runs_on(self.host(), EFORMAT)
        self.assertEqual(self.bad.read_text(), "my notes\n" * 100)


class ClosedStreams(HostCase):
    def test_no_file_of_ours_lies_where_the_host_would_print(self):
        host = Host(self.start(driver("api"), preexec_fn=lambda: os.close(2)))
        host.start()
        host.flush()
        self.assertNotRegex(os.path.realpath(f"/proc/{host.pid}/fd/2"), "hindstat-test-")
