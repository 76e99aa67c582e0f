"""The README and the pages in docs/, taken apart for the tests."""

import re
import shlex

from support import SOURCE

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A loop, a command with a here-document, or a line with its continuations.
COMMAND = re.compile(r"^for .*?^done$|^[^\n]*<<'END'\n.*?^END$|^[^#\n](?:\\\n|[^\n])*",
                     re.MULTILINE | re.DOTALL)


class Page:
    def __init__(self, path):
        self.path = path
        self.text = path.read_text()
        self.blocks = FENCE.findall(self.text)
        self.prose = FENCE.sub("", self.text)

    def example(self, language):
        """The first block in that language."""
        return next(text for name, text in self.blocks if name == language)

    def commands(self):
        return [command for language, text in self.blocks
                for command, _ in commands_in(language, text)]

    def code_spans(self):
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def links(self):
        return re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]+`", "", self.prose))

    def anchors(self):
        """As GitHub makes them from the headings."""
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)]

    def table(self, heading, first_cell):
        """The rows of the first such table after that heading, as lists of cells."""
        rest = self.prose[re.search(rf"^#+ {re.escape(heading)}$", self.prose, re.M).end():]
        rows = re.search(rf"^\| {first_cell} \|.*\n.*\n((?:\|.*\n)+)", rest, re.M)[1]
        return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


PAGES = {path.name: Page(path) for path in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]}


def commands_in(language, text):
    """Each command of a block, with the output that is shown for it."""
    if language == "sh":
        return [(command, "") for command in COMMAND.findall(text)]
    if language == "console":
        return [tuple(part.split("\n", 1)) for part in re.split(r"^\$ ", text, flags=re.M)[1:]]
    return []


def hindstat_calls(command):
    """The words after each `hindstat` in a shell command, up to another program's."""
    return [shlex.split(call, comments=True) for call in
            re.findall(r"(?:^|\s)hindstat ([a-z].*?)(?= -- | \| | <<|$)",
                       command.replace("\\\n", " "), re.MULTILINE)]


def names_in(cell):
    """The names that a table's cell has in backticks."""
    return re.findall(r"[\w.]*\w", " ".join(re.findall(r"`([^`]+)`", cell)))


def headings_in(output):
    """The column names of each table in a command's output."""
    return [line.split() for line in re.findall(r"(?:\A|:\n)((?: *[a-z][\w.]*(?:  |$))+)$", output,
                                                re.MULTILINE)]
