"""Discards what ninja and CMake would wrongly trust in a CMake folder, and no more."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.work_folder.state import CMakeRecord
from rockwheel.core.globs import matcher
from rockwheel.formats.cmake.ninja import LOG, Graph, read_graph
from rockwheel.system.files import remove, sha256
from rockwheel.system.snapshot import content_digest, fingerprint, signature
from rockwheel.toolchain.discover import Toolchain

is_configuration = matcher(["*CMakeLists.txt", "*.cmake", "pyproject.toml"]).match

HOST, DEVICE, LINK = "host", "device", "link"
_OUTPUTS = {DEVICE: (".hip.obj", ".cu.obj", ".hip.o", ".cu.o"), LINK: (".dll", ".pyd", ".exe")}
_REASONS = {
    HOST: "The compiler or the C++ toolset has changed, so everything is compiled again.",
    DEVICE: "The HIP compiler or its device libraries have changed, so the kernels are compiled again.",
    LINK: "The linker or its libraries have changed, so the binaries are linked again.",
}
_VARIABLES = {
    HOST: ("INCLUDE", "EXTERNAL_INCLUDE", "CL", "_CL_", "CPATH", "CCC_OVERRIDE_OPTIONS"),
    DEVICE: ("HIPCC_COMPILE_FLAGS_APPEND",),
    LINK: ("LIB", "LINK", "_LINK_", "HIPCC_LINK_FLAGS_APPEND"),
}


@dataclass(frozen=True)
class Tools:
    """What changes an output although its command and its inputs stay the same."""

    files: Mapping[str, list[Path]]
    variables: Mapping[str, list[str]]

    @classmethod
    def of(cls, toolchain: Toolchain, environment: Mapping[str, str]) -> "Tools":
        named = {name.upper(): value for name, value in environment.items()}
        bitcode = Path(named["HIP_DEVICE_LIB_PATH"]).glob("*.bc") if "HIP_DEVICE_LIB_PATH" in named else ()
        files = {
            HOST: [toolchain.llvm.tool("clang-cl")],
            DEVICE: [toolchain.llvm.tool("clang++"), *sorted([*toolchain.sdk.bin.glob("hipcc*"), *bitcode])],
            LINK: [toolchain.llvm.tool("lld-link")],
        }
        return cls(files, {kind: [named.get(name, "") for name in _VARIABLES[kind]] for kind in files})

    def signatures(self) -> str:
        return fingerprint(
            [[[(p, signature(p)) for p in each] for each in self.files.values()], self.variables]
        )

    def digests(self) -> dict[str, str]:
        """By content, so that the same tools, installed again, are the same."""
        contents = {kind: [sha256(p) for p in paths if p.is_file()] for kind, paths in self.files.items()}
        return {kind: fingerprint([contents[kind], self.variables[kind]]) for kind in contents}


def clear(folder: Path) -> None:
    """All but ninja's log, from which it tells the time left."""
    for entry in list(folder.glob("*")):
        if entry.name != LOG:
            remove(entry)


def discard_outdated(
    folder: Path, record: CMakeRecord, tools: Tools, configuration: str, say: Callable[[str], None]
) -> None:
    digests = record.tools if record.tool_signatures == tools.signatures() else tools.digests()
    changed = [kind for kind, digest in digests.items() if record.tools.get(kind) != digest]
    if HOST in changed or not folder.exists():
        if record.tools and folder.exists():
            say(_REASONS[HOST])
        clear(folder)
        record.per_target_owner = ""
    else:
        touched = (path for path, mark in record.outside.items() if signature(path) != mark)
        moved = [path for path in touched if record.contents.get(path) != content_digest(Path(path))]
        # ninja sees only files that are newer than its outputs. A restored backup is older.
        backdated = {path for path in moved if 0 <= _modified(path) <= record.ended}
        graph = read_graph(folder) if changed or backdated else Graph([], [], {})
        for kind in changed:
            say(_REASONS[kind])
            _remove_outputs(folder, (path for path in graph.outputs() if path.endswith(_OUTPUTS[kind])))
        if backdated:
            say(f"{min(backdated)} has changed but looks old, so what was made from it is made again.")
            _remove_outputs(
                folder, graph.readers({p for p in graph.inputs() if _full(folder, p) in backdated})
            )
        # The cache keeps a variable that is no longer set, and an option's old default.
        if changed or record.configuration != configuration or any(map(is_configuration, moved)):
            remove(folder / "CMakeCache.txt")
        # With this note, scikit-build-core deletes objects whenever it finds itself in another folder.
        remove(folder / ".skbuild-info.json")
    folder.mkdir(parents=True, exist_ok=True)
    record.tools, record.tool_signatures, record.configuration = digests, tools.signatures(), ""


def note_files_read(folders: Iterable[Path], work: Path, record: CMakeRecord, started: int) -> None:
    """`folders` are those in which ninja ran."""
    paths = {_full(folder, path) for folder in folders for path in read_graph(folder).inputs()}
    ours, outside, contents = work.as_posix() + "/", {}, {}
    for path in (path for path in paths if not path.startswith(ours)):
        if _modified(path) >= started:  # it may have been read in either state
            outside[path] = "unknown"
        else:
            outside[path] = signature(path)
            known = record.contents.get(path) if record.outside.get(path) == outside[path] else None
            contents[path] = known or content_digest(Path(path))
    record.outside, record.contents, record.ended = outside, contents, time.time_ns()


def generated_late(folder: Path, started: int) -> bool:
    """Whether the build rewrote a header in the source tree.

    Compiles report it by a relative path, which ninja does not take for its generator's absolute one.
    """
    paths = read_graph(folder).paths
    return any(_modified(folder / path) >= started for path in paths if path.startswith(".."))


def _full(folder: Path, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path)).replace("\\", "/")  # noqa: PTH118


def _modified(path: str | Path) -> int:
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116 - a Path costs more
    except OSError:
        return -1  # 0 is a time that unpacked files really have


def _remove_outputs(folder: Path, outputs: Iterable[str]) -> None:
    for path in (folder / name for name in outputs):
        if path.is_relative_to(folder) and path.is_file():
            remove(path)
