"""What a run takes from outside its source trees: downloads and earlier wheels."""

import json
from pathlib import Path

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name

from rockwheel.config.projects import Project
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


def earlier_wheels(name: str, tag: str, folder: Path) -> list[Path]:
    """For a project that needs a wheel which this run does not build: that wheel, then its device wheels."""
    names = {wheel: parse_name(wheel) for wheel in wheels_in(folder)}
    tags = {*parse_tag(tag), *parse_tag("py3-none-any")}
    fitting = [wheel for wheel, it in names.items() if it.name == canonicalize_name(name) and it.tags & tags]
    if not fitting:
        raise UsageError(
            f"This run needs {name} but does not build it, and {folder} has no {name} wheel for {tag}.",
            f"Give {name}'s source tree too, or copy its wheel into that folder.",
        )
    main = names[newest := max(fitting, key=lambda wheel: names[wheel].version)]
    devices = [
        wheel
        for wheel, it in names.items()
        if it != main and (host_project(it.name), it.version, it.tags) == (main.name, main.version, main.tags)
    ]
    for wheel in (wheels := [newest, *devices]):
        recorded = report.document.get("wheel_sha256") if (report := read_report(wheel)) else None
        if recorded and recorded != sha256(wheel):
            raise UsageError(f"{wheel} has changed since it was verified.", f"Build {name} again.")
    return wheels
