"""Making traces by importing them, for the tests of the trace reports and exports."""

import decimal
import json
import random

from support import SEED
from tracing import ZERO_NS, TracerCase


def span(name, start_ns, end_ns, tid=1, pid=1, cat=None, **args):
    event = {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start_ns / 1000,
             "dur": (end_ns - start_ns) / 1000, "args": args}
    return {**event, "cat": cat} if cat else event


def moment(offset_ns):
    """As --since and --until take it."""
    return "@%d.%09d" % divmod(ZERO_NS + offset_ns, 10**9)


def offset_of(text):
    """Of a time in a report, within the second of ZERO_NS."""
    return int(text[-10:-1])


def nanoseconds(microseconds):
    return int(decimal.Decimal(microseconds) * 1000)


class TraceCase(TracerCase):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)

    def import_events(self, events, *options):
        text = json.dumps({"baseTimeNanoseconds": ZERO_NS, "traceEvents": events})
        self.hindstat("import", "-", *options, stdin=text)

    def rows(self, command, *arguments, **options):
        """With numbers as numbers."""
        return json.loads(self.hindstat(command, "--format", "json", *arguments, **options).stdout)

    def export(self, form, *arguments):
        return self.hindstat("export", "--format", form, *arguments).stdout

    def chrome(self, *arguments):
        """The events, each with `at` in nanoseconds since ZERO_NS."""
        trace = json.loads(self.export("chrome", *arguments), parse_float=decimal.Decimal)
        for event in trace["traceEvents"]:
            event["at"] = trace["baseTimeNanoseconds"] + nanoseconds(event["ts"]) - ZERO_NS
        return trace["traceEvents"]

    def random_spans(self, count, tids=(1, 2)):
        """(name, start, end, tid). They nest, overlap, touch and coincide."""
        starts = [self.random.randrange(200) for _ in range(count)]
        return [(f"s{number}", start, start + self.random.choice((0, 1, 3, 10, 40, 150)),
                 self.random.choice(tids)) for number, start in enumerate(starts)]

    def die_in_a_request(self):
        """Records two finished spans and an async one, and is killed with three open."""
        host = self.recording_host()
        serve, fetch = host.op("serve"), host.op("fetch", "peer=a")
        host.begin(0, serve, 2**64 - 1)
        host.begin(1, fetch)
        host.end(1, 2)
        host.end(0, 0)
        host.async_begin(0, host.op("wait"), 5)
        host.async_end(0, 1)
        host.async_begin(1, host.op("wait"), 6)
        host.begin(0, serve, 7)
        host.begin(1, fetch)
        host.process.kill()
        host.process.wait()
        return host.pid
