"""Fetches Debian's packages from this machine's mirror, through an apt state that leaves the system's alone."""

import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from real_build.folders import run, write

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_AS_CALLER = "-oAPT::Sandbox::User=root"


@dataclass(frozen=True)
class Debian:
    """A cache of Debian's files. A suite moves, so they are kept by name: delete one to get today's."""

    cache: Path

    def unpack(self, suite: str, names: list[str], into: Path) -> Path:
        self.cache.mkdir(parents=True, exist_ok=True)
        for name in names:
            if not any(self.cache.glob(f"{name}_*.deb")):
                with_versions = _apt(self.cache, suite, "download", "--print-uris", name)
                self._download(with_versions)
            run("dpkg-deb", "--extract", next(self.cache.glob(f"{name}_*.deb")), into)
        return into

    def source_archive(self, name: str, part: str = "orig") -> Path:
        """Return one archive of a Debian 13 source package: upstream's (`orig`) or Debian's own (`debian`)."""
        pattern = f"{name}_*.{part}.tar.*z"
        if not any(self.cache.glob(pattern)):
            listing = _apt(self.cache, "trixie", "source", "--print-uris", "--only-source", name)
            self._download(next(row for row in listing.splitlines() if Path(row.split()[1]).match(pattern)))
        return next(self.cache.glob(pattern))

    def unpack_source(self, name: str, into: Path, *members: str, part: str = "orig") -> Path:
        """Unpack one archive of a source package, without its top folder."""
        archive = self.source_archive(name, part)
        into.mkdir(parents=True, exist_ok=True)
        run("tar", "xf", archive, "-C", into, "--strip-components=1", "--wildcards", *members)
        return into

    def _download(self, row: str) -> None:
        uri, name, _, checksum = row.split()
        partial = self.cache / "partial"
        run("/usr/lib/apt/apt-helper", _AS_CALLER, "download-file", uri.strip("'"), partial, checksum)
        partial.rename(self.cache / name)

    @property
    def versions(self) -> list[str]:
        return sorted(path.name for path in self.cache.glob("*_*"))


def _apt(folder: Path, suite: str, *arguments: str) -> str:
    return run("apt-get", *_updated(folder / "apt" / suite, suite), *arguments)


@cache
def _updated(state: Path, suite: str) -> list[str]:
    listed = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
    mirrors = run(*listed).split() if shutil.which("apt-get") else []
    if not mirrors:
        sys.exit(
            "The real build takes its inputs from Debian's mirror. Run `apt-get update` on Debian 12 first."
        )
    source = f"[signed-by={_KEYRING}] {mirrors[0]} {suite} main\n"
    write(state / "sources.list", f"deb {source}deb-src {source}")
    write(state / "status", "")
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Acquire::Languages": "none",
    }
    options = ["-qq", _AS_CALLER, *(f"-o{name}={value}" for name, value in settings.items())]
    run("apt-get", *options, "update", "--error-on=any")
    return options
