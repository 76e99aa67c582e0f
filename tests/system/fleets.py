"""What the tests of servers share: a made-up fleet, questions about it, and a meddling proxy."""

import http.server
import random
import subprocess
import threading
import unittest

import clickhouse
from support import BUILD, HINDSTAT, Case

START = 1774656000  # Of the made-up fleet, which has 160 periods a run.
DAY = 86400
ODD_NAME = "it's \\ a {name} $1 (x|y) [é]\t'); DROP--"

EACH_REPORT = [
    ["runs", "--by", "release"],
    ["series", "--where", "peer!=b"],
    ["incidents"],
    ["latency", "--by", "k',kind", "-p", "0,50,99.9"],
    ["failures", "--by", "outcome,role", "--every", "1d", "--tz", "Europe/Berlin"],
    ["deltas", "--since", "2026-03-28T17:03:15", "--until", "2026-03-28T23:10", "seldom", "kv.*"],
    ["deltas", "--by", "node", "--every", "7h", "--tz", "Europe/Berlin"],
    ["gauges", "--by", "pid", "--since", "2026-03-28T09:30:05"],
    ["slowest", "--by", "family", "--where", "outcome!=empty"],
    ["pmu", "--by", "release", "--every", "1d", "--tz", "Asia/Kathmandu"],
    ["trend", "request.serve", "--stat", "p99,rate", "--every", "1h"],
    ["diff", "request.serve", "--base", "rank=2", "--new", "rank=3", "--skip-warmup", "100m"],
    ["stragglers", "request.serve", "--until", "2026-03-30"],
]
REVIEW = ["report", "request.serve", "kv.bytes", "--since", "2026-03-29", "--until", "2026-03-31"]


def random_question(rng):
    question = [rng.choice(["latency", "failures", "deltas", "deltas", "gauges", "slowest", "pmu"])]
    since = START + rng.randrange(4 * DAY)
    until = since + rng.choice([15, 100, 4000, DAY, 3 * DAY])
    grain = rng.choice([1, 60, 3600])
    choices = {
        "--since": [f"@{since - since % grain}"],
        "--until": [f"@{until - until % grain + grain}"],
        "--every": ["45s", "1m", "10m", "1h", "90m", "6h", "1d", "1d", "1w"],
        "--by": ["node", "run", "pid,peer", "outcome", "period,run", "role,k'", "type,kind"],
        "--where": ["node=node[1]", "node!=node1", "pid=10?", "run=4", "role=own", "role!=*",
                    "outcome=*l*", "family=kv", "k'=", "k'=a?b%_", "kind!=comm",
                    "name=*(x|y) [?]*"],
        "--tz": ["Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "+08"],
    }
    for option, values in choices.items():
        if rng.random() < (0.3 if option == "--where" else 0.6):
            question += [option, rng.choice(values)]
    return question


def random_questions(seed, count):
    rng = random.Random(seed)
    return [random_question(rng) for _ in range(count)]


def many_choices(runs):
    """Questions with more patterns and conditions than go to a server one by one."""
    nodes = [f"--where=node!=n|{i}" for i in range(4095)] + [f"--where=node!={runs[0]['node']}"]
    ids = [f"--where=run={id}" for id in (runs[-1]["run"][:6], "\udcff", "x", "y*", "", "z")]
    return [["failures", "--by", "node", *nodes],
            ["failures", "--by", "run", ODD_NAME, "kv.*", *(f"idl?{i}*" for i in range(9)), *ids]]


def skip_without_libcurl():
    done = subprocess.run([HINDSTAT, "push", "clickhouse://127.0.0.1/x", "-d", "/nonexistent"],
                          capture_output=True, encoding="utf-8", check=False)
    if "libcurl" in done.stderr:
        raise unittest.SkipTest(done.stderr.strip())


class FleetCase(Case):
    def simulate(self, periods=160, seed=1, folder="stores"):
        """Makes the fleet's stores, or continues them. Gives their folder."""
        (self.folder / folder).mkdir(exist_ok=True)
        self.run_program(BUILD / "tests" / "simulated_fleet", "mixed", seed, periods,
                         cwd=self.folder / folder)
        return self.folder / folder

    def assert_same(self, stores, url, question, status=None):
        """The rows, the notes on what they cover, and the exit status. Gives the rows."""
        local, remote = (self.hindstat(*question, "-d", source, "--format", "csv", status=status)
                         for source in (stores, url))
        self.assertNotEqual(local.returncode, 2, local.stderr)
        self.assertCountEqual(remote.stderr.replace("store has", "stores have").splitlines(),
                              local.stderr.replace("store has", "stores have").splitlines(),
                              question)
        for line, wanted in zip(remote.stdout.splitlines(), local.stdout.splitlines()):
            self.assertEqual(line, wanted, question)
        self.assertEqual((len(remote.stdout), remote.returncode),
                         (len(local.stdout), local.returncode), question)
        return local.stdout.splitlines()[1:]

    def assert_same_review(self, stores, url):
        files = []
        for name, source in (("local", stores), ("remote", url)):
            self.hindstat(*REVIEW, "-d", source, "-o", f"{name}/")
            files.append({path.name: path.read_text() for path in (self.folder / name).iterdir()})
        self.assertIn("request.serve", "".join(files[0].values()))
        self.assertEqual(files[1], files[0])


class Proxy(http.server.ThreadingHTTPServer):
    """Answers each request with `answer(proxy, handler, body)`: a status and a body, or None."""

    def __init__(self, case, answer, port=None, tls=None):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.answer, self.port, self.requests = answer, port, []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        case.addCleanup(self.server_close)
        case.addCleanup(self.shutdown)

    def forward(self, handler, body):
        return clickhouse.post(self.port, body, handler.path)

    def url(self, database, scheme="clickhouse", host="127.0.0.1"):
        return f"{scheme}://{host}:{self.server_address[1]}/{database}"

    def handle_error(self, request, client_address):
        """A client that hangs up is what several tests are about."""


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self.headers)
        answer = self.server.answer(self.server, self, body)
        if answer is None:
            self.close_connection = True
            return
        self.send_response(answer[0])
        self.send_header("Content-Length", str(len(answer[1])))
        self.end_headers()
        self.wfile.write(answer[1])

    def log_message(self, *_):
        pass
