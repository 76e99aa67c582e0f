"""`hindstat import` at and past its limits, under caps on memory and time."""

import gzip
import itertools
import json

import hlogs
from importing import ImportCase, event, span
from limits import MIB, costly
from support import HINDSTAT
from test_import_profilers import NSYS, ProfilerCase


class LimitCase(ImportCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=512, seconds=20)

    def assert_refused(self, content, cause):
        self.assertIn(cause, self.load(content, "-d", "refused.db", status=2).stderr)
        self.assertEqual(list(self.folder.glob("*refused.db*")), [])

    def assert_stops_reading(self, start, pieces, cause):
        """The input has no end, so only a limit can stop it."""
        importing = self.start(HINDSTAT, "import", "-")
        with self.assertRaises(BrokenPipeError):
            importing.stdin.write(start)
            importing.stdin.writelines(pieces)
        self.assertIn(cause, importing.stderr.read())
        self.assertEqual(importing.wait(), 2)


class Traces(LimitCase):
    def test_nesting(self):
        def nested(depth):
            return '[{"ph":"i","ts":1,"args":' + "[" * depth + "]" * depth + "}]"

        self.load(nested(1000))
        self.assert_refused(nested(1001), "line 1, column 1026: it nests more deeply")
        self.assert_refused('{"a":' + "[" * 10**6, "nests more deeply than the limit of 1000")

    def test_the_texts_of_an_event(self):
        args = {"k": "x" * (MIB - len('{"k":""}'))}
        self.load(json.dumps([span("n" * 16384, 1, 1, cat="c" * MIB, id="i" * MIB, args=args)],
                             separators=",:"))
        self.assertEqual(self.events("length(name), length(category), length(id), length(args)"),
                         [(16384, MIB, MIB, MIB)])
        self.assert_refused([span("n" * 16385, 1, 1)], "longer than the limit of 16384 bytes")
        for key in ("cat", "id"):
            self.assert_refused([span("a", 1, 1, **{key: "c" * (MIB + 1)})], "the limit of 1 MiB")

    def test_an_event_of_64_mib(self):
        start, end = '{"ph":"i","ts":1,"name":"a","other":"', '"}'
        self.load("[" + start + "x" * (64 * MIB - len(start + end) - 1) + end + "]")
        self.assertEqual(self.events("name"), [("a",)])
        bomb = gzip.compress(b'[{"name":"') + gzip.compress(b"x" * MIB) * 2048
        self.assert_refused(bomb, "an event is longer than the limit of 64 MiB")

    def test_a_line_of_64_mib(self):
        self.assert_stops_reading("a;b 1\n" * 20000, itertools.repeat("x" * MIB), "limit of 64 MiB")

    def test_a_string_or_a_number_outside_an_event(self):
        for start in ('{"traceEvents":[],"other":"', '{"traceEvents":[],"other":1'):
            self.assert_stops_reading(start, itertools.repeat("1" * MIB), "limit of 64 MiB")

    def test_names(self):
        self.assert_stops_reading("[", (f'{{"ph":"i","ts":1,"name":"{i}"}},'
                                        for i in itertools.count()), "250000 different names")
        self.assert_stops_reading("[", (f'{{"ph":"i","ts":1,"name":"{i:016384}"}},'
                                        for i in itertools.count()), "64 MiB")

    def test_tracks(self):
        for place in ('"pid":1,"tid":%d', '"pid":%d', '"pid":1,"tid":"x%08000d"'):
            self.assert_stops_reading("[", ('{"ph":"i","ts":1,%s},' % (place % i)
                                            for i in itertools.count()),
                                      "250000 tracks, with ids of 32 MiB")

    def test_spans_that_never_end(self):
        for begin in (event("B", "a", 1), event("b", "a", 1, id=1)):
            text = json.dumps({**begin, "args": {"k": "x" * (MIB - 100)}}) + ","
            self.assert_refused(gzip.compress(b"[") + gzip.compress(text.encode()) * 129,
                                "over the limit of 128 MiB")

    @costly
    def test_as_many_names_tracks_and_open_spans_as_fit(self):
        self.cap(mib=2048, seconds=60)
        self.load([span(str(i), 1, 1, pid=i, tid=i) for i in range(250_000)])
        self.assertEqual(self.value("SELECT count(DISTINCT name) FROM ops"), 250_000)
        self.load("[" + '{"ph":"B","name":"a","ts":1},' * 10**6 +
                  '{"ph":"E","ts":2},' * 10**6 + "]")
        self.assertEqual(self.value("SELECT sum(count) FROM ops WHERE name = 'a'"), 10**6)


class Logs(LimitCase):
    def test_perf_stat_has_lines_of_8191_bytes_and_256_repeats_of_an_event(self):
        line = "     1.000000000,5,,cs,9,100.00,,"
        self.load(line + "\n" + line.ljust(8191, "x") + "\n" + line.ljust(8192, "x") + "\n" +
                  (line + "\n") * 254)
        self.assertEqual(self.value("SELECT sum(value) FROM pmu_counts"), 5 * 256)
        self.assertEqual(sum(self.skipped().values()), 1)
        self.assert_refused((line + "\n") * 257, "more than 256 times")

    def test_the_name_of_an_imported_function_is_cut(self):
        self.load("main;" + "f" * 20000 + " 1\n")
        self.assertEqual(self.hindstat("export", "--format", "folded").stdout,
                         "main;" + "f" * 16384 + " 1\n")

    @costly
    def test_a_log_of_histograms_is_held_in_2_gib(self):
        self.cap(mib=5120, seconds=300)
        wide = hlogs.line(0, {int(1.02**i): 2**40 for i in range(200, 2000)}, digits=2)
        self.assert_stops_reading(hlogs.log([]), itertools.repeat(wide + "\n"), "limit of 2 GiB")


class Profilers(ProfilerCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=512, seconds=20)

    def test_a_text_in_args_is_cut_and_a_value_of_64_mib_is_refused(self):
        self.load({"NVTX_EVENTS": [{"start": 1, "end": 2, "text": "t" * 16385}]})
        self.assertEqual(self.found("name, length(args ->> 'text')"), [("(other markers)", 16384)])
        self.assertIn("too big", self.load(
            {"NVTX_EVENTS": [{"start": 1, "end": 2, "text": ""}]},
            f"UPDATE NVTX_EVENTS SET text = zeroblob({64 * MIB + 1})", status=2))

    def test_2000_tables(self):
        def more(count):
            return f"BEGIN; {''.join(f'CREATE TABLE t{i} (a);' for i in range(count))} COMMIT"

        self.load(NSYS, more(2000 - len(NSYS)))
        self.assertIn("2,000 tables", self.load(NSYS, more(2001 - len(NSYS)), status=2))

    @costly
    def test_100000_names_of_markers(self):
        self.load({"NVTX_EVENTS": [{"start": i, "end": i + 1, "text": str(i)}
                                   for i in range(100_003)]})
        self.assertEqual((self.calls("99999"), self.calls("(other markers)")), (1, 3))
