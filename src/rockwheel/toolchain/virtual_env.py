"""Describes a virtual environment's layout, and what it can inherit from rockwheel's own without a copy."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rockwheel.toolchain.sdk import Sdk

_SDK_FINDER = '''"""Finds the ROCm SDK's packages, and nothing else, in the folder that holds them."""
import sys
from importlib.machinery import PathFinder


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if path is None and name.lstrip("_").startswith("rocm_sdk"):
            return PathFinder.find_spec(name, [{site}])


sys.meta_path.append(Finder)
'''


@dataclass(frozen=True)
class Venv:
    """Names the parts of a virtual environment, in Windows' layout or in Linux's."""

    folder: Path
    windows: bool

    @property
    def scripts(self) -> Path:
        return self.folder / ("Scripts" if self.windows else "bin")

    @property
    def python(self) -> Path:
        return self.scripts / ("python.exe" if self.windows else "python")

    @property
    def site(self) -> Path:
        """Return the site-packages folder. In Linux's layout, the environment must already exist."""
        if self.windows:
            return self.folder / "Lib/site-packages"
        return next(self.folder.glob("lib/*/site-packages"))

    def inherit_sdk(self, sdk: Sdk) -> None:
        """Make the SDK importable here. Putting its folder on sys.path would expose its neighbours too."""
        finder = _SDK_FINDER.format(site=json.dumps(str(sdk.site), ensure_ascii=False))
        (self.site / "_rockwheel_sdk.py").write_text(finder, encoding="utf-8")
        (self.site / "rockwheel_sdk.pth").write_text("import _rockwheel_sdk\n", encoding="utf-8")


def all_inherited(requirements: Iterable[str], files: Sequence[Path], folders: Sequence[str]) -> bool:
    """Return whether the packages in `folders` meet these requirements and those in the requirements files.

    A build then needs no index. Anything but a plain name and version counts as unmet, and is left to uv.
    """
    if not folders:
        return False
    wanted = set(requirements)
    includes_of_given_files = {f"-r {file.name}" for file in files}
    for file in files:
        for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            requirement = line.partition("#")[0].strip()
            if requirement and requirement not in includes_of_given_files:
                wanted.add(requirement)
    return all(_is_inherited(requirement, folders) for requirement in wanted)


def _is_inherited(text: str, folders: Sequence[str]) -> bool:
    """Return whether `text` is a plain requirement that a distribution in these folders meets."""
    from importlib.metadata import distributions  # This is slow to import, and a rebuild does not need it.

    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return False
    if requirement.extras or requirement.url or requirement.marker:
        return False
    installed = next(iter(distributions(name=requirement.name, path=list(folders))), None)
    return installed is not None and requirement.specifier.contains(installed.version, prereleases=True)
