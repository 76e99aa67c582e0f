"""The ways to get hindstat from outside its checkout: CPack's packages, FetchContent and pip."""

import re
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path

from host import ESTATE
from pythons import HAS_MODULE, NEEDS_MODULE, NEEDS_PLAIN_BUILD, PythonCase, python_that_runs
from support import BUILD, SOURCE

HELLO = SOURCE / "examples" / "hello.c"
VERSION = re.search(r'HST_VERSION "(.*)"', (SOURCE / "include/hindstat/hindstat.h").read_text())[1]


class PackageCase(PythonCase):
    def assert_hello_records(self, program, cli=BUILD / "bin/hindstat", **env):
        self.run_program(program, ".", ".", "missing", env=env)
        self.assertIn("\nfile.check,3,2,1,",
                      self.run_program(cli, "failures", "--format", "csv").stdout)


@NEEDS_PLAIN_BUILD
class Cpack(PackageCase):
    def pack(self, generator, pattern):
        self.run_program("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B.")
        (package,) = self.folder.glob(pattern)
        return package

    def assert_the_main_job_runs_from(self, prefix):
        lib = next(prefix.rglob("libhindstat.so")).parent
        flags = self.run_program("pkg-config", "--cflags", "--libs", "hindstat",
                                 env={"PKG_CONFIG_PATH": str(lib / "pkgconfig")}).stdout.split()
        self.run_program("cc", HELLO, *flags)
        self.assertIn("[libhindstat.so.1]", self.run_program("readelf", "-d", "a.out").stdout)
        self.assertIn("hst_start@HINDSTAT_1", self.run_program("nm", "-D", "a.out").stdout)
        self.assert_hello_records("./a.out", prefix / "bin/hindstat", LD_LIBRARY_PATH=str(lib))
        headers = self.run_program("readelf", "-d", prefix / "bin/hindstat", *prefix.rglob("*.so"))
        for path in re.findall(r"PATH.*\[(.*)\]", headers.stdout):
            self.assertRegex(path, r"^(\$ORIGIN[^:]*:?)+$")
        self.assertTrue((lib / "libhindstat_sqlite.so").exists())
        if HAS_MODULE:
            self.packages = next(prefix.rglob("py.typed")).parents[1]
            self.assert_one_run_with_c("python,load", "True")

    def test_the_tarball(self):
        with tarfile.open(self.pack("TGZ", f"hindstat-{VERSION}-linux-*.tar.gz")) as archive:
            archive.extractall(self.folder / "unpacked")
        (prefix,) = (self.folder / "unpacked").iterdir()
        self.assert_the_main_job_runs_from(prefix)

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file"),
                         "a .deb needs dpkg-dev and file")
    def test_the_deb(self):
        deb = self.pack("DEB", f"hindstat_{VERSION}_*.deb")
        self.run_program("dpkg-deb", "--raw-extract", deb, "root")
        root = self.folder / "root"
        self.assertEqual({path.name for path in root.iterdir()}, {"DEBIAN", "usr"})
        self.assertIn("ldconfig", (root / "DEBIAN/triggers").read_text())
        depends = self.run_program("dpkg-deb", "--field", deb, "Depends").stdout
        self.assertIn("libsqlite3-0 (>= 3.37)", depends)
        needed = self.run_program("readelf", "-d", root / "usr/bin/hindstat").stdout
        libraries = [f"*/{name}" for name in re.findall(r"NEEDED.*\[(.*)\]", needed)]
        owners = {}
        for line in self.run_program("dpkg-query", "--search", *libraries).stdout.splitlines():
            owners.setdefault(line.rsplit("/", 1)[1], set()).add(line.split(":")[0])
        named = set(re.findall(r"(?:^|, )([^ ,\n]+)", depends))
        self.assertEqual([name for name, packages in owners.items() if not packages & named], [])
        self.assert_the_main_job_runs_from(root / "usr")


@NEEDS_PLAIN_BUILD
@unittest.skipUnless(shutil.which("git"), "git is not installed")
class FromGit(PackageCase):
    """The repository lacks the CLI, the examples and the tests, so nothing here can need them."""

    @classmethod
    def setUpClass(cls):
        repository = Path(tempfile.mkdtemp(prefix="hindstat-test-"))
        cls.addClassCleanup(shutil.rmtree, repository)
        for name in ("include", "migrations", "recorder", "store"):
            shutil.copytree(SOURCE / name, repository / name)
        for name in ("CMakeLists.txt", "LICENSE", "pyproject.toml"):
            shutil.copy(SOURCE / name, repository)
        for command in ("init", "add -f .", "commit -m hindstat", "tag release"):
            subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid",
                            *command.split()], cwd=repository, check=True, capture_output=True,
                           env={"PATH": str(Path(shutil.which("git")).parent)})
        cls.url = repository.as_uri()

    def test_fetch_content_builds_the_library_alone_and_leaves_the_parent_as_it_was(self):
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.16)
            project(user C)
            include(FetchContent)
            FetchContent_Declare(hindstat GIT_REPOSITORY {self.url} GIT_TAG release)
            FetchContent_MakeAvailable(hindstat)
            add_executable(recorder "{HELLO}")
            target_link_libraries(recorder hindstat::hindstat)
            install(TARGETS recorder)
            """)
        self.run_program("cmake", "-GNinja", "-Bout", "-S.")
        commands = self.run_program("ninja", "-Cout", "-v").stdout
        self.assert_hello_records("out/recorder")

        (flags,) = re.findall(r"^\S+ \S+ +(.*?) +-MD .*hello\.c$", commands, re.MULTILINE)
        self.assertRegex(flags, r"^-I\S+/hindstat-src/include$")
        made = self.folder / "out/_deps/hindstat-build"
        self.assertEqual({path.name for name in ("bin", "lib", "python")
                          for path in made.glob(f"{name}/*")},
                         {f"libhindstat.{end}" for end in ("a", "so", "so.1", f"so.{VERSION}")})
        cache = (self.folder / "out/CMakeCache.txt").read_text()
        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", cache)
        self.assertEqual(re.findall(r"^__pkg_config_checked_(\w+)", cache, re.MULTILINE),
                         ["HINDSTAT_DEPS"])
        self.assertNotRegex(cache, "PYTHON_INCLUDE_DIR|NVTX")
        self.run_program("cmake", "--install", "out", "--prefix", "prefix")
        self.assertEqual([path.name for path in (self.folder / "prefix").rglob("*")],
                         ["bin", "recorder"])

    @NEEDS_MODULE
    def test_pip_installs_a_copy_that_c_code_shares(self):
        self.python = python_that_runs(
            "import importlib.util as u, os, sysconfig; u.find_spec('pip').name;"
            "os.stat(sysconfig.get_path('include') + '/Python.h')")
        # The library's objects come from this build, to save compiling them once more.
        launcher = self.folder / "reuse"
        launcher.write_text(f"""#!/bin/sh
            for word; do [ "$last" = -o ] && out=$word; last=$word; done
            case $out in *hindstat_python*) ;; *) cp '{BUILD}'/"$out" "$out" && exit ;; esac
            exec "$@"
            """)
        launcher.chmod(0o755)
        self.packages = self.folder / "site"
        self.run_program(self.python, "-m", "pip", "install", "--isolated", "--no-index",
                         "--no-cache-dir", "--disable-pip-version-check", "--target", self.packages,
                         f"git+{self.url}@release",
                         env={"CMAKE_GENERATOR": "Ninja", "CMAKE_BUILD_TYPE": "None",
                              "CMAKE_C_COMPILER_LAUNCHER": str(launcher)})
        self.assertEqual(self.script("import hindstat, importlib.metadata as m\n"
                                     "print(hindstat.__version__, m.version('hindstat'))"),
                         f"{VERSION} {VERSION}\n")
        self.assertTrue((self.packages / "hindstat/py.typed").exists())
        self.assert_one_run_with_c("python,load,c", f"True {ESTATE}")
        self.assert_one_run_with_c("load,c,python", "0 False")
