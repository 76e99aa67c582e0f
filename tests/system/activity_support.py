"""What the tests of activity and of the adapters share."""

import json
import time

from host import HostCase
from support import BUILD, pick

API, KERNEL, MEMCPY, COMM, MARKER = (1 << i for i in range(5))
ON_DEVICE, ASYNC, INSTANT, MAY_WAIT = (1 << i for i in range(4))
NO_STREAM = 2**64 - 1
T0 = time.time_ns()


def vendor_file(name):
    return BUILD / "tests" / "vendors" / name


def words(**members):
    return [word for pair in members.items() for word in pair]


def record(kind, name, start=0, end=10, **members):
    """A command of the host, with times that count from T0."""
    return ["activity", *words(kind=kind, name=name, start=T0 + start, end=T0 + end, **members)]


class ActivityCase(HostCase):
    def events(self, columns, where="1"):
        """Sorted by start. Missing values are None, and `args` is parsed."""
        columns = columns.replace("args", "json(args)")
        query = f"SELECT json_array({columns}) AS row FROM trace_events WHERE {where}" \
                " ORDER BY ts_ns, name"
        return [tuple(json.loads(row["row"])) for row in self.report("sql", query, status=None)]

    def calls(self):
        """{(kind, name): calls}"""
        rows = self.sql("SELECT kind, name, sum(calls) FROM ops GROUP BY 1, 2")
        return {(kind, name): calls for kind, name, calls in rows}

    def open_spans(self):
        return sorted(name for name, in pick(self.report("stuck"), "name"))

    def reason_for(self, cause):
        rows = self.report("series", "hindstat.lost", "--where", f"cause={cause}")
        return rows[0]["help"]
