"""The reports and their common options, on a store whose every number is known."""

import contextlib
import shutil
import sqlite3
import time

from host import EMPTY, FAIL, FULL, OK, TIMEOUT, HostCase
from support import pick

SECOND = 10**9
MARCH_FIRST = 1772323200  # 2026-03-01T00:00:00Z


class FleetCase(HostCase):
    """Two nodes with three periods each. Period N starts at N-1 o'clock, and lasts 10 s."""

    def setUp(self):
        super().setUp()
        self.env["HINDSTAT_FAMILIES"] = "process=off,cgroup=off,hindstat=off"
        self.pids = [self.record("gpu2", 1, "release=a"), self.record("gpu10", 10, "release=b")]
        self.edit(f"""
            DELETE FROM slices WHERE tier > 0;  -- These rollups are of other times.
            UPDATE slices SET start_ns = ({MARCH_FIRST} + (period - 1) * 3600) * {SECOND};
            UPDATE slices SET end_ns = start_ns + 10 * {SECOND}, duration_ns = 10 * {SECOND};
            UPDATE run_rows SET start_ns = {MARCH_FIRST * SECOND},
                                end_ns = (SELECT max(end_ns) FROM slices)""")

    def edit(self, script):
        with contextlib.closing(sqlite3.connect(self.db)) as store:
            store.executescript(script)

    def record(self, node, scale, labels):
        host = self.recording_host(HINDSTAT_NODE=node, HINDSTAT_LABELS=labels)
        near, far = host.op("kv.get", "peer=near"), host.op("kv.get", "peer=far")
        push, sent, depth = host.op("queue.push"), host.counter("net.sent"), host.gauge("depth")
        for duration in range(1, 11):
            host.record(near, duration * scale, OK, duration)
        host.count(push, FULL)
        host.add(sent, 50 * scale)
        host.set(depth, scale)
        host.flush()
        host.flush()
        for outcome in (FAIL, TIMEOUT, EMPTY):
            host.record(far, (9 + outcome) * scale + 1, outcome, 2**64 - outcome)
        host.add(sent, 5 * scale)
        host.set(depth, -scale)
        host.finish()
        return str(host.pid)


class Latency(FleetCase):
    def test_it_merges_runs_periods_labels_and_outcomes(self):
        calls = [(n, 0) for n in range(1, 11)] + [(10, 1), (11, 1), (13, 1)]
        values = sorted(n * scale + extra for scale in (1, 10) for n, extra in calls)
        self.assertEqual(self.report("latency"), [{
            "name": "kv.get", "count": "26", "total_ns": str(sum(values)), "min_ns": "1",
            "mean_ns": str(round(sum(values) / 26)), "p50_ns": str(values[12]),
            "p90_ns": str(values[23]), "p99_ns": "131", "p99.9_ns": "131", "max_ns": "131"}])

    def test_percentiles_are_those_asked_for(self):
        row, = self.report("latency", "-p", "0,p25", "--percentiles=99.99,100", "--where",
                           "node=gpu2", "--where", "peer=near")
        self.assertEqual(list(row.items())[5:-1], [
            ("p0_ns", "1"), ("p25_ns", "3"), ("p99.99_ns", "10"), ("p100_ns", "10")])

    def test_an_idle_bucket_has_no_percentile_rather_than_zero(self):
        self.assertEqual(pick(self.report("latency", "--every", "1h"), "time", "count", "max_ns"), [
            ("2026-03-01T00:00:00.000000000Z", "20", "100"),
            ("2026-03-01T01:00:00.000000000Z", "0", ""),
            ("2026-03-01T02:00:00.000000000Z", "6", "131")])


class OtherReports(FleetCase):
    def test_only_fail_and_timeout_are_failures(self):
        self.assertEqual(self.hindstat("failures", "--format", "csv").stdout,
                         "name,calls,ok,fail,timeout,full,empty,failure_ratio\n"
                         f"kv.get,26,20,2,2,0,2,{4 / 26}\n"
                         "queue.push,2,0,0,0,2,0,0\n")

    def test_deltas_fill_in_an_idle_period_and_carry_the_total(self):
        rows = self.report("deltas", "--where", "node=gpu10")
        self.assertEqual(list(rows[0])[:9], "time node pid period name labels delta rate_per_s "
                                            "total".split())
        self.assertEqual(pick(rows, "period", "delta", "rate_per_s", "total"), [
            ("1", "500", "50", "500"), ("2", "0", "0", "500"), ("3", "50", "5", "550")])

    def test_rates_of_runs_side_by_side_add_up(self):
        self.assertEqual(self.report("deltas", "--by", "name", "--until", f"@{MARCH_FIRST + 1}"),
                         [{"name": "net.sent", "delta": "550", "rate_per_s": "55"}])

    def test_gauges_give_the_latest_and_the_extremes(self):
        self.assertEqual(pick(self.report("gauges", "--by", "node"), "node", "last", "min", "max"),
                         [("gpu2", "-1", "-1", "1"), ("gpu10", "-10", "-10", "10")])

    def test_slowest_names_the_process_and_the_whole_id(self):
        self.assertEqual(pick(self.report("slowest"), "duration_ns", "pid", "id", "outcome"), [
            (str((9 + outcome) * 10 + 1), self.pids[1], str(2**64 - outcome), word)
            for outcome, word in ((EMPTY, "empty"), (TIMEOUT, "timeout"), (FAIL, "fail"))])

    def test_runs_are_chosen_by_label_and_by_the_start_of_an_id(self):
        run, = self.report("runs", "--where", "release=b")
        self.assertEqual(pick([run], "node", "pid", "program", "labels", "state", "exit_status"),
                         [("gpu10", self.pids[1], "api_driver", "release=b", "exited", "0")])
        self.assertEqual(self.report("runs", "--where", f"run={run['run'][:12]}"), [run])

    def test_runs_are_chosen_and_grouped_by_state(self):
        host = self.recording_host(HINDSTAT_NODE="gpu3")
        host.flush()
        for condition, nodes in (("state=running", ["gpu3"]), ("state=EXITED", ["gpu2", "gpu10"]),
                                 ("state!=exited", ["gpu3"]), ("state=r*", ["gpu3"])):
            rows = self.report("runs", "--where", condition)
            self.assertCountEqual([row["node"] for row in rows], nodes)
        self.assertEqual([list(row.items())[0] for row in self.report("runs", "--by", "state")],
                         [("state", "exited")] * 2 + [("state", "running")])
        self.assertEqual(len(self.report("forget", "-n", "--where", "state!=died")), 2)
        for condition, status, said in (("state=died", 3, "found no such runs"),
                                        ("state=dead", 2, "one of running, exited, died"),
                                        ("program=x", 3, "the column is no key"),
                                        ("kind=span", 0, "--where kind is left out")):
            self.assertIn(said, self.hindstat("runs", "--where", condition, status=status).stderr)

    def test_a_key_of_other_commands_is_said_to_be_theirs(self):
        for command, key, others in (("latency", "state", "postmortem, runs, forget"),
                                     ("runs", "track", "spans, activity, queues, export")):
            self.assertIn(f"it is a key only in {others}\n",
                          self.hindstat(command, "--where", f"{key}=died", status=3).stderr)

    def test_series_are_listed_once_with_their_number_of_runs(self):
        self.assertEqual(pick(self.report("series"), "name", "labels", "type", "runs"), [
            ("depth", "", "gauge", "2"), ("kv.get", "peer=far", "op", "2"),
            ("kv.get", "peer=near", "op", "2"), ("net.sent", "", "counter", "2"),
            ("queue.push", "", "op", "2")])

    def test_info_counts_what_is_there_and_what_was_lost(self):
        host = self.recording_host(HINDSTAT_FAMILIES="", HINDSTAT_PMU_EVENTS="no-such-event")
        host.repeat(3, "set", host.gauge("depth"), "nan")
        host.finish()
        facts = dict(pick(self.report("info"), "name", "value"))
        self.assertEqual([facts[name] for name in ("runs", "periods", "lost", "file_bytes",
                                                   "unavailable.no-such-event")],
                         ["3", "7", "3", str(self.db.stat().st_size), "1"])
        self.assertRegex(self.hindstat("deltas").stderr, r"warning: .*lost.*: 3\n")

    def test_sql_reads_the_views_and_cannot_write(self):
        query = "select hst_percentile(histogram, 100) p, 0.1 p, null n, x'00ff' b from ops"
        self.assertEqual(self.report("sql", query),
                         [{"p": "131", "p_2": "0.1", "n": "", "b": "00ff"}])
        self.assertEqual(self.report("sql", "-", stdin="-- two\nselect count(*) n from runs;\n"),
                         [{"n": "2"}])
        self.hindstat("sql", "delete from slices", status=2)
        self.assertEqual(self.value("SELECT count(*) FROM slices"), 6)

    def test_sql_stops_an_endless_query_at_the_limit(self):
        endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
        self.assertEqual(self.report("sql", endless, "--limit", 2), [{"i": "1"}, {"i": "2"}])


class Now(HostCase):
    def test_a_window_may_end_later_today(self):
        host = self.recording_host()
        host.span(host.op("get", None), 1)
        host.finish()
        at_noon = f"--tz={12 - time.gmtime().tm_hour:+03}"
        rows = self.report("latency", at_noon, "--since", "11:00", "--until", "14:00")
        self.assertEqual(pick(rows, "count"), [("1",)])
        rows = self.report("diff", at_noon, "--base", "11:00..14:00", "--new", "11:00..")
        self.assertEqual(pick(rows, "new_calls"), [("1",), ("1",)])
        self.hindstat("latency", at_noon, "--since", "11:00", "--until", "10:00", status=2)


class CommonOptions(FleetCase):
    def calls(self, *options, **more):
        return sum(int(row["calls"]) for row in self.report("failures", *options, **more))

    def test_a_period_counts_where_it_starts(self):
        self.assertEqual(self.calls("--since", "2026-03-01T02:00:00Z"), 6)
        self.assertEqual(self.calls("--until", "2026-03-01T02:00:00Z"), 22)
        self.assertEqual(self.calls("--until", f"@{MARCH_FIRST + 7200}.000000001"), 28)
        self.hindstat("failures", "--since", "2026-03-01T02:00:01Z", status=3)

    def test_the_zone_applies_to_typed_times_days_and_tables_but_not_to_csv(self):
        for zone in ("America/Sao_Paulo", "-03:00", "UTC-03"):
            self.assertEqual(self.calls("--since", "2026-02-28 23:00", "--tz", zone), 6)
        days = ("deltas", "--every", "1d", "--tz", "Atlantic/Azores")  # An hour behind in winter.
        self.assertEqual(pick(self.report(*days), "time", "delta"), [
            ("2026-02-28T01:00:00.000000000Z", "550"), ("2026-03-01T01:00:00.000000000Z", "55")])
        self.assertIn("\n2026-02-28 00:00:00 ", self.hindstat(*days).stdout)

    def test_conditions_on_one_key_are_choices_and_on_two_must_both_hold(self):
        self.assertEqual(self.calls("--where", "outcome=fail", "--where", "outcome=FULL"), 4)
        self.assertEqual(self.calls("--where", "peer=far", "--where", "release=a"), 3)
        self.assertEqual(self.calls("--where", "peer!=near"), 8)  # queue.push has no peer.
        self.assertEqual(self.calls("--where", "family=queue", "--where", f"pid={self.pids[0]}"), 1)

    def test_a_pattern_is_an_exact_name_before_it_is_a_glob(self):
        self.assertEqual(self.calls("k?.*"), 26)
        host = self.recording_host()
        host.count(host.op("k?.*"), OK)
        host.count(host.op("[k]v"), OK)
        host.finish()
        self.assertEqual(self.calls("k?.*"), 1)
        self.assertEqual(self.calls("[k]*"), 1)

    def test_keys_become_the_first_columns_in_natural_order(self):
        rows = self.report("failures", "kv.get", "--by", "node,peer", "--by=name", "--every", "1d")
        self.assertEqual(list(rows[0])[:5], ["node", "peer", "name", "time", "calls"])
        self.assertEqual(pick(rows, "node", "peer", "calls"), [
            ("gpu2", "far", "3"), ("gpu2", "near", "10"), ("gpu10", "far", "3"),
            ("gpu10", "near", "10")])

    def test_no_two_columns_share_a_name(self):
        header = self.hindstat("slowest", "--by", "id,pid", "--every", "1d", "--format", "csv")
        self.assertEqual(header.stdout.split("\n")[0],
                         "label_id,pid,time,name,duration_ns,call_time,node,id,outcome,run")

    def test_sorting_comes_before_the_limit_and_puts_missing_values_last(self):
        by_hour = ("latency", "--every", "1h", "--sort")
        self.assertEqual(pick(self.report(*by_hour, "max"), "max_ns"), [("100",), ("131",), ("",)])
        for order in ("-max_ns", "max:desc"):
            self.assertEqual(pick(self.report(*by_hour, order, "--limit", 1), "count"), [("6",)])

    def test_a_folder_of_stores_counts_a_copied_run_once_and_says_what_it_left_out(self):
        (self.folder / "rack1").mkdir()
        shutil.copy(self.db, self.folder / "rack1" / "copy.sqlite")
        self.env["HINDSTAT_DB"] = str(self.folder / "rack1" / "other.db")
        self.record("gpu3", 1, "")
        (self.folder / "thumbs.db").write_text("not ours")
        self.assertEqual(self.calls("-d", self.folder, "-d", self.db), 42)
        self.assertIn("thumbs.db", self.hindstat("runs", "-d", self.folder).stderr)

    def test_coverage_goes_to_standard_error(self):
        self.assertEqual(self.hindstat("gauges", "--format", "json").stderr,
                         "covers 6 periods of 2 runs, from 2026-03-01 00:00:00.000 to "
                         "02:00:10.000\n")

    def test_no_data_has_its_own_status_in_every_report(self):
        for report in ("latency", "failures", "deltas", "gauges", "slowest", "runs", "series",
                       "incidents", "stuck", "postmortem"):
            with self.subTest(report):
                done = self.hindstat(report, "--where", "node=none", "--format", "json", status=3)
                self.assertEqual(done.stdout, "[]\n")
                self.assertIn("no data", done.stderr)

    def test_a_mistyped_name_or_key_gets_the_nearest(self):
        self.assertIn("did you mean 'kv.get'", self.hindstat("latency", "kv.gte", status=3).stderr)
        self.assertIn("hindstat deltas", self.hindstat("latency", "net.sent", status=3).stderr)
        self.assertIn("did you mean 'release'", self.hindstat("deltas", "--by", "relase").stderr)
        self.assertIn("did you mean 'p99_ns'",
                      self.hindstat("latency", "--sort", "p99ns", status=2).stderr)
