"""Ten times the series, the periods and the stores: time and memory may grow tenfold at most.

Times are CPU times of whole processes. For each, the report that grows most is shown.
"""

import shutil

from harness import Figure, Median, ratio
from reports import QUERIES, check_latency

ROUNDS = 3

# What grows, and the usual counters, gauges and ops (each), periods of a run, and stores.
SHAPES = [("series", (700, 2, 2)), ("periods", (10, 50, 2)), ("stores", (10, 10, 4))]
LEFT_OUT = ("pmu", "hotspots", "queues")  # These stores hold nothing for them.


def record(bench, folder, series, periods, stores):
    """Gives the usage of each recording. The last one dies."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    usages = [bench.usage(bench.program("periods"), series, periods, *["die"] * dies,
                          statuses=[137 * dies],
                          env={"HINDSTAT_DB": str(folder / f"{store}.db"), "HINDSTAT_PERIOD": "1d",
                               "HINDSTAT_NODE": f"node{store}",
                               "HINDSTAT_LABELS": f"release={store % 2}"})
              for store in range(stores) for dies in [store == stores - 1]]
    bench.run(bench.hindstat, "recover", "-d", folder)
    check_latency(bench, series, periods * stores, "-d", folder)
    return usages


def growth(what, pairs):
    """`pairs` has the rounds of each command at both sizes."""
    for quantity, field, unit, scale in (("time", "cpu_seconds", "ms", 1e3),
                                         ("memory", "peak_bytes", "MB", 1e-6)):
        amounts = {name: [[getattr(usage, field) * scale for usage in rounds] for rounds in pair]
                   for name, pair in pairs.items()}
        name, (usual, large) = max(amounts.items(), key=lambda each: ratio(*each[1][::-1]))
        yield Figure(f"{what}: {quantity}", ratio(large, usual), 10, "x",
                     f"{name}: {Median(usual):,.0f}, then {Median(large):,.0f} {unit}")


def measure(bench):
    folders = bench.folder / "usual", bench.folder / "large"
    for place, (what, usual) in enumerate(SHAPES):
        large = [size * (10 if i == place else 1) for i, size in enumerate(usual)]
        recordings = [record(bench, *each) for each in ((folders[0], *usual), (folders[1], *large))]
        if what != "stores":
            yield from growth(f"ten times the {what}, recording", {"periods_bench": recordings})
        # With two nodes, stragglers has too few to compare, and says so once it has read them.
        yield from growth(f"ten times the {what}, reports", {
            query[0]: list(zip(*([bench.usage(bench.hindstat, *query, "-d", folder, statuses=[0, 3])
                                  for folder in folders] for _ in range(ROUNDS))))
            for query in QUERIES if query[0] not in LEFT_OUT})
