"""Each allocation failing in turn: the host lives, and what is not stored is counted as lost."""

import tally

SCRIPT = ("start", "work 30", "trigger", "flush", "work 25", "reset", "enter-span", "stop")


class OutOfMemory(tally.Case):
    def setUp(self):
        super().setUp()
        self.use_store_in_memory()
        self.plan, self.faulty = self.faults()

    def sweep(self, kinds, least, stride):
        for _ in self.plan.sweep(kinds, tally.FAIL_ONCE, least, stride):
            status, answers = self.live_through(*SCRIPT, env=self.faulty)
            self.assertEqual((status, answers[0], answers[-1]), (0, "0 ", "0 "), self.plan.nth)
            yield

    def sweep_in_batches(self, kinds, least, stride, check):
        """In one store, each life would have more earlier ones to roll up, and allocate more."""
        self.recover()
        for lives, _ in enumerate(self.sweep(kinds, least, stride), 1):
            if lives % 16 == 0:
                check()
                self.assert_all_recovered()
                self.start_afresh()
                self.recover()
        check()
        self.assert_all_recovered()

    def test_each_allocation_of_ours(self):
        self.sweep_in_batches(tally.MEMORY, least=50, stride=1, check=self.assert_stored_or_lost)

    def assert_stored_or_lost(self):
        stored = self.stored()
        for path in list(self.tallies.iterdir()):
            if stored[path.name][None]["lost no_room"]:
                self.assert_short_by_one_call_or_handle(tally.read_tally(path), stored[path.name])
            else:
                self.assert_life(path.name, tally.read_tally(path), stored[path.name], in_doubt=0)
        self.assert_whole()

    def assert_short_by_one_call_or_handle(self, calls, stored):
        """A handle that could not be made records into the overflow series."""
        wanted = {**tally.expected(calls[0]), "t.shared": tally.times_made(tally.SHARE, calls[0])}
        figures = stored[0] + stored[None]
        short = {name.split()[0] for name in wanted if figures[name] != wanted[name]}
        self.assertLessEqual(len(short), 1)
        self.assertEqual([name for name in wanted if figures[name] > wanted[name]], [])
        self.assertEqual(figures["lost no_room"], 1)

    def test_allocations_of_sqlite_during_a_run(self):
        self.sweep_in_batches(tally.SQLITE_MEMORY, least=1000, stride=61, check=self.assert_exact)

    def test_allocations_of_sqlite_while_the_store_is_made(self):
        for _ in self.sweep(tally.SQLITE_MEMORY, least=1000, stride=401):
            self.assert_exact()
            self.start_afresh()

    def test_allocations_during_recovery(self):
        for kinds, least, stride in ((tally.MEMORY, 50, 3), (tally.SQLITE_MEMORY, 1000, 151)):
            for _ in self.plan.sweep(kinds, tally.FAIL_ONCE, least, stride):
                self.leave_dead_run()
                self.recover(env=self.faulty)
        self.recover()
        self.assert_exact()
        self.assert_all_recovered()

    def test_all_counts_arrive_when_memory_comes_back(self):
        host = self.host(env=self.faulty).do("start", "work 12")
        for nth in range(1, 40):
            self.plan.arm(tally.MEMORY | tally.SQLITE_MEMORY, tally.KEEP_FAILING, nth)
            self.assertEqual(host.ask("flush"), tally.ENOMEM, host.error)
            self.plan.heal()
            host.do("work 5").flush_at_last()
        host.finish()
        self.assert_exact()
