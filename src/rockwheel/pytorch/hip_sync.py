"""Keeps the build's copy of a checkout hipified. After an edit, only the edited files are converted again.

Hipify runs in a scratch folder beside the copy. There it meets no file that a build has generated, and a
file of the copy whose final content is unchanged keeps its time stamp.

As in `Sync`, `wanted` lists every file of the patched checkout, `changed` names those that are new or edited
since the last sync, and `gone` names those that were deleted.
"""

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import dirname

from rockwheel.config.recipe_schema import Hipify
from rockwheel.core.errors import ToolError
from rockwheel.pytorch import hipify
from rockwheel.pytorch.hip_copies import HipCopyCheck
from rockwheel.source.leftovers import left_by_builds
from rockwheel.source.sync import UNKNOWN, Sync, SyncRecord, write_file
from rockwheel.system.files import any_length, remove
from rockwheel.system.retry import retry
from rockwheel.system.snapshot import Snapshot, content_digest, snapshot


@dataclass
class HipRecord(SyncRecord):
    """Adds to the record of a sync what hipify has done in the copy."""

    hip_copies: dict[str, str] = field(default_factory=dict)
    """This maps each file that hipify created to its CUDA source, or to "" if the source is not known."""
    hip_edited: list[str] = field(default_factory=list)
    """Hipify rewrote these files in place."""
    hipified: bool = False
    """This is true once a conversion of the whole tree has finished."""
    checked_hip_files: Snapshot = field(default_factory=dict)
    """These files in the checkout's HIP folders hold no edit that the build would ignore."""


@dataclass(frozen=True)
class _Conversion:
    """Describes the scratch folder after hipify has run in it."""

    source_digests: dict[str, str]
    """This has the digest of each source as hipify received it."""
    rewritten: set[str]
    """Hipify changed these sources in place."""
    created: set[str]


@dataclass(frozen=True)
class HipSync(Sync):
    """Syncs a checkout into the build's copy, and hipifies that copy if `rule` names a script of the tree."""

    record: HipRecord
    rule: Hipify | None

    def run(self) -> None:
        """Bring the copy up to date. Raise UsageError if the checkout has a HIP copy that was edited."""
        super().run()
        if not self.record.hip_copies:
            return
        check = HipCopyCheck(
            self.host,
            checkout=self.checkout,
            copy=self.copy,
            patched=self.patched,
            inputs=self.record.inputs.keys(),
            hip_copies=self.record.hip_copies,
            convert=self._copies_made_from,
        )
        checked_files = check.run(already_checked=self.record.checked_hip_files)
        if checked_files != self.record.checked_hip_files:
            self.record.checked_hip_files = checked_files
            self.save()

    @property
    def _scratch(self) -> Path:
        return self.copy.with_name("hipify")

    def _list_checkout(self) -> Snapshot:
        """Return the checkout's files, without those that rockwheel once generated in it."""
        files = super()._list_checkout()
        for name in left_by_builds(self.checkout, files):
            del files[name]
        return files

    @property
    def _derived(self) -> Mapping[str, str]:
        return self.record.hip_copies

    def _derive(self, wanted: Snapshot, changed: set[str], gone: set[str]) -> set[str]:
        """Hipify what has changed. Return the inputs that hipify no longer replaces, to be copied as they are."""
        record = self.record
        rule = self.rule if self.rule and self.rule.script in wanted else None
        if not rule and not record.hipified:
            return set()
        if rule and record.hipified and self._convert_changed_files(rule, wanted, changed, gone):
            return set()

        earlier_output = {*record.hip_copies, *record.hip_edited}
        record.hipified = False
        self.save()
        output = self._convert_whole_tree(rule, wanted) if rule else set()
        obsolete = earlier_output - output
        for name in obsolete - wanted.keys():
            self._remove(name)
        uncovered_inputs = obsolete & wanted.keys()
        record.inputs |= dict.fromkeys(uncovered_inputs, UNKNOWN)
        record.hip_copies = {name: source for name, source in record.hip_copies.items() if name in output}
        record.hip_edited = [name for name in record.hip_edited if name in output]
        record.hipified = rule is not None
        return uncovered_inputs

    def _convert_whole_tree(self, rule: Hipify, wanted: Snapshot) -> set[str]:
        """Hipify every input, update the copy, and return the files that hipify created or rewrote."""
        names = [name for name in wanted if hipify.may_read(name, rule)]
        conversion = self._run_hipify(rule, wanted, {name: self._content(name) for name in names})
        self._take_over(conversion, wanted)
        return conversion.created | conversion.rewritten

    def _convert_changed_files(
        self, rule: Hipify, wanted: Snapshot, changed: set[str], gone: set[str]
    ) -> bool:
        """Hipify only the changed files. Return False if the whole tree must be converted, which is far slower."""
        record = self.record
        if any(hipify.is_source(name) for name in gone):
            return False
        if any(hipify.is_part_of_script(name, rule) or name in record.hip_copies for name in changed | gone):
            return False
        names = {name for name in changed if hipify.is_input(name, rule) or name in record.hip_edited}
        if not names:
            return True
        try:
            conversion = self._run_hipify_on_part(rule, wanted, {name: self._content(name) for name in names})
        except ToolError:  # The script may insist on a file that did not change.
            return False
        sources = hipify.sources_by_copy(conversion.source_digests)
        for name in conversion.created:
            if name not in sources and record.hip_copies.get(name) != "":
                return False  # It may have been made from an empty placeholder.
        self._take_over(conversion, wanted)
        return True

    def _copies_made_from(self, sources: Mapping[str, bytes]) -> dict[str, bytes]:
        """Return the HIP copies that hipify makes of these contents. The build's copy is not changed."""
        assert self.rule
        inputs = {name: signature for name, (signature, _) in self.record.inputs.items()}
        conversion = self._run_hipify_on_part(self.rule, inputs, sources)
        copies = {name: any_length(self._scratch / name).read_bytes() for name in conversion.created}
        remove(self._scratch)
        return copies

    def _run_hipify_on_part(
        self, rule: Hipify, wanted: Snapshot, sources: Mapping[str, bytes | Path]
    ) -> _Conversion:
        """Hipify `sources` in the scratch folder, with only those other files that the script cannot do without."""
        record = self.record
        # The script copies one of mslk's headers a second time, and fails unless it has just converted it.
        # Such a second copy has no known source, so every source in its folder is converted too.
        copies_without_source = [name for name, source in record.hip_copies.items() if not source]
        required_folders = {dirname(name) for name in copies_without_source}
        required_sources = {
            name: self._content(name)
            for name in wanted
            if dirname(name) in required_folders and hipify.is_source(name) and name not in record.hip_copies
        }
        placeholders = {*record.hip_edited, *hipify.required_python_files(wanted, rule)}
        return self._run_hipify(rule, wanted, {**required_sources, **sources}, placeholders)

    def _run_hipify(
        self,
        rule: Hipify,
        wanted: Snapshot,
        sources: Mapping[str, bytes | Path],
        placeholders: Collection[str] = (),
    ) -> _Conversion:
        """Fill the scratch folder with the script, `sources` and empty `placeholders`, and run the script there."""
        self.host.progress.update("hipify")
        contents = {name: self._content(name) for name in wanted if hipify.is_part_of_script(name, rule)}
        contents.update(sources)
        # A checkout that was hipified in place has HIP copies of its own. They are made anew.
        for name in (*hipify.sources_by_copy(wanted), *hipify.sources_by_second_copy(wanted)):
            contents.pop(name, None)

        scratch = any_length(self._scratch)
        remove(scratch)
        for folder in {dirname(source) for source in self.record.hip_copies.values()}:
            (scratch / folder).mkdir(parents=True, exist_ok=True)
        for name in placeholders:
            if name not in contents:
                write_file(scratch / name, b"")
        digests = {name: write_file(scratch / name, content) for name, content in contents.items()}

        before = snapshot(scratch)
        hipify.run_script(self.host, rule, self._scratch, self.checkout)
        after = snapshot(scratch)
        rewritten = {
            name
            for name in _possibly_rewritten(before, after) & digests.keys()
            if content_digest(scratch / name) != digests[name]
        }
        return _Conversion(digests, rewritten, created=after.keys() - before.keys())

    def _take_over(self, conversion: _Conversion, wanted: Snapshot) -> None:
        """Bring the sources and the output of a conversion from the scratch folder into the copy."""
        record = self.record
        sources = hipify.sources_by_copy(wanted)
        record.hip_copies |= {name: sources.get(name, "") for name in conversion.created}
        record.hip_edited = sorted({*record.hip_edited, *conversion.rewritten})
        self.save()  # If the run is killed below, the record covers every file that it may have written.

        inputs = {name: (wanted[name], digest) for name, digest in conversion.source_digests.items()}
        if self.copy.exists():
            folder = any_length(self._scratch)
            edited = set(record.hip_edited)
            to_place = [name for name in inputs if name in edited or record.inputs[name] != inputs[name]]
        else:
            # On a first build, one rename spares reading, writing and deleting tens of thousands of files.
            folder = any_length(self.copy)
            retry(lambda: self._scratch.rename(self.copy))
            record.placed |= dict.fromkeys(inputs, "")  # The sync fills in the signatures at its end.
            to_place = [name for name in inputs if self._must_be_executable(name)]

        for name in to_place:
            self._place(name, folder / name)
        for name in conversion.created:
            source = record.hip_copies[name]
            source_content = (folder / source).read_bytes() if source in inputs else b""
            self._place(name, hipify.with_source_line_numbers((folder / name).read_bytes(), source_content))
        record.inputs |= inputs
        remove(self._scratch)

    def _must_be_executable(self, name: str) -> bool:
        """Return whether the file needs an execute permission, which the scratch folder's files lack."""
        return sys.platform != "win32" and (
            name in self.executables or os.access(self.checkout / name, os.X_OK)
        )


def _possibly_rewritten(before: Snapshot, after: Snapshot) -> set[str]:
    """Return the files that may have been written between two snapshots of a folder that was just filled.

    A file system's clock is coarse, so the newest files may have been rewritten without getting a new time.
    """
    modified_at = {name: int(signature.split()[1]) for name, signature in before.items()}
    newest = max(modified_at.values())
    return {name for name in before if after.get(name) != before[name] or modified_at[name] == newest}
