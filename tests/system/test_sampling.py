"""Real programs, sampled, and what `hotspots` then says of them."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import BUILD, HINDSTAT, Case, driver, pick, wait_until

NOBODY = 65534

PROGRAM = """\
#include <time.h>
namespace pool {
template <class T> __attribute__((noinline)) void spin(T turns) {
    for (T i = 0; i < turns; i++) __asm__ volatile("");
}
}
extern "C" __attribute__((noinline)) void f() {
    while (clock() < CLOCKS_PER_SEC / 15)
        pool::spin(300000L);
}
int main() { f(); return 0; }
"""
SPIN = "void pool::spin<long>(long)"


class SamplingCase(Case):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_PMU_SAMPLE"] = "cpu-clock@999"

    def need_samples(self):
        for status, detail in self.sql("SELECT status, detail FROM run_series"):
            if status in ("denied", "unsupported"):
                self.skipTest(detail)

    def hotspots(self, *arguments):
        self.need_samples()
        return self.report("hotspots", *arguments)

    def hottest(self, *arguments):
        return pick(self.hotspots(*arguments), "function", "module")[0]

    def runnable_folder(self):
        """A temporary folder may forbid running what is in it."""
        return self.make_folder(BUILD / "tests")


class Shares(SamplingCase):
    def shares(self, *command):
        """Time that a hypervisor steals is sampled too, so a busy machine gets more tries."""
        wanted = {(thread, function): share for thread in ("early", "late")
                  for function, share in (("seventy", 0.7), ("thirty", 0.3))}
        for attempt in range(5):
            self.run_program(*command, env={"HINDSTAT_LABELS": f"attempt={attempt}"})
            chosen = "--where", f"attempt={attempt}"
            threads = {row["thread_name"]: int(row["self"])
                       for row in self.hotspots("--by", "thread", *chosen)}
            found = {(row["thread_name"], row["function"]):
                     int(row["self"]) / threads[row["thread_name"]]
                     for row in self.hotspots("--by", "thread,function", *chosen)}
            if all(abs(found.get(key, 0) - share) <= 0.05 for key, share in wanted.items()):
                return chosen
        self.fail(f"the shares are not 70 and 30: {found}")

    def test_70_and_30_show_on_threads_older_and_younger_than_the_recorder(self):
        self.shares(driver("sampled"), "split")

    def test_an_ordinary_user_sees_the_same(self):
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
            os.chown(self.live, NOBODY, NOBODY)
        self.shares(driver("sampled"), "ordinary")

    def test_names_outlive_the_binary(self):
        program = shutil.copy(driver("sampled"), self.runnable_folder() / "server")
        self.run_program(program, "split")
        os.unlink(program)
        self.assertEqual(pick(self.hotspots("--limit", 2), "function", "module"),
                         [("seventy", "server"), ("thirty", "server")])


class CodeInNoFile(SamplingCase):
    def test_the_vdso_is_named(self):
        self.hindstat("run", driver("sampled"), "vdso")
        names = [row["function"] for row in self.hotspots() if row["module"] == "[vdso]"]
        self.assertIn(names[0], ("clock_gettime", "__kernel_clock_gettime"))

    def test_the_kernel_is_named(self):
        self.env["HINDSTAT_PMU_SAMPLE"] = "cpu-clock:k@999"
        with open("/proc/kallsyms", encoding="ascii") as symbols:
            if not any(int(line.split()[0], 16) for line in symbols):
                self.skipTest("the kernel hides its addresses from this user")
        self.hindstat("run", driver("sampled"), "kernel")
        shares = {(row["function"], row["module"]): float(row["total_ratio"])
                  for row in self.hotspots()}
        self.assertGreater(shares["vfs_read", "[kernel]"], 0.5)

    def generated_names(self):
        done = self.hindstat("export", "--format", "folded", status=None)
        lines = [line.rsplit(";", 1)[-1].rsplit(" ", 1) for line in done.stdout.splitlines()]
        return {name for name, _ in lines if name.startswith("JS:")}

    def follow_compiler(self, *command):
        process = self.start(HINDSTAT, "run", "--period", "50ms", "--", *command)
        names = set()
        for version in (1, 2):
            self.assertEqual(process.stdout.readline(), "ran\n")
            wait_until(lambda: self.hindstat("runs", status=None).returncode == 0, "it is stored")
            self.need_samples()
            names.add(f"JS:*hot v{version} app.js:7")
            wait_until(lambda: self.generated_names() == names, f"the store has {names}")
            print(file=process.stdin, flush=True)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(pick(self.hotspots("--by", "module", "--limit", 1), "module"),
                         [("[jit]",)])

    def test_generated_code_is_named_as_its_map_grows(self):
        self.follow_compiler(driver("sampled"), "jit")

    def test_a_container_has_its_own_files_pids_and_map(self):
        isolated = "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"
        if not shutil.which("unshare") or self.run_program(*isolated, "true",
                                                           status=None).returncode:
            self.skipTest("this user may not make namespaces")
        # Only the container has /tmp/app. The library is then out of sight, unless it comes along.
        script = ('cd "$(dirname "$0")" && mount -t tmpfs none /tmp && cp sampled_driver /tmp/app'
                  ' && cp -P ../lib/libhindstat.so* /tmp && LD_LIBRARY_PATH=/tmp exec /tmp/app jit')
        self.follow_compiler(*isolated, "sh", "-c", script, driver("sampled"))
        rows = pick(self.hotspots(), "function", "module")
        self.assertIn(("main", "app"), rows)


@unittest.skipUnless(shutil.which("c++") and shutil.which("objcopy"), "it needs c++ and objcopy")
class Binaries(SamplingCase):
    @classmethod
    def setUpClass(cls):
        cls.built = Path(tempfile.mkdtemp(prefix="hindstat-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.built)
        (cls.built / "pool.cc").write_text(PROGRAM)
        compile = "c++ -g -O0 -fno-omit-frame-pointer pool.cc -Wl,--build-id"
        subprocess.run(f"{compile}=0xab010000 -o app && {compile}=0xab020000 -no-pie -o other &&"
                       " objcopy --only-keep-debug app app.dbg &&"
                       " objcopy --strip-all --add-gnu-debuglink=app.dbg app stripped",
                       shell=True, check=True, cwd=cls.built)

    def setUp(self):
        super().setUp()
        self.deployed = self.runnable_folder()

    def put(self, built, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
        return shutil.copy(self.built / built, path)

    def record(self, built):
        self.hindstat("run", self.put(built, self.deployed / "app"))

    def hottest_line(self, *arguments):
        return self.hotspots("--by", "line", *arguments)[0]["line"]

    def test_names_are_stored_mangled_and_shown_demangled(self):
        self.record("other")
        self.assertEqual(self.hottest(), (SPIN, "app"))
        self.assertEqual(self.hottest("--callers", SPIN), ("f", "app"))
        self.assertTrue(self.sql("SELECT 1 FROM pmu_samples WHERE stack GLOB '*;main;f;_ZN4pool*'"))

    def test_lines_come_from_the_file_with_the_build_id(self):
        self.record("app")
        source = self.built.resolve() / "pool.cc"
        self.assertEqual(self.hottest_line(), f"{source}:4")
        self.assertEqual(self.hottest_line("--callers", "*spin*"), f"{source}:9")

        self.put("other", self.deployed / "app")
        self.assertEqual(self.hottest_line(), "")
        self.assertIn("has build id ab010000", self.hindstat("hotspots", "--by", "line").stderr)
        self.assertEqual(self.hottest_line("--symbols", self.built / "app.dbg"), f"{source}:4")

    def test_a_stripped_file_is_named_from_its_debug_file_while_it_runs(self):
        debug_file = self.put("app.dbg", self.deployed / ".debug" / "app.dbg")
        self.record("stripped")
        os.unlink(debug_file)
        self.assertEqual(self.hottest(), (SPIN, "app"))

    def test_a_stripped_file_is_named_later_and_never_from_another_build(self):
        self.put("other", self.deployed / "app.dbg")
        self.record("stripped")
        self.assertEqual(self.hottest(), ("[unknown]", "app"))
        self.assertRegex(self.hottest_line(), r"^0x[0-9a-f]+$")

        self.put("app.dbg", self.folder / "symbols" / ".build-id" / "ab" / "010000.debug")
        self.assertEqual(self.hottest("--symbols", "symbols"), (SPIN, "app"))
        folded = self.hindstat("export", "--format", "folded", "--symbols", "symbols").stdout
        self.assertIn(f";main;f;{SPIN} ", folded)

    def test_an_event_that_was_refused_is_the_reason_for_no_data(self):
        self.hindstat("run", "--sample", "cpu-clok@99", "true")
        self.assertRegex(self.hindstat("hotspots", status=3).stderr,
                         "cpu-clok is unknown: .*cpu-clock")
