"""Keeps a patched copy of a checkout up to date. The checkout itself is only read.

A file whose content is unchanged keeps its time stamp in the copy, and a changed one gets today's. So ninja
rebuilds exactly what changed, whatever the dates in the checkout are.
"""

import glob
import io
import os
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

from rockwheel.source.sync_git import tracked_files
from rockwheel.system.files import any_length, remove
from rockwheel.system.host import Host
from rockwheel.system.retry import retry
from rockwheel.system.snapshot import Snapshot, content_digest, signature, snapshot

UNKNOWN = ("", "")
"""An input with this entry is read again, because its state in the copy is not known."""

_BUILD_FOLDERS = ("build", "dist")
_LOCK_FILES = (".rockwheel.lock*", "*/.rockwheel.lock*")
_BLOCK_SIZE = 1 << 18
_MANY_FILES = 500  # For more than this, listing the whole copy is quicker than asking for each file.


@dataclass
class SyncRecord:
    """Lists every file that the sync put into the copy. Any other file there was made by the build."""

    inputs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each input has its signature in the checkout and the digest of the bytes that were read."""
    placed: Snapshot = field(default_factory=dict)
    """Each placed file has its signature in the copy."""
    added: list[str] = field(default_factory=list)
    """These files are new in the copy. The build empties the list once it has seen which headers they hide."""
    before_install: list[str] | None = None
    """The build had made these files when its install began. None means that no install is left to undo."""

    def digest(self, is_wanted: Callable[[str], object] = bool) -> str:
        """Return a digest of the names and contents of the inputs whose names `is_wanted` accepts."""
        rows = sorted(f"{name}\0{digest}" for name, (_, digest) in self.inputs.items() if is_wanted(name))
        return xxh3_128_hexdigest("\0".join(rows).encode(errors="surrogatepass"))


@dataclass(frozen=True)
class Sync:
    """Copies a checkout's changes into its copy. A subclass may derive further files from the inputs."""

    host: Host
    checkout: Path
    copy: Path
    patched: Mapping[str, bytes | None]
    """These contents replace the checkout's. None deletes a file."""
    executables: Collection[str]
    """Patches make these files executable."""
    excluded: Collection[str]
    """These files and folders of the checkout are not copied."""
    record: SyncRecord
    save: Callable[[], None]
    """This stores the record, so that a killed sync leaves no file unaccounted for."""

    def run(self) -> None:
        """Copy the files that are new or changed, and remove those that are gone."""
        record = self.record
        wanted = self._list_inputs()
        touched = {name for name in wanted if record.inputs.get(name, UNKNOWN)[0] != wanted[name]}
        gone = record.inputs.keys() - wanted.keys()
        if not (touched or gone):
            return

        changed = {name for name in touched if self._content_differs(name, wanted[name])}
        for name in touched - changed:
            record.inputs[name] = (wanted[name], record.inputs[name][1])
        for name in changed | gone:
            record.inputs[name] = UNKNOWN
        self.save()

        self.host.progress.update(f"copying {len(changed)} files")
        for name in gone - self._derived.keys():
            self._remove(name)
        changed |= self._derive(wanted, changed, gone)
        for name in sorted(changed):
            if record.inputs[name] != UNKNOWN:  # `_derive` has dealt with it.
                continue
            content = self._content(name)
            digest = _digest(content) if name in self._derived else self._place(name, content)
            # The signature is older than the bytes, so a file that is saved meanwhile is read again.
            record.inputs[name] = (wanted[name], digest)
        for name in gone:
            del record.inputs[name]
        self._sign_placed_files()
        self.save()

    def repair(self) -> None:
        """Remove what the last install put into the copy, and restore the files that someone edited there."""
        record = self.record
        present = snapshot(self.copy)
        if record.before_install is not None:
            for name in present.keys() - record.placed.keys() - set(record.before_install):
                self._remove(name)
            record.before_install = None
        altered = [name for name in record.placed if present.get(name) != record.placed[name]]
        for name in altered:
            record.inputs[self._derived.get(name) or name] = UNKNOWN
        if altered:
            self.run()

    def remove_build_output(self) -> None:
        """Remove every file that a build has added to the copy."""
        for name in snapshot(self.copy).keys() - self.record.placed.keys():
            self._remove(name)

    def expect_install(self) -> None:
        """Note the build's files, so that `repair` can remove those that the coming install adds.

        An install rule may write into the tree, as functorch's does. The next wheel must not get that file.
        """
        self.record.before_install = sorted(snapshot(self.copy).keys() - self.record.placed.keys())
        self.save()

    def accept_build_output(self) -> None:
        """Accept the build's edits to placed files. Restoring them would recompile their users every time."""
        present = snapshot(self.copy)
        self.record.placed = {name: present.get(name, "") for name in self.record.placed}

    def _list_checkout(self) -> Snapshot:
        """Return the checkout's files, without what builds in the checkout itself have left there."""
        leftovers = [name for name in _BUILD_FOLDERS if self._is_leftover_folder(name)]
        files = snapshot(self.checkout, [*leftovers, *_LOCK_FILES, *map(glob.escape, self.excluded)])
        for name in [name for name in files if ".egg-info/" in name]:
            # setuptools would pack every file that an old .egg-info lists. Inside a package, it is only data.
            folders = Path(name).parents[:-1]
            if not any(f"{folder.as_posix()}/__init__.py" in files for folder in folders):
                del files[name]
        return files

    def _is_leftover_folder(self, name: str) -> bool:
        """Return whether a top folder such as `build` holds a build's output and none of the project's source."""
        folder = self.checkout / name
        if not folder.is_dir() or (folder / "__init__.py").exists():
            return False
        return not tracked_files(self.host, self.checkout, name)

    def _list_inputs(self) -> Snapshot:
        """Return the files that the copy must hold. A patched file has its digest in place of a signature."""
        files = self._list_checkout()
        for name, content in self.patched.items():
            if content is None:
                files.pop(name, None)
            else:
                files[name] = xxh3_128_hexdigest(content)
        return files

    def _content(self, name: str) -> bytes | Path:
        """Return an input's patched bytes, or its file in the checkout if no patch changes it."""
        content = self.patched.get(name)
        return any_length(self.checkout / name) if content is None else content

    def _content_differs(self, name: str, new_signature: str) -> bool:
        """Return whether an input's bytes differ from those last read. Another size spares reading them."""
        old_signature, old_digest = self.record.inputs.get(name, UNKNOWN)
        if old_signature.partition(" ")[0] != new_signature.partition(" ")[0]:
            return True
        return old_digest != _digest(self._content(name))

    def _place(self, name: str, content: bytes | Path) -> str:
        """Give a file of the copy this content, unless it has it already. Return the content's digest."""
        path = any_length(self.copy / name)
        try:
            digest = _create_file(path, content)
        except (FileExistsError, PermissionError):  # Windows denies access where a folder has the name.
            digest = _update_file(path, content)
        if sys.platform != "win32":
            is_executable = name in self.executables or os.access(self.checkout / name, os.X_OK)
            if is_executable != os.access(path, os.X_OK):
                path.chmod(0o755 if is_executable else 0o644)
        if name not in self.record.placed:
            self.record.added.append(name)
        self.record.placed[name] = ""  # `_sign_placed_files` fills it in.
        return digest

    def _sign_placed_files(self) -> None:
        """Record the signatures of the files that were just placed."""
        placed = self.record.placed
        unsigned = [name for name in placed if not placed[name]]
        if len(unsigned) > _MANY_FILES:
            present = snapshot(self.copy)
            placed.update({name: present.get(name, "") for name in unsigned})
        else:
            placed.update({name: signature(self.copy / name) for name in unsigned})

    def _remove(self, name: str) -> None:
        """Remove a file from the copy, together with the folders that it leaves empty."""
        with suppress(NotADirectoryError):
            remove(self.copy / name)
        self.record.placed.pop(name, None)
        with suppress(OSError):  # The first folder that is not empty ends the loop.
            for folder in Path(name).parents[:-1]:
                (self.copy / folder).rmdir()

    @property
    def _derived(self) -> Mapping[str, str]:
        """Return the files that `_derive` created, each with its source if that is known.

        A derived file hides the input of the same name.
        """
        return {}

    def _derive(self, wanted: Snapshot, changed: set[str], gone: set[str]) -> set[str]:
        """Let a subclass convert inputs. Return the inputs that a derived file no longer hides."""
        return set()


def write_file(path: Path, content: bytes | Path) -> str:
    """Write bytes or another file's content to `path`, making its folder. Return the content's digest."""
    try:
        return _create_file(path, content)
    except FileExistsError:
        return _overwrite_file(path, content)


def _create_file(path: Path, content: bytes | Path) -> str:
    """Write a file that does not exist yet, and return its digest.

    This asks the file system nothing beforehand, since on Windows each question costs as much as the write.
    """
    try:
        file = path.open("xb", buffering=_BLOCK_SIZE)
    except FileNotFoundError:
        path.parent.mkdir(parents=True)
        file = path.open("xb", buffering=_BLOCK_SIZE)
    with file:
        return _write_content(content, file.write)


def _update_file(path: Path, content: bytes | Path) -> str:
    """Bring an existing path up to date, and return the content's digest. An equal file is left alone."""
    if path.is_dir():
        remove(path)
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    if path.is_file() and path.stat().st_size == size:
        digest = _digest(content)
        if digest == content_digest(path):
            return digest
    return retry(lambda: write_file(path, content))


def _overwrite_file(path: Path, content: bytes | Path) -> str:
    """Write over a file in place, which is far quicker than freeing a large file's blocks first."""
    with path.open("r+b") as file:
        digest = _write_content(content, file.write)
        file.truncate()
    return digest


def _write_content(content: bytes | Path, write: Callable[[bytes], object]) -> str:
    """Pass the content to `write` block by block, and return its digest."""
    digest = xxh3_128()
    with io.BytesIO(content) if isinstance(content, bytes) else io.FileIO(content) as source:
        while block := source.read(_BLOCK_SIZE):
            digest.update(block)
            write(block)
    return digest.hexdigest()


def _digest(content: bytes | Path) -> str:
    return xxh3_128_hexdigest(content) if isinstance(content, bytes) else content_digest(content)
