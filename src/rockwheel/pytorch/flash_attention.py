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


def is_enabled(recipe: Recipe, targets: Sequence[str], asked: bool | None) -> bool:
    """`asked` is --enable-pytorch-flash-attention."""
    supported = any(map(data.target_table().images, targets))
    if recipe.images and asked and not supported:
        raise UsageError(
            f"aotriton supports none of {', '.join(targets)}.", "Drop --enable-pytorch-flash-attention."
        )
    return bool(recipe.images) and supported and asked is not False


def find_prebuilt(host: Host, settings: Settings) -> Path | None:
    """The folder that --aotriton names, fetched if it is a URL."""
    if not settings.aotriton:
        return None
    if "://" not in settings.aotriton:
        folder = Path(settings.aotriton).resolve()
    elif re.fullmatch(r"[0-9a-fA-F]{64}", settings.aotriton_sha256 or ""):
        folder = fetch_archive(host, settings.aotriton, settings.aotriton_sha256)
        if not host.may_fetch:
            return folder
    else:
        raise UsageError(
            "A URL for --aotriton needs its SHA-256.", "Add --aotriton-sha256 with 64 hex digits."
        )
    if not (folder / "lib" / "aotriton_v2.lib").is_file():
        raise UsageError(
            f"{settings.aotriton} is not a Windows build of aotriton: it has no lib/aotriton_v2.lib.",
            "Give aotriton's install folder, which holds lib and include.",
        )
    return folder


def choose_images(
    recipe: Recipe, tree: Path, prebuilt: Path | None, targets: Sequence[str]
) -> tuple[str, ...]:
    """The names of these targets' folders. Releases group targets differently, so the tree is asked first."""
    if prebuilt:
        text = " ".join(path.name for path in prebuilt.glob(f"lib/{IMAGES}/*"))
    else:
        listing = tree / (recipe.images_list or "")
        text = read_text(listing) if listing.is_file() else ""
    families = set(re.findall(r"\bamd-(gfx\w+)", text))
    folders = set()
    for target in targets:
        named = [f"amd-{family}" for family in families if serves(family, target)]
        folders.add(min(named, default=data.target_table().images(target)))
    return tuple(sorted(filter(None, folders)))


def staged_prefix(work: Path) -> str:
    """With forward slashes: PyTorch pastes it into an install script, where a backslash is an escape."""
    return (work / "aotriton").as_posix()


def stage_prebuilt(prebuilt: Path | None, images: Collection[str], work: Path) -> None:
    """PyTorch ships every image of a prebuilt aotriton, so it is shown one without the other families'."""

    def other_families(folder: str, names: list[str]) -> set[str]:
        return set(names) - set(images) if Path(folder).name == IMAGES else set()

    staged = Path(staged_prefix(work))
    remove(staged)
    if prebuilt:
        shutil.copytree(prebuilt, staged, ignore=other_families, copy_function=link_or_copy)
