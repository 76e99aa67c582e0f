"""The library at and past its limits, under caps on memory and time."""

import concurrent.futures
import fcntl
import json
import os
import resource
import shutil
import sys
import time
import unittest

from activity_support import KERNEL, MARKER, MAY_WAIT, ON_DEVICE, ActivityCase, record
from host import EACCESS, EBUSY, EINVAL, MS, OK, Host, HostCase
from limits import MIB, costly
from support import HINDSTAT, SANITIZER, driver, pick, wait_until
from tracing import NO_TASK, PUSH, TracerCase


def finish_large(host):
    """An exit waits only 5 s for its commit."""
    wait_until(lambda: host.call("flush") == 0, "all the names are stored", 300)
    host.finish()


class Recording(HostCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=256, seconds=20)

    def test_counters_and_gauges_have_65534_series_each_with_the_recorders_own(self):
        host = self.recording_host()
        counter, gauge = (host.repeat(65500, kind, "s", "i=#") for kind in ("counter", "gauge"))
        self.assertEqual(host.error(), "")
        host.add(counter, 3)
        host.set(gauge, 4)
        host.add(host.repeat(35, "counter", "more", "i=#"), 5)
        host.set(host.repeat(35, "gauge", "more", "i=#"), 6)
        finish_large(host)
        self.assertEqual((self.total("s"), self.total("hindstat.overflow")), (3, 5))
        self.assertEqual(self.sql("SELECT DISTINCT name, last FROM gauges WHERE name IN"
                                  " ('s', 'hindstat.overflow') ORDER BY last"),
                         [("s", 4), ("hindstat.overflow", 6)])
        self.assertEqual(self.losses().keys(), {"series_limit"})

    @unittest.skipIf(SANITIZER, "a sanitizer needs gigabytes for so many threads")
    def test_calls_from_more_than_4095_threads_beside_the_flusher_are_counted_as_lost(self):
        self.cap(mib=1536, seconds=20)
        host = self.recording_host(HINDSTAT_RING_SIZE="4KiB")
        counter = host.counter("c")
        if host.crowd(4095 + 5, "add", counter, 1) < 0:
            self.skipTest("this user may not have so many threads")
        host.add(counter, 1000)  # Their places are free again.
        host.finish()
        self.assertEqual((self.total("c"), self.losses()), (4095 + 1000, {"no_room": 5}))

    def assert_segment_stops_at(self, mib, host):
        """Rings of 16 MiB stop short of three quarters of it, and then names fill the rest."""
        threads, rings = mib // 16, mib * 3 // 4 // 16 - 1
        self.assertEqual(host.crowd(threads, "span", host.op("o"), 1), 0)
        names = (mib - rings * 16) * 64 + 10
        for number in range(names):
            host.add(host.counter(f"{number:016384}"), 1)
        self.assertIn(self.segments()[0].stat().st_size // MIB, range(mib - 2, mib + 1))
        finish_large(host)
        losses = self.losses()
        self.assertEqual((self.value("SELECT sum(calls) FROM ops"), self.traced(),
                          losses["trace_events"]), (threads, rings, threads - rings))
        self.assertEqual(self.value("SELECT count(*) FROM counters WHERE name GLOB '0*'") +
                         losses["no_room"], names)

    def skip_without_room(self, mib):
        if SANITIZER or shutil.disk_usage(self.live).free < 2 * mib * MIB:
            self.skipTest("it needs a plain build, and more room in the live folder")

    def test_the_segment_takes_an_eighth_of_a_limited_address_space(self):
        self.skip_without_room(64)
        self.env["MALLOC_ARENA_MAX"] = "1"
        host = self.host(HINDSTAT_RING_SIZE="16MiB")
        resource.prlimit(host.pid, resource.RLIMIT_AS, (512 * MIB,) * 2)
        host.start()
        self.assert_segment_stops_at(64, host)

    @costly
    def test_the_segment_stops_at_1_gib(self):
        self.skip_without_room(1024)
        self.cap(mib=2048, seconds=60)
        self.assert_segment_stops_at(1024, self.recording_host(HINDSTAT_RING_SIZE="16MiB"))

    def test_64_nested_spans_are_seen_and_a_deeper_one_loses_its_id(self):
        host = self.recording_host()
        host.repeat(64, "begin", "#", host.op("seen"), 2**64 - 1)
        host.begin(64, host.op("deeper"), 7)
        self.assertEqual(pick(self.report("stuck"), "name", "id"), [("seen", str(2**64 - 1))] * 64)
        host.end(64, OK)
        host.finish()
        self.assertEqual(pick(self.report("slowest", "deeper"), "id"), [("",)])

    def test_32_incidents_wait_for_a_commit_with_207_bytes_of_their_names(self):
        host = self.recording_host(HINDSTAT_INCIDENTS_MIN_GAP="0s")
        host.flush()
        with open(f"{self.db}-lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            host.repeat(40, "trigger", "n" * 300)
        host.finish()
        self.assertEqual(pick(self.report("incidents"), "name"), [("n" * 207,)] * 32)
        self.assertEqual(self.total("hindstat.suppressed_incidents"), 8)

    @costly
    def test_a_flush_a_reset_a_stop_and_an_exit_give_up_on_a_lock_and_lose_nothing(self):
        hosts = [self.recording_host() for _ in range(4)]
        for host in hosts:
            host.flush()
            host.add(host.counter("c"), 3)
        with open(f"{self.db}-lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            start = time.monotonic()

            def waited(host, request):
                if request:
                    self.assertEqual(host.call(request), EBUSY)
                else:
                    host.finish()
                return time.monotonic() - start

            with concurrent.futures.ThreadPoolExecutor(len(hosts)) as pool:
                waits = list(pool.map(waited, hosts, ("flush", "reset", "stop", None)))
        for seconds, limit in zip(waits, (5, 5, 3, 3)):
            self.assertTrue(limit <= seconds < limit + 2, waits)
        for host in hosts[:3]:
            host.finish()
        self.hindstat("recover", status=None)
        self.assertEqual(self.total("c"), 4 * 3)

    def test_where_the_kernel_trusts_no_counter_spans_are_still_timed(self):
        sources = "/sys/devices/system/clocksource/clocksource0/available_clocksource"
        untrusted = ("env", "unshare", "--map-root-user", "--mount", "sh", "-c",
                     f'mount --bind /dev/null {sources} && exec "$@"', "sh")
        if self.run_program(*untrusted, "true", status=None).returncode:
            self.skipTest("this user may not make namespaces")
        self.assertIn("does not trust", self.run_program(
            *untrusted, HINDSTAT, "doctor", "--format", "csv", status=None).stdout)
        host = Host(self.start(*untrusted, driver("api")))
        host.start()
        start_ns = time.monotonic_ns()
        host.begin(0, host.op("nap"))
        time.sleep(0.05)
        host.end(0, OK)
        most_ns = time.monotonic_ns() - start_ns
        host.finish()
        self.assertIn(self.value("SELECT sum(total_ns) FROM ops"), range(50 * MS, most_ns))

    def test_a_unit_and_a_help_text_are_cut(self):
        host = self.recording_host()
        counter = host.counter("c")
        host.counter_describe(counter, "u" * 5000, "h" * 5000)
        host.add(counter, 1)
        host.finish()
        self.assertEqual(pick(self.report("series", "c"), "unit", "help"), [("u" * 63, "h" * 2047)])

    def test_a_run_has_labels_up_to_the_limit(self):
        host = self.host()
        for labels in (",".join(f"k{i}=1" for i in range(33)), "k=" + "v" * 4094):
            self.assertEqual(host.try_start(labels=labels), EINVAL)
            self.assertIn("32 pairs or 4096 bytes", host.error())
        self.assertEqual(host.try_start(labels="k=" + "\x01" * 1400), EINVAL)  # 8 KiB as JSON.
        fitting = [{f"k{i}": "v" for i in range(32)}, {"k": "v" * 4093}]
        for labels in fitting:
            host.start(labels=",".join(map("=".join, labels.items())))
            host.stop()
        self.assertCountEqual(map(json.loads, self.column("SELECT labels FROM runs")), fitting)


class Counting(HostCase):
    # Threads that start later inherit the event, and so take one descriptor each and not two.
    CROWD = """if True:
        import threading
        threading.stack_size(256 << 10)
        gate = threading.Barrier(4100)
        input()
        for _ in range(4099):
            threading.Thread(target=lambda: [gate.wait() for _ in range(3)], daemon=True).start()
        print(flush=True)
        input()
        gate.wait()
        gate.wait()
        print(flush=True)
        input()"""

    @costly
    def test_4096_threads_are_kept_apart_and_the_rest_count_together(self):
        if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2**14:
            self.skipTest("it needs 16,384 descriptors")
        target = self.start(sys.executable, "-c", self.CROWD)
        self.cap(mib=512, seconds=60)
        attach = self.start(HINDSTAT, "attach", target.pid, "--events=task-clock", "--per=thread",
                            "--period=100ms")
        statuses = self.wait_for_rows("SELECT status FROM run_series WHERE status NOT NULL")
        if statuses[0] != ("ok",):
            self.skipTest("perf events cannot be opened here")
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        latest = "SELECT max(last_period) FROM slices"
        started = self.value(latest)
        wait_until(lambda: self.value(latest) > started + 2, "all the threads have been listed")
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        attach.terminate()  # Before any thread ends, and so leaves its place to another.
        self.assertEqual(attach.wait(), 0)
        self.assertEqual(self.value("SELECT count(DISTINCT labels) FROM pmu_counts WHERE value"),
                         4096 + 1)


class Settings(HostCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=64, seconds=5)

    def test_each_bound_is_taken_and_what_lies_past_it_is_refused(self):
        for key, fits, past, said in (
                ("PERIOD", "10ms", "9999us", "10ms"), ("PERIOD", "1d", "86401s", "1d"),
                ("RING_SIZE", "4096", "4095", "4KiB"), ("RING_SIZE", "64MiB", "65537KiB", "64MiB"),
                ("MAX_SIZE", "1MiB", "1023KiB", "1MiB"), ("INCIDENTS_AFTER", "1d", "25h", "1d"),
                ("INCIDENTS_BEFORE", "1d", "25h", "1d"), ("INCIDENTS_MIN_GAP", "1d", "25h", "1d"),
                ("LIVE_DIR", "/" + "d" * 4030, "/" + "d" * 4031, "too long"),
                ("PMU_SYSCALLS", "read," * 203 + "readlink", "read," * 203 + "getrlimit",
                 "1023 bytes"),
                ("NODE", "n" * 255, "n" * 256, "255 bytes"),
                ("DB", "/" + "d" * 4030, "/" + "d" * 4031, "too long"),
                ("ACTIVITY_FILTER", "f" * 1023, "f" * 1024, "1023 bytes"),
                ("PMU_EVENTS", ",".join(["e" * 255] * 16), "e" * 4096, "4095 bytes"),
                ("PMU_SAMPLE", ",".join(["e" * 255] * 4), "e" * 1024, "1023 bytes")):
            with self.subTest(f"{key}={fits[:9]}"):
                self.hindstat("config", env={f"HINDSTAT_{key}": fits})
                self.assertIn(said, self.hindstat("config", env={f"HINDSTAT_{key}": past},
                                                  status=2).stderr)

    def test_families_and_slow_ops_have_the_limits_of_labels(self):
        for key, value in ("FAMILIES", "on"), ("INCIDENTS_SLOWER_THAN", "1s"):
            pairs = [f"k{i}={value}" for i in range(33)]
            for fits, past in ((",".join(pairs[1:]), ",".join(pairs)),
                               ("k" * 4092 + "=" + value, "k" * 4093 + "=" + value)):
                self.hindstat("config", env={f"HINDSTAT_{key}": fits})
                self.assertIn("32 pairs or 4096 bytes", self.hindstat(
                    "config", env={f"HINDSTAT_{key}": past}, status=2).stderr)

    def test_the_path_of_a_store_has_504_bytes(self):
        """SQLite takes 512, and keeps 8 of them for `-journal`."""
        folder = self.folder / ("a" * 150) / ("b" * 150)
        folder.mkdir(parents=True)
        fits, past = (f"{folder}/".ljust(size, "c") for size in (504, 505))
        host = self.host(HINDSTAT_DB=past)
        self.assertEqual(host.try_start(), EACCESS)
        self.assertIn("limit of 504 bytes", host.error())
        self.assertEqual(os.listdir(folder), [])
        host = self.recording_host(HINDSTAT_DB=fits)
        host.add(host.counter("c"), 3)
        host.finish()
        self.assertEqual(pick(self.report("deltas", "c", "-d", fits), "delta"), [("3",)])
        shutil.copy(fits, past)
        self.assertIn("limit of 504 bytes", self.hindstat("runs", "-d", past, status=2).stderr)

    def test_a_config_file_has_64_kib_and_16_levels_and_aliases_multiply_nothing(self):
        def said(text, status=2):
            return self.hindstat("config", "/dev/stdin", stdin=text, status=status).stderr

        said("#" * 65536, status=0)
        self.assertIn("64 KiB", self.hindstat("config", "/dev/zero", status=2).stderr)
        self.assertIn("expected", said("labels: " + "[" * 15 + "]" * 15))
        self.assertIn("nested too deeply", said("labels: " + "[" * 16 + "]" * 16))
        self.assertIn("limit", said(f"labels: [&a {'x' * 30000}=1{',*a' * 11000}]"))


class Activity(ActivityCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=512, seconds=20)

    def test_the_last_device_is_1023_and_a_category_is_cut(self):
        host = self.recording_host()
        host.call(*record(KERNEL, "k", flags=ON_DEVICE, device=1023, category="c" * 300))
        host.finish()
        self.assertEqual(self.events("device, category"), [(1023, "c" * 255)])

    @costly
    def test_16_mib_of_trace_wait_for_a_locked_store_and_the_rest_is_counted(self):
        host, records = self.recording_host(), 50_000
        host.flush()
        with open(f"{self.db}-lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for _ in range(records):  # No block can hold one in less than 480 bytes.
                host.call(*record(KERNEL, "k", flags=MAY_WAIT), "t:x", os.urandom(480).hex())
        host.finish()
        self.assertEqual(self.traced() + self.losses()["trace_events"], records)
        self.assertIn(self.value("SELECT sum(length(data)) FROM trace_blocks") // MIB, (16, 17))

    @costly
    def test_the_names_of_a_kind_take_32_mib(self):
        host = self.recording_host()
        for number in range(2100):
            host.call(*record(MARKER, f"{number:016384}", flags=MAY_WAIT))
        host.finish()
        kept = len(self.calls()) - 1
        self.assertIn(kept, range(2020, 32 * MIB // 16384 + 2))
        self.assertEqual(self.losses()["activity_names"], 2100 - kept)


class Simulators(TracerCase):
    def setUp(self):
        super().setUp()
        self.cap(mib=512, seconds=20)
        self.simulator = self.host()
        self.tracer, self.track = self.open_tracer(self.simulator)

    def assert_refused(self, result, cause, refusal=EINVAL):
        self.assertEqual(result, refusal)
        self.assertIn(cause, self.simulator.error())

    def test_100000_processes_and_as_many_tracks(self):
        host = self.simulator
        process = host.repeat(99_999, "add_process", self.tracer, "p", "#")
        self.assert_refused(host.add_process(self.tracer, "p", 0), "100000", refusal=0)
        track = host.repeat(99_999, "add_track", process, "t#", None, 0)
        self.assert_refused(host.add_track(process, "t", None, 0), "100000", refusal=0)
        host.track_span(track, "s", 1, 2, NO_TASK)
        host.must(host.tracer_close(self.tracer))
        self.assertEqual(self.events("track"), [("t99998",)])

    def test_the_largest_count_attributes_and_time(self):
        host, year = self.simulator, 31_557_600 * 10**9
        host.must(host.track_count(self.track, "n", 1, PUSH, 2**53))
        fitting = "x" * (MIB - len('{"k":""}'))
        host.must(host.track_instant(self.track, "i", 146 * year, "k", fitting))
        self.assert_refused(host.track_instant(self.track, "i", 2, "k", fitting + "x"), "1 MiB")
        self.assert_refused(host.track_instant(self.track, "i", 147 * year), "past the last")
        host.must(host.tracer_close(self.tracer))
        self.assertEqual(self.events("value, length(args)"), [(2**53, None), (None, MIB)])

    def test_a_flow_reaches_back_262144_spans_with_those_that_were_rolled_back(self):
        host = self.simulator
        first = host.track_span(self.track, "s", 0, 1, NO_TASK)
        host.repeat(2**18 - 2, "track_span", self.track, "gone", 10, 11, NO_TASK)
        host.must(host.rollback(self.tracer, 5))
        last = host.track_span(self.track, "s", 6, 7, NO_TASK)
        host.must(host.flow(self.tracer, "f", first, last))
        host.track_span(self.track, "s", 8, 9, NO_TASK)
        self.assert_refused(host.flow(self.tracer, "f", first, last), f"the event {first}")

    @costly
    def test_64_mib_of_names(self):
        host = self.simulator
        taken = next(number for number in range(5000)
                     if host.track_instant(self.track, f"{number:016384}", number))
        self.assertIn(taken, range(4080, 64 * MIB // 16384 + 1))
        self.assertIn("64 MiB", host.error())
        host.must(host.tracer_close(self.tracer))
        self.assertEqual(self.query("SELECT count(*) FROM trace_events"), [(taken,)])

    @costly
    def test_250000_names(self):
        host = self.simulator
        host.must(host.repeat(250_000, "track_instant", self.track, "n#", "#"))
        self.assert_refused(host.track_instant(self.track, "more", 1), "250000 different names")
        host.must(host.tracer_close(self.tracer))
        self.assertEqual(self.query("SELECT count(DISTINCT name) FROM trace_events"), [(250_000,)])
