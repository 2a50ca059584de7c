"""A virtual environment's layout, and a way to show it the SDK without a copy."""

import json
from dataclasses import dataclass
from pathlib import Path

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
        if self.windows:
            return self.folder / "Lib/site-packages"
        return next(self.folder.glob("lib/*/site-packages"))

    def inherit_sdk(self, sdk: Sdk) -> None:
        finder = _SDK_FINDER.format(site=json.dumps(str(sdk.site), ensure_ascii=False))
        (self.site / "_rockwheel_sdk.py").write_text(finder, encoding="utf-8")
        (self.site / "rockwheel_sdk.pth").write_text("import _rockwheel_sdk\n", encoding="utf-8")
