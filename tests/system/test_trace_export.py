"""export --format chrome, ftrace and lanes."""

import collections
import json
import os
import re
import shutil
import unittest

from support import BUILD, HINDSTAT, pick
from traces import TraceCase, moment, nanoseconds, span
from tracing import HIT, NO_TASK, POP, PUSH, ZERO_NS

ODD_NAME = 'a "b" \\ | é\n</script>\x1b'
VIEWER = BUILD / "viewer"  # `./dev viewer` fills it.

READ_WITH_DEVTOOLS = """
import fs from 'node:fs';
import '@paulirish/trace_engine/analyze-trace.mjs';
import {TraceModel} from '@paulirish/trace_engine';
const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(fs.readFileSync(0)).traceEvents);
const {Meta, Renderer} = model.parsedTrace().data;
const rows = [];
for (const [pid, process] of Renderer.processes)
    for (const thread of process.threads.values())
        for (const entry of thread.entries.filter(entry => entry.ph === 'X')) {
            const node = Renderer.entryToNode.get(entry);
            rows.push([Meta.processNames.get(pid).args.name, thread.name, entry.name, node.depth,
                       Math.round(node.selfTime * 1000)]);
        }
console.log(JSON.stringify(rows));
"""


class ExportCase(TraceCase):
    def simulate(self):
        host = self.host()
        tracer = host.tracer("sim", 10**9, 0, ZERO_NS)
        core = host.add_process(tracer, "core 0", 5)
        cube = host.add_track(core, "cube", "matrix", 2)
        dma = host.add_track(core, "dma", None, 1)
        host.add_track(core, "spare", None, 3)
        host.track_span(dma, "load", 0, 1500, 11, "hint", "tile 3", "color", "good")
        host.track_begin(cube, "matmul", 2000, 12, "color", "#ff0000")
        host.track_span(cube, "inner", 2250, 2500, NO_TASK)
        host.track_end(cube, 4000)
        host.flow_tasks(tracer, "tile", 11, 12)
        host.track_instant(dma, "tick", 1750)
        for at, event, items in ((1500, PUSH, 3), (2000, POP, 1), (3000, HIT, 4)):
            host.track_count(cube, "ready", at, event, items)
        host.track_begin(dma, "hung", 3500, NO_TASK)
        host.must(host.tracer_close(tracer))


def of_phase(events, phases, *members):
    return sorted(tuple(event.get(member) for member in members)
                  for event in events if event["ph"] in phases)


def levels(events, name):
    return [(event["at"], event["args"]["value"]) for event in events
            if event["ph"] == "C" and event["name"] == name]


class Chrome(ExportCase):
    def assert_round_trip(self):
        copy = self.folder / "copy.db"
        self.hindstat("import", "-", "-d", copy, stdin=self.export("chrome"))
        question = ("latency", "--exact", "--by", "kind,outcome,peer")
        self.assertEqual(self.rows(*question, "-d", copy), self.rows(*question))
        columns = ("time", "type", "name", "labels", "duration_ns", "id", "device", "correlation")

        def finished(*store):
            return [row for row in pick(self.rows("spans", *store), *columns) if row[1] == "span"]

        self.assertCountEqual(finished("-d", copy), finished())
        return copy

    def test_an_import_comes_back_the_same(self):
        pairs = [{"ph": phase, "name": "job", "cat": "c", "id": "0x1", "pid": 1, "tid": 1, "ts": at}
                 for phase, at in (("b", 1), ("b", 2), ("e", 3.001), ("e", 9))]
        self.import_events([span(*one) for one in self.random_spans(500)] + pairs + [
            span(ODD_NAME, -5000, 2**53 // 1000 * 1000 // 2**20, pid="GPU 0", tid="stream 7"),
            span("", 1, 2, pid=2**40, tid=-1), {**span("bare", 1, 2), "args": [1, "}"]},
            {**span("not a kernel", 3, 4, cat="kernel"), "hst_kind": "span"},
            span("gemm", 5, 6, cat="kernel", device=1, stream=2, correlation=3)])
        self.import_events([span("same pid", 0, 9)], "--node", "other")
        self.assert_round_trip()
        self.assertEqual(len(set(of_phase(self.chrome(), "X", "pid"))), 4)

    def test_a_death_comes_back_with_its_open_spans_unfinished(self):
        pid = self.die_in_a_request()
        copy = self.assert_round_trip()
        events = self.chrome()
        self.assertEqual(of_phase(events, "BE", "ph", "name", "pid"),
                         [("B", "fetch", pid), ("B", "serve", pid)])
        self.assertEqual(of_phase(events, "be", "ph"), [("b",), ("b",), ("e",)])
        self.assertEqual([row["name"] for row in self.rows("spans", "-d", copy)
                          if row["type"] == "unfinished"], ["wait", "serve", "fetch"])

    def test_tracks_colours_flows_and_queues(self):
        self.simulate()
        events = self.chrome()
        names = {event["tid"]: event["args"]["name"] for event in events
                 if event["name"] == "thread_name"}
        orders = {names[event["tid"]]: event["args"]["sort_index"] for event in events
                  if event["name"] == "thread_sort_index"}
        self.assertEqual(orders, {"dma": 1, "cube": 2, "spare": 3})
        self.assertEqual(
            sorted((event["at"], event["ph"], event["name"], names[event["tid"]],
                    nanoseconds(event.get("dur", 0)), event.get("cname"), event.get("bp"))
                   for event in events if event["ph"] not in "MC"),
            [(0, "X", "load", "dma", 1500, "good", None), (0, "s", "tile", "dma", 0, None, None),
             (1750, "i", "tick", "dma", 0, None, None),
             (2000, "X", "matmul", "cube", 2000, None, None),
             (2000, "f", "tile", "cube", 0, None, "e"),
             (2250, "X", "inner", "cube", 250, None, None),
             (3500, "B", "hung", "dma", 0, None, None)])
        self.assertEqual(len(set(of_phase(events, "sf", "id"))), 1)
        self.assertIn({"hint": "tile 3", "color": "good", "id": "11"},
                      [event.get("args") for event in events])
        self.assertEqual(levels(events, "ready (cube)"), [(0, 0), (1500, 3), (2000, 2), (4000, 2)])
        self.assertEqual(levels(events, "ready hits (cube)"), [(0, 0), (3000, 4), (4000, 4)])

    def test_a_window_has_the_spans_that_reach_into_it_and_the_depth_so_far(self):
        self.simulate()
        events = self.chrome("--since", moment(2500), "--until", moment(3500))
        self.assertEqual(of_phase(events, "XBisf", "name"), [("matmul",)])
        self.assertEqual(levels(events, "ready (cube)"), [(2500, 2), (3500, 2)])

    def test_flows_of_two_runs_do_not_meet_and_their_ids_fit_a_double(self):
        for node in "ab":
            self.import_events([{"ph": phase, "name": "f", "pid": 1, "tid": 1, "ts": 1, "id": id}
                                for phase in "sf" for id in (1, 2**64 - 1, "x")], "--node", node)
        ids = collections.Counter(id for id, in of_phase(self.chrome(), "sf", "id"))
        self.assertEqual(list(ids.values()), [2] * 6)
        self.assertLess(max(ids), 2**53)

    def test_counters_and_gauges_of_each_period_are_tracks(self):
        host = self.recording_host()
        hits, depth = host.counter("hits", "peer=a"), host.gauge("depth")
        host.set(depth, 2.5)
        for amount in range(1, 71):
            host.add(hits, amount)
            host.flush()
        host.finish()
        events = self.chrome("hits", "depth")
        periods = self.sql("SELECT start_ns - ?, duration_ns FROM slices WHERE tier = 0"
                           " ORDER BY period", ZERO_NS)
        rates = levels(events, "hits{peer=a} per s")
        self.assertEqual([at for at, _ in rates], [at for at, _ in periods])
        self.assertEqual([round(rate * ns / 10**9) for (_, rate), (_, ns) in zip(rates, periods)],
                         [*range(1, 71), 0])
        self.assertEqual({value for _, value in levels(events, "depth")[1:]}, {2.5})
        inside = periods[66][0] + 1
        late = self.chrome("hits", "--since", moment(inside))
        self.assertEqual(levels(late, "hits{peer=a} per s"), [(inside, rates[66][1]), *rates[67:]])

    def test_an_imported_counter_keeps_its_name_and_id(self):
        self.import_events([{"ph": "C", "name": "heap", "id": "0x1", "pid": 3, "ts": 1,
                             "args": {"used": 0.1}}])
        self.assertEqual([(event["name"], event["id"], event["pid"], float(event["args"]["value"]))
                          for event in self.chrome() if event["ph"] == "C"],
                         [("heap.used", "0x1", 3, 0.1)])

    @unittest.skipUnless(shutil.which("node") and (VIEWER / "node_modules").is_dir(),
                         "Chrome's trace engine is not installed; `./dev viewer` does that")
    def test_the_trace_engine_of_chromes_devtools_reads_it(self):
        self.simulate()
        done = self.run_program("node", "--input-type=module", "-e", READ_WITH_DEVTOOLS,
                                stdin=self.export("chrome"), cwd=VIEWER)
        self.assertCountEqual(json.loads(done.stdout), [["core 0", "dma", "load", 0, 1500],
                                                        ["core 0", "cube", "matmul", 0, 1750],
                                                        ["core 0", "cube", "inner", 1, 250],
                                                        ["core 0", "dma", "hung", 0, 0]])
        self.die_in_a_request()
        done = self.run_program("node", "--input-type=module", "-e", READ_WITH_DEVTOOLS,
                                stdin=self.export("chrome", "--since", "1h"), cwd=VIEWER)
        self.assertEqual([row[2:4] for row in json.loads(done.stdout)][:2],
                         [["serve", 0], ["fetch", 1]])


LINE = re.compile(r"(\S+)-(\d+) \( *([-\d]+)\) \[(\d+)\] \.{4} (\d+)\.(\d{9}): (\w+): (.*)")


class Ftrace(ExportCase):
    def lines(self):
        """(task, tid, core, time, function, text)"""
        lines = [LINE.fullmatch(line).groups() for line in self.export("ftrace").split("\n")[:-1]
                 if not line.startswith("#")]
        lines = [(task, int(tid), int(core), int(seconds + fraction), function, text)
                 for task, tid, _, core, seconds, fraction, function, text in lines]
        self.assertEqual(lines, sorted(lines, key=lambda line: line[3]))
        return lines

    def test_marks_and_the_core_view(self):
        self.simulate()
        lines = self.lines()
        marks = [(at, task, re.sub(r"\|\d+", "", text, count=1))
                 for task, _, _, at, function, text in lines if function == "tracing_mark_write"]
        self.assertEqual([mark for mark in marks if mark[2][0] != "C"], [
            (0, "dma", "B|load"), (1500, "dma", "E"), (1750, "dma", "I|tick"),
            (2000, "cube", "B|matmul"), (2250, "cube", "B|inner"), (2500, "cube", "E"),
            (3500, "dma", "B|hung"), (4000, "cube", "E")])
        self.assertIn((1500, "core_0", "C|ready (cube)|3"), marks)
        switch = re.compile(r"prev_comm=(\S+) prev_pid=\d+ prev_prio=120 prev_state=[RS] ==> "
                            r"next_comm=(\S+) next_pid=\d+ next_prio=120")
        self.assertEqual([(at, core, *switch.fullmatch(text).groups())
                          for _, _, core, at, what, text in lines if what == "sched_switch"],
                         [(0, 0, "swapper/0", "dma"), (1500, 0, "dma", "swapper/0"),
                          (2000, 1, "swapper/1", "cube"), (3500, 0, "swapper/0", "dma"),
                          (4000, 1, "cube", "swapper/1")])

    def test_a_reader_with_a_stack_gets_every_span_back(self):
        spans = self.random_spans(400) + [(ODD_NAME, 5, 6, 1)]
        self.import_events([span(*one) for one in spans])
        stacks, started, found = collections.defaultdict(list), {}, []
        for _, tid, _, at, function, text in self.lines():
            phase, _, *rest = text.split("|") if function != "sched_switch" else "  "
            if phase == "B":
                stacks[tid].append((*rest, at))
            elif phase == "E":
                found.append((*stacks[tid].pop(), at, tid))
            elif phase == "S":
                started[rest[1]] = at
            elif phase == "F":
                found.append((rest[0], started.pop(rest[1]), at, tid))
        self.assertCountEqual(found, spans[:-1] + [('a "b" \\ _ é_</script>_', 5, 6, 1)])

    def test_real_threads_have_no_switches(self):
        pid = self.die_in_a_request()
        lines = [line for line in self.lines() if not line[5].startswith("C|")]
        self.assertEqual([(line[1], line[5][0]) for line in lines],
                         [(pid, phase) for phase in "BBEESFSBB"])


class Lanes(ExportCase):
    def test_each_track_lists_its_tasks_in_order(self):
        self.simulate()
        document = json.loads(self.export("lanes"))
        self.assertEqual(document["base_time_ns"], ZERO_NS)
        self.assertEqual(
            [(lane["process"], lane["track"], lane["class"],
              pick(lane["tasks"], "name", "start_ns", "end_ns", "depth", "id"))
             for lane in document["lanes"]],
            [("core 0", "dma", None, [("load", 0, 1500, 0, "11"), ("hung", 3500, None, 0, None)]),
             ("core 0", "cube", "matrix",
              [("matmul", 2000, 4000, 0, "12"), ("inner", 2250, 2500, 1, None)]),
             ("core 0", "spare", None, [])])
        self.assertEqual(document["lanes"][0]["tasks"][0]["args"]["hint"], "tile 3")
        chosen = json.loads(self.export("lanes", "--where", "class=matrix"))["lanes"]
        self.assertEqual(pick(chosen, "track"), [("cube",)])


class Command(ExportCase):
    def test_the_ending_chooses_the_format(self):
        self.simulate()
        for name, form in (("t.JSON", "chrome"), ("t.ftrace", "ftrace")):
            self.hindstat("export", "-o", name)
            self.assertEqual((self.folder / name).read_text(), self.export(form))
        self.assertIn("needs --format", self.hindstat("export", status=2).stderr)
        self.assertIn("'chrome'", self.hindstat("export", "--format=chrom", status=2).stderr)

    def test_with_nothing_to_write_an_earlier_file_stays(self):
        self.simulate()
        (self.folder / "out").write_text("earlier")
        for form in ("chrome", "ftrace", "lanes"):
            self.hindstat("export", "--format", form, "nothing", "-o", "out", status=3)
            self.assertEqual(self.hindstat("export", "--format", form, "no", status=3).stdout, "")
        self.assertEqual([path.read_text() for path in self.folder.glob("out*")], ["earlier"])

    @unittest.skipUnless(os.path.exists("/dev/full"), "there is no /dev/full")
    def test_a_full_disk_is_an_error(self):
        self.simulate()
        with open("/dev/full", "w") as full:
            done = self.run_program(HINDSTAT, "export", "--format=chrome", stdout=full, status=2)
        self.assertIn("No space left", done.stderr)


if __name__ == "__main__":
    unittest.main()
