"""`export --format prometheus`, read as Prometheus would, and checked by its own promtool."""

import os
import re
import shutil

from host import FAIL, MS, OK, HostCase
from support import SOURCE

PROMTOOL = shutil.which("promtool", path=f"{os.environ['PATH']}:{SOURCE / 'build' / 'tools'}")

AWKWARD = ("a.b", "a_b", "A-b", "kvCache.Hits", "请求", "9lives", "x:y", 'say "hi" \\', "wait.ms",
           "ms", "k.b", "net.kilo.bits", "up.minutes", "jobs.total", "conn.count", "x.sum",
           "x.bucket", "my.counter", "gauge", "op.calls", "op.duration.seconds", "pmu.events",
           "last.record.timestamp.seconds", "n" * 5000 + "1", "n" * 5000 + "2", "bell\a")
LABELS = "le=1,quantile=2,gpu.id=3,gpu_id=4,GpuId=5,__name__=6,Name=7,0=8,节点=9,卡=10,job=11,Node=12"


def unescape(text):
    return re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), text)


def parse(text):
    """Values by metric and labels. No sample may come twice."""
    samples = {}
    for line in text.split("\n")[:-1]:
        if not line.startswith("#"):
            metric, labels, value = re.fullmatch(r"(\w+)\{(.*)\} (\S+)", line).groups()
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)
            key = metric, frozenset((name, unescape(text)) for name, text in pairs)
            assert key not in samples and len(dict(pairs)) == len(pairs), line
            samples[key] = float(value)
    return samples


class Metrics(HostCase):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_FAMILIES"] = "process=off,cgroup=off,hindstat=off"

    def export(self, *options):
        return self.hindstat("export", "--format", "prometheus", *options).stdout

    def values(self, metric, *keys, options=()):
        return {tuple(dict(labels).get(key) for key in keys): value
                for (name, labels), value in parse(self.export(*options)).items()
                if name == "hindstat_" + metric}

    def test_a_total_goes_on_across_resets_and_restarts(self):
        for rank, amount in ((0, 5), (0, 70), (1, 900)):
            host = self.recording_host(HINDSTAT_LABELS=f"rank={rank}")
            sent, cpu = host.counter("net.sent", "peer=a"), host.counter("busy_ns")
            host.counter_describe(sent, "bytes", "what went \\ out")
            host.counter_describe(cpu, "ns", None)
            host.add(sent, amount)
            host.reset()
            host.add(sent, 1)
            host.add(cpu, 1500 * MS)
            host.finish()
        self.assertEqual(self.values("net_sent_bytes_total", "name", "node", "peer", "rank"), {
            ("net.sent", "node1", "a", "0"): 77, ("net.sent", "node1", "a", "1"): 901})
        self.assertEqual(self.values("busy_seconds_total", "node", "rank", options=["--by=node"]),
                         {("node1", None): 4.5})
        self.assertIn("# HELP hindstat_net_sent_bytes_total what went \\\\ out\n", self.export())
        self.assertEqual(self.values("last_record_timestamp_seconds", "node"),
                         {("node1",): self.value("SELECT max(end_ns) FROM counters") / 10**9})

    def test_an_op_has_a_histogram_and_every_outcome(self):
        host = self.recording_host()
        durations = [0, 1000, 1100, MS, MS, 2 * MS, 300_000 * MS]
        for duration in durations:
            host.record(host.op("serve"), duration, OK)
        host.count(host.op("serve"), FAIL)
        host.finish()
        buckets = self.values("op_duration_seconds_bucket", "le")
        self.assertEqual(len(buckets), 26)
        for (bound,), count in buckets.items():
            self.assertEqual(count, sum(ns / 10**9 <= float(bound) for ns in durations), bound)
        self.assertEqual(self.values("op_duration_seconds_sum"), {(): sum(durations) / 10**9})
        self.assertEqual(self.values("op_duration_seconds_count"), {(): 7})
        self.assertEqual(self.values("op_calls_total", "outcome"), {
            ("ok",): 7, ("fail",): 1, ("timeout",): 0, ("full",): 0, ("empty",): 0})

    def test_a_gauge_goes_when_its_process_ends(self):
        host = self.recording_host()
        host.add(host.counter("items"), 1)
        host.set(host.gauge("depth"), -2.5)
        host.flush()
        self.assertEqual(self.values("depth"), {(): -2.5})
        host.finish()
        self.assertEqual(self.values("depth"), {})
        self.assertEqual(self.values("depth", options=["--since", "1h"]), {(): -2.5})

    def record_awkward_names(self):
        host = self.recording_host(HINDSTAT_LABELS='note=two\nlines "q" \\\\')
        for number, name in enumerate(AWKWARD, 1):
            host.add(host.counter(name), number)
            host.set(host.gauge(name), -number)
        host.record(host.op(AWKWARD[7], LABELS), 5, OK)
        host.add(host.counter("same", "k="), 20)
        host.add(host.counter("same"), 3)
        host.flush()

    def test_series_whose_names_come_out_alike_stay_apart(self):
        self.record_awkward_names()
        samples = parse(self.export())
        found = {(dict(labels).get("name"), value): metric
                 for (metric, labels), value in samples.items()}
        for number, name in enumerate(AWKWARD, 1):
            name = name.replace("\a", "\\x07")
            self.assertNotEqual(found[name, number], found[name, -number])
        self.assertEqual([found["a.b", 1], found["A-b", 3], found["kvCache.Hits", -4],
                          found["conn.count", -15], found["op.calls", 20], found["same", 23]], [
            "hindstat_ab_total", "hindstat_ab_total", "hindstat_kv_cache_hits",
            "hindstat_conn_count_value", "hindstat_op_calls_value_total", "hindstat_same_total"])
        labels, = (dict(labels) for metric, labels in samples if metric.endswith("seconds_sum"))
        self.assertEqual([labels.pop(key) for key in ("name", "node", "note")],
                         [AWKWARD[7], "node1", 'two\nlines "q" \\'])
        self.assertEqual(sorted(map(int, labels.values())), list(range(1, 13)))
        self.assertEqual((labels["gpu_id"], labels["label_le"]), ("4", "1"))

    def test_promtool_finds_no_fault(self):
        if not PROMTOOL:
            self.skipTest("it needs promtool, which `./dev deps` fetches")
        del self.env["HINDSTAT_FAMILIES"]
        self.env["HINDSTAT_PMU_EVENTS"] = "task-clock"
        self.record_awkward_names()
        done = self.run_program(PROMTOOL, "check", "metrics", stdin=self.export())
        self.assertEqual(done.stdout + done.stderr, "")

    def test_with_no_data_or_a_mistake_an_earlier_file_stays(self):
        self.record_awkward_names()
        self.hindstat("export", "-o", "a.prom", "same")
        before = (self.folder / "a.prom").read_text()
        self.assertEqual(len(parse(before)), 2)
        self.hindstat("export", "-o", "a.prom", "nothing", status=3)
        self.hindstat("export", "-o", "a.prom", "--by", "period", status=2)
        self.assertEqual((self.folder / "a.prom").read_text(), before)
