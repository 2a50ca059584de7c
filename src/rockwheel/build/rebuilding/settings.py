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
_OF_THE_MACHINE = (
    *("work_dir", "jobs", "clean", "use_ccache", "use_sccache", "keep_going", "verbose", "replace"),
    *("install_rocm", "index_url", "find_links", "pip_cache_dir", "rocm_extras", "sdk_site", "winsysroot"),
    *("allow", "import_check", "require"),
)
# These say where to look, or where the result goes. So does each project's tree.
_PLACES = (
    "root_checkout_dir",
    "recipe",
    "patch_dir",
    "cherry_pick",
    "dll",
    "aotriton",
    "aotriton_sha256",
    "output_dir",
)
_GOALS = ("until", "cmake_target", "install", "shard")


def check_flags(configured: Configured, record: BuildRecord, recorded: Settings, host: Host) -> None:
    """Warn of each flag that the record overrules. `recorded` holds the settings that the rebuild will use."""
    settings = configured.settings
    for name in flagged(configured):
        if name in (*_OF_THE_MACHINE, *_PLACES) or name.endswith("_dir"):
            continue
        if name == "env":
            overruled = [
                f"The variable {key}" for key, value in settings.env.items() if recorded.env.get(key) != value
            ]
        elif name == "arch":
            overruled = [] if settings.arch == (",".join(record.settings.targets),) else ["--arch"]
        else:
            overruled = [] if getattr(settings, name) == getattr(recorded, name) else [flag_of(name)]
        for flag in overruled:
            host.progress.warn(f"{flag} is ignored, since the wheel's record decides that.")


def refuse_other_goals(configured: Configured) -> None:
    """Refuse the flags with which a build makes no wheel to compare."""
    for name in flagged(configured):
        if name in _GOALS:
            raise UsageError(
                f"A rebuild makes the whole wheel, so it takes no {flag_of(name)}.", "Drop that flag."
            )


def flagged(configured: Configured) -> list[str]:
    """Return the settings that the command line gave."""
    return [name for name, origin in configured.origins.items() if origin == flag_of(name)]


def recorded_settings(record: BuildRecord, recipe: Recipe | None, users: Settings, host: Host) -> Settings:
    """Return the settings that the record asks for, on the user's machine. They name no tree and no patch yet."""
    recorded = record.settings
    values = {name: getattr(users, name) for name in _OF_THE_MACHINE}
    # A project without ROCm has no targets, and builds alike for any.
    targets = recorded.targets or (next(iter(data.target_table().targets)),)
    values |= {
        "pytorch_rocm_arch": ",".join(targets),
        "python": (_choose_python(record, users.python, host),),
        "source_date_epoch": recorded.source_date_epoch,
        "version_suffix": recorded.version_suffix,
        "version_label": recorded.version_label,
        "release_type": "dev" if recorded.commit_in_version else "nightly",
        "pytorch_build_number": recorded.build_number,
        "enable_pytorch_flash_attention": recorded.flash_attention,
        "debug": recorded.debug,
        "rocm_sdk_version": f"=={record.sdk}" if record.sdk else users.rocm_sdk_version,
        "allow": (*users.allow, *_recorded_allowances(record)),
        "env": _variables(record, recipe, users),
        "dll": _matching_dlls(record, users),
    }
    if recorded.aotriton and users.aotriton:
        values |= {"aotriton": users.aotriton, "aotriton_sha256": users.aotriton_sha256}
    elif is_fetchable(recorded.aotriton) and (recorded.aotriton or "").startswith(("http://", "https://")):
        values |= {"aotriton": recorded.aotriton, "aotriton_sha256": recorded.aotriton_sha256}
    return Settings().model_copy(update=values)


def _choose_python(record: BuildRecord, users_pythons: Iterable[str], host: Host) -> str:
    """Return the value of --python that comes nearest to the recorded Python. A cross host fetches that release."""
    series = record.settings.python.removesuffix("t")
    release = (record.tools or {}).get("python", series)
    paths = [text for text in users_pythons if python_version(text) is None]
    for wanted in (*paths, series):
        with suppress(HostError, UsageError):
            if find_python(host, wanted).full_version == release:
                return wanted
    if not host.windows and re.fullmatch(rf"{re.escape(series)}\.\d+", release):
        try:
            return str(fetch_python(host, release))
        except HostError as error:
            host.progress.warn(error.message)
    return series


def _recorded_allowances(record: BuildRecord) -> list[Allow]:
    """Return the allowances without which the build would stop early. A record can waive no check of the wheel."""
    allowed = (text.partition(":") for text in record.allowed)
    return [
        Allow(code=code, subject=subject, reason="the recorded build allowed it")
        for code, _, subject in allowed
        if code in JUDGED_BEFORE_THE_COMPILE
    ]


def _variables(record: BuildRecord, recipe: Recipe | None, users: Settings) -> dict[str, str]:
    """Return the recorded variables, with the user's own value for each one that is masked.

    A value that rockwheel would not have recorded, such as a path, is not believed.
    """
    believed = public_variables(record.variables)
    variables = {}
    for name, value in record.variables.items():
        is_label = recipe and name == recipe.version_suffix_variable and re.fullmatch(r"[\w.+-]+", value)
        if is_label or (re.fullmatch(r"\w+", name) and believed.get(name) == value != MASK):
            variables[name] = value
        elif name in users.env:
            variables[name] = users.env[name]
    return variables


def _matching_dlls(record: BuildRecord, users: Settings) -> dict[str, Path]:
    """Return those files of --dll that the recorded build staged."""
    recorded = {(Path(dll.path).name.lower(), dll.sha256) for dll in record.staged_dlls or ()}
    dlls = users.dll.items()
    return {name: file for name, file in dlls if file.is_file() and (name.lower(), sha256(file)) in recorded}


def without_unrecorded_variables(host: Host, names: Collection[str], record: BuildRecord) -> Host:
    """Return the host without these variables of the caller, except those that supply a masked value."""
    masked = {name.upper() for name, value in record.variables.items() if value == MASK}
    unwanted = set(map(str.upper, names)) - masked
    environment = {name: value for name, value in host.environment.items() if name.upper() not in unwanted}
    return replace(host, runner=replace(host.runner, environment=environment))
