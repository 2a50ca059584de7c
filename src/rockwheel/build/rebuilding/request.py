"""Carries out `rockwheel rebuild`: it gathers the recorded inputs, builds, and compares the bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel.build.planning.configs import BuiltWheel
from rockwheel.build.planning.job import Rebuild
from rockwheel.build.planning.plan import Plan, make_plan
from rockwheel.build.rebuilding import wheels
from rockwheel.build.rebuilding.recipes import RecipeChoice, choose_recipe, write_patch_recipe
from rockwheel.build.rebuilding.settings import (
    check_flags,
    flagged,
    recorded_settings,
    refuse_other_goals,
    without_unrecorded_variables,
)
from rockwheel.build.rebuilding.tree import check_out_source, fetch_picks
from rockwheel.build.recording.describe import planned_record
from rockwheel.build.recording.missing import MissingInput, MissingInputsError, missing_inputs, refusal
from rockwheel.build.run_plan import run_plan
from rockwheel.config.merge import Configured, flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.formats.wheels.build_record import BuildRecord, read_build_record
from rockwheel.formats.wheels.record_changes import RecordChange, record_changes
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.output import Verified, publish_wheels, symbols_folder
from rockwheel.release.reports import read_report
from rockwheel.release.wheel_sets import set_key
from rockwheel.sample.settings import use_sample
from rockwheel.system.files import link_or_copy, remove, sha256
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder
from rockwheel.toolchain.install_rocm import install_rocm
from rockwheel.toolchain.sysroot import with_winsysroot

_FOLDER = ".rebuild"
_SAMPLE_SDK_LABEL = "+sample"


@dataclass(frozen=True)
class Comparison:
    """Says how a rebuild ended. The field names are the keys of the JSON's `rebuild`."""

    wheel: Path
    record: BuildRecord
    identical: bool | None = None
    """This is None if no wheel was made."""
    new_wheel: Path | None = None
    files: Sequence[str] = ()
    """These members differ between the two wheels."""
    changes: Sequence[RecordChange] = ()
    """These inputs differ between the two records, which takes --anyway."""
    missing: Sequence[MissingInput] = ()


@dataclass(frozen=True)
class RebuildReport(Report):
    """Holds the build's report, with the comparison as `details["rebuild"]`."""

    @property
    def exit_code(self) -> int:
        """Return 0 for the same bytes and 1 for others. Without a new wheel, return the build's own code."""
        identical = self.details["rebuild"].identical
        return super().exit_code if identical is None else int(not identical)


def rebuild(
    host: Host, configured: Configured, wheel: Path, *, sample: str | None, anyway: bool, dry_run: bool
) -> RebuildReport:
    """Build a wheel again from its record, and compare the two. With `dry_run`, only read the record.

    `sample` is what --sample gave, as for `build`. With `anyway`, an input that cannot be had stops nothing.
    """
    parse_name(wheel)
    record = read_build_record(wheel)
    if record is None:
        raise UsageError(
            f"{wheel.name} has no build record, so nothing says what it was built from.",
            "Only a wheel that this or a later rockwheel has built has one. If a .report.json lies beside the "
            "wheel, give the commit and the settings in it to `rockwheel build`.",
        )
    refuse_other_goals(configured)
    if dry_run:
        return RebuildReport(details={"rebuild": Comparison(wheel, record)})
    folder = private_folder(configured.settings.work_dir / _FOLDER)
    with host.lock(folder / "lock", f"the rebuild's folder {folder}"):
        rebuilder = _Rebuilder(configured, wheel, record, folder, anyway)
        try:
            report = run_plan(rebuilder.plan(host, sample))
        except MissingInputsError as error:
            report = Report(error=error)
        return rebuilder.compare(host, report)


@dataclass(frozen=True)
class _Rebuilder:
    """Plans the one job that makes a wheel again, and judges its result."""

    configured: Configured
    wheel: Path
    record: BuildRecord
    folder: Path
    """This folder holds the clone and the new wheels."""
    anyway: bool

    @property
    def _output(self) -> Path:
        """Return the folder for the new wheels. In the user's output folder they could replace the given one."""
        return self.folder / "out"

    @property
    def _publishes(self) -> bool:
        return "output_dir" in flagged(self.configured)

    def plan(self, host: Host, sample: str | None) -> Plan:
        """Gather the recorded inputs, and return the plan. Raise MissingInputsError if some cannot be had."""
        users, record = self.configured.settings, self.record
        self._refuse_uncommitted_changes()
        choice = self._choose_recipe()
        recipe = choice.recipe
        settings = recorded_settings(record, recipe, users, host)
        if "import_check" not in self.configured.origins and not self._publishes:
            settings = settings.model_copy(update={"import_check": False, "require": ()})
        settings = settings.model_copy(update={"split": wheels.is_split(self.wheel)})
        check_flags(self.configured, record, settings, host)

        own_downloads = [download.given_by for download in recipe.download if download.given_by]
        host = without_unrecorded_variables(host, own_downloads, record)
        settings, host, local = self._choose_machine(settings, host, choice, sample)
        earlier = self._gather_dependencies(recipe)
        flag = flag_of(recipe.tree_setting) if recipe.tree_setting else "`source` in its recipe"
        tree = check_out_source(host, record, local, self.folder, flag)
        picks = fetch_picks(host, record, tree, local, (*users.cherry_pick, *choice.users.cherry_picks))
        patch_recipe, folders = self.folder / "recipe.toml", (*choice.users.patch_dirs, *users.patch_dir)
        skipped = write_patch_recipe(patch_recipe, record, recipe, tree, folders, picks)
        changes = {"recipe": (*choice.files, patch_recipe), "skip_patch": skipped, "output_dir": self._output}
        settings = settings.model_copy(update=changes)
        if settings.install_rocm:
            install_rocm(settings, host)

        plan = make_plan(settings, host, publish=True)
        plan = replace(
            plan,
            goal=replace(plan.goal, replace=True, rebuild=Rebuild(record, self.anyway)),
            configs=tuple(replace(config, earlier=earlier) for config in plan.configs),
        )
        passed = plan.preview()[0].call.environment.passed
        plan = replace(plan, host=without_unrecorded_variables(host, passed, record))
        missing = missing_inputs(record, planned_record(plan.preview()[0], plan.host))
        if missing and not self.anyway:
            raise refusal(missing)
        return plan

    def _refuse_uncommitted_changes(self) -> None:
        files = self.record.source.uncommitted_files
        if files and not self.anyway:
            message = f"uncommitted changes: the wheel was built with changes to {', '.join(files)}, which no commit has."
            fix = "Commit a change before you build a wheel that must be rebuilt."
            raise refusal([MissingInput("tree", "uncommitted files", message, fix)])

    def _choose_recipe(self) -> RecipeChoice:
        choice = choose_recipe(self.record, self.configured.settings.recipe)
        if choice is None:
            message = f"recipe: {self.record.project} is no built-in project, and the record does not hold its recipe."
            fix = "Give --recipe the recipe that the wheel was built with."
            raise refusal([MissingInput("recipe", "", message, fix)], fatal=True)
        return choice

    def _choose_machine(
        self, settings: Settings, host: Host, choice: RecipeChoice, sample: str | None
    ) -> tuple[Settings, Host, Path | None]:
        """Return the settings and the host with the recorded kind of SDK, and the user's tree if they name one.

        A wheel that was built on the sample's SDK implies --sample.
        """
        users, recipe = self.configured.settings, choice.recipe
        local: Path | None = getattr(users, recipe.tree_setting) if recipe.tree_setting else None
        if sample is None and self.record.sdk.endswith(_SAMPLE_SDK_LABEL) and not users.sdk_site:
            sample = (
                str(local)
                if local and recipe.main and recipe.tree_setting in flagged(self.configured)
                else ""
            )
        if sample is None:
            root = users.root_checkout_dir
            in_root = root / recipe.folder if root and recipe.folder else None
            local = local or choice.users.source or (in_root if in_root and in_root.is_dir() else None)
            return settings, with_winsysroot(host, settings.winsysroot), local

        if recipe.switch_setting:
            settings = settings.model_copy(update={recipe.switch_setting: True})
        origins = {name: origin for name, origin in self.configured.origins.items() if name == "import_check"}
        configured = Configured(settings, origins)
        settings, host = use_sample(configured, host, Path(sample).resolve() if sample else None)
        local = getattr(settings, recipe.tree_setting) if recipe.tree_setting else choice.users.source
        no_trees = {each.tree_setting: None for each in load_recipes().values() if each.tree_setting}
        return settings.model_copy(update=no_trees), host, local

    def _gather_dependencies(self, recipe: Recipe) -> dict[str, BuiltWheel]:
        """Empty the output folder, and put into it the wheels that the project is compiled against.

        A project that is only pinned, as triton is by torch, needs no wheel.
        """
        users = self.configured.settings
        folders = [users.output_dir, *([Path(users.find_links)] if users.find_links else [])]
        found = {}
        for dependency in self.record.dependencies:
            is_needed = dependency.project in recipe.needs
            found[dependency] = wheels.find_dependency(dependency, self.wheel, folders) if is_needed else []
            if is_needed and not found[dependency]:
                commit = f" of commit {dependency.commit[:12]}" if dependency.commit else ""
                message = f"dependency {dependency.project}: no wheel of version {dependency.version}{commit} was found."
                fix = "Put that wheel beside the given one, or name its folder with --find-links."
                raise refusal([MissingInput("dependency", dependency.project, message, fix)], fatal=True)
        if self._output in self.wheel.parents:
            raise UsageError(
                f"{self.wheel} is an earlier rebuild's result, which this one would replace.",
                "Copy it to another folder, or choose another --work-dir.",
            )
        remove(self._output)
        self._output.mkdir()
        for wheel in (wheel for each in found.values() for wheel in each):
            link_or_copy(wheel, self._output / wheel.name)
        return {each.project: BuiltWheel(each.version, tuple(found[each])) for each in found}

    def compare(self, host: Host, report: Report) -> RebuildReport:
        """Return the build's report with the comparison. A wheel that the checks refuse is compared too."""
        comparison = Comparison(self.wheel, self.record)
        built = [Path(each.path) for each in report.wheels or ()]
        was_refused_before_the_split = len(built) == 1 and not report.ok and wheels.is_split(self.wheel)
        if isinstance(report.error, MissingInputsError):
            comparison = replace(comparison, missing=report.error.missing)
        elif built and not report.error and not was_refused_before_the_split:
            if not report.ok:
                host.progress.warn(
                    "The checks refuse the new wheel. The given one may have needed --allow too."
                )
            elif self._publishes:
                built = self._publish(host, built)
                reports = zip(report.wheels or (), built, strict=True)
                report = replace(
                    report, wheels=tuple(replace(each, path=str(path)) for each, path in reports)
                )
            new_wheel = wheels.counterpart(self.wheel, self.record, built, self._output)
            new_record = read_build_record(new_wheel)
            assert new_record
            comparison = replace(
                comparison,
                identical=sha256(self.wheel) == sha256(new_wheel),
                new_wheel=new_wheel,
                files=wheels.differing_files(self.wheel, new_wheel),
                changes=record_changes(self.record, new_record),
            )
        return RebuildReport(**{**vars(report), "details": {**report.details, "rebuild": comparison}})

    def _publish(self, host: Host, built: Sequence[Path]) -> list[Path]:
        """Copy the new wheels into --output-dir, and return their paths. The given wheel is never overwritten."""
        users = self.configured.settings
        occupants = [wheel for wheel in wheels_in(users.output_dir) if set_key(wheel) == set_key(built[0])]
        if occupants and (not users.replace or any(map(self.wheel.samefile, occupants))):
            host.progress.warn(f"{users.output_dir} already has {occupants[0].name}, so it is left as it is.")
            return list(built)
        verified = []
        for wheel in built:
            report = read_report(wheel)
            assert report and report.sha256
            symbol_files = sorted(symbols_folder(wheel).glob("*.pdb"))
            verified.append(Verified(wheel, report.sha256, report.document, symbol_files))
        return publish_wheels(host, verified, users.output_dir, "build", replace=users.replace)
