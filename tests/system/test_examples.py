"""The examples, against the figures that they keep and print for themselves."""

import re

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

    def test_the_readme_shows_the_small_example_as_it_is(self):
        example = (SOURCE / "examples" / "hello.c").read_text()
        self.assertIn(f"```c\n{example}```", (SOURCE / "README.md").read_text())
