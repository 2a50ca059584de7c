"""Gathers the inputs that a build record names, and plans the one job that makes its wheel again."""

from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel.build.planning.configs import BuiltWheel
from rockwheel.build.planning.job import Rebuild
from rockwheel.build.planning.plan import Plan, make_plan
from rockwheel.build.rebuilding.recipes import choose_recipe, recipe_with_tree_flag, write_recipe
from rockwheel.build.rebuilding.settings import (
    recorded_settings,
    warn_of_overruled_flags,
    without_unrecorded_variables,
)
from rockwheel.build.rebuilding.tree import check_out_source, fetch_picks, find_local_tree
from rockwheel.build.rebuilding.wheels import find_dependency, is_split
from rockwheel.build.recording.describe import planned_record
from rockwheel.build.recording.missing import MissingInput, missing_inputs, refusal
from rockwheel.config.extensions import TORCH
from rockwheel.config.merge import Configured
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.build_record import BuildRecord, Dependency
from rockwheel.sample.settings import use_sample
from rockwheel.system.files import link_or_copy, remove
from rockwheel.system.host import Host
from rockwheel.toolchain.install_rocm import install_rocm
from rockwheel.toolchain.sysroot import with_winsysroot

_SAMPLE_SDK_LABEL = "+sample"


@dataclass(frozen=True)
class RebuildPlanner:
    """Plans the rebuild of one wheel."""

    configured: Configured
    """These are the user's own settings."""
    original: Path
    record: BuildRecord
    folder: Path
    """This folder holds the clone and the new wheels."""
    anyway: bool

    @property
    def output(self) -> Path:
        """Return the folder for the new wheels. In the user's output folder they could replace the original."""
        return self.folder / "out"

    def plan(self, host: Host, sample: str | None) -> Plan:
        """Return the plan, or raise MissingInputsError if a recorded input cannot be had."""
        user_settings, record = self.configured.settings, self.record
        self._refuse_uncommitted_changes()
        named_recipe = recipe_with_tree_flag(record, user_settings)
        settings = self._recorded_settings(host, named_recipe)
        if named_recipe:
            download_variables = [download.given_by or "" for download in named_recipe.download]
            host = without_unrecorded_variables(host, download_variables, record)

        local_tree = find_local_tree(host, record, named_recipe, user_settings)
        sample = self._implied_sample(named_recipe) if sample is None else sample
        if sample is None:
            host = with_winsysroot(host, settings.winsysroot)
        else:
            settings, host, sample_tree = self._use_sample(settings, host, named_recipe, sample)
            local_tree = sample_tree or local_tree
        tree = check_out_source(host, record, named_recipe, local_tree, self.folder)

        choice = choose_recipe(host, record, tree, user_settings)
        user_picks = (*user_settings.cherry_pick, *choice.user_recipe.cherry_picks)
        picks = fetch_picks(host, record, tree, local_tree, user_picks)
        patch_folders = (*choice.user_recipe.patch_dirs, *user_settings.patch_dir)
        recipe_file = self.folder / "recipe.toml"
        skipped_patches = write_recipe(recipe_file, record, choice.recipe, tree, patch_folders, picks)
        dependencies = self._gather_dependencies(choice.recipe)
        needs_given_torch = any(needed.project not in dependencies for needed in record.dependencies)
        changes = {
            "project": (tree,) if record.extension else (),
            "torch": user_settings.torch if needs_given_torch else None,
            "recipe": (*choice.files, recipe_file),
            "skip_patch": skipped_patches,
        }
        return self._make_plan(settings.model_copy(update=changes), host, dependencies)

    def _refuse_uncommitted_changes(self) -> None:
        files = ", ".join(self.record.source.uncommitted_files)
        if files and not self.anyway:
            message = (
                f"uncommitted changes: the wheel was built with changes to {files}, which no commit has."
            )
            fix = "Commit a change before you build a wheel that must be rebuilt."
            raise refusal([MissingInput("tree", "uncommitted files", message, fix)])

    def _recorded_settings(self, host: Host, recipe: Recipe | None) -> Settings:
        """Return the record's settings, with this rebuild's own folder and checks."""
        changes: dict[str, object] = {"output_dir": self.output, "split": is_split(self.original)}
        is_published = "output_dir" in self.configured.flagged
        if not is_published and "import_check" not in self.configured.origins:
            changes |= {"import_check": False, "require": ()}  # An import cannot change the verdict.
        settings = recorded_settings(self.record, recipe, self.configured.settings, host)
        settings = settings.model_copy(update=changes)
        warn_of_overruled_flags(self.configured, settings, host)
        return settings

    def _implied_sample(self, recipe: Recipe | None) -> str | None:
        """Return the value of --sample that a wheel built on the sample's SDK implies, or None for any other."""
        user_settings = self.configured.settings
        if user_settings.sdk_site or not self.record.sdk.endswith(_SAMPLE_SDK_LABEL):
            return None
        if recipe and recipe.main and recipe.tree_setting in self.configured.flagged:
            return str(getattr(user_settings, recipe.tree_setting or ""))
        return ""

    def _use_sample(
        self, settings: Settings, host: Host, recipe: Recipe | None, sample: str
    ) -> tuple[Settings, Host, Path | None]:
        """Return the settings and the host with the sample's SDK, and the sample's tree for the project, if any."""
        if recipe and recipe.switch_setting:
            settings = settings.model_copy(update={recipe.switch_setting: True})
        origins = {name: origin for name, origin in self.configured.origins.items() if name == "import_check"}
        sample_folder = Path(sample).resolve() if sample else None
        settings, host = use_sample(Configured(settings, origins), host, sample_folder)
        sample_tree = getattr(settings, recipe.tree_setting) if recipe and recipe.tree_setting else None
        tree_settings = [
            built_in.tree_setting for built_in in load_recipes().values() if built_in.tree_setting
        ]
        return settings.model_copy(update=dict.fromkeys(tree_settings)), host, sample_tree

    def _gather_dependencies(self, recipe: Recipe) -> dict[str, BuiltWheel]:
        """Empty the output folder, and put into it the wheels that the project is compiled against.

        A project that is only pinned, as triton is by torch, needs no wheel. A torch that is not found is left
        to --torch.
        """
        user_settings = self.configured.settings
        if self.output in self.original.parents:
            raise UsageError(
                f"{self.original} is an earlier rebuild's result, which this one would replace.",
                "Copy it to another folder, or choose another --work-dir.",
            )
        remove(self.output)
        self.output.mkdir()
        folders = [user_settings.output_dir]
        if user_settings.find_links:
            folders.append(Path(user_settings.find_links))

        dependencies = {}
        for dependency in self.record.dependencies:
            wheels = []
            if self.record.extension or dependency.project in recipe.needs:
                wheels = find_dependency(dependency, self.original, folders)
                if not wheels and dependency.project == TORCH and user_settings.torch:
                    continue
                if not wheels:
                    raise refusal([_missing_dependency(dependency)], fatal=True)
            for wheel in wheels:
                link_or_copy(wheel, self.output / wheel.name)
            dependencies[dependency.project] = BuiltWheel(dependency.version, tuple(wheels))
        return dependencies

    def _make_plan(self, settings: Settings, host: Host, dependencies: dict[str, BuiltWheel]) -> Plan:
        """Plan the job without the caller's variables, and refuse it if its record is not the original's."""
        if settings.install_rocm:
            install_rocm(settings, host)
        plan = make_plan(settings, host, publish=True)
        (config,) = plan.configs
        # The user's output folder may lie inside the tree, and must still not count as a source.
        user_output = {"output_dir": self.configured.settings.output_dir}
        plan = replace(
            plan,
            settings=settings.model_copy(update=user_output),
            goal=replace(plan.goal, replace=True, rebuild=Rebuild(self.record, self.anyway)),
            configs=(replace(config, earlier={**config.earlier, **dependencies}),),
        )
        passed_variables = plan.preview()[0].call.environment.passed
        plan = replace(plan, host=without_unrecorded_variables(host, passed_variables, self.record))
        missing = missing_inputs(self.record, planned_record(plan.preview()[0], plan.host))
        if missing and not self.anyway:
            raise refusal(missing)
        return plan


def _missing_dependency(dependency: Dependency) -> MissingInput:
    commit = f" and of commit {dependency.commit[:12]}" if dependency.commit else ""
    message = f"dependency {dependency.project}: no wheel of version {dependency.version}{commit} was found."
    fix = "Put that wheel beside the given one, or name its folder with --find-links."
    if dependency.project == TORCH:
        fix += " --torch also takes an environment or a version."
    return MissingInput("dependency", dependency.project, message, fix)
