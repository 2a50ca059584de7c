"""Holds every use that rockwheel makes of scikit-build-core's private parts.

There are four: its settings reader, its wheel writer, the layout of its staging folder, and the name of
one file. They are known to work below `FIRST_UNTESTED_VERSION`. pyproject.toml has the same bound, and a
test holds the two together. To raise the bound, raise both and run the tests.

The backend's driver loads this file in the build environment, so it must import nothing of rockwheel.
"""

import contextlib
import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

DISTRIBUTION = "scikit-build-core"
FIRST_TESTED_VERSION = (1, 2)
FIRST_UNTESTED_VERSION = (1, 3)
TESTED_REQUIREMENT = "{}>={}.{},<{}.{}".format(DISTRIBUTION, *FIRST_TESTED_VERSION, *FIRST_UNTESTED_VERSION)

BUILD_INFO_FILE = ".skbuild-info.json"
"""In this file of a CMake folder the backend notes its own location. It discards objects when that changes."""

# Overrides with these conditions depend on the build's interpreter or working folder, which are not ours.
_UNKNOWABLE_CONDITIONS = {
    "python-version",
    "implementation-name",
    "implementation-version",
    "abi-flags",
    "from-sdist",
}
_STAGED_PACKAGE_FILE = re.compile(r".*?/wheel/(platlib|purelib)(?=/|$)")
_STAGED_OTHER_FILE = re.compile(r".*/wheel/(data|scripts|headers|metadata)(?=/|$)")


class SettingsError(Exception):
    """scikit-build-core refuses a project's settings. The text is its own explanation."""


class ForceInclude(NamedTuple):
    """Holds one entry of `wheel.force-include`. The source is a file or a folder."""

    source: str
    destination: str


@dataclass(frozen=True)
class PackSettings:
    """Holds the settings that decide which files scikit-build-core packs."""

    install_dir: str
    force_include: tuple[ForceInclude, ...]
    packages: Mapping[str, str] | None
    """This maps a folder of the wheel to a folder of the project. It is None if the backend finds the package."""
    components: tuple[str, ...]


def resolve_settings(
    pyproject: dict[str, Any], source_dir: Path, config_settings: Mapping[str, str], env: Mapping[str, str]
) -> PackSettings:
    """Have the backend's own reader merge pyproject.toml, its overrides, the config settings and the variables."""
    from scikit_build_core.settings.skbuild_read_settings import SettingsReader

    # Without this, the reader would look for CMakeLists.txt under our working folder.
    env = {**env, "SKBUILD_CMAKE_SOURCE_DIR": str(source_dir)}
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            reader = SettingsReader(pyproject, config_settings, state="wheel", verify_conf=False, env=env)
    except (Exception, SystemExit) as error:  # It reports bad settings by printing, or by any exception.
        raise SettingsError(printed.getvalue().strip() or str(error)) from error
    settings = reader.settings

    # A wheel's force-include may name a path that exists only in the sdist.
    sdist_origins = {in_sdist: origin for origin, in_sdist in settings.sdist.force_include.items()}
    force_include = tuple(
        ForceInclude(sdist_origins.get(source, source), destination)
        for source, destination in (*settings.wheel.force_include.items(), *_possibly_forced(pyproject))
    )
    packages = settings.wheel.packages
    if isinstance(packages, list):
        packages = {Path(folder).name: folder for folder in packages}
    return PackSettings(
        settings.wheel.install_dir, force_include, packages, tuple(settings.install.components)
    )


def _possibly_forced(pyproject: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the force-includes of each override whose condition only the build itself can evaluate."""
    for override in pyproject.get("tool", {}).get("scikit-build", {}).get("overrides", ()):
        conditions = override.get("if", {})
        if _UNKNOWABLE_CONDITIONS & {*conditions, *conditions.get("any", ())}:
            yield from override.get("wheel", {}).get("force-include", {}).items()


def split_staged_path(path: str) -> tuple[str, str] | None:
    """Split a path in the backend's staging folder into its scheme, such as `platlib`, and the rest.

    Return None for any other path. The folder need not exist any more, and the path may be a Windows path.
    """
    path = path.replace("\\", "/")
    match = _STAGED_PACKAGE_FILE.match(path) or _STAGED_OTHER_FILE.match(path)
    return (match[1], path[match.end() :]) if match else None


def list_instead_of_packing(on_listed: Callable[[dict[str, str]], None]) -> bool:
    """Make the backend in this process pack only its metadata, and pass the other files to `on_listed`.

    `on_listed` gets the absolute path of each file, by its name in the wheel. The backend deletes its
    staging folder as soon as that call returns.

    A tree may require a version that is not tested. Then return False and let the backend pack as usual,
    which gives the same wheel, only more slowly.
    """
    import scikit_build_core

    version = tuple(int(number) for number in re.findall(r"\d+", scikit_build_core.__version__)[:2])
    if not FIRST_TESTED_VERSION <= version < FIRST_UNTESTED_VERSION:
        return False
    from scikit_build_core.build._wheelfile import WheelWriter

    files: dict[str, str] = {}
    close_wheel = WheelWriter.__exit__

    def note_file(self: WheelWriter, filename: str, arcname: str | None = None) -> None:
        files[(arcname or filename).replace("\\", "/")] = os.path.abspath(filename)  # noqa: PTH100

    def close_wheel_and_report(self: WheelWriter, *exception_info: object) -> None:
        close_wheel(self, *exception_info)
        if exception_info[0] is None:
            on_listed(files)

    WheelWriter.write = note_file  # type: ignore[method-assign]
    WheelWriter.__exit__ = close_wheel_and_report  # type: ignore[method-assign]
    return True
