"""A canary in the environment, in arguments or in a URL must reach no file and no message."""

import gzip
import json
import shutil

from host import Host
from support import HINDSTAT, driver
from terminal import Terminal
from test_import_profilers import ASCEND, NSYS, ProfilerCase

CANARY = "c4nary"
COMMAND_LINE = f"serve --token /etc/{CANARY}"


class PrivacyCase(ProfilerCase):
    def setUp(self):
        super().setUp()
        self.env.update({"API_TOKEN": CANARY, CANARY: "1", "HINDSTAT_CLICKHOUSE_PASSWORD": CANARY})

    def assert_unseen(self, files):
        self.assertTrue(files)
        self.assertEqual([path for path in files if CANARY.encode() in path.read_bytes()], [])

    def assert_not_stored(self, programs):
        """Trace blocks are compressed, so they are looked at through an export."""
        self.assertCountEqual(self.column("SELECT program FROM runs"), programs)
        self.hindstat("export", "-o", "test.db.json", status=None)
        self.hindstat("report", "-o", "test.db.html")
        self.assert_unseen([*self.folder.glob("test.db*"), *self.segments()])


class Recording(PrivacyCase):
    def test_a_recorder_keeps_the_programs_name_alone(self):
        spaced = shutil.copy(driver("api"), self.folder / "my server")
        for title, program in ((driver("api"),) * 2, (COMMAND_LINE, driver("api")), (spaced,) * 2):
            host = Host(self.start(title, CANARY, executable=program,
                                   env={"HINDSTAT_PMU_SAMPLE": "cpu-clock"}))
            host.start()
            host.span(host.op("a"), 1)
            self.open_tracer(host)
            host.flush()
            self.assert_unseen(self.segments())
            host.process.kill()
            host.process.wait()
            self.assertNotIn(CANARY, self.hindstat("postmortem", status=None).stdout)
        self.assert_not_stored(["api_driver", "serve", "my server"] + ["sim"] * 3)

    def test_run_and_attach_keep_the_programs_name_alone(self):
        watching = ("--events", "page-faults", "--sample", "cpu-clock@999", "--per", "thread")
        self.hindstat("run", *watching, "--", "sh", "-c", f"ls {CANARY}; true", CANARY)
        self.hindstat("run", "--", COMMAND_LINE, status=127)
        target = self.start(COMMAND_LINE, "-", CANARY, executable=shutil.which("cat"))
        self.hindstat("attach", target.pid, *watching, "--for", "50ms")
        self.assert_not_stored(["sh", "serve", "cat"])


class Importing(PrivacyCase):
    def test_command_lines_and_environments_in_a_file_are_left_behind(self):
        secrets = {"command_line": COMMAND_LINE, "env": {"API_TOKEN": CANARY}}
        chrome = {"metadata": secrets, "otherData": secrets, "traceName": CANARY, "traceEvents": [
            {"ph": "M", "name": "process_command_line", "pid": 1, "args": secrets},
            {"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 1, "dur": 1}]}
        (self.folder / CANARY).mkdir()
        (self.folder / CANARY / "chrome").write_bytes(gzip.compress(json.dumps(chrome).encode()))
        (self.folder / "script").write_text(
            f"# ========\n# cmdline : perf record {COMMAND_LINE}\n# ========\n#\n"
            "app 7 5.5: 1 cycles:\n\t41 main (/bin/app)\n\n")
        (self.folder / "stat").write_text(f"# {COMMAND_LINE}\n     1.000000000,5,,cs,9,100.00,,\n")
        settings = [{"name": name, "value": CANARY} for name in (
            "PROCESS_0:ARGUMENT_0", "PROCESS_0:ENVIRONMENT_VARIABLE", "DeviceEnvironment")]
        self.make({**NSYS, **{table: NSYS[table] + settings for table in (
            "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV")}}, name="nsys")
        self.make({**ASCEND, "META_DATA": settings}, name="ascend")
        self.hindstat("import", f"{CANARY}/chrome", "script", "stat", "nsys", "ascend")
        self.assert_not_stored(["chrome", "script", "stat", "serve", "ascend"])


class Passwords(PrivacyCase):
    URLS = [f"clickhouse://me:{CANARY}@127.0.0.1/d", f"clickhose://me:1/{CANARY}@@127.0.0.1/d",
            f"http://127.0.0.1:1/?user=me&password={CANARY}"]

    def test_a_url_is_not_repeated_wherever_it_is_misplaced(self):
        self.hindstat("run", "--", "true")
        for url in self.URLS:
            for words in (["runs", "-d", url], ["merge", self.db, "-o", url], ["import", url],
                          ["export", "--format", "sqlite", "-o", url], ["latency", url], [url],
                          ["run", "-d", url, "--", "true"], ["config", url], ["runs", url]):
                done = self.hindstat(*words, status=None)
                self.assertNotIn(CANARY, done.stdout + done.stderr, words)
                self.assertNotEqual(done.returncode, 0, words)
            for command in ("config", "doctor"):
                done = self.hindstat(command, env={"HINDSTAT_DB": url}, status=None)
                self.assertNotIn(CANARY, done.stdout + done.stderr, command)
            host = self.host(HINDSTAT_DB=url)
            self.assertLess(host.try_start(), 0)
            self.assertRegex(host.error(), "^the store to record into is a local file[^@=]*$")

    def test_the_shells_history_is_private_and_has_no_password(self):
        self.hindstat("run", "--", "true")
        terminal = Terminal(self, "sh", "-c", f"umask 0; exec '{HINDSTAT}' shell")
        for url in self.URLS:
            terminal.expect("hindstat> $")
            terminal.type(f"set db {url}\n")
        terminal.expect("hindstat> $")
        history = self.folder / ".local/state/hindstat/history"
        self.assertEqual(history.read_text().count("127.0.0.1"), len(self.URLS))
        self.assert_unseen([history])
        self.assertEqual([path.stat().st_mode & 0o777 for path in (history, history.parent)],
                         [0o600, 0o700])
