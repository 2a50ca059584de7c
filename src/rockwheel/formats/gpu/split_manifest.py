"""Reads and writes `kpack.json`, in which a host wheel records its split.

AMD's format ties no archive to a build. This file does, so that another build's device wheel is noticed.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rockwheel.formats.errors import FormatError

MANIFEST_NAME = "kpack.json"
_FORMAT = 1


@dataclass(frozen=True)
class SplitManifest:
    """The content of a host wheel's `.dist-info/kpack.json`."""

    devices: Mapping[str, str]
    """This maps each device wheel's project to its `content_digest`."""
    bundles: Mapping[str, Sequence[Sequence[str]]]
    """This maps each binary's `kernel_name` to the targets that each of its wrappers had code for."""

    def to_bytes(self) -> bytes:
        bundles = {name: [" ".join(targets) for targets in rows] for name, rows in self.bundles.items()}
        document = {"format": _FORMAT, "devices": self.devices, "bundles": bundles}
        return json.dumps(document, indent=1, sort_keys=True).encode() + b"\n"

    @classmethod
    def parse(cls, raw: bytes) -> "SplitManifest":
        """Parse the file's bytes, and raise FormatError if they are damaged or of a newer format."""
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
    """Hash pairs of a path and its SHA-256. `.dist-info` is left out, so that a new version changes nothing."""
    rows = sorted(
        (path, sha256) for path, sha256 in files if not path.partition("/")[0].endswith(".dist-info")
    )
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()
