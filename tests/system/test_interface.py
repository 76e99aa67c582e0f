"""All that fixtures/interface.txt lists is still offered, and all that is offered is listed."""

import hashlib
import json
import os
import re
import textwrap
from collections import defaultdict

from pythons import NEEDS_MODULE, NEEDS_PLAIN_BUILD, PythonCase
from support import SOURCE
from test_kept_stores import FIXTURES, unpacked

LIST = FIXTURES / "interface.txt"
VIEWS = ("runs", "counters", "gauges", "ops", "pmu_counts", "pmu_samples", "trace_events")
GROWING_CONSTANTS = ("HST_VERSION", "HST_ACTIVITY_ALL")
# Their columns are not, or not all, in the help.
FORMS = ("latency", "latency --histogram kv.get", "deltas --every 1d", "slowest --every 1d",
         "hotspots --by thread,line", "hotspots --callers main", "activity", "queues",
         "hotspots --base node=alpha --new node=alpha", "trend kv.get --stat p99")

PYTHON_NAMES = """
    import hindstat, inspect, json

    def spelt(name, thing):
        yield name
        try:
            parameters = inspect.signature(thing).parameters.values()
        except (TypeError, ValueError):
            return
        for parameter in parameters:
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                yield f"{name}({parameter.name}=)"

    names = []
    for name in hindstat.__all__:
        thing = getattr(hindstat, name)
        if name in ("Error", "Outcome"):  # The rest of these is Python's own.
            names += [name, *(f"{name}.{key}" for key in getattr(thing, "__members__", ()))]
            continue
        names += spelt(name, thing)
        for member in dir(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_"):
                names += spelt(f"{name}.{member}", getattr(thing, member))
    print(json.dumps([name for name in names if "(self=" not in name]))
    """


def read_list():
    """Gives the comment at its top, and the words of each subject."""
    comment, *entries = re.split(r"\n(?=\w)", LIST.read_text())
    return comment, {subject: words.split()
                     for subject, words in (entry.split(":", 1) for entry in entries)}


def lacking(wanted, found):
    return [f"{subject}: {word}" for subject, words in wanted.items() for word in words
            if word not in found.get(subject, ())]


@NEEDS_PLAIN_BUILD
@NEEDS_MODULE
class Interface(PythonCase):
    def header_of(self, *words):
        done = self.hindstat(*words, "--format", "csv", status=None)
        self.assertIn(done.returncode, (0, 3), done.stderr)
        return done.stdout.split("\n")[0].split(",")

    def commands(self):
        names = re.findall(r"^  (\w+) ", self.hindstat("help").stdout, re.M)
        yield "commands", names
        for name in names:
            parts = dict(re.findall(r"^(\w+):\n((?:  .*\n)+)", self.hindstat("help", name).stdout,
                                    re.M))
            options = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)( \S)?", parts["Options"], re.M)
            yield f"{name} options", [word + "=" * bool(value)
                                      for *words, value in options for word in words if word]
            yield f"{name} columns", re.findall(r"^  (\S+)", parts.get("Columns", ""), re.M)
        for form in FORMS:
            yield f"{form.split()[0]} columns", self.header_of(*form.split())
        for name in ("latency", "export"):
            refusal = self.hindstat(name, "--format", "?", status=2).stderr
            yield f"{name} formats", re.search(r"one of (.*)\)", refusal)[1].split(", ")

    def tables(self):
        for view in VIEWS:
            yield f"view {view}", self.header_of("sql", f"SELECT * FROM {view}")
        self.hindstat("export", "--flat", "-o", "flat.db")
        for table in ("percentiles", "period_percentiles"):
            yield f"flat {table}", [name for name, in self.sql(
                "SELECT name FROM pragma_table_info(?)", table, db=self.folder / "flat.db")]
        self.hindstat("report", "--since", "2026-03-05", "--until", "2026-03-06", "-o", "pack/")
        for path in sorted(self.folder.glob("pack/*.csv")):
            yield f"report {path.name}", path.read_text("utf-8-sig").split("\n")[0].split(",")

    def headers(self):
        """What the description of the ABI leaves out: macros, inline functions and constants."""
        paths = sorted(SOURCE.glob("include/hindstat/*.h"))
        text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in paths), flags=re.S)
        names = [name for name in dict.fromkeys(re.findall(r"\bHST_\w+", text))
                 if not re.search("PRIVATE|^HST_API|DISABLE", name)]
        constants = [name for name in names
                     if name not in GROWING_CONSTANTS and f"#define {name}(" not in text]
        program = "".join(f'#include "{path}"\n' for path in paths) + "int main(void) {" + "".join(
            f'printf("{name}=%lld ", (long long){name});' for name in constants) + "}"
        self.run_program("cc", f"-I{SOURCE}/include", "-include", "stdio.h", "-xc", "-",
                         stdin=program)
        yield "C constants", self.run_program("./a.out").stdout.split()
        yield "C macros", [name for name in names if name not in constants]
        yield "C inline functions", re.findall(r"^static inline .*\b(hst_(?!private)\w+)\(", text,
                                               re.M)

    def others(self):
        settings = self.report("config")
        yield "settings", [row["key"] for row in settings]
        yield "variables", [row["variable"] for row in settings]
        yield "Python", json.loads(self.script(PYTHON_NAMES))
        for path in sorted(SOURCE.glob("migrations/*.sql")):
            yield f"migration {path.name}", [hashlib.sha256(path.read_bytes()).hexdigest()]

    def test_the_list_is_what_is_offered(self):
        self.db.write_bytes(unpacked("store.sqlite"))
        offered = defaultdict(list)
        for part in (self.commands, self.tables, self.headers, self.others):
            for subject, words in part():
                offered[subject] = list(dict.fromkeys(offered[subject] + words))
        comment, listed = read_list()
        self.assertEqual(lacking(listed, offered), [], "what a release had must stay as it was")
        if "TEST_ADDS" in os.environ:
            entries = (textwrap.fill(f"{subject}: {' '.join(words)}", 100, subsequent_indent="    ",
                                     break_on_hyphens=False)
                       for subject, words in offered.items() if words)
            LIST.write_text("\n".join((comment, *entries, "")))
        self.assertEqual(lacking(offered, read_list()[1]), [],
                         "to keep these for good, run `TEST_ADDS=1 ./dev test -R interface`")
