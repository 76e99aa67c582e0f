"""The example service at full load, with the recorder on against off.

A machine's speed drifts by more than 1% from one second to the next. So several copies of the
service run side by side, and take turns of 20 ms at the whole machine while the others are stopped.
Throughput is requests for each second of a copy's CPU time, its flushers' included. One copy is a
second with the recorder off: what that one seems to lose is the method's noise.
"""

import contextlib
import os
import random
import re
import signal
import subprocess
import time

from harness import Figure, Median, expect

ROUNDS, SECONDS, TURN_SECONDS, CORES = 5, 10, 0.02, 2
FILES, FILE_BYTES_MAX = 1000, 32_000
OFF = {"HINDSTAT_ENABLED": "false"}

# What, its settings, the goal.
COPIES = [
    ("the example service: throughput lost to the recorder", {}, 1),
    ("  with trace: off", {"HINDSTAT_TRACE": "off"}, None),
    ("  with the recorder off, which shows the noise", OFF, None),
]


def write_files(bench):
    folder = bench.folder / "files"
    folder.mkdir()
    sizes = random.Random(1)
    for number in range(FILES):
        (folder / str(number)).write_bytes(b"x" * sizes.randint(1, FILE_BYTES_MAX))
    return folder


def signal_all(service, number):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(service.pid, number)


def start(bench, files, settings, cpus, stack):
    """Leaves it stopped, once it has had time to start."""
    bench.new_store()
    service = stack.enter_context(subprocess.Popen(
        [bench.build / "bin" / "hindstat-cache-example", "--flat-out", "--files", files,
         "--seconds", str(SECONDS)], env={**bench.env, **settings}, stdout=subprocess.PIPE,
        encoding="utf-8", start_new_session=True, preexec_fn=lambda: os.sched_setaffinity(0, cpus)))
    stack.callback(lambda: service.poll() is None and signal_all(service, signal.SIGKILL))
    time.sleep(0.1)
    signal_all(service, signal.SIGSTOP)
    return service, bench.db


def take_turns(services):
    while running := [service for service in services if service.poll() is None]:
        random.shuffle(running)
        for service in running:
            signal_all(service, signal.SIGCONT)
            time.sleep(TURN_SECONDS)
            signal_all(service, signal.SIGSTOP)


def tally(bench, service, db):
    """Its requests, and its CPU seconds."""
    output = service.stdout.read()
    expect("the service's status", service.returncode, 0)
    requests = sum(map(int, re.findall(r"requests=(\d+)", output)))
    if db.exists():
        bench.db = db
        expect("the requests", bench.value(
            "SELECT sum(calls) FROM ops WHERE name = 'request.serve'"), requests)
    return requests, sum(map(float, re.findall(r"took (\S+) s", output)))


def run_round(bench, files, cpus):
    """The tally of each copy, and last of one with the recorder off."""
    all_settings = [settings for _, settings, _ in COPIES] + [OFF]
    order = random.sample(range(len(all_settings)), len(all_settings))
    with contextlib.ExitStack() as stack:
        started = {i: start(bench, files, all_settings[i], cpus, stack) for i in order}
        take_turns([service for service, _ in started.values()])
        expect("the copies that recorded", [started[i][1].exists() for i in sorted(started)],
               [settings != OFF for settings in all_settings])
        return [tally(bench, *started[i]) for i in sorted(started)]


def measure(bench):
    files = write_files(bench)
    cpus = sorted(os.sched_getaffinity(0))[:CORES]
    rounds = [run_round(bench, files, cpus) for _ in range(ROUNDS)]
    yield Figure("the example service keeps the cores busy",
                 Median(100 * sum(cpu for _, cpu in each) / SECONDS / len(cpus) for each in rounds),
                 None, "%")
    *costs, off = zip(*([cpu / requests for requests, cpu in each] for each in rounds))
    for (what, _, goal), on in zip(COPIES, costs):
        yield Figure(what, Median(100 * (1 - b / a) for a, b in zip(on, off)), goal, "%",
                     f"{Median((a - b) * 1e9 for a, b in zip(on, off)):+.0f} ns a request, "
                     f"on {Median(off) * 1e6:.1f} us")
