"""Hooks and watchdogs."""

import time

from host import ESTATE, MS, HostCase
from support import wait_until


class HookCase(HostCase):
    def wait_for_calls(self, host, place, calls):
        wait_until(lambda: host.calls_ended(place) >= calls, f"there were {calls} calls")

    def let_flusher_run(self, host, milliseconds):
        """By the flusher's own count, so that a busy machine makes the wait longer."""
        host.hook(7, 5, "tid")
        self.wait_for_calls(host, 7, host.calls_ended(7) + milliseconds // 5)
        host.hook_remove(7)


class Hooks(HookCase):
    def test_what_a_hook_records_before_a_snapshot_is_in_that_snapshot(self):
        host = self.host()
        host.hook(0, 0, "add", host.counter("c"), 5)
        host.start()
        host.flush()
        host.reset()
        host.stop()
        host.start()
        host.finish()
        self.assertEqual(self.sql("SELECT period, delta, total FROM counters WHERE name = 'c'"
                                  " ORDER BY start_ns"),
                         [(1, 5, 5), (2, 5, 10), (3, 5, 5), (1, 5, 5)])

    def test_a_hook_runs_in_a_forked_child_that_records(self):
        host = self.recording_host()
        counter = host.counter("c")
        host.hook(0, 0, "add", counter, 5)
        with host.child() as child:
            host.add(counter, 1)
        self.assertEqual(self.sql("SELECT pid, delta FROM counters WHERE name = 'c'"), [(child, 6)])

    def test_a_periodic_hook_runs_on_the_flusher_and_no_more_often_than_asked(self):
        host = self.recording_host()
        started = time.monotonic()
        host.hook(0, 20, "tid")
        host.hook(1, 2**64 - 1, "tid")
        self.wait_for_calls(host, 0, 5)
        host.hook_remove(0)
        self.assertLessEqual(host.calls_ended(0), (time.monotonic() - started) / 0.020)
        with open(f"/proc/{host.pid}/task/{host.last_result(0)}/comm", encoding="utf-8") as name:
            self.assertEqual(name.read(), "hindstat-flush\n")
        host.flush()
        self.assertEqual(host.calls_began(1), 0)

    def test_removing_a_hook_waits_for_it_and_it_never_runs_again(self):
        host = self.recording_host()
        host.hook(0, 1, "sleep", 50000)
        wait_until(lambda: host.calls_began(0), "the hook runs")
        host.hook_remove(0)
        ended = host.calls_ended(0)
        self.let_flusher_run(host, 20)
        self.assertEqual(host.calls_began(0), ended)

    def test_a_hook_may_remove_itself_or_the_next_one(self):
        host = self.recording_host()
        host.hook(0, 0, "hook_remove", 0)
        host.hook(1, 0, "hook_remove", 2)
        host.hook(2, 0, "tid")
        host.flush()
        host.hook_remove(1)
        host.flush()
        self.assertEqual([host.calls_ended(place) for place in range(3)], [1, 1, 0])
        host.finish()

    def test_a_hook_that_would_wait_for_itself_is_refused(self):
        host = self.recording_host()
        for place, command in enumerate(("start", "flush", "reset", "stop")):
            host.hook(place, 0, command)
        host.flush()
        self.assertEqual([host.last_result(place) for place in range(4)], [ESTATE] * 4)
        host.finish()

    def test_a_hook_needs_a_function_and_a_watchdog_a_name_and_a_timeout(self):
        host = self.host()
        self.assertEqual((host.hook(0, 10), host.error()), (0, "a hook needs a function"))
        for name, timeout_ms in ((None, 10), ("loop", 0)):
            self.assertEqual((host.watchdog(0, name, timeout_ms), host.error()),
                             (0, "a watchdog needs a name and a timeout"))
        host.beat(0)
        host.watchdog_stop(0)
        host.hook_remove(0)
        host.finish()


class Watchdogs(HookCase):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_INCIDENTS_MIN_GAP"] = "0s"

    def stalls(self):
        return self.sql("SELECT pid, tid, kind, name FROM incident_rows JOIN run_rows ON key = run"
                        " ORDER BY time_ns")

    def test_each_stall_is_one_incident_that_names_the_thread_that_beat_last(self):
        host = self.recording_host()
        host.watchdog(0, "loop", 30, "tid")
        self.wait_for_calls(host, 0, 1)
        self.let_flusher_run(host, 100)
        self.assertEqual(host.calls_ended(0), 1)
        host.on(0, "beat", 0)
        beater = host.on(0, "tid")
        self.wait_for_calls(host, 0, 2)
        host.watchdog_stop(0)
        host.finish()
        self.assertEqual(self.stalls(), [(host.pid, tid, "stall", "loop")
                                         for tid in (host.pid, beater)])
        self.assertGreaterEqual(self.value("SELECT min(duration_ns) FROM incident_rows"), 30 * MS)

    def test_beats_in_time_raise_nothing(self):
        host = self.recording_host()
        host.hook(1, 1, "beat", 0)  # On the flusher, so that no load can make them late.
        host.watchdog(0, "loop", 40)
        self.let_flusher_run(host, 150)
        host.hook_remove(1)
        host.watchdog_stop(0)
        host.finish()
        self.assertEqual(self.stalls(), [])

    def test_a_stall_may_stop_its_own_watchdog(self):
        host = self.host()
        host.watchdog(0, "loop", 5, "watchdog_stop", 0)
        host.start()
        self.wait_for_calls(host, 0, 1)
        host.finish()

    def test_in_a_forked_child_it_waits_for_the_first_beat(self):
        host = self.recording_host()
        host.watchdog(0, "loop", 20)
        with host.child() as idle:
            self.assertEqual(host.add(host.counter("c"), 1), 0)
            self.let_flusher_run(host, 80)
        with host.child() as stuck:
            host.beat(0)
            self.wait_for_rows("SELECT 1 FROM incident_rows WHERE tid = ?", stuck)
        self.assertEqual([stall for stall in self.stalls() if stall[0] in (idle, stuck)],
                         [(stuck, stuck, "stall", "loop")])
