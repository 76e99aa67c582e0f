"""A kill, or a failure, at each step of start-up, commit, stop and recovery in turn."""

import support
import tally

SCRIPT = ("start", "work 30", "flush", "work 25", "reset", "work 20", "stop")


class AimedKills(tally.Case):
    def setUp(self):
        super().setUp()
        self.use_store_in_memory()
        self.plan, self.faulty = self.faults()

    def each_step(self, action, least=20):
        """Most writes are of one page among many, so only a soak takes them all."""
        yield from self.plan.sweep(tally.STEPS & ~tally.WRITE, action, least, stride=1)
        yield from self.plan.sweep(tally.WRITE, action, least, stride=7)

    def live_with_fault(self, *commands):
        status, answers = self.live_through(*commands, env=self.faulty)
        is_killed = self.plan.strikes and self.plan.action == tally.KILL
        self.assertEqual(status, -9 if is_killed else 0)
        self.age_empty_segments()
        return answers

    def assert_nothing_is_lost(self):
        self.recover()
        self.assert_exact()  # The one thread that records is never inside a call at these steps.
        self.assert_all_recovered()

    def test_a_kill_while_the_store_is_made(self):
        for step in self.each_step(tally.KILL):
            with self.subTest(step=step):
                self.start_afresh()
                self.live_with_fault("start")
                self.leave_dead_run()
                self.assert_nothing_is_lost()

    def test_a_kill_at_each_step_of_a_run(self):
        self.recover()
        for _ in self.each_step(tally.KILL):
            self.live_with_fault(*SCRIPT)
            self.recover()  # Or else the next life's first steps would be those of a recovery.
        self.assert_nothing_is_lost()

    def test_a_kill_just_after_each_commit_while_threads_record(self):
        self.recover()
        for nth in range(1, 16 * support.SOAK):
            self.plan.arm(tally.COMMITTED, tally.KILL, 1 + nth % 8)
            host = self.host("start", "spin 3", "keep-resetting",
                             env={**self.faulty, "HINDSTAT_PERIOD": "10ms"})
            self.assertEqual(host.process.wait(60), -9)
        self.recover()
        self.assert_exact(in_doubt=1)
        self.assert_all_recovered()

    def test_a_kill_at_each_step_of_recovery(self):
        for _ in self.each_step(tally.KILL):
            self.leave_dead_run()  # Its start finishes the recovery that was killed before.
            self.live_with_fault("start")
        self.assert_nothing_is_lost()

    def test_a_kill_at_each_step_of_the_recover_command(self):
        for _ in self.each_step(tally.KILL, least=8):
            self.leave_dead_run()
            done = self.hindstat("recover", env=self.faulty, status=None)
            self.assertEqual(done.returncode, -9 if self.plan.strikes else 0, done.stderr)
        self.assert_exact()
        self.assert_all_recovered()

    def test_each_step_failing_once(self):
        self.recover()
        for _ in self.each_step(tally.FAIL_ONCE):
            if self.live_with_fault(*SCRIPT)[0] != "0 ":  # It was told that it is not recording.
                self.latest_tally().unlink()
        self.assert_nothing_is_lost()

    def test_a_kill_while_commits_fail(self):
        host = self.host(env=self.faulty).do("start", "work 30", "flush", "work 10")
        self.plan.arm(tally.WRITE, tally.KEEP_FAILING)
        self.assertEqual(host.ask("reset"), tally.EIO)
        host.do("work 500").kill()
        self.assert_nothing_is_lost()
