"""The flame graph, as XML and in a browser."""

import re
import xml.etree.ElementTree as xml

from browser import Browser
from profiles import ProfileCase

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = "</title></svg><script>document.title='run'</script>]]>&amp,\"'"
STACKS = f"main;parse;lex 30\nmain;parse 10\nmain;send;parse;parse 20\nmain;{MARKUP} 40\n"

# The name, left and width of each frame that is shown, in percent of the first one's width.
SHOWN = """(() => {
    const all = [...document.querySelectorAll('.frames g')].filter(g => g.getClientRects().length);
    const place = g => g.querySelector('rect').getBoundingClientRect(), whole = place(all[0]);
    return all.map(g => [g.firstChild.textContent.split('\\n')[0],
                         Math.round((place(g).left - whole.left) / whole.width * 100),
                         Math.round(place(g).width / whole.width * 100)].join(' '));
})()"""


class FlameGraph(ProfileCase):
    def draw(self, *options):
        self.hindstat("export", "-o", "flame.svg", *options)
        return self.folder / "flame.svg"

    def frames(self, *options):
        """Each as its tip, and its rectangle's attributes."""
        return [(group[0].text, group[1].attrib)
                for group in xml.parse(self.draw(*options)).iter(SVG + "g")
                if group[0].tag == SVG + "title"]

    def test_widths_are_shares_and_a_frame_lies_below_its_caller(self):
        self.bring(STACKS)
        found = [(tip.split("\n")[0], float(rect["x"][:-1]), float(rect["width"][:-1]),
                  int(rect["y"]) // 18)
                 for tip, rect in self.frames()]
        self.assertEqual(found, [
            ("all", 0, 100, 0), ("main", 0, 100, 1), (MARKUP, 0, 40, 2), ("parse", 40, 40, 2),
            ("lex", 40, 30, 3), ("send", 80, 20, 2), ("parse", 80, 20, 3), ("parse", 80, 20, 4)])
        self.assertEqual(self.frames()[3][0], "parse\n40.00% (40), self 10.00% (10)")

    def test_any_text_makes_sound_xml_that_needs_nothing_else(self):
        self.bring("\x01\x1b;\ufffe\uffff;函数\u202e 1\n", "--label", "v=<b>")
        tips = [tip.split("\n")[0] for tip, _ in self.frames("--base", "v=<b>", "--new", "v=<*")]
        self.assertEqual(tips, ["all", "\\x01\\x1b", "\\ufffe\\uffff", "函数\\u202e"])
        self.assertEqual(set(re.findall(r"href|src=|url\(|https?://[^/]*",
                                        self.draw().read_text())),
                         {"http://www.w3.org"})

    def test_a_comparison_shows_what_came_in_red_and_what_went_in_blue(self):
        self.bring("went 1\nsame 1\n", "--label", "v=1")
        self.bring("came 50\nsame 50\n", "--label", "v=2")
        frames = self.frames("--base", "v=1", "--new", "v=2")[1:]
        self.assertEqual([(tip, rect["width"]) for tip, rect in frames], [
            ("came\nbase 0.00% (0), new 50.00% (50)", "25%"),
            ("same\nbase 50.00% (1), new 50.00% (50)", "50%"),
            ("went\nbase 50.00% (1), new 0.00% (0)", "25%")])
        came, same, went = ([int(n) for n in re.findall(r"\d+", rect["fill"])]
                            for _, rect in frames)
        self.assertEqual((came[0] < 20, 200 < went[0] < 250), (True, True), "their hues")
        self.assertEqual((came[1] > 50, same[1], went[1] > 50), (True, 0, True), "saturations")

    def test_past_its_limit_the_narrowest_frames_are_left_out_and_it_says_so(self):
        self.cap(mib=512, seconds=20)
        self.bring("".join(f"main;f{i} 1\n" for i in range(20000)) + "main;wide 20000\n")
        self.assertEqual([(tip.split()[0], rect["x"]) for tip, rect in self.frames()][2:],
                         [("wide", "50.000000%")])
        self.assertIn("20000 frames of 0.0025% or less are left out", self.draw().read_text())

    def use(self, browser):
        whole = browser.value(SHOWN)
        self.assertEqual(whole[2:4], [f"{MARKUP} 0 40", "parse 40 40"])
        browser.click(*browser.value("(r => [r.x + 9, r.y + 9])(document.querySelectorAll("
                                     "'.frames rect')[3].getBoundingClientRect())"))
        self.assertEqual(browser.value(SHOWN)[:4],
                         ["all 0 100", "main 0 100", "parse 0 100", "lex 0 75"])
        self.assertRegex(browser.value("document.querySelector('.status').textContent"),
                         "^parse +40.00%")

        browser.value("document.querySelector('input').focus()")
        for typed, said in (("PARSE", "60.00% match"), ("^le.$|send", "50.00% match"),
                            ("]]>&", "40.00% match"), ("(", "No match")):
            browser.value("document.querySelector('input').select()")
            browser.type(typed)
            self.assertEqual(browser.value("document.querySelector('output').textContent"), said)
        browser.press("Escape")
        self.assertEqual(browser.value(SHOWN), whole)
        self.assertEqual((browser.value("document.title"), browser.errors), ("", []))

    def test_search_and_zoom_work_in_its_own_file_and_in_a_page(self):
        self.bring(STACKS)
        picture = self.draw()
        browser = Browser(self)
        browser.open(picture)
        self.use(browser)
        browser.press("/")
        self.assertEqual(browser.value("document.activeElement.localName"), "input")

        page = self.folder / "page.html"
        page.write_text("<!doctype html><meta charset=utf-8>" + picture.read_text("utf-8") * 2,
                        "utf-8")
        browser.open(page)
        self.assertEqual(browser.value("document.querySelectorAll('input').length"), 2)
        self.use(browser)
