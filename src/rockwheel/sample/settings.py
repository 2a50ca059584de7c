"""Turns `--sample` into ordinary settings, so that no later code knows that it is building the sample."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from rockwheel import data
from rockwheel.config.extensions import TORCH, read_extensions
from rockwheel.config.merge import Configured, flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.sample.stubs import find_stubs
from rockwheel.system.files import replacing
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.snapshot import content_fingerprint
from rockwheel.system.state import private_folder
from rockwheel.toolchain import libuv
from rockwheel.toolchain.gpus import parse_arch
from rockwheel.toolchain.llvm import find_llvm
from rockwheel.toolchain.wine import find_launcher

# With these variables, every copy of the sample has the same commit, and so builds the same bytes.
_GIT_VARIABLES = {
    "GIT_AUTHOR_NAME": "rockwheel",
    "GIT_AUTHOR_EMAIL": "sample@invalid",
    "GIT_AUTHOR_DATE": "2026-01-01T00:00:00Z",
    "GIT_COMMITTER_NAME": "rockwheel",
    "GIT_COMMITTER_EMAIL": "sample@invalid",
    "GIT_COMMITTER_DATE": "2026-01-01T00:00:00Z",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}


def write_sample(host: Host, folder: Path) -> None:
    """Write an editable copy of the sample. It is a git checkout if git is installed."""
    if not folder.exists():
        with replacing(folder) as scratch:
            _copy_and_commit(host, scratch)
    elif folder.is_dir() and not any(folder.iterdir()):
        _copy_and_commit(host, folder)  # It may be the current folder, which must not be replaced.
    else:
        raise UsageError(f"{folder} exists and is not an empty folder.", "Name a new folder.")


def _copy_and_commit(host: Host, folder: Path) -> None:
    """Copy the sample into the folder, without its stubs, and make it a repository if git is installed."""
    ignore = shutil.ignore_patterns("__pycache__", "stubs")
    shutil.copytree(
        data.bundled("sample"), folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    git = Git(host.runner, folder)
    if git.installed:
        git.run("init", "--quiet", "--initial-branch=main", **_GIT_VARIABLES)
        git.run("add", "--all", **_GIT_VARIABLES)
        git.run("commit", "--quiet", "--message=Add the sample", **_GIT_VARIABLES)


def use_sample(configured: Configured, host: Host, folder: Path | None) -> tuple[Settings, Host]:
    """Return the settings and the host that build the sample in `folder`, or else rockwheel's own copy."""
    settings, recipes = configured.settings, list(load_recipes().values())
    _check_flags(configured, host, recipes)
    with_torch = _needs_the_samples_torch(settings, host, recipes)
    folder = folder or _shared_copy(host, settings.work_dir)
    stubs = find_stubs(host)

    changes: dict[str, object] = {"sdk_site": stubs.site, "root_checkout_dir": None}
    changes |= _tree_settings(settings, recipes, folder, with_torch)
    if settings.version_suffix:
        changes["version_suffix"] = _marked_as_sample(settings.version_suffix)
    if not host.variable(libuv.VARIABLE):
        changes["env"] = {libuv.VARIABLE: stubs.libuv.as_posix(), **settings.env}
    # Nobody ships the sample's wheel, so a first trial may go without Wine. Its report names the skipped check.
    if "import_check" not in configured.origins and find_launcher(host) is None:
        changes["import_check"] = False

    variables = stubs.developer_prompt
    for recipe in recipes:
        if recipe.tree_setting and changes[recipe.tree_setting]:
            # The only download of any built-in project is an LLVM, which the sample need not fetch twice.
            for download in recipe.download:
                if download.given_by:
                    variables[download.given_by] = str(find_llvm(host).bin.parent)
    return settings.model_copy(update=changes), host.with_variables(variables)


def _check_flags(configured: Configured, host: Host, recipes: Sequence[Recipe]) -> None:
    """Refuse the flags that name other trees or another SDK. A settings file may name them for real builds."""
    flagged = {name for name, origin in configured.origins.items() if origin == flag_of(name)}
    tree_settings = [recipe.tree_setting for recipe in recipes if recipe.tree_setting]
    for name in ("root_checkout_dir", "sdk_site", *tree_settings):
        if name in flagged:
            raise UsageError(
                f"--sample and {flag_of(name)} exclude each other: the sample brings its own trees and SDK.",
                "Give one of them. `--sample DIR` builds a copy of the sample, and flags such as "
                "--build-pytorch-vision add its other projects.",
            )
    if configured.settings.install_rocm:
        raise UsageError("The sample has its own stub SDK.", "Drop --install-rocm.")
    if "rocm_sdk_version" in flagged:
        host.progress.warn("The sample has its own stub SDK, so --rocm-sdk-version is ignored.")
    for text in configured.settings.arch:
        parse_arch(host, text)  # A typing error should not cost the download of LLVM.


def _needs_the_samples_torch(settings: Settings, host: Host, recipes: Sequence[Recipe]) -> bool:
    """Return whether to build the sample's torch. Beside --project, that is done only for a project that needs one."""
    if settings.torch:
        return False
    if not settings.project:
        return True
    companions = [
        recipe for recipe in recipes if recipe.switch_setting and getattr(settings, recipe.switch_setting)
    ]
    extensions = [extension.recipe for extension in read_extensions(settings, host)]
    return any(TORCH in recipe.needs for recipe in (*companions, *extensions))


def _shared_copy(host: Host, work_dir: Path) -> Path:
    """Return the copy of the sample in the work folder, and write it if it is not there."""
    samples = private_folder(work_dir / "samples")
    folder = samples / content_fingerprint(data.bundled("sample"))[:8]
    with host.lock(samples / "lock", "the sample"):
        if not folder.exists():
            write_sample(host, folder)
    return folder


def _tree_settings(
    settings: Settings, recipes: Sequence[Recipe], folder: Path, with_torch: bool
) -> dict[str, Path | None]:
    """Point each built-in project at the sample's tree for it. A companion gets one only if it was asked for."""
    trees: dict[str, Path | None] = {}
    for recipe in recipes:
        if not recipe.tree_setting:
            continue
        if recipe.main:
            trees[recipe.tree_setting] = folder if with_torch else None
        elif recipe.switch_setting and recipe.folder and getattr(settings, recipe.switch_setting):
            trees[recipe.tree_setting] = folder / "companions" / recipe.folder
        else:
            trees[recipe.tree_setting] = None
    return trees


def _marked_as_sample(version_suffix: str) -> str:
    """Return the suffix with `sample` at the end of its local label, so that no wheel passes for a real one."""
    if version_suffix.endswith(".sample"):
        return version_suffix
    separator = "." if "+" in version_suffix else "+"
    return f"{version_suffix}{separator}sample"
