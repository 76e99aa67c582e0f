"""The rules of docs/architecture.md on who may use what, held against the source."""

import re
import unittest
from pathlib import PurePosixPath

from support import SOURCE

TOP = ("include", "store", "recorder", "query")
# What works out answers, and so never prints. The libraries never exit either.
SILENT = ("store/", "recorder/", "query/reports/", "query/analysis/", "query/statistics/",
          "query/traces/")
PRINTING = re.compile(
    r"\b(?:v?f?printf|f?puts|f?putc|putchar|fwrite|perror|_?exit|abort|assert"
    r"|hst_say|hst_open_output|hst_(?:print|destination|screen)_\w+)\s*\("
    r"|\bstd(?:out|err)\b|\bSTD(?:OUT|ERR)_")
RUNNING_SQL = re.compile(r"\b(?:sqlite3_(?:prepare|exec)\w*|hst_(?:query|run_sql|script|insert)"
                         r"(?:_with|_of_text)?)\s*\(")
COMMENT_OR_TEXT = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)


def read_layers():
    page = (SOURCE / "docs/architecture.md").read_text()
    return re.findall(r"^\| `((?:store|recorder|query)/\w+)/` \|", page, re.M)


def read_tables():
    schema = "".join(path.read_text() for path in (SOURCE / "migrations").glob("*.sql"))
    return re.findall(r"^CREATE (?:TABLE|VIEW) (\w+)", schema, re.M)


LAYERS = read_layers()
NAMING_A_TABLE = re.compile(
    rf"\b(?:FROM|JOIN|INTO|UPDATE) (?:\w+\.)?(?:{'|'.join(read_tables())})\b")


def rank(path):
    """A file may include those that rank no higher. One outside the layers ranks above them."""
    top, *rest = PurePosixPath(path).parts
    layer = f"{top}/{rest[0]}"
    return TOP.index(top), LAYERS.index(layer) if layer in LAYERS else len(LAYERS)


def wrong_includes(path, text):
    for mark, name in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.M):
        is_ours = name.split("/")[0] in (*TOP, "tests", "examples", "..")
        if path.startswith(("include/", "examples/")):
            if is_ours and not name.startswith("examples/"):
                yield f"{path} includes the private {name}"
        elif is_ours and (name.split("/")[0] not in TOP or rank(name) > rank(path)):
            yield f"{path} includes {name}, which lies above it"
        elif mark == '"' and not is_ours:
            yield f"{path} includes {name}, and not by its path from the root"


def faults(path, text):
    yield from wrong_includes(path, text)
    parts = PurePosixPath(path).parts
    if parts[0] in TOP[1:] and len(parts) > 2 and "/".join(parts[:2]) not in LAYERS:
        yield f"{path} lies in a folder that docs/architecture.md does not list"
    texts = " ".join(found[1:-1] for found in COMMENT_OR_TEXT.findall(text) if found[0] == '"')
    code = COMMENT_OR_TEXT.sub(" ", text).replace("format(printf", "")
    if not path.startswith("store/"):
        # Importers read other tools' databases.
        if RUNNING_SQL.search(code) and not path.startswith("query/formats/import/"):
            yield f"{path} runs SQL"
        if found := NAMING_A_TABLE.search(" ".join(texts.split())):
            yield f"{path} has SQL against the store: {found[0]}"
    if path.startswith(SILENT) and (found := PRINTING.search(code)):
        yield f"{path} prints or exits: {found[0]}"


class Layers(unittest.TestCase):
    maxDiff = None

    def test_the_source_keeps_the_rules(self):
        paths = [path for top in (*TOP, "examples") for path in (SOURCE / top).rglob("*")
                 if path.suffix in (".c", ".h", ".hpp")]
        self.assertGreater(len(paths), 400)
        self.assertEqual([fault for path in paths for fault in
                          faults(str(path.relative_to(SOURCE)), path.read_text())], [])

    def test_each_folder_of_the_table_is_there(self):
        self.assertEqual([layer for layer in LAYERS if not (SOURCE / layer).is_dir()], [])

    def test_each_rule_can_fail(self):
        for path, text, said in (
                ("store/read/a.c", '#include "recorder/base/proc.h"', "above it"),
                ("recorder/tracer/a.c", '#include "query/output/result.h"', "above it"),
                ("store/base/a.h", "#include <store/file/store.h>", "above it"),
                ("recorder/live/a.c", '#include "recorder/flusher/flusher.h"', "above it"),
                ("query/output/a.c", '#include "query/task/task.h"', "above it"),
                ("query/reports/a.c", '#include "tests/unit/basics.h"', "above it"),
                ("query/output/a.c", '#include "../task/task.h"', "above it"),
                ("query/output/a.c", '#include "result.h"', "from the root"),
                ("include/hindstat/a.h", '#include "store/base/error.h"', "private"),
                ("examples/a.c", '#include "recorder/live/live.h"', "private"),
                ("query/extras/a.c", "", "does not list"),
                ("query/reports/a.c", "hst_query(store, sql);", "runs SQL"),
                ("recorder/flusher/a.c", "sqlite3_exec(db, sql);", "runs SQL"),
                ("query/formats/import/a.c", '"SELECT 1 FROM"\n" main.run_rows"', "against the"),
                ("query/reports/a.c", 'printf("%d", 1);', "prints"),
                ("query/analysis/a.c", 'hst_say("a");', "prints"),
                ("recorder/live/a.c", "abort();", "exits")):
            found = list(faults(path, text))
            self.assertEqual([said in fault for fault in found], [True], (path, text, found))

    def test_comments_and_texts_are_not_code(self):
        self.assertEqual(list(faults("query/reports/a.c", '/* exit(1) */ f("puts(")')), [])
