"""What a kernel's record costs, and whether a burst is traced whole, with default settings."""

from harness import Figure, expect

RECORDS = 3_000_000


def measure(bench):
    wall_ns, own_ns = map(int, bench.run(bench.program("activity"), RECORDS).split())
    traced = bench.value("SELECT sum(events) FROM trace_blocks")
    lost = bench.value("SELECT total(delta) FROM counters WHERE name = 'hindstat.lost'")
    flusher_ns = bench.value("SELECT sum(delta) FROM counters WHERE name LIKE '%.flusher_cpu_ns'")
    size = bench.value("SELECT sum(length(data)) FROM trace_blocks")
    expect("the kernels", bench.value("SELECT sum(count) FROM ops WHERE kind = 'kernel'"), RECORDS)
    expect("kernels traced or counted as lost", traced + lost, RECORDS)
    yield Figure("a kernel's record, on its thread", own_ns / RECORDS, None, "ns",
                 f"3,000 names, two fields; flusher {flusher_ns / RECORDS:.0f} ns each")
    yield Figure("a kernel's record in its block", size / traced, None, "B")
    yield Figure("kernels lost in a burst", lost, 0, "", f"{RECORDS:,} in {wall_ns / 1e9:.2f} s")
