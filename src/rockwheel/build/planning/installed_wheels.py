"""Packs a project that is installed in an environment into a wheel again. The environment is only read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name

from rockwheel.core.errors import UsageError
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.packing import measure, store_wheel
from rockwheel.formats.wheels.wheel import Metadata, parse_fields, parse_metadata, parse_record
from rockwheel.formats.wheels.zip_writer import EARLIEST
from rockwheel.system.files import any_length, remove, replacing, size_and_time
from rockwheel.system.host import Host, cores
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import private_folder

_WRITTEN_BY_THE_INSTALLER = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json")


@dataclass(frozen=True)
class InstalledProject:
    """Describes a distribution in a site-packages folder."""

    dist_info: Path

    @property
    def site(self) -> Path:
        return self.dist_info.parent

    @cached_property
    def metadata(self) -> Metadata:
        return parse_metadata(self._read("METADATA"))

    @cached_property
    def tags(self) -> frozenset[Tag]:
        lines = parse_fields(self._read("WHEEL")).get("tag", ())
        if not lines or any(line.count("-") != 2 for line in lines):
            raise self._damaged("its WHEEL file does not say which Python it is for")
        return frozenset(tag for line in lines for tag in parse_tag(line))

    def as_wheel(self, host: Host, store: Path) -> Path:
        """Return an uncompressed wheel of the installed files. It is packed again only after a file has changed."""
        files = self._files()
        states = {name: size_and_time(file) for name, file in files.items()}
        for name, state in states.items():
            if state is None:
                raise self._damaged(f"{name} is missing")
        stem = self.dist_info.name.removesuffix(".dist-info")
        shelf = store / fingerprint([self.site, stem.partition("-")[0]])[:12]
        wheel = shelf / fingerprint(states)[:8] / f"{stem}-{min(map(str, self.tags))}.whl"
        if host.may_fetch:
            with host.lock(private_folder(store) / "lock", "the given torch"):
                if not wheel.exists():
                    host.progress.update(f"packing the installed {self.metadata.name}")
                    remove(shelf)  # It holds an earlier state, which may be gigabytes large.
                    with replacing(wheel) as partial:
                        store_wheel(partial, measure(files, cores()), self.dist_info.name, epoch=EARLIEST)
        return wheel

    def _files(self) -> dict[str, Path]:
        """Return the files that came from the wheel and lie in site-packages, by their names in the wheel."""
        try:
            names = [row.path.replace("\\", "/") for row in parse_record(self._read("RECORD"))]
        except FormatError as error:
            raise self._damaged(str(error)) from error
        if any(name.startswith(("__editable__", "_editable_")) for name in names):
            raise UsageError(
                f"{self.metadata.name} in {self.site} is an editable install, whose files are elsewhere.",
                "Give --torch a wheel, or install that wheel.",
            )
        left_out = {f"{self.dist_info.name}/{name}" for name in _WRITTEN_BY_THE_INSTALLER}
        return {
            name: any_length(self.site / name)
            for name in names
            if name and name not in left_out and not name.startswith("../") and not name.endswith(".pyc")
        }

    def _read(self, name: str) -> bytes:
        if not (self.dist_info / name).is_file():
            raise self._damaged(f"it has no {name}")
        return (self.dist_info / name).read_bytes()

    def _damaged(self, fault: str) -> UsageError:
        return UsageError(
            f"The installation of {self.dist_info.stem} in {self.site} is damaged: {fault}.",
            "Install it again, or give --torch a wheel.",
        )


def installed_projects(site: Path) -> dict[str, InstalledProject]:
    """Return the distributions in a folder by their normalised names. A folder that is not there has none."""
    return {
        canonicalize_name(dist_info.name.partition("-")[0]): InstalledProject(dist_info)
        for dist_info in sorted(site.glob("*.dist-info"))
    }
