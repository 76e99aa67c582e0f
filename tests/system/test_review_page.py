"""The page of `report`, as text and in a browser."""

import html.parser
import math
import re

import test_review
from browser import Browser
from hlogs import MS, T0, spans, steady
from support import SANITIZER

MARKUP = "</td></title></svg><img src=x onerror=document.title='run'>`&amp\"'函数"


class Elements(html.parser.HTMLParser):
    """Each as its tag, its attributes and the text that follows its opening."""

    def __init__(self, text):
        super().__init__()
        self.all = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.all.append((tag, dict(attrs), []))

    def handle_data(self, data):
        if self.all:
            self.all[-1][2].append(data)

    def of(self, look):
        return [(attributes, "".join(texts).strip()) for _, attributes, texts in self.all
                if attributes.get("class") == look]


class PageCase(test_review.TwoWeeks):
    def page(self, *options):
        self.hindstat("report", "-o", "page.html", *options)
        return Elements((self.folder / "page.html").read_text())

    def add_stacks(self, text, day=10):
        sample = f"app 1 {T0 + day * 86400}.0: 1 cpu-clock: \n\t1 {text}+0x1 (/bin/app)\n\n"
        self.add_text(sample, "--node", "n0")


def duration_at(page, place, coordinate="y"):
    """By the first and the last label of the first scale."""
    units = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
    ticks = [(float(at[coordinate]), math.log(float(text.split()[0]) * units[text.split()[1]]))
             for at, text in page.of("scale" if coordinate == "y" else "tick")]
    (low_place, low), (high_place, high) = ticks[0], ticks[-1]
    return math.exp(low + (high - low) * (place - low_place) / (high_place - low_place))


class Drawings(PageCase):
    def figures(self, *options):
        self.page(*options)
        return [Elements(text) for text in
                re.findall(r"<figure.*?</figure>", (self.folder / "page.html").read_text(), re.S)]

    def assert_near(self, found, wanted_ms, factor=1.03):
        self.assertEqual(len(found), len(wanted_ms))
        for ns, ms in zip(found, wanted_ms):
            self.assertTrue(1 / factor < ns / (ms * MS) < factor, f"{found} for {wanted_ms}")

    def test_lines_and_cells_lie_at_their_durations_and_a_gap_stays_empty(self):
        self.add_run({"serve": [steady(1), steady(1), None, steady(30), steady(30)]})
        course, heat, tail = self.figures()
        for look, wanted in (("line p50", [1, 1, 30, 30]), ("line p99", [2, 2, 60, 60])):
            points = re.findall(r"([ML])[\d.]+ ([\d.]+)", course.of(look)[0][0]["d"])
            self.assertEqual("".join(step for step, _ in points), "MLML")
            self.assert_near([duration_at(course, float(y)) for _, y in points], wanted)
        cells = sorted((float(left), -(float(top) + float(bottom)) / 2, shade)
                       for shade in range(8) for path, _ in heat.of(f"heat h{shade}")
                       for left, top, bottom in re.findall(r"M(\S+) (\S+?)H[\d.]+V([\d.]+)H",
                                                           path["d"].replace("z", "z ")))
        self.assert_near([duration_at(heat, -y) for _, y, _ in cells],
                         [1, 2, 1, 2, 30, 60, 30, 60], 1.1)
        self.assertEqual([shade for *_, shade in cells], [7, 6] * 4)
        ys = re.findall(r" ([\d.]+)", tail.of("line now")[0][0]["d"])
        self.assert_near([duration_at(tail, float(y)) for y in (ys[0], ys[-1])], [1, 60])

    def test_periods_that_are_longer_than_the_buckets_leave_no_gaps(self):
        self.add_run({"serve": [steady(1), steady(1), None, steady(1)]})
        course = self.figures("--every", "2s")[0]
        self.assertEqual(re.findall("[ML]", course.of("line p50")[0][0]["d"]), list("MLM"))

    def test_a_trace_of_one_period_has_a_heat_map_of_its_ops(self):
        self.add_trace(spans("short", 0, [1] * 20) + spans("long", 0, [100] * 20) +
                       spans("once", 0, [9000]))
        heat, *tails = self.figures()
        self.assertEqual(len(tails), 2)
        cells = re.findall(r"M([\d.]+) [\d.]+H([\d.]+)", heat.of("heat h7")[0][0]["d"])
        self.assert_near([duration_at(heat, (float(a) + float(b)) / 2, "x") for a, b in cells],
                         [100, 1], 1.1)

    def test_the_shortest_and_the_longest_durations_are_drawn(self):
        self.add_run({"wide": [{0: 10, 2**62: 10}] * 3, "zero": [{0: 20}] * 3})
        figures = self.figures()
        self.assertEqual(len(figures), 6)
        for figure in figures:
            self.assertTrue(figure.of("scale"))
            self.assertNotRegex(str([at for _, at, _ in figure.all]), r"nan|inf|[ MHV]-\d")
        self.assertTrue(figures[1].of("heat h7") and figures[4].of("heat h7"))

    def test_with_no_previous_window_nothing_claims_to_be_fine(self):
        self.add_run({"serve": [steady(1)]})
        page = self.page()
        self.assertEqual([at["href"] for at, _ in page.of("tile unknown")],
                         ["#regressions", "#stragglers", "#deaths", "#incidents"])
        self.assertNotIn("change", [text for _, text in page.of("n")])

    def test_a_table_past_the_limit_says_so(self):
        self.cap(mib=512, seconds=20)
        self.add_trace([span for i in range(10001) for span in spans(f"k{i}", 0, [1])])
        page = self.page()
        self.assertEqual(sum(tag == "tr" for tag, _, _ in page.all), 1 + 10000 + 2)
        self.assertIn("first 10000 of 10001 rows", str(page.of("warning")))


class InBrowser(PageCase):
    def setUp(self):
        super().setUp()
        if SANITIZER:
            self.skipTest("the sanitizer does not reach the browser")

    def texts(self, selector):
        return self.browser.value(f"[...document.querySelectorAll({selector!r})]"
                                  ".filter(e => e.getClientRects().length).map(e => e.textContent)")

    def click(self, selector):
        self.browser.click(*self.browser.value(
            f"(e => (e.scrollIntoView({{block: 'center'}}), e = e.getBoundingClientRect(),"
            f" [e.x + 4, e.y + 4]))(document.querySelector({selector!r}))"))

    def test_a_reader_can_use_it(self):
        self.browser = Browser(self)
        self.add_weeks()
        long_name = "kernel<" + "float, " * 700 + ">"
        self.add_trace([span for i in range(1, 21) for span in spans(f"k{i}", 0, [i * 0.3] * 10)] +
                       spans(MARKUP, 0, [9000] * 10) + spans(long_name, 0, [8000] * 10),
                       MARKUP, T0 + 10 * 86400, release=MARKUP)
        self.add_stacks("hot_function")
        page = self.page("--title", MARKUP, "--where", f"v!={MARKUP}")
        self.browser.open(self.folder / "page.html")
        self.check_it_stands_alone(page)
        self.check_summary()
        self.check_tables(long_name)
        self.check_looks()
        self.assertEqual(self.browser.errors, [])

    def check_it_stands_alone(self, page):
        self.assertEqual([at for _, at, _ in page.all
                          if "src" in at or not at.get("href", "#").startswith("#")], [])
        self.assertEqual(self.browser.value("performance.getEntriesByType('resource').length"), 0)
        self.assertTrue(self.browser.value("document.title").startswith(MARKUP + ", Sun 8 Mar"))
        for selector in ("h1", "#latency td", "#coverage td", "article h3"):
            self.assertIn(MARKUP, self.texts(selector))

    def check_summary(self):
        self.assertEqual(self.texts(".tile.bad b"), ["1", "2"])  # The trace's node falls silent.
        self.assertEqual(self.texts("article h3")[:2], ["serve", MARKUP])
        self.assertEqual(len(self.texts("#latency .regressed")), 2)
        self.assertIn("hot_function", self.texts(".hst-flame.ready .frames text"))

    def check_tables(self, long_name):
        names = "#latency td:first-child"
        self.assertEqual(self.texts("#latency output"), ["15 of 27 rows"])
        self.assertEqual(len(self.texts(names)), 15)
        height = "document.querySelector('#latency tr:nth-child(2) .long').clientHeight"
        self.assertEqual(self.texts(names)[1], long_name)
        self.assertLess(self.browser.value(height), 50)
        self.click("#latency tr:nth-child(2) .long")
        self.assertGreater(self.browser.value(height), 500)
        self.click("#latency .tools button")
        self.assertEqual(len(self.texts(names)), 27)
        self.click("#latency th:last-child button")  # 9 s is more than 40 ms, and than 900 us.
        self.assertEqual(self.texts(names)[:3], [MARKUP, long_name, "serve"])
        self.click("#latency th:last-child button")
        self.assertEqual(self.texts(names)[:3] + self.texts(names)[-2:],
                         ["k1", "k2", "k3", MARKUP, "gone"])
        self.click("#latency th:first-child button")
        self.click("#latency input")
        self.browser.type("K2")
        self.assertEqual(self.texts(names), ["k2", "k20"])
        self.browser.open(self.folder / "page.html")

    def check_looks(self):
        def brightness(element, what):
            colour = self.browser.value(
                f"getComputedStyle(document.querySelector('{element}')).{what}")
            return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

        for media, scheme, width, is_dark in (("screen", "light", 1200, False),
                                              ("screen", "dark", 380, True),
                                              ("print", "dark", 700, False)):
            self.browser.call("Emulation.setEmulatedMedia", media=media,
                              features=[{"name": "prefers-color-scheme", "value": scheme}])
            self.browser.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                              deviceScaleFactor=1, mobile=False)
            self.assertEqual([brightness("body", "backgroundColor") < 60,
                              brightness(".hst-flame .paper", "fill") < 60,
                              brightness("td", "color") > 200], [is_dark] * 3)
            self.assertLessEqual(self.browser.value("document.documentElement.scrollWidth"), width)
            self.assertEqual(bool(self.texts("nav a")), media == "screen")
