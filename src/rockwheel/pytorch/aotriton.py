"""Where aotriton, the library behind flash attention, keeps its files in a wheel.

Its kernels are outside its DLL, as images in one folder for each family of targets.
"""

import posixpath
import re
from collections.abc import Iterable

from rockwheel import data
from rockwheel.core.targets import processor

DLL = "aotriton_v2.dll"
IMAGES = "aotriton.images"
_FAMILY_FOLDER = re.compile(rf"(?:.*/)?{re.escape(IMAGES)}/amd-([^/]+)/")


def image_folders(paths: Iterable[str]) -> dict[str, str]:
    """The folders of images that these paths are in, each with a final slash, and their families."""
    found = (_FAMILY_FOLDER.match(path) for path in paths if IMAGES in path)
    return {match[0]: match[1] for match in found if match}


def family_of(path: str) -> str | None:
    """`gfx120x` for a path in or of that family's folder."""
    return next(iter(image_folders([path]).values()), None)


def serves(family: str, target: str) -> bool:
    """An `x` at the end of a family's name stands for any digit."""
    stem, name = family.lower().rstrip("x"), processor(target).lower()
    return name.startswith(stem) and len(name) == len(family)


def images_folder(dll: str, target: str) -> str | None:
    """Where the aotriton at the path `dll` looks for a target's images. None if it supports no such target."""
    name = data.target_table().images(target)
    return name and posixpath.join(posixpath.dirname(dll), IMAGES, name, "")
