"""The README and docs/*.md: their examples run, and their names, columns and links are right."""

import csv
import functools
import json
import re
import shutil
import subprocess
import unittest

from pages import PAGES, commands_in, headings_in, hindstat_calls, names_in
from pythons import NEEDS_PLAIN_BUILD
from reader import C_PROGRAM, ReaderCase
from support import HINDSTAT, SOURCE

# Commands and blocks that are not run here, and why. Their hindstat flags are still checked.
NOT_RUN = {
    r"^\./dev ": "it builds the project; test_examples.py runs the demo's script",
    r"^(cmake|cpack) ": "test_install.py and test_packages.py build, install and pack",
    r"pip install|-m venv": "test_packages.py installs with pip",
    r"^FetchContent_Declare": "it has no real URL; test_packages.py uses FetchContent",
    r"^import asyncio": "test_python.py runs it, and checks what it recorded",
    r"^import pandas": "test_other_tools.py runs it, and checks its results",
    r"^histogram_quantile": "it needs a Prometheus server",
    r"^INSERT INTO format_versions": "it is part of a migration",
    r"clickhouses?://": "it names a server; test_clickhouse.py starts its own",
    r"^sudo ": "it needs root",
    r"--adapters \S*cupti": "it needs a GPU",
    r"^(nsys|perf) ": "it is another tool; the test makes the file that it would write",
}
# Only these programs are started, so that a new example cannot touch the machine unnoticed.
PROGRAMS = r"(HINDSTAT_\w+=\S+ )*(hindstat|cc|cat \S+ \||sqlite3|\./hello|\./server|build/bin/\S+)"
# Commands that find data only where the kernel lets this user open an event.
NEEDS_EVENT = {"pmu --by thread": "task-clock", "attach": "task-clock",
               "hotspots off-cpu": "cpu-clock", "'syscall.*'": "raw_syscalls:sys_exit"}
PRINT_NO_ROWS = ("run", "attach", "recover", "shell")
PATH_IN_TREE = r"(docs|examples|include|query|recorder|store|tests)/[a-z_/.]+"
OTHER_TOOLS_FLAGS = r"--per-\w+|--metric-only|--header|--NAME"


@functools.lru_cache(None)
def help_of(*command):
    return subprocess.run([HINDSTAT, "help", *command], capture_output=True, encoding="utf-8",
                          check=True).stdout


def commands():
    return re.findall(r"^  (\w+) ", help_of(), re.MULTILINE)


def flags_in(words):
    """A word after --sort is a column, even with a minus."""
    return {word.split("=")[0] for before, word in zip(["", *words], words)
            if re.match(r"--?[A-Za-z]", word) and before != "--sort"}


def flags_of(command):
    return {flag for pair in re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", help_of(command), re.M)
            for flag in pair}


def is_run(text):
    return not any(re.search(pattern, text, re.MULTILINE) for pattern in NOT_RUN)


@NEEDS_PLAIN_BUILD
class Examples(ReaderCase):
    """There is a test for each page. It runs the page's blocks in order, in one folder."""

    def run_page(self, page):
        if page.path.name == "README.md":  # Its reader has recorded nothing yet.
            for path in self.folder.glob("hindstat.db*"):
                path.unlink()
        elif re.search(r"^hindstat (stuck|top|switch)", page.text, re.MULTILINE):
            self.busy_worker()
        for language, text in page.blocks:
            for command, shown in commands_in(language, text):
                if is_run(command):
                    with self.subTest(command):
                        self.run_command(command, shown)
            if language not in ("sh", "console", "text") and is_run(text):
                with self.subTest(text):
                    self.assertTrue(hasattr(self, f"run_{language}"), "name the block's language")
                    getattr(self, f"run_{language}")(text)

    def run_command(self, command, shown):
        self.assertRegex(command, f"^{PROGRAMS}( |$)", "list it in PROGRAMS or NOT_RUN")
        self.assertNotRegex(command, r"://|/(etc|var|srv)/", "it reaches outside the test")
        if command.startswith("sqlite3") and not shutil.which("sqlite3"):
            self.skipTest("sqlite3 is not installed")
        for text, event in NEEDS_EVENT.items():
            if text in command and event not in self.hindstat("events", event, status=None).stdout:
                self.skipTest(f"{event} does not open here")
        if "$pid" in command:
            self.env["pid"] = str(self.start("cat").pid)
            command = command.replace("--for 30s", "--for 100ms")
        typed = "".join(re.findall(r"^(?:hindstat \(.*\)| +\.\.\.)> (.*\n)", shown, re.MULTILINE))
        printed = self.run_program("bash", "-eo", "pipefail", "-c", command, stdin=typed).stdout

        for words in hindstat_calls(command):
            if "-o" in words:
                self.assertTrue((self.folder / words[words.index("-o") + 1]).stat().st_size)
            elif words[0] not in PRINT_NO_ROWS:
                self.assertGreater(len(printed.splitlines()), 1, "it found no rows")
        for heading in headings_in(shown):
            self.assertIn(heading, headings_in(printed), printed)
        if shown and not typed:
            self.assertEqual(shown.split()[0], printed.split()[0])

    def run_c(self, text, compiler="cc", ending="c"):
        if "int main(" not in text:
            outside = r"^#include [^\n]*|^static .*?^}"
            inside = re.sub(outside, "", text, flags=re.M | re.S)
            if "on_kernel" in text:
                inside += 'on_kernel(&(struct vendor_kernel){"gemm", "t", 1e18, 2e18, 0, 7, 5});'
            text = C_PROGRAM % {"outside": "\n".join(re.findall(outside, text, re.M | re.S)),
                                "start": "" if "hst_start" in text else "hst_start(NULL);",
                                "inside": inside}
        self.write(f"example.{ending}", text)
        self.run_program("sh", "-c", f"{compiler} -Wall -Wextra -Werror example.{ending} "
                                     "$(pkg-config --cflags --libs hindstat)")
        store = self.make_folder(None) / "example.db"
        done = self.run_program("./a.out", ".", env={"HINDSTAT_DB": str(store)})
        self.assertEqual(done.stderr, "")
        self.assertEqual(self.sql("SELECT * FROM counters WHERE name = 'hindstat.lost'", db=store),
                         [])
        # A watchdog that gets its beats stores nothing, and a collector may find no PMU.
        if not re.search("hst_watchdog|hst_collector", text):
            self.assertTrue(self.sql("SELECT 1 FROM ops UNION SELECT 1 FROM counters WHERE name"
                                     " IN ('enqueued', 'net.sent_bytes')", db=store))

    def run_cpp(self, text):
        self.run_c(text, "c++", "cpp")

    def run_sql(self, text):
        text = text.replace("$__from", "0").replace("$__to", str(2**50))
        for query in text.split(";\n")[:-1]:
            self.assertTrue(self.report("sql", "-", stdin=query), query)

    def run_yaml(self, text):
        self.write("hindstat.yaml", text)
        self.assertIn("hindstat.yaml:", self.hindstat("config", "hindstat.yaml").stdout)

    def run_json(self, text):
        def keys(value):
            if isinstance(value, list):
                return set().union(*map(keys, value))
            return set(value) | keys(list(value.values())) if isinstance(value, dict) else set()

        lanes = self.hindstat("export", "--format", "lanes", "--where", "class=*").stdout
        self.assertEqual(keys(json.loads(text)) | {"color"}, keys(json.loads(lanes)))


def add_test_of(page):
    name = re.sub(r"\W", "_", page.path.stem.lower())
    setattr(Examples, f"test_{name}", lambda case: case.run_page(page))


for each in PAGES.values():
    if each.blocks:
        add_test_of(each)


@NEEDS_PLAIN_BUILD
class Columns(ReaderCase):
    def columns(self, *command):
        return list(self.report(*command)[0])

    def assert_described(self, page, heading, columns):
        described = [name for row in PAGES[page].table(heading, "column")
                     for name in names_in(row[0])]
        self.assertTrue(described)
        self.assertEqual(set(described) - set(columns), set(), heading)

    def test_the_columns_that_pages_describe_are_printed(self):
        self.assert_described("tracing.md", "`activity`", self.columns("activity"))
        self.assert_described("pmu.md", "Counts", self.columns("pmu"))
        self.assert_described("pmu.md", "`hotspots`", self.columns("hotspots"))
        self.assert_described("trace-format.md", "In SQL",
                              self.columns("sql", "SELECT * FROM trace_events LIMIT 1"))

    def test_the_views_and_flat_tables_end_with_the_columns_that_are_listed(self):
        self.hindstat("export", "--flat", "--where", "node=gpu7", "-o", "flat.db")
        listed = [(row[0], row[1]) for row in PAGES["store.md"].table("Views", "view")]
        listed += [(row[0], row[2]) for row in
                   PAGES["history.md"].table("Sending someone a part of a store", "table")[1:2]]
        for table, cell in listed:
            columns = [name for name, in self.sql("SELECT name FROM pragma_table_info(?)",
                                                  table.strip("`"), db=self.folder / "flat.db")]
            self.assertEqual(columns[-len(names_in(cell)):], names_in(cell))

    def test_the_review_has_the_files_and_columns_that_are_listed(self):
        self.hindstat("report", "-o", "week/")
        listed = {name: cell for files, cell in PAGES["trends.md"].table("The folder", "file")
                  for name in names_in(files)}
        self.assertCountEqual(listed, [path.name for path in (self.folder / "week").iterdir()])
        for name, cell in listed.items():
            columns = next(csv.reader((self.folder / "week" / name).read_text().splitlines()))
            if cell.startswith("`"):
                self.assertEqual(columns, names_in(cell))
            self.assertEqual(set(names_in(cell)) - set(commands()) - set(columns), set())

    def test_every_setting_is_listed(self):
        rows = PAGES["configuration.md"].table("Settings", "key")
        self.assertCountEqual([key for row in rows for key in names_in(row[0])],
                              [row["key"] for row in self.report("config")])


@NEEDS_PLAIN_BUILD
class Text(unittest.TestCase):
    maxDiff = None

    def test_every_command_and_flag_exists_even_where_it_is_not_run(self):
        everywhere = set().union(*map(flags_of, commands()))
        wrong = []
        for name, page in PAGES.items():
            spans = page.code_spans()
            spans += [f"hindstat {span}" for span in spans if span.split()[0] in commands()]
            for text in page.commands() + spans:
                for command, *words in hindstat_calls(text):
                    if command != "help" and (command not in commands()
                                              or flags_in(words) - flags_of(command)):
                        wrong.append((name, text))
            wrong += [(name, flag) for span in spans if span.startswith("--")
                      for flag in flags_in(span.split()) - everywhere
                      if not re.fullmatch(OTHER_TOOLS_FLAGS, flag)]
        self.assertEqual(wrong, [])

    def test_every_command_is_in_the_manual(self):
        named = {word for page in PAGES.values() for text in page.commands() + page.code_spans()
                 for word in text.split()[:2]}
        self.assertEqual(set(commands()) - named, set())

    def test_every_function_variable_file_and_job_that_is_named_exists(self):
        code = [path for folder in ("include", "query", "recorder", "store")
                for path in (SOURCE / folder).rglob("*") if path.suffix in (".c", ".h", ".txt")]
        text = "".join(path.read_text() for path in [*code, SOURCE / "CMakeLists.txt"])
        text += subprocess.run([HINDSTAT, "config", "--format", "csv"], env={}, check=True,
                               capture_output=True, encoding="utf-8").stdout
        names = r"(?:\b|(?<=-D))(?:hst|HST|HINDSTAT)_\w+"
        known = set(re.findall(names, text))
        jobs = re.findall(r"^dev_(\w+)\(", (SOURCE / "dev").read_text(), re.MULTILINE)
        wrong = []
        for name, page in PAGES.items():
            wrong += [(name, word) for word in set(re.findall(names, page.text)) - known]
            wrong += [(name, job) for job in re.findall(r"\./dev (\w+)", page.text)
                      if job not in jobs]
            wrong += [(name, span) for span in page.code_spans()
                      if re.fullmatch(PATH_IN_TREE, span) and not (SOURCE / span).exists()]
        self.assertEqual(wrong, [])

    def test_every_link_leads_to_a_file_and_a_heading(self):
        wrong = []
        for name, page in PAGES.items():
            for link in page.links():
                file, _, anchor = link.partition("#")
                target = page.path.parent / file if file else page.path
                if "://" not in link and (not target.exists() or anchor and
                                          PAGES[target.name].anchors().count(anchor) != 1):
                    wrong.append((name, link))
        self.assertEqual(wrong, [])

    def test_the_readme_lists_every_page(self):
        self.assertEqual({f"docs/{name}" for name in PAGES} - set(PAGES["README.md"].links()),
                         {"docs/README.md"})

    def test_the_readme_shows_the_small_example_as_it_is(self):
        self.assertEqual(PAGES["README.md"].example("c"), (SOURCE / "examples/hello.c").read_text())

    def test_each_reason_not_to_run_something_is_still_needed(self):
        texts = [text for page in PAGES.values()
                 for text in page.commands() + [block for _, block in page.blocks]]
        self.assertEqual([pattern for pattern in NOT_RUN
                          if not any(re.search(pattern, text, re.M) for text in texts)], [])
