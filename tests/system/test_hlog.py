"""Importing HdrHistogram interval logs."""

import struct

from hlogs import LEGEND, T0, HistoryCase, encode, line, log, pack, varint
from support import pick

SECOND = 10**9
# Written by HdrHistogram itself: read has 10, 10, 10 and 20, and then 30; write has 50 twice.
GENUINE = [
    "Tag=read,0.000,1.000,20.000,HISTFAAAACN4nJNpmSzMwMDAwgABzFCaEUzyOznYf4AICLMJMgEATNQDOw==",
    "Tag=write,0.000,1.000,50.000,HISTFAAAACF4nJNpmSzMwMDAxAABzFCaEUzyOznYf4AIJLMAAEa4A3Q=",
    "Tag=read,1.000,1.000,30.000,HISTFAAAACF4nJNpmSzMwMDAxAABzFCaEUzyOznYf4AIWDMBAEZmA0o=",
]


def with_counts(body, digits=3):
    return pack(struct.pack(">IIIIQQd", 0x1c849313, len(body), 0, digits, 1, 2**62, 1) + body)


class Importing(HistoryCase):
    def figures(self, *options, columns=("name", "count", "total_ns", "min_ns", "max_ns")):
        return pick(self.report("latency", *options), *columns)

    def periods(self):
        return self.sql("SELECT DISTINCT (start_ns - ?1) / 1e9, (end_ns - ?1) / 1e9 FROM ops"
                        " ORDER BY 1", T0 * SECOND)

    def test_tags_become_ops_that_share_periods(self):
        self.add_text(log(GENUINE))
        self.assertEqual(self.figures(), [("read", "5", "80", "10", "30"),
                                          ("write", "2", "100", "50", "50")])
        self.assertEqual(self.periods(), [(0, 1), (1, 2)])
        self.hindstat("check")

    def test_every_encoding_gives_the_same_values(self):
        forms = {"v2": {}, "v1": {"version": 1}, "v1short": {"version": 1, "size": 2},
                 "v0": {"version": 0}, "v0int": {"version": 0, "size": 4}, "five": {"digits": 5}}
        self.add_text(log(line(0, {0: 1, 7: 300, 2047: 2}, tag, **options)
                          for tag, options in forms.items()))
        self.assertEqual(self.figures(),
                         [(tag, "303", "6194", "0", "2047") for tag in sorted(forms)])

    def test_a_value_is_the_top_of_its_bucket_and_the_sum_is_of_middles(self):
        # With one digit, 1,000 and 2,000 lie in 992..1023 and 1984..2047. With a lowest value of
        # 1,000, buckets are 512 wide.
        self.add_text(log([line(0, [1000, 2000], "coarse", digits=1),
                           line(0, [100, 100, 5000], "lowest", lowest=1000)]))
        self.assertEqual(self.figures(), [("coarse", "2", str(1008 + 2016), "1023", "2047"),
                                          ("lowest", "3", str(256 + 256 + 4864), "511", "5119")])
        self.hindstat("check")

    def test_counts_and_values_reach_63_bits(self):
        self.add_text(log([line(0, {1: 2**62}, "many"), line(0, [2**63 - 1], "long")]))
        self.assertEqual(self.figures(columns=("count", "max_ns")),
                         [("1", str(2**63 - 1)), (str(2**62), "1")])

    def test_the_unit_scales_integers_and_doubles(self):
        self.add_text(log([line(0, [3, 5]), line(0, [3, 5], "doubles", ratio=0.25)]),
                      "--unit", "us")
        self.assertEqual(self.figures(), [("doubles", "2", "2000", "750", "1250"),
                                          ("latency", "2", "8000", "3000", "5000")])
        self.assertIn("--unit: 'furlongs'",
                      self.add_text(log(GENUINE), "--unit", "furlongs", status=2).stderr)

    def test_times_may_be_relative_or_absolute(self):
        base = f"#[BaseTime: {T0 + 300}.000 (seconds since epoch)]"
        for text in (log([line(0.25, [1])]), log([line(T0 + 100, [1])], start=T0 + 160),
                     line(T0 + 200, [1]) + "\n", log([base, line(1, [1])]),
                     line(T0 + 400, [1], length=T0 + 402) + "\n",
                     log([line(0, [1])], start=T0 + 500) + log([line(0, [1])], start=T0 + 600)):
            self.add_text(text)
        self.assertEqual(self.periods(), [(0.25, 1.25), (100, 101), (200, 201), (301, 302),
                                          (400, 402), (500, 501), (600, 601)])
        self.assertIn("1970", self.add_text(f"{LEGEND}\n{line(0, [1])}\n").stderr)

    def test_intervals_may_overlap_and_come_in_any_order(self):
        self.add_text(log([line(0, [1], "a", 1.02), line(1, [2], "a"), line(5, [3], "a"),
                           line(0.003, [4], "b"), line(1.003, [5], "b", 0.997), line(1, [6], "a")]))
        self.assertEqual(self.periods(), [(0, 1), (1, 2), (5, 6)])
        self.assertEqual(self.figures(), [("a", "4", "12", "1", "6"), ("b", "2", "9", "4", "5")])

    def test_one_short_interval_does_not_make_a_trend_of_gaps(self):
        self.add_text(log([line(0, [1]), line(1, [2], length=1.75), line(2.75, [3], length=0.25),
                           line(3, [4]), line(4, [5])]))
        self.assertEqual([row["value"] for row in self.report("trend")], list("12345"))

    def test_a_period_joins_intervals(self):
        self.add_text(log(line(i, [i]) for i in range(3, 25)), "--period", "10s")
        self.assertEqual(self.periods(), [(3, 10), (10, 20), (20, 25)])
        self.assertEqual(self.figures(), [("latency", "22", str(sum(range(3, 25))), "3", "24")])

    def test_a_log_in_two_stores_with_other_periods_counts_once(self):
        text = log(line(10 * i, [i + 1], length=10) for i in range(30))
        self.add_text(text, "-d", "fine.db")
        self.add_text(text, "-d", "coarse.db", "--period", "1m")
        self.assertIn("forget --where", self.add_text(text, "-d", "fine.db", "--period=1m").stderr)
        both = ("-d", "coarse.db", "-d", "fine.db")
        late = ("--since", f"@{T0 + 120}")
        self.hindstat("merge", "coarse.db", "fine.db", "-o", "merged.db")
        self.hindstat("check", "-d", "merged.db")
        self.hindstat("export", *both, *late, "-o", "late.db")
        for stores in (both, ("-d", "merged.db"), ("-d", "late.db"),
                       ("-d", "late.db", "-d", "coarse.db")):
            self.assertEqual(self.figures(*stores, *late, columns=("count",)), [("18",)], stores)

        self.hindstat("export", "-d", "coarse.db", "--until", late[1], "-o", "early.db")
        self.assertIn("early.db has part of run",
                      self.hindstat("latency", "-d", "early.db", "-d", "late.db").stderr)
        self.assertIn("keep both files",
                      self.hindstat("merge", "early.db", "late.db", "-o", "x.db", status=2).stderr)
        self.hindstat("forget", *both, "--since", f"@{T0}")
        self.hindstat("runs", *both, status=3)

    def test_a_file_as_people_save_it_gives_the_same(self):
        clean = log(GENUINE)
        quoted = [",".join(f'"{field}"' for field in text.split(",")) + ",," for text in GENUINE]
        forms = ["\ufeff" + clean.replace("\n", "\r\n"), clean.rstrip(), log(quoted),
                 clean.replace("\n", "\r"),
                 "\n" + clean.replace("\n", " \n\n"),
                 log(text.replace(",", ", ") for text in GENUINE)]
        for i, text in enumerate(forms):
            done = self.add_text(text, "--node", f"n{i}")
            self.assertNotIn("warning", done.stderr)
            self.assertEqual(self.figures("--where", f"node=n{i}", columns=("total_ns",)),
                             [("80",), ("100",)])

    def test_a_log_that_was_cut_short_keeps_its_whole_lines(self):
        self.assertIn("cut short", self.add_text(log(GENUINE)[:-20]).stderr)
        self.assertEqual(self.figures(columns=("count",)), [("4",), ("2",)])

    def test_a_bad_line_is_named_and_nothing_is_stored(self):
        self.cap(mib=512, seconds=20)
        good = encode([1])
        bad_lines = {
            "1,1,0": "expected [Tag=NAME,]",
            f"1,000,1,000,0,000,{good}": "expected [Tag=NAME,]",
            f"soon,1,0,{good}": "not a start and a length",
            f"1,-1,0,{good}": "not a start and a length",
            f"1,1,0,{good[:-12]}": "cut short",
            f"1,1,0,{good[:20]}!{good[21:]}": "not base64",
            f"1,1,0,{good[:20]}AAAA{good[24:]}": "does not unpack",
            f"1,1,0,{pack(b'', 0x1c849315)}": "none of the encodings",
            f"1,1,0,{with_counts(b'', digits=6)}": "header makes no sense",
            f"1,1,0,{with_counts(varint(-2**40) + varint(1))}": "292 years",
            f"1,1,0,{with_counts(varint(2**62) * 2)}": "more than 2^63",
            f"1,1,0,{pack(bytes(65 << 20))}": "more than 64 MiB",
            f"Tag={'x' * 20000},1,1,0,{good}": "16",
        }
        for text, cause in bad_lines.items():
            said = self.add_text(log([GENUINE[0], text]), status=2).stderr
            self.assertIn("line 5", said)
            self.assertIn(cause, said)
        self.assertFalse(self.db.exists() and self.sql("SELECT * FROM runs"))

    def test_a_header_alone_is_no_data(self):
        self.add_text(log([]), status=3)
