"""`hindstat run` records a program from outside, and otherwise is not there."""

import os
import pty
import signal
import sys

from host import Host, HostCase
from support import HINDSTAT, driver, wait_until

BURN = "import time\nwhile time.process_time() < 0.2: pass"


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rsplit(")", 1)[1].split()[0]


class Transparency(HostCase):
    def test_streams_arguments_and_the_exit_status_pass_through(self):
        done = self.hindstat("run", "--label", "a=1", "--label", "b=2", "sh", "-c",
                             'cat; echo "$1" >&2; exit 7', "sh", "--label", stdin="in", status=7)
        self.assertEqual((done.stdout, done.stderr), ("in", "--label\n"))
        self.assertEqual(self.sql("SELECT program, labels, state, exit_status FROM runs"),
                         [("sh", '{"a":"1","b":"2"}', "exited", 7)])

    def test_it_ends_by_the_signal_that_ended_the_program(self):
        self.hindstat("run", "--", "sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)
        self.assertEqual(self.sql("SELECT state, signal FROM runs"), [("died", 9)])

    def test_the_program_inherits_nothing_of_ours(self):
        look = ("sh", "-c", "ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status")

        def ignore_some():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

        self.assertEqual(self.hindstat("run", *look, preexec_fn=ignore_some).stdout,
                         self.run_program(*look, preexec_fn=ignore_some).stdout)

    def test_a_signal_to_us_reaches_the_program(self):
        watcher = self.start(HINDSTAT, "run", "sh", "-c",
                             "trap 'exit 5' TERM; echo; while :; do sleep 0.01; done")
        watcher.stdout.readline()
        watcher.terminate()
        self.assertEqual(watcher.wait(), 5)

    def test_it_stops_and_goes_on_with_the_program(self):
        watcher = self.start(HINDSTAT, "run", "sh", "-c", "echo $$; read line",
                             preexec_fn=os.setpgrp)
        program = int(watcher.stdout.readline())
        watcher.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(program) + state_of(watcher.pid) == "TT", "both have stopped")
        watcher.send_signal(signal.SIGCONT)
        watcher.communicate("\n", timeout=30)
        self.assertEqual(watcher.returncode, 0)

    def test_ctrl_c_at_the_terminal_reaches_the_program_once(self):
        count = ("import os, signal\n"
                 "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
                 "print(os.isatty(0), flush=True)\n"
                 "signal.sigwait([signal.SIGINT])\n"
                 "print(signal.sigtimedwait([signal.SIGINT], 0.3))")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        watcher = self.start(HINDSTAT, "run", sys.executable, "-c", count, stdin=theirs,
                             start_new_session=True,
                             preexec_fn=lambda: open(os.ttyname(0), "r+b", buffering=0).close())
        self.assertEqual(watcher.stdout.readline(), "True\n")
        os.write(ours, b"\x03")
        self.assertEqual((watcher.stdout.readline(), watcher.wait()), ("None\n", 0))

    def test_our_own_errors_are_those_of_env(self):
        (self.folder / "data").touch()
        self.hindstat("run", "--", "./no-such-program", status=127)
        self.hindstat("run", "--", "./data", status=126)
        for options in (("--perod", "1s"), ("--period", "soon"), ("-d", "missing/a.db")):
            self.hindstat("run", *options, "touch", "ran", status=125)
        self.hindstat("run", status=125)
        self.assertFalse((self.folder / "ran").exists())

    def test_switched_off_it_only_runs_the_program(self):
        self.hindstat("run", "false", env={"HINDSTAT_ENABLED": "false"}, status=1)
        self.assertFalse(self.db.exists())


class Figures(HostCase):
    def test_children_and_orphans_are_counted(self):
        burn = f"{sys.executable} -S -c '{BURN}'"
        self.hindstat("run", "sh", "-c", f"{burn}; ({burn} &) | cat")
        self.assertAlmostEqual(self.total("process.cpu_ns") / 1e9, 0.45, delta=0.08)

    def test_pmu_events_follow_the_program(self):
        self.hindstat("run", "-e", "task-clock", "sh", "-c", f"{sys.executable} -S -c '{BURN}'; :")
        event, = self.report("series", "task-clock")
        if event["status"] != "ok":
            self.skipTest(event["help"])
        self.assertGreater(self.value("SELECT sum(value) FROM pmu_counts"), 0.18e9)

    def test_a_program_that_links_the_recorder_is_not_counted_twice(self):
        host = Host(self.start(HINDSTAT, "run", "-e", "task-clock", driver("api")))
        host.start()
        host.repeat(100_000, "add", host.counter("items"), 1)
        host.finish()
        self.assertEqual(self.total("items"), 100_000)
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 2)
        self.assertEqual(self.value(
            "SELECT count(DISTINCT run) FROM (SELECT run FROM pmu_counts UNION"
            " SELECT run FROM counters WHERE name LIKE 'process.%' OR name LIKE 'cgroup.%')"), 1)

    def test_the_segment_of_a_grandchild_that_dies_is_recovered(self):
        host = Host(self.start(HINDSTAT, "run", "sh", "-c", f"{driver('api')}; exit 0"))
        host.start()
        host.add(host.counter("items"), 3)
        os.kill(self.value("SELECT pid FROM runs WHERE program = 'api_driver'"), signal.SIGKILL)
        self.assertEqual(host.process.wait(), 0)
        self.assertEqual((self.total("items"), self.segments()), (3, []))
