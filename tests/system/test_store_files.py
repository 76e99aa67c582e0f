"""What may happen to a store's files while it is written, and the traps of SQLite."""

import contextlib
import fcntl
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import support
import tally

MIB = 1 << 20


class StoreCase(tally.Case):
    def side(self, suffix):
        return Path(f"{self.db}{suffix}")

    def change(self, script, db=None):
        with contextlib.closing(sqlite3.connect(db or self.db, timeout=30)) as connection:
            connection.executescript(script)

    def rounds(self, host, db=None):
        return self.value("SELECT sum(delta) FROM counters WHERE name = 't.shared' AND pid = ?",
                          host.pid, db=db)


class DeletedOrReplaced(StoreCase):
    def setUp(self):
        super().setUp()
        self.hosts = [self.host().do("start", "work 30", "flush", "work 5") for _ in range(2)]

    def assert_rounds_after_more_work(self, rounds):
        self.assert_work_arrives(rounds)
        self.assert_whole()

    def assert_work_arrives(self, rounds):
        for _ in range(2):
            for host in self.hosts:
                host.do("work 1", "flush")
        self.assertEqual([self.rounds(host) for host in self.hosts], [rounds + 2] * 2)
        self.hosts[0].finish()
        self.hosts[1].do("work 10").kill()
        self.recover()
        self.assertEqual([self.rounds(host) for host in self.hosts], [rounds + 2, rounds + 12])
        self.assert_all_recovered()

    def remove(self, *suffixes):
        for suffix in suffixes:
            self.side(suffix).unlink()

    def test_a_deleted_store_is_made_again_with_what_was_not_yet_committed(self):
        self.remove("", "-wal", "-shm", "-lock")
        self.assert_rounds_after_more_work(5)

    def test_the_wal_of_a_deleted_store_stays_out_of_the_next(self):
        self.remove("")
        self.assert_rounds_after_more_work(5)

    def test_a_store_that_is_emptied_in_place_starts_again(self):
        os.truncate(self.db, 0)
        for host in self.hosts:  # Neither can make it anew until the other has let go of it.
            host.tell("flush")
        for host in self.hosts:
            host.answer()
        self.assert_rounds_after_more_work(5)

    def test_a_deleted_wal_loses_nothing(self):
        self.remove("-wal")
        self.assert_rounds_after_more_work(35)

    def test_a_deleted_index_of_the_wal_loses_nothing(self):
        self.remove("-shm")
        self.hosts[0] = self.host().do("start", "work 35", "flush")
        self.hosts[1].do("flush")
        self.assertEqual([self.rounds(host) for host in self.hosts], [35, 35])
        self.assert_whole()

    def test_deleted_side_files_lose_nothing(self):
        self.remove("-wal", "-shm", "-lock")
        self.assert_rounds_after_more_work(35)

    def test_a_store_that_is_moved_away_keeps_its_part_and_a_new_one_gets_the_rest(self):
        moved = self.db.rename(self.folder / "moved.db")
        self.assert_rounds_after_more_work(5)
        self.assert_exact(self.db, moved)

    def test_a_store_that_is_replaced_by_its_backup_goes_on_from_there(self):
        backup = self.folder / "backup.db"
        self.sql("VACUUM INTO ?", str(backup))
        for host in self.hosts:
            host.do("flush", "work 100")
        backup.rename(self.db)
        self.assert_work_arrives(30 + 100)
        # The period that went with the replaced file is missed, and nothing else is wrong.
        faults = {row["subject"]: row["first_fault"] for row in self.report("check", status=1)
                  if row["faults"] != "0"}
        self.assertEqual(faults.keys(), {"periods"})
        self.assertIn("period 3 follows period 1", faults["periods"])

    def test_a_foreign_file_in_its_place_is_left_alone_until_it_goes(self):
        foreign = self.folder / "foreign"
        self.change("CREATE TABLE accounts (name)", db=foreign)
        content = foreign.read_bytes()
        foreign.rename(self.db)
        for host in self.hosts:
            self.assertEqual(host.ask("flush"), tally.EFORMAT)
        self.assertEqual(self.db.read_bytes(), content)
        self.remove("")
        for host in self.hosts:
            host.flush_at_last()
        self.assert_rounds_after_more_work(5)

    def test_a_folder_that_is_deleted_and_made_again(self):
        shutil.rmtree(self.folder)
        self.assertEqual(self.hosts[0].ask("flush"), tally.EACCESS)
        self.folder.mkdir()
        self.hosts[0].flush_at_last()
        self.assert_rounds_after_more_work(5)


class Refusals(StoreCase):
    def assert_refused(self, code, reason, **options):
        before = {path: path.read_bytes() for path in self.folder.glob("test.db*")}
        host = self.host(**options)
        self.assertEqual(host.ask("start"), code)
        self.assertRegex(host.error, f"test.db.*{reason}")
        host.do("work 10").finish()
        self.assertEqual(self.segments(), [])
        self.assertEqual({path: path.read_bytes() for path in before}, before)
        return set(self.folder.glob("test.db*")) - set(before)

    def test_a_file_that_is_no_database(self):
        for content in (b"x", b"some notes\n" * 1000):
            self.db.write_bytes(content)
            self.assertEqual(self.assert_refused(tally.EFORMAT, "not a hindstat store"), set())

    def test_a_database_of_another_program(self):
        for mode in ("delete", "wal", "persist"):
            with self.subTest(mode=mode):
                self.start_afresh()
                self.change(f"PRAGMA journal_mode = {mode}; CREATE TABLE accounts (name)")
                self.assertEqual(self.assert_refused(tally.EFORMAT, "not a hindstat store"), set())

    def make_newer(self, oldest_writer):
        self.change(f"PRAGMA user_version = 99; CREATE TABLE novelties (name);"
                    f"INSERT INTO format_versions VALUES (99, 1, {oldest_writer})")

    def test_a_store_that_is_too_new(self):
        self.recover()
        self.make_newer(oldest_writer=99)
        self.assert_refused(tally.EFORMAT, "too new.*upgrade")

    def test_a_newer_store_that_only_added_things_is_written(self):
        self.recover()
        self.make_newer(oldest_writer=1)
        self.host().do("start", "work 10").finish()
        self.assert_exact()
        self.assertEqual(self.value("PRAGMA user_version"), 99)

    def test_a_store_that_becomes_too_new_during_a_run(self):
        host = self.host().do("start", "work 10")
        self.make_newer(oldest_writer=99)
        self.assertEqual(host.ask("stop"), tally.EFORMAT)
        self.assertIsNone(self.rounds(host))
        self.assertEqual(len(self.segments()), 1)

    def test_a_network_filesystem(self):
        plan, faulty = self.faults()
        plan.filesystem_type = 0x6969
        made = self.assert_refused(tally.EACCESS, r"\(NFS\).*local path", env=faulty)
        self.assertEqual(made, set())

    def test_a_link_in_place_of_the_lock_file_is_not_followed(self):
        target = self.folder / "precious"
        target.write_text("precious")
        self.side("-lock").symlink_to(target)
        self.assert_refused(tally.EACCESS, "lock file")


class SqliteTraps(StoreCase):
    def test_every_write_and_checkpoint_is_under_the_lock(self):
        """A checkpoint that races a commit can corrupt the file, up to SQLite 3.51.2."""
        plan, faulty = self.faults()
        plan.arm(tally.CHECKPOINT, tally.KILL, nth=10**9)
        host = self.host(env=faulty).do("start", *["work 1", "flush"] * 40)
        host.ask("fork-idler")  # This closes the connection, which must not checkpoint.
        self.assertGreater(plan.calls, 0, "no checkpoint was made")
        host.do("work 1", "flush").kill()
        self.recover(env=faulty)
        self.assertGreater(plan.locked_writes, 0)
        self.assertEqual(plan.unlocked_writes, 0)

    def test_no_commit_passes_a_slow_checkpoint(self):
        plan, faulty = self.faults()
        plan.arm(tally.CHECKPOINT, tally.HANG)
        hosts = [self.host(env={**env, "HINDSTAT_PERIOD": "10ms"}).do("start", "spin 2")
                 for env in ({}, faulty)]
        hosts[1].tell("rest", "stop")
        support.wait_until(lambda: plan.strikes, "a checkpoint hangs")
        wal = self.side("-wal").read_bytes()
        with open(self.side("-lock")) as lock, self.assertRaises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for _ in range(5):
            hosts[0].goes_on_recording()
        self.assertTrue(self.side("-wal").read_bytes() == wal)
        plan.heal()
        for host in hosts:
            host.finish()
        self.assert_exact()

    def test_many_processes_make_one_store_at_once(self):
        self.use_store_in_memory()
        for _ in range(3):
            self.start_afresh()
            hosts = [self.host().do("work 0") for _ in range(12)]
            for host in hosts:
                host.tell("start", "work 10", "flush", "work 10")
            for host in hosts:
                self.assertEqual(host.answer(), 0, host.error)
            for host in hosts:
                host.finish()
            self.recover()
            self.assert_exact()
            self.assertEqual(self.sql("SELECT * FROM pragma_journal_mode, pragma_page_size,"
                                      " pragma_auto_vacuum"), [("wal", 16384, 2)])

    def test_the_wal_stays_small_though_each_fork_closes_the_connection(self):
        self.use_store_in_memory()
        host = self.host().do("start")
        for _ in range(60):
            host.do("work 1", "flush", "fork-storm 1")
            self.assertLess(self.side("-wal").stat().st_size, 3 * MIB)

    def test_a_long_reader_blocks_no_commit_and_the_wal_shrinks_after_it(self):
        self.use_store_in_memory()
        host = self.host().do("start", "work 1", "flush")
        with contextlib.closing(sqlite3.connect(f"{self.db.as_uri()}?mode=ro", uri=True)) as reader:
            reader.executescript("BEGIN; SELECT * FROM runs")
            host.do(*["work 1", "flush"] * 60)
            self.assertGreater(self.side("-wal").stat().st_size, 3 * MIB)
        host.do("work 1", "flush")
        self.assertLess(self.side("-wal").stat().st_size, MIB)
        self.assert_exact()

    def test_a_host_that_opens_and_closes_the_store_itself_loses_no_commit(self):
        host = self.host().do("start", "work 10", "flush", "open-store")
        self.change("SELECT * FROM runs")  # Believing itself alone, it deletes the WAL.
        if sqlite3.sqlite_version_info < (3, 51):  # Later ones may notice that they are not.
            self.assertFalse(self.side("-wal").exists())
        host.do("work 10", "flush").kill()
        self.recover()
        self.assert_exact()

    def test_a_writer_that_ignores_our_lock_only_delays_commits(self):
        host = self.host(env={"HINDSTAT_PERIOD": "10ms"}).do("start", "spin 2")
        with contextlib.closing(sqlite3.connect(self.db, timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            for _ in range(5):
                host.goes_on_recording()
        host.finish()
        self.assert_exact()

    def test_a_command_waits_for_a_writer_that_ignores_our_lock(self):
        self.host().do("start", "work 10").finish()
        with contextlib.closing(sqlite3.connect(self.db, timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            compact = self.start(support.HINDSTAT, "compact", "--max-size", "7MiB")
            with self.assertRaises(subprocess.TimeoutExpired):
                compact.wait(0.5)
        self.assertEqual(compact.wait(), 0, compact.stderr.read())
        self.assertEqual(self.value("SELECT max_bytes FROM store_settings"), 7 * MIB)

    def test_a_trigger_in_the_file_does_not_run(self):
        self.recover()
        self.change("CREATE TRIGGER drops BEFORE INSERT ON counter_rows"
                    " BEGIN SELECT raise(IGNORE); END")
        self.host().do("start", "work 10").finish()
        self.assert_exact()

    def test_the_file_alone_is_a_whole_copy_after_the_last_run_has_ended(self):
        self.host().do("start", "work 10", "flush", "work 10").finish()
        self.assert_exact(Path(shutil.copy(self.db, self.folder / "copy.db")))

    @tally.in_own_mounts
    def test_a_closed_store_opens_on_read_only_media(self):
        self.host().do("start", "work 10").finish()
        media = self.make_folder(None)
        self.mount("--bind", "-o", "ro", self.folder, media)
        self.assert_exact(media / "test.db")

    def test_the_library_exports_nothing_of_sqlite(self):
        symbols = self.run_program("nm", "-D", "--defined-only",
                                   support.BUILD / "lib" / "libhindstat.so").stdout
        self.assertIn("hst_start", symbols)
        self.assertNotIn("sqlite3", symbols)
