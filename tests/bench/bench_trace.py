"""What a traced span takes on disk and of the flusher, and whether that keeps up."""

from harness import Figure, Median, expect

SPANS = 7_000_000


def measure(bench):
    # Each period is a round, and makes a commit more than at the default period.
    seconds = int(bench.run(bench.program("trace"), SPANS, env={"HINDSTAT_PERIOD": "1s"})) / 1e9
    size = sum(path.stat().st_size for path in bench.folder.glob(f"{bench.db.name}*"))
    traced = bench.value("SELECT sum(events) FROM trace_blocks")
    lost = bench.value("SELECT total(delta) FROM counters WHERE name = 'hindstat.lost'")
    expect("the ops' calls", bench.value("SELECT sum(count) FROM ops"), SPANS)
    expect("spans traced or counted as lost", traced + lost, SPANS)
    periods = bench.sql("SELECT 1.0 * delta / (SELECT sum(count) FROM ops WHERE period = c.period)"
                        " FROM counters c WHERE name = 'hindstat.flusher_cpu_ns' ORDER BY period")
    yield Figure("a traced span on disk", size / traced, 6, "B", "all files of the store")
    yield Figure("spans lost at a million a second", lost, 0, "", f"{SPANS:,} in {seconds:.2f} s")
    yield Figure("the flusher's CPU time for a span", Median(ns for ns, in periods[1:-1]), 50, "ns")
