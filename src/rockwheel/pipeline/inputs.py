"""What a run takes from outside its source trees: downloads, a prebuilt aotriton, earlier wheels."""

import re
from pathlib import Path

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from rockwheel.core.errors import UsageError
from rockwheel.pipeline.projects import Project
from rockwheel.pipeline.settings import Settings
from rockwheel.publish.output import wheels_in
from rockwheel.recipe.load import expand
from rockwheel.system.download import fetch_archive
from rockwheel.system.host import Host
from rockwheel.system.text import read_text


def fetch_downloads(host: Host, project: Project) -> dict[str, Path]:
    """Each of the recipe's downloads, unpacked, by its name."""
    folders = {}
    for download in project.recipe.download:
        if download.given_by and (given := host.variable(download.given_by)):
            folders[download.name] = Path(given).resolve()
        else:
            key = read_text(project.source / download.key_file).strip() if download.key_file else ""
            folders[download.name] = fetch_archive(host, expand(download.url, {"key": key}), download.sha256)
    return folders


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
