"""Takes the wheels of an output folder into its pip index, which verifies them and keeps copies of its own."""

import re
from collections.abc import Sequence
from pathlib import Path

from rockwheel.core.findings import Allowance
from rockwheel.core.versions import age_without_hash
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.hotfix import Repin, find_repins, repin_wheel
from rockwheel.release.index.checks import Hashes, SetChecks
from rockwheel.release.index.copies import Copies
from rockwheel.release.index.dependents import installable_wheels, without_sets_and_dependents
from rockwheel.release.index.folders import check_is_own_index, foreign_folder_error, targets_in_name
from rockwheel.release.index.history import update_history
from rockwheel.release.index.record import PUBLIC_ROCM_INDEX, IndexRecord, Pin
from rockwheel.release.index.result import IndexResult, already_published, breaks_companion, withdrawn
from rockwheel.release.index.retirement import wheels_to_retire
from rockwheel.release.index.simple_pages import write_pages
from rockwheel.release.index.yanks import YankChanges
from rockwheel.release.output import lock_output
from rockwheel.release.replacement import INDEX_FOLDER, index_copy
from rockwheel.release.reports import report_path
from rockwheel.release.wheel_sets import group_into_sets, is_device_wheel, set_key
from rockwheel.system.files import remove, scratch_folder, sha256
from rockwheel.system.host import Host


def write_index(
    host: Host,
    folder: Path,
    *,
    replace: bool = False,
    keep: int | None = None,
    allow: Sequence[Allowance] = (),
    yanks: YankChanges | None = None,
    rocm_index: str | None = None,
) -> IndexResult:
    """Bring the index in `folder/simple` up to date with the wheels in the folder.

    `rocm_index` is the address of the SDK's index, which is remembered for the page if it is a public one.
    """
    with lock_output(host, folder):
        check_is_own_index(folder / INDEX_FOLDER)
        record = IndexRecord.load(folder / INDEX_FOLDER)
        if rocm_index:
            record.rocm_index = rocm_index if re.fullmatch(PUBLIC_ROCM_INDEX, rocm_index) else None
        return _IndexUpdate(host, folder, record, allow, replace).run(keep, yanks or YankChanges())


class _IndexUpdate:
    """One run on one index. The caller holds the output folder's lock."""

    def __init__(
        self, host: Host, folder: Path, record: IndexRecord, allow: Sequence[Allowance], may_replace: bool
    ) -> None:
        self._progress = host.progress
        self._folder = folder
        self._may_replace = may_replace
        self._root = folder / INDEX_FOLDER
        self._record = record
        self._result = IndexResult(self._root)
        self._checks = SetChecks(host.progress, self._record, self._result, targets_in_name(folder), allow)
        self._copies = Copies(host.progress, folder, record, self._result)

    def run(self, keep: int | None, yanks: YankChanges) -> IndexResult:
        """Admit the new wheels, retire old ones, and write the record and the pages."""
        record, result = self._record, self._result
        candidates = self._candidates()
        yanks.apply(record, self._folder)
        # From here on, even a run that is killed leaves a folder that the next run knows as rockwheel's.
        record.save(self._root)
        damaged_copies = self._copies.examine()
        for wheels in _sets_oldest_first(candidates):
            self._admit(wheels, candidates)
        served = self._repin_companions(self._servable_copies())
        self._report_damage(damaged_copies)
        self._note_order(served)
        self._warn_of_missing_copies(damaged_copies)
        for copy in record.in_publishing_order(served):
            self._copies.add_test_records(copy)
        update_history(self._progress, record, served, result.added)

        retired = wheels_to_retire(record, served, keep) if keep else set()
        result.retired = sorted(copy.name for copy in retired)
        record.retired.update(result.retired)
        served = {copy: digest for copy, digest in served.items() if copy not in retired}
        record.served = {copy.name for copy in record.in_publishing_order(served)}
        record.verified = {self._checks.fingerprint(hashes) for hashes in _split_by_set(served)}
        record.save(self._root)
        yanked = record.yanked_among(served)
        write_pages(self._root, served, yanked, self._copies.foreign_folders)
        # Files go only now, so that no page ever links to one that is gone.
        self._copies.remove_except(self._copies.intact.keys() - retired)
        result.files = sorted(copy.name for copy in served)
        result.yanked = sorted(copy.name for copy in yanked)
        result.installable = installable_wheels(record, served)
        if yanks.yank:
            self._warn_of_dependents(served)
        return result

    def _warn_of_dependents(self, served: Hashes) -> None:
        """Name the versions that are not yanked, but through which an installer still gets a yanked one."""
        spoiled = set(self._record.in_publishing_order(served)) - set(self._result.installable)
        for pin in sorted({Pin.of(wheel) for wheel in spoiled} - self._record.yanked.keys()):
            self._progress.warn(
                f"{pin} requires a yanked version. The install commands avoid it, but whoever asks for "
                f'{pin.project} alone may still get both. To stop that, add --yank "{pin}".'
            )

    def _candidates(self) -> list[Path]:
        """Return the output folder's wheels, except retired ones unless --replace brings them back."""
        wheels = list(wheels_in(self._folder))
        for misnamed in sorted(set(self._folder.glob("*.whl")) - set(wheels)):
            self._progress.warn(f"{misnamed} does not have the name of a wheel, so it is left out.")
        for wheel in wheels:
            project_folder = index_copy(self._folder, wheel).parent
            if project_folder in self._copies.foreign_folders:
                raise foreign_folder_error(project_folder)
        return [wheel for wheel in wheels if self._may_replace or wheel.name not in self._record.retired]

    def _admit(self, wheels: Sequence[Path], candidates: Sequence[Path]) -> bool:
        """Verify a set and copy it into the index, whole or not at all. Return whether it was admitted."""
        record = self._record
        hashes = {wheel: sha256(wheel) for wheel in wheels}
        clashing = [wheel for wheel in wheels if record.files.get(wheel.name, hashes[wheel]) != hashes[wheel]]
        names = {wheel.name for wheel in wheels}
        rest_of_set = {
            copy: digest
            for copy, digest in self._copies.intact.items()
            if copy.name not in names and set_key(copy) == set_key(wheels[0])
        }
        # Earlier device wheels complete the set, unless its host wheel is another build's.
        has_new_host = wheels[0] in clashing and not is_device_wheel(wheels[0])
        whole_set = hashes if has_new_host else hashes | rest_of_set
        if not self._checks.passes(whole_set, [*candidates, *self._copies.intact]):
            return False
        if clashing and not self._may_replace:
            self._result.refused += map(already_published, clashing)
            return False

        if has_new_host or wheels[0].name in record.retired:
            record.order = [name for name in record.order if name not in names]
        record.files |= {wheel.name: digest for wheel, digest in hashes.items()}
        record.retired -= names
        if clashing:
            record.save(self._root)  # After a kill, the old copies then count as damaged, and are repaired.
        for wheel in clashing:
            remove(report_path(index_copy(self._folder, wheel)))
        if has_new_host:
            for copy in rest_of_set:
                del self._copies.intact[copy]
        for wheel, digest in hashes.items():
            self._copies.add(wheel, digest)
        return True

    def _servable_copies(self) -> Hashes:
        """Return the intact copies whose sets have a host wheel and pass their checks."""
        servable: Hashes = {}
        for hashes in _split_by_set(self._copies.intact):
            if all(map(is_device_wheel, hashes)):
                pattern = self._root / "*" / f"*-{min(hashes).name.partition('-')[2]}"
                self._progress.warn(
                    f"{pattern} has no host wheel, so it is not served. Delete it, or restore the host wheel."
                )
            elif self._checks.passes(hashes, list(self._copies.intact)):
                servable |= hashes
        return servable

    def _repin_companions(self, servable: Hashes) -> Hashes:
        """Return the wheels to serve, with a relabelled set for each companion that a hotfix needs.

        A new hotfix is held back if one of its companions fails the checks against it.
        """
        served = dict(servable)
        attempted: set[Path] = set()
        while True:
            repins = [repin for repin in self._due_repins(served) if repin.companion not in attempted]
            if not repins:
                return served
            repin = repins[0]
            attempted.add(repin.companion)
            new_copies = self._admit_repinned(repin, served)
            if new_copies is not None:
                served |= new_copies
                continue
            self._result.refused.append(breaks_companion(repin))
            held_back = [hotfix for hotfix in repin.hotfixes if hotfix.name not in self._record.order]
            served = {copy: served[copy] for copy in without_sets_and_dependents(served, held_back)}

    def _due_repins(self, served: Hashes) -> list[Repin]:
        """Return the repins that neither bring back a yanked build, nor lead to one, nor take its version."""
        record = self._record
        repins = find_repins(served.keys() - record.yanked_among(served).keys())
        return [
            repin
            for repin in repins
            if Pin(set_key(repin.companion).project, repin.version) not in record.yanked
        ]

    def _admit_repinned(self, repin: Repin, served: Hashes) -> Hashes | None:
        """Relabel a companion's set and admit it. Return its new copies, or None if it was refused."""
        old_wheels = [copy for copy in served if set_key(copy) == set_key(repin.companion)]
        with scratch_folder(self._folder / ".repinning") as scratch:
            (wheels,) = group_into_sets(repin_wheel(wheel, scratch, repin) for wheel in old_wheels)
            if wheels[0].name in self._record.retired:
                return {}
            if not self._admit(wheels, ()):
                return None
        copies = [index_copy(self._folder, wheel) for wheel in wheels]
        return {copy: self._copies.intact[copy] for copy in copies}

    def _report_damage(self, damaged_copies: Sequence[Path]) -> None:
        """Count each damaged copy as repaired if it was copied in again, and as an error if not."""
        result = self._result
        result.repaired = [copy.name for copy in damaged_copies if copy.name in result.added]
        result.added = [name for name in result.added if name not in result.repaired]
        result.refused += [withdrawn(copy) for copy in damaged_copies if copy not in self._copies.intact]

    def _warn_of_missing_copies(self, damaged_copies: Sequence[Path]) -> None:
        """Name the served versions whose wheels someone has deleted, or has not fetched to this machine."""
        present = {copy.name for copy in (*self._copies.intact, *damaged_copies)}
        pins = sorted({Pin.of(Path(name)) for name in self._record.served - present})
        if pins:
            self._progress.warn(
                f"Wheels of {', '.join(map(str, pins))} are missing from {self._root}, so its pages no longer "
                "link to them. To go on serving them, put them back and run `rockwheel index` again."
            )

    def _note_order(self, served: Hashes) -> None:
        """Append the sets that are served for the first time to the order of publishing."""
        arrival = {name: position for position, name in enumerate(self._result.added)}
        new_copies = [
            copy for copy in served if not is_device_wheel(copy) and copy.name not in self._record.order
        ]
        # A copy that this run did not add was here before those that it did.
        new_copies.sort(
            key=lambda copy: (arrival.get(copy.name, -1), age_without_hash(parse_name(copy).version))
        )
        self._record.order += [copy.name for copy in new_copies]


def _sets_oldest_first(wheels: Sequence[Path]) -> list[list[Path]]:
    """Order the sets that arrive in one run. The files' times decide where the versions cannot."""
    return sorted(
        group_into_sets(wheels),
        key=lambda members: (age_without_hash(parse_name(members[0]).version), members[0].stat().st_mtime_ns),
    )


def _split_by_set(hashes: Hashes) -> list[Hashes]:
    return [{wheel: hashes[wheel] for wheel in wheels} for wheels in group_into_sets(hashes)]
