"""Finds what is installed in a virtual environment, a Python prefix or a site-packages folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.on_disk import Folder, InstalledDistribution, UnlistedPackage

_WINDOWS_SITE = "[Ll]ib/site-packages"
_SITES = (_WINDOWS_SITE, "lib/python3*/site-packages")


@dataclass(frozen=True)
class Environment:
    distributions: tuple[Distribution, ...]
    python: str | None
    """Such as `3.12`, where the environment says which Windows Python it is for."""
    program: str
    """Its Python, as a command line names it."""
    made_by_uv: bool
    system: tuple[Folder, ...]
    """On the Windows machine itself: Python's own folder and System32, in the loader's order."""

    def pip(self, arguments: str) -> str:
        """uv's environments have no pip."""
        python = self.program
        return f"uv pip {arguments} --python {python}" if self.made_by_uv else f"{python} -m pip {arguments}"


def read_environment(path: Path, system32: Path | None = None) -> Environment:
    site = _site_packages(path)
    is_windows_prefix = site.name == "site-packages" and site.parent.name.lower() == "lib"
    prefix = site.parent.parent if is_windows_prefix else site
    marker = prefix / "pyvenv.cfg"
    lines = marker.read_text(encoding="utf-8-sig", errors="replace").splitlines() if marker.is_file() else []
    config = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    home = Path(config.get("home", prefix))
    distributions = _distributions(site)
    if config.get("include-system-site-packages") == "true":
        names = {each.name.name for each in distributions}
        inherited = (each for base in home.glob(_WINDOWS_SITE) for each in _distributions(base))
        distributions += [each for each in inherited if each.name.name not in names]

    stated = re.match(r"3\.\d+", config.get("version") or config.get("version_info", ""))
    linked = (f"3.{dll.stem[7:]}" for dll in prefix.glob("python3[0-9][0-9].dll"))
    programs = (prefix / "Scripts/python.exe", prefix / "python.exe")
    python = next((str(program) for program in programs if program.is_file()), "python")
    installers = (path.read_bytes().strip() for path in site.glob("*.dist-info/INSTALLER"))
    has_pip = any(each.name.name == "pip" for each in distributions)
    folders = (home, home / "Library/bin", system32) if system32 else ()
    return Environment(
        tuple(distributions),
        stated[0] if stated else next(linked, None),
        f'"{python}"' if " " in python else python,
        not has_pip and ("uv" in config or b"uv" in installers),
        tuple(Folder(folder, recursive=False) for folder in folders if folder.is_dir()),
    )


def _site_packages(path: Path) -> Path:
    folder = path.parent if path.is_file() and path.name.lower().startswith("python") else path
    # Python itself, and the folder that it lies in, name the environment as well.
    prefix = folder.parent if folder.name.lower() in ("scripts", "bin") else folder
    sites = [found for pattern in _SITES for found in sorted(prefix.glob(pattern))]
    # So does a package's folder, which is what a traceback shows.
    around = [
        parent for parent in path.absolute().parents if parent.name == "site-packages" and path.exists()
    ]
    for site in (*sites, folder, *around):
        if any(site.glob("*.dist-info")):
            return site.absolute()
    problem = "has no installed distributions" if path.exists() else "does not exist"
    raise UsageError(
        f"{path} {problem}.",
        "Give a virtual environment, a Python prefix or a site-packages folder. "
        '`python -c "import sys; print(sys.prefix)"` prints the one in use.',
    )


def _distributions(site: Path) -> list[Distribution]:
    folders = sorted(each for kind in ("dist", "egg") for each in site.glob(f"[!~]*.{kind}-info"))
    found = [InstalledDistribution(folder) for folder in folders]
    # pip renames what it is removing to `~name`. That is litter, unless nothing has taken its place.
    names = {each.name.name for each in found}
    renamed = map(InstalledDistribution, sorted(site.glob("~*.dist-info")))
    found += [each for each in renamed if each.metadata.name and each.name.name not in names]
    owned = {path.lower() for each in found for path in each.files}
    for each in sorted(found, key=lambda each: -len(each.files)):
        each.adopt_strays(owned)
    tops = {path.partition("/")[0] for path in owned}
    packages = (init.parent for init in sorted(site.glob("[!~]*/__init__.py")))
    unlisted = (UnlistedPackage(folder) for folder in packages if folder.name.lower() not in tops)
    return [*found, *(each for each in unlisted if each.libraries)]
