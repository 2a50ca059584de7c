"""The sync for a tree that hipify converts. Only the copy is hipified, and after an edit only that file."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from posixpath import dirname

from rockwheel.config.recipe_schema import Hipify
from rockwheel.core.errors import ToolError
from rockwheel.pytorch import hipify
from rockwheel.source.sync import UNKNOWN, Sync, SyncRecord, write_file
from rockwheel.system.files import any_length, remove
from rockwheel.system.snapshot import Snapshot, snapshot
from rockwheel.system.state import STATE_FOLDER, load_state


@dataclass
class HipRecord(SyncRecord):
    hip_copies: dict[str, str] = field(default_factory=dict)
    """What hipify created, each with its CUDA source if we know it."""
    hip_edited: list[str] = field(default_factory=list)
    hipified: bool = False


@dataclass(frozen=True)
class HipSync(Sync):
    record: HipRecord
    rule: Hipify | None

    def _list_checkout(self) -> Snapshot:
        files = super()._list_checkout()
        # Version 0.1 built in the checkout, and noted what it left there.
        hipified, built = (
            load_state(self.checkout / STATE_FOLDER / f"{n}.json") for n in ("hipify", "written")
        )
        with suppress(AttributeError, KeyError, TypeError):
            left = {name: hipified["files"][name] for name in hipified.get("created", ())}
            for name, mark in (left | built.get("files", {})).items():
                if files.get(name) == mark:
                    del files[name]
        return files

    @property
    def _derived(self) -> Mapping[str, str]:
        return self.record.hip_copies

    def _derive(self, wanted: Snapshot, changed: set[str], gone: set[str]) -> set[str]:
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
        record.inputs |= dict.fromkeys(lost & wanted.keys(), UNKNOWN)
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
        # PyTorch's script copies one of mslk's files once more, and fails if it has not just converted that file.
        insisted = {dirname(copy) for copy, source in record.hip_copies.items() if not source}
        beside = {name for name in wanted if dirname(name) in insisted and hipify.is_source(name)}
        stubs = {*record.hip_edited, *hipify.listed_by_name(wanted, rule)}
        try:
            return (
                not names
                or self._convert(rule, wanted, names | beside - record.hip_copies.keys(), stubs) is not None
            )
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
        for folder in set(map(dirname, record.hip_copies.values())):
            (scratch / folder).mkdir(parents=True, exist_ok=True)
        for name in (stubs or set()) - names:
            write_file(scratch / name, b"")
        read = {name: (wanted[name], write_file(scratch / name, self._content(name))) for name in names}
        hipify.run(self.host, self.copy.with_name("hipify"), rule)
        created = snapshot(scratch).keys() - names - (stubs or set())
        unclear = (name for name in created if sources.get(name) not in names)
        if stubs is not None and any(record.hip_copies.get(name) != "" for name in unclear):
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
