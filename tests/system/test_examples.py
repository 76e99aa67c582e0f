"""The examples, against the figures that they keep and print for themselves."""

import re

from pythons import NEEDS_PLAIN_BUILD
from support import BUILD, SOURCE, Case, pick

SERVICE = BUILD / "bin" / "hindstat-cache-example"


class Examples(Case):
    def serve(self, *options):
        files = self.folder / "files"
        files.mkdir()
        for number in range(300):
            (files / f"{number}.h").write_bytes(b"x" * (1 + 200 * number))
        return self.run_program(SERVICE, "--files", files, "--seconds", 1, *options,
                                env={"HINDSTAT_PERIOD": "100ms"}).stdout

    def test_the_reports_agree_with_what_each_worker_counted(self):
        printed = re.findall(r"worker (\d+): (.*)", self.serve())
        self.assertEqual(len(printed), 3)
        for worker, line in printed:
            own = dict(pair.split("=") for pair in line.split())
            where = ("--where", f"worker={worker}")
            ops = {row["name"]: row for row in self.report("failures", *where)}
            fetched, = self.report("deltas", "peer.bytes_fetched", "--by", "worker", *where)
            self.assertEqual(own, {
                "requests": ops["queue.push"]["calls"], "rejected": ops["queue.push"]["full"],
                "served": ops["request.serve"]["ok"], "timeouts": ops["peer.fetch"]["timeout"],
                "hits": ops["cache.lookup"]["ok"], "misses": ops["cache.lookup"]["empty"],
                "bytes_fetched": fetched["delta"]})
        self.hindstat("check")

    def test_the_worker_that_is_killed_has_a_post_mortem(self):
        self.serve("--kill-worker")
        shown = self.hindstat("postmortem").stdout
        self.assertRegex(shown, r"worker=2\n(.*\n)+ending +killed by SIGKILL")
        workers = self.report("runs", "--where", "worker=*", "--sort", "labels")
        self.assertEqual(pick(workers, "state"), [("exited",), ("exited",), ("died",)])

    @NEEDS_PLAIN_BUILD
    def test_the_demo_prints_reports_and_a_post_mortem(self):
        (self.folder / "bin").symlink_to(BUILD / "bin")
        shown = self.run_program(SOURCE / "examples" / "demo", self.folder).stdout
        self.assertRegex(shown, r"(?s)\nrequest.serve .*\nworker,time,name.*killed by SIGKILL")
