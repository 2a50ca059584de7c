"""Leads from sources to the object files that ninja makes of them, so that a trial compiles only those."""

import glob
import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel.build.backend.build_log import distinct_errors, read_lines
from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder.flag_paths import absolute_path
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.ninja_folder import LONGEST_TARGET_LIST
from rockwheel.formats.cmake.ninja import read_edges, read_outputs
from rockwheel.system.files import remove
from rockwheel.system.git import Git

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_HEADER_SUFFIXES = (".h", ".hpp", ".cuh", ".inl")


@dataclass(frozen=True)
class Objects:
    """Holds what a configured job could build."""

    outputs: set[str]
    sources: dict[str, str]
    """Each object file has its source here, by the name that the checkout has for it."""

    @classmethod
    def of(cls, run: JobRun) -> "Objects":
        """Read the build files that this run's CMake has written."""
        layout, user_paths = run.job.layout, run.user_paths
        build_prefix, copy_prefix = f"{layout.cmake.as_posix()}/", f"{layout.source.as_posix()}/"
        sources = {}
        for edge in read_edges(layout.cmake):
            if edge.inputs and edge.outputs and edge.outputs[0].endswith(".obj"):
                path = absolute_path(layout.cmake, edge.inputs[0])
                if path.startswith(build_prefix):
                    name = _without_variant(path.removeprefix(build_prefix))
                else:
                    name = path.removeprefix(copy_prefix)
                sources[edge.outputs[0]] = user_paths.checkout_name(name)
        return cls(read_outputs(layout.cmake), sources)

    def made_from(self, git: Git, files: Collection[str]) -> list[str]:
        """Return the objects of these sources and, for each of these headers, of one source that includes it."""
        compiled = set(self.sources.values())
        wanted = set(files)
        for includers in _includers(git, [name for name in files if name.endswith(_HEADER_SUFFIXES)]):
            candidates = [name for name in includers if name in compiled]
            if wanted.isdisjoint(candidates):
                wanted.update(candidates[:1])

        objects, length = [], 0
        for output, source in self.sources.items():
            if source in wanted and length + len(output) < LONGEST_TARGET_LIST:
                objects.append(output)
                length += len(output) + 1
        return objects


def _without_variant(name: str) -> str:
    """Return the source behind a file such as `Add.cpp.AVX2.cpp`, which PyTorch writes for each instruction set."""
    original = name.rsplit(".", 2)[0]
    return original if original.endswith(_SOURCE_SUFFIXES) else name


def _includers(git: Git, headers: Iterable[str]) -> list[list[str]]:
    """Return, for each header, the sources that include it: first its namesake, and then any others."""
    # An include spells at least the header's name, and mostly its folder too.
    spellings = {header: "/".join(header.split("/")[-2:]) for header in headers}
    if not spellings:
        return []
    patterns = git.folder / ".git/rockwheel-headers"
    patterns.write_text("\n".join(spellings.values()), encoding="utf-8")
    pathspecs = [f"*{suffix}" for suffix in _SOURCE_SUFFIXES]
    options = ("--no-color", "--no-line-number", "--no-column", "-z", "--only-matching", "--fixed-strings")
    sources_by_spelling: dict[str, list[str]] = {}
    for line in git.attempt("grep", *options, "-f", patterns, "--", *pathspecs).text.splitlines():
        source, _, spelling = line.partition("\0")
        sources_by_spelling.setdefault(spelling, []).append(source)

    includers = []
    for header, spelling in spellings.items():
        namesakes = [posixpath.splitext(header)[0] + suffix for suffix in _SOURCE_SUFFIXES]
        includers.append([*namesakes, *sources_by_spelling.get(spelling, [])])
    return includers


def remove_generated_header(layout: Layout, spelling: str) -> None:
    """Remove the files that an #include with this spelling could find in the build folder.

    A generator leaves behind the headers that it no longer writes, such as that of a removed operator.
    """
    for file in list(layout.cmake.rglob(glob.escape(posixpath.basename(spelling)))):
        if file.as_posix().endswith(f"/{spelling}"):
            remove(file)


def last_failed_output(layout: Layout) -> str | None:
    """Return what ninja failed to make in a job's latest build, whether that was to publish or to install."""
    logs = [replace(layout, installs=installs).log for installs in (False, True)]
    latest = max(filter(Path.is_file, logs), key=lambda log: log.stat().st_mtime, default=None)
    errors = distinct_errors(read_lines(latest)) if latest else []
    return errors[0].outputs[0] if errors else None
