"""The settings that scikit-build-core packs a wheel by, as its own reader resolves them."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.formats.errors import FormatError

# These conditions depend on the build's interpreter or working folder, which may not be ours.
_UNKNOWABLE = {"python-version", "implementation-name", "implementation-version", "abi-flags", "from-sdist"}


@dataclass(frozen=True)
class PackSettings:
    install_dir: str
    force_include: tuple[tuple[str, str], ...]
    """Each source with its destination."""
    packages: Mapping[str, str] | None
    """Folder in the wheel to folder in the project; None where the backend finds the package itself."""
    components: tuple[str, ...]


def resolve_settings(
    pyproject: dict[str, Any], source_dir: Path, config_settings: Mapping[str, str], env: Mapping[str, str]
) -> PackSettings:
    from scikit_build_core.settings.skbuild_read_settings import SettingsReader

    # The reader would look for CMakeLists.txt under our working folder.
    env = {**env, "SKBUILD_CMAKE_SOURCE_DIR": str(source_dir)}
    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said):
            reader = SettingsReader(pyproject, config_settings, state="wheel", verify_conf=False, env=env)
    except (Exception, SystemExit) as error:  # It reports bad settings by printing, or by any exception.
        reason = said.getvalue().strip() or error
        raise FormatError(f"scikit-build-core refuses the project's settings ({reason})") from error
    wheel = reader.settings.wheel
    aliases = reader.settings.sdist.force_include
    sources = {destination: source for source, destination in aliases.items()}
    forced = [*wheel.force_include.items(), *_possibly_forced(pyproject)]
    packages = wheel.packages
    return PackSettings(
        wheel.install_dir,
        tuple((sources.get(source, source), destination) for source, destination in forced),
        {Path(folder).name: folder for folder in packages} if isinstance(packages, list) else packages,
        tuple(reader.settings.install.components),
    )


def _possibly_forced(pyproject: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for override in pyproject.get("tool", {}).get("scikit-build", {}).get("overrides", ()):
        conditions = override.get("if", {})
        if _UNKNOWABLE & {*conditions, *conditions.get("any", ())}:
            yield from override.get("wheel", {}).get("force-include", {}).items()
