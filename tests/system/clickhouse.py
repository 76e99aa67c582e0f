"""ClickHouse servers on loopback, each with a folder of its own, for tests and the benchmark."""

import hashlib
import http.client
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

PROGRAM = shutil.which("clickhouse-server", path=os.environ.get("PATH", "") + ":/usr/sbin")
CLUSTER = "pair"
USER, PASSWORD = "keeper", "s3cret &%:pass"

CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host>
<http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
<users_config>users.xml</users_config>
<mark_cache_size>268435456</mark_cache_size>
<timezone>Asia/Kathmandu</timezone>
<keep_alive_timeout>1</keep_alive_timeout>
<remote_servers>
<{cluster}>{shards}</{cluster}>
<twins><shard>{replicas}</shard></twins>
</remote_servers>
</yandex>"""

# The default profile would give partial answers, and lose inserts, if a client let it.
USERS = """<yandex>
<profiles>
<default><skip_unavailable_shards>1</skip_unavailable_shards><background_pool_size>2\
</background_pool_size><connect_timeout_with_failover_ms>5000</connect_timeout_with_failover_ms>
</default>
<reading><readonly>2</readonly><extremes>1</extremes></reading>
</profiles>
<quotas><default/></quotas>
<users>
<default><password/>{common}<profile>default</profile></default>
<reader><password/>{common}<profile>reading</profile></reader>
<{user}><password_sha256_hex>{digest}</password_sha256_hex>{common}<profile>default</profile></{user}>
</users>
</yandex>"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def post(port, body, path="/"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    try:
        connection.request("POST", path, body)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class Server:
    def __init__(self, folder, port, command):
        self.folder, self.port, self.command = Path(folder), port, command
        self.process = None

    def launch(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log,
                                            stdin=subprocess.DEVNULL)

    def wait(self):
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self.sql("SELECT 1")
            except OSError:
                time.sleep(0.05)
        raise AssertionError("the server did not start:\n" + (self.folder / "log").read_text())

    def start(self):
        self.launch()
        self.wait()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def sql(self, query):
        """Rows of text."""
        status, answer = post(self.port, query.encode())
        if status != 200:
            raise AssertionError(f"{query}: {answer.decode()}")
        return [line.split("\t") for line in answer.decode().splitlines()]

    def url(self, database):
        return f"clickhouse://127.0.0.1:{self.port}/{database}"


def start_cluster(folder, count, on_exit):
    """Starts a server for each shard. `on_exit` is given what stops each."""
    ports = free_ports(2 * count)
    replicas = [f"<replica><host>127.0.0.1</host><port>{port}</port></replica>"
                for port in ports[count:]]
    common = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
    servers = []
    for number in range(count):
        home = Path(folder) / f"server{number}"
        (home / "data").mkdir(parents=True)
        (home / "config.xml").write_text(CONFIG.format(
            http=ports[number], tcp=ports[count + number], folder=home, cluster=CLUSTER,
            shards="".join(f"<shard>{replica}</shard>" for replica in replicas),
            replicas="".join(replicas)))
        (home / "users.xml").write_text(USERS.format(
            common=common, user=USER, digest=hashlib.sha256(PASSWORD.encode()).hexdigest()))
        servers.append(Server(home, ports[number], [PROGRAM, f"--config-file={home}/config.xml"]))
        on_exit(servers[-1].stop)
        servers[-1].launch()
    for server in servers:
        server.wait()
    return servers
