"""From a dead process's segment to its post-mortem on the screen, in one command."""

import signal

from harness import Figure, Median, expect

PERIODS, DEATHS = 30, 3
THREADS, COUNTERS, OPS, CALLS = 4, 1600, 400, 110  # As in the program.


def measure(bench):
    seconds = []
    for _ in range(DEATHS):
        bench.new_store()
        bench.run(bench.program("death"), PERIODS, env={"HINDSTAT_PERIOD": "1d"},
                  status=-signal.SIGKILL)
        seconds.append(bench.time(bench.hindstat, "postmortem"))
        expect("the counters",
               bench.value("SELECT sum(delta) FROM counters WHERE name = 'bench.counter'"),
               (PERIODS + 1) * THREADS * COUNTERS)
        expect("the ops' calls", bench.value("SELECT sum(count) FROM ops"),
               (PERIODS + 1) * THREADS * OPS * CALLS)
    yield Figure("recovery and postmortem, 2,000 series", Median(seconds), 1, "s",
                 f"after {PERIODS} periods")
