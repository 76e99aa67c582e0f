"""What `cmake --install` gives, used as a program outside the project would use it."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import BUILD, SANITIZER, SOURCE, Case

HELLO = SOURCE / "examples" / "hello.c"
STRICT = ("-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror")


@unittest.skipIf(SANITIZER, "a program without the sanitizer cannot link this library")
class Installed(Case):
    @classmethod
    def setUpClass(cls):
        top = Path(tempfile.mkdtemp(prefix="hindstat-test-"))
        cls.addClassCleanup(shutil.rmtree, top)
        subprocess.run(["cmake", "--install", BUILD, "--prefix", top / "first"], check=True,
                       stdout=subprocess.DEVNULL)
        cls.prefix = top / "moved"
        (top / "first").rename(cls.prefix)
        cls.lib = next(cls.prefix.rglob("libhindstat.so")).parent

    def flags(self, *options):
        env = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}
        return self.run_program("pkg-config", *options, "hindstat", env=env).stdout.split()

    def assert_hello_records(self, program, **env):
        self.run_program(program, ".", ".", "missing", env=env)
        installed = self.prefix / "bin" / "hindstat"
        self.assertEqual(self.run_program(installed, "failures", "--format", "csv").stdout,
                         "name,calls,ok,fail,timeout,full,empty,failure_ratio\n"
                         f"file.check,3,2,1,0,0,0,{1 / 3}\n")

    def test_pkg_config_links_the_shared_library(self):
        self.run_program("cc", "-std=c11", *STRICT, HELLO, *self.flags("--cflags", "--libs"))
        self.assert_hello_records("./a.out", LD_LIBRARY_PATH=str(self.lib))

    def test_pkg_config_gives_what_the_static_library_needs(self):
        flags = [self.lib / "libhindstat.a" if flag == "-lhindstat" else flag
                 for flag in self.flags("--static", "--cflags", "--libs")]
        self.run_program("cc", HELLO, *flags)
        self.assert_hello_records("./a.out")

    def test_cmake_finds_both_libraries(self):
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.16)
            project(user C)
            find_package(hindstat REQUIRED)
            foreach(library hindstat hindstat_static)
                add_executable(with_${{library}} "{HELLO}")
                target_link_libraries(with_${{library}} hindstat::${{library}})
            endforeach()
            """)
        self.run_program("cmake", "-GNinja", "-Bout", "-S.", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.run_program("cmake", "--build", "out")
        self.assert_hello_records("out/with_hindstat")

    def test_each_header_stands_alone_in_strict_c_and_cpp_switched_on_or_off(self):
        for header in self.prefix.glob("include/hindstat/*.h"):
            for compiler in (("cc", "-xc", "-std=c99"), ("cc", "-xc", "-std=c11"),
                             ("c++", "-xc++", "-std=c++11")):
                for switch in ("-UHST_DISABLE", "-DHST_DISABLE"):
                    self.run_program(*compiler, *STRICT, switch, *self.flags("--cflags"),
                                     "-fsyntax-only", "-",
                                     stdin=f"#include <hindstat/{header.name}>\nvoid *p = NULL;\n")

    def test_man_pages_and_completions_lie_where_their_readers_look(self):
        for path in ("man/man1/hindstat.1", "man/man1/hindstat-latency.1", "man/man3/hst_start.3",
                     "man/man5/hindstat.yaml.5", "bash-completion/completions/hindstat",
                     "zsh/site-functions/_hindstat"):
            self.assertTrue((self.prefix / "share" / path).is_file(), path)

    def test_a_cpp_program_links(self):
        self.run_program("c++", "-xc++", "-std=c++11", *STRICT, HELLO,
                         *self.flags("--cflags", "--libs"))
        self.assert_hello_records("./a.out", LD_LIBRARY_PATH=str(self.lib))

    def test_one_define_compiles_it_all_away(self):
        self.run_program("cc", "-O2", "-DHST_DISABLE", *STRICT, HELLO, *self.flags("--cflags"))
        self.assertNotIn("hst_", self.run_program("nm", "a.out").stdout)
        self.assertEqual(self.run_program("./a.out", "a.out").stderr, "")
        self.assertFalse(self.db.exists())

    def test_the_library_exports_what_the_headers_declare_and_no_more(self):
        listing = self.run_program("nm", "-D", "--defined-only", self.lib / "libhindstat.so").stdout
        exported = {line.split()[2].split("@")[0] for line in listing.splitlines()
                    if line.split()[1] != "A"}
        headers = "".join(path.read_text() for path in self.prefix.glob("include/hindstat/*.h"))
        functions = set(re.findall(r"^HST_API[^(]*\b(hst_\w+)\(", headers, re.MULTILINE))
        variables = set(re.findall(r"^extern [^(;]*\b(hst_private_\w+)\s+__attr", headers,
                                   re.MULTILINE))
        self.assertEqual(exported, functions | variables)
