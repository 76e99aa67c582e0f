"""The modes and owners of the files that are made, under any umask and between two users."""

import fcntl
import json
import os
import shutil
import struct
import subprocess
import unittest

from host import Host
from support import HINDSTAT, SANITIZER, driver, undo_unfinished_change
from tracing import TracerCase

ANN, BOB, TEAM = 61001, 61002, 61003
STORE = ["test.db", "test.db-lock", "test.db-shm", "test.db-wal"]


class PermissionCase(TracerCase):
    def mode(self, name):
        return (self.folder / name).stat().st_mode & 0o777

    def modes(self, pattern):
        return {path.name: self.mode(path) for path in self.folder.glob(pattern)}

    def under(self, umask, *arguments, **options):
        return self.hindstat(*arguments, preexec_fn=lambda: os.umask(umask), **options)

    def record(self, umask=0o022):
        self.under(umask, "run", "--", "true")


class Modes(PermissionCase):
    def test_new_files_follow_the_umask_and_none_is_writable_by_all(self):
        for umask in (0, 0o002, 0o027, 0o077):
            with self.subTest(oct(umask)):
                host = Host(self.start(driver("api"), preexec_fn=lambda: os.umask(umask)))
                host.start()
                host.record(host.op("a"), 5, 0)
                host.flush()
                self.open_tracer(host)
                self.assertEqual(list(self.modes("test.db*").values()), [0o664 & ~umask] * 5)
                host.finish()
                self.under(umask, "runs", "-o", "runs.csv")
                self.under(umask, "export", "-o", "copy.db")
                self.under(umask, "merge", self.db, "-o", "all.db")
                self.under(umask, "report", "-o", "review/")
                self.assertEqual({*self.modes("*.*").values(), *self.modes("review/*").values()},
                                 {0o664 & ~umask})
                self.assertEqual(self.mode("review"), 0o775 & ~umask)
                shutil.rmtree(self.folder / "review")
                for path in self.folder.iterdir():
                    path.unlink()

    def test_a_segment_and_its_folder_are_private_and_usable(self):
        for umask in (0, 0o177):
            live = self.live / str(umask)
            Host(self.start(driver("api"), env={"HINDSTAT_LIVE_DIR": str(live)},
                            preexec_fn=lambda: os.umask(umask))).start()
            self.assertEqual([self.mode(path) for path in (live, *live.iterdir())], [0o700, 0o600])

    def test_temporary_files_are_private(self):
        importing = self.start(HINDSTAT, "import", "-", preexec_fn=lambda: os.umask(0))
        importing.stdin.write("SQLite format 3\0" + "x" * 2**21)
        importing.stdin.flush()
        modes = [os.stat(entry).st_mode & 0o777 for entry in os.scandir(f"/proc/{importing.pid}/fd")
                 if os.readlink(entry).startswith(str(self.folder))]
        self.assertEqual(set(modes), {0o600})
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_side_files_follow_a_store_whose_mode_was_changed(self):
        self.record()
        for mode in (0o600, 0o660):
            self.db.chmod(mode)
            self.record()
            self.assertEqual(self.modes("*"), dict.fromkeys(STORE, mode))

    def test_a_copy_of_a_private_store_is_private(self):
        self.under(0o022, "run", "-d", "open.db", "--", "true")
        self.record(0o077)
        (self.folder / "old.db").touch(0o644)
        for name in ("new.db", "old.db"):
            self.under(0o022, "export", "-d", "open.db", "-d", self.db, "-o", name)
            self.assertEqual(self.mode(name), 0o600)
        self.under(0o022, "merge", "open.db", self.db, "-o", "all.db")
        self.assertEqual(set(self.modes("all.db*").values()), {0o600})

    def test_a_file_that_is_replaced_keeps_its_mode(self):
        self.record()
        for command, name in (("runs", "runs.csv"), ("export", "copy.db")):
            (self.folder / name).touch()
            (self.folder / name).chmod(0o640)
            self.under(0, command, "-o", name)
            self.assertEqual(self.mode(name), 0o640)
            self.assertGreater((self.folder / name).stat().st_size, 0)

    def test_a_file_that_is_replaced_keeps_its_acl(self):
        self.record()
        path, name = self.folder / "runs.csv", "system.posix_acl_access"
        # Its owner, and BOB, may read and write; its group and others nothing.
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in (
            (1, 6, -1), (2, 6, BOB), (4, 0, -1), (16, 6, -1), (32, 0, -1)))
        path.touch()
        try:
            os.setxattr(path, name, acl)
        except OSError:
            self.skipTest("this filesystem has no ACLs")
        self.hindstat("runs", "-o", path)
        self.assertEqual(os.getxattr(path, name), acl)


@unittest.skipIf(SANITIZER, "a sanitizer cannot look into a process that changed its user")
class TwoUsers(PermissionCase):
    """Both are in the group TEAM, which may write the folder. Each has a group of its own too."""

    def setUp(self):
        super().setUp()
        try:
            os.chown(self.folder, ANN, TEAM)
        except OSError:
            self.skipTest("only root can act as other users")
        self.folder.chmod(0o775)
        self.live.chmod(0o1777)
        place = self.make_folder(None)
        place.chmod(0o755)
        self.program = shutil.copy(HINDSTAT, place)
        os.chmod(self.program, 0o755)

    def by(self, user, umask, *arguments, **options):
        def become():
            os.umask(umask)
            os.setgroups([TEAM])
            os.setgid(user)
            os.setuid(user)

        return self.run_program(self.program, *arguments, preexec_fn=become, **options)

    def record_by(self, user, umask, **options):
        return self.by(user, umask, "run", "--", "true", **options)

    def owners(self, pattern):
        return {(path.stat().st_uid, path.stat().st_gid) for path in self.folder.glob(pattern)}

    def remove_side_files(self):
        self.hindstat("compact")
        for name in STORE[1:]:
            (self.folder / name).unlink()

    def test_a_group_shares_a_store_in_its_folder(self):
        self.folder.chmod(0o2775)
        self.record_by(ANN, 0o002)
        self.record_by(BOB, 0o077)
        self.remove_side_files()
        self.record_by(BOB, 0o077)
        self.record_by(ANN, 0o077)
        self.by(ANN, 0o077, "compact")
        self.assertEqual(self.modes("*"), dict.fromkeys(STORE, 0o664))
        self.assertEqual(self.sql("SELECT state FROM runs"), [("exited",)] * 4)
        self.assertEqual({path.name: self.mode(path) for path in self.live.iterdir()},
                         {f"hindstat-{ANN}": 0o700, f"hindstat-{BOB}": 0o700})

    def test_a_store_is_shared_later_by_its_group_and_mode(self):
        self.record_by(ANN, 0o022)
        os.chown(self.db, ANN, TEAM)
        self.db.chmod(0o660)
        self.assertIn("test.db-wal, which is another user's",
                      self.record_by(BOB, 0o022, status=125).stderr)
        self.record_by(ANN, 0o022)
        self.record_by(BOB, 0o022)
        self.assertEqual(self.owners("*"), {(ANN, TEAM)})

    def test_neither_root_nor_a_reader_locks_the_owner_out(self):
        self.record_by(ANN, 0o022)
        for visit in (lambda: self.under(0o077, "compact"), lambda: self.by(BOB, 0o022, "runs")):
            self.remove_side_files()
            visit()
            self.record_by(ANN, 0o022)
            self.assertEqual(self.owners("*"), {(ANN, ANN)})

    def test_a_reader_waits_while_a_writer_makes_the_index_of_the_wal_anew(self):
        """The first to connect empties the index and holds its byte 128. Only then is it filled."""
        host = self.recording_host()
        host.add(host.counter("c"), 7)
        host.flush()
        host.process.kill()
        host.process.wait()
        self.segments()[0].unlink()  # Or its recovery would add a period, and race with the reader.
        for name in STORE:
            (self.folder / name).chmod(0o644)
        with open(f"{self.db}-shm", "w+b") as index:
            fcntl.lockf(index, fcntl.LOCK_SH, 1, 128)
            reader = self.start(self.program, "deltas", "c", "--format", "json",
                                user=BOB, group=BOB, extra_groups=[])
            with self.assertRaises(subprocess.TimeoutExpired):
                reader.wait(0.5)
            self.hindstat("info")
            out, err = reader.communicate()
        self.assertEqual(reader.returncode, 0, err)
        self.assertEqual([row["delta"] for row in json.loads(out)], [7])

    def test_nobody_reads_half_of_a_change_that_another_program_died_in(self):
        self.record_by(ANN, 0o022)
        copy = self.folder / "copy.db"
        self.by(ANN, 0o022, "export", "-o", copy)
        self.die_while_changing(copy, "UPDATE run_rows SET program = 'edited'")
        for user in ANN, BOB:
            for command in "runs", "check":
                self.assertIn("died while it changed the file",
                              self.by(user, 0o022, command, "-d", copy, status=2).stderr)
        undo_unfinished_change(copy)
        self.assertEqual([row["program"] for row in self.report("runs", "-d", copy)], ["true"])

    def test_a_private_store_cannot_be_read(self):
        self.record_by(ANN, 0o077)
        self.assertIn("Permission denied", self.by(BOB, 0o022, "runs", status=2).stderr)

    def test_a_file_that_is_replaced_keeps_its_owners_or_gives_its_new_group_nothing(self):
        self.record_by(ANN, 0o022)
        path = self.folder / "runs.csv"
        path.touch()
        for user, before, after, mode in ((0, (ANN, TEAM), (ANN, TEAM), 0o660),
                                          (BOB, (ANN, TEAM), (BOB, TEAM), 0o660),
                                          (BOB, (BOB, ANN), (BOB, BOB), 0o600)):
            os.chown(path, *before)
            path.chmod(0o660)
            self.by(user, 0o022, "runs", "-o", path)
            self.assertEqual((self.owners(path.name), self.mode(path)), ({after}, mode))

    def test_a_copy_does_not_open_a_groups_store_to_another_group(self):
        self.folder.chmod(0o2775)
        self.record_by(ANN, 0o007)
        self.folder.chmod(0o775)
        self.by(BOB, 0o022, "export", "-o", "copy.db")
        self.assertEqual(self.mode("copy.db"), 0o600)
