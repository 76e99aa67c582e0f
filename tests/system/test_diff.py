"""`diff`: sides, verdicts, holders and the gate. Its error rates are in noisy_fleets_test.c."""

from hlogs import MS, T0, HistoryCase, spans, steady
from support import pick

SIDES = ("--base", "release=a", "--new", "release=b")


class DiffCase(HistoryCase):
    def add_release(self, release, nodes=3, periods=6, **ms):
        """Each op takes its time in ms, or that which a function gives for the node's number."""
        for node in range(nodes):
            self.add_run({name: [steady(each(node) if callable(each) else each)] * periods
                          for name, each in ms.items()}, f"n{node}", release=release)

    def verdicts(self, *options, stat="p50", columns=("name", "verdict")):
        return pick(self.report("diff", "--stat", stat, *options), *columns)


class Verdicts(DiffCase):
    def test_rows_come_worst_first_with_a_range_around_the_change(self):
        self.add_release("a", same=1, slower=1, slowest=1, faster=2, gone=1)
        self.add_release("b", same=1, slower=1.5, slowest=3, faster=1, added=1)
        rows = self.report("diff", *SIDES)
        self.assertEqual(list(rows[0])[:8], "name stat base new change_ratio low_ratio high_ratio "
                         "verdict".split())
        self.assertEqual(pick([row for row in rows if row["stat"] == "p99"], "name", "verdict"),
                         [("slowest", "regressed"), ("slower", "regressed"), ("faster", "improved"),
                          ("same", "unclear"), ("added", "too-few"), ("gone", "too-few")])
        for row, change in zip(rows[::2], (2, 0.5, -0.5, 0)):
            self.assertAlmostEqual(float(row["change_ratio"]), change, delta=0.02 * (1 + change))
            self.assertLess(float(row["low_ratio"]), change)
            self.assertGreater(float(row["high_ratio"]), change)
        self.assertEqual(pick(rows[-1:], "new", "change_ratio", "base_calls", "new_calls"),
                         [("", "", "1800", "0")])
        latency = self.report("latency", "slower", "--by", "release")
        self.assertIn((latency[0]["p99_ns"], latency[1]["p99_ns"]), pick(rows, "base", "new"))

    def test_millions_of_calls_do_not_make_a_small_difference_clear(self):
        for release, speeds in (("a", (1.0, 1.3, 0.8)), ("b", (1.4, 0.85, 1.1))):
            for node, ms in enumerate(speeds):
                self.add_run({"serve": [{int(ms * MS): 10**9}] * 6}, f"n{node}", release=release)
        self.assertEqual(self.verdicts(*SIDES, stat="p50,p99,mean"), [("serve", "unclear")] * 3)

    def test_nodes_that_differ_on_both_sides_do_not_hide_a_change(self):
        self.add_release("a", nodes=6, serve=lambda node: 1 + node)
        self.add_release("b", nodes=6, serve=lambda node: 1.3 * (1 + node))
        self.assertEqual(self.verdicts(*SIDES, stat="mean", columns=("verdict", "held_by")),
                         [("regressed", "")])

    def test_two_windows_of_one_run(self):
        self.add_run({"serve": [steady(1)] * 6 + [steady(2)] * 6})
        windows = ("--base", "..2026-03-01T00:01", "--new", f"@{T0 + 60}..")
        self.assertEqual(self.verdicts(*windows), [("serve", "regressed")])
        self.assertIn("with one run a side", self.hindstat("diff", *windows).stderr)

    def test_a_release_that_lands_inside_a_window_is_not_taken_for_noise(self):
        for node in ("n0", "n1", "n2"):
            self.add_run({"serve": [steady(1)] * 24, "same": [steady(1)] * 24}, node, release="a")
            self.add_run({"serve": [steady(2)] * 8, "same": [steady(1)] * 8}, node, T0 + 240,
                         release="b")
        windows = ("--base", f"..@{T0 + 160}", "--new", f"@{T0 + 160}..")
        rows = self.verdicts(*windows, stat="mean", columns=("name", "verdict", "change_ratio"))
        self.assertEqual([row[:2] for row in rows], [("serve", "regressed"), ("same", "unclear")])
        self.assertAlmostEqual(float(rows[0][2]), 0.5, delta=0.02)  # Half the calls took twice.
        said = self.hindstat("diff", *windows).stderr
        self.assertIn("`hindstat diff --base release=a --new release=b`", said)
        self.assertNotIn("both sides", said)

    def test_a_label_of_each_run_does_not_explain_their_noise_away(self):
        for job, ms in enumerate((1, 1.6, 0.8, 1.5, 0.9)):
            self.add_run({"serve": [steady(ms)] * (12 if job else 24)},
                         start=T0 + (job + 1) * 120 * bool(job), job=job)
        self.assertEqual(self.verdicts("--base", f"..@{T0 + 120}", "--new", f"@{T0 + 120}..",
                                       stat="mean"), [("serve", "unclear")])

    def test_calls_that_count_on_both_sides_are_warned_of(self):
        self.add_release("a", serve=1)
        self.add_trace([event for i in range(6) for event in spans("serve", i, [1] * 9)
                        + spans("serve", i, [1] * 9, hst_outcome="fail")], "n0", release="b")
        for base, new, runs in (("release=a", "node=n0", "1 run"), ("node=n*", "node=*", "4 runs"),
                                (f"..@{T0 + 30}", f"@{T0 + 20}..", "4 runs"),
                                ("outcome=ok", "release=b", "1 run"),
                                (f"..@{T0 + 30}", f"@{T0 + 30}..", None),
                                ("outcome=ok", "outcome=fail", None),
                                ("outcome=ok", "outcome!=ok", None)):
            said = self.hindstat("diff", "--base", base, "--new", new).stderr
            (self.assertIn if runs else self.assertNotIn)(
                f"calls of {runs} count on both" if runs else "on both", said)

    def test_a_gate_does_not_pass_a_release_against_itself(self):
        self.add_release("a", serve=1)
        self.add_release("b", serve=1)
        gate = "diff", "--fail-if", "p50>+10%", "--base", "release=a", "--new"
        self.hindstat(*gate, "release=b")
        self.assertIn("sides that share calls", self.hindstat(*gate, "release=a", status=3).stderr)

    def test_a_side_may_join_labels_and_a_window_and_overrules_where(self):
        self.add_release("a", serve=lambda node: 1 + node)
        rows = self.report("diff", "--where", "node=n*", "--base", "release=a,node=n0", "--new",
                           "node!=n0", "--new", f"@{T0 + 10}..")
        self.assertEqual(pick(rows[:1], "base_calls", "new_calls"), [("600", "1000")])

    def test_the_warm_up_of_each_run_is_left_out(self):
        for start, release, cold in ((T0, "a", 1), (T0 + 1000, "b", 50)):
            self.add_run({"serve": [steady(cold)] * 2 + [steady(1)] * 6}, start=start,
                         release=release)
        rows = self.report("diff", *SIDES, "--skip-warmup", "20s")
        self.assertEqual(pick(rows, "change_ratio", "new_calls"), [("0", "600")] * 2)
        self.assertIn("after the warm-up",
                      self.hindstat("diff", *SIDES, "--skip-warmup", "1h", status=3).stderr)

    def test_failures_are_compared_where_there_are_any(self):
        for release, failed in (("a", 0), ("b", 10)):
            self.add_trace([event for i in range(6) for event in
                            spans("good", i, [1] * 5) + spans("bad", i, [1] * (40 - failed))
                            + spans("bad", i, [1] * failed, hst_outcome="timeout")],
                           release=release)
        rows = [row for row in self.report("diff", *SIDES) if row["stat"] == "failure_ratio"]
        self.assertEqual(pick(rows, "name", "base", "new", "change_ratio", "verdict"),
                         [("bad", "0", "0.25", "", "regressed")])
        self.hindstat("diff", *SIDES, "--fail-if", "failure_ratio>+500%", status=1)
        self.hindstat("diff", "good", *SIDES, "--fail-if", "failure_ratio>+0%")

    def test_too_few_says_what_is_lacking(self):
        for release, ms in (("a", 1), ("b", 9)):
            self.add_run({"once": [steady(ms)], "rare": [[ms * MS] * 3] * 6}, release=release)
        rows = self.verdicts(*SIDES, stat="p50,p99", columns=("name", "stat", "verdict"))
        self.assertEqual(sorted(rows),
                         [("once", "p50", "too-few"), ("once", "p99", "too-few"),
                          ("rare", "p50", "regressed"), ("rare", "p99", "too-few")])
        said = self.hindstat("diff", *SIDES).stderr
        self.assertIn("1 with too few calls", said)
        self.assertIn("2 whose noise is unknown", said)

    def test_three_runs_of_one_period_are_enough(self):
        self.add_release("a", periods=1, serve=1)
        self.add_release("b", periods=1, serve=2)
        self.assertEqual(self.verdicts(*SIDES), [("serve", "regressed")])


class Holders(DiffCase):
    def test_the_nodes_that_hold_a_change_are_named(self):
        self.add_release("a", nodes=8, one=1, two=1, all=1)
        self.add_release("b", nodes=8, one=lambda node: 4 if node == 3 else 1,
                         two=lambda node: {1: 3, 6: 4}.get(node, 1), all=2)
        self.assertEqual(sorted(self.verdicts(*SIDES, stat="p99", columns=("name", "held_by"))),
                         [("all", ""), ("one", "node=n3"), ("two", "node=n6,node=n1")])
        rows = self.verdicts(*SIDES, "one", "--by", "node", columns=("node", "verdict"))
        self.assertEqual([node for node, verdict in rows if verdict == "regressed"], ["n3"])

    def test_a_label_may_hold_it(self):
        for release in "ab":
            for node in range(8):
                is_slow = release == "b" and node >= 4
                self.add_run({"serve": [steady(2 if is_slow else 1)] * 6}, f"n{node}",
                             release=release, gpu="new" if node >= 4 else "old")
        self.assertEqual(self.verdicts(*SIDES, stat="p99", columns=("verdict", "held_by")),
                         [("regressed", "gpu=new")])


class Gate(DiffCase):
    def gate(self, rule, *options, status):
        return self.hindstat("diff", *SIDES, "--fail-if", rule, *options, status=status).stderr

    def test_it_fails_on_a_clear_change_past_its_limit(self):
        self.add_release("a", serve=1)
        self.add_release("b", serve=1.3)
        for rule in ("p99>+10%", "P99 > 10 %", "mean>+50%,p90>=+20.5%"):
            self.assertIn("of serve rose", self.gate(rule, status=1))
        self.gate("p99>+40%", status=0)
        self.hindstat("diff", *SIDES)
        self.hindstat("diff", "--base", "release=b", "--new", "release=a", "--fail-if", "p99>+0%")

    def test_it_passes_a_change_that_is_lost_in_the_noise_and_says_so(self):
        self.add_release("a", serve=lambda node: (1, 2, 3)[node])
        self.add_release("b", serve=lambda node: (4, 1, 2)[node])
        self.assertIn("not clear of the noise", self.gate("p99>+10%", status=0))

    def test_it_never_passes_what_it_could_not_judge(self):
        self.add_release("a", serve=1, gone=1)
        self.add_release("b", serve=1)
        self.assertIn("could not judge 1 row", self.gate("p99>+10%", status=0))
        self.assertIn("of 'gone'", self.gate("p99>+10%", "serve", "gone", status=3))
        self.assertIn("of 'typo'", self.gate("p99>+10%", "serve", "typo", status=3))
        self.assertIn("p99.99 of any op", self.gate("p99>+10%,p99.99>+10%", status=3))
        self.gate("p99>+10%", "--until", f"@{T0 + 10}", "--where", "node=n0", status=3)
        said = self.hindstat("diff", "--base", "relaese=a", "--new", "release=b", status=3).stderr
        self.assertIn("did you mean 'release'", said)

    def test_a_wrong_request_names_its_cause(self):
        self.add_release("a", nodes=1, serve=1)
        for rule, cause in (("p99", "needs the quotes"), ("p99>5ms", "in percent"),
                            ("p99>-5%", "in percent"), ("max>5%", "cannot be compared")):
            self.assertIn(cause, self.gate(rule, status=2))
        for options, cause in ((("--base", "release=a"), "two sides"),
                               (("--base", "2.3", "--new", "a=b"), "neither KEY=VALUE"),
                               (("--base", "1d..2d", "--new", "a=b"), "later than"),
                               ((*SIDES, "--stat", "rate"), "cannot be compared")):
            self.assertIn(cause, self.hindstat("diff", *options, status=2).stderr)
