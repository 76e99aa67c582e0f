"""What a caller-timed span costs, and that memory does not grow with the trace."""

from harness import Figure, Median, expect

SPANS = 2_000_000
MADE_PER_KEPT = 1.2  # The rest are trial runs, which are rolled back.


def trace(bench, spans):
    bench.new_store()
    cpu_ns, peak_kib = map(int, bench.run(bench.program("tracks"), spans).split())
    expect("the ops' calls", bench.value("SELECT sum(count) FROM ops"), spans)
    return cpu_ns / (spans * MADE_PER_KEPT), peak_kib / 1024


def measure(bench):
    span_ns, short_mib = map(Median, zip(*(trace(bench, SPANS) for _ in range(3))))
    _, long_mib = trace(bench, 10 * SPANS)
    size = bench.store_bytes()
    yield Figure("a caller-timed span, in CPU time", span_ns, None, "ns", "stored or rolled back")
    yield Figure("a caller-timed span on disk", size / (10 * SPANS), None, "B", "with its task")
    yield Figure("a tracer's memory at ten times the spans", long_mib / short_mib, 1.1, "x",
                 f"{short_mib:.0f} MiB, then {long_mib:.0f} MiB")
