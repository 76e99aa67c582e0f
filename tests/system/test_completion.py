"""The completer, and its scripts in real bash and zsh."""

import re
import shutil
import unittest

from support import HINDSTAT, SANITIZER, SOURCE
from terminal import ODD_NAME, StoreCase, Terminal

SCRIPTS = SOURCE / "query" / "shell"


class Candidates(StoreCase):
    def candidates(self, line):
        done = self.hindstat("--complete", "hindstat " + line)
        self.assertEqual(done.stderr, "")
        return {line.split("\t")[0] for line in done.stdout.splitlines()[1:]}

    def test_names_come_from_the_store_and_fit_the_command(self):
        for line, expected in (
                ("latency ", {"kv.get", ODD_NAME}),
                ("deltas kv", {"kv.bytes"}),
                ("series kv.", {"kv.get", "kv.bytes"}),
                ("latency --where node!=", {"node!=alpha", "node!=beta"}),
                ("latency --where outcome=f", {"outcome=fail", "outcome=full"}),
                ("latency --where family=k", {"family=kv"}),
                ("latency --by p", {"pid", "period", "peer"}),
                ("spans --where tr", {"track="}),
                ("spans --where type=in", {"type=instant"}),
                ("runs --where state=d", {"state=died"}),
                ("diff --base node=beta,release=", {"node=beta,release=2.4.1"}),
                ("failures --by node --sort -n", {"-name", "-node"}),
                ("export --format fl", {"flamegraph"}),
                ("latency --tz Europe/Berl", {"Europe/Berlin"}),
                ("help post", {"postmortem"}),
                ("latency -d missing.db kv", set()),
                ("run -- ls --", set())):
            self.assertEqual(self.candidates(line), expected, line)

    @unittest.skipIf(SANITIZER, "it starts many programs, and runs no other code")
    def test_every_command_and_option_of_the_help_is_offered(self):
        commands = set(re.findall(r"^  (\w+) ", self.hindstat("help").stdout, re.M))
        self.assertEqual(self.candidates(""), commands | {"help", "version"})
        for command in commands:
            text = self.hindstat("help", command).stdout.split("Options:")[1]
            self.assertEqual(self.candidates(f"{command} -"),
                             set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)))

    @unittest.skipIf(SANITIZER, "it starts many programs, and runs no other code")
    def test_the_values_that_are_offered_are_accepted(self):
        for line in ("trend --stat", "diff --base node=alpha --new node=beta --stat",
                     "latency --since", "latency --every", "latency --time-unit",
                     "latency --delimiter", "latency --sort", "latency -p", "switch --kinds"):
            values = self.candidates(line + " ")
            self.assertTrue(values, line)
            for value in values:
                done = self.hindstat(*line.split(), value, status=None)
                self.assertIn(done.returncode, (0, 3), done.stderr)


class InAShell:
    """A function stands in for the program when the line is run, and shows what it was given."""

    def test_tab_gives_the_program_the_right_words(self):
        (self.folder / "my stores").mkdir()
        self.hindstat("export", "--where", "node=beta", "-o", "my stores/b.db")
        (self.folder / "rc").write_text(self.setup + f"""
            hindstat() {{
                if [[ $1 == --complete ]]; then "{HINDSTAT}" "$@"; else printf '<%s>' "$@"; fi
            }}
            PS1=$'\\nready> '
            """)
        terminal = Terminal(self, *self.command)
        terminal.type(". ./rc\n")
        terminal.expect("ready> ")
        for keys, words in (
                ("lat\tkv.\t--wh\tpe\tg\t", ["latency", "kv.get", "--where", "peer=gpu:42"]),
                ("latency --where=peer=gpu:\tx", ["latency", "--where=peer=gpu:42", "x"]),
                ("runs --by node,rel\t", ["runs", "--by", "node,release"]),
                ("runs -d my\t\t--where node=\t",
                 ["runs", "-d", "my stores/b.db", "--where", "node=beta"]),
                ("runs --db=my\t\t", ["runs", "--db=my stores/b.db"]),
                ("latency 缓\tx", ["latency", ODD_NAME, "x"]),
                ("latency 缓存\\ i\tx", ["latency", ODD_NAME, "x"]),
                ("latency '缓存 \tx", ["latency", ODD_NAME, "x"]),
                ('latency "kv.\tx', ["latency", "kv.get", "x"])):
            terminal.wait_for_editor()
            terminal.type(f"hindstat {keys}\n")
            self.assertIn("".join(f"<{word}>" for word in words), terminal.expect("\nready> "))


@unittest.skipUnless(shutil.which("bash"), "bash is not installed")
class Bash(InAShell, StoreCase):
    command = ("bash", "--norc", "-i")
    setup = f". '{SCRIPTS}/hindstat.bash'"


@unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
class Zsh(InAShell, StoreCase):
    command = ("zsh", "-f", "-i")
    setup = f"""
        mkdir functions; cp '{SCRIPTS}/hindstat.zsh' functions/_hindstat
        fpath=($PWD/functions $fpath); autoload -U compinit; compinit -u -D
        """
