"""What is taken from a dead run's segment, into which store, and when the segment is damaged."""

import os
import random
import shutil
import signal
import struct

import support
import tally


class Recovery(tally.Case):
    def state(self, pid):
        return self.sql("SELECT state, exit_status, signal FROM runs WHERE pid = ?", pid)

    def test_open_spans_and_incidents_are_stored_with_the_last_period(self):
        plan, faulty = self.faults()
        host = self.host(env=faulty).do("start", "work 30", "flush", "work 12")
        plan.arm(tally.WRITE, tally.KEEP_FAILING)
        host.do("enter-async 77", "trigger", "enter-span").kill()
        self.recover()
        self.assertEqual(self.sql("""
            SELECT s.period, n.name, o.tid, o.depth, o.id FROM open_span_rows o
            JOIN slices s ON s.key = o.slice JOIN run_series r USING (run, series)
            JOIN series_names n ON n.key = r.name ORDER BY n.name"""), [
                (2, "t.request", host.pid, 0, 42), (2, "wait", host.pid, None, 77)])
        self.assertEqual(self.sql("SELECT period, name FROM incident_rows"), [(2, "trigger\n")])
        self.assert_exact()

    def test_the_signal_is_stored_only_while_there_is_evidence(self):
        unreaped, reaped = (self.host().do("start") for _ in range(2))
        unreaped.process.send_signal(signal.SIGTERM)
        os.waitid(os.P_PID, unreaped.pid, os.WEXITED | os.WNOWAIT)
        reaped.kill()
        self.recover()
        self.assertEqual(self.state(unreaped.pid), [("died", None, signal.SIGTERM)])
        self.assertEqual(self.state(reaped.pid), [("died", None, None)])

    def test_a_segment_that_comes_back_is_not_counted_again(self):
        segment = self.leave_dead_run()
        content = segment.read_bytes()
        self.assertEqual([row["calls"] for row in self.report("recover")], [str(3 * 70 + 5 + 1)])
        segment.write_bytes(content)
        self.assertEqual(self.report("recover"), [])
        self.assert_exact()
        self.assert_all_recovered()

    def test_several_recover_at_once(self):
        self.use_store_in_memory()
        for _ in range(3):
            dying = [self.host().do("start", "work 30", "flush", "work 70") for _ in range(6)]
            heirs = [self.host().do("work 0") for _ in range(4)]
            for host in dying:
                host.kill()
            for host in heirs:
                host.tell("start")
            commands = [self.start(support.HINDSTAT, "recover") for _ in range(2)]
            self.assertEqual([command.wait(60) for command in commands], [0, 0])
            for host in heirs:
                host.finish()
        self.recover()
        self.assert_exact()
        self.assert_all_recovered()

    def test_one_recovery_overtakes_another_that_has_found_the_same_segment(self):
        plan, faulty = self.faults()
        self.leave_dead_run()
        plan.arm(tally.OPENED, tally.HANG, nth=2)  # The first look is for a crash loop.
        slow = self.host("start", env=faulty)
        support.wait_until(lambda: plan.strikes, "it hangs")
        self.recover()
        plan.heal()
        slow.finish()
        self.assert_exact()
        self.assert_all_recovered()

    def test_a_running_recorder_soon_recovers_its_children(self):
        host = self.host().do("start", "fork-storm 3")
        support.wait_until(lambda: len(self.segments()) == 1, "they are recovered", seconds=9)
        host.finish()
        self.assert_exact()

    def test_never_into_a_copy(self):
        segment = self.leave_dead_run()
        copy = self.make_folder(None)
        for path in self.folder.glob("test.db*"):
            shutil.copy(path, copy)
        self.recover(env={"HINDSTAT_DB": str(copy / "test.db")})
        self.assertEqual(self.report("recover", "-d", copy), [])
        self.assertEqual(self.segments(), [segment])
        self.assertEqual(self.value("SELECT sum(delta) FROM counters WHERE name = 't.shared'",
                                    db=copy / "test.db"), 30)
        self.recover()
        self.assert_exact()

    def test_never_into_a_copy_that_took_the_place_of_the_store(self):
        segment = self.leave_dead_run()
        kept = self.make_folder(self.folder)
        for path in list(self.folder.glob("test.db*")):
            shutil.copy(path.rename(kept / path.name), path)
        self.recover()
        self.assertEqual(self.segments(), [segment])
        self.use_store_in(kept)
        self.recover()
        self.assert_exact()
        self.assert_all_recovered()

    def test_into_a_backup_that_was_restored_over_the_store(self):
        host = self.host().do("start", "work 30", "flush")
        backup = self.folder / "backup.db"
        self.sql("VACUUM INTO ?", str(backup))
        host.do("work 500", "flush", "work 70").kill()
        self.db.write_bytes(backup.read_bytes())
        for side in "-wal", "-shm":
            self.db.with_name(self.db.name + side).unlink(missing_ok=True)
        self.recover()
        self.assertEqual(
            self.sql("SELECT period, delta FROM counters WHERE name = 't.shared' ORDER BY period"),
            [(1, 30), (3, 70)])

    def test_a_stopped_process_is_not_taken_for_dead(self):
        host = self.host().do("start", "work 30")
        host.process.send_signal(signal.SIGSTOP)
        self.recover()
        self.assertEqual(self.state(host.pid), [("running", None, None)])

    def test_a_child_that_lives_on_does_not_keep_its_dead_parent_alive(self):
        host = self.host().do("start", "work 30")
        child = host.ask("fork-idler")
        host.process.kill()
        host.process.wait()
        support.wait_until(lambda: self.recover() or not self.segments(), "it is recovered")
        os.kill(child, 0)
        self.assert_exact()

    def test_a_host_that_closes_our_descriptors_is_not_taken_for_dead(self):
        host = self.host().do("start", "work 30")
        folder = f"/proc/{host.pid}/fd"
        for fd in os.listdir(folder):
            if os.path.realpath(f"{folder}/{fd}").endswith(".segment"):
                host.do(f"close {fd}")
        self.recover()
        host.do("work 30").finish()
        self.assert_exact()

    def test_runs_with_the_same_pid_stay_apart(self):
        unshare = self.unshare("--pid", "--kill-child")
        living, dying = (self.host(under=unshare).do("start", f"work {n}") for n in (30, 70))
        dying.kill()
        support.wait_until(lambda: self.recover() or len(self.segments()) == 1, "one is recovered")
        self.assertEqual(self.sql("SELECT state FROM runs WHERE pid = 1 ORDER BY labels"),
                         [("running",), ("died",)])
        living.do("work 5").finish()
        self.assert_exact()


class Damage(tally.Case):
    def setUp(self):
        super().setUp()
        self.use_store_in_memory()

    def damage(self):
        return self.value("SELECT max(damage) FROM run_endings")

    def recover_damaged(self, may_differ=()):
        self.recover()
        faulty = {row["subject"] for row in self.report("check", status=None)
                  if row["faults"] != "0"}
        self.assertLessEqual(faulty, set(may_differ))
        self.assertEqual(self.segments(), [])
        self.assertEqual(self.sql("SELECT * FROM runs WHERE state = 'running'"), [])

    def rounds(self):
        return self.value("SELECT sum(delta) FROM counters WHERE name = 't.shared'")

    def end_of_identity(self, content):
        """Up to here a segment says whose it is, and which store's."""
        return content.index(self.value("SELECT id FROM store_settings").encode()) + 40

    def test_a_truncated_segment_gives_what_is_whole_and_says_so(self):
        segment = self.leave_dead_run("work 30", "flush", "work 70", "series 200")
        os.truncate(segment, len(segment.read_bytes().rstrip(b"\0")) - 50000)
        self.recover_damaged()
        self.assertEqual(self.rounds(), 100)
        self.assertIn(self.value("SELECT sum(calls) FROM ops WHERE name = 'wide.op'"),
                      range(1, 200))
        self.assertIn("the segment was damaged", self.damage())

    def test_a_damaged_name_costs_only_its_series(self):
        segment = self.leave_dead_run()
        segment.write_bytes(segment.read_bytes().replace(b"t.items", b"t.itemz"))
        self.recover_damaged()
        self.assertEqual(self.rounds(), 100)
        self.assertEqual(self.sql("SELECT name, period FROM counters WHERE name LIKE 't.item_'"),
                         [("t.items", 1)])
        self.assertIn(" 1 series and 0 rows", self.damage())

    def test_a_series_that_is_listed_twice_is_left_out(self):
        segment = self.leave_dead_run("series 2", "work 100")
        content = segment.read_bytes()
        # Records start at a multiple of 64, less than 128 bytes before their names.
        names = (content.index(b'wide.op\0{"number":"%d"' % n) for n in range(2))
        first, second = (struct.pack("I", (name - 64) & ~63) for name in names)
        self.assertEqual(content.count(first + second), 1)
        segment.write_bytes(content.replace(first + second, first + first))
        self.recover_damaged()
        self.assertEqual(self.rounds(), 100)
        self.assertEqual(self.sql("SELECT * FROM ops WHERE name = 'wide.op'"), [])
        self.assertIn("the segment was damaged", self.damage())

    def test_a_damaged_header_closes_the_run_with_what_the_store_has(self):
        for spoil in (lambda content: content.replace(b"node1", b"node2"),
                      lambda content: content[:100], lambda content: bytes(len(content))):
            self.start_afresh()
            segment = self.leave_dead_run()
            segment.write_bytes(spoil(segment.read_bytes()))
            self.recover_damaged()
            self.assertEqual(self.rounds(), 30)
            self.assertIn("all of the last period is lost", self.damage())

    def test_a_damaged_note_of_the_last_commit_is_not_taken_for_a_restored_store(self):
        for more_periods, more_snapshots in (0, 1), (1, 1), (4, 8), (2**40, 2**50):
            segment = self.leave_dead_run()
            content = bytearray(segment.read_bytes())
            at = self.end_of_identity(content)
            period, sequence = struct.unpack_from("qq", content, at)
            self.assertEqual([(period, sequence)], self.sql(
                "SELECT last_period, last_sequence FROM run_rows WHERE state = 'running'"))
            struct.pack_into("qq", content, at, period + more_periods, sequence + more_snapshots)
            segment.write_bytes(content)
            self.recover_damaged()
            self.assert_exact()

    def test_a_segment_of_another_version_is_left_for_that_version(self):
        segment = self.leave_dead_run()
        with segment.open("r+b") as file:
            file.seek(8)
            file.write(struct.pack("Q", 1000))
        os.utime(segment, (0, 0))  # However long ago it died.
        self.recover()
        self.assertEqual((self.segments(), self.rounds()), ([segment], 30))

    def test_random_damage_harms_neither_the_recorder_nor_the_store(self):
        dice = random.Random(support.SEED)
        for _ in range((1 if support.SANITIZER else 3) * support.SOAK):
            self.start_afresh()
            hosts = [self.host().do("start", "work 30", "reset", "trigger", "work 20",
                                    "enter-async 1", "enter-span") for _ in range(10)]
            for host in hosts:
                host.kill()
            for segment in self.segments():
                content = bytearray(segment.read_bytes())
                start = self.end_of_identity(content)
                words = memoryview(content).cast("Q")
                used = [8 * i for i in range(start // 8, len(words)) if words[i]]
                for at in dice.sample(used, dice.choice((3, 30, 200))):
                    content[at + dice.randrange(8)] ^= 1 << dice.randrange(8)
                segment.write_bytes(content)
            self.recover_damaged(may_differ=["totals"])  # A changed count looks like any other.
            for report in ("deltas", "gauges", "latency", "slowest", "spans", "postmortem"):
                self.hindstat(report)
