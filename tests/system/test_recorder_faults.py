"""Under each fault the host lives and goes on recording; when it ends, all counts arrive."""

import contextlib
import fcntl
import os
import resource
import signal
import time

import support
import tally

DAY_NS = 86400 * 10**9


class Faults(tally.Case):
    def busy_host(self, env=None):
        return self.host(env={"HINDSTAT_PERIOD": "10ms", **(env or {})}).do("start", "spin 2")

    def assert_all_arrive(self, *hosts):
        for host in hosts:
            host.do("rest").flush_at_last()
        self.assert_exact()  # Before the end of the run, which has a second way into the store.
        for host in hosts:
            host.finish()
        self.assert_all_recovered()

    def assert_cannot_commit(self, host, cause):
        support.wait_until(lambda: host.ask("flush") == tally.EIO, "a commit fails")
        self.assertRegex(host.error, f"kept for another try.*test.db.*({cause})")
        host.goes_on_recording()

    def use_small_disk(self):
        disk = self.make_folder(self.folder)
        self.mount("-t", "tmpfs", "-o", "size=32m", "disk", disk)
        self.use_store_in(disk)
        return disk

    @tally.in_own_mounts
    def test_a_disk_that_fills(self):
        disk = self.use_small_disk()
        host = self.busy_host()
        filler = tally.fill(disk)
        self.assert_cannot_commit(host, "full")
        filler.unlink()
        self.assert_all_arrive(host)
        self.assertGreater(self.value(
            "SELECT sum(delta) FROM counters WHERE name = 'hindstat.failed_commits'"), 0)

    @tally.in_own_mounts
    def test_a_disk_that_is_full_from_start_to_exit(self):
        filler = tally.fill(self.use_small_disk())
        host = self.host().do("start", "work 100")
        self.assertEqual(host.ask("stop"), tally.EIO)
        self.assertIn("waits for `hindstat recover`", host.error)
        host.finish()
        filler.unlink()
        self.recover()
        self.assert_exact()
        self.assertEqual(self.sql("SELECT DISTINCT state FROM runs"), [("exited",)])

    def limit_file_size(self, host, size):
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(host.pid, resource.RLIMIT_FSIZE, (most if size is None else size, most))

    def test_a_limit_of_file_size_from_the_start(self):
        host = self.host().do("work 0")
        self.limit_file_size(host, 4096)
        host.do("start", "spin 2")
        self.assert_cannot_commit(host, "too large|I/O error")
        self.limit_file_size(host, None)
        self.assert_all_arrive(host)
        self.assertEqual(self.lost("crash_safety"), 1)

    def test_a_limit_of_file_size_that_the_segment_meets_on_a_thread_of_the_host(self):
        host = self.host(env={"HINDSTAT_RING_SIZE": "1MiB"}).do("start")
        self.limit_file_size(host, 4096)
        host.do("work 10", "spin 2")
        self.assert_cannot_commit(host, "too large|I/O error")
        self.limit_file_size(host, None)
        self.assert_all_arrive(host)
        self.assertEqual(self.lost("crash_safety"), 1)

    def test_a_wal_that_cannot_grow_is_emptied_to_make_room(self):
        host = self.host().do("start")
        self.limit_file_size(host, 1 << 20)  # Room for the store, and for a few commits.
        for _ in range(20):
            host.do("work 10").flush_at_last()
        self.assert_all_arrive(host)

    def test_a_write_that_hangs(self):
        plan, faulty = self.faults()
        host = self.busy_host(faulty)
        plan.arm(tally.COMMIT, tally.HANG)
        support.wait_until(lambda: plan.strikes, "the flusher hangs")
        host.goes_on_recording()
        plan.heal()
        self.assert_all_arrive(host)

    def stop_a_writer_in_its_commit(self):
        plan, faulty = self.faults()
        host = self.host(env=faulty).do("start", "work 10")
        plan.arm(tally.COMMIT, tally.STOP)
        host.tell("flush")
        os.waitid(os.P_PID, host.pid, os.WSTOPPED)
        with open(f"{self.db}-lock") as lock, self.assertRaises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return host

    def test_a_writer_that_is_stopped_while_it_holds_the_lock(self):
        early = self.busy_host()
        stopped = self.stop_a_writer_in_its_commit()
        late = self.busy_host()
        early.goes_on_recording()
        late.goes_on_recording()
        self.assertEqual(self.sql("SELECT * FROM runs WHERE pid = ?", late.pid), [])
        stopped.process.send_signal(signal.SIGCONT)
        stopped.answer()
        self.assert_all_arrive(early, stopped, late)

    def test_an_exit_does_not_wait_for_a_stopped_writer(self):
        leaving = self.host().do("start", "work 40")
        stopped = self.stop_a_writer_in_its_commit()
        leaving.finish()
        stopped.kill()
        self.recover()
        self.assert_exact()
        self.assertEqual(self.sql("SELECT state, exit_status FROM runs WHERE pid = ?", leaving.pid),
                         [("exited", 0)])

    def test_a_wall_clock_that_steps(self):
        plan, faulty = self.faults()
        began_ns = time.monotonic_ns()
        host = self.busy_host(faulty)
        for days in (400, -400, 0):
            plan.clock_step_ns = days * DAY_NS
            now_ns = time.time_ns() + plan.clock_step_ns
            support.wait_until(lambda: self.value(
                "SELECT count(*) >= 3 FROM slices WHERE start_ns - ? BETWEEN 0 AND ?",
                now_ns, DAY_NS), "periods end by the new clock")
        self.assert_all_arrive(host)
        lived_ns = time.monotonic_ns() - began_ns
        (shortest, total, periods), = self.sql(
            "SELECT min(duration_ns), sum(duration_ns), max(s.last_period)"
            " FROM finest_slices f JOIN slices s ON key = slice")
        self.assertTrue(0 < shortest < total < lived_ns)
        self.assertLess(periods, lived_ns / 10**7 + 10, "it made up for periods that never were")
        self.assertLess(self.value("SELECT max(max_ns) FROM ops"), lived_ns)

    def test_a_fork_storm_from_a_threaded_host(self):
        self.use_store_in_memory()
        host = self.busy_host()
        each = 20
        host.do("keep-resetting", f"fork-storm {each}", "rest").finish()
        self.recover()
        self.assert_exact()
        self.assert_all_recovered()
        # Of three threads' children, three in four record. Then the host, and the recovery.
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 3 * each * 3 // 4 + 2)

    def test_a_fork_does_not_wait_for_a_flusher_that_hangs(self):
        plan, faulty = self.faults()
        host = self.busy_host(faulty)
        plan.arm(tally.COMMIT, tally.HANG)
        support.wait_until(lambda: plan.strikes, "the flusher hangs")
        host.do("fork-storm 4")
        self.assertEqual(plan.calls, 1, "a child used SQLite")
        plan.heal()
        host.do("rest").finish()
        self.recover()
        self.assert_exact()
        self.assert_all_recovered()

    def test_a_child_inherits_no_descriptor_of_the_store_or_the_segment(self):
        host = self.busy_host()
        for _ in range(10):
            folder = f"/proc/{host.ask('fork-idler')}/fd"

            def holds_ours():
                with contextlib.suppress(FileNotFoundError):
                    paths = [os.readlink(f"{folder}/{fd}") for fd in os.listdir(folder)]
                    return any("-lock" in path or ".segment" in path for path in paths)
                return True
            support.wait_until(lambda: not holds_ours(), "the child lets go")

    def test_dlopen_and_dlclose_while_threads_record(self):
        self.run_program(support.driver("unloading"), support.BUILD / "lib" / "libhindstat.so",
                         env={"HINDSTAT_PERIOD": "10ms"})
        self.assertEqual(self.value("SELECT sum(delta) FROM counters WHERE name = 'loads'"), 20)
        self.assertEqual(self.sql("SELECT state FROM runs"), [("exited",)] * 11)
        self.assert_all_recovered()
