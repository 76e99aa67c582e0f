"""Measures speed and memory against their goals.

A benchmark is a module bench_NAME.py beside this file. Its `measure(bench)` takes a harness.Bench
and yields harness.Figure values. The exit status is 1 for a missed goal, and 2 for a wrong result.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from harness import Bench, WrongResult

ROW = "{:<52} {:>12} {:>14}  {:<7} {}"


def show(figure):
    def amount(number):
        digits = f"{number:,.0f}" if number >= 1000 else f"{number:.3g}"
        return f"{digits} {figure.unit}".strip()

    goal = verdict = ""
    if figure.goal is not None:
        goal = f"{'>=' if figure.at_least else '<='} {amount(figure.goal)}"
        verdict = "met" if figure.is_met() else "MISSED"
    print(ROW.format(figure.what, amount(figure.measured), goal, verdict, figure.detail).rstrip(),
          flush=True)


def run(name, build):
    """Returns the benchmark's exit status."""
    status = 0
    tmpfs = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="hindstat-bench-") as folder, \
            tempfile.TemporaryDirectory(prefix="hindstat-bench-", dir=tmpfs) as live:
        try:
            bench = Bench(build, folder, live)
            for figure in importlib.import_module(f"bench_{name}").measure(bench):
                show(figure)
                status = max(status, int(not figure.is_met()))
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
    print(ROW.format("", "measured", "goal", "", "").rstrip())
    return max([run(name, arguments.build) for name in arguments.names or known])


if __name__ == "__main__":
    sys.exit(main())
