"""The slowest recording calls while the flusher commits, beyond the machine's own noise."""

from harness import Figure, Median, expect

ROUNDS, CALLS = 7, 300_000
COUNTERS, OPS = 2000, 400  # As in the program.
ROWS = [("counter", "hst_counter_add"), ("record", "hst_op_record"), ("span", "a traced span")]


def check_store(bench, call):
    """The program's hook adds to each counter, and makes an untimed call of each op."""
    added = bench.value("SELECT sum(delta) FROM counters WHERE name = 'bench.counter'")
    calls, timed = bench.sql("SELECT sum(calls), total(count) FROM ops")[0]
    made = added - (calls - timed) // OPS * COUNTERS if call == "counter" else timed
    expect("the calls", made, ROUNDS * (CALLS + CALLS // 2))


def measure(bench):
    for call, name in ROWS:
        bench.new_store()
        # At this period the flusher is at work for much of the time.
        lines = bench.run(bench.program("tail"), call, ROUNDS, CALLS,
                          env={"HINDSTAT_PERIOD": "20ms"}).splitlines()
        check_store(bench, call)
        rounds = [[int(ns) / 1000 for ns in line.split()] for line in lines]
        beyond, ours, noise, usual = map(Median, zip(*rounds))
        share = bench.value("SELECT total(delta) / total(end_ns - start_ns) FROM counters"
                            " WHERE name = 'hindstat.commit_ns'")
        yield Figure(f"p99.99 of {name}, beyond the noise", beyond, 2, "us",
                     f"{ours:.1f} us with it, {noise:.1f} us alone; usually {usual:.2f} us;"
                     f" commits took {share:.0%} of the time")
