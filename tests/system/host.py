"""A recording program that a test steers one call at a time; see drivers/api.c."""

import contextlib
import functools
import json
import sqlite3

from support import Case, driver, skip_fork_under_sanitizer, wait_until

OK, FAIL, TIMEOUT, FULL, EMPTY = range(5)
EINVAL, ENOMEM, EIO, EACCESS, EFORMAT, EBUSY, ESTATE = range(-1, -8, -1)
MS = 1_000_000
MOST = 2**63 - 1


class Host:
    """`host.add(counter, 5)` sends the command `add`, and returns its answer. None is NULL."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def send(self, *words):
        if words[0] == "fork":
            skip_fork_under_sanitizer()
        print(*("NULL" if word is None else word for word in words), sep="\t",
              file=self.process.stdin, flush=True)

    def answer(self):
        line = self.process.stdout.readline()
        if not line:
            raise AssertionError(
                f"the host ended with {self.process.wait()}: {self.process.stderr.read()}")
        return line.rstrip("\n")

    def call(self, *words):
        self.send(*words)
        return int(self.answer())

    def __getattr__(self, command):
        return functools.partial(self.call, command)

    def error(self):
        self.send("error")
        return self.answer()

    def try_start(self, **options):
        return self.call("start", *(word for pair in options.items() for word in pair))

    def must(self, rc):
        if rc != 0:
            raise AssertionError(f"the call returned {rc}: {self.error()}")

    def start(self, **options):
        self.must(self.try_start(**options))

    def flush(self):
        self.must(self.call("flush"))

    def reset(self):
        self.must(self.call("reset"))

    def stop(self):
        self.must(self.call("stop"))

    @contextlib.contextmanager
    def child(self):
        """Within the block, commands go to a forked child. Gives its pid."""
        yield self.call("fork")
        status = self.call("exit", 0)
        if status != 0:
            raise AssertionError(f"the child ended with the wait status {status}")

    def finish(self, status=0):
        """Returns from main. The library must not have printed."""
        out, err = self.process.communicate(timeout=60)
        if (self.process.returncode, out, err) != (status, "", ""):
            raise AssertionError(f"the host ended with {self.process.returncode}: {out}{err}")


class HostCase(Case):
    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_PERIOD"] = "1d"  # So the tests decide where periods end.

    def host(self, **env):
        return Host(self.start(driver("api"), env=env, errors="surrogateescape"))

    def recording_host(self, **env):
        host = self.host(**env)
        host.start()
        return host

    def column(self, query, *parameters):
        return [row[0] for row in self.sql(query, *parameters)]

    def total(self, name):
        """Of a counter's deltas, or None if it has no rows."""
        return self.value("SELECT sum(delta) FROM counters WHERE name = ?", name)

    def losses(self):
        rows = self.sql("SELECT labels, sum(delta) FROM counters WHERE name = 'hindstat.lost'"
                        " GROUP BY labels")
        return {json.loads(labels)["cause"]: count for labels, count in rows}

    def traced(self):
        return self.value("SELECT coalesce(sum(events), 0) FROM trace_blocks")

    def wait_for_rows(self, query, *parameters):
        def rows():
            with contextlib.suppress(sqlite3.OperationalError):  # There may be no store yet.
                return self.sql(query, *parameters)

        return wait_until(rows, f"this gives rows: {query}")
