"""What a run takes from outside its source trees: downloads, a prebuilt aotriton, earlier wheels."""

import json
import re
from pathlib import Path

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from rockwheel import data
from rockwheel.config.projects import Project
from rockwheel.config.recipes import expand
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.core.targets import Arch
from rockwheel.formats.wheel import wheels_in
from rockwheel.system.download import fetch_archive
from rockwheel.system.host import Host
from rockwheel.system.text import read_text
from rockwheel.verification.checks.attention_images import serves


def fetch_downloads(host: Host, project: Project) -> dict[str, Path]:
    """Each of the recipe's downloads, unpacked, by its name. Of several with one name, the first that fits."""
    folders: dict[str, Path] = {}
    for download in project.recipe.download:
        file = project.source / download.key_file if download.key_file else None
        if download.name in folders:
            continue
        if download.given_by and (given := host.variable(download.given_by)):
            folders[download.name] = Path(given).resolve()
        elif (file is None or file.is_file()) and str(key := _key(file)).startswith(download.key_prefix):
            url, sha256 = (expand(text or "", {"key": key}) for text in (download.url, download.sha256))
            folders[download.name] = fetch_archive(host, url, sha256 or None)
    for download in project.recipe.download:
        if download.name not in folders:
            instead = f", or set {download.given_by} to a copy of your own" if download.given_by else ""
            raise UsageError(
                f"{project.source} does not say which {download.name} it needs: no {download.key_file} fits.",
                f"Describe the download in a recipe{instead}.",
            )
    return folders


def _key(file: Path | None) -> object:
    text = read_text(file).strip() if file else ""
    try:
        return json.loads(text) if file and file.suffix == ".json" else text
    except ValueError as error:
        raise UsageError(f"{file} is not valid JSON: {error}.", "Restore it with git.") from error


def image_folders(project: Project, prebuilt: Path | None, arch: Arch) -> tuple[str, ...]:
    """aotriton's folders for these targets. Its releases group targets differently, so the tree is asked first."""
    recipe, layout = project.recipe, data.load("gpu_code")["attention"]
    if prebuilt:
        text = " ".join(path.name for path in prebuilt.glob(f"lib/{layout['folder']}/*"))
    else:
        listing = project.source / (recipe.images_list or "")
        text = read_text(listing) if listing.is_file() else ""
    families = set(re.findall(rf"\b{layout['prefix']}(gfx\w+)", text))
    folders = set()
    for target in arch.targets:
        named = [layout["prefix"] + family for family in families if serves(family, target)]
        folders.add(min(named, default=data.target_table().images(target)))
    return tuple(sorted(filter(None, folders)))


def prebuilt_aotriton(settings: Settings, host: Host) -> Path | None:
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


def earlier_wheel(name: str, tag: str, folder: Path) -> Path:
    """For a project that needs a wheel which this run does not build."""
    versions = {}
    for wheel in wheels_in(folder):
        project, version, _, tags = parse_wheel_filename(wheel.name)
        if project == canonicalize_name(name) and tags & {*parse_tag(tag), *parse_tag("py3-none-any")}:
            versions[version] = wheel
    if not versions:
        raise UsageError(
            f"This run needs {name} but does not build it, and {folder} has no {name} wheel for {tag}.",
            f"Give {name}'s source tree too, or copy its wheel into that folder.",
        )
    return versions[max(versions)]
