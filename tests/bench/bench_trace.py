"""What a traced span takes on disk, and whether the flusher keeps up, with default settings."""

from harness import Figure, expect

SPANS = 4_000_000


def measure(bench):
    seconds = int(bench.run(bench.program("trace"), SPANS)) / 1e9
    size = sum(path.stat().st_size for path in bench.folder.glob(f"{bench.db.name}*"))
    traced = bench.value("SELECT sum(events) FROM trace_blocks")
    lost = bench.value("SELECT total(delta) FROM counters WHERE name = 'hindstat.lost'")
    flusher_ns = bench.value(
        "SELECT sum(delta) FROM counters WHERE name = 'hindstat.flusher_cpu_ns'")
    expect("the ops' calls", bench.value("SELECT sum(count) FROM ops"), SPANS)
    expect("spans traced or counted as lost", traced + lost, SPANS)
    yield Figure("a traced span on disk", size / traced, 6, "B", "all files of the store")
    yield Figure("spans lost at a million a second", lost, 0, "",
                 f"{SPANS:,} in {seconds:.2f} s; flusher {flusher_ns / SPANS:.0f} ns each")
