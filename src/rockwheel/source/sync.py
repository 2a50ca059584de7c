"""Keeps a patched and hipified copy of a checkout, which it only reads."""

import glob
import io
import os
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

from rockwheel.config.recipe_schema import Hipify
from rockwheel.core.errors import ToolError
from rockwheel.pytorch import hipify
from rockwheel.system.files import any_length, remove, rename_over
from rockwheel.system.host import Host
from rockwheel.system.snapshot import Snapshot, content_digest, signature, snapshot
from rockwheel.system.state import STATE_FOLDER, load_state

_NEVER_INPUT = ("build", "dist", "*.egg-info", "*.whl", "*.report.json", ".rockwheel.lock*")
_UNKNOWN = ("", "")


@dataclass
class SyncRecord:
    """Every file that the sync put into the copy. Any other file there is the build's."""

    inputs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The signature in the checkout, and the digest of what was read."""
    placed: Snapshot = field(default_factory=dict)
    """Signatures in the copy."""
    hip_copies: dict[str, str] = field(default_factory=dict)
    """What hipify created, each with its CUDA source if we know it."""
    hip_edited: list[str] = field(default_factory=list)
    hipified: bool = False

    def digest(self, wanted: Callable[[str], object] = bool) -> str:
        """Of the names and contents of the wanted inputs."""
        rows = sorted(f"{name}\0{entry[1]}" for name, entry in self.inputs.items() if wanted(name))
        return xxh3_128_hexdigest("\0".join(rows).encode(errors="surrogatepass"))


@dataclass(frozen=True)
class Sync:
    host: Host
    checkout: Path
    copy: Path
    patched: Mapping[str, bytes | None]
    """The files that patches change; None for one that they delete."""
    executables: Collection[str]
    excluded: Collection[str]
    rule: Hipify | None
    record: SyncRecord
    save: Callable[[], None]
    """Stores the record, so that a killed sync leaves no file unaccounted for."""

    def run(self) -> None:
        record, wanted = self.record, self._scan()
        stale = [name for name, mark in wanted.items() if record.inputs.get(name, _UNKNOWN)[0] != mark]
        gone = record.inputs.keys() - wanted.keys()
        if not (stale or gone):
            return
        changed = {name for name in stale if self._differs(name, wanted[name])}
        record.inputs |= {name: (wanted[name], record.inputs[name][1]) for name in set(stale) - changed}
        record.inputs |= dict.fromkeys([*changed, *gone], _UNKNOWN)
        self.save()
        self.host.progress.update(f"copying {len(changed)} files")
        for name in gone - record.hip_copies.keys():
            self._remove(name)
        changed |= self._hipify(wanted, changed, gone)
        for name in changed:
            if record.inputs[name] == _UNKNOWN:
                content = self._content(name)
                digest = _digest(content) if name in record.hip_copies else self._place(name, content)
                # The signature is older than the bytes, so a file that is saved meanwhile is read again.
                record.inputs[name] = (wanted[name], digest)
        for name in gone:
            del record.inputs[name]
        self.save()

    def repair(self) -> None:
        """Restore what somebody other than a build has changed in the copy."""
        record, present = self.record, snapshot(self.copy)
        altered = [name for name, mark in record.placed.items() if present.get(name) != mark]
        for name in altered:
            record.inputs[record.hip_copies.get(name) or name] = _UNKNOWN
        if altered:
            self.run()

    def accept_build_output(self) -> None:
        """A build may rewrite a file of the tree. Restoring it would recompile its users every time."""
        present = snapshot(self.copy)
        self.record.placed = {name: present.get(name, "") for name in self.record.placed}

    def _scan(self) -> Snapshot:
        files = snapshot(self.checkout, [*_NEVER_INPUT, *map(glob.escape, self.excluded)])
        # Version 0.1 built in the checkout, and noted what it left there.
        hipified, built = (
            load_state(self.checkout / STATE_FOLDER / f"{n}.json") for n in ("hipify", "written")
        )
        with suppress(AttributeError, KeyError, TypeError):
            left = {name: hipified["files"][name] for name in hipified.get("created", ())}
            for name, mark in (left | built.get("files", {})).items():
                if files.get(name) == mark:
                    del files[name]
        for name, content in self.patched.items():
            if content is None:
                files.pop(name, None)
            else:
                files[name] = xxh3_128_hexdigest(content)
        return files

    def _content(self, name: str) -> bytes | Path:
        content = self.patched.get(name)
        return any_length(self.checkout / name) if content is None else content

    def _differs(self, name: str, mark: str) -> bool:
        """A file's signature starts with its size, which often spares the reading."""
        known, digest = self.record.inputs.get(name, _UNKNOWN)
        return known.partition(" ")[0] != mark.partition(" ")[0] or digest != _digest(self._content(name))

    def _place(self, name: str, content: bytes | Path) -> str:
        """Returns the digest. Unchanged content keeps its time stamp; changed content is newer than any object."""
        path = any_length(self.copy / name)
        if path.is_file():
            fresh = any_length(self.copy.with_name("incoming"))
            digest = _write(fresh, content)
            if fresh.stat().st_size != path.stat().st_size or digest != content_digest(path):
                rename_over(fresh, path)
        else:
            if path.is_dir():
                remove(path)
            digest = _write(path, content)
        runs = name in self.executables or _is_executable(self.checkout / name)
        if runs != _is_executable(path):
            path.chmod(0o755 if runs else 0o644)
        self.record.placed[name] = signature(path)
        return digest

    def _remove(self, name: str) -> None:
        with suppress(NotADirectoryError):
            remove(self.copy / name)
        self.record.placed.pop(name, None)
        with suppress(OSError):  # a folder that is not empty ends it
            for folder in Path(name).parents[:-1]:
                (self.copy / folder).rmdir()

    def _hipify(self, wanted: Snapshot, changed: set[str], gone: set[str]) -> set[str]:
        """Returns the inputs that hipify's output no longer hides."""
        record = self.record
        rule = self.rule if self.rule and self.rule.script in wanted else None
        if not (rule or record.hipified):
            return set()
        if rule and record.hipified and self._convert_changed(rule, wanted, changed, gone):
            return set()
        earlier, record.hipified = {*record.hip_copies, *record.hip_edited}, False
        self.save()
        made = (
            self._convert(rule, wanted, {it for it in wanted if hipify.may_read(it, rule)}) if rule else None
        )
        lost = earlier - (made or set())
        for name in lost - wanted.keys():
            self._remove(name)
        record.inputs |= dict.fromkeys(lost & wanted.keys(), _UNKNOWN)
        record.hip_copies = {name: source for name, source in record.hip_copies.items() if name not in lost}
        record.hip_edited = [name for name in record.hip_edited if name not in lost]
        record.hipified = bool(rule)
        return lost & wanted.keys()

    def _convert_changed(self, rule: Hipify, wanted: Snapshot, changed: set[str], gone: set[str]) -> bool:
        """Whether that was enough. All of PyTorch takes ten times as long."""
        record = self.record
        if any(map(hipify.is_source, gone)) or any(
            hipify.is_tool(name, rule) or name in record.hip_copies for name in changed | gone
        ):
            return False
        names = {name for name in changed if hipify.is_input(name, rule) or name in record.hip_edited}
        stubs = {*record.hip_edited, *hipify.listed_by_name(wanted, rule)}
        try:
            return not names or self._convert(rule, wanted, names, stubs) is not None
        except ToolError:  # the script may insist on a file that did not change
            return False

    def _convert(
        self, rule: Hipify, wanted: Snapshot, names: set[str], stubs: set[str] | None = None
    ) -> set[str] | None:
        """In a scratch folder, where hipify meets no file of the build's, and moves no time stamp.

        Returns what it made. With `stubs`, which stand in as empty files, it gives up on output of unclear origin.
        """
        record, scratch = self.record, any_length(self.copy.with_name("hipify"))
        self.host.progress.update("hipify")
        sources = hipify.sources_by_copy(wanted)
        names = (names | {name for name in wanted if hipify.is_tool(name, rule)}) - sources.keys()
        remove(scratch)
        for folder in {name.rpartition("/")[0] for name in record.hip_copies.values()}:
            (scratch / folder).mkdir(parents=True, exist_ok=True)
        for name in (stubs or set()) - names:
            _write(scratch / name, b"")
        read = {name: (wanted[name], _write(scratch / name, self._content(name))) for name in names}
        hipify.run(self.host, self.copy.with_name("hipify"), rule)
        created = snapshot(scratch).keys() - names - (stubs or set())
        if stubs is not None and not all(sources.get(name) in names for name in created):
            return None
        record.hip_copies |= {name: sources.get(name, "") for name in created}
        self.save()
        edited = {name for name in names if self._place(name, scratch / name) != read[name][1]}
        for name in created:
            source = record.hip_copies[name]
            original = (scratch / source).read_bytes() if source in names else b""
            self._place(name, hipify.with_source_lines((scratch / name).read_bytes(), original))
        record.inputs |= read
        record.hip_edited = sorted({*record.hip_edited, *edited})
        remove(scratch)
        return created | edited


def _digest(content: bytes | Path) -> str:
    return xxh3_128_hexdigest(content) if isinstance(content, bytes) else content_digest(content)


def _write(path: Path, content: bytes | Path) -> str:
    """Returns the digest of what was written."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True)
    digest = xxh3_128()
    with (
        io.BytesIO(content) if isinstance(content, bytes) else io.FileIO(content) as source,
        path.open("wb") as copy,
    ):
        while block := source.read(1 << 18):
            digest.update(block)
            copy.write(block)
    return digest.hexdigest()


def _is_executable(path: Path) -> bool:
    return sys.platform != "win32" and os.access(path, os.X_OK)
