"""The Python module with multiprocessing, and beside Python's own sqlite3."""

from pythons import NEEDS_MODULE, NEEDS_PLAIN_BUILD, PythonCase

FAMILY = """
    import multiprocessing, os, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor

    def late(counter):
        threading.main_thread().join()
        counter.add(20)

    def child(counter, context):
        global pool
        counter.add(1)
        threading.Thread(target=late, args=(counter,)).start()
        pool = ThreadPoolExecutor()
        pool.submit(counter.add, 300)
        grandchild = context.Process(target=counter.add, args=(4000,))
        grandchild.start()
        grandchild.join()

    def starter():
        import hindstat
        assert hindstat.start(db="../test.db", labels="role=own")
        hindstat.Counter("work").add(50000)
        raise SystemExit(3)

    if __name__ == "__main__":
        import hindstat
        hindstat.start(db="test.db", labels="role=heir")
        counter = hindstat.Counter("work")
        counter.add(600000)
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        context = multiprocessing.get_context(sys.argv[1])
        children = [context.Process(target=child, args=(counter, context)),
                    context.Process(target=starter)]
        [process.start() for process in children]
        [process.join() for process in children]
        assert [process.exitcode for process in children] == [0, 3]
    """


@NEEDS_MODULE
@NEEDS_PLAIN_BUILD
class Children(PythonCase):
    def recover(self):
        """On a loaded machine, a child may be forked past the wait for its parent's flusher."""
        self.hindstat("recover", "-d", self.db, status=None)

    def assert_each_child_is_a_run_that_exits(self, method):
        del self.env["HINDSTAT_DB"]
        self.script(FAMILY, method)
        self.recover()
        self.assertEqual(
            self.sql("SELECT sum(delta), json_extract(r.labels, '$.role') FROM counters"
                     " JOIN runs r USING (run) WHERE name = 'work' GROUP BY run ORDER BY 1"),
            [(321, "heir"), (4000, "heir"), (50000, "own"), (600000, "heir")])
        self.assertEqual(self.column("SELECT DISTINCT state FROM runs"), ["exited"])
        self.assertEqual(self.segments(), [])

    def test_fork(self):
        self.assert_each_child_is_a_run_that_exits("fork")

    def test_forkserver(self):
        self.assert_each_child_is_a_run_that_exits("forkserver")

    def test_spawn(self):
        self.assert_each_child_is_a_run_that_exits("spawn")

    def test_a_child_may_be_the_first_to_import_it(self):
        self.script("""
            import multiprocessing

            def child():
                import hindstat
                hindstat.start()
                hindstat.Counter("work").add(2)

            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            """)
        self.assertEqual((self.column("SELECT state FROM runs"), self.total("work")),
                         (["exited"], 2))

    def test_workers_that_a_pool_kills_lose_no_count(self):
        self.script("""
            import hindstat, multiprocessing
            hindstat.start()
            with multiprocessing.get_context("fork").Pool(3) as pool:
                pool.map(hindstat.Counter("work").add, range(101), chunksize=1)
            """)
        self.recover()
        self.assertEqual(self.total("work"), 5050)

    def test_the_program_may_read_its_own_store_between_commits(self):
        self.script("""
            import hindstat, multiprocessing, os, sqlite3
            hindstat.start()
            work = hindstat.Counter("work")
            for round in range(1, 11):
                child = multiprocessing.get_context("fork").Process(target=work.add)
                child.start()
                child.join()
                work.add(10)
                hindstat.flush()
                store = sqlite3.connect(f"file:{os.environ['HINDSTAT_DB']}?mode=ro", uri=True)
                rows = store.execute("SELECT sum(delta) FROM counters"
                                     " WHERE name = 'work' AND pid = ?", (os.getpid(),))
                assert rows.fetchall() == [(10 * round,)]
                store.close()
            """)
        self.recover()
        self.assertEqual(self.total("work"), 110)
        self.hindstat("check")

    def test_a_child_does_not_wait_for_a_lock_that_sqlite_held_at_the_fork(self):
        refusal = self.script("""
            import ctypes, hindstat, os
            sqlite = ctypes.CDLL("libsqlite3.so.0")
            sqlite.sqlite3_mutex_alloc.restype = ctypes.c_void_p
            hindstat.start()
            mutex = ctypes.c_void_p(sqlite.sqlite3_mutex_alloc(5))  # That of random().
            sqlite.sqlite3_mutex_enter(mutex)  # As a thread that is inside a query does.
            if child := os.fork():
                sqlite.sqlite3_mutex_leave(mutex)
                os.waitpid(child, 0)
            else:
                hindstat.Counter("work").add(8)
                try:
                    hindstat.stop()
                except hindstat.Error as error:
                    print(error, flush=True)
                os._exit(0)
            """)
        self.assertIn("inside SQLite", refusal)
        self.assertEqual([row["state"] for row in self.report("runs")], ["exited"] * 2)
        self.assertEqual(self.total("work"), 8)
