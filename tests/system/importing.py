"""What the tests of `hindstat import` share."""

import json

from support import Case


def span(name, ts, dur, **more):
    return {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, **more}


def event(ph, name, ts, **more):
    """With a name of None, it has none."""
    return {"ph": ph, **({} if name is None else {"name": name}), "pid": 1, "tid": 1, "ts": ts,
            **more}


class ImportCase(Case):
    def write(self, content, name="trace.json"):
        """Takes bytes, text, or a value to write as JSON."""
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def load(self, content, *options, **how):
        """Imports it, and returns the finished process."""
        return self.hindstat("import", self.write(content), *options, **how)

    def events(self, columns, condition="1"):
        """Tuples from trace_events, in the order of their starts."""
        query = f"SELECT {columns} FROM trace_events WHERE {condition} ORDER BY ts_ns, name"
        rows = json.loads(self.hindstat("sql", query, "--format", "json", status=None).stdout)
        return [tuple(row.values()) for row in rows]

    def spans(self):
        return self.events("name, ts_ns, duration_ns", "type = 'span'")

    def skipped(self):
        return dict(self.sql("SELECT json_extract(labels, '$.cause'), sum(delta) FROM counters"
                             " WHERE name = 'hindstat.lost' GROUP BY 1"))
