"""What the tests of <hindstat/trace.h> share."""

import json

from host import HostCase

NO_TASK = 2**64 - 1
PUSH, POP, HIT, MISS, SIZE = range(5)
GHZ = 10**9
ZERO_NS = 1_700_000_000 * GHZ  # The date of tick 0.


class TracerCase(HostCase):
    def open_tracer(self, host, frequency=GHZ, period_ns=0):
        """Gives a tracer and one track of it."""
        tracer = host.tracer("sim", frequency, period_ns, ZERO_NS)
        self.assertTrue(tracer, host.error())
        return tracer, host.add_track(host.add_process(tracer, "chip", 0), "core", None, 0)

    def query(self, sql):
        """Rows as tuples, through `hindstat sql`."""
        done = self.hindstat("sql", sql, "--format", "json", status=None)
        self.assertIn(done.returncode, (0, 3), done.stderr)
        return [tuple(row.values()) for row in json.loads(done.stdout or "[]")]

    def events(self, columns="type, name, ts_ns - ZERO AS at, duration_ns"):
        return self.query(f"SELECT {columns} FROM trace_events ORDER BY ts_ns, type, name"
                          .replace("ZERO", str(ZERO_NS)))

    def calls(self, name):
        return self.value("SELECT total(calls) FROM ops WHERE name = ?", name)

    def claims(self):
        return list(self.folder.glob("*-trace-*"))
