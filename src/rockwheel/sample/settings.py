"""Turns `--sample` into ordinary settings. Nothing after this knows that it is building the sample."""

import os
import shutil
from pathlib import Path

from rockwheel import data
from rockwheel.config.merge import Configured, flag_of
from rockwheel.config.projects import BUILT_IN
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

# Fixed, so that every copy has the same commit and builds the same bytes.
_PERSON = {"NAME": "rockwheel", "EMAIL": "sample@invalid", "DATE": "2026-01-01T00:00:00Z"}
_COMMIT = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in _PERSON.items()}


def write_sample(host: Host, folder: Path) -> None:
    """An editable git checkout; plain files where there is no git."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder.", "Name a new folder.")
    if folder.exists():  # it may be the current folder, which must stay the same one
        _fill(host, folder)
    else:
        with replacing(folder) as scratch:
            _fill(host, scratch)


def _fill(host: Host, folder: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__", "stubs")
    shutil.copytree(
        data.bundled("sample"), folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    git = Git(host.runner, folder)
    if git.installed:
        plain = {**_COMMIT, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git.run("init", "--quiet", "--initial-branch=main", **plain)
        git.run("add", "--all", **plain)
        git.run("commit", "--quiet", "--message=Add the sample", **plain)


def use_sample(configured: Configured, host: Host, folder: Path | None) -> tuple[Settings, Host]:
    settings = configured.settings
    # A settings file may name real trees, and still serve for a trial.
    for name in ("root_checkout_dir", "sdk_site", *(project.option for project in BUILT_IN)):
        if configured.origins.get(name) == flag_of(name):
            raise UsageError(
                f"--sample and {flag_of(name)} exclude each other: the sample brings its own trees and SDK.",
                "Give one of them. `--sample DIR` builds a copy of the sample, and flags such as "
                "--build-pytorch-vision add its other projects.",
            )
    if settings.install_rocm:
        raise UsageError("The sample has its own stub SDK.", "Drop --install-rocm.")
    if configured.origins.get("rocm_sdk_version") == flag_of("rocm_sdk_version"):
        host.progress.warn("The sample has its own stub SDK, so --rocm-sdk-version is ignored.")
    for text in settings.arch:
        parse_arch(host, text)  # a typing error should not cost a download
    if folder is None:
        kept = private_folder(settings.work_dir / "samples")
        folder = kept / content_fingerprint(data.bundled("sample"))[:8]
        with host.lock(kept / "lock", "the sample"):
            if not folder.exists():
                write_sample(host, folder)

    stubs, recipes = find_stubs(host), load_recipes()
    changes: dict[str, object] = {"sdk_site": stubs.site, "root_checkout_dir": None, "pytorch_dir": folder}
    for project in BUILT_IN:
        if project.switch:
            wanted = getattr(settings, project.switch)
            changes[project.option] = (
                folder / "companions" / str(recipes[project.name].folder) if wanted else None
            )
    if settings.version_suffix and not settings.version_suffix.endswith(".sample"):
        changes["version_suffix"] = (
            f"{settings.version_suffix}{'.' if '+' in settings.version_suffix else '+'}sample"
        )
    if not host.variable(libuv.VARIABLE):
        changes["env"] = {libuv.VARIABLE: stubs.libuv.as_posix(), **settings.env}
    variables = stubs.developer_prompt
    if settings.build_triton:
        variables["LLVM_SYSPATH"] = str(find_llvm(host).bin.parent)
    return settings.model_copy(update=changes), host.with_variables(variables)
