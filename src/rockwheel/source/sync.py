"""Keeps a patched copy of a checkout, which it only reads."""

import glob
import io
import os
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

from rockwheel.system.files import any_length, remove
from rockwheel.system.host import Host
from rockwheel.system.retry import retry
from rockwheel.system.snapshot import Snapshot, content_digest, signature, snapshot

_NEVER_INPUT = ("build", "dist", "*.egg-info", "*.whl", "*.report.json", ".rockwheel.lock*")
UNKNOWN = ("", "")


@dataclass
class SyncRecord:
    """Every file that the sync put into the copy. Any other file there is the build's."""

    inputs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The signature in the checkout, and the digest of what was read."""
    placed: Snapshot = field(default_factory=dict)
    """Signatures in the copy."""
    before_install: list[str] | None = None
    """The build's files as they were when its install began, until those that came later are removed."""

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
    record: SyncRecord
    save: Callable[[], None]
    """Stores the record, so that a killed sync leaves no file unaccounted for."""

    def run(self) -> None:
        record, wanted = self.record, self._scan()
        stale = [name for name, mark in wanted.items() if record.inputs.get(name, UNKNOWN)[0] != mark]
        gone = record.inputs.keys() - wanted.keys()
        if not (stale or gone):
            return
        changed = {name for name in stale if self._differs(name, wanted[name])}
        record.inputs |= {name: (wanted[name], record.inputs[name][1]) for name in set(stale) - changed}
        record.inputs |= dict.fromkeys([*changed, *gone], UNKNOWN)
        self.save()
        self.host.progress.update(f"copying {len(changed)} files")
        for name in gone - self._derived.keys():
            self._remove(name)
        changed |= self._derive(wanted, changed, gone)
        for name in changed:
            if record.inputs[name] == UNKNOWN:
                content = self._content(name)
                digest = _digest(content) if name in self._derived else self._place(name, content)
                # The signature is older than the bytes, so a file that is saved meanwhile is read again.
                record.inputs[name] = (wanted[name], digest)
        for name in gone:
            del record.inputs[name]
        self.save()

    def repair(self) -> None:
        """Remove what the last install put into the copy, and restore what others have changed there."""
        record, present = self.record, snapshot(self.copy)
        if record.before_install is not None:
            for name in present.keys() - record.placed.keys() - set(record.before_install):
                self._remove(name)
            record.before_install = None
        altered = [name for name, mark in record.placed.items() if present.get(name) != mark]
        for name in altered:
            record.inputs[self._derived.get(name) or name] = UNKNOWN
        if altered:
            self.run()

    def expect_install(self) -> None:
        """An install rule may write into the tree, as functorch's does, and the next wheel must not get that file."""
        self.record.before_install = sorted(snapshot(self.copy).keys() - self.record.placed.keys())
        self.save()

    def accept_build_output(self) -> None:
        """A build may rewrite a file of the tree. Restoring it would recompile its users every time."""
        present = snapshot(self.copy)
        self.record.placed = {name: present.get(name, "") for name in self.record.placed}

    def _list_checkout(self) -> Snapshot:
        return snapshot(self.checkout, [*_NEVER_INPUT, *map(glob.escape, self.excluded)])

    def _scan(self) -> Snapshot:
        files = self._list_checkout()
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
        known, digest = self.record.inputs.get(name, UNKNOWN)
        return known.partition(" ")[0] != mark.partition(" ")[0] or digest != _digest(self._content(name))

    def _place(self, name: str, content: bytes | Path) -> str:
        """Returns the digest. Unchanged content keeps its time stamp; changed content is newer than any object."""
        path = any_length(self.copy / name)
        if path.is_dir():
            remove(path)
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        same_size = path.is_file() and path.stat().st_size == size
        if not (same_size and (digest := _digest(content)) == content_digest(path)):
            digest = retry(lambda: write_file(path, content))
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

    @property
    def _derived(self) -> Mapping[str, str]:
        """The files that `_derive` created, each with its source if that is known. They hide inputs of their name."""
        return {}

    def _derive(self, wanted: Snapshot, changed: set[str], gone: set[str]) -> set[str]:
        """Where a subclass converts inputs. Returns those that its output no longer hides."""
        return set()


def _digest(content: bytes | Path) -> str:
    return xxh3_128_hexdigest(content) if isinstance(content, bytes) else content_digest(content)


def write_file(path: Path, content: bytes | Path) -> str:
    """Returns the digest of what was written."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True)
    digest = xxh3_128()
    with (
        io.BytesIO(content) if isinstance(content, bytes) else io.FileIO(content) as source,
        path.open("r+b" if path.exists() else "wb") as copy,  # far quicker than freeing a large file's blocks
    ):
        while block := source.read(1 << 18):
            digest.update(block)
            copy.write(block)
        copy.truncate()
    return digest.hexdigest()


def _is_executable(path: Path) -> bool:
    return sys.platform != "win32" and os.access(path, os.X_OK)
