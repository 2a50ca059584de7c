"""Turns a build record into the settings of a build.

The record decides everything that goes into the wheel. The user's settings only describe the machine, and say
where to look for what the record names and does not hold.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rockwheel import data
from rockwheel.build.recording.public import is_fetchable, public_variables
from rockwheel.build.work_folder.reuse import JUDGED_BEFORE_THE_COMPILE
from rockwheel.config.merge import Configured, flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.settings import Allow, Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.known_safe import MASK
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.system.files import sha256
from rockwheel.system.host import Host
from rockwheel.toolchain.python import fetch_python, find_python, python_version

# These settings cannot change a wheel.
_MACHINE_SETTINGS = (
    "work_dir",
    "jobs",
    "clean",
    "use_ccache",
    "use_sccache",
    "keep_going",
    "verbose",
    "replace",
    "install_rocm",
    "index_url",
    "find_links",
    "pip_cache_dir",
    "rocm_extras",
    "sdk_site",
    "winsysroot",
    "allow",
    "import_check",
    "require",
)
# These say where to look for an input. So does each setting whose name ends in `_dir`.
_PLACE_SETTINGS = ("project", "torch", "recipe", "cherry_pick", "dll", "aotriton", "aotriton_sha256")
_OTHER_GOALS = ("until", "cmake_target", "install", "shard")


def refuse_other_goals(configured: Configured) -> None:
    """Refuse the flags with which a build makes no wheel to compare."""
    for name in configured.flagged:
        if name in _OTHER_GOALS:
            raise UsageError(
                f"A rebuild makes the whole wheel, so it takes no {flag_of(name)}.", "Drop that flag."
            )


def warn_of_overruled_flags(configured: Configured, settings: Settings, host: Host) -> None:
    """Warn of each flag that the record overrules. The rebuild will use `settings`."""
    user_settings = configured.settings
    overruled = []
    for name in configured.flagged:
        if name in (*_MACHINE_SETTINGS, *_PLACE_SETTINGS) or name.endswith("_dir"):
            continue
        if name == "env":
            differing = [key for key, value in user_settings.env.items() if settings.env.get(key) != value]
            overruled += [f"The variable {key}" for key in differing]
        elif name == "arch":
            if user_settings.arch != (settings.pytorch_rocm_arch,):
                overruled.append(flag_of(name))
        elif getattr(user_settings, name) != getattr(settings, name):
            overruled.append(flag_of(name))
    for subject in overruled:
        host.progress.warn(f"{subject} is ignored, since the wheel's record decides that.")


def recorded_settings(
    record: BuildRecord, recipe: Recipe | None, user_settings: Settings, host: Host
) -> Settings:
    """Return the settings that the record asks for, on the user's machine. They name no tree and no patch yet."""
    recorded = record.settings
    values = {name: getattr(user_settings, name) for name in _MACHINE_SETTINGS}
    # A project without ROCm has no targets, and builds alike for any.
    targets = recorded.targets or (max(data.target_table().targets),)
    values |= {
        "pytorch_rocm_arch": ",".join(targets),
        "python": (_choose_python(record, user_settings.python, host),),
        "source_date_epoch": recorded.source_date_epoch,
        "version_suffix": recorded.version_suffix,
        "version_label": recorded.version_label,
        "release_type": "dev" if recorded.commit_in_version else "nightly",
        "pytorch_build_number": recorded.build_number,
        "enable_pytorch_flash_attention": recorded.flash_attention,
        "debug": recorded.debug,
        "rocm_sdk_version": f"=={record.sdk}" if record.sdk else user_settings.rocm_sdk_version,
        "allow": (*user_settings.allow, *_recorded_allowances(record)),
        "env": _variables(record, recipe, user_settings),
        "dll": _matching_dlls(record, user_settings),
    }
    if recorded.aotriton and user_settings.aotriton:
        values |= {"aotriton": user_settings.aotriton, "aotriton_sha256": user_settings.aotriton_sha256}
    elif recorded.aotriton and re.match("https?://", recorded.aotriton) and is_fetchable(recorded.aotriton):
        values |= {"aotriton": recorded.aotriton, "aotriton_sha256": recorded.aotriton_sha256}
    return Settings().model_copy(update=values)


def _choose_python(record: BuildRecord, user_pythons: Iterable[str], host: Host) -> str:
    """Return the value of --python that comes nearest to the recorded Python. A cross host fetches that release."""
    series = record.settings.python.removesuffix("t")
    release = (record.tools or {}).get("python", series)
    paths = [text for text in user_pythons if python_version(text) is None]
    for candidate in (*paths, series):
        with suppress(HostError, UsageError):
            if find_python(host, candidate).full_version == release:
                return candidate
    if not host.windows and re.fullmatch(rf"{re.escape(series)}\.\d+", release):
        try:
            return str(fetch_python(host, release))
        except HostError as error:
            host.progress.warn(error.message)
    return series


def _recorded_allowances(record: BuildRecord) -> list[Allow]:
    """Return the allowances without which the build would stop early. A record can waive no check of the wheel."""
    allowances = []
    for text in record.allowed:
        code, _, subject = text.partition(":")
        if code in JUDGED_BEFORE_THE_COMPILE:
            allowances.append(Allow(code=code, subject=subject, reason="the recorded build allowed it"))
    return allowances


def _variables(record: BuildRecord, recipe: Recipe | None, user_settings: Settings) -> dict[str, str]:
    """Return the recorded variables, with the user's own value for each one that is masked.

    A value that rockwheel would not have recorded, such as a path, counts as masked.
    """
    safe_values = public_variables(record.variables, recipe.version_suffix_variable if recipe else None)
    variables = {}
    for name, value in record.variables.items():
        if value != MASK and safe_values.get(name) == value and re.fullmatch(r"\w+", name):
            variables[name] = value
        elif name in user_settings.env:
            variables[name] = user_settings.env[name]
    return variables


def _matching_dlls(record: BuildRecord, user_settings: Settings) -> dict[str, Path]:
    """Return those files of --dll that the recorded build staged."""
    recorded_hashes = {Path(dll.path).name.lower(): dll.sha256 for dll in record.staged_dlls or ()}
    return {
        name: file
        for name, file in user_settings.dll.items()
        if file.is_file() and sha256(file) == recorded_hashes.get(name.lower())
    }


def without_unrecorded_variables(host: Host, names: Collection[str], record: BuildRecord) -> Host:
    """Return the host without these variables of the caller, except those that supply a masked value."""
    masked = {name.upper() for name, value in record.variables.items() if value == MASK}
    unwanted = set(map(str.upper, names)) - masked
    environment = {name: value for name, value in host.environment.items() if name.upper() not in unwanted}
    return replace(host, runner=replace(host.runner, environment=environment))
