"""The man pages, as `man` shows them."""

import re
import shutil
import unittest

from support import BUILD, SANITIZER, SOURCE, Case

PAGES = BUILD / "man"


@unittest.skipIf(SANITIZER, "the pages are the same in every build")
@unittest.skipUnless(shutil.which("man") and shutil.which("groff"), "man is not installed")
class Manual(Case):
    def man(self, *words):
        done = self.run_program("man", "--warnings=w", "-M", PAGES, *words,
                                env={"MANWIDTH": "80"})
        self.assertEqual(done.stderr, "")
        return done.stdout

    def assert_has(self, page, words):
        self.assertTrue(words)
        shown = set(re.findall(r"[\w.-]*\w", page))
        self.assertEqual(set(words) - shown, set())

    def test_every_command_has_a_page_with_its_options_columns_and_examples(self):
        commands = re.findall(r"^  (\w+) ", self.hindstat("help").stdout, re.M)
        self.assert_has(self.man("1", "hindstat"), commands)
        # One run of groff for all of them: one of man for each would take seconds.
        done = self.run_program("groff", "-ww", "-mandoc", "-Tutf8", "-P-cbou", "-rLL=200n",
                                *(PAGES / "man1" / f"hindstat-{name}.1" for name in commands))
        self.assertEqual(done.stderr, "")
        pages = done.stdout.split("\nNAME\n")[1:]
        self.assertEqual(len(pages), len(commands))
        for command, page in zip(commands, pages):
            for line in self.hindstat("help", command).stdout.splitlines()[1:]:
                if not line.endswith(":"):
                    self.assertIn("".join(line.split()), "".join(page.split()), command)

    def test_every_public_function_and_macro_is_in_its_headers_page(self):
        for header in (SOURCE / "include" / "hindstat").glob("*.h"):
            name = "libhindstat" + ("" if header.stem == "hindstat" else f"-{header.stem}")
            text = header.read_text()
            functions = [function for function in re.findall(
                r"^ *(?:HST_API|static inline) [^(\n]*\b(hst_\w+)\(", text, re.M)
                if "private" not in function]
            macros = [macro for macro in re.findall(r"^#define (HST_\w+)", text, re.M)
                      if not re.search("PRIVATE|API|OR_DISABLED", macro)]
            page = self.man("3", name)
            self.assert_has(page, functions + macros)
            self.assertEqual(self.man("3", functions[-1]), page)
            for function in functions:
                self.assertEqual((PAGES / "man3" / f"{function}.3").read_text(),
                                 f".so man3/{name}.3\n")

    def test_every_setting_is_in_its_page_and_the_example_is_a_right_file(self):
        page = self.man("5", "hindstat.yaml")
        self.assert_has(page, [row[column] for row in self.report("config")
                               for column in ("key", "variable")])
        example = page.split("\nEXAMPLE\n")[1].split("\nSEE ALSO")[0]
        (self.folder / "h.yaml").write_text(example)
        self.assertIn("cpu-clock@99", self.hindstat("config", "h.yaml").stdout)
