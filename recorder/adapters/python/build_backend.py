"""What pip calls to build the package (PEP 517). It needs the standard library and CMake alone.

The wheel holds the module and a copy of the shared library. CMake takes CC, CFLAGS,
CMAKE_BUILD_TYPE and PKG_CONFIG_PATH from the environment.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Dict, Optional

SOURCE = Path(__file__).resolve().parents[3]
SOURCES = ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml", "include", "migrations",
           "recorder", "store")
VERSION = re.findall(r'#define HST_VERSION "(.*)"',
                     (SOURCE / "include/hindstat/hindstat.h").read_text("utf-8"))[0]
STEM = f"hindstat-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: hindstat
Version: {VERSION}
Summary: Records counters, latencies and spans into SQLite
License: MIT
Requires-Python: >=3.8
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
"""
NEEDS = ("hindstat: the build needs a C compiler, CMake, pkg-config, and the headers of Python, "
         "SQLite, libyaml, zstd and libelf. On Debian and Ubuntu:\n  apt install gcc make cmake "
         "pkg-config python3-dev libsqlite3-dev libyaml-dev libzstd-dev libelf-dev")


def compile_package(build: Path) -> Dict[str, bytes]:
    headers = Path(sysconfig.get_path("include"))
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise SystemExit("hindstat: a free-threaded Python has no stable ABI to build on")
    if not shutil.which("cmake") or not (headers / "Python.h").exists():
        raise SystemExit(NEEDS)
    configure = ["cmake", f"-S{SOURCE}", f"-B{build}", "-DHINDSTAT_TOOLS=OFF",
                 "-DHINDSTAT_INSTALL=OFF", f"-DPYTHON_INCLUDE_DIR={headers}",
                 f"-DCMAKE_BUILD_TYPE={os.environ.get('CMAKE_BUILD_TYPE') or 'Release'}"]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    if subprocess.call(configure) or subprocess.call(["cmake", "--build", build, "-j", jobs]):
        raise SystemExit(NEEDS)
    return {f"hindstat/{path.name}": path.read_bytes()
            for path in sorted((build / "python/hindstat").iterdir())}


def record_of(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: Optional[str] = None) -> str:
    with tempfile.TemporaryDirectory(prefix="hindstat-wheel-") as build:
        files = compile_package(Path(build))
    tag, info = wheel_tag(), f"{STEM}.dist-info"
    files.update(describe(info))
    record = "".join(record_of(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{STEM}-{tag}.whl"), "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{STEM}-{tag}.whl"


def wheel_tag() -> str:
    return "cp38-abi3-" + re.sub(r"[-.]", "_", sysconfig.get_platform())


def describe(info: str) -> Dict[str, bytes]:
    wheel = f"Wheel-Version: 1.0\nGenerator: hindstat\nRoot-Is-Purelib: false\nTag: {wheel_tag()}\n"
    return {f"{info}/METADATA": METADATA.encode(), f"{info}/WHEEL": wheel.encode(),
            f"{info}/LICENSE": (SOURCE / "LICENSE").read_bytes()}


def prepare_metadata_for_build_wheel(metadata_directory: str,
                                     config_settings: object = None) -> str:
    """With this, an installer learns the version without compiling."""
    info = f"{STEM}.dist-info"
    Path(metadata_directory, info).mkdir()
    for name, content in describe(info).items():
        Path(metadata_directory, name).write_bytes(content)
    return info


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory(prefix="hindstat-sdist-") as folder, \
            tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        Path(folder, "PKG-INFO").write_text(METADATA, "utf-8")
        for path in (Path(folder, "PKG-INFO"), *(SOURCE / name for name in SOURCES)):
            archive.add(path, f"{STEM}/{path.name}",
                        filter=lambda entry: None if "__pycache__" in entry.name else entry)
    return f"{STEM}.tar.gz"
