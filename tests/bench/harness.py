"""What a benchmark is given, and what it gives back."""

import contextlib
import dataclasses
import os
import resource
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path


class WrongResult(Exception):
    """The product gave a wrong answer, so its speed means nothing."""


class Median(float):
    """The median of some rounds. Its spread is their middle half, from `low` to `high`."""

    def __new__(cls, rounds):
        rounds = list(rounds)
        self = super().__new__(cls, statistics.median(rounds))
        self.rounds = len(rounds)
        self.low = self.high = float(self)
        if len(rounds) > 1:
            self.low, _, self.high = statistics.quantiles(rounds, method="inclusive")
        return self


def ratio(ours, theirs):
    """Of rounds that were timed in turns, so that a drift of the machine's speed cancels."""
    return Median(a / b for a, b in zip(ours, theirs))


@dataclasses.dataclass
class Skipped:
    """Stands in place of the figures that cannot be had here."""
    what: str
    reason: str


@dataclasses.dataclass
class Figure:
    what: str
    measured: float  # A Median is shown with its spread.
    goal: float  # The most that it may be, or with `at_least` the least. None for no goal.
    unit: str
    detail: str = ""
    at_least: bool = False

    def is_met(self):
        if self.goal is None:
            return True
        return self.measured >= self.goal if self.at_least else self.measured <= self.goal


@dataclasses.dataclass
class Usage:
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def expect(what, got, wanted):
    if got != wanted:
        raise WrongResult(f"{what}: got {got}, expected {wanted}")


class Bench:
    """A private current folder and live folder, and ways to run programs that record there."""

    def __init__(self, build, folder, live):
        self.build = Path(build).resolve()
        self.folder = Path(folder)
        self.hindstat = self.build / "bin" / "hindstat"
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith("HINDSTAT_")}
        self.env["HINDSTAT_LIVE_DIR"] = str(live)
        self.stores = 0
        self.new_store()

    def new_store(self):
        """Later commands use a store that does not exist yet."""
        self.stores += 1
        self.db = self.folder / f"bench{self.stores}.db"
        self.env["HINDSTAT_DB"] = str(self.db)

    def program(self, name):
        return self.build / "tests" / "bench" / f"{name}_bench"

    def run(self, *command, env=None, status=0):
        """Runs a program to its end, and returns its output."""
        words = [str(word) for word in command]
        done = subprocess.run(words, env={**self.env, **(env or {})}, cwd=self.folder,
                              capture_output=True, encoding="utf-8", check=False)
        expect(f"the status of {' '.join(words)}\n{done.stderr}", done.returncode, status)
        return done.stdout

    def usage(self, *command, env=None, statuses=(0,)):
        """Runs it under GNU time, since a child of ours would start with Python's peak memory."""
        words = ["/usr/bin/time", "-qf", "%M", "-o", "peak", *map(str, command)]
        cpu_seconds, start = children_cpu_seconds(), time.perf_counter()
        done = subprocess.run(words, env={**self.env, **(env or {})}, capture_output=True,
                              check=False)
        seconds, cpu_seconds = time.perf_counter() - start, children_cpu_seconds() - cpu_seconds
        if done.returncode not in statuses:
            raise WrongResult(f"{' '.join(words)} ended with {done.returncode}\n{done.stderr}")
        return Usage(done.stdout.decode(), seconds, cpu_seconds,
                     int(Path("peak").read_text()) * 1024)

    def time(self, *command):
        """The seconds from a program's start to its exit, with as little of Python's as can be."""
        words = [str(word) for word in command]
        with open(os.devnull, "r+b") as null:
            streams = [(os.POSIX_SPAWN_DUP2, null.fileno(), fd) for fd in range(3)]
            start = time.perf_counter()
            pid = os.posix_spawn(words[0], words, self.env, file_actions=streams)
            _, status = os.waitpid(pid, 0)
            seconds = time.perf_counter() - start
        expect(f"the wait status of {' '.join(words)}", status, 0)
        return seconds

    def store_bytes(self):
        return sum(path.stat().st_size for path in self.folder.glob(f"{self.db.name}*"))

    def sql(self, query, *parameters):
        uri = f"{self.db.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=30)) as connection:
            return connection.execute(query, parameters).fetchall()

    def value(self, query, *parameters):
        return self.sql(query, *parameters)[0][0]
