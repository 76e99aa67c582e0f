"""What the system tests share: a private place to record in, and ways to run and read things."""

import contextlib
import csv
import io
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", SOURCE / "build")).resolve()
HINDSTAT = BUILD / "bin" / "hindstat"
# "address" or "thread" in a build with that sanitizer, else "".
SANITIZER = os.environ.get("TEST_SANITIZER", "")
# `./dev soak` multiplies the rounds of the random tests by this, and gives a new seed.
SOAK = int(os.environ.get("TEST_SOAK", "1"))
SEED = int(os.environ.get("TEST_SEED", "1"))
RUNS_AGAIN = "TEST_RUNS_AGAIN" in os.environ

INHERITED = ("PATH", "HOME", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS")


def driver(name):
    return BUILD / "tests" / f"{name}_driver"


def module(name):
    return BUILD / "tests" / f"{name}_module.so"


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def skip_fork_under_sanitizer():
    """For a test that forks a threaded process. The plain build runs it."""
    if SANITIZER:
        raise unittest.SkipTest("a child inherits the sanitizer's locks and threads in a broken "
                                "state, and may hang")


def run_again(test, *wrapper):
    """Runs one test again in a process of its own, inside a command such as `unshare`."""
    done = subprocess.run([*wrapper, sys.executable, "-B", "-m", "unittest", test.id()],
                          env={**os.environ, "TEST_RUNS_AGAIN": "1"}, capture_output=True,
                          text=True)
    test.assertEqual(done.returncode, 0, done.stderr)
    if "skipped=" in done.stderr:
        test.skipTest("it was skipped there")


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.005)
    return result


class Case(unittest.TestCase):
    """Each test has a folder, a store path in it, and a live folder of its own."""

    maxDiff = None
    caps = {}

    def setUp(self):
        self.folder = self.make_folder(None)
        self.live = self.make_folder("/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
        self.db = self.folder / "test.db"
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env.update(HINDSTAT_DB=str(self.db), HINDSTAT_LIVE_DIR=str(self.live),
                        HINDSTAT_NODE="node1", TZ="UTC", LC_ALL="C.UTF-8")

    def make_folder(self, parent):
        folder = Path(tempfile.mkdtemp(prefix="hindstat-test-", dir=parent)).resolve()
        self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def cap(self, mib, seconds):
        """Limits the memory and CPU time of each program that is started from here on.

        They are several times what is needed, and catch blow-ups. Sanitizers need more of both.
        """
        self.caps = ({resource.RLIMIT_CPU: 20 * seconds} if SANITIZER else
                     {resource.RLIMIT_CPU: seconds, resource.RLIMIT_DATA: mib << 20})

    def start(self, *command, env=None, **options):
        """Starts a program with pipes on its streams. It is killed when the test ends."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [str(word) for word in command], env={**self.env, **(env or {})},
            **{"cwd": self.folder, "encoding": "utf-8", **streams, **options})
        self.addCleanup(end_process, process)
        for kind, most in self.caps.items():
            resource.prlimit(process.pid, kind, (most, most))
        return process

    def run_program(self, *command, status=0, stdin="", **options):
        """Runs a program to its end, and checks its exit status unless that is None."""
        process = self.start(*command, **options)
        out, err = process.communicate(stdin, timeout=300)
        if status is not None:
            self.assertEqual(process.returncode, status, f"{command}\n{out}{err}")
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def hindstat(self, *arguments, **options):
        return self.run_program(HINDSTAT, *arguments, **options)

    def report(self, command, *arguments, **options):
        """A command's rows, as dictionaries of text, through its CSV form."""
        done = self.hindstat(command, "--format", "csv", *arguments, **options)
        return list(csv.DictReader(io.StringIO(done.stdout)))

    def sql(self, query, *parameters, db=None):
        """Rows as tuples, read by Python's own SQLite."""
        uri = f"{Path(db or self.db).as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=30)) as connection:
            return connection.execute(query, parameters).fetchall()

    def value(self, query, *parameters, db=None):
        return self.sql(query, *parameters, db=db)[0][0]

    def die_while_changing(self, db, statement):
        """Another program's change has reached the file, and only its journal can undo that."""
        before = db.read_bytes()
        self.run_program(sys.executable, "-c", """if True:
            import os, sqlite3, sys
            editor = sqlite3.connect(sys.argv[1])
            editor.execute("PRAGMA cache_size = 1")
            editor.execute(sys.argv[2])
            editor.execute("CREATE TABLE padding AS SELECT zeroblob(2000000)")
            os._exit(0)""", db, statement)
        self.assertFalse(db.read_bytes().startswith(before))

    def segments(self):
        return sorted(self.live.rglob("*.segment"))


def undo_unfinished_change(db):
    with contextlib.closing(sqlite3.connect(db)) as writer:
        writer.execute("SELECT * FROM sqlite_master")


def end_process(process):
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with contextlib.suppress(BrokenPipeError):
                stream.close()
