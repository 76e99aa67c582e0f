"""`hotspots` and folded stacks, on profiles whose answers are sums that can be done by hand."""

import shutil

from profiles import ProfileCase, perf_sample
from support import pick

LIBC = " /lib/libc.so.6"
SERVER = (perf_sample("io 7/8 100.5: 10 cycles", "main", "read_all", "malloc" + LIBC)
          + perf_sample("io 7/8 100.6: 20 cycles", "main", "read_all")
          + perf_sample("io 7/9 101.5: 30 cycles", "main", "walk", "walk", "walk", "malloc" + LIBC)
          + perf_sample("net 7/10 101.6: 40 cycles", "main", "walk", "walk"))


class Hotspots(ProfileCase):
    def rows(self, columns, *options):
        return [" ".join(row) for row in pick(self.report("hotspots", *options), *columns.split())]

    def test_self_is_the_innermost_frame_and_total_counts_a_recursion_once(self):
        self.bring(SERVER)
        self.assertEqual(self.hindstat("hotspots", "--format", "csv").stdout.splitlines(), [
            "function,module,self,total,self_ratio,total_ratio,name",
            "walk,app,40,70,0.4,0.7,cycles",
            "malloc,libc.so.6,40,40,0.4,0.4,cycles",
            "read_all,app,20,30,0.2,0.3,cycles",
            "main,app,0,100,0,1,cycles"])

    def test_by_module_thread_and_time(self):
        self.bring(SERVER, "--period", "1s")
        self.assertEqual(self.rows("module self total", "--by", "module"),
                         ["app 60 100", "libc.so.6 40 40"])
        self.assertEqual(self.rows("thread_name thread self_ratio", "--by", "thread"),
                         ["net 10 0.4", "io 8 0.3", "io 9 0.3"])
        self.assertEqual(self.rows("thread function self", "--by", "thread,function", "--limit", 2),
                         ["10 walk 40", "9 malloc 30"])
        self.assertEqual(self.rows("time module self", "--by", "module", "--every", "1s"), [
            "1970-01-01T00:01:40.000000000Z app 20", "1970-01-01T00:01:40.000000000Z libc.so.6 10",
            "1970-01-01T00:01:41.000000000Z app 40", "1970-01-01T00:01:41.000000000Z libc.so.6 30"])
        self.assertEqual(self.rows("function self", "--until", "@101", "--limit", 2),
                         ["read_all 20", "malloc 10"])

    def test_threads_are_chosen_by_name_or_id(self):
        self.bring(SERVER)
        self.assertEqual(self.rows("module self_ratio", "--by", "module", "--where", "thread=i*"),
                         ["libc.so.6 0.6666666666666666", "app 0.3333333333333333"])
        done = self.hindstat("export", "--format", "folded", "--where", "thread=9",
                             "--where", "thread=net", "--where", "thread!=10")
        self.assertEqual(done.stdout, "main;walk;walk;walk;malloc 30\n")
        self.assertNotIn("warning", done.stderr)
        self.assertEqual(self.rows("function self_change", "--base", "thread=9", "--new",
                                   "thread=10", "--limit", 1), ["walk 1"])
        self.hindstat("hotspots", "--where", "thread=none", status=3)

    def test_callers(self):
        self.bring(SERVER)
        self.assertEqual(self.rows("function self total", "--callers", "malloc"),
                         ["walk 30 30", "read_all 10 10"])
        self.assertEqual(self.rows("function self total", "--callers", "wa?k"),
                         ["walk 40 70", "main 0 70"])
        self.assertEqual(self.rows("function total", "--callers", "main"), ["[no caller] 100"])
        self.assertIn("did you mean 'malloc'?",
                      self.hindstat("hotspots", "--callers", "maloc", status=3).stderr)

    def test_a_function_is_chosen_as_it_was_printed_or_without_its_parameters(self):
        long = "void ns::sort<" + "ns::Key, " * 9 + "int>(char const*)"
        self.bring(f"a;{long} 1\nb;_ZN2ns3getEPc 2\nc;operator* 4\nd;operator+ 8\n")
        self.assertIn("\nns::sort<…>(…)  ", self.hindstat("hotspots").stdout)
        for typed, caller in ((long, "a"), ("ns::sort<…>(…)", "a"), ("ns::get", "b"),
                              ("ns::get(char*)", "b"), ("operator*", "c")):
            self.assertEqual(self.rows("function", "--callers", typed), [caller])

    def test_events_are_never_added_together(self):
        self.bring(perf_sample("app 1 1.0: 500 branch-misses", "a")
                   + perf_sample("app 1 1.1: 2000000 cpu-clock", "b"))
        self.assertEqual(self.rows("name function self_ratio"),
                         ["branch-misses a 1", "cpu-clock b 1"])
        self.assertRegex(self.hindstat("hotspots", "cpu-clock").stdout, r"\nb +app +2.00 ms ")
        done = self.hindstat("export", "--format", "folded")
        self.assertEqual(done.stdout, "b 2000000\n")
        self.assertIn("such as branch-misses", done.stderr)
        self.assertEqual(self.folded("branch*"), "a 500\n")

    def test_stores_add_up_and_a_copy_counts_once(self):
        stores = self.folder / "stores"
        stores.mkdir()
        self.bring("a;b 3\n", "-d", stores / "1.db", "--node", "n1")
        self.bring("c;b 1\na;b 4\n", "-d", stores / "2.db", "--node", "n2")
        for path in list(stores.glob("1.db*")):
            shutil.copy(path, stores / path.name.replace("1", "copy"))
        self.assertEqual(self.folded("-d", stores), "a;b 7\nc;b 1\n")
        self.assertEqual(self.folded("-d", stores, "--by", "node"),
                         "n1;a;b 3\nn2;a;b 4\nn2;c;b 1\n")
        self.assertEqual(self.rows("node function total_ratio", "-d", stores, "--by", "node"),
                         ["n1 b 1", "n1 a 1", "n2 b 1", "n2 a 0.8", "n2 c 0.2"])

    def test_a_comparison_ranks_by_the_share_that_was_gained(self):
        self.bring(perf_sample("app 1 10.0: 6 cycles", "parse /v1/app-1")
                   + perf_sample("app 1 10.1: 2 cycles", "gone /v1/app-1"), "--label", "release=1")
        self.bring(perf_sample("app 2 20.0: 80 cycles", "parse /v2/app-2")
                   + perf_sample("app 2 20.1: 80 cycles", "came /v2/app-2"), "--label", "release=2")
        for sides in (("--base", "release=1", "--new", "release=2"),
                      ("--base", "..@15", "--new", "@15..")):
            self.assertEqual(self.rows("function module base_self self self_change", *sides),
                             ["came app-2 0 80 0.5", "gone app-1 2 0 -0.25",
                              "parse app-2 6 80 -0.25"])
        self.assertEqual(self.rows("thread_name base_self self", "--by", "thread", *sides),
                         ["app 8 160"])
        self.assertEqual(self.folded(*sides), "came 0 80\ngone 2 0\nparse 6 80\n")

    def test_what_cannot_be_answered(self):
        self.bring("a 1\n", "--label", "release=1")
        for status, arguments, said in (
                (2, ("--base", "release=1"), "both --base and --new"),
                (2, ("--symbols", "nowhere"), "cannot read nowhere"),
                (3, ("--base", "release=0", "--new", "release=1"), "no samples for --base"),
                (3, ("sampels",), "did you mean 'samples'?"),
                (3, ("--until", "@5"), "found no samples")):
            for command in (("hotspots",), ("export", "-o", "out.svg")):
                self.assertIn(said, self.hindstat(*command, *arguments, status=status).stderr)
        self.assertFalse((self.folder / "out.svg").exists())

    def test_folded_names_cannot_break_their_lines(self):
        self.bring(perf_sample("a;b 1 1.0: 1 cycles", "Ljava/Map;::get", "bell\a",
                               "[unknown]" + LIBC))
        self.assertEqual(self.folded("--by", "thread"),
                         "a:b;Ljava/Map:::get;bell\\x07;[libc.so.6] 1\n")
