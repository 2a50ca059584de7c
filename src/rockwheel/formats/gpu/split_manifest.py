"""What a host wheel records of its split. AMD's format ties no archive to a build, and this does."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rockwheel.formats.errors import FormatError

MANIFEST_NAME = "kpack.json"
_FORMAT = 1


@dataclass(frozen=True)
class SplitManifest:
    devices: Mapping[str, str]
    """The `content_digest` of each device wheel, by project."""
    bundles: Mapping[str, Sequence[Sequence[str]]]
    """For each binary, by its kernel_name: the targets of each wrapper's bundle."""

    def to_bytes(self) -> bytes:
        bundles = {name: [" ".join(targets) for targets in rows] for name, rows in self.bundles.items()}
        document = {"format": _FORMAT, "devices": self.devices, "bundles": bundles}
        return json.dumps(document, indent=1, sort_keys=True).encode() + b"\n"

    @classmethod
    def parse(cls, raw: bytes) -> "SplitManifest":
        try:
            document = json.loads(raw)
            if document["format"] != _FORMAT:
                raise FormatError("it comes from a newer rockwheel")
            bundles = {name: [row.split() for row in rows] for name, rows in document["bundles"].items()}
            return cls(dict(document["devices"]), bundles)
        except FormatError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise FormatError("it is damaged") from error


def content_digest(files: Iterable[tuple[str, str]]) -> str:
    """Of paths with their SHA-256. The metadata is left out, so that promotion does not change it."""
    rows = sorted(row for row in files if not row[0].partition("/")[0].endswith(".dist-info"))
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()
