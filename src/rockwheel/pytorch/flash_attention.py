"""Decides whether a build has flash attention, and what it then needs of aotriton."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from rockwheel import data
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.pytorch.aotriton import IMAGES, serves
from rockwheel.system.download import fetch_archive
from rockwheel.system.files import link_or_copy, remove
from rockwheel.system.host import Host
from rockwheel.system.text import read_text


def is_enabled(recipe: Recipe, targets: Sequence[str], requested: bool | None) -> bool:
    """Return whether the build has flash attention, which by default it has if aotriton supports any target.

    `requested` is the user's choice with --[no-]enable-pytorch-flash-attention.
    """
    if not recipe.images or requested is False:
        return False
    is_supported = any(data.target_table().images(target) for target in targets)
    if requested and not is_supported:
        raise UsageError(
            f"Flash attention needs aotriton, and aotriton supports none of {', '.join(targets)}.",
            "Drop --enable-pytorch-flash-attention.",
        )
    return is_supported


def find_prebuilt(host: Host, settings: Settings) -> Path | None:
    """Return the folder of the prebuilt aotriton that --aotriton names. Download it if that is a URL."""
    if not settings.aotriton:
        return None
    if "://" in settings.aotriton:
        if not re.fullmatch(r"[0-9a-fA-F]{64}", settings.aotriton_sha256 or ""):
            raise UsageError(
                "A URL for --aotriton needs its SHA-256.", "Add --aotriton-sha256 with 64 hex digits."
            )
        folder = fetch_archive(host, settings.aotriton, settings.aotriton_sha256)
        if not host.may_fetch:
            return folder  # A dry run has downloaded nothing that could be checked.
    else:
        folder = Path(settings.aotriton).resolve()
    if not (folder / "lib" / "aotriton_v2.lib").is_file():
        raise UsageError(
            f"{settings.aotriton} is not a Windows build of aotriton: it has no lib/aotriton_v2.lib.",
            "Give aotriton's install folder, which holds lib and include.",
        )
    return folder


def choose_images(
    recipe: Recipe, tree: Path, prebuilt: Path | None, targets: Sequence[str]
) -> tuple[str, ...]:
    """Return the names of the folders of images that these targets need, such as `amd-gfx120x`.

    Releases of aotriton group targets differently, so this build's families come before rockwheel's table.
    """
    families = _known_families(recipe, tree, prebuilt)
    folders = set()
    for target in targets:
        serving_families = [family for family in families if serves(family, target)]
        folder = f"amd-{min(serving_families)}" if serving_families else data.target_table().images(target)
        if folder:
            folders.add(folder)
    return tuple(sorted(folders))


def _known_families(recipe: Recipe, tree: Path, prebuilt: Path | None) -> list[str]:
    """Return the families that the prebuilt aotriton has, or else those that the tree can download."""
    if prebuilt:
        listing = " ".join(path.name for path in prebuilt.glob(f"lib/{IMAGES}/*"))
    elif recipe.images_list and (tree / recipe.images_list).is_file():
        listing = read_text(tree / recipe.images_list)
    else:
        return []
    return re.findall(r"\bamd-(gfx\w+)", listing)


def staged_prefix(work: Path) -> str:
    """Return where the work folder keeps its copy of a prebuilt aotriton.

    The path has forward slashes, since PyTorch pastes it into an install script, where a backslash is an escape.
    """
    return (work / "aotriton").as_posix()


def stage_prebuilt(prebuilt: Path | None, images: Collection[str], work: Path) -> None:
    """Copy a prebuilt aotriton into the work folder with only these folders of images, or remove an old copy.

    PyTorch ships every image that it finds there.
    """

    def unwanted_images(folder: str, names: list[str]) -> set[str]:
        return set(names) - set(images) if Path(folder).name == IMAGES else set()

    destination = Path(staged_prefix(work))
    remove(destination)
    if prebuilt:
        shutil.copytree(prebuilt, destination, ignore=unwanted_images, copy_function=link_or_copy)
