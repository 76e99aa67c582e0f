"""Runs drivers/tallied.c under faults, and holds the store against the driver's own tally."""

import collections
import contextlib
import ctypes
import functools
import itertools
import json
import mmap
import os
import struct
import subprocess

import support

# As in drivers/tallied.c.
ADD, RECORD, COUNT, SET, BEGIN, END, SHARE, BRIEF_ADD, BRIEF_COUNT, ROUND = range(10)
PHASES = 12
# As in modules/faults.c.
FILES, WRITE, COMMIT, COMMITTED, CHECKPOINT, OPENED = (1 << i for i in range(6))
MEMORY, SQLITE_MEMORY = 64, 128
KILL, STOP, HANG, FAIL_ONCE, KEEP_FAILING = range(5)
STEPS = FILES | WRITE | COMMIT | COMMITTED | CHECKPOINT
# As in hindstat.h.
ENOMEM, EIO, EACCESS, EFORMAT, EBUSY = range(-2, -7, -1)


class Plan(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in (
        "kinds", "nth", "action", "clock_step_ns", "filesystem_type", "calls", "strikes",
        "locked_writes", "unlocked_writes")]

    def arm(self, kinds, action, nth=1):
        self.calls, self.strikes, self.nth, self.action = 0, 0, nth, action
        self.kinds = kinds

    def heal(self):
        self.kinds = 0

    def sweep(self, kinds, action, least, stride):
        """Aims at one call after another, until a round has no strike. A soak skips none."""
        stride = 1 if support.SOAK > 1 else stride * (3 if support.SANITIZER else 1)
        for nth in itertools.count(1 + support.SEED % stride, stride):
            self.arm(kinds, action, nth)
            yield kinds, nth
            if not self.strikes:
                assert nth > least, f"the module saw fewer than {nth} calls"
                return


def times_made(call, calls):
    return (calls + ROUND - 1 - call) // ROUND


def expected(calls):
    """What a worker's own series hold after its first `calls` calls."""
    def over_rounds(call, value):
        cycles, rest = divmod(times_made(call, calls), PHASES)
        return sum(value(phase) * (cycles + (phase < rest)) for phase in range(PHASES))

    figures = {
        "t.items": over_rounds(ADD, lambda phase: phase + 1),
        "t.untimed full": times_made(COUNT, calls),
        "t.level": times_made(SET, calls),
        "t.request ok": times_made(END, calls),
        "t.brief_items": over_rounds(BRIEF_ADD, lambda phase: phase == 0),
        "t.brief_op ok": over_rounds(BRIEF_COUNT, lambda phase: phase == 0),
    }
    for outcome, fails in (("ok", False), ("fail", True)):
        durations = [(100 + phase**2 * 1000) * ((phase % 3 == 0) == fails)
                     for phase in range(PHASES)]
        figures[f"t.timed {outcome}"] = over_rounds(RECORD, lambda phase: durations[phase] > 0)
        figures[f"t.timed {outcome} ns"] = over_rounds(RECORD, durations.__getitem__)
    return {name: value for name, value in figures.items() if value}


STORED = """
SELECT r.labels, r.pid, d.labels, d.name, d.value FROM (
    SELECT run, labels, name, sum(delta) AS value FROM counters GROUP BY 1, 2, 3
    UNION ALL SELECT run, labels, name || ' ' || outcome, sum(calls) FROM ops GROUP BY 1, 2, 3
    UNION ALL SELECT run, labels, name || ' ' || outcome || ' ns', sum(total_ns) FROM ops
        WHERE name = 't.timed' GROUP BY 1, 2, 3
    UNION ALL SELECT run, labels, name, last FROM (
        SELECT *, max(period) FROM gauges WHERE name = 't.level' GROUP BY run, labels)
    UNION ALL SELECT id, '{}', 'traced', sum(events)
        FROM trace_blocks JOIN run_rows ON run_rows.key = run GROUP BY 1
) d JOIN runs r USING (run)
"""


class Host:
    """A running driver."""

    def __init__(self, process, tally):
        self.process, self.pid = process, process.pid
        self.tally = tally.with_name(f"{tally.name}.{process.pid}")

    def answer(self):
        line = self.process.stdout.readline()
        if not line:
            raise AssertionError(f"the host ended with {self.process.wait()}: "
                                 f"{self.process.stderr.read()}")
        code, _, self.error = line.partition(" ")
        return int(code)

    def tell(self, *commands):
        if any(command.startswith("fork") for command in commands):
            support.skip_fork_under_sanitizer()
        print(*commands, sep="\n", file=self.process.stdin, flush=True)

    def ask(self, command):
        self.tell(command)
        return self.answer()

    def do(self, *commands):
        for command in commands:
            if code := self.ask(command):
                raise AssertionError(f"{command}: {code} {self.error}")
        return self

    def flush_at_last(self):
        """The first try may still report the fault that has just ended."""
        support.wait_until(lambda: self.ask("flush") == 0, "a flush goes through")

    def goes_on_recording(self):
        """Waits until each of `spin 2` has been through several threads and many handles."""
        for worker in (1, 2):
            goal = read_tally(self.tally)[worker] + 1000 * ROUND
            support.wait_until(lambda: read_tally(self.tally)[worker] > goal, "it records more")

    def kill(self):
        support.end_process(self.process)

    def finish(self):
        _, errors = self.process.communicate(timeout=60)
        if self.process.returncode or errors:
            raise AssertionError(f"the host ended with {self.process.returncode}: {errors}")


def read_tally(path):
    return [calls for calls, in struct.iter_unpack("Q", path.read_bytes())]


def fill(folder):
    """Takes all the room on a small filesystem, with a file that it returns."""
    filler = folder / "filler"
    with filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
        for _ in range(1024):
            file.write(bytes(65536))
    return filler


def in_own_mounts(test):
    """Runs the test again where it may mount, and nobody else sees what it mounts."""
    @functools.wraps(test)
    def run(self):
        if support.RUNS_AGAIN:
            return test(self)
        return support.run_again(self, *self.unshare("--mount"))
    return run


class Case(support.Case):
    """Each start of the driver is a life, told apart by a run label."""

    def setUp(self):
        super().setUp()
        self.lives = itertools.count()
        self.tallies = self.make_folder(self.live.parent)
        self.env["HINDSTAT_PERIOD"] = "1d"
        self.env["HINDSTAT_RING_SIZE"] = "16KiB"

    def use_store_in(self, folder):
        self.db = folder / "test.db"
        self.env["HINDSTAT_DB"] = str(self.db)

    def use_store_in_memory(self):
        """For tests with many rounds, which would otherwise spend their time in fsync."""
        self.use_store_in(self.make_folder(self.live.parent))

    def start_afresh(self):
        for path in (*self.db.parent.glob("test.db*"), *self.tallies.iterdir(), *self.segments()):
            path.unlink()

    def latest_tally(self):
        return max(self.tallies.iterdir(), key=lambda path: int(path.stem))

    def unshare(self, *options):
        command = ["unshare", "--map-root-user", *options]
        if self.run_program("env", *command, "true", status=None).returncode:
            self.skipTest("this user may not make namespaces")
        return command

    def mount(self, *arguments):
        self.run_program("mount", *arguments)
        self.addCleanup(subprocess.run, ["umount", "--lazy", arguments[-1]])

    def faults(self):
        """A plan for modules/faults.c, and the environment that makes a program follow it."""
        path = self.folder / f"plan{next(self.lives)}"
        path.write_bytes(bytes(ctypes.sizeof(Plan)))
        with path.open("r+b") as file:
            plan = Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        return plan, {"FAULT_FILE": str(path), "LD_PRELOAD": str(support.module("faults")),
                      "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def host(self, *commands, env=None, under=(), **options):
        """Starts a life. The answers to `commands` are left to be read."""
        life = next(self.lives)
        tally = self.tallies / str(life)
        env = {"TALLY": str(tally), "HINDSTAT_LABELS": f"life={life}", **(env or {})}
        process = self.start(*under, support.driver("tallied"), *commands, env=env, **options)
        return Host(process, tally)

    def live_through(self, *commands, **options):
        """A life that runs until it ends or is killed. Returns its status and its answers."""
        process = self.host(*commands, **options).process
        answers, errors = process.communicate(timeout=60)
        self.assertEqual(errors, "")
        return process.returncode, answers.splitlines()

    def leave_dead_run(self, *commands, **options):
        """Returns its segment. By default that holds 70 rounds which the store lacks."""
        before = self.segments()
        host = self.host(**options).do("start", *(commands or ("work 30", "flush", "work 70")))
        host.kill()
        (segment,) = set(self.segments()) - set(before)
        return segment

    def age_empty_segments(self):
        """An empty one may be what a live process has only just made, so it stays a minute."""
        for path in self.segments():
            if not path.stat().st_size:
                os.utime(path, (0, 0))

    def recover(self, **options):
        self.age_empty_segments()
        self.assertEqual(self.live_through("start", "stop", **options), (0, ["0 ", "0 "]))

    def stored(self, *stores):
        """Figures by life and pid, then by worker. Those of no worker are under None."""
        figures = collections.defaultdict(lambda: collections.defaultdict(collections.Counter))
        for db in stores or (self.db,):
            for run_labels, pid, labels, name, value in self.sql(STORED, db=db):
                labels = json.loads(labels)
                worker = int(labels["worker"]) if "worker" in labels else None
                own = figures[f"{json.loads(run_labels).get('life')}.{pid}"][worker]
                name = f"lost {labels['cause']}" if "cause" in labels else name
                own[name] = max(own[name], value) if name == "t.level" else own[name] + value
        return figures

    def lost(self, cause):
        return self.value("SELECT coalesce(sum(delta), 0) FROM counters WHERE labels = ?",
                          f'{{"cause":"{cause}"}}')

    def assert_whole(self, db=None):
        self.assertEqual(self.sql("PRAGMA integrity_check", db=db), [("ok",)])
        self.hindstat("check", "-d", db or self.db)

    def assert_exact(self, *stores, in_doubt=0):
        """Each worker's figures are those of its tally, or of up to `in_doubt` calls more."""
        for db in stores or (self.db,):
            self.assert_whole(db)
        stored = self.stored(*stores)
        for path in self.tallies.iterdir():
            self.assert_life(path.name, read_tally(path), stored.pop(path.name, {}), in_doubt)
        self.assertEqual(stored, {})

    def assert_life(self, life, tally, stored, in_doubt):
        for worker, calls in enumerate(tally):
            own = dict(stored.get(worker, {}))
            if (calls or own) and own != expected(calls + in_doubt):
                self.assertEqual(own, expected(calls), f"life {life}, after {calls} calls")
        common = stored.get(None, collections.Counter())
        traced = common["traced"] + common["lost trace_events"]
        for what, call, figure in (("shared", SHARE, common["t.shared"]), ("spans", END, traced)):
            least, most = (sum(times_made(call, calls + more) for calls in tally)
                           for more in (0, in_doubt))
            self.assertTrue(least <= figure <= most,
                            f"life {life}: {figure} {what}, not {least} to {most}")

    def assert_all_recovered(self):
        self.assertEqual(self.segments(), [])
        self.assertEqual(self.sql("SELECT * FROM runs WHERE state = 'running'"), [])
        self.assertEqual(self.sql("SELECT damage FROM run_endings WHERE damage NOT NULL"), [])
