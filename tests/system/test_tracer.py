"""<hindstat/trace.h>: what it stores and refuses, and how a trace ends."""

import fcntl
import json
import re
import shutil
import signal
import time
import unittest
from pathlib import Path

from host import EINVAL, EIO, ESTATE
from support import BUILD, SANITIZER, SOURCE, pick, wait_until
from tracing import GHZ, HIT, NO_TASK, PUSH, SIZE, ZERO_NS, TracerCase

BATCH = 131_072  # The most events that wait in memory.


class Events(TracerCase):
    def test_a_trace_is_a_run_of_its_own_with_named_and_ordered_tracks(self):
        host = self.recording_host(HINDSTAT_LABELS="release=2")
        tracer = host.tracer("toy", 1000, 0, ZERO_NS, "design=wide")
        core = host.add_process(tracer, "core é", -3)
        host.track_span(host.add_track(core, "mte", "dma", 7), "load", 2, 5, 0,
                        "hint", 'a, "b" = \\', "color", "good")
        host.must(host.tracer_close(tracer))
        self.assertEqual(self.events("process, track, class, ts_ns - ZERO, duration_ns, id"),
                         [("core é", "mte", "dma", 2_000_000, 3_000_000, 0)])
        self.assertEqual(self.events("args ->> 'hint', args ->> 'color'"),
                         [('a, "b" = \\', "good")])
        self.assertEqual(self.sql("SELECT p.sort_order, t.sort_order"
                                  " FROM virtual_processes p, virtual_tracks t"), [(-3, 7)])
        (labels, state), = self.sql("SELECT labels, state FROM runs WHERE program = 'toy'")
        self.assertEqual((json.loads(labels), state),
                         ({"design": "wide", "release": "2", "ticks_per_second": "1000"}, "exited"))
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 2)
        self.assertEqual(self.claims(), [])

    def test_ticks_become_nanoseconds_with_no_drift(self):
        host = self.host()
        cases = ((1_800_000_000, 2**61 + 12345), (10**12, 2**64 - 2), (3, 10**9 + 1), (1, 0))
        for frequency, tick in cases:
            tracer, track = self.open_tracer(host, frequency)
            host.must(host.track_instant(track, "then", tick))
            host.must(host.tracer_close(tracer))
        self.assertCountEqual(self.events("ts_ns - ZERO"),
                              [(tick * GHZ // frequency,) for frequency, tick in cases])

    def test_by_default_tick_0_is_now_on_the_edge_of_a_period(self):
        before = time.time_ns()
        self.assertTrue(self.host().tracer("sim", GHZ, 0, 0))
        start = self.value("SELECT start_ns FROM runs")
        self.assertEqual(start % (10 * GHZ), 0)
        self.assertTrue(before - 10 * GHZ < start <= time.time_ns())

    def test_spans_count_where_they_end_in_whatever_order_they_come(self):
        host = self.host()
        tracer, track = self.open_tracer(host, period_ns=100)
        for start, end in ((0, 950), (120, 130), (10, 20), (90, 110)):
            host.track_span(track, "s", start, end, NO_TASK)
        host.must(host.tracer_close(tracer))
        self.assertEqual(self.sql("SELECT start_ns - ?, count FROM ops ORDER BY 1", ZERO_NS),
                         [(0, 1), (100, 2), (900, 1)])

    def test_an_event_that_comes_after_its_period_is_kept_and_counted(self):
        host = self.host()
        tracer, track = self.open_tracer(host, period_ns=100)
        host.track_span(track, "s", 500, 510, NO_TASK)
        host.tracer_flush(tracer)
        host.track_span(track, "s", 10, 30, NO_TASK)
        host.must(host.tracer_close(tracer))
        self.assertEqual(self.events(), [("span", "s", 10, 20), ("span", "s", 500, 10)])
        self.assertEqual((self.calls("s"), self.total("hindstat.late_events")), (2, 1))

    def test_a_bad_call_is_refused_with_its_cause_and_counted(self):
        self.cap(mib=512, seconds=20)
        host = self.host()
        tracer, track = self.open_tracer(host)
        self.assertEqual(host.track_end(track, 5), ESTATE)
        self.assertIn("has no begin", host.error())
        early = host.track_span(track, "early", 1, 2, NO_TASK)
        late = host.track_begin(track, "late", 50, 8)
        refused = (
            ("before the track's last", "track_end", track, 49),
            ("before the track's last", "track_begin", track, "x", 49, NO_TASK),
            ("before its start", "track_span", track, "x", 9, 8, NO_TASK),
            ("needs a name", "track_instant", track, None, 1),
            ("longer than the limit", "track_instant", track, "x" * 16385, 1),
            ("past the last", "track_instant", track, "x", 2**62),
            ("'hint' has no value", "track_instant", track, "x", 1, "hint"),
            ("2^53", "track_count", track, "x", 1, PUSH, 2**53 + 1),
            ("hst_count_event", "track_count", track, "x", 1, 5, 1),
            ("the task 9", "flow_tasks", tracer, "x", 8, 9),
            ("the event 77", "flow", tracer, "x", 77, late),
            ("back in time", "flow", tracer, "x", late, early),
        )
        for cause, *call in refused:
            self.assertEqual(host.call(*call), EINVAL, cause)
            self.assertIn(cause, host.error())
        host.must(host.tracer_close(tracer))
        self.assertEqual(self.events(), [("span", "early", 1, 1), ("unfinished", "late", 50, None)])
        self.assertEqual(self.losses(), {"refused_events": len(refused) + 1})
        self.assertCountEqual(self.column("SELECT name FROM series_names WHERE name LIKE 'x%'"), [])

    def test_spans_nest_255_deep(self):
        self.cap(mib=512, seconds=20)
        host = self.host()
        tracer, track = self.open_tracer(host)
        self.assertGreater(host.repeat(255, "track_begin", track, "s", "#", NO_TASK), 0)
        self.assertEqual(host.track_begin(track, "s", 255, NO_TASK), EINVAL)
        host.must(host.repeat(255, "track_end", track, 300))
        host.must(host.tracer_close(tracer))
        self.assertEqual(self.events("depth"), [(depth,) for depth in range(255)])

    def test_the_error_of_an_open_outlasts_the_calls_on_its_null(self):
        self.cap(mib=512, seconds=20)
        host = self.host(HINDSTAT_DB=str(self.folder / "missing" / "x.db"))
        for frequency, cause in ((0, "ticks a second"), (10**12 + 1, "10^12"), (GHZ, "missing")):
            self.assertEqual(host.tracer("sim", frequency, 0, 0), 0)
            self.assertEqual(host.add_track(host.add_process(0, "p", 0), "t", None, 0), 0)
            self.assertEqual((host.track_begin(0, "s", 0, 0), host.track_end(0, 1),
                              host.rollback(0, 0)), (EINVAL, EINVAL, EINVAL))
            self.assertEqual(host.tracer_close(0), 0)
            self.assertIn(cause, host.error())

    def test_switched_off_it_accepts_all_and_writes_nothing(self):
        host = self.host(HINDSTAT_ENABLED="false")
        tracer, track = self.open_tracer(host)
        self.assertEqual((host.track_begin(track, "s", 0, 0), host.flow(tracer, "f", 0, 0),
                          host.rollback(tracer, 0), host.tracer_close(tracer)), (0, 0, 0, 0))
        host.finish()
        self.assertEqual(list(self.folder.iterdir()), [])

    @unittest.skipIf(SANITIZER, "a sanitizer holds on to freed memory")
    def test_memory_does_not_grow_with_the_trace(self):
        self.cap(mib=512, seconds=20)
        host = self.host()
        tracer, track = self.open_tracer(host)

        def peak_kib_after(first, count):
            self.assertEqual(host.chain(tracer, track, first, count), count)
            status = Path(f"/proc/{host.pid}/status").read_text()
            return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

        early = peak_kib_after(0, 500_000)
        self.assertLess(peak_kib_after(500_000, 1_500_000), early + 4096)
        self.assertEqual(host.flow_tasks(tracer, "f", 2_000_000 - 2**18, 1_999_999), 0)
        self.assertEqual(host.flow_tasks(tracer, "f", 1_999_999 - 2**18, 1_999_999), EINVAL)


class Endings(TracerCase):
    def state(self, *arguments):
        return pick(self.report("runs", *arguments), "state")

    def test_an_exit_closes_the_trace(self):
        host = self.host()
        _, track = self.open_tracer(host)
        host.track_begin(track, "outer", 10, NO_TASK)
        host.track_count(track, "l1", 25, HIT, 3)
        host.send("exit", 7)
        host.finish(7)
        self.assertEqual(self.sql("SELECT state, exit_status FROM runs"), [("exited", 7)])
        self.assertEqual(self.events(),
                         [("unfinished", "outer", 10, None), ("hit", "l1", 25, None)])
        self.assertEqual(self.claims(), [])

    def test_a_killed_trace_keeps_what_it_had_with_no_flush_and_is_closed_by_a_report(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        outer = host.track_begin(track, "outer", 10, NO_TASK)
        host.flow(tracer, "f", outer, host.track_span(track, "inner", 20, 30, NO_TASK))
        host.track_count(track, "q", 40, SIZE, 3)
        self.wait_for_rows("SELECT * FROM gauges")
        self.assertEqual(self.state(), [("running",)])
        host.process.kill()
        host.process.wait()

        copy = shutil.copytree(self.folder, self.live / "copy")
        self.assertEqual(self.state("-d", copy / self.db.name), [("unknown",)])
        self.assertIn("closed the trace sim", self.hindstat("latency").stderr)
        self.assertEqual(self.sql("SELECT state FROM runs"), [("died",)])
        self.assertEqual(pick(self.report("stuck"), "name", "thread_name"),
                         [("outer", self.value("SELECT name FROM virtual_tracks"))])
        self.assertEqual(self.events("type, ts_ns - ZERO"),
                         [("flow_start", 10), ("unfinished", 10), ("flow_end", 20), ("span", 20),
                          ("size", 40)])
        self.assertEqual(pick(self.report("spans", "outer"), "duration_ns", "outcome"),
                         [("30", "unfinished")])
        self.assertEqual(self.claims(), [])
        self.hindstat("check")

    def test_a_kill_in_full_flight_leaves_a_whole_trace_up_to_some_tick(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        host.send("chain", tracer, track, 0, 10**9)
        self.wait_for_rows("SELECT * FROM ops")
        host.process.kill()
        host.process.wait()
        self.assertEqual(pick(self.report("recover"), "program", "state"), [("sim", "died")])
        spans = self.calls("link")
        (_, ends, _), (_, starts, _), found = self.query(
            "SELECT type, count(*), max(ts_ns) FROM trace_events GROUP BY 1")
        self.assertEqual(found, ("span", spans, ZERO_NS + int(spans - 1) * 10))
        self.assertEqual(starts, ends)
        self.assertIn(starts, (spans - 1, spans - 2))

    def test_a_child_cannot_touch_its_parents_trace_and_can_have_its_own(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        host.track_span(track, "parent", 0, 1, NO_TASK)
        with host.child():
            self.assertEqual(host.track_span(track, "child", 0, 1, NO_TASK), ESTATE)
            self.assertIn("forked", host.error())
            self.assertEqual(host.tracer_close(tracer), 0)
            host.track_span(self.open_tracer(host)[1], "child", 2, 3, NO_TASK)
        self.assertEqual(self.sql("SELECT state FROM runs ORDER BY pid = ?", host.pid),
                         [("exited",), ("running",)])
        host.finish()
        self.assertEqual(self.events("name"), [("parent",), ("child",)])

    def test_a_child_does_not_keep_its_dead_parents_trace_open(self):
        host = self.host()
        self.open_tracer(host)
        host.fork()
        host.process.send_signal(signal.SIGKILL)
        host.process.wait()
        self.assertEqual(self.state(), [("died",)])
        host.send("exit", 0)

    def test_it_waits_for_a_locked_store_and_loses_nothing(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        with open(f"{self.db}-lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            host.send("chain", tracer, track, 0, BATCH)
            wait_until(lambda: any(path.resolve() == Path(lock.name) for path in
                                   Path(f"/proc/{host.pid}/fd").iterdir()), "it wants the lock")
            time.sleep(0.2)
            self.assertEqual(self.calls("link"), 0)
        self.assertEqual(int(host.answer()), BATCH)
        host.finish()
        self.assertEqual((self.calls("link"), self.losses()), (BATCH, {}))

    def test_a_full_disk_refuses_new_events_and_keeps_those_it_took(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        host.limit_file_size(1)
        self.assertEqual(host.repeat(2 * BATCH, "track_instant", track, "i", "#"), EIO)
        self.assertIn(str(self.db), host.error())
        self.assertEqual(host.tracer_flush(tracer), EIO)
        host.limit_file_size(0)
        host.must(host.tracer_flush(tracer))
        host.must(host.track_instant(track, "i", 2 * BATCH))
        host.finish()
        self.assertGreater(self.total("i"), BATCH)
        self.assertEqual(self.total("i") + self.losses()["refused_events"], 2 * BATCH + 1)

    def test_a_store_that_lost_the_run_ends_the_trace_with_an_error(self):
        host = self.host()
        tracer, track = self.open_tracer(host)
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.db}{suffix}").unlink()
        self.open_tracer(host)
        self.assertEqual(host.tracer_flush(tracer), ESTATE)
        self.assertEqual(host.track_instant(track, "i", 0), ESTATE)
        self.assertIn("removed or replaced", host.error())
        self.assertEqual(host.tracer_close(tracer), ESTATE)
        host.finish()
        self.assertEqual(self.claims(), [])


class Example(TracerCase):
    def test_the_simulator_keeps_one_of_its_three_runs_of_each_layer(self):
        done = self.run_program(BUILD / "bin" / "hindstat-simulator-example")
        layers, tiles, cycles = map(int, re.findall(r"\d+", done.stdout))
        self.assertEqual(pick(self.report("latency", "--sort", "name"), "name", "count"),
                         [("dispatch", str(layers * tiles)), ("layer", str(layers)),
                          ("load", str(layers * tiles)), ("matmul", str(layers * tiles))])
        self.assertEqual(self.value("SELECT end_ns - start_ns FROM runs"), cycles * 10 // 18)
        self.assertEqual(self.total("tile"), layers * tiles)

    def test_one_define_compiles_it_all_away(self):
        self.run_program("cc", "-std=c11", "-DHST_DISABLE", "-I", SOURCE / "include",
                         SOURCE / "examples" / "simulator.c")
        self.assertIn("cycles", self.run_program("./a.out").stdout)
        self.assertFalse(self.db.exists())
