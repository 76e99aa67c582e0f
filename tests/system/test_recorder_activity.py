"""<hindstat/activity.h>: records, their limits and their switches."""

import os
import select
import signal
import time

from activity_support import (API, ASYNC, COMM, INSTANT, KERNEL, MARKER, MAY_WAIT, MEMCPY,
                              NO_STREAM, ON_DEVICE, T0, ActivityCase, record, words)
from host import EINVAL, FAIL, OK, TIMEOUT
from support import pick, wait_until

NAMES_MAX = 8192
KINDS = {"api": API, "kernel": KERNEL, "memcpy": MEMCPY, "comm": COMM, "marker": MARKER}


def record_each_kind(host, name):
    for kind in KINDS.values():
        host.call(*record(kind, name))


class Records(ActivityCase):
    def test_each_kind_feeds_an_op_of_its_own_even_under_one_name(self):
        host = self.recording_host()
        host.record(host.op("x", None), 7, OK)
        for place, kind in enumerate(KINDS.values(), 1):
            host.call("repeat", place, *record(kind, "x", 0, 100 * place))
        host.call(*record(API, "x", outcome=TIMEOUT))
        host.finish()
        self.assertEqual(
            pick(self.report("latency", "--by", "kind"), "kind", "count", "total_ns"),
            [("api", "2", "110"), ("comm", "4", "1600"), ("kernel", "2", "400"),
             ("marker", "5", "2500"), ("memcpy", "3", "900"), ("span", "1", "7")])
        self.assertEqual(pick(self.report("failures", "--where", "kind=api"), "ok", "timeout"),
                         [("1", "1")])

    def test_an_event_keeps_all_that_it_was_given(self):
        host = self.recording_host()
        host.call(*record(API, "launch", 5, 25, tid=4242, correlation=2**40, category="runtime",
                          outcome=FAIL))
        host.call(*record(KERNEL, "gemm", 30, 2**33, flags=ON_DEVICE, device=3, stream=0,
                          correlation=2**40))
        host.call(*record(MEMCPY, "copy", 31, 31, flags=ON_DEVICE, stream=NO_STREAM))
        host.call(*record(MARKER, "load", 32, 40, flags=ASYNC, id=9, labels="domain=io"))
        host.call(*record(MARKER, "tick", 33, 0, flags=INSTANT, labels="domain=io"))
        host.finish()
        self.assertEqual(
            self.events(f"name, type, ts_ns - {T0}, duration_ns, outcome, tid, device, stream,"
                        " correlation, id, category, json(labels)"),
            [("launch", "span", 5, 20, "fail", 4242, None, None, 2**40, None, "runtime", {}),
             ("gemm", "span", 30, 2**33 - 30, "ok", 0, 3, 0, 2**40, None, None, {}),
             ("copy", "span", 31, 0, "ok", 0, 0, None, None, None, None, {}),
             ("load", "span", 32, 8, "ok", host.pid, None, None, None, 9, None, {"domain": "io"}),
             ("tick", "instant", 33, None, None, host.pid, None, None, None, None, None,
              {"domain": "io", "event": "instant"})])
        self.assertEqual(self.total("tick"), 1)
        self.assertEqual(pick(self.report("slowest", "gemm"), "id"), [(str(2**40),)])
        self.assertEqual(self.losses(), {})

    def test_fields_become_json_whatever_they_hold_and_whatever_their_size(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        host.call(*record(COMM, "a"), "s:least", -2**63, "s:most", 2**63 - 1, "u:all", 2**64 - 1,
                  "r:tenth", 0.1, "r:sum", 0.1 + 0.2, "r:nan", "nan", "t:absent", None,
                  't:"k\\', 'é"\\\x01\udcff')
        texts = ["\xff" * (size // 2) + "x" * (size % 2) for size in range(40)]
        for place, text in enumerate(texts, 1):
            host.call(*record(COMM, "b", place, 99), "t:text", text)
        host.call(*record(COMM, "c", 50, 99), "t:big", "x" * 1020, "t:fits", "y" * 980, "u:", 1)
        host.finish()
        self.assertEqual(
            [args for args, in self.events("args")],
            [{"least": -2**63, "most": 2**63 - 1, "all": 2**64 - 1, "tenth": 0.1, "sum": 0.1 + 0.2,
              "nan": None, '"k\\': 'é"\\\x01\ufffd'},
             *({"text": text} for text in texts),
             {"fits": "y" * 980}])
        self.assertEqual(self.losses(), {"activity_fields": 2})

    def test_busy_time_is_summed_by_kind_device_and_period_with_no_trace(self):
        host = self.recording_host(HINDSTAT_TRACE="off")
        for kind, device, ns in (KERNEL, 0, 5), (KERNEL, 0, 6), (KERNEL, 7, 20), (COMM, 7, 300):
            host.call(*record(kind, f"n{ns}", 0, ns, flags=ON_DEVICE, device=device))
        host.flush()
        host.call(*record(KERNEL, "n", 0, 4000, flags=ON_DEVICE, device=7))
        host.finish()
        self.assertEqual(
            pick(self.report("deltas", "activity.*", "--by", "period,device"), "period", "device",
                 "name", "delta"),
            [("1", "0", "activity.kernel_ns", "11"), ("1", "7", "activity.comm_ns", "300"),
             ("1", "7", "activity.kernel_ns", "20"), ("2", "0", "activity.kernel_ns", "0"),
             ("2", "7", "activity.comm_ns", "0"), ("2", "7", "activity.kernel_ns", "4000")])
        self.assertEqual((self.traced(), self.losses()), (0, {}))

    def test_what_makes_no_sense_or_was_dropped_is_counted_even_with_all_families_off(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host(HINDSTAT_FAMILIES="*=off,x=on")
        faulty = [record(0, "x"), record(API | KERNEL, "x"), record(32, "x"),
                  record(API, "x", size=8), record(API, "x", 10, 9), record(API, "x", -T0, -T0),
                  record(KERNEL, "x", flags=ON_DEVICE, device=1024)]
        for command in faulty:
            host.call(*command)
        host.activity_dropped(2**40)
        host.finish()
        self.assertEqual(self.calls(), {})
        self.assertEqual(self.losses(), {"activity_invalid": 7, "activity_dropped": 2**40})

    def test_names_are_mended_and_not_refused(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host()
        for name in "k" * 5123, "k" * 5122 + "x", "l" * 20000, "l" * 16385, "bad\udcff", "", None:
            host.call(*record(KERNEL, name))
        host.finish()
        self.assertEqual({name: calls for (_, name), calls in self.calls().items()},
                         {"k" * 5123: 1, "k" * 5122 + "x": 1, "l" * 16384: 2, "bad?": 1,
                          "(unnamed)": 2})

    def test_past_the_limit_of_names_a_kind_overflows_alone_and_the_trace_keeps_the_name(self):
        self.cap(mib=512, seconds=20)
        host = self.recording_host(HINDSTAT_ACTIVITY_FILTER="-noise*")
        host.call("repeat", NAMES_MAX + 50, *record(MARKER, "noise#"))
        host.call("repeat", NAMES_MAX + 2, *record(MARKER, "step#", flags=MAY_WAIT))
        host.call(*record(MARKER, "step0"))
        host.call(*record(KERNEL, "gemm"))
        host.finish()
        calls = self.calls()
        self.assertEqual((len(calls), calls["marker", "step0"], calls["kernel", "gemm"],
                          calls["marker", "hindstat.overflow"]), (NAMES_MAX + 2, 2, 1, 2))
        self.assertEqual(self.losses(), {"activity_names": 2})
        self.assertCountEqual(self.events("args", "name = 'hindstat.overflow'"),
                              [({"name": "step8192"},), ({"name": "step8193"},)])

    def test_what_the_library_times_nests_and_may_end_on_another_thread(self):
        host = self.recording_host()
        before = time.time_ns()
        host.activity_begin(0, *words(kind=MARKER, name="outer"))
        host.activity_begin(1, *words(kind=MARKER, name="crossing", flags=ASYNC, id=5))
        host.activity_begin(2, *words(kind=API, name="inner"))
        self.assertEqual(self.open_spans(), ["crossing", "inner", "outer"])
        between = time.time_ns()
        host.activity_end(2, "outcome", FAIL, "u:code", 3)
        host.activity_end(2)
        host.on(0, "activity_end", 1)
        self.assertEqual(self.open_spans(), ["outer"])
        host.activity_end(0)
        after = time.time_ns()
        host.finish()
        self.assertEqual(self.events("name, depth, outcome, id, args"),
                         [("outer", 0, "ok", None, None), ("crossing", None, "ok", 5, None),
                          ("inner", 1, "fail", None, {"code": 3})])
        outer, _, inner = self.events("ts_ns, ts_ns + duration_ns")
        times = [before, outer[0], inner[0], between, inner[1], outer[1], after]
        self.assertEqual(times, sorted(times))

    def test_a_kill_loses_neither_names_nor_events_nor_what_was_open(self):
        host = self.recording_host()
        host.call("repeat", 300, *record(KERNEL, "k#", flags=ON_DEVICE, device=1), "t:type", "cube")
        host.activity_begin(0, *words(kind=COMM, name="all_reduce", id=77))
        host.process.kill()
        host.process.wait()
        self.assertEqual(pick(self.report("stuck"), "name", "id"), [("all_reduce", "77")])
        self.assertEqual(self.calls(), {("kernel", f"k{i}"): 1 for i in range(300)})
        self.assertCountEqual(self.events("name, device, args", "kind = 'kernel'"),
                              [(f"k{i}", 1, {"type": "cube"}) for i in range(300)])

    def test_a_ring_that_is_overrun_gives_whole_events_and_counts_the_rest(self):
        host = self.recording_host(HINDSTAT_RING_SIZE="4KiB")
        span = host.op("span", None)
        for size in 0, 200, 900:
            host.call("repeat", 3000, *record(KERNEL, f"k{size}"), "t:a", "x" * size, "t:n", "#")
            host.begin(0, span)
            host.end(0, OK)
        host.finish()
        self.assertEqual(sum(self.calls().values()), 9003)
        self.assertEqual(self.traced() + self.losses().get("trace_events", 0), 9003)
        events = self.events("name, args", "kind = 'kernel'")
        self.assertEqual([name for name, args in events if args["a"] != "x" * int(name[1:])], [])
        self.assertEqual(len({(name, args["n"]) for name, args in events}), len(events))

    def test_a_burst_that_may_wait_is_traced_whole_by_a_slow_flusher(self):
        host = self.recording_host(HINDSTAT_RING_SIZE="16KiB")
        host.hook(0, 1, "sleep", 10_000)

        def comes_whole():  # A loaded machine may hold the flusher up for longer than the wait.
            before = self.traced()
            host.call("repeat", 2000, *record(KERNEL, "k", flags=MAY_WAIT), "t:n", "#")
            host.flush()
            return self.traced() - before == 2000

        wait_until(comes_whole, "a burst is traced whole")

    def test_a_burst_does_not_wait_over_and_over_for_a_flusher_that_is_stuck(self):
        host = self.recording_host(HINDSTAT_RING_SIZE="4KiB")
        host.hook(0, 1, "await_file", self.folder / "go")
        wait_until(lambda: host.calls_began(0), "the flusher is stuck")
        host.send("repeat", 20000, *record(KERNEL, "k", flags=MAY_WAIT))
        wait_until(lambda: select.select([host.process.stdout], [], [], 0)[0], "the burst is over")
        host.answer()
        (self.folder / "go").touch()
        host.hook_remove(0)
        host.finish()
        self.assertEqual(self.traced() + self.losses()["trace_events"], 20000)

    def test_threads_that_race_for_new_names_count_each_once(self):
        host = self.recording_host()
        host.hook(0, 1, "repeat", 500, *record(KERNEL, "k#", flags=ON_DEVICE | MAY_WAIT))
        wait_until(lambda: host.calls_began(0), "the hook runs")
        host.call("repeat", 500, *record(KERNEL, "k#", flags=ON_DEVICE))
        host.activity_filter("-other")
        host.hook_remove(0)
        rounds = host.calls_ended(0) + 1
        host.finish()
        self.assertEqual(self.calls(), {("kernel", f"k{i}"): rounds for i in range(500)})
        self.assertEqual(self.total("activity.kernel_ns"), 5000 * rounds)

    def test_a_forked_child_and_a_later_run_start_from_zero_with_the_same_names(self):
        host = self.host()
        host.call(*record(KERNEL, "k"))
        host.start()
        host.call(*record(KERNEL, "k"))
        host.activity_begin(0, *words(kind=MARKER, name="parents"))
        with host.child():
            host.activity_end(0)
            host.call("repeat", 2, *record(KERNEL, "k"))
        host.stop()
        host.start()
        host.activity_end(0)
        host.call("repeat", 3, *record(KERNEL, "k"))
        host.finish()
        self.assertEqual(self.sql("SELECT name, calls FROM ops ORDER BY calls"),
                         [("k", 1), ("k", 2), ("k", 3)])


class Switches(ActivityCase):
    def test_the_program_starts_stops_and_starts_again(self):
        host = self.host()
        self.assertEqual((host.activity_start(KERNEL | COMM), host.activity_kinds()), (0, 0))
        host.start()
        self.assertEqual(host.activity_kinds(), KERNEL | COMM)
        record_each_kind(host, "first")
        host.activity_stop()
        record_each_kind(host, "stopped")
        self.assertEqual(host.activity_start(API | 64), EINVAL)
        self.assertEqual(host.error(), "the unknown kinds of activity 0x40 were left out")
        record_each_kind(host, "again")
        host.finish()
        self.assertEqual(set(self.calls()),
                         {("kernel", "first"), ("comm", "first"), ("api", "again")})
        self.assertEqual(self.losses(), {})

    def test_a_record_needs_both_the_program_and_the_settings(self):
        config = self.folder / "config.yaml"
        config.write_text("activity:\n  kinds: [api, Kernel]\n  filter:\n    - -b\n    - api=-c\n")
        host = self.recording_host(HINDSTAT_CONFIG=str(config))
        host.activity_start(API | KERNEL | COMM)
        host.activity_filter("-a")
        for name in "abcd":
            record_each_kind(host, name)
        host.finish()
        self.assertEqual(set(self.calls()), {("kernel", "c"), ("kernel", "d"), ("api", "d")})

    def test_a_filter_is_per_kind_and_applies_to_names_already_seen(self):
        host = self.recording_host()
        names = "gemm_a", "gemm_slow", "ns::f(a=1)"
        filters = [None, " kernel = gemm* , -*slow,", "ns::f(a=?)", None]
        for number, text in enumerate(filters):
            self.assertEqual(host.activity_filter(text), 0)
            self.assertEqual(host.activity_filter("kernal=x"), EINVAL)
            for name in names:
                for kind in KERNEL, API:
                    host.call(*record(kind, name, 0, 10**number))
        host.finish()
        self.assertEqual(self.sql("SELECT kind, name, total_ns FROM ops ORDER BY 1, 2"),
                         [("api", "gemm_a", 1011), ("api", "gemm_slow", 1001),
                          ("api", "ns::f(a=1)", 1111), ("kernel", "gemm_a", 1011),
                          ("kernel", "gemm_slow", 1001), ("kernel", "ns::f(a=1)", 1101)])

    def test_a_bad_choice_is_refused_with_its_cause(self):
        for option, value, cause in [("kinds", "kernal", "did you mean 'kernel'"),
                                     ("filter", "memcopy=x", "did you mean 'memcpy'"),
                                     ("filter", "api=-", "expected [KIND=][-]GLOB"),
                                     ("filter", "x" * 1024, "limit of 1023 bytes")]:
            self.assertIn(cause, self.hindstat("switch", f"--{option}", value, status=2).stderr)
            self.assertIn(cause,
                          self.hindstat("run", f"--{option}", value, "true", status=125).stderr)

    def test_an_operator_switches_the_chosen_processes_of_one_store(self):
        first, second = (self.recording_host(RANK=rank, HINDSTAT_ACTIVITY_KINDS="none")
                         for rank in "01")
        other = self.recording_host(HINDSTAT_DB=str(self.folder / "other.db"))
        second.activity_start(KERNEL | API)

        def switch(*options):
            self.report("switch", *options)
            wait_until(lambda: {row["status"] for row in self.report("switch")} == {"applied"},
                       "the change is taken up")
            return set(pick(self.report("switch"), "pid", "kinds", "filter", "recording"))

        self.assertEqual(switch("--where", "rank=1", "--kinds", "kernel,comm"),
                         {(str(first.pid), "none", "", "none"),
                          (str(second.pid), "kernel,comm", "", "kernel")})
        self.assertEqual([host.activity_kinds() for host in (first, second, other)],
                         [0, KERNEL, 31])
        record_each_kind(second, "a")
        self.assertIn((str(second.pid), "kernel,comm", "kernel=-a", "kernel"),
                      switch("--filter", "kernel=-a"))
        record_each_kind(second, "a")
        record_each_kind(second, "b")
        second.finish()
        self.assertEqual(self.calls(), {("kernel", "a"): 1, ("kernel", "b"): 1})
        self.hindstat("switch", "--where", "rank=1", status=3)

    def test_a_stopped_process_takes_the_change_up_when_it_goes_on(self):
        host = self.recording_host()
        host.process.send_signal(signal.SIGSTOP)
        os.waitpid(host.pid, os.WUNTRACED)
        self.assertEqual(pick(self.report("switch", "--kinds", "api"), "status"), [("pending",)])
        host.process.send_signal(signal.SIGCONT)
        wait_until(lambda: host.activity_kinds() == API, "the change is taken up")
