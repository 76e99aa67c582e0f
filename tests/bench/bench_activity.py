"""What a kernel's record costs, and whether a burst is traced whole, with default settings."""

from harness import Figure, Median, expect

ROUNDS, RECORDS = 3, 1_000_000


def burst(bench):
    """For each record: ns on its thread, ns in the flusher, and bytes. Then the records lost."""
    bench.new_store()
    _, own_ns = map(int, bench.run(bench.program("activity"), RECORDS).split())
    traced = bench.value("SELECT sum(events) FROM trace_blocks")
    lost = bench.value("SELECT total(delta) FROM counters WHERE name = 'hindstat.lost'")
    flusher_ns = bench.value("SELECT sum(delta) FROM counters WHERE name LIKE '%.flusher_cpu_ns'")
    size = bench.value("SELECT sum(length(data)) FROM trace_blocks")
    expect("the kernels", bench.value("SELECT sum(count) FROM ops WHERE kind = 'kernel'"), RECORDS)
    expect("kernels traced or counted as lost", traced + lost, RECORDS)
    return own_ns / RECORDS, flusher_ns / RECORDS, size / traced, lost


def measure(bench):
    own_ns, flusher_ns, size, lost = zip(*(burst(bench) for _ in range(ROUNDS)))
    yield Figure("a kernel's record, on its thread", Median(own_ns), None, "ns",
                 "3,000 names, two fields")
    yield Figure("  in the flusher", Median(flusher_ns), None, "ns")
    yield Figure("  in its block", Median(size), None, "B")
    yield Figure("kernels lost", sum(lost), 0, "", f"in {ROUNDS} bursts of {RECORDS:,}")
