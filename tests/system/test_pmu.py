"""Collectors with the recorder on, `attach`, `events`, and system calls as ops."""

import functools
import os
import shutil
import signal
from pathlib import Path

import support
from support import HINDSTAT, SANITIZER, Case, driver, pick, wait_until

DRIVER = driver("collectors")
WATCHPOINT = "mem:0x1000/8:w:u"
NOBODY = 65534


def with_tracefs(test):
    """Where tracefs is not mounted, runs the test where it is, and nobody else sees that."""
    mounted = ("unshare", "--mount", "sh", "-c",
               'mount -t tracefs nodev /sys/kernel/tracing && exec "$@"', "sh")

    @functools.wraps(test)
    def run(self):
        if os.path.ismount("/sys/kernel/tracing") or self.run_program(
                "env", *mounted, "true", status=None).returncode:
            return test(self)
        return support.run_again(self, *mounted)
    return run


class PmuCase(Case):
    def need(self, event):
        row, = self.report("events", "--all", event)
        if row["status"] != "ok":
            self.skipTest(f"{event}: {row['help']}")

    def values(self, *arguments, keys=()):
        return pick(self.report("pmu", *arguments), *keys, "value")

    def target(self, program=DRIVER, **options):
        process = self.start(program, "target", **options)
        self.watchpoint, self.writer = process.stdout.readline().split()
        return process

    def write(self, target, times):
        print(times, file=target.stdin, flush=True)
        self.assertEqual(target.stdout.readline(), "done\n")

    def attach(self, *arguments, program=HINDSTAT, **options):
        process = self.start(program, "attach", *arguments, **options)
        said = process.stderr.readline()
        if " is denied" in said or " is unsupported" in said:
            self.skipTest(said)
        self.assertIn("recording", said)
        return process


class Collectors(PmuCase):
    def test_each_run_stores_what_each_collector_saw_while_it_was_on(self):
        self.need(WATCHPOINT)
        done = self.run_program(DRIVER, "runs", env={"HINDSTAT_PERIOD": "24h"})
        self.assertEqual(done.stdout, "127\n")
        first, second = (row["run"] for row in self.report("runs"))
        rows = self.values("--where", f"run={first}", "--by", "who,period", keys=["who", "period"])
        self.assertEqual(rows[:4], [("brief", "1", "4"), ("brief", "2", "8"),
                                    ("lasting", "1", "6"), ("lasting", "2", "24")])
        self.assertEqual(self.values("--where", f"run={second}"), [("64",)])
        self.assertEqual(self.sql("SELECT period, sum(weight) FROM pmu_samples WHERE run = ?"
                                  " GROUP BY period", first), [(1, 10), (2, 32)])
        self.hindstat("check")

    def test_counts_stay_exact_while_collectors_threads_and_periods_come_and_go(self):
        self.need(WATCHPOINT)
        self.run_program(DRIVER, "churn", env={"HINDSTAT_PERIOD": "10ms"})
        self.assertEqual(self.values("--by", "who", keys=["who"]),
                         [("brief", "1200"), ("lasting", "1200")])
        self.hindstat("check")


class Attach(PmuCase):
    def test_a_process_is_counted_by_thread_until_it_exits(self):
        target = self.target()
        self.write(target, 5)
        attach = self.attach(target.pid, "-e", self.watchpoint, "--per", "thread")
        self.write(target, 700)
        target.stdin.close()
        self.assertEqual(attach.wait(60), 0)
        self.assertIn("the target has ended", attach.stderr.read())
        self.assertIn((self.writer, "writer", "700"),
                      self.values("--by", "thread", keys=["thread", "thread_name"]))
        self.assertEqual(self.values(), [("700",)])
        self.assertEqual(pick(self.report("runs"), "pid", "program", "state"),
                         [(str(target.pid), DRIVER.name[:15], "exited")])

    def test_it_goes_on_until_the_last_of_its_processes_or_a_signal(self):
        first, second = self.target(), self.target()
        attach = self.attach(first.pid, second.pid, "-e", self.watchpoint,
                             "--period", "20ms")
        first.stdin.close()
        first.wait()
        periods = self.value("SELECT count(*) FROM slices")
        wait_until(lambda: self.value("SELECT count(*) FROM slices") > periods + 6, "it goes on")
        self.write(second, 30)
        attach.send_signal(signal.SIGTERM)
        self.assertEqual(attach.wait(60), 0)
        self.assertEqual(self.values(), [("30",)])
        self.write(second, 1)

    def test_a_cpu_counts_what_runs_on_it_and_has_its_topology(self):
        cpu = max(os.sched_getaffinity(0))
        target = self.target(preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        attach = self.attach("--cpu", cpu, "-e", self.watchpoint)
        self.write(target, 400)
        attach.send_signal(signal.SIGTERM)
        self.assertEqual(attach.wait(60), 0)
        socket = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id")
        self.assertEqual(self.values("--by", "cpu,socket", keys=["cpu", "socket"]),
                         [(str(cpu), socket.read_text().strip(), "400")])

    def make_cgroup(self):
        own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
        for root in map(Path, ("/sys/fs/cgroup/unified", "/sys/fs/cgroup")):
            if (root / own / "cgroup.controllers").exists() and os.access(root / own, os.W_OK):
                cgroup = root / own / self.folder.name
                cgroup.mkdir()
                self.addCleanup(cgroup.rmdir)
                return cgroup, Path(own) / cgroup.name
        self.skipTest("this user cannot make a cgroup of version 2")

    def test_a_cgroup_is_counted_and_sampled_until_it_empties(self):
        cgroup, name = self.make_cgroup()
        target = self.target()
        attach = self.attach("--cgroup", name, "-e", f"{self.watchpoint},cpu-clock",
                             "--sample", self.watchpoint, "--period", "20ms")
        self.write(target, 9)
        (cgroup / "cgroup.procs").write_text(str(target.pid))
        self.write(target, 200)
        periods = self.value("SELECT count(*) FROM slices")
        wait_until(lambda: self.value("SELECT count(*) FROM slices") > periods + 6, "it is seen")
        target.stdin.close()
        self.assertEqual(attach.wait(60), 0)
        self.assertEqual(self.values("writes"), [("200",)])
        self.assertGreater(int(self.values("cpu-clock")[0][0]), 0)
        self.assertEqual(self.sql("SELECT tid, sum(weight) FROM pmu_samples GROUP BY tid"),
                         [(int(self.writer), 200)])

    def test_an_ordinary_user_attaches_to_its_own_process_and_to_no_other(self):
        if os.geteuid() != 0 or Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
            self.skipTest("it needs root, and kernel.perf_event_paranoid of 2")
        for folder in (self.folder, self.live):
            os.chown(folder, NOBODY, NOBODY)
        copy = shutil.copy(HINDSTAT, self.folder)

        def drop():
            os.setgid(NOBODY)
            os.setuid(NOBODY)

        of_root = self.target()
        done = self.run_program(copy, "attach", of_root.pid, "-e", "faults", preexec_fn=drop,
                                status=2)
        self.assertRegex(done.stderr, "faults is denied: .*run as its user")
        own = self.start("sh", "-c", "echo; read line; /bin/true", preexec_fn=drop)
        own.stdout.readline()
        attach = self.attach(own.pid, "-e", "faults", program=copy, preexec_fn=drop)
        own.stdin.close()
        self.assertEqual(attach.wait(60), 0)
        self.assertGreater(int(self.values("--where", f"pid={own.pid}")[0][0]), 10)

    def test_with_no_events_it_takes_the_usual_ones_for_the_time_given(self):
        self.need("task-clock")
        self.hindstat("attach", self.target().pid, "--for", "10ms")
        self.assertLessEqual({"task-clock", "page-faults", "cycles", "instructions", "cpu-clock",
                              "process.rss_bytes"}, {row["name"] for row in self.report("series")})

    def test_a_wrong_target_is_an_error_and_makes_no_store(self):
        for arguments, cause in (([], "needs a target"), (["--cpu", ""], "needs a target"),
                                 (["2147483647"], "no process"), (["python"], "not a list of pids"),
                                 (["--cgroup", "no/such"], "no cgroup"),
                                 (["--all", "--per", "thread"], "per thread"),
                                 (["--all", "-e", "{cs"], "lacks its"),
                                 (["--all", "--syscalls", "raed"], "did you mean 'read'")):
            self.assertIn(cause, self.hindstat("attach", *arguments, status=2).stderr)
        self.assertFalse(self.db.exists())


class Run(PmuCase):
    @with_tracefs
    def test_system_calls_become_ops_with_their_outcomes(self):
        self.need("raw_syscalls:sys_exit")
        self.hindstat("run", "--syscalls", "getppid,fchdir", "--syscalls", "futex", DRIVER, "calls",
                      env={"ASAN_OPTIONS": "detect_leaks=0"})
        rows = pick(self.report("failures"), "name", "ok", "fail", "timeout", "empty")
        self.assertEqual([row[0] for row in rows],
                         ["syscall.fchdir", "syscall.futex", "syscall.getppid"])
        self.assertEqual((rows[0][1:], rows[2][1:]), (("0", "7", "0", "0"), ("300", "0", "0", "0")))
        if not SANITIZER:
            self.assertEqual(rows[1][1:], ("0", "0", "1", "1"))
            self.assertEqual(self.values("syscalls"), [("309",)])
        self.assertGreaterEqual(int(self.report("latency", "syscall.futex")[0]["max_ns"]), 30e6)

    @with_tracefs
    def test_a_tracepoint_counts_exactly(self):
        self.need("syscalls:sys_enter_getppid")
        self.hindstat("run", "-e", "syscalls:sys_enter_getppi?", DRIVER, "calls",
                      env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(self.values(keys=["name"]), [("syscalls:sys_enter_getppid", "300")])

    def test_an_event_that_is_not_recorded_is_named_at_once_and_the_rest_go_on(self):
        self.need("faults")
        done = self.hindstat("run", "-e", "fualts,faults", "true")
        self.assertRegex(done.stderr,
                         r"\Ahindstat: fualts is unknown: .*did you mean 'faults'\?\n\Z")
        self.assertEqual(pick(self.report("pmu"), "name", "status"),
                         [("faults", "ok"), ("fualts", "unknown")])

    def test_the_config_file_gives_groups_terms_and_splits(self):
        self.need("faults")
        config = self.folder / "my.yaml"
        config.write_text("pmu:\n  per: cpu\n  events:\n  - '{task-clock,faults}:u'\n"
                          "  - software/config=5,name=minor/\n")
        self.hindstat("run", "true", env={"HINDSTAT_CONFIG": str(config)})
        rows = self.report("pmu", "--by", "cpu")
        self.assertEqual({row["name"] for row in rows}, {"task-clock:u", "faults:u", "minor"})
        self.assertEqual(len(rows), 3 * os.sysconf("SC_NPROCESSORS_ONLN"))


class Events(PmuCase):
    def test_what_is_listed_opens_and_what_is_left_out_does_not(self):
        self.need("faults")
        asked = ["cycles", "page-faults", "LLC-loads", "context-switches"]
        listed = {row["name"] for row in self.report("events", *asked)}
        self.hindstat("run", "-e", ",".join(asked), "true")
        self.assertEqual(listed, {row["name"] for row in self.report("pmu")
                                  if row["status"] in ("ok", "not-counted")})

    def test_a_pattern_is_a_glob_in_any_case_or_a_spelling(self):
        self.need("faults")
        self.assertEqual(pick(self.report("events", "M*-FAULTS"), "name", "source", "use"),
                         [(f"{size}-faults", "software", "both") for size in ("minor", "major")])
        self.assertIn("did you mean 'cycles'", self.hindstat("events", "cylces", status=3).stderr)
