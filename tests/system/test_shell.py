"""`hindstat shell`, with a script and at a terminal."""

import os
from pathlib import Path

from support import HINDSTAT, wait_until
from terminal import ODD_NAME, StoreCase, Terminal

PROMPT = r"\nhindstat( \(.*\))?> $"
ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n;"
ROWS = "with recursive n(i) as (select 1 union all select i + 1 from n limit %d) select i from n;"


class Scripts(StoreCase):
    def script(self, text, *options, status=0):
        return self.hindstat("shell", "--format", "csv", *options, stdin=text, status=status)

    def calls(self, text, *options, status=0):
        lines = self.script(text, *options, status=status).stdout.splitlines()
        return [int(line.split(",")[1]) for line in lines if line.startswith("kv.get,")]

    def test_a_filter_stays_set_and_gives_way_to_a_statements_own(self):
        self.assertEqual(self.calls("""
            failures
            failures --where node=beta
            failures --where release=2.4.1
            set where peer=gpu:42; failures
            set where node=beta; failures
            unset where node; failures
            """, "--where", "node=alpha"), [1, 3, 1, 1, 3, 4])

    def test_a_window_and_a_store_stay_set(self):
        self.hindstat("export", "--where", "node=beta", "-o", "a b.db")
        self.assertEqual(self.calls("""
            set until yesterday 03:12
            failures
            failures --until now
            unset until
            set db 'a b.db'
            failures; failures -d test.db
            """, status=3), [4, 3, 4])

    def test_what_is_set_does_not_reach_commands_to_which_it_means_something_else(self):
        self.script("""
            export --where node=beta -o part.db
            failures kv.get -o calls.json
            merge par*.db -o merged.db
            """, "-d", self.db)
        self.assertIn('"calls"', (self.folder / "calls.json").read_text())
        self.assertEqual(self.sql("SELECT node FROM runs", db=self.folder / "merged.db"),
                         [("beta",)])

    def test_statements_span_lines_however_the_file_was_saved(self):
        text = ("# It's a comment\n-- so's this\n/* and;\nthis */ SELECT 'a;\nb' AS x -- it's;\n"
                ", 2 AS [;];select 3 as y;\nhindstat failures \\\n  \"kv\".g'et' # last\n"
                "sql select 4 as z")
        expected = ('x,";"\n"a;\nb",2\ny\n3\nname,calls,ok,fail,timeout,full,empty,failure_ratio\n'
                    "kv.get,4,4,0,0,0,0,0\nz\n4\n")
        self.assertEqual(self.script(text).stdout, expected)
        self.assertEqual(self.script("\ufeff" + text.replace("\n", "\r\n")).stdout, expected)

    def test_an_error_stops_a_script_and_names_its_line(self):
        for line, cause in (("latncy", "did you mean 'latency'"),
                            ("select\nnothing_here;", "nothing_here"),
                            ("drop table runs;", "can only read"),
                            ("set since soon", "not a time"),
                            ("set sinse 1h", "did you mean 'since'"),
                            ("set where type=countr", "did you mean 'counter'"),
                            ("set db missing.db", "no store at missing.db"),
                            ("unset where node", "no condition on 'node'"),
                            ("latency | head", "-o FILE"),
                            ("latency 'kv", "never closed"),
                            ("sql -", "empty"),
                            ("latency\0", "NUL"),
                            ("select '" + "x" * 2**20, "limit of 1 MiB")):
            with self.subTest(cause):
                done = self.script(f"select\n1 as a;\n\n{line}\nselect 2;\n", status=2)
                self.assertEqual(done.stdout, "a\n1\n")
                self.assertIn(cause, done.stderr)
                self.assertIn("stopped at line 4", done.stderr)

    def test_a_finding_or_no_data_goes_on_and_decides_the_status(self):
        self.assertEqual(self.calls("failures none\nfailures\nquit\nlatncy\n", status=3), [4])
        self.assertEqual(self.calls("run false\nfailures none\nfailures\n", status=1), [4])

    def test_sql_says_that_it_is_not_filtered(self):
        done = self.script("select count(*) as runs from runs;", "--where", "node=beta")
        self.assertEqual(done.stdout, "runs\n2\n")
        self.assertIn("whole store", done.stderr)

    def test_tables_lists_the_columns_that_sqlite_sees(self):
        columns = [row[1] for row in self.sql("PRAGMA table_info(counters)")]
        self.assertIn(", ".join(columns), self.script("tables").stdout)

    def test_away_from_a_terminal_the_bare_name_shows_its_usage(self):
        self.assertIn("Usage:", self.hindstat(status=2).stderr)


class Prompt(StoreCase):
    def open(self, *arguments, **env):
        self.terminal = Terminal(self, HINDSTAT, *arguments, env={"PAGER": "", **env})
        return self.terminal.expect(PROMPT)

    def enter(self, keys, prompt=PROMPT):
        self.terminal.wait_for_editor()
        self.terminal.type(keys)
        return self.terminal.expect(prompt)

    def leave(self, keys="\x04"):
        self.terminal.wait_for_editor()
        self.terminal.type(keys)
        self.assertEqual(self.terminal.process.wait(30), 0)

    def history(self):
        return (self.folder / ".local/state/hindstat/history").read_text().splitlines()

    def test_the_bare_name_opens_it_and_it_outlasts_mistakes(self):
        self.assertIn(str(self.db), self.open())
        self.assertIn("did you mean 'set'", self.enter("sett\n"))
        self.assertIn("(node=beta)> ", self.enter("set where node=beta\n"))
        self.assertIn("not KEY=VALUE", self.enter("set where node\n"))
        self.assertRegex(self.enter("failures\n"), r"(?s)kv.get +3 .*covers")
        self.assertIn("postmortem", self.enter("help\n"))
        descriptors = Path(f"/proc/{self.terminal.process.pid}/fd").iterdir()
        self.assertNotIn("test.db", " ".join(map(os.readlink, descriptors)))
        self.leave("quit\n")

    def test_ctrl_c_stops_a_query_or_drops_a_line_and_not_the_shell(self):
        self.open("shell")
        pid = self.terminal.process.pid
        self.enter(ENDLESS + " select 6 * 111;\n", r"111;\n")
        wait_until(Path(f"/proc/{pid}/task/{pid}/children").read_text, "the query runs")
        self.terminal.type("\x03")
        self.assertRegex(self.terminal.expect(PROMPT), r"interrupted\nhindstat> $")
        for _ in range(2):
            self.enter("select 'never\n", r"\.\.\.> $")
            self.enter("ends", "ends")
            self.enter("\x03")
        self.assertIn("42", self.enter("select 6 * 7;\n"))
        self.leave()

    def test_a_statement_of_several_lines_comes_back_whole_in_the_next_shell(self):
        self.open()
        self.enter("select 6 -- a \\n\n", r"\.\.\.> $")
        self.assertIn("42", self.enter("* 7;\n"))
        self.leave()
        self.open()
        self.assertIn("42", self.enter("\x10\n"))
        self.leave()

    def test_a_long_history_keeps_its_end(self):
        self.cap(mib=512, seconds=20)
        path = self.folder / ".local/state/hindstat/history"
        path.parent.mkdir(parents=True)
        path.write_text("".join(f"select {i};\n" for i in range(3000)))
        self.open()
        self.leave()
        self.assertEqual(self.history(), [f"select {i};" for i in range(2000, 3000)])

    def test_tab_completes(self):
        (self.folder / "my stores").mkdir()
        self.hindstat("export", "--where", "node=beta", "-o", "my stores/b.db")
        self.open()
        for keys, line in (
                ("lat\tkv.\t--wh\tpe\tg\t", "latency kv.get --where peer=gpu:42"),
                ("deltas kv.\t--by=node,rel\t", "deltas kv.bytes --by=node,release"),
                ("select hst_p\thist\t,50) fro\to\t;",
                 "select hst_percentile(histogram ,50) from ops ;"),
                ("SELECT  FROM counters;\x01" + "\x06" * 7 + "del\t",
                 "SELECT delta FROM counters;"),
                ("select 1 where 'kv.g\t;", "select 1 where 'kv.get' ;"),
                ("set d\tmy\t\t", "set db my\\ stores/b.db"),
                ("set where node=\t", "set where node=beta")):
            self.enter(keys + "\n")
            self.assertEqual(self.history()[-1].split(), line.replace("\\", "\\\\").split())
        for opening in ("", "'", '"'):
            self.assertIn(ODD_NAME + " ", self.enter(f"failures {opening}缓\t\n").split("ratio")[1])
        self.leave()

    def test_only_what_is_longer_than_the_screen_goes_to_the_pager(self):
        self.open(PAGER="sed s/^/paged:/")
        self.assertNotIn("paged:", self.enter(ROWS % 10 + "\n"))
        self.assertEqual(self.enter(ROWS % 40 + "\n").count("paged:"), 41)
        self.leave()

    def test_a_pager_that_is_missing_loses_nothing(self):
        self.open(PAGER="no-such-pager")
        self.assertIn("\n40\n", self.enter(ROWS % 40 + "\n"))
        self.leave()
