"""A week of hour rows from 1,000 nodes with 20 ops each, on two ClickHouse servers on loopback."""

import contextlib
import csv
import io
import sys
import time
from pathlib import Path

from harness import Figure, Median, Skipped, expect

sys.path.append(str(Path(__file__).parents[1] / "system"))
import clickhouse  # noqa: E402

NODES, FEW_NODES, OPS, DAYS = 1000, 100, 20, 7
ROWS_A_NODE = OPS * DAYS * (24 + 4 + 1)  # Hours, and their rollups.
DATABASE = "bench"


def timed(bench, *arguments):
    """The output, the seconds, the CPU seconds and the peak RSS in MB."""
    usage = bench.usage(bench.hindstat, *arguments)
    return usage.output, usage.seconds, usage.cpu_seconds, usage.peak_bytes / 1e6


def servers_cpu(servers):
    fields = [Path(f"/proc/{each.process.pid}/stat").read_text().rsplit(")")[-1].split()
              for each in servers]
    return sum(int(each[11]) + int(each[12]) for each in fields) / 100


def simulate(bench, first, nodes):
    """Gives each day's calls of op.0, and their exact p99."""
    out = bench.run(bench.build / "tests" / "simulated_fleet", "week", first, nodes)
    return [tuple(map(int, line.split())) for line in out.splitlines()]


def ask(bench, servers, *options):
    """The median of five, once the servers have done merging."""
    while any(each.sql("SELECT count() FROM system.merges") != [["0"]] for each in servers):
        time.sleep(0.5)
    before = servers_cpu(servers)
    outs, seconds, _, rss = zip(*(timed(bench, "latency", "op.0", "-p", "99", "--every", "1d", "-d",
                                        servers[0].url(DATABASE), "--format", "csv", *options)
                                  for _ in range(5)))
    return (list(csv.DictReader(io.StringIO(outs[0]))), Median(seconds),
            (servers_cpu(servers) - before) / len(outs), Median(rss))


def measure_with(bench, servers):
    url = servers[0].url(DATABASE)
    for server in servers:
        bench.run(bench.hindstat, "push", server.url(DATABASE), "--init", "--cluster",
                  clickhouse.CLUSTER)
    few = simulate(bench, 0, FEW_NODES)
    _, _, _, few_push_rss = timed(bench, "push", url, "-d", bench.folder)
    rows, _, _, few_rss = ask(bench, servers, "--tz", "UTC")
    expect("the days whose p99 is within 1% of the exact one",
           sum(abs(int(row["p99_ns"]) / p99 - 1) <= 0.01 for row, (_, p99) in zip(rows, few)), DAYS)

    rest = simulate(bench, FEW_NODES, NODES - FEW_NODES)
    before = servers_cpu(servers)
    _, seconds, cpu, push_rss = timed(bench, "push", url, "-d", bench.folder)
    yield Figure("push, to two shards", (NODES - FEW_NODES) * ROWS_A_NODE / seconds, 100_000,
                 "rows/s", f"{seconds:.1f} s; CPU: {cpu:.1f} s, and "
                 f"{servers_cpu(servers) - before:.1f} s in the servers", at_least=True)
    expect("the rows", servers[0].sql(f"SELECT count() FROM {DATABASE}.all_op_rows"),
           [[str(NODES * ROWS_A_NODE)]])

    rows, seconds, cpu, rss = ask(bench, servers, "--tz", "UTC")
    calls = [a[0] + b[0] for a, b in zip(few, rest)]
    expect("each day's calls", [int(row["count"]) for row in rows], calls)
    yield Figure("an op's p99 over 1,000 nodes, by day", seconds, 1, "s",
                 f"CPU: {cpu:.2f} s in the servers")
    rows, seconds, cpu, _ = ask(bench, servers, "--tz", "+08")
    expect("the calls", sum(int(row["count"]) for row in rows), sum(calls))
    yield Figure("the same, by the days of UTC+8", seconds, 1, "s",
                 f"CPU: {cpu:.2f} s in the servers")
    yield Figure("its memory, for 1,000 nodes against 100", rss / few_rss, 1.05, "x",
                 f"{rss:.1f} and {few_rss:.1f} MB")
    yield Figure("the memory of push, for 1,000 nodes against 100", push_rss / few_push_rss, 1.05,
                 "x", f"{push_rss:.1f} and {few_push_rss:.1f} MB")

    sizes = [each.sql("SELECT sum(bytes_on_disk), sum(data_uncompressed_bytes) FROM system.parts"
                      f" WHERE active AND database = '{DATABASE}'")[0] for each in servers]
    on_disk, sent = (sum(int(each[i]) for each in sizes) / NODES / ROWS_A_NODE for i in (0, 1))
    yield Figure("the servers' disk, for an op's row", on_disk, None, "B",
                 f"{sent:.0f} B before compression; {ROWS_A_NODE:,} rows a node")


def measure(bench):
    if not clickhouse.PROGRAM:
        yield Skipped("clickhouse", "clickhouse-server is not installed")
        return
    with contextlib.ExitStack() as stack:
        servers = clickhouse.start_cluster(bench.folder / ".servers", 2, stack.callback)
        yield from measure_with(bench, servers)
