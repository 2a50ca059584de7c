"""Finds what is installed in a virtual environment, a Python prefix or a site-packages folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.on_disk import Folder, InstalledDistribution, UnlistedPackage

_WINDOWS_SITE = "[Ll]ib/site-packages"
_POSIX_SITE = "lib/python3*/site-packages"


@dataclass(frozen=True)
class Environment:
    """An environment is a Python with its installed distributions."""

    distributions: tuple[Distribution, ...]
    python: str | None
    """This is the version, such as `3.12`. It is None unless the folder shows which Windows Python it is for."""
    program: str
    """A command line names the environment's Python by this text."""
    made_by_uv: bool
    system: tuple[Folder, ...]
    """Windows searches these folders, in this order, with System32 last. They are known only on Windows itself."""

    def pip(self, arguments: str) -> str:
        """Return the command that runs pip in this environment. One that uv made has no pip of its own."""
        if self.made_by_uv:
            return f"uv pip {arguments} --python {self.program}"
        return f"{self.program} -m pip {arguments}"


def read_environment(path: Path, system32: Path | None = None) -> Environment:
    """Read the environment that a path names. `system32` is given only when this machine runs Windows."""
    site = _site_packages(path)
    has_windows_layout = site.name == "site-packages" and site.parent.name.lower() == "lib"
    prefix = site.parent.parent if has_windows_layout else site
    venv_config = _read_venv_config(prefix / "pyvenv.cfg")
    base_prefix = Path(venv_config.get("home", prefix))

    distributions = _distributions_in(site)
    if venv_config.get("include-system-site-packages", "").lower() == "true":
        own_projects = {distribution.project for distribution in distributions}
        for base_site in base_prefix.glob(_WINDOWS_SITE):
            distributions += [
                other for other in _distributions_in(base_site) if other.project not in own_projects
            ]

    system_folders = (base_prefix, base_prefix / "Library/bin", system32) if system32 else ()
    return Environment(
        distributions=tuple(distributions),
        python=_python_version(prefix, venv_config),
        program=_python_command(prefix),
        made_by_uv=_is_made_by_uv(site, venv_config, distributions),
        system=tuple(Folder(folder, recursive=False) for folder in system_folders if folder.is_dir()),
    )


def _site_packages(path: Path) -> Path:
    """Return the site-packages folder of the environment that the user means.

    Users give the prefix, its python.exe or Scripts folder, site-packages, or a package from a traceback.
    """
    folder = path.parent if path.is_file() and path.name.lower().startswith("python") else path
    prefix = folder.parent if folder.name.lower() in ("scripts", "bin") else folder
    candidates = [*sorted(prefix.glob(_WINDOWS_SITE)), *sorted(prefix.glob(_POSIX_SITE)), folder]
    if path.exists():
        candidates += [parent for parent in path.absolute().parents if parent.name == "site-packages"]
    for site in candidates:
        if any(site.glob("*.dist-info")):
            return site.absolute()
    problem = "has no installed distributions" if path.exists() else "does not exist"
    raise UsageError(
        f"{path} {problem}.",
        "Give a virtual environment, a Python prefix or a site-packages folder. "
        '`python -c "import sys; print(sys.prefix)"` prints the one in use.',
    )


def _read_venv_config(path: Path) -> dict[str, str]:
    """Return the `key = value` lines of a pyvenv.cfg. A plain Python has no such file."""
    if not path.is_file():
        return {}
    config = {}
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        key, _, value = line.partition("=")
        config[key.strip().lower()] = value.strip()
    return config


def _python_version(prefix: Path, venv_config: Mapping[str, str]) -> str | None:
    """Return the version that pyvenv.cfg states, or else that of the Python DLL in the prefix."""
    if stated := re.match(r"3\.\d+", venv_config.get("version") or venv_config.get("version_info", "")):
        return stated[0]
    dll = next(prefix.glob("python3[0-9][0-9].dll"), None)
    return f"3.{dll.stem.removeprefix('python3')}" if dll else None


def _python_command(prefix: Path) -> str:
    """Return the path of the environment's Python, quoted if need be, or `python` if it has none."""
    for program in (prefix / "Scripts/python.exe", prefix / "python.exe"):
        if program.is_file():
            return f'"{program}"' if " " in str(program) else str(program)
    return "python"


def _is_made_by_uv(site: Path, venv_config: Mapping[str, str], distributions: Sequence[Distribution]) -> bool:
    """Return whether uv manages this environment and there is no pip to use in its place."""
    if any(distribution.project == "pip" for distribution in distributions):
        return False
    installers = (path.read_bytes().strip() for path in site.glob("*.dist-info/INSTALLER"))
    return "uv" in venv_config or b"uv" in installers


def _distributions_in(site: Path) -> list[Distribution]:
    """Return the installed distributions, and the packages with binaries that belong to none of them."""
    info_folders = sorted([*site.glob("[!~]*.dist-info"), *site.glob("[!~]*.egg-info")])
    installed = [InstalledDistribution(folder) for folder in info_folders]
    # pip renames what it is removing to `~name`. That is litter, unless nothing has taken its place.
    projects = {distribution.project for distribution in installed}
    for folder in sorted(site.glob("~*.dist-info")):
        half_removed = InstalledDistribution(folder)
        if half_removed.metadata.name and half_removed.project not in projects:
            installed.append(half_removed)

    owned = {path.lower() for distribution in installed for path in distribution.files}
    # Where several distributions share a folder, its strays go to the largest.
    for distribution in sorted(installed, key=lambda distribution: -len(distribution.files)):
        distribution.adopt_strays(owned)

    owned_folders = {path.partition("/")[0] for path in owned}
    packages = (init.parent for init in sorted(site.glob("[!~]*/__init__.py")))
    unlisted = (UnlistedPackage(folder) for folder in packages if folder.name.lower() not in owned_folders)
    return [*installed, *(package for package in unlisted if package.libraries)]
