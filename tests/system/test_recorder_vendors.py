"""The CUPTI and MSPTI adapters, against the stand-ins in vendors/."""

import contextlib
import os
import signal
import subprocess
import unittest

from activity_support import KERNEL, T0, ActivityCase, vendor_file
from host import Host
from support import HINDSTAT, pick, wait_until

COLUMNS = f"kind, name, ts_ns - {T0}, duration_ns, device, stream, correlation, args"


def bits(*kinds):
    return sum(1 << kind for kind in kinds)


class Draining:
    """What both adapters do. The numbers of kinds are the vendor's."""

    def device(self, *options, **env):
        process = self.start(HINDSTAT, "run", "--adapters", self.ADAPTER, *options, "--",
                             *self.PROGRAM, env=env)
        host = Host(process)
        host.pid = host.call("pid")
        self.addCleanup(self.kill_if_running, host)
        return host

    def complaint_of(self, host):
        out, err = host.process.communicate(timeout=60)
        self.assertEqual((host.process.returncode, out), (0, ""))
        reason = self.reason_for(f"{self.ADAPTER}_unavailable")
        self.assertEqual(err, f"hindstat: the adapter {self.ADAPTER} missed activity: {reason}\n")
        return reason

    @staticmethod
    def kill_if_running(host):
        if host.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(host.pid, signal.SIGKILL)

    def test_a_burst_of_many_buffers_just_before_the_exit_is_counted_whole(self):
        host = self.device()
        host.burst(40000)
        host.finish()
        self.assertEqual(self.sql("SELECT calls, total_ns FROM ops"), [(40000, 120000)])
        self.assertEqual(self.traced() + self.losses().get("trace_events", 0), 40000)

    def test_buffers_are_bounded_and_what_is_dropped_for_that_is_counted(self):
        self.cap(mib=512, seconds=20)
        host = self.device()
        self.assertEqual(host.hoard(7), 128 << 20)
        sizes = []
        wait_until(lambda: sizes.append(host.borrow()) or sizes[-1], "a buffer is free again")
        host.finish()
        self.assertEqual(self.losses(), {"activity_dropped": 7 + sizes.count(0)})

    def test_records_reach_the_segment_unasked_and_so_survive_a_kill(self):
        host = self.device("--period", "50ms")
        host.burst(5)
        self.wait_for_rows("SELECT 1 WHERE (SELECT sum(calls) FROM ops) >= 5")
        os.kill(host.pid, signal.SIGKILL)
        host.process.wait()
        self.assertEqual(self.calls(), {("kernel", "burst"): 5})

    def test_the_vendor_collects_only_the_kinds_that_are_kept(self):
        host = self.device("--kinds", "none")
        self.assertEqual(host.kinds(), 0)
        for kinds, theirs in ("all", self.ALL), ("kernel", self.KERNELS):
            self.assertEqual(pick(self.report("switch", "--kinds", kinds), "pid"),
                             [(str(host.pid),)])
            wait_until(lambda theirs=theirs: host.kinds() == theirs, f"{kinds} is on")
        host.work(T0)
        host.finish()
        self.assertEqual({kind for kind, _ in self.calls()}, {"kernel"})

    def test_a_forked_child_exits_at_once_and_repeats_nothing(self):
        host = self.device()
        host.burst(3)
        self.assertEqual(host.fork(), 0)
        host.finish()
        self.assertEqual((self.calls(), self.losses()), ({("kernel", "burst"): 3}, {}))

    def test_it_steps_aside_for_another_profiler_and_says_so(self):
        host = self.device(STAND_IN_TAKEN="1")
        self.assertEqual(host.kinds(), 0)
        self.assertIn("another profiler", self.complaint_of(host))
        self.device().finish()

    def test_it_lets_go_of_a_library_that_takes_no_kind(self):
        host = self.device(STAND_IN_LACKS=str(self.ALL))
        self.assertEqual(host.subscribed(), 0)
        self.assertIn("refused to record api,kernel,memcpy", self.complaint_of(host))
        self.assertEqual(self.losses(), {f"{self.ADAPTER}_unavailable": 1})

    def test_a_kind_that_is_refused_is_named_and_the_rest_go_on(self):
        host = self.device(STAND_IN_LACKS=str(self.KERNELS | bits(self.ONE_LEVEL_OF_API)))
        host.work(T0)
        self.assertIn("refused to record kernel, with", self.complaint_of(host))
        self.assertLessEqual({"api", "memcpy"}, {kind for kind, _ in self.calls()})


@unittest.skipUnless(vendor_file("cupti_stand_in").exists(), "the build found no CUPTI")
class Cupti(Draining, ActivityCase):
    ADAPTER = "cupti"
    PROGRAM = [vendor_file("cupti_stand_in")]
    ALL, KERNELS, ONE_LEVEL_OF_API = bits(1, 2, 4, 5, 10, 22), bits(10), 4

    @classmethod
    def setUpClass(cls):
        if subprocess.run([*cls.PROGRAM, "probe"], check=False).returncode:
            raise unittest.SkipTest("this CUPTI does not even give its version with no driver")

    def test_kernels_copies_and_calls_are_decoded(self):
        host = self.device()
        host.work(T0)
        host.finish()
        shape = {"grid": "128,2,1", "block": "32,4,3", "registers": 40, "shared_bytes": 1024}
        gemm = "void gemm<float>(float*, int)"
        self.assertEqual(self.events(COLUMNS, "kind != 'api'"), [
            ("kernel", gemm, 100, 60, 1, 7, 11, shape),
            ("memcpy", "Memcpy HtoD (Pinned -> Device)", 200, 30, 0, 8, 21, {"bytes": 5 << 32}),
            ("memcpy", "Memcpy PtoP (Device -> Unknown)", 210, 40, 2, 9, 22,
             {"bytes": 64, "from_device": 2, "to_device": 3}),
            ("memcpy", "Memset (Device)", 220, 50, 1, 7, 23, {"bytes": 16}),
            ("kernel", "f", 300, 1, 1, 7, 31, shape),
            ("kernel", gemm, 310, 70, 1, 7, 32, shape)])
        self.assertEqual(
            self.events("name, category, tid, correlation, outcome, args", "kind = 'api'"),
            [("cudaLaunchKernel", "cuda_runtime", 4242, 11, "ok", None),
             ("cudaMalloc", "cuda_runtime", 4242, 12, "fail", {"return_code": 2}),
             ("cudaEventQuery", "cuda_runtime", 4242, 13, "empty", {"return_code": 600}),
             ("cuMemAlloc_v2", "cuda_driver", 4242, 14, "timeout", {"return_code": 702}),
             ("cuda_runtime 99999", "cuda_runtime", 4242, 15, "ok", None)])
        self.assertEqual(self.losses(), {})

    def test_exit_forces_out_a_buffer_with_unfinished_work_and_counts_that(self):
        host = self.device()
        host.hold()
        host.burst(2)
        host.untimed()
        host.finish()
        self.assertEqual((self.calls(), self.losses()),
                         ({("kernel", "burst"): 2}, {"activity_invalid": 1}))

    def test_records_are_taken_before_a_device_is_reset(self):
        host = self.device()
        host.hold()
        host.burst(2)
        host.device_reset()
        host.finish()
        self.assertEqual(self.calls(), {("kernel", "burst"): 2})

    def test_the_programs_own_switches_and_stop_take_effect_exactly(self):
        host = self.device()
        for kinds, kernels in (0, 1), (KERNEL, 2), (0, 4), (KERNEL, 8):
            host.keep(kinds)
            host.burst(kernels)
        host.end_run()
        host.burst(16)
        host.finish()
        self.assertEqual(self.calls(), {("kernel", "burst"): 10})

    def test_a_slow_flusher_costs_trace_events_at_the_exit_but_no_count(self):
        host = self.device(HINDSTAT_RING_SIZE="4KiB")
        host.slow_flusher()
        host.burst(20000)
        host.finish()
        self.assertEqual(self.calls(), {("kernel", "burst"): 20000})
        self.assertEqual(self.losses(), {"trace_events": 20000 - self.traced()})

    def test_a_library_that_hangs_does_not_keep_the_program_from_exiting(self):
        self.cap(mib=512, seconds=20)
        host = self.device()
        host.hang()
        self.assertIn("did not come in time", self.complaint_of(host))

    @unittest.skipIf(os.path.exists("/dev/nvidiactl"), "this machine has a GPU")
    def test_the_real_library_with_no_gpu_leaves_the_program_alone(self):
        host = Host(self.start(HINDSTAT, "run", "--adapters", "cupti", vendor_file("cupti_bare")))
        self.assertRegex(self.complaint_of(host), "cuptiSubscribe gave .*driver")


@unittest.skipUnless(vendor_file("cupti_driverless").exists(), "the build found no CUPTI")
class CuptiWithNoDriver(ActivityCase):
    def test_the_program_goes_on_and_run_says_why_it_has_no_kernels(self):
        done = self.hindstat("run", "--adapters", "cupti", vendor_file("cupti_driverless"))
        self.assertIn("libcuda.so.1, is not loaded", done.stderr)
        self.assertEqual(self.losses(), {"cupti_unavailable": 1})


class Mspti(Draining, ActivityCase):
    ADAPTER = "mspti"
    PROGRAM = [vendor_file("acl_program"), vendor_file("libacl_framework.so")]
    ALL, KERNELS, ONE_LEVEL_OF_API = bits(1, 2, 3, 6, 7, 9, 10, 11, 12), bits(2), 12

    def setUp(self):
        super().setUp()
        self.env["LD_LIBRARY_PATH"] = str(vendor_file(""))
        self.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"

    def test_each_kind_of_record_is_decoded(self):
        host = self.device()
        host.work(T0)
        host.finish()
        self.assertEqual(self.events(COLUMNS), [
            ("api", "launch", 0, 5, None, None, 2**40, None),
            ("api", "KernelLaunch", 1, 3, None, None, None, None),
            ("kernel", "MatMulV2", 100, 60, 1, 7, 2**40, {"type": "KERNEL_AICORE"}),
            ("memcpy", "Memcpy HtoD", 200, 30, 0, None, 21, {"bytes": 2**40}),
            ("memcpy", "Memset", 210, 40, 1, 7, 22, {"bytes": 16}),
            ("comm", "hcom_allReduce_", 300, 600, 1, 9, 23,
             {"count": 4096, "data_type": "bfp16", "group": "tp0", "algorithm": "RING"})])
        self.assertEqual(self.events("tid, category", "kind = 'api'"),
                         [(4242, None), (4243, "runtime")])
        self.assertEqual(self.losses(), {})

    def test_open_markers_take_16_mib_and_the_rest_are_counted(self):
        self.cap(mib=512, seconds=20)
        host = self.device()
        host.overlap_markers(1100)
        host.finish()
        kept, = self.calls().values()
        self.assertIn(kept, range(1010, 1024))
        self.assertEqual(self.losses(), {"activity_invalid": 1100 - kept})

    def test_markers_are_paired_across_buffers_and_the_device_borrows_the_hosts_name(self):
        host = self.device("--period", "50ms")
        host.start_markers(T0)
        self.wait_for_rows("SELECT 1 FROM counters WHERE name = 'tick'")
        host.end_markers(T0)
        host.finish()
        self.assertEqual(
            self.events(f"name, labels ->> 'domain', id, ts_ns - {T0}, duration_ns, tid, stream"),
            [("step", None, 1, 0, 60, 4242, None), ("forward", "model,a=b", 2, 10, 20, 4242, None),
             ("tick", None, 3, 20, None, 4242, None),
             ("forward (device)", "model,a=b", 2, 40, 500, 0, 7),
             ("tick (device)", None, 3, 50, None, 0, 7)])
        self.assertEqual(self.losses(), {"activity_invalid": 1})

    def test_a_program_that_has_cann_in_the_global_scope_and_never_finalizes_it(self):
        self.PROGRAM = [*self.PROGRAM, "global"]
        host = self.device(LD_PRELOAD=str(vendor_file("libmspti.so")))
        host.burst(3)
        host.finish()
        self.assertEqual(self.calls(), {("kernel", "burst"): 3})

    def test_a_process_that_uses_no_npu_gets_no_run(self):
        self.hindstat("run", "--adapters", "mspti", self.PROGRAM[0], "/absent", status=2)
        self.assertEqual(self.value("SELECT count(*) FROM runs"), 1)

    def test_the_library_is_sought_under_canns_home_and_its_absence_is_an_error(self):
        del self.env["LD_LIBRARY_PATH"]
        self.env["ASCEND_HOME_PATH"] = str(self.folder)
        self.assertIn("cannot find libmspti.so",
                      self.hindstat("run", "--adapters", "mspti", "true", status=125).stderr)
        (self.folder / "lib64").symlink_to(vendor_file(""))
        self.assertEqual(self.device().subscribed(), 1)
