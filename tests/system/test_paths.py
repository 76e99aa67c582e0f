"""Paths with characters that mean something to a URI, a format string or a glob."""

import json
import os

from host import OK, HostCase

NAMES = ("a b?mode=ro&x#y", "100% %41%s [缓存*]é", "file:it's:memory:")


class Paths(HostCase):
    def calls(self, *stores, **options):
        named = [word for store in stores for word in ("-d", store)]
        return [row["calls"] for row in self.report("failures", "work", *named, **options)]

    def test_each_is_taken_as_it_stands_in_every_place(self):
        for name in NAMES:
            with self.subTest(name):
                (self.folder / name).mkdir()
                db, trace, copy, imported, merged, table = (
                    f"{name}/{name}{ending}"
                    for ending in (".db", ".json", "2.db", "3.db", "4.db", ".jsonl"))
                host = self.recording_host(HINDSTAT_DB=db)
                host.span(host.op("work"), 1)
                host.record(host.op("work"), 5, OK)
                host.finish()
                self.assertEqual(self.calls(env={"HINDSTAT_DB": db}), ["2"])
                self.hindstat("export", "-d", db, "-o", trace)
                self.hindstat("export", "-d", db, "--flat", "-o", copy)
                self.hindstat("import", trace, "-d", imported)
                self.hindstat("merge", copy, imported, "-o", merged)
                self.hindstat("compact", "-d", merged)
                self.hindstat("failures", "work", "-d", name, "-o", table)
                self.assertEqual([self.calls(store) for store in (copy, imported, merged)],
                                 [["2"], ["1"], ["3"]])
                self.assertEqual(json.loads((self.folder / table).read_text())["calls"], 3)
                self.assertEqual([other for other in os.listdir(self.folder / name)
                                  if not other.startswith(name)], [])
        self.assertEqual(sorted(os.listdir(self.folder)), sorted(NAMES))

    def test_percent_n_is_the_node_to_writers_and_readers_unless_it_is_doubled(self):
        (self.folder / "t.json").write_text('[{"ph": "X", "name": "work", "ts": 1, "dur": 2}]')
        for typed, file in (("%n.db", "node1.db"), ("50%%new.db", "50%new.db")):
            self.hindstat("import", "t.json", "-d", typed)
            self.assertTrue((self.folder / file).exists())
            self.assertEqual([self.calls(typed), self.calls(file)], [["1"], ["1"]])
