"""What the tests of the Python module and of the packages share."""

import subprocess
import sys
import textwrap
import unittest

from host import HostCase
from support import BUILD, SANITIZER, module, pick

HAS_MODULE = (BUILD / "python/hindstat/_native.abi3.so").exists()
NEEDS_MODULE = unittest.skipUnless(HAS_MODULE, "the build found no Python.h")
NEEDS_PLAIN_BUILD = unittest.skipIf(SANITIZER, "a program without the sanitizer cannot load this")

# Python and C record together. The arguments are the C half, and the order of the first steps.
MIXED = """
    import ctypes, sys
    import hindstat
    for step in sys.argv[2].split(","):
        if step == "load":
            c = ctypes.CDLL(sys.argv[1])
        else:
            print(c.start() if step == "c" else hindstat.start(), end=" ")
    count = hindstat.Counter("shared.count", {"a": 1, "b": 2})
    with hindstat.Op("python.work").span():
        count.add(5)
        c.work()
    with open("/proc/self/maps") as maps:
        print(count.value, len({line.split()[-1] for line in maps if "libhindstat.so" in line}))
    """


def python_that_runs(code):
    """Ours or the system's, which is the one that Debian's packages are for."""
    for python in (sys.executable, "/usr/bin/python3"):
        try:
            if subprocess.run([python, "-c", code], capture_output=True).returncode == 0:
                return python
        except FileNotFoundError:
            pass
    raise unittest.SkipTest(f"no Python here can run: {code}")


class PythonCase(HostCase):
    python = sys.executable
    packages = BUILD / "python"

    def script(self, code, *arguments, env=None, **options):
        (self.folder / "main.py").write_text(textwrap.dedent(code))
        env = {"PYTHONPATH": str(self.packages), "PYTHONDONTWRITEBYTECODE": "1", **(env or {})}
        # From 3.12 on, Python warns of any fork beside a thread, and the flusher is one.
        done = self.run_program(self.python, "-Xdev", "-Wignore:This process:DeprecationWarning",
                                "main.py", *arguments, env=env, **options)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def assert_one_run_with_c(self, order, answers, c_half=module("counting"), shared_copies=1):
        self.db = self.folder / f"{order}.db"
        self.env["HINDSTAT_DB"] = str(self.db)
        self.assertEqual(self.script(MIXED, c_half, order), f"{answers} 105 {shared_copies}\n")
        self.assertEqual(self.column("SELECT state FROM runs"), ["exited"])
        self.assertEqual(self.total("shared.count"), 105)
        spans = self.report("sql", "SELECT name, depth FROM trace_events ORDER BY depth")
        self.assertEqual(pick(spans, "name", "depth"), [("python.work", "0"), ("c.work", "1")])
