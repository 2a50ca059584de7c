"""Finds what a run takes from outside its source trees: the recipes' downloads, and earlier wheels."""

import json
from pathlib import Path

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name

from rockwheel.config.extensions import TORCH
from rockwheel.config.projects import Project
from rockwheel.config.recipe_schema import Download
from rockwheel.config.recipes import expand
from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.device_wheels import host_project
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.reports import read_report
from rockwheel.system.download import fetch_archive
from rockwheel.system.files import sha256
from rockwheel.system.host import Host
from rockwheel.system.text import read_text


def fetch_downloads(host: Host, project: Project) -> dict[str, Path]:
    """Fetch and unpack the recipe's downloads, and return their folders by their names.

    Several downloads may share a name, one for each layout of the tree. The first that fits the tree is taken.
    """
    folders: dict[str, Path] = {}
    for download in project.recipe.download:
        if download.name not in folders:
            folder = _fetch_if_it_fits(host, download, project.source)
            if folder:
                folders[download.name] = folder
    for download in project.recipe.download:
        if download.name not in folders:
            alternative = f", or set {download.given_by} to a copy of your own" if download.given_by else ""
            raise UsageError(
                f"{project.source} does not say which {download.name} it needs: no {download.key_file} fits.",
                f"Describe the download in a recipe{alternative}.",
            )
    return folders


def _fetch_if_it_fits(host: Host, download: Download, tree: Path) -> Path | None:
    """Return the user's own copy or the unpacked download, or None if the download is for another tree."""
    own_copy = host.variable(download.given_by) if download.given_by else None
    if own_copy:
        return Path(own_copy).resolve()
    key: object = ""
    if download.key_file:
        if not (tree / download.key_file).is_file():
            return None
        key = _read_key(tree / download.key_file)
    if not str(key).startswith(download.key_prefix):
        return None
    url = expand(download.url, {"key": key})
    expected_sha256 = expand(download.sha256, {"key": key}) if download.sha256 else None
    return fetch_archive(host, url, expected_sha256)


def _read_key(file: Path) -> object:
    """Read the file in which a tree names the version of a download. A .json file gives its parsed value."""
    text = read_text(file).strip()
    if file.suffix != ".json":
        return text
    try:
        return json.loads(text)
    except ValueError as error:
        raise UsageError(f"{file} is not valid JSON: {error}.", "Restore it with git.") from error


def earlier_wheels(project: str, tag: str, folder: Path) -> list[Path]:
    """Return a project's newest wheel in `folder` for this Python tag, followed by its device wheels."""
    names = {wheel: parse_name(wheel) for wheel in wheels_in(folder)}
    usable_tags = {*parse_tag(tag), *parse_tag("py3-none-any")}
    candidates = [
        wheel
        for wheel, name in names.items()
        if name.name == canonicalize_name(project) and name.tags & usable_tags
    ]
    if not candidates:
        flag = "--torch a wheel, a folder, an environment or a version. Or give " if project == TORCH else ""
        raise UsageError(
            f"This run needs {project} but does not build it, and {folder} has no {project} wheel for {tag}.",
            f"Give {flag}{project}'s source tree too, or copy its wheel into that folder.",
        )
    return with_device_wheels(max(candidates, key=lambda wheel: names[wheel].version))


def with_device_wheels(main_wheel: Path) -> list[Path]:
    """Return a wheel, followed by the device wheels that lie beside it."""
    main = parse_name(main_wheel)
    wheels = [main_wheel]
    for wheel in wheels_in(main_wheel.parent):
        name = parse_name(wheel)
        is_device_wheel = name.name != main.name and host_project(name.name) == main.name
        if is_device_wheel and (name.version, name.tags) == (main.version, main.tags):
            wheels.append(wheel)
    for wheel in wheels:
        _check_unchanged(wheel, main.name)
    return wheels


def _check_unchanged(wheel: Path, project: str) -> None:
    """Refuse a wheel whose bytes are not those that its report was written for."""
    report = read_report(wheel)
    verified_sha256 = report.document.get("wheel_sha256") if report else None
    if verified_sha256 and verified_sha256 != sha256(wheel):
        raise UsageError(f"{wheel} has changed since it was verified.", f"Build {project} again.")
