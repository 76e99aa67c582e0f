"""The layers of settings, their errors, and the switches of families."""

import json
import socket

from host import EACCESS, EINVAL, MS, OK, HostCase

OPTIONS_SIZE = 14 * 8


class ConfigCase(HostCase):
    def setUp(self):
        super().setUp()
        del self.env["HINDSTAT_NODE"], self.env["HINDSTAT_PERIOD"]
        self.file = self.folder / "my.yaml"

    def write(self, text):
        self.file.write_bytes(text.encode(errors="surrogateescape"))
        return str(self.file)

    def settings(self):
        node, period_ns, labels = self.sql(
            "SELECT node, period_ns, labels FROM run_rows ORDER BY key DESC")[0]
        return node, period_ns // MS, json.loads(labels)


class Layers(ConfigCase):
    def test_each_layer_overrules_the_one_below_and_labels_add_up(self):
        options = {"node": "option", "period_ms": 100, "labels": "a=option,b=option,c=option"}
        file = self.write("node: file\nperiod: 2s\nlabels:\n  b: file\n  c: 'x,y=z'\n")
        variables = {"HINDSTAT_NODE": "variable", "HINDSTAT_LABELS": "b=variable",
                     "HINDSTAT_PERIOD": ""}
        for env, given, expected in (
            ({}, {}, (socket.gethostname(), 10000, {})),
            ({}, options, ("option", 100, dict.fromkeys("abc", "option"))),
            ({}, {**options, "config": file},
             ("file", 2000, {"a": "option", "b": "file", "c": "x,y=z"})),
            ({**variables, "HINDSTAT_CONFIG": file}, {**options, "config": "missing.yaml"},
             ("variable", 2000, {"a": "option", "b": "variable", "c": "x,y=z"})),
        ):
            self.host(**env).start(**given)
            self.assertEqual(self.settings(), expected)

    def test_the_store_is_placed_at_the_start_and_may_be_named_for_the_node(self):
        del self.env["HINDSTAT_DB"]
        for env, name in (({}, "hindstat.db"),
                          ({"HINDSTAT_DB": "at-%n.db", "HINDSTAT_NODE": "a/b"}, "at-a_b.db"),
                          ({"HINDSTAT_DB": "~/home.db", "HOME": str(self.folder)}, "home.db")):
            host = self.recording_host(**env)
            host.chdir("/")
            with host.child():
                host.add(host.counter("c"), 1)
            self.db = self.folder / name
            self.assertEqual(self.total("c"), 1)

    def test_the_rank_comes_from_the_launcher_unless_a_label_gives_it(self):
        for env, rank in (({"RANK": "3", "SLURM_PROCID": "0"}, "3"), ({"SLURM_PROCID": "4"}, "4"),
                          ({"OMPI_COMM_WORLD_RANK": "5"}, "5"),
                          ({"RANK": "3", "HINDSTAT_LABELS": "rank=9"}, "9")):
            self.recording_host(**env)
            self.assertEqual(self.settings()[2], {"rank": rank})

    def test_a_file_may_be_written_in_any_of_yamls_ways(self):
        for text in ("\ufeff# note\r\nnode: &n x\r\nlabels:\r\n  - a: *n\r\nperiod: '1m'\r\n",
                     '{"node": "x", "labels": {"a": "x"}, "period": "60s", "pmu": null}',
                     "---\nnode: >\n  x\nlabels: a=x\ndb:\n---\nperiod: 60000ms\n...\n"):
            self.recording_host(HINDSTAT_CONFIG=self.write(text))
            self.assertEqual(self.settings(), ("x", 60000, {"a": "x"}))

    def test_an_empty_file_changes_nothing_and_a_file_can_switch_all_off(self):
        self.recording_host(HINDSTAT_CONFIG=self.write("enabled: no\n")).finish()
        self.assertFalse(self.db.exists())
        self.recording_host(HINDSTAT_CONFIG=self.write("# nothing\n"))
        self.assertEqual(self.settings()[1], 10000)

    def test_options_of_an_older_or_a_newer_program_are_read_by_their_size(self):
        host = self.host()
        host.start(size=16, period_ms=20, node="beyond the size")
        self.assertEqual(self.settings()[:2], (socket.gethostname(), 20))
        host.stop()
        self.assertEqual(host.try_start(size=OPTIONS_SIZE + 8, future=1), EINVAL)
        self.assertIn("a field that this version lacks", host.error())
        self.assertEqual(host.try_start(size=0), EINVAL)
        self.assertIn("sizeof(struct hst_options)", host.error())
        host.start(size=OPTIONS_SIZE + 8)


class Errors(ConfigCase):
    def assert_refused(self, host, start, *parts, code=EINVAL, **options):
        self.assertEqual(host.try_start(**options), code)
        error = host.error()
        self.assertTrue(error.startswith(start), error)
        for part in parts:
            self.assertIn(part, error)
        self.assertFalse(self.db.exists())

    def test_an_error_in_the_file_names_it_the_line_and_the_nearest_spelling(self):
        host = self.host(HINDSTAT_CONFIG=str(self.file))
        for text, line, *parts in (
            ("node: a\nperoid: 1s\n", 2, "'peroid'", "did you mean 'period'"),
            ("pmu:\n  sample: cpu-clock\n  evnets: cycles\n", 3, "did you mean 'pmu.events'"),
            ("node: a\nincident:\n  before: 1s\n", 2, "did you mean 'incidents'"),
            ("pmu: cycles\n", 1, "did you mean 'pmu.events'"),
            ("\n\ntrace: incident\n", 3, "did you mean 'incidents'"),
            ("period: 1ms\n", 1, "period", "below the limit of 10ms"),
            ("period: soon\n", 1, "'soon'"),
            ("period: 10\n", 1, "unit"),
            ("period: [1s, 2s]\n", 1, "a single value"),
            ("ring_size: 1GiB\n", 1, "above the limit of 64MiB"),
            ("ignore_first: -1\n", 1, "'-1'"),
            ("period: 1s\nperiod: 2s\n", 2, "already set on line 1"),
            ("labels:\n  node: a\n", 2, "built-in key"),
            ("families:\n  a: on\n  b: of\n", 3, "'of'"),
            ("incidents:\n  slower_than:\n    a: 1s\n    b: slow\n", 4, "'slow'"),
            ("labels:\n  a: 1\n  a: 2\n", 3, "'a' is given twice"),
            ("pmu:\n  sample:\n  - cpu-clock\n  - cycles@0\n", 4, "the rate of 'cycles'"),
            ('node: "a\\0b"\n', 1, "NUL"),
            ("node: a\n\tperiod: 1s\n", 2, "not valid YAML"),
            ("node: &a x\ndb: &a y\n", 2, "duplicate anchor", "on line 1"),
            ("node: 'a\nperiod: 1s\n", 3, "quoted scalar on line 1"),
            ("node: a\ndb: %n.db\n", 2, "quote a value"),
            ("- period\n", 1, "key: value"),
            ("labels: &a [*a]\n", 1, "key: value"),
            ("labels: " + "[" * 60000, 1, "nested"),
        ):
            with self.subTest(text[:60]):
                self.write(text)
                self.assert_refused(host, f"{self.file}:{line}: ", *parts)
        self.write("period: 1s\n")
        host.start()
        host.finish()

    def test_a_file_that_cannot_be_read_as_text_is_named(self):
        host = self.host()
        self.assert_refused(host, f"cannot read the config file {self.file}", "No such file",
                            code=EACCESS, config=self.file)
        self.assert_refused(host, f"cannot read the config file {self.folder}", "directory",
                            code=EACCESS, config=self.folder)
        self.assert_refused(host, str(self.file), "UTF-8", config=self.write("node: \udce9\n"))
        self.assert_refused(host, str(self.file), "64 KiB", config=self.write("#" * 65537))
        host.finish()

    def test_a_bad_variable_or_option_is_named(self):
        self.assert_refused(self.host(HINDSTAT_PERIOD="5"), "HINDSTAT_PERIOD: ", "unit")
        self.assert_refused(self.host(HINDSTAT_ENABLED="maybe"), "HINDSTAT_ENABLED: ", "'maybe'")
        self.assert_refused(self.host(HINDSTAT_PMU_SAMPLE="cpu-clock@x"), "HINDSTAT_PMU_SAMPLE: ")
        self.assert_refused(self.host(HINDSTAT_PERIDO="1s"), "", "did you mean 'HINDSTAT_PERIOD'")
        self.assert_refused(self.host(), "hst_options: period: ", "10ms", period_ms=9)
        self.assert_refused(self.host(), "hst_options: node: ", "255 bytes", node="n" * 256)

    def test_other_programs_variables_with_our_prefix_are_let_be(self):
        self.recording_host(HINDSTAT_DIR="/opt", HINDSTAT_SERVICE_PORT="1").finish()


class Families(ConfigCase):
    def families(self):
        names = self.column("SELECT name FROM counters UNION SELECT name FROM gauges"
                            " UNION SELECT name FROM ops")
        return {name.split(".")[0] for name in names} - {"cgroup"}

    def record_in(self, host, *families):
        for family in families:
            host.add(host.counter(f"{family}.c"), 1)
            host.set(host.gauge(f"{family}.g"), 1)
            host.span(host.op(family), 1)

    def test_the_exact_name_decides_or_else_the_longest_glob(self):
        host = self.recording_host(
            HINDSTAT_CONFIG=self.write("families:\n  '*': off\n  net*: on\n  netdebug: off\n"),
            HINDSTAT_FAMILIES="disk=on")
        self.record_in(host, "disk", "diskette", "net", "network", "netdebug")
        host.finish()
        self.assertEqual(self.families(), {"disk", "net", "network"})
        self.assertEqual((self.traced(), self.losses()), (3, {}))

    def test_switches_apply_to_handles_from_before_and_last_for_one_run(self):
        host = self.host()
        op = host.op("a")
        host.start(families="a=off,process=off")
        self.record_in(host, "a", "b")
        host.stop()
        self.assertEqual(self.families(), {"b", "hindstat"})
        host.start()
        host.count(op, OK)
        host.finish()
        self.assertEqual(self.families(), {"a", "b", "hindstat", "process"})

    def test_losses_are_stored_whatever_is_switched_off(self):
        host = self.recording_host(HINDSTAT_FAMILIES="*=off")
        host.add(host.counter(""), 4)
        host.finish()
        self.assertEqual((self.losses(), self.total("hindstat.overflow")), ({"bad_name": 1}, 4))
