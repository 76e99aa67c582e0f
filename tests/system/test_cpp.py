"""The scope guard of <hindstat/hindstat.hpp>."""

from pythons import NEEDS_PLAIN_BUILD
from support import BUILD, SOURCE, Case, pick

COMPILE = ("c++", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror",
           f"-I{SOURCE}/include", SOURCE / "tests/system/drivers/scopes.cpp")
OUTCOMES = {"caught_inside": "ok", "thrown": "fail", "set": "empty", "set_then_thrown": "timeout",
            "in_handler": "ok", "in_destructor": "ok", "thrown_in_destructor": "fail"}


@NEEDS_PLAIN_BUILD
class Scope(Case):
    def outcomes(self, standard):
        self.run_program(*COMPILE, standard, f"-L{BUILD}/lib", "-lhindstat")
        self.run_program("./a.out", env={"LD_LIBRARY_PATH": f"{BUILD}/lib"})
        rows = self.sql("SELECT name, group_concat(DISTINCT outcome) FROM ops GROUP BY name")
        return dict(rows)

    def test_only_an_exception_that_leaves_the_scope_is_a_failure(self):
        self.assertEqual(self.outcomes("-std=c++17"), OUTCOMES)
        self.assertEqual(pick(self.report("slowest", "thrown"), "id"), [("42",)])

    def test_strict_cpp11_misses_only_a_second_exception_in_flight(self):
        self.assertEqual(self.outcomes("-std=c++11"), {**OUTCOMES, "thrown_in_destructor": "ok"})

    def test_one_define_compiles_it_away(self):
        self.run_program(*COMPILE, "-std=c++11", "-DHST_DISABLE")
        self.run_program("./a.out")
        self.assertFalse(self.db.exists())
