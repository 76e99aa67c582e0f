"""The folder of live segments: when it is full, gone, or within another user's reach."""

import os
import shutil
import time
import unittest

import support
import tally

OTHER_USER = 54321
WEEK = 7 * 86400


class Room(tally.Case):
    def use_small_live_folder(self, size):
        self.mount("-t", "tmpfs", "-o", f"size={size},mode=700", "live", self.live)

    @tally.in_own_mounts
    def test_a_run_goes_on_in_memory_if_the_folder_is_full(self):
        self.use_small_live_folder("1m")
        tally.fill(self.live)
        host = self.host().do("start", "spin 2")
        host.goes_on_recording()
        self.assertEqual(self.segments(), [])
        host.finish()
        self.assert_exact()
        self.assertEqual(self.lost("crash_safety"), 1)

    @tally.in_own_mounts
    def test_a_segment_that_outgrows_the_folder_goes_on_in_memory(self):
        self.use_small_live_folder("1m")
        host = self.host().do("start", "work 30", "series 3000", "spin 2")
        host.goes_on_recording()
        host.finish()
        self.assert_exact()
        self.assertEqual(self.value("SELECT sum(calls) FROM ops WHERE name = 'wide.op'"), 3000)
        self.assertEqual(self.lost("crash_safety"), 1)

    @tally.in_own_mounts
    def test_a_kill_after_that_gives_the_part_that_fitted_and_says_so(self):
        self.use_small_live_folder("1m")
        self.leave_dead_run("work 30", "series 3000")
        self.recover()
        self.assert_exact()
        self.assertIn("outgrown its folder", self.value("SELECT max(damage) FROM run_endings"))

    @tally.in_own_mounts
    def test_one_large_dead_run_does_not_cost_the_next_its_segment(self):
        self.use_small_live_folder("3m")
        self.env["HINDSTAT_RING_SIZE"] = "2MiB"
        for _ in range(3):
            self.leave_dead_run()
        self.recover()
        self.assert_exact()
        self.assertEqual(self.lost("crash_safety"), 0)

    def test_a_crash_loop_leaves_one_segment(self):
        for _ in range(10):
            self.assertEqual([self.leave_dead_run()], self.segments())

    def test_a_crash_loop_that_deletes_its_store_leaves_a_few(self):
        self.cap(mib=512, seconds=20)
        for _ in range(10):
            self.leave_dead_run()
            self.db.unlink()
        self.assertEqual(len(self.segments()), 1 + 4)

    @tally.in_own_mounts
    def test_a_crash_loop_that_cannot_write_its_store_leaves_room_for_others(self):
        self.cap(mib=512, seconds=20)
        self.use_small_live_folder("4m")
        disk = self.make_folder(self.folder)
        self.mount("-t", "tmpfs", "-o", "size=8m", "disk", disk)
        self.use_store_in(disk)
        filler = tally.fill(disk)
        for _ in range(16):
            self.host().do("start", "work 10").kill()
        self.assertGreater(shutil.disk_usage(self.live).free, 1 << 20)
        waiting = len(self.segments())
        filler.unlink()
        self.recover()
        self.assertEqual(self.value("SELECT sum(delta) FROM counters WHERE name = 't.shared'"),
                         10 * waiting)
        self.assert_all_recovered()


class Vanishing(tally.Case):
    def test_a_run_outlives_its_segment_and_notes_the_loss(self):
        host = self.host().do("start", "work 30")
        shutil.rmtree(self.live)
        support.wait_until(lambda: host.do("work 1", "flush") and self.lost("crash_safety"),
                           "the loss is noted")
        host.do("series 1000").finish()
        self.assert_exact()
        self.assertEqual(self.lost("crash_safety"), 1)

    def test_a_segment_of_a_store_that_is_not_to_be_seen_stays_for_a_week_after_the_death(self):
        old, recent = (self.host(env={"HINDSTAT_DB": str(self.folder / name)})
                       for name in ("old.db", "recent.db"))
        old.do("start").kill()
        (old_segment,) = self.segments()
        recent.do("start")
        (segment,) = set(self.segments()) - {old_segment}
        for path in (old_segment, segment):  # Stores through a mapping leave this time as it is.
            os.utime(path, (time.time() - 2 * WEEK,) * 2)
        support.wait_until(lambda: segment.stat().st_mtime > time.time() - WEEK, "it is touched")
        recent.kill()
        for name in ("old.db", "recent.db"):
            (self.folder / name).unlink()
        self.recover()
        self.assertEqual(self.segments(), [segment])


class Trust(tally.Case):
    def setUp(self):
        super().setUp()
        self.segment = self.leave_dead_run()
        self.elsewhere = self.make_folder(self.live.parent)

    def give_away(self, path):
        try:
            os.chown(path, OTHER_USER, OTHER_USER, follow_symlinks=False)
        except OSError:
            raise unittest.SkipTest("only root can give a file to another user")

    def assert_not_trusted(self, live_dir=None):
        self.recover(env={"HINDSTAT_LIVE_DIR": str(live_dir or self.live)})
        self.assertEqual(self.sql("SELECT state FROM runs WHERE labels LIKE '%\"0\"%'"),
                         [("running",)])
        self.assertTrue(self.segment.exists())

    def test_a_segment_of_another_user(self):
        self.give_away(self.segment)
        self.assert_not_trusted()

    def test_a_link_in_place_of_a_segment(self):
        target = self.segment.rename(self.elsewhere / self.segment.name)
        for make_link in (os.symlink, os.link):
            make_link(target, self.segment)
            self.assert_not_trusted()
            self.segment.unlink()

    def test_a_pipe_or_a_folder_in_place_of_a_segment_holds_nothing_up(self):
        os.mkfifo(self.live / "pipe.segment")
        (self.live / "folder.segment").mkdir()
        self.recover()
        self.assert_exact()

    def test_a_shared_folder_gets_a_private_one_inside(self):
        self.live.chmod(0o1777)
        self.assert_not_trusted()
        self.assertEqual(self.leave_dead_run().parent, self.live / f"hindstat-{os.geteuid()}")

    def test_a_link_in_place_of_that_private_folder(self):
        self.elsewhere.chmod(0o1777)
        (self.elsewhere / f"hindstat-{os.geteuid()}").symlink_to(self.live)
        self.assert_not_trusted(self.elsewhere)
        self.assertEqual(self.lost("crash_safety"), 1)

    def test_a_private_folder_that_another_user_made_first(self):
        self.elsewhere.chmod(0o1777)
        planted = self.elsewhere / f"hindstat-{os.geteuid()}"
        planted.mkdir(0o755)
        self.segment = self.segment.rename(planted / self.segment.name)
        self.give_away(planted)
        self.assert_not_trusted(self.elsewhere)
        self.assertEqual(self.lost("crash_safety"), 1)

    def test_a_live_folder_of_another_user(self):
        self.give_away(self.live)
        self.assert_not_trusted()
        self.assertEqual(self.lost("crash_safety"), 1)

    def test_a_link_of_another_user_in_place_of_the_live_folder(self):
        link = self.elsewhere / "live"
        link.symlink_to(self.live)
        self.give_away(link)
        for spelling in ("", "/", "/."):
            self.assert_not_trusted(f"{link}{spelling}")
