"""Measures speed and memory against their goals.

A benchmark is a module bench_NAME.py beside this file. Its `measure(bench)` takes a harness.Bench
and yields harness.Figure and harness.Skipped values. The exit status is 1 for a missed goal, and 2
for a wrong result.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from harness import Bench, Median, Skipped, WrongResult

ROW = "{:<52} {:>12} {:<28} {:>14}  {:<7} {}"


def digits(number):
    return f"{number:,.0f}" if abs(number) >= 999.5 else f"{number:.3g}"


def show(figure):
    """Returns whether it misses a goal."""
    if isinstance(figure, Skipped):
        print(f"{figure.what}: skipped, as {figure.reason}", flush=True)
        return False
    measured = figure.measured
    spread = goal = verdict = ""
    if isinstance(measured, Median):
        spread = f"({digits(measured.low)} to {digits(measured.high)} of {measured.rounds})"
    if figure.goal is not None:
        goal = f"{'>=' if figure.at_least else '<='} {digits(figure.goal)} {figure.unit}".strip()
        verdict = "met" if figure.is_met() else "MISSED"
    print(ROW.format(figure.what, f"{digits(measured)} {figure.unit}".strip(), spread, goal,
                     verdict, figure.detail).rstrip(), flush=True)
    return not figure.is_met()


def run(name, build):
    """Returns the benchmark's exit status."""
    status = 0
    tmpfs = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="hindstat-bench-") as folder, \
            tempfile.TemporaryDirectory(prefix="hindstat-bench-", dir=tmpfs) as live:
        os.chdir(folder)
        try:
            bench = Bench(build, folder, live)
            for figure in importlib.import_module(f"bench_{name}").measure(bench):
                status = max(status, int(show(figure)))
        except WrongResult as error:
            print(f"{name}: WRONG RESULT: {error}", flush=True)
            status = 2
    return status


def main():
    known = sorted(path.stem[len("bench_"):] for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", help="a build folder, configured with -DHINDSTAT_TESTS=ON")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(known):
        parser.error(f"no benchmark is named '{name}'; there are: {', '.join(known)}")
    build = Path(arguments.build).resolve()
    print(ROW.format("", "measured", "(middle half of rounds)", "goal", "", "").rstrip())
    return max([run(name, build) for name in arguments.names or known])


if __name__ == "__main__":
    sys.exit(main())
