"""The figures of the process, its cgroup and the PMU, against readings taken from outside."""

import contextlib
import os
import re
from pathlib import Path

from host import MS, HostCase
from support import SANITIZER

MIB = 2**20
PAGE = os.sysconf("SC_PAGESIZE")
TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")


def number_after(key, path):
    return int(re.search(rf"^{key}\s*(\d+)", Path(path).read_text(), re.MULTILINE)[1])


def read_totals(pid):
    stat = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return {
        "process.cpu_ns": (int(stat[11]) + int(stat[12])) * TICK_NS,
        "process.page_faults": int(stat[7]) + int(stat[9]),
        "process.read_bytes": number_after("rchar:", f"/proc/{pid}/io"),
        "process.written_bytes": number_after("wchar:", f"/proc/{pid}/io"),
        "process.context_switches": sum(
            number_after(f"{prefix}voluntary_ctxt_switches:", status) for prefix in ("", "non")
            for status in Path(f"/proc/{pid}/task").glob("*/status")),
    }


class Process(HostCase):
    def level(self, name):
        return self.value("SELECT last FROM gauges WHERE name = ? ORDER BY period DESC", name)

    def test_totals_lie_between_the_work_done_and_the_kernels_account(self):
        host = self.host()
        host.move(64, 64)  # What came before the start is not the run's.
        before = read_totals(host.pid)
        host.start()
        host.on(0, "burn", 100 * MS)
        host.on(0, "touch", 5000)
        host.move(30, 20)
        host.repeat(200, "sleep", 100)
        host.flush()
        after = read_totals(host.pid)
        after["process.cpu_ns"] += 2 * TICK_NS
        least = {"process.cpu_ns": 99 * MS, "process.page_faults": 5000,
                 "process.read_bytes": 30 * MIB, "process.written_bytes": 20 * MIB,
                 "process.context_switches": 200}
        for name, done in least.items():
            with self.subTest(name):
                self.assertLessEqual(done, self.total(name))
                self.assertLessEqual(self.total(name), after[name] - before[name])

    def test_levels_are_the_kernels(self):
        host = self.recording_host()
        host.on(0, "touch", 128 * MIB // PAGE)
        host.on(1, "repeat", 17, "open_descriptor")
        host.flush()
        host.flush()
        process = Path(f"/proc/{host.pid}")
        self.assertEqual(self.level("process.threads"), len(list(process.glob("task/*"))))
        # Each side may catch the flusher with a file open for a moment.
        self.assertAlmostEqual(self.level("process.descriptors"), len(list(process.glob("fd/*"))),
                               delta=3)
        for name, key in (("process.rss_bytes", "VmRSS:"), ("process.peak_rss_bytes", "VmHWM:")):
            self.assertAlmostEqual(self.level(name), number_after(key, process / "status") * 1024,
                                   delta=8 * MIB)
        self.assertGreater(self.level("process.peak_rss_bytes"),
                           self.level("process.rss_bytes") + 100 * MIB)

    def test_the_cgroups_memory_and_limit_are_the_kernels(self):
        groups = dict(line.split(":", 2)[1:] for line in
                      Path("/proc/self/cgroup").read_text().splitlines())
        root, path, usage, limit = (
            ("/sys/fs/cgroup/memory", groups["memory"], "usage_in_bytes", "limit_in_bytes")
            if "memory" in groups else ("/sys/fs/cgroup", groups.get("", "/"), "current", "max"))
        own = Path(root + path)
        folders = [folder for folder in (own, *own.parents)
                   if (folder / f"memory.{usage}").exists()]
        if not folders:
            self.skipTest("no memory cgroup can be read here")
        limits = []
        for folder in folders:
            with contextlib.suppress(ValueError):
                limits.append(int((folder / f"memory.{limit}").read_text()))
        host = self.recording_host()
        host.finish()
        self.assertEqual(
            self.column("SELECT last FROM gauges WHERE name = 'cgroup.memory_limit_bytes'"),
            sorted(limit for limit in limits if limit < 2**62)[:1])
        # Other processes move it, so only its order of size is known.
        all_memory = PAGE * os.sysconf("SC_PHYS_PAGES")
        self.assertTrue(MIB < self.level("cgroup.memory_bytes") < all_memory)

    def test_the_recorders_own_cost_is_stored(self):
        host = self.recording_host()
        host.hook(0, 0, "burn", 30 * MS)
        for _ in range(3):
            host.flush()
        # The commit that began the run, and those of the periods before the last.
        self.assertEqual(self.total("hindstat.commits"), 3)
        self.assertGreater(self.total("hindstat.commit_ns"), 0)
        self.assertGreaterEqual(self.total("hindstat.flusher_cpu_ns"), 90 * MS)
        self.assertEqual(self.level("hindstat.segment_bytes"), self.segments()[0].stat().st_size)


class Pmu(HostCase):
    def statuses(self):
        return {name: (status, detail) for name, status, detail in self.sql(
            "SELECT n.name, status, detail FROM run_series s JOIN series_names n ON key = s.name"
            " WHERE type IN ('pmu', 'sample')")}

    def skip_unless_allowed(self, event):
        status, detail = self.statuses()[event]
        if status in ("denied", "unsupported"):
            self.skipTest(detail)

    def test_counts_cover_threads_from_before_and_after_the_start_period_by_period(self):
        host = self.host(HINDSTAT_PMU_EVENTS="page-faults,task-clock")
        host.on(0, "tid")
        before = read_totals(host.pid)
        host.start()
        self.skip_unless_allowed("page-faults")
        host.on(0, "touch", 9000)
        host.flush()
        host.on(1, "touch", 4000)
        host.on(1, "burn", 50 * MS)
        host.end_thread(1)
        host.flush()
        after = read_totals(host.pid)
        query = "SELECT value FROM pmu_counts WHERE name = ? ORDER BY period"
        first, second = self.column(query, "page-faults")
        self.assertTrue(first >= 9000 and second >= 4000, (first, second))
        self.assertLessEqual(first + second,
                             after["process.page_faults"] - before["process.page_faults"])
        self.assertGreaterEqual(self.column(query, "task-clock")[1], 45 * MS)

    def test_samples_name_the_thread_and_its_stack(self):
        host = self.recording_host(HINDSTAT_PMU_SAMPLE="cpu-clock@999")
        self.skip_unless_allowed("cpu-clock")
        host.on(0, "burn", 300 * MS)
        tid = host.on(0, "tid")
        host.finish()
        rows = self.sql("SELECT tid, stack, weight FROM pmu_samples WHERE stack GLOB '*burn_cpu*'")
        self.assertEqual({row[0] for row in rows}, {tid})
        self.assertGreater(sum(row[2] for row in rows), 150 * MS)
        if not SANITIZER:
            self.assertRegex(max(rows, key=lambda row: row[2])[1], r"work;.*burn_cpu[^;]*$")

    def test_a_denied_pmu_is_a_stored_status_and_all_else_is_recorded(self):
        host = self.host()
        self.assertEqual(host.deny_perf_events(), 0)
        host.start(pmu_events="task-clock", pmu_sample="cpu-clock@99")
        host.add(host.counter("c"), 1)
        host.finish()
        self.assertEqual({name: status for name, (status, _) in self.statuses().items()},
                         {"task-clock": "denied", "cpu-clock": "denied"})
        self.assertRegex(self.statuses()["task-clock"][1], "paranoid|seccomp")
        self.assertEqual((self.sql("SELECT * FROM pmu_counts"), self.total("c")), ([], 1))

    def test_a_misspelt_event_is_a_stored_status_with_the_nearest_name(self):
        self.recording_host(HINDSTAT_PMU_EVENTS="task-clokc").finish()
        status, detail = self.statuses()["task-clokc"]
        self.assertEqual(status, "unknown")
        self.assertIn("task-clock", detail)
