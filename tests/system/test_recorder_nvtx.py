"""The NVTX adapter, under programs that are built with NVIDIA's own headers."""

import shutil
import unittest

from activity_support import ActivityCase, vendor_file
from host import ESTATE
from support import BUILD, HINDSTAT, pick, skip_fork_under_sanitizer

PROGRAM = vendor_file("nvtx_program")
LINKING = [vendor_file("nvtx_with_hindstat"), vendor_file("nvtx_with_hindstat_static")]


@unittest.skipUnless(PROGRAM.exists(), "the build found no NVTX headers")
class Nvtx(ActivityCase):
    def record(self, *steps, program=PROGRAM, options=(), status=0):
        """Gives the numbers that the program printed."""
        done = self.hindstat("run", *options, "--", program, *steps, status=status)
        self.assertTrue(status or not done.stderr, done.stderr)
        return [int(word) for word in done.stdout.split()]

    def own_runs(self):
        """Each one's ops, in order of their starts. The run of `hindstat run` has none."""
        rows = self.sql("SELECT run, name FROM ops ORDER BY start_ns, name")
        return [[name for of, name in rows if of == run] for run in dict(rows)]

    def test_every_spelling_of_a_mark_and_a_range_is_recorded(self):
        self.record("spellings")
        self.assertCountEqual(
            self.events("name, type, kind, labels ->> 'domain'"),
            [("mark A", "instant", None, None), ("mark W é世😀", "instant", None, None),
             ("mark Ex", "instant", None, None), ("mark in domain", "instant", None, "a=b,c"),
             *((f"{how} {form}", "span", "marker", None)
               for how in ("push", "start") for form in ("A", "W", "Ex")),
             ("push in domain", "span", "marker", "wé"),
             ("start in domain", "span", "marker", "a=b,c")])
        self.assertEqual(pick(self.report("latency", "--where", "domain=wé"), "name", "count"),
                         [("push in domain", "1")])
        self.assertEqual(self.losses(), {})

    def test_payloads_categories_and_colours_are_kept(self):
        self.record("attributes")
        self.assertEqual(self.events("name, category, args"), [
            ("a", "one", {"payload": 2**64 - 1}), ("b", "two", {"payload": -2**63}),
            ("c", None, {"payload": 2**32 - 1, "category": 3}), ("d", "d one", {"payload": -5}),
            ("e", "d three", {"payload": 0.1}), ("f", None, {"payload": 2.5, "color": "#01a2b3"})])

    def test_each_domain_and_thread_has_its_stack_which_shared_objects_share(self):
        self.assertEqual(self.record("crossing"), [0, 0, 1, 0, 0, 1, 0, 0])
        by_end = sorted(self.events("ts_ns + duration_ns, name, tid = pid"))
        self.assertEqual([row[1:] for row in by_end],
                         [("started", 0), ("other thread", 0), ("inner", 1), ("first", 1),
                          ("second", 1)])
        self.assertEqual(self.value("SELECT count(*) FROM open_span_rows"), 0)

    def test_misuse_does_no_harm_and_is_counted(self):
        self.assertEqual(self.record("misuse"), [-1])
        self.assertEqual(self.losses(), {"activity_invalid": 3})
        self.assertEqual(self.calls(), {("marker", "(unnamed)"): 1})
        self.assertEqual((self.total("(unnamed)"), self.total("\ufffd\ufffd")), (4, 1))

    def test_ranges_that_are_never_ended_take_bounded_room(self):
        self.cap(mib=512, seconds=20)
        self.record("leaks")
        self.assertEqual(self.calls(), {("marker", "whole"): 1})
        self.assertIn(self.losses()["activity_dropped"], range(20000 - 16384, 4000))

    def test_256_ranges_are_pushed_and_2048_categories_and_64_mib_of_strings_registered(self):
        self.cap(mib=512, seconds=20)
        self.record("too_deep", "too_many_strings")
        self.assertEqual(self.calls(), {("marker", "deep"): 256})
        self.assertEqual(self.events("name, category", "type = 'instant'"),
                         [("last named", "named"), ("numbered", None), (f"{4000:016383}", None),
                          ("(unnamed)", None)])
        self.assertEqual(self.losses(), {"activity_invalid": 3})

    def test_a_death_shows_the_ranges_that_were_open(self):
        self.record("+step", "+done", "pop", "+forward", "die", status=-9)
        self.assertEqual(self.calls(), {("marker", "done"): 1})
        self.assertEqual(self.open_spans(), ["forward", "step"])

    def test_a_forked_child_records_only_what_it_began(self):
        skip_fork_under_sanitizer()
        self.hindstat("run", PROGRAM, "+outer", "fork", "+inner", "pop", "pop")
        self.assertEqual(self.own_runs(), [["inner", "outer"], ["inner"]])

    def test_a_program_that_links_the_library_has_one_recorder_whichever_starts_first(self):
        orders = [("start", "+range", "span", "pop"), ("+range", "start", "span", "pop")]
        for program in LINKING:
            for steps in orders:
                self.assertEqual(self.record(*steps, "start", program=program), [0, ESTATE])
        self.assertEqual(self.own_runs(), [["own", "range"]] * 4)
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 2 * 4)
        self.assertEqual(self.calls(), {("span", "own"): 4, ("marker", "range"): 4})

    def test_a_later_start_with_other_settings_begins_a_new_run_and_a_bad_one_ends_none(self):
        self.assertEqual(self.record("+early", "pid=1", "pop", "role=late", "+late", "pop",
                                     program=LINKING[1]), [-1, 0])
        self.assertEqual(self.own_runs(), [["early"], ["late"]])
        self.assertEqual(pick(self.report("latency", "--where", "role=late"), "name"), [("late",)])

    def test_the_default_store_is_that_of_run_wherever_the_program_goes(self):
        del self.env["HINDSTAT_DB"]
        self.db = self.folder / "hindstat.db"
        (self.folder / "elsewhere").mkdir()
        self.record("chdir", "+range", "pop")
        self.assertEqual(self.calls(), {("marker", "range"): 1})

    def test_the_options_of_run_choose_what_is_kept(self):
        steps = "+a", "+b", "pop", "pop"
        self.record(*steps, options=("--adapters", "none"))
        self.record(*steps, options=("--kinds", "kernel"))
        self.record(*steps, options=("--adapters", "nvtx", "--filter", "marker=-b"))
        self.assertEqual((self.calls(), self.losses()), ({("marker", "a"): 1}, {}))

    def test_another_tool_keeps_nvtx_unless_ours_is_asked_for(self):
        self.env["NVTX_INJECTION64_PATH"] = "/another/tool.so"
        self.record("+theirs", "pop")
        self.record("+ours", "pop", options=("--adapters", "nvtx"))
        self.assertEqual(self.calls(), {("marker", "ours"): 1})

    def test_it_works_from_its_variable_alone_and_not_when_switched_off(self):
        env = {"NVTX_INJECTION64_PATH": str(BUILD / "lib" / "hindstat" / "nvtx.so")}
        self.run_program(PROGRAM, "+off", "pop", env={**env, "HINDSTAT_ENABLED": "false"})
        self.assertFalse(self.db.exists())
        self.run_program(PROGRAM, "+on", "pop", env=env)
        self.assertEqual(self.calls(), {("marker", "on"): 1})

    def test_an_install_that_was_moved_finds_its_own_adapters(self):
        self.run_program("cmake", "--install", BUILD, "--prefix", "first")
        prefix = (self.folder / "first").rename(self.folder / "moved here")
        installed = prefix / "bin" / "hindstat"
        self.assertIn(str(prefix), self.run_program(installed, "run", "env").stdout)
        self.run_program(installed, "run", PROGRAM, "+range", "pop")
        self.assertEqual(self.calls(), {("marker", "range"): 1})

    def test_an_adapter_that_is_missing_or_unknown_is_an_error_only_if_asked_for(self):
        alone = shutil.copy(HINDSTAT, self.folder)
        self.run_program(alone, "run", PROGRAM, "+range", "pop")
        self.assertIn("the adapter nvtx is not installed",
                      self.run_program(alone, "run", "--adapters=nvtx", "true", status=125).stderr)
        self.assertIn("did you mean 'cupti'",
                      self.hindstat("run", "--adapters=nvtx,cupty", "true", status=125).stderr)
