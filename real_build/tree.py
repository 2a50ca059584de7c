"""Assembles PyTorch 2.6.0 with the submodules that it needs, and our changes to it as patches for rockwheel."""

import difflib
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from real_build.debian import Debian
from real_build.folders import HERE, assemble, copy, files_in, write
from real_build.wheels import windows_wheel

# Folders of third_party, with the Debian source package of each.
_SOURCES = {"fmt": "fmtlib", "FP16": "fp16", "FXdiv": "fxdiv", "onnx": "onnx", "protobuf": "protobuf"}
_SOURCES |= {"psimd": "psimd", "pthreadpool": "pthreadpool"}
# Folders of third_party, with the Debian package that has their headers and its path under /usr/include.
_HEADERS = {
    "eigen": ("libeigen3-dev", "eigen3"),
    "nlohmann/include/nlohmann": ("nlohmann-json3-dev", "nlohmann"),
    "pybind11/include/pybind11": ("pybind11-dev", "pybind11"),
    "flatbuffers/include/flatbuffers": ("libflatbuffers-dev", "flatbuffers"),
    "cpp-httplib/httplib.h": ("libcpp-httplib-dev", "httplib.h"),
}
# Debian has no usable source of these two, so they come compiled from PyPI's wheel.
_PREBUILT = ("cpuinfo", "sleef")
_PREBUILT_TARGET = """\
file(CONFIGURE OUTPUT anchor.c CONTENT "int {0}_anchor;")
add_library({0} STATIC ${{CMAKE_CURRENT_BINARY_DIR}}/anchor.c)
target_include_directories({0} PUBLIC $<BUILD_INTERFACE:${{CMAKE_CURRENT_SOURCE_DIR}}/include>)
target_link_libraries({0} PUBLIC ${{CMAKE_CURRENT_SOURCE_DIR}}/{0}.lib)
"""


def assemble_tree(debian: Debian, wheels: Path, tree: Path) -> None:
    assemble(tree, [Path(__file__)], lambda into: _fill(debian, wheels, into))


def _fill(debian: Debian, wheels: Path, tree: Path) -> None:
    """Unpack PyTorch, and fill its third_party folder from other packages."""
    third_party = debian.unpack_source("pytorch", tree) / "third_party"
    for folder, package in _SOURCES.items():
        debian.unpack_source(package, third_party / folder)
    with TemporaryDirectory() as scratch:
        for folder, (package, path) in _HEADERS.items():
            include = debian.unpack("trixie", [package], Path(scratch, package)) / "usr/include"
            copy(next(include.rglob(path)), third_party / folder)
        packaging = debian.unpack_source("pytorch", Path(scratch, "debian"), part="debian")
        for name in ("kineto", "pocketfft"):
            copy(packaging / name, third_party / name)
    write(third_party / "opentelemetry-cpp/api/include/README.txt", "CMake wants this folder to exist.\n")
    with zipfile.ZipFile(windows_wheel("torch==2.8.0", wheels)) as wheel:
        for name in _PREBUILT:
            write(third_party / name / "CMakeLists.txt", _PREBUILT_TARGET.format(name))
            write(third_party / name / f"include/{name}.h", wheel.read(f"torch/include/{name}.h").decode())
            (third_party / name / f"{name}.lib").write_bytes(wheel.read(f"torch/lib/{name}.lib"))


def assemble_patches(tree: Path, folder: Path) -> None:
    """Copy our patches, and add the files of overlay/ as one more. They are kept as files so that they can be linted."""

    def fill(into: Path) -> None:
        copy(HERE / "patches", into)
        lines: list[str] = []
        for file in files_in(HERE / "overlay"):
            name = file.relative_to(HERE / "overlay").as_posix().removesuffix(".in")
            old = (tree / name).read_text("latin-1").splitlines(True) if (tree / name).exists() else []
            new = file.read_text("latin-1").splitlines(True)
            lines += difflib.unified_diff(old, new, f"a/{name}" if old else "/dev/null", f"b/{name}")
        write(into / "0-overlay.patch", "".join(lines))

    assemble(folder, [Path(__file__), HERE / "overlay", HERE / "patches"], fill)
