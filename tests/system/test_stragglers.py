"""`stragglers`: whom it names, and whom not. Its error rates are in noisy_fleets_test.c."""

from hlogs import T0, HistoryCase, spans, steady
from support import pick

PERIODS = 16


def always(ms, periods=PERIODS):
    return [steady(ms)] * periods


class Stragglers(HistoryCase):
    def suspects(self, *options, columns=("node", "name", "finding")):
        return pick(self.report("stragglers", *options), *columns)

    def add_healthy(self, count, **labels):
        for i in range(count):
            self.add_run({"serve": always(1)}, f"good{i}", **labels)

    def test_silent_nodes_come_first_and_then_the_worst(self):
        self.add_healthy(6)
        self.add_run({"serve": always(1.3)}, "slow")
        self.add_run({"serve": always(2)}, "slower")
        self.add_run({"serve": always(0.5)}, "fast")
        self.add_run({"serve": always(1, 8)}, "gone")
        self.add_run({"serve": always(1, 8) + [[]] * 8}, "hung")
        rows = self.report("stragglers")
        self.assertEqual(list(rows[0])[:3], ["node", "name", "ratio"])
        self.assertEqual(pick(rows, "node", "name", "finding"),
                         [("gone", "", "silent"), ("hung", "", "idle"), ("slower", "serve", "slow"),
                          ("slow", "serve", "slow")])
        self.assertEqual([row["since"][11:19] for row in rows[:2]], ["00:01:20"] * 2)
        self.assertAlmostEqual(float(rows[3]["ratio"]), 1.3, delta=0.026)

    def test_a_node_that_fell_silent_before_the_window_is_named(self):
        self.add_healthy(3)
        self.add_run({"serve": always(1, 2)}, "gone")
        self.assertEqual(self.suspects("--since", f"@{T0 + 100}"), [("gone", "", "silent")])
        self.assertEqual(self.suspects("--until", f"@{T0 + 40}"), [])

    def test_a_restart_or_a_later_job_is_no_silence(self):
        self.add_healthy(3)
        self.add_run({"serve": always(1, 4)}, "restarted")
        self.add_run({"serve": always(1, 10)}, "restarted", T0 + 60)
        for i in range(5):
            self.add_run({"serve": always(1)}, f"later{i}", T0 + 1000)
        self.assertEqual(self.suspects(), [])

    def test_a_bad_spell_is_no_straggler_but_a_recent_decline_is(self):
        self.add_healthy(5)
        self.add_run({"serve": always(1, 3) + always(9, 3) + always(1, 10)}, "spell")
        self.add_run({"serve": always(1, 12) + always(2, 4)}, "declined")
        self.assertEqual(self.suspects(columns=("node", "worse", "stretches")),
                         [("declined", "4", "4")])

    def test_what_slows_all_accuses_nobody(self):
        for i in range(5):
            self.add_run({"serve": always(1, 10) + always(5, 6)}, f"n{i}")
        self.add_run({"serve": always(5, 6)}, "joined", T0 + 100)
        done = self.hindstat("stragglers")
        self.assertEqual(done.stdout, "")
        self.assertIn("compared 6 by node: none stands out", done.stderr)

    def test_peers_are_those_of_one_role(self):
        self.add_healthy(6, role="decode", pool="x")
        for node, ms in (("p1", 9), ("p2", 9), ("p3", 14)):
            self.add_run({"serve": always(ms)}, node, role="prefill", pool="x")
        self.add_run({"serve": always(1, 5)}, "alone", role="router", pool="y")
        self.assertEqual(self.suspects(columns=("node", "role")), [("p3", "prefill")])
        self.assertIn("1 more could not be compared", self.hindstat("stragglers").stderr)
        self.assertEqual(sorted(self.suspects("--within", "pool", columns=("node",))),
                         [("p1",), ("p2",), ("p3",)])

    def test_in_a_collective_the_last_to_arrive_is_named(self):
        for rank in range(4):
            wait = [2] * 5 if rank == 2 else [40] * 5
            self.add_trace([event for i in range(8) for event in
                            spans("exchange", i, wait, hst_kind="comm") + spans("sync", i, wait)
                            + spans("ncclDevKernel_AllReduce", i, wait, hst_kind="kernel")
                            + spans("deep_ep::dispatch", i, [90 if rank == 0 else 40])
                            + spans("all_gather", i, [90 if rank == 0 else 40])], rank=rank)
        columns = ("rank", "name", "finding")
        late = [("2", "exchange", "late"), ("2", "ncclDevKernel_AllReduce", "late")]
        self.assertEqual(self.suspects("--by", "rank", columns=columns), late)
        rows = self.report("stragglers", "sync", "--by", "rank", "--collective", "sy*")
        self.assertAlmostEqual(float(rows[0]["ratio"]), 20, places=3)
        self.assertIn("--by rank", self.hindstat("stragglers", status=3).stderr)

    def test_of_two_ranks_the_one_that_waits_is_not_blamed(self):
        for rank, (compute, wait) in enumerate([(10, 21), (30, 1)]):
            self.add_run({"compute": always(compute), "allreduce": always(wait)}, rank=rank)
        self.assertEqual(self.suspects("--by", "rank", columns=("rank", "finding")),
                         [("1", "late"), ("1", "slow")])

    def test_half_a_second_of_skew_changes_nothing(self):
        load = [1, 1.1, 1.2, 1.1] * 10
        for i, skew in enumerate((0, 0.5, -0.5, 0.25, -0.25, 0, -0.5)):
            self.add_run({"serve": [steady(ms * (1.4 if i == 6 else 1)) for ms in load]}, f"n{i}",
                         T0 + skew, period=0.1)
        self.assertEqual(self.suspects(), [("n6", "serve", "slow")])

    def test_a_node_that_fails_fast_is_named(self):
        for node in range(4):
            failed = 5 if node == 1 else 0
            self.add_trace([event for i in range(8) for event in
                            spans("serve", i, [1] * (20 - failed))
                            + spans("serve", i, [0.1] * failed, hst_outcome="fail")], f"n{node}")
        self.assertEqual(self.suspects(columns=("node", "finding", "value", "peers", "ratio")),
                         [("n1", "failing", "0.25", "0", "")])

    def test_nothing_to_compare_is_no_data(self):
        self.add_healthy(1)
        self.hindstat("stragglers", status=3)
        self.add_run({"serve": always(9)}, "slow")
        self.hindstat("stragglers", "--until", f"@{T0 + 30}", status=3)
        self.hindstat("stragglers", "--by", "rank", status=3)
        self.hindstat("stragglers", "typo", status=3)
        self.hindstat("stragglers", "--by", "role", status=2)
        self.assertEqual(self.suspects(), [("slow", "serve", "slow")])
