"""The Python module, in one process."""

import json
import shutil
import signal
import struct

from host import ESTATE
from pages import PAGES
from pythons import NEEDS_MODULE, NEEDS_PLAIN_BUILD, PythonCase
from support import BUILD, SOURCE, pick


@NEEDS_MODULE
@NEEDS_PLAIN_BUILD
class Module(PythonCase):
    def calls(self):
        return self.sql("SELECT name, outcome, sum(calls) FROM ops GROUP BY 1, 2")

    def spans(self):
        rows = self.report("sql", "SELECT name, id, depth FROM trace_events ORDER BY ts_ns")
        return pick(rows, "name", "id", "depth")

    def test_it_records_through_the_library_of_a_later_release(self):
        self.packages = shutil.copytree(self.packages, self.folder / "packages")
        library = self.packages / "hindstat" / "libhindstat.so.1"
        ours, later = (struct.pack("III", 9, 4, version) + b"hindstat" for version in (1, 99))
        self.assertIn(ours, library.read_bytes())
        library.write_bytes(library.read_bytes().replace(ours, later))
        self.script("import hindstat; hindstat.start(); hindstat.Counter('sent').add(5)")
        self.assertEqual(self.total("sent"), 5)

    def test_series_store_what_was_recorded(self):
        self.script(r"""
            import hindstat, threading
            sent = hindstat.Counter("sent", {"peer": "a,b=c\\", "名": 7}, unit="bytes", help="out")
            sent.add(1000)  # The recorder is off.
            assert hindstat.start(labels={"release": "2.4"}) and not hindstat.start()
            threads = [threading.Thread(target=lambda: [sent.add() for _ in range(1000)])
                       for _ in range(4)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            sent.add(2**40)
            assert sent.value == 4000 + 2**40
            kept = hindstat.Counter("kept")
            kept.observe(7), kept.observe(10)
            depth = hindstat.Gauge("depth", "queue=in")
            depth.set(5), depth.add(-7.5), depth.add(3)
            op = hindstat.Op("op")
            op.record(100), op.record(300, hindstat.FAIL, id=2**64 - 1), op.count(hindstat.FULL)
            hindstat.trigger("a reason")
            hindstat.reset()
            assert sent.value == 0
            """)
        self.assertEqual((self.total("sent"), self.total("kept")), (4000 + 2**40, 10))
        labels = self.value("SELECT labels FROM counters WHERE name = 'sent'")
        self.assertEqual(json.loads(labels), {"peer": "a,b=c\\", "名": "7"})
        self.assertEqual(pick(self.report("series", "sent"), "unit", "help"), [("bytes", "out")])
        self.assertEqual(self.sql("SELECT last, min, max FROM gauges WHERE name = 'depth'")[0],
                         (0.5, -2.5, 5))
        self.assertEqual(self.sql("SELECT outcome, calls, total_ns FROM ops ORDER BY 1"),
                         [("fail", 1, 300), ("full", 1, None), ("ok", 1, 100)])
        self.assertEqual(pick(self.report("slowest"), "id"), [(str(2**64 - 1),), ("",)])
        self.assertIn("a reason", self.hindstat("incidents").stdout)
        self.assertEqual(self.sql("SELECT labels, state, exit_status FROM runs"),
                         [('{"release":"2.4"}', "exited", 0)])

    def test_bad_arguments_raise_and_bad_names_only_warn(self):
        self.script(r"""
            import hindstat, unittest
            check = unittest.TestCase()
            with check.assertRaisesRegex(hindstat.Error, "not running"):
                hindstat.flush()
            with check.assertRaisesRegex(hindstat.Error, "sometimes"):
                hindstat.start(trace="sometimes")
            check.assertRaises(ValueError, hindstat.start, period=0)
            hindstat.start()
            counter, op = hindstat.Counter("counter"), hindstat.Op("op")
            for call in (counter.add, counter.observe, op.record, op.span):
                check.assertRaises(TypeError, call, 1.5)
                check.assertRaisesRegex(ValueError, "from 0", call, -1)
                check.assertRaisesRegex(ValueError, "from 0", call, 2**64)
            for call in (hindstat.Gauge("gauge").set, hindstat.Counter, hindstat.Span, op):
                check.assertRaises(TypeError, call, None)
            with op.span() as span:
                check.assertRaises(RuntimeError, span.__enter__)
            with check.assertWarnsRegex(RuntimeWarning, "pid") as caught:
                hindstat.Counter("refused", {"pid": 1}).add(3)
            check.assertEqual(caught.filename, __file__)
            hindstat.Counter("odd\0\udcff").add(4)
            """)
        self.assertEqual([self.total(name) for name in
                          ("counter", "hindstat.overflow", r"odd\x00\udcff")], [None, 3, 4])
        self.assertEqual(self.calls(), [("op", "ok", 1)])

    def test_an_exception_goes_on_and_sets_the_outcome(self):
        self.script("""
            import asyncio, hindstat, multiprocessing
            hindstat.start()
            for name, outcome, error in [
                ("a", 0, KeyError()), ("b", 0, TimeoutError()), ("c", 0, asyncio.TimeoutError()),
                ("d", 0, multiprocessing.TimeoutError()), ("e", 0, SystemExit(0)),
                ("f", 0, SystemExit(1)), ("g", 0, StopIteration()), ("h", hindstat.FULL, OSError()),
            ]:
                try:
                    with hindstat.Op(name).span() as span:
                        span.outcome = outcome
                        raise error
                except BaseException as caught:
                    assert caught is error
                else:
                    raise AssertionError(name)
            """)
        self.assertEqual([outcome for _, outcome, _ in self.calls()],
                         "fail timeout timeout timeout ok fail ok full".split())

    def test_a_decorated_function_keeps_its_kind_and_is_timed_to_its_end(self):
        self.script("""
            import asyncio, hindstat, inspect
            hindstat.start()
            mark = hindstat.Op("mark")

            class Thing:
                @hindstat.Op("plain")
                def plain(self, a, *, b):
                    "Adds."
                    with mark.span(1):
                        return a + b

                @hindstat.Op("static")
                @staticmethod
                def static(a):
                    return 1 / a

            @hindstat.Op("generator")
            def generator():
                return (yield 1)

            @hindstat.Op("coroutine")
            async def coroutine():
                await asyncio.sleep(0.02)
                return 7

            @hindstat.Op("stream")
            async def stream(log):
                try:
                    log.append((yield 1))
                    yield 2
                except KeyError:
                    yield 3
                finally:
                    log.append("closed")

            async def main():
                assert await coroutine() == 7
                log = []
                assert [item async for item in stream(log)] == [1, 2]
                items = stream(log)
                assert [await items.asend(None), await items.asend("sent"),
                        await items.athrow(KeyError())] == [1, 2, 3]
                await items.aclose()
                assert log == [None, "closed", "sent", "closed"]

            assert Thing().plain(1, b=2) == 3 and Thing.plain.__doc__ == "Adds."
            assert Thing().static(2) == 0.5
            assert inspect.iscoroutinefunction(coroutine) and inspect.isasyncgenfunction(stream)
            items = generator()
            next(items)
            try:
                items.throw(KeyError())
            except KeyError:
                asyncio.run(main())
            """)
        self.assertEqual(self.calls(), [("coroutine", "ok", 1), ("generator", "fail", 1),
                                        ("mark", "ok", 1), ("plain", "ok", 1), ("static", "ok", 1),
                                        ("stream", "ok", 2)])
        self.assertEqual(self.spans()[:2], [("plain", "", "0"), ("mark", "1", "1")])
        slept = self.value("SELECT min_ns FROM ops WHERE name = 'coroutine'")
        self.assertGreater(slept, 15_000_000)

    def test_spans_of_tasks_overlap_and_keep_their_ids(self):
        self.script("""
            import asyncio, hindstat
            hindstat.start()

            async def first():
                with hindstat.Op("first").span(1):
                    await asyncio.sleep(0)

            async def second():
                async with hindstat.Op("second").span(id=2) as span:
                    await asyncio.sleep(0)
                    span.outcome = hindstat.EMPTY

            async def cancelled():
                async with hindstat.Op("cancelled").span():
                    await asyncio.Event().wait()

            async def main():
                tasks = [asyncio.ensure_future(task()) for task in (first, second, cancelled)]
                await asyncio.gather(*tasks[:2])
            asyncio.run(main())
            """)
        self.assertEqual(self.spans(), [("first", "1", ""), ("second", "2", ""),
                                        ("cancelled", "", "")])
        self.assertEqual(self.calls(), [("cancelled", "fail", 1), ("first", "ok", 1),
                                        ("second", "empty", 1)])

    def test_a_kill_loses_no_count_and_shows_the_open_span(self):
        self.script("""
            import hindstat, os
            hindstat.start()
            hindstat.Counter("before").add(9)
            with hindstat.Op("dying").span(id=41):
                os.kill(os.getpid(), 9)
            """, status=-signal.SIGKILL)
        self.assertRegex(self.hindstat("postmortem").stdout, r"dying.*41")
        self.assertEqual(self.total("before"), 9)

    def test_calls_leak_no_reference_and_no_series(self):
        self.script("""
            import hindstat, sys
            op, number = hindstat.Op("op"), 2**40

            def work():
                for i in range(1000):
                    op.record(number, id=number)
                    try:
                        with op.span(number):
                            raise KeyError(number)
                    except KeyError:
                        hindstat.Gauge("gauge", {"i": i}).set(number)
                return sys.getallocatedblocks(), *map(sys.getrefcount, (op, number, None))
            work()
            before, after = work(), work()
            assert all(abs(a - b) < 100 for a, b in zip(before, after)), (before, after)
            hindstat.start()
            """)
        self.assertNotIn("gauge", [row["name"] for row in self.report("series")])

    def test_c_code_shares_the_run_whichever_loads_or_starts_first(self):
        self.assert_one_run_with_c("load,c,python", "0 False")
        self.assert_one_run_with_c("python,load,c", f"True {ESTATE}")

    def test_a_static_copy_that_exports_nothing_is_found(self):
        libraries = self.run_program("pkg-config", "--libs", "sqlite3", "yaml-0.1", "libzstd",
                                     "libelf").stdout.split()
        self.run_program("cc", "-shared", "-fPIC", "-s", "-o", "static.so", f"-I{SOURCE}/include",
                         SOURCE / "tests/system/modules/counting.c", BUILD / "lib/libhindstat.a",
                         "-Wl,--exclude-libs,ALL,--gc-sections", *libraries, "-lm")
        self.assert_one_run_with_c("load,python", "True", "./static.so", shared_copies=0)

    def test_a_missing_library_is_named(self):
        self.packages = self.folder / "site"
        shutil.copytree(BUILD / "python", self.packages, ignore=shutil.ignore_patterns("lib*"))
        answer = self.script("""
            import hindstat
            try:
                hindstat.Counter("counter")
            except hindstat.Error as error:
                print(error)
            """)
        if not answer:
            self.skipTest("this machine has the library installed")
        self.assertIn("libhindstat.so.1: cannot open", answer)

    def test_the_example_in_the_manual_works(self):
        self.script(PAGES["python.md"].example("python"))
        self.assertEqual(self.total("llm.tokens"), 1280)
        self.assertEqual(self.calls(), [("cache.lookup", "empty", 5), ("cache.lookup", "ok", 5),
                                        ("llm.request", "ok", 10)])
