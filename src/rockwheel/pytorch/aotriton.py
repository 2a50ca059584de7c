"""Knows where aotriton, the library behind flash attention, keeps its files in a wheel.

Its kernels lie outside its DLL, as images in one folder for each family of targets, such as
`torch/lib/aotriton.images/amd-gfx120x/`.
"""

import posixpath
import re
from collections.abc import Iterable

from rockwheel import data
from rockwheel.core.targets import processor

DLL = "aotriton_v2.dll"
IMAGES = "aotriton.images"
_FAMILY_FOLDER = re.compile(rf"(?:.*/)?{re.escape(IMAGES)}/amd-(?P<family>[^/]+)/")


def image_folders(paths: Iterable[str]) -> dict[str, str]:
    """Map each folder of images that holds one of these paths to its family. The folders end in a slash."""
    families = {}
    for path in paths:
        match = _FAMILY_FOLDER.match(path) if IMAGES in path else None
        if match:
            families[match.group()] = match["family"]
    return families


def family_of(path: str) -> str | None:
    """Return the family, such as `gfx120x`, whose folder of images holds this path, or None for any other path."""
    match = _FAMILY_FOLDER.match(path)
    return match["family"] if match else None


def serves(family: str, target: str) -> bool:
    """Return whether a family's images are for this target. Each final `x` of a family stands for any digit."""
    prefix = family.lower().rstrip("x")
    target_name = processor(target).lower()
    return target_name.startswith(prefix) and len(target_name) == len(family)


def images_folder(dll: str, target: str) -> str | None:
    """Return where the aotriton at the path `dll` looks for a target's images, or None if it lacks that target."""
    folder_name = data.target_table().images(target)
    if not folder_name:
        return None
    return posixpath.join(posixpath.dirname(dll), IMAGES, folder_name, "")
