"""kill -9 at random instants, with two processes at a time on one store."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import support
import tally

KILLS_A_STORE = 50
STORES = (3 if support.SANITIZER else 20) * support.SOAK


class RandomKills(tally.Case):
    def kill_one(self, seed):
        dice = random.Random(seed)
        env = {"HINDSTAT_PERIOD": dice.choice(("10ms", "10ms", "1s")),
               "HINDSTAT_RING_SIZE": dice.choice(("4KiB", "64KiB"))}
        resets = ["keep-resetting"] * dice.randrange(2)
        # Some die while they start, or recover those before them; some only after a reset, which
        # a slow machine would otherwise never reach.
        awaited, = dice.choices((0, 1, 4), weights=(15, 70, 15))
        warm_up = ("reset", "work 3") if awaited == 4 else ()
        host = self.host("start", f"spin {dice.randint(1, 3)}", *warm_up, *resets, env=env)
        self.assertEqual([host.answer() for _ in range(awaited)], [0] * awaited)
        time.sleep(dice.uniform(0, 0.018))
        host.process.kill()
        _, errors = host.process.communicate()
        self.assertEqual((host.process.returncode, errors), (-9, ""))

    def test_each_finished_call_is_counted_once(self):
        self.use_store_in_memory()
        dice = random.Random(support.SEED)
        resets = calls = 0
        for _ in range(STORES):
            self.start_afresh()
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(self.kill_one, [dice.random() for _ in range(KILLS_A_STORE)]))
            self.age_empty_segments()
            self.hindstat("recover")
            self.recover()  # Only a recorder clears away what died before it held anything.
            self.assert_exact(in_doubt=1)
            self.assert_all_recovered()
            resets += self.value("SELECT count(*) FROM counters WHERE generation > 0")
            calls += self.value("SELECT total(calls) FROM ops")
        self.assert_no_span_is_stored_twice()
        self.assertGreater(min(resets, calls), 0, "the kills came before there was any work")

    def assert_no_span_is_stored_twice(self):
        self.assertEqual(self.report("sql", """
            SELECT count(*) - count(DISTINCT run || ' ' || tid || ' ' || id) AS repeats
            FROM trace_events WHERE type = 'span'"""), [{"repeats": "0"}])
