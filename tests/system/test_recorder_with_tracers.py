"""Tracers, their threads and the recorder in one process, on one store."""

from support import SANITIZER, driver, skip_fork_under_sanitizer
from tracing import TracerCase


class Together(TracerCase):
    def test_threads_forks_and_the_recorder_lose_nothing(self):
        if SANITIZER == "address":  # These children start no thread, so the other one copes.
            skip_fork_under_sanitizer()
        spans = 20_000
        self.run_program(driver("tracers"), spans)
        self.assertEqual(self.sql("SELECT sum(count), sum(total_ns) FROM ops WHERE name = 'work'"
                                  " GROUP BY run"), [(2 * spans, 2 * spans * 3)] * 2)
        self.assertEqual(self.total("forks"), 10)
        self.assertEqual(self.column("SELECT state FROM runs"), ["exited"] * 3)
        self.hindstat("check")

    def test_the_saver_starts_again_after_it_has_gone_idle(self):
        host = self.host()
        _, track = self.open_tracer(host)
        for tick in (1, 2):
            host.track_instant(track, "beat", tick)
            self.wait_for_rows("SELECT * FROM counters WHERE total = ?", tick)
        host.finish()
