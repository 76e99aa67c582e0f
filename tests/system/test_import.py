"""The import command: its inputs, its errors, and all or nothing."""

import fcntl
import gzip
import json
import random
import resource
import sqlite3
import sys
import termios
import time

from importing import ImportCase, event, span
from support import HINDSTAT, SEED, SOAK, pick, wait_until

TRACE = json.dumps({"traceEvents": [span("a", 1, 2), span("b", 5, 3)]}, indent=1)
SPANS = [("a", 1000, 2000), ("b", 5000, 3000)]


def large_trace(count):
    """Spans of 1 to `count` microseconds, far out of order, with args that do not shrink."""
    dice = random.Random(SEED)
    return "[" + ",\n".join(
        f'{{"ph":"X","name":"op{i % 7}","ts":{dice.randrange(10**8)},"dur":{i + 1},'
        f'"args":{{"key":"{dice.getrandbits(512):x}"}}}}' for i in range(count)) + "]"


class Inputs(ImportCase):
    def test_each_way_to_save_a_file_gives_the_same_run(self):
        data = TRACE.encode()
        self.load(data)
        files = [self.write(gzip.compress(data), "packed"),
                 self.write(gzip.compress(data[:9]) + gzip.compress(data[9:]) + bytes(5), "joined"),
                 self.write(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n", "windows")]
        rows = self.report("import", *files, "-", stdin=TRACE)
        self.assertEqual(pick(rows, "file", "format", "run", "records", "status"), [
            (name, "chrome", self.value("SELECT run FROM runs"), "2", "present")
            for name in files + ["standard input"]])
        self.assertEqual(self.spans(), SPANS)

    def test_a_file_with_no_date_says_so_and_can_be_given_one(self):
        start_ns = 1772323200 * 10**9
        self.assertIn("gives no date", self.load(TRACE, "-d", "undated.db").stderr)
        self.assertNotIn("no date", self.load(TRACE, "--start", "2026-03-01T00:00Z").stderr)
        self.assertEqual(self.spans(), [("a", start_ns, 2000), ("b", start_ns + 4000, 3000)])
        self.load("1.000000000,5,,faults,1000000000,100.00,,\n"
                  "3.000000000,7,,faults,2000000000,100.00,,\n",
                  "--start", "2026-03-01T00:00Z")
        self.assertEqual(self.sql("SELECT start_ns - ?1, end_ns - ?1, value FROM pmu_counts"
                                  " ORDER BY 1", start_ns), [(0, 10**9, 5), (10**9, 3 * 10**9, 7)])

    def test_other_content_node_or_labels_give_another_run(self):
        self.load(TRACE)
        self.load(TRACE.replace('"b"', '"c"'))
        self.load(TRACE, "--node", "gpu2")
        self.load(TRACE, "--label", "b=2", "--label", "a=1")
        self.load(TRACE, "--label", "a=1,b=2", "--period", "1ms", env={"RANK": "5"})
        self.assertEqual(self.sql("SELECT node, labels, program, state FROM runs ORDER BY 1, 2"), [
            (node, labels, "trace.json", "imported") for node, labels in (
                ("gpu2", "{}"), ("node1", '{"a":"1","b":"2"}'), ("node1", "{}"), ("node1", "{}"))])

    def test_another_period_changes_nothing_the_second_time(self):
        self.load(TRACE)
        before = self.sql("SELECT * FROM ops")
        rows = self.report("import", "trace.json", "--period", "1us")
        self.assertEqual(pick(rows, "status"), [("present",)])
        self.assertEqual(self.sql("SELECT * FROM ops"), before)

    def test_a_long_trace_is_rolled_up(self):
        self.load([span("a", second * 10**6, second) for second in range(150)])
        self.assertEqual(self.sql("SELECT count FROM op_rows WHERE tier = 1 ORDER BY slice"),
                         [(60,), (60,), (30,)])

    def test_one_file_named_twice_counts_once(self):
        rows = self.report("import", self.write(TRACE), "trace.json")
        self.assertEqual(pick(rows, "status"), [("imported",), ("present",)])
        self.assertEqual(self.spans(), SPANS)

    def test_options_overrule_the_file(self):
        self.load({"traceEvents": [span("a", 1, 1)], "distributedInfo": {"rank": 3},
                   "host_name": "gpu7"}, "--node", "mine", "--label", "rank=9")
        self.assertEqual(self.sql("SELECT node, labels FROM runs"), [("mine", '{"rank":"9"}')])

    def test_a_trace_with_no_events_is_no_data(self):
        for content in ("[]", '{"traceEvents":[]}', [event("M", "thread_name", 0)]):
            self.assertIn("no data", self.load(content, status=3).stderr)
        self.assertEqual(self.sql("SELECT * FROM runs"), [])

    def test_a_cut_file_gives_its_whole_events_and_a_warning(self):
        packed = gzip.compress(TRACE.encode(), 0)
        for content in (TRACE[:-30], packed[:-38], TRACE[:-30] + "\0" * 200_000):
            self.assertIn("cut short", self.load(content, "--node", len(content)).stderr)
        self.assertEqual(self.spans(), [SPANS[0]] * 3)
        self.assertIn("cut short", self.load(packed[:-4]).stderr)

    def test_a_broken_tail_costs_no_event(self):
        done = self.load(TRACE[:-1] + ',"name": unquoted}')
        self.assertIn("what follows its events was not read: line 20, column 10", done.stderr)
        self.assertEqual(self.spans(), SPANS)

    def test_slow_work_shows_progress(self):
        process = self.start(HINDSTAT, "import", "-")
        for piece in (TRACE[:30], TRACE[30:60], TRACE[60:90]):
            process.stdin.write(piece)
            process.stdin.flush()
            wait_until(lambda: not unread_bytes(process.stdin), "the piece is read")
        time.sleep(1.1)
        _, err = process.communicate(TRACE[90:])
        self.assertRegex(err, r"standard input: reading, \d+ B")
        self.assertEqual(self.spans(), SPANS)


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


class Refusals(ImportCase):
    def refused(self, content, message, *options):
        self.assertIn(message, self.load(content, *options, status=2).stderr)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["trace.json"])

    def test_what_is_no_trace(self):
        self.refused("", "trace.json: it is empty")
        self.refused("Dear reader,\n", "line 1: what starts here is not in a format")
        self.refused({"name": "package"}, "it has no traceEvents")
        self.refused([{"name": "package"}], "nothing in it has a ph")
        self.refused('{"traceEvents":\n 5}', "line 2, column 2: traceEvents is not an array")
        self.refused('{"meta": {"a": 1', "cut short before any traceEvents")
        self.refused(TRACE.encode("utf-16"), "iconv")
        self.refused(b"\x28\xb5\x2f\xfd\0\0", "zstdcat")

    def test_damage_in_the_middle_is_named_with_its_place(self):
        good = json.dumps(span("a", 1, 2)) + ",\n"
        for bad, message in (('{"ts": 1 "dur": 2}', "10: expected ',' or '}' before `\"dur\""),
                             ('{"ts": 1.2.3}', "8: expected a value"),
                             ("{ts: 1}", "2: expected a key in quotes"),
                             ('{"args": [1}}', "12: expected ',' or ']'"),
                             ("\0\0\0", "1: expected a value, but found a NUL"),
                             ("] [", "3: expected the end of the file")):
            self.refused("[" + good * 3000 + bad + good + "]", f"line 3001, column {message}")

    def test_damaged_gzip(self):
        packed = bytearray(gzip.compress(TRACE.encode()))
        packed[-6] ^= 1
        self.refused(bytes(packed), "its gzip data is damaged")

    def test_bad_options(self):
        self.refused(TRACE, "--period must be longer than 0", "--period", "0")
        self.refused(TRACE, "--label", "--label", "pid=3")
        self.refused(TRACE, "--node takes", "--node", "")
        self.refused(TRACE, "cannot read absent.json", "absent.json")
        self.assertIn("needs a file", self.hindstat("import", status=2).stderr)

    def test_databases_that_are_no_trace(self):
        self.load(TRACE)
        self.assertIn("hindstat merge", self.hindstat("import", self.db, status=2).stderr)
        other = sqlite3.connect(self.folder / "other.db")
        other.execute("CREATE TABLE notes (text)")
        other.close()
        packed = self.write(gzip.compress((self.folder / "other.db").read_bytes()), "other.db.gz")
        for name in ("other.db", packed):
            self.assertIn("this SQLite database is not in a format",
                          self.hindstat("import", name, status=2).stderr)
        self.assertIn("not a hindstat store", self.load(TRACE, "-d", "other.db", status=2).stderr)


class AllOrNothing(ImportCase):
    COUNT = 100_000

    @classmethod
    def setUpClass(cls):
        cls.large = large_trace(cls.COUNT)

    def totals(self):
        return self.sql("SELECT count(DISTINCT run), sum(count), sum(total_ns) FROM ops")[0]

    def setUp(self):
        super().setUp()
        self.load(TRACE)
        self.before = (1, 2, 5000)
        self.after = (2, 2 + self.COUNT, 5000 + self.COUNT * (self.COUNT + 1) * 500)
        self.write(self.large, "large.json")
        self.files = sorted(self.folder.iterdir())

    def test_a_trace_that_is_sorted_on_disk(self):
        self.hindstat("import", self.write(gzip.compress(self.large.encode(), 1), "large.json"))
        self.assertEqual(self.totals(), self.after)
        self.assertEqual(sorted(self.folder.iterdir()), self.files)
        misplaced = "SELECT count(*) n FROM trace_events" \
            " WHERE ts_ns + duration_ns NOT BETWEEN start_ns AND end_ns"
        self.assertEqual(self.report("sql", misplaced), [{"n": "0"}])
        self.hindstat("check")

    def test_a_broken_last_file_leaves_the_store_as_it_was(self):
        content = self.db.read_bytes()
        self.hindstat("import", "large.json", self.write('[{"ph":"X"} oops]'), status=2)
        self.assertEqual(self.db.read_bytes(), content)
        self.assertEqual(self.totals(), self.before)

    def test_a_full_disk_leaves_the_store_as_it_was(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

        done = self.hindstat("import", "large.json", status=2, preexec_fn=limit)
        self.assertIn(f"cannot sort in {self.folder}", done.stderr)
        self.assertEqual(self.totals(), self.before)

    def test_the_lock_is_not_needed_until_the_file_is_read(self):
        with open(f"{self.db}-lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = self.start(HINDSTAT, "import", "-")
            process.stdin.write(self.large)
            process.stdin.close()
            self.assertEqual(self.totals(), self.before)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(self.totals(), self.after)

    def test_imports_of_one_file_at_once_count_once(self):
        processes = [self.start(HINDSTAT, "import", "large.json") for _ in range(2)]
        statuses = [process.communicate()[0].split()[-1] for process in processes]
        self.assertEqual(sorted(statuses), ["imported", "present"])
        self.assertEqual(self.totals(), self.after)

    def test_a_kill_while_the_store_is_written_leaves_all_or_nothing(self):
        def stored_bytes():
            return sum(path.stat().st_size for path in self.folder.glob("test.db*"))

        dice = random.Random(SEED)
        for _ in range(3 * SOAK):
            enough = stored_bytes() + dice.randrange(1, 4 * 2**20)
            process = self.start(HINDSTAT, "import", "large.json")
            wait_until(lambda: stored_bytes() >= enough or process.poll() is not None, "it writes")
            process.kill()
            process.wait()
            self.assertIn(self.totals(), (self.before, self.after))
            self.assertEqual(len(self.report("runs")), self.totals()[0])
            self.assertEqual(sorted(self.folder.iterdir()), self.files)
            self.hindstat("check")
        self.hindstat("import", "large.json")
        self.assertEqual(self.totals(), self.after)
        self.assertEqual(self.value("SELECT sum(events) FROM trace_blocks"), self.after[1])
