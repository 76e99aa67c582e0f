"""What is stored adds up to what was recorded, under threads, resets, forks and many writers."""

import collections
import os

from host import HostCase
from support import SANITIZER, SEED, SOAK, driver

OUTCOMES = ("ok", "fail", "timeout", "full", "empty")
SERIES = "name || ':' || json_extract(labels, '$.n')"


class Books:
    """The sums of what the drivers printed."""

    def __init__(self, text):
        self.counters, self.spans, self.ops, self.resets = collections.Counter(), {}, {}, {}
        for line in text.splitlines():
            pid, kind, *words = line.split()
            getattr(self, f"add_{kind}")(int(pid), words[0], *map(int, words[1:]))

    def add_resets(self, pid, count):
        self.resets[pid] = int(count)

    def add_counter(self, pid, name, total):
        if name.startswith("x.traced"):
            self.spans[pid] = self.spans.get(pid, 0) + total
        elif total:
            self.counters[pid, name] += total

    def add_op(self, pid, name, outcome, calls, total, least, most):
        if calls:
            key = pid, name, OUTCOMES[outcome]
            before = self.ops.get(key, (0, 0, least, most))
            self.ops[key] = (before[0] + calls, before[1] + total, min(before[2], least),
                             max(before[3], most))


class Exactness(HostCase):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_PERIOD"] = "10ms"

    def recover_what_is_left(self):
        """A process that could not commit its end in time left it for the next one to store."""
        for _ in range(10):
            if self.segments():
                self.recording_host(HINDSTAT_NODE="recoverer").finish()
        self.assertEqual(self.segments(), [])

    def assert_stored(self, books):
        self.recover_what_is_left()
        self.assertEqual(
            {row[:2]: row[2] for row in self.sql(
                f"SELECT pid, {SERIES}, sum(delta) FROM counters WHERE name GLOB 'x.*'"
                " GROUP BY 1, 2")},
            dict(books.counters), f"seed {SEED}")
        self.assertEqual(
            {row[:3]: (row[3], 0, 0, 0) if "traced" in row[1] else row[3:] for row in self.sql(
                f"SELECT pid, {SERIES}, outcome, sum(calls), sum(total_ns), min(min_ns),"
                " max(max_ns) FROM ops GROUP BY 1, 2, 3")},
            books.ops, f"seed {SEED}")
        self.assertEqual(
            dict(self.sql("SELECT pid, sum(count) FROM ops WHERE name = 'x.traced' GROUP BY 1")),
            books.spans)
        losses = self.losses()
        self.assertEqual(self.traced() + losses.pop("trace_events", 0), sum(books.spans.values()))
        self.assertEqual(losses, {})
        self.assert_periods_are_whole(books)

    def assert_periods_are_whole(self, books):
        self.assertEqual(self.sql(
            "SELECT * FROM (SELECT total, sum(delta) OVER (PARTITION BY run, generation, labels"
            " ORDER BY period) AS so_far FROM counters WHERE name = 'x.given')"
            " WHERE total != so_far"), [])
        self.assertEqual(self.sql("SELECT * FROM ops WHERE count AND total_ns NOT BETWEEN"
                                  " max_ns + min_ns * (count - 1) AND min_ns + max_ns * (count - 1)"
                                  ), [])
        runs = self.sql("SELECT pid, max(generation), count(*) = max(period) FROM finest_slices"
                        " WHERE node = 'node1' GROUP BY run")
        self.assertCountEqual(runs, [(pid, books.resets.get(pid, 0), True) for pid in books.spans])
        last_levels = self.sql("SELECT pid, last, max(period) FROM gauges WHERE name = 'x.busy'"
                               " GROUP BY run")
        self.assertEqual({pid: last for pid, last, _ in last_levels},
                         dict.fromkeys(books.resets, 0))
        self.assertEqual(self.value("PRAGMA integrity_check"), "ok")

    def test_8_threads_that_come_and_go_with_resets_and_forks(self):
        # A child would inherit a sanitizer's locks and threads in a broken state.
        lives, forks = (8, 0) if SANITIZER else (80, 12)
        for seed in range(SEED, SEED + SOAK):
            with self.subTest(seed=seed):
                self.db = self.folder / f"{seed}.db"
                self.env["HINDSTAT_DB"] = str(self.db)
                books = Books(self.run_program(driver("exactness"), seed, 8, lives, forks).stdout)
                self.assertEqual(len(books.spans), 1 + forks)
                self.assert_stored(books)

    def test_32_processes_that_start_at_once_on_a_new_store(self):
        for seed in range(SEED, SEED + SOAK):
            with self.subTest(seed=seed):
                self.db = self.folder / f"{seed}.db"
                self.env["HINDSTAT_DB"] = str(self.db)
                books = Books(self.run_at_once(32, seed))
                self.assertEqual(len(books.spans), 32)
                self.assert_stored(books)

    def run_at_once(self, count, seed):
        gate, opener = os.pipe()
        processes = [self.start(driver("exactness"), seed * count + i, 1, 1 if SANITIZER else 4, 0,
                                stdin=gate) for i in range(count)]
        os.close(gate)
        os.close(opener)
        printed = ""
        for process in processes:
            out, err = process.communicate(timeout=300)
            self.assertEqual((process.returncode, err), (0, ""))
            printed += out
        return printed
