"""Reports and exports at and past their limits, under caps on memory and time."""

import os

from limits import MIB, costly
from support import HINDSTAT, pick
from traces import TraceCase, moment, span

SECOND = 10**9


class LimitCase(TraceCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=256, seconds=20)

    def assert_refused(self, cause, *arguments, **options):
        done = self.hindstat(*arguments, status=2, **options)
        self.assertIn(cause, done.stderr)
        self.assertEqual(done.stdout, "")


class Questions(LimitCase):
    def setUp(self):
        super().setUp()
        self.import_events([span("a", 0, 1000), span("a", SECOND - 1000, SECOND)], "--period=1ms")

    def test_conditions(self):
        conditions = [f"--where=k{i}!=x" for i in range(4097)]
        self.assertEqual(pick(self.rows("latency", *conditions[1:]), "count"), [(2,)])
        self.assert_refused("limit of 4096", "latency", *conditions)

    def test_percentiles_and_statistics(self):
        ranks = [str(rank) for rank in range(1, 66)]
        self.assertEqual(self.rows("latency", "-p", ",".join(ranks[:64]))[0]["p64_ns"], 1000)
        self.assert_refused("limit of 64", "latency", "-p", ",".join(ranks))
        rows = self.rows("trend", "--every=1h", "--stat", "p" + ",p".join(ranks[:16]))
        self.assertEqual(len({row["stat"] for row in rows}), 16)
        self.assert_refused("limit of 16", "trend", "--stat", "p" + ",p".join(ranks[:17]))

    def test_a_query_or_a_statement(self):
        query = "SELECT 42 AS n".ljust(MIB - 1) + ";"
        for command in (["sql", "-"], ["shell"]):
            self.assertEqual(self.report(*command, stdin=query), [{"n": "42"}])
            self.assert_refused("limit of 1 MiB", *command, stdin="SELECT " + query[6:])
            with open("/dev/zero") as endless:
                self.assertEqual(self.start(HINDSTAT, *command, stdin=endless).wait(), 2)

    def test_a_folder_is_searched_4_deep_and_a_loop_of_links_ends(self):
        top = self.folder / "top"
        (top / "1/2/3/4/5").mkdir(parents=True)
        os.symlink(top, top / "loop")
        self.hindstat("export", "-o", top / "1/2/3/4/5/deep.db")
        self.hindstat("runs", "-d", top, status=3)
        self.assertEqual(len(self.rows("runs", "-d", top / "1")), 1)

    def test_the_buckets_of_a_trend_and_of_a_chart(self):
        self.hindstat("trend", "--every=10us", "--limit=1")
        self.assert_refused("limit of 100000 buckets", "trend", "--every=9us")
        window = ("--since", moment(0), "--until", moment(SECOND), "-o", "page.html")
        self.hindstat("report", "--every=1ms", *window)
        self.assert_refused("limit of 1000 buckets", "report", "--every=990us", *window)

    def test_the_values_of_a_trend(self):
        self.cap(mib=1024, seconds=20)
        self.import_events([span(f"n{i}", 0, 1) for i in range(101)], "--period=1ms")
        self.assert_refused("limit of 10000000 values", "trend", "--stat=p50", "--every=10us")

    @costly
    def test_a_result_of_2_gib(self):
        self.cap(mib=5120, seconds=60)
        endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT %s FROM n"
        for columns in ("i || hex(zeroblob(500000))", ", ".join("i" * 100)):
            self.assert_refused("limit of 2 GiB", "sql", endless % columns)


class Traces(LimitCase):
    def test_the_core_view_has_4096_tracks(self):
        host = self.host()
        tracer, _ = self.open_tracer(host)
        process = host.add_process(tracer, "more", 1)
        for number in range(4097):
            host.track_span(host.add_track(process, f"t{number}", None, number), "s", 1, 2, 0)
        host.must(host.tracer_close(tracer))
        done = self.hindstat("export", "--format", "ftrace")
        self.assertIn("only the first 4096 tracks", done.stderr)
        self.assertIn("[4095]", done.stdout)
        self.assertNotIn("[4096]", done.stdout)

    def test_prometheus_takes_256_labels(self):
        host = self.recording_host(HINDSTAT_FAMILIES="*=off,c*=on")
        for number in range(256):  # And there is `node`.
            host.add(host.counter("c" if number else "c0", f"k{number}=v"), 1)
        host.finish()
        self.assertEqual(self.export("prometheus", "c").count('="v"'), 255)
        self.assert_refused("limit of 256 labels", "export", "--format", "prometheus")

    @costly
    def test_memory_does_not_grow_with_the_events(self):
        """At 100 bytes each, these would take three times the cap."""
        host = self.host()
        tracer, track = self.open_tracer(host)
        self.assertEqual(host.chain(tracer, track, 0, 3_000_000), 3_000_000)
        host.must(host.tracer_close(tracer))
        self.cap(mib=96, seconds=60)
        for order in ("time", "duration", "self"):
            self.assertEqual(len(self.rows("spans", "--sort", order, "--limit=5")), 5)
        for form in ("chrome", "ftrace"):
            self.hindstat("export", "--format", form, "-o", "/dev/null")

    @costly
    def test_a_distinct_call_takes_less_than_a_kilobyte(self):
        self.cap(mib=1024, seconds=60)
        self.hindstat("import", "-", stdin="".join(
            f"a{i // 1000};b{i % 1000} 1\n" for i in range(500_000)))
        self.cap(mib=500_000 * 1000 // MIB, seconds=60)
        self.assertEqual(pick(self.rows("hotspots", "--limit=1"), "self_ratio"), [(0.001,)])
        self.assertEqual(self.export("folded").count("\n"), 500_000)

    @costly
    def test_4_million_rows_of_spans(self):
        self.cap(mib=6144, seconds=120)
        host = self.host()
        tracer, track = self.open_tracer(host)
        self.assertEqual(host.chain(tracer, track, 0, 4_000_001), 4_000_001)
        host.must(host.tracer_close(tracer))
        self.assert_refused("limit of 4 million rows", "spans", "--sort=name")
        self.hindstat("spans", "--sort=name", "--since", moment(10), "-o", "spans.csv")
        with open(self.folder / "spans.csv") as rows:
            self.assertEqual(sum(1 for _ in rows), 1 + 4_000_000)
