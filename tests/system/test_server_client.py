"""How the CLI treats a server's address, account and answers, against stand-ins on loopback."""

import base64
import re
import shutil
import socket
import ssl
import time
import unittest

from fleets import FleetCase, Proxy, skip_without_libcurl
from limits import costly
from support import HINDSTAT, SOURCE

setUpModule = skip_without_libcurl
PASSWORD = {"HINDSTAT_CLICKHOUSE_PASSWORD": "hunter2"}


def empty_database(_proxy, _handler, body):
    return 200, b"1\t\t1\t.\n" if b"layout" in body else b""


def raw(answer):
    return lambda _proxy, handler, _body: handler.wfile.write(answer) and None


class Client(FleetCase):
    def refusal(self, *arguments, **options):
        done = self.hindstat(*arguments, status=2, **options)
        self.assertEqual(done.stdout, "")
        self.assertNotIn("hunter2", done.stderr)
        return done.stderr

    def test_a_bad_url_is_refused_and_not_repeated(self):
        for url in ("clickhouse://me:hunter2@127.0.0.1/db",
                    "clickhouse://127.0.0.1/d?password=hunter2"):
            self.assertIn("takes no user, password", self.refusal("runs", "-d", url))
            self.assertIn("takes no user, password", self.refusal("push", url))
        for rest in ("", "127.0.0.1", "127.0.0.1/", "127.0.0.1:0/d", "127.0.0.1:65536/d", "[::1/d",
                     "127.0.0.1:hunter2/d", "127.0.0.1/a`b", "127.0.0.1/a/b"):
            self.assertIn("HOST:PORT/DATABASE", self.refusal("runs", "-d", "clickhouse://" + rest))

    def test_a_command_that_needs_local_data_says_so_before_it_connects(self):
        proxy = Proxy(self, empty_database)
        url = proxy.url("db")
        for command in (["spans"], ["hotspots"], ["postmortem"], ["sql", "SELECT 1"], ["info"],
                        ["latency", "--exact"], ["compact"], ["push", url], ["check"], ["top"]):
            self.assertIn("needs a local store", self.refusal(*command, "-d", url))
        stores = self.simulate(1)
        for sources in ((url, stores), (stores, url)):
            self.assertIn("must be the only -d",
                          self.refusal("latency", "-d", sources[0], "-d", sources[1]))
        self.assertEqual(proxy.requests, [])

    def test_it_connects_to_its_url_alone(self):
        other = Proxy(self, empty_database)
        elsewhere = f"http://127.0.0.1:{other.server_address[1]}/"
        named = Proxy(self, raw(b"HTTP/1.1 307 Moved\r\nLocation: %s\r\nContent-Length: 0\r\n\r\n"
                                % elsewhere.encode()))
        said = self.refusal("runs", "-d", named.url("db"),
                            env={"http_proxy": elsewhere, "ALL_PROXY": elsewhere, **PASSWORD})
        self.assertIn("HTTP 307", said)
        self.assertEqual((len(named.requests), len(other.requests)), (1, 0))

    def test_an_answer_that_is_cut_or_senseless_is_an_error(self):
        row = b"1\t\t1\t.\n"
        for answer, complaint in [
                (b"Transfer-Encoding: chunked\r\n\r\n7\r\n" + row + b"\r\n", "was cut off"),
                (b"Content-Length: 99\r\n\r\n" + row, "was cut off"),
                (b"Connection: close\r\n\r\n" + row, "neither a length nor chunks"),
                (b"Content-Length: 3\r\n\r\n1\t\t", "broke off"),
                (b"Content-Length: 7\r\n\r\nx\t\t1\t.\n", "makes no sense"),
                (b"Content-Length: 4\r\n\r\n1\t.\n", "makes no sense"),
                (b"Content-Length: 17\r\n\r\n\x1b[2J hunter2 is it", "******* is")]:
            proxy = Proxy(self, raw(b"HTTP/1.1 200 OK\r\n" + answer))
            said = self.refusal("runs", "-d", proxy.url("db"), env=PASSWORD)
            self.assertIn(complaint, said)
            self.assertNotIn("\x1b", said)

    def test_later_settings_are_sent_to_a_server_that_has_them(self):
        def knowing(proxy, handler, body):
            paths.append(handler.path)
            if b"system.settings" not in body:
                return empty_database(proxy, handler, body[:99])
            return 200, b"".join(b"%d\t" % (name in known)
                                 for name in re.findall(rb"name = '(\w+)'", body)) + b".\n"

        paths, known = [], (b"wait_for_async_insert", b"prefer_global_in_and_join")
        self.hindstat("push", Proxy(self, knowing).url("db"), "-d", self.simulate(1))
        self.assertRegex(paths[-1], r"0&wait_for_async_insert=1&prefer_global_in_and_join=0$")

    def test_an_endless_row_or_complaint_is_refused(self):
        def endless(status):
            def answer(_proxy, handler, _body):
                handler.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 9999999999\r\n\r\n" % status)
                while True:
                    handler.wfile.write(b"x" * 2**20)
            return Proxy(self, answer).url("db")

        self.cap(mib=512, seconds=10)
        self.assertIn("limit of 64 MiB", self.refusal("runs", "-d", endless(200)))
        self.assertIn("HTTP 500: xxx", self.refusal("runs", "-d", endless(500)))

    def test_a_cluster_whose_number_of_shards_has_changed_is_refused(self):
        def grown(_proxy, _handler, body):
            return 200, (b"1\t.\n" * 3 if b"system.clusters" in body else
                         b"1\tpair\t2\t.\n" if b"layout" in body else b"")

        self.cap(mib=512, seconds=10)
        url = Proxy(self, grown).url("db")
        for command in (["runs", "-d", url], ["push", url, "-d", self.simulate(1)]):
            self.assertIn("made for 2 shards, and the cluster 'pair' has 3", self.refusal(*command))

    def test_the_interval_is_from_10_ms_to_a_day(self):
        self.cap(mib=512, seconds=10)
        url = Proxy(self, lambda *given: empty_database(*given[:2], given[2][:99])).url("db")
        push = ("push", url, "-d", self.simulate(1), "--follow", "--interval")
        for fits, past in ("10ms", "9999us"), ("1d", "86401s"):
            self.assertIn("from 10ms to 1d", self.refusal(*push, past))
            self.assertRegex(self.start(HINDSTAT, *push, fits).stderr.readline(), "^pushed")

    @costly
    def test_a_connection_times_out_after_10_s(self):
        self.cap(mib=512, seconds=10)
        with socket.create_server(("127.0.0.1", 0)) as mute:  # It never shakes hands.
            start = time.monotonic()
            said = self.refusal("runs", "-d", f"clickhouses://127.0.0.1:{mute.getsockname()[1]}/d")
        self.assertRegex(said, "time(d )?out")
        self.assertTrue(9.9 < time.monotonic() - start < 20)

    @unittest.skipUnless(shutil.which("systemd-analyze"), "systemd is not installed")
    def test_the_service_is_valid_and_its_command_pushes(self):
        unit = (SOURCE / "examples" / "hindstat-push@.service").read_text()
        (self.folder / "hindstat-push@.service").write_text(
            unit.replace("ExecStart=hindstat", f"ExecStart={HINDSTAT}"))
        said = self.run_program("systemd-analyze", "verify", "--man=no",
                                self.folder / "hindstat-push@root.service").stderr
        self.assertNotIn("hindstat", said)
        # A shell expands $A and ${B} as systemd does, for values such as these.
        url = Proxy(self, lambda *given: empty_database(*given[:2], given[2][:99])).url("db")
        service = self.start("sh", "-c", "exec " + re.search("ExecStart=(.*)", unit)[1], env={
            "PATH": f"{HINDSTAT.parent}:{self.env['PATH']}", "PUSH_URL": url,
            "PUSH_OPTIONS": "--finest fine", "HINDSTAT_DB": str(self.simulate(1))})
        self.assertRegex(service.stderr.readline(), "^pushed")

    def test_a_push_retries_until_the_server_takes_it(self):
        def busy_at_first(proxy, handler, body):
            if len(proxy.requests) <= 2:
                return 503, b"busy"
            return empty_database(proxy, handler, body[:99])

        said = self.hindstat("push", Proxy(self, busy_at_first).url("db"), "-d", self.simulate(1))
        *retries, last = said.stderr.splitlines()
        pauses = [float(line.split()[4]) for line in retries]
        self.assertEqual(len(pauses), 2, retries)
        self.assertLess(pauses[0], pauses[1])
        self.assertRegex(last, "^pushed")

    @unittest.skipUnless(shutil.which("openssl"), "openssl is not installed")
    def test_tls_needs_a_trusted_certificate_for_the_host(self):
        self.run_program("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                         "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "key", "-out", "cert",
                         "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "cert", self.folder / "key")
        proxy = Proxy(self, empty_database, tls=tls)
        trusting = {"HINDSTAT_CLICKHOUSE_CA_FILE": "cert", **PASSWORD}
        url = proxy.url("db", "clickhouses")
        self.assertIn("certificate", self.refusal("runs", "-d", url, env=PASSWORD))
        self.assertIn("certificate", self.refusal(
            "runs", "-d", proxy.url("db", "clickhouses", "localhost"), env=trusting))
        self.assertEqual(proxy.requests, [])
        self.hindstat("runs", "-d", url, env=trusting, status=3)
        self.assertEqual(proxy.requests[0]["Authorization"],
                         "Basic " + base64.b64encode(b"default:hunter2").decode())
