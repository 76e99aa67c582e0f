"""After a thread's first use of a handle, recording keeps out of the host's way."""

import unittest

from host import HostCase
from support import SANITIZER, driver

ROUNDS = 400_000


@unittest.skipIf(SANITIZER, "a sanitizer has its own allocator and system calls")
class HotPath(HostCase):
    def setUp(self):
        super().setUp()
        out = self.run_program(driver("hot_path"), ROUNDS, env={"HINDSTAT_PERIOD": "10ms"}).stdout
        self.hot_locks, self.hot_allocations, self.allocations = map(int, out.split())

    def test_it_takes_no_lock_allocates_nothing_and_makes_no_system_call(self):
        self.assertEqual((self.hot_locks, self.hot_allocations), (0, 0))
        self.assertEqual(self.value("SELECT sum(calls) FROM ops"), 5 * ROUNDS)
        self.assertEqual(self.total("c"), sum(range(ROUNDS)) << 20)

    def test_calls_from_an_instrumented_malloc_are_recorded_or_counted_as_lost(self):
        reentered = self.losses()["reentered"]
        self.assertEqual((self.total("mallocs") or 0) + reentered, self.allocations)
