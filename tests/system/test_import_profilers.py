"""Importing the databases of Nsight Systems and of Ascend's profilers."""

import contextlib
import gzip
import json
import os
import random
import sqlite3
import struct

from support import SEED, SOAK, pick, undo_unfinished_change
from tracing import TracerCase

DATE = 1_750_000_000 * 10**9
MACHINE = 1 << 48


def thread(pid, tid=0):
    """As Nsight Systems packs it."""
    return MACHINE | pid << 24 | tid


def strings(*texts):
    return [{"id": i, "value": text} for i, text in enumerate(texts)]


NSYS = {
    "StringIds": strings("gemm", "void gemm<float>()", "cudaLaunchKernel_v7000", "main", "read",
                         "registered", "MPI_Allreduce"),
    "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": DATE}],
    "TARGET_INFO_SYSTEM_ENV": [{"name": "Hostname", "value": "gpu7"}],
    "META_DATA_CAPTURE": [{"name": "PROCESS_0:COMMAND", "value": "/usr/bin/serve"}],
    "MPI_RANKS": [{"globalTid": thread(40, 41), "rank": 3}],
    "PROCESSES": [{"globalPid": thread(40), "name": "python"},
                  {"globalPid": thread(1), "name": "idle"}],
    "ThreadNames": [{"globalTid": thread(40, 41), "nameId": 3},
                    {"globalTid": thread(1, 1), "nameId": 3}],
    "CUPTI_ACTIVITY_KIND_KERNEL": [
        {"start": 100, "end": 160, "deviceId": 1, "streamId": 7, "correlationId": 5,
         "globalPid": thread(40), "shortName": 0, "demangledName": 1, "gridX": 4, "gridY": 2,
         "gridZ": 1}],
    "CUPTI_ACTIVITY_KIND_RUNTIME": [
        {"start": 10 * i, "end": 10 * i + 5, "globalTid": thread(40, 41), "correlationId": 5 + i,
         "nameId": 2, "returnValue": code} for i, code in enumerate((0, 2, 600, 909))],
    "CUPTI_ACTIVITY_KIND_MEMCPY": [
        {"start": 200, "end": 230, "deviceId": 1, "streamId": 8, "globalPid": thread(40),
         "bytes": 5 * 2**30, "copyKind": 1, "srcKind": 1, "dstKind": 2}],
    "CUPTI_ACTIVITY_KIND_MEMSET": [
        {"start": 240, "end": 241, "deviceId": 1, "streamId": 8, "globalPid": thread(40),
         "bytes": 4, "memKind": 2}],
    "MPI_COLLECTIVES_EVENTS": [
        {"start": 300, "end": 400, "globalTid": thread(40, 41), "textId": 6, "size": 64}],
    "OSRT_API": [{"start": 500, "end": 509, "globalTid": thread(40, 41), "nameId": 4}],
}

NPU_THREAD = 90 << 32 | 91
NONE = 2**32 - 1


def task(number, connection, kind, length=10):
    start = DATE + 100 * number
    return {"startNs": start, "endNs": start + length, "deviceId": 2, "streamId": 4,
            "globalPid": 90, "globalTaskId": number, "connectionId": connection, "taskType": kind}


ASCEND = {
    "STRING_IDS": strings("MatMul", "launch", "AI_CORE", "MEMCPY_ASYNC", "hcom_allReduce_", "ring",
                          "forward", "MsTx", "model", "aten::mm", "Notify_Wait"),
    "HOST_INFO": [{"hostName": "npu3"}],
    "RANK_DEVICE_MAP": [{"rankId": 6, "deviceId": 2}],
    "CANN_API": [{"startNs": DATE, "endNs": DATE + 7, "type": 10000, "globalTid": NPU_THREAD,
                  "connectionId": 0, "name": 1}],
    "TASK": [task(1, 0, 2), task(2, 11, 3), task(3, -1, 3), task(4, 12, 10),
             task(5, 4 * 10**9, 7, 50)],
    "COMPUTE_TASK_INFO": [{"globalTaskId": 1, "name": 0, "taskType": 2, "blockNum": 20,
                           "blockDim": 8}],
    "MEMCPY_INFO": [{"globalTaskId": 2, "size": 4096, "memcpyOperation": 2}],
    "COMMUNICATION_TASK_INFO": [{"globalTaskId": 4, "taskType": 10, "dstRank": NONE}],
    "COMMUNICATION_OP": [{"startNs": DATE + 390, "endNs": DATE + 420, "connectionId": 12,
                          "opType": 4, "algType": 5, "dataType": 3, "count": 1024}],
    "MSTX_EVENTS": [
        {"startNs": DATE + 450, "endNs": DATE + 460, "eventType": 2, "message": 6, "domainId": 8,
         "globalTid": NPU_THREAD, "connectionId": 4 * 10**9},
        {"startNs": DATE + 600, "endNs": DATE + 600, "eventType": 0, "message": 6,
         "domainId": NONE, "globalTid": NPU_THREAD, "connectionId": NONE}],
    "PYTORCH_API": [{"startNs": str(DATE + 701), "endNs": str(DATE + 704), "name": 9,
                     "globalTid": NPU_THREAD, "type": 50001}],
}


class ProfilerCase(TracerCase):
    def make(self, tables, script="", name="profile.sqlite"):
        """Columns come in an order of their own, with no types and no keys."""
        path = self.folder / name
        path.unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA synchronous = OFF")
            for table, rows in tables.items():
                columns = sorted({column for row in rows for column in row})
                db.execute(f"CREATE TABLE {table} ({', '.join(f'[{c}]' for c in columns)})")
                db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                               ([row.get(column) for column in columns] for row in rows))
            db.executescript(script)
        return path

    def load(self, tables, script="", status=0):
        return self.hindstat("import", self.make(tables, script), status=status).stderr

    def found(self, columns, where="1"):
        return self.query(f"SELECT {columns} FROM trace_events WHERE {where} ORDER BY ts_ns, name")

    def args(self, name):
        return json.loads(self.found("args", f"name = '{name}'")[0][0])


class Nsys(ProfilerCase):
    def test_each_table_gives_its_kind_with_device_stream_and_correlation(self):
        self.load(NSYS)
        self.assertEqual(
            self.found(f"kind, name, ts_ns - {DATE}, duration_ns, device, stream, correlation",
                       "outcome = 'ok'"),
            [("api", "cudaLaunchKernel_v7000", 0, 5, None, None, 5),
             ("kernel", "gemm", 100, 60, 1, 7, 5),
             ("memcpy", "Memcpy HtoD (Pinned -> Device)", 200, 30, 1, 8, None),
             ("memcpy", "Memset (Device)", 240, 1, 1, 8, None),
             ("comm", "MPI_Allreduce", 300, 100, None, None, None),
             ("span", "read", 500, 9, None, None, None)])
        self.assertEqual(self.args("gemm"), {"grid": "4,2,1", "full_name": "void gemm<float>()"})
        self.assertEqual(self.args("Memcpy HtoD (Pinned -> Device)"), {"bytes": 5 * 2**30})

    def test_the_run_and_its_tracks_are_named_by_the_file(self):
        self.load(NSYS)
        self.assertEqual(self.sql("SELECT node, pid, program, labels FROM runs"),
                         [("gpu7", 40, "serve", '{"rank":"3"}')])
        self.assertEqual(self.found("DISTINCT process, track"),
                         [("python", "main"), ("python", "device 1 / stream 7"),
                          ("python", "device 1 / stream 8")])
        self.assertEqual(self.value("SELECT count(*) FROM virtual_processes"), 1)

    def test_return_codes_become_outcomes(self):
        self.load(NSYS)
        self.assertEqual(self.found("outcome, args ->> 'return_code'", "kind = 'api'"),
                         [("ok", None), ("fail", 2), ("empty", 600), ("timeout", 909)])

    def test_two_processes_keep_their_correlation_ids_apart(self):
        call = NSYS["CUPTI_ACTIVITY_KIND_RUNTIME"][0]
        other = {**call, "start": 90, "end": 95, "globalTid": thread(50, 51)}
        self.load({**NSYS, "CUPTI_ACTIVITY_KIND_RUNTIME": [call, other]})
        self.assertEqual(self.found("correlation", "correlation"),
                         [(40 << 32 | 5,), (50 << 32 | 5,), (40 << 32 | 5,)])

    def test_an_export_with_few_columns_and_dates_for_times_is_read(self):
        kernel = {"start": DATE + 1, "END": DATE + 3, "demangledName": 1}
        self.load({"StringIds": NSYS["StringIds"], "CUPTI_ACTIVITY_KIND_KERNEL": [kernel],
                   "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": DATE}]})
        self.assertEqual(self.found("name, ts_ns, duration_ns"),
                         [("void gemm<float>()", DATE + 1, 2)])

    def test_nvtx_gives_ranges_marks_domains_and_names(self):
        def row(start, end, kind, **rest):
            return {"start": start, "end": end, "eventType": kind, "globalTid": thread(40, 41),
                    **rest}

        self.load({"StringIds": NSYS["StringIds"], "NVTX_EVENTS": [
            row(1, 9, 59, text="aten::mul, seq = 7, op_id = 812"),
            row(2, 30, 60, textId=5, domainId=1, rangeId=77, category=2, color=0xFF00FF80),
            row(3, None, 34, text="tick, tock", doubleValue=0.5),
            row(4, None, 59, text="never popped"),
            row(0, None, 75, text="NCCL", domainId=1),
            row(0, None, 33, text="rings", domainId=1, category=2),
            row(0, None, 39, text="worker")]})
        self.assertEqual(
            self.found("type, name, labels ->> 'domain', duration_ns, id, category, track, args"),
            [("span", "aten::mul", None, 8, None, None, "worker",
              '{"details":"seq = 7, op_id = 812"}'),
             ("span", "registered", "NCCL", 28, 77, "rings", "worker", '{"color":"#00ff80"}'),
             ("instant", "tick, tock", None, None, None, None, "worker", '{"payload":0.5}'),
             ("unfinished", "never popped", None, None, None, None, "worker", None)])

    def test_markers_with_endless_names_do_not_cost_the_import(self):
        self.cap(mib=512, seconds=20)
        rows = [{"start": i, "end": i + 1, "text": f"{i:016000}"} for i in range(1100)]
        self.assertIn("(other markers)", self.load({"NVTX_EVENTS": rows}))
        self.assertEqual(self.value("SELECT sum(count) FROM ops"), len(rows))
        self.assertEqual(self.found("name, args ->> 'text'", "ts_ns = 1099"),
                         [("(other markers)", rows[-1]["text"])])

    def test_what_is_left_out_is_counted_by_reason(self):
        kernel = NSYS["CUPTI_ACTIVITY_KIND_KERNEL"][0]
        ends = (160, None, "soon", 2**63 - 1, 99)
        notes = self.load({**NSYS, "FUTURE_EVENTS": [{"start": 1, "end": 2}] * 2,
                           "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": [{"start": 1, "end": 2}],
                           "CUPTI_ACTIVITY_KIND_KERNEL": [{**kernel, "end": end} for end in ends]})
        self.assertEqual(self.losses(), {"no_time": 3, "negative_duration": 1, "other_tables": 2})
        self.assertIn("FUTURE_EVENTS", notes)
        self.assertIn("--cuda-graph-trace=node", notes)


class Ascend(ProfilerCase):
    def test_each_task_is_what_another_table_says_it_is(self):
        self.load(ASCEND)
        self.assertEqual(
            self.found(f"kind, name, ts_ns - {DATE}, duration_ns, device, stream, correlation"),
            [("api", "launch", 0, 7, None, None, 0),
             ("kernel", "MatMul", 100, 10, 2, 4, 0),
             ("memcpy", "Memcpy DtoH", 200, 10, 2, 4, 11),
             ("memcpy", "Memcpy", 300, 10, 2, 4, None),
             ("comm", "hcom_allReduce_", 390, 30, 2, 4, 12),
             ("span", "Notify_Wait", 400, 10, 2, 4, 12),
             ("marker", "forward", 450, 10, None, None, 4 * 10**9),
             ("marker", "forward", 500, 50, 2, 4, 4 * 10**9),
             (None, "forward", 600, None, None, None, None),
             ("span", "aten::mm", 701, 3, None, None, None)])
        self.assertEqual(self.args("MatMul"), {"type": "AI_CORE", "blocks": 20})
        self.assertEqual(self.args("hcom_allReduce_"),
                         {"count": 1024, "data_type": "fp16", "algorithm": "ring"})
        self.assertEqual(self.found("pid, tid, category", "kind = 'api'"), [(90, 91, "node")])
        self.assertEqual(self.found("labels ->> 'domain'", "kind = 'marker'"), [("model",)] * 2)
        self.assertEqual(self.sql("SELECT node, pid, labels FROM runs"),
                         [("npu3", 90, '{"rank":"6"}')])

    def test_a_monitor_that_crashed_before_its_names_still_gives_its_times(self):
        notes = self.load({name: ASCEND[name] for name in ("TASK", "COMPUTE_TASK_INFO")})
        self.assertEqual(notes.count("STRING_IDS lacks some names"), 1)
        self.assertEqual(pick(self.report("latency", "--where", "kind=kernel"), "name", "total_ns"),
                         [("#0", "10")])

    def test_a_key_that_comes_many_times_gives_each_task_once(self):
        self.load({**ASCEND, "TASK": ASCEND["TASK"][:1] * 3000,
                   "COMPUTE_TASK_INFO": ASCEND["COMPUTE_TASK_INFO"] * 3000})
        self.assertEqual(self.calls("MatMul"), 3000)


class Files(ProfilerCase):
    def refused(self, path):
        errors = self.hindstat("import", path, status=2).stderr
        self.assertIn(path.name, errors)
        self.assertTrue(not self.db.exists() or not self.sql("SELECT * FROM runs"))
        return errors

    def test_the_file_is_left_as_it_was_and_packed_it_is_the_same_run(self):
        path = self.make(NSYS, "PRAGMA journal_mode = WAL", name="a 100%?#.sqlite")
        before = path.read_bytes(), os.stat(path).st_mtime_ns
        (self.folder / "packed.gz").write_bytes(gzip.compress(before[0]))
        self.hindstat("import", path)
        self.hindstat("import", "packed.gz")
        self.assertEqual((path.read_bytes(), os.stat(path).st_mtime_ns), before)
        self.assertEqual(list(self.folder.glob("a 100*")), [path])
        self.assertEqual(self.calls("gemm"), 1)

    def test_half_of_a_change_that_a_profiler_died_in_is_not_imported(self):
        path = self.make(NSYS)
        self.die_while_changing(path, "DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL")
        self.assertIn("died while it changed the file", self.refused(path))
        undo_unfinished_change(path)
        self.hindstat("import", path)
        self.assertEqual(self.calls("gemm"), 1)

    def test_nothing_that_the_file_defines_is_run(self):
        endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n FROM r"
        for script in (
                f"CREATE VIEW NVTX_EVENTS AS SELECT n AS start, n AS end FROM ({endless})",
                f"DROP TABLE StringIds; CREATE VIEW StringIds AS SELECT n AS id FROM ({endless})",
                "CREATE VIRTUAL TABLE NVTX_EVENTS USING rtree(id, start, end)",
                "CREATE TABLE NVTX_EVENTS (start, end, text AS (hex(zeroblob(1e8))))"):
            self.assertIn("only data is read", self.refused(self.make(NSYS, script)))
        self.load(NSYS, f"CREATE VIEW mine AS SELECT n AS start, n AS end FROM ({endless})")

    def test_an_error_names_its_place(self):
        self.assertIn("table CANN_API: it has no column endNs",
                      self.refused(self.make({"CANN_API": [{"startNs": 1}]})))
        long_name = {**ASCEND, "STRING_IDS": strings("a", "b" * 16385)}
        self.assertIn("table CANN_API, row 1: a name is longer", self.refused(self.make(long_name)))
        self.assertIn("not in a format", self.refused(self.make({"songs": [{"title": "x"}]})))

    def test_a_name_that_is_not_utf_8_is_mended(self):
        self.load({**NSYS, "StringIds": strings(b"gem\xff")})
        self.assertEqual(self.calls("gem?"), 1)

    def test_a_tree_that_uses_its_pages_over_and_over_is_refused(self):
        rows = [{"start": 1, "end": 0, "text": ""}] * 2000
        path = self.make({"NVTX_EVENTS": rows}, "PRAGMA page_size = 512; VACUUM")
        data = bytearray(path.read_bytes())
        # Pages 2 to 9 become interior pages, whose 60 cells all lead to the next page.
        for page in range(2, 10):
            cells = 60
            header = struct.pack(">BHHHBI", 5, 0, cells, 512 - 5 * cells, 0, page + 1)
            header += b"".join(struct.pack(">H", 512 - 5 * (i + 1)) for i in range(cells))
            body = struct.pack(">IB", page + 1, 1) * cells
            data[(page - 1) * 512:page * 512] = header.ljust(512 - len(body), b"\0") + body
        path.write_bytes(data)
        self.assertIn("would not fit in the file", self.refused(path))

    def test_a_cut_or_damaged_file_gives_an_error_or_a_sound_store(self):
        chance = random.Random(SEED)
        for tables in (NSYS, ASCEND):
            path = self.make(tables, "PRAGMA page_size = 512; VACUUM")
            whole = path.read_bytes()
            self.hindstat("import", path)  # So there is a store, even if all the rest is refused.
            path.write_bytes(whole[:len(whole) // 2])
            self.assertIn("cut short", self.hindstat("import", path, status=2).stderr)
            used = [i for i, byte in enumerate(whole) if byte]
            for places in (1, 3) * 25 * SOAK:
                data = bytearray(whole)
                for place in chance.sample(used, places):
                    data[place] = chance.randrange(256)
                path.write_bytes(data)
                self.assertIn(self.hindstat("import", path, status=None).returncode, (0, 2, 3))
        self.hindstat("check")
