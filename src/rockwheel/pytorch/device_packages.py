"""Makes a wheel ask for the SDK's kernels for its cards. `rocm[libraries]` alone is host code."""

import re
from collections.abc import Collection, Sequence

from rockwheel.core.targets import processor

_LIBRARIES = re.compile(
    rb"^Requires-Dist: *rocm *\[(?P<extras>[^\]\n]*\blibraries\b[^\]\n]*)\](?P<version>[^;\r\n]*)(?P<end>\r?\n)",
    re.MULTILINE,
)


def with_device_packages(metadata: bytes, targets: Sequence[str], in_sdk: Collection[str]) -> bytes:
    """A wheel for one target requires its package, and one for several offers an extra for each.

    `in_sdk` are the targets that have a package. A wheel that does not require `rocm[libraries]`, or that
    names device packages itself, stays as it is.
    """
    cards = list(dict.fromkeys(map(processor, targets)))
    extras = [f"device-{card}".encode() for card in cards if card in in_sdk]
    line = _LIBRARIES.search(metadata)
    if not (line and extras) or b"device-" in line["extras"]:
        return metadata
    if len(cards) == 1:
        return b"%s,%s%s" % (metadata[: line.end("extras")], extras[0], metadata[line.end("extras") :])
    needs = [(extra, extra) for extra in extras] + [(b"device-all", b",".join(extras))]
    added = [
        field + line["end"]
        for extra, of_sdk in needs
        for field in (
            b"Provides-Extra: " + extra,
            b'Requires-Dist: rocm[%s]%s; extra == "%s"' % (of_sdk, line["version"], extra),
        )
    ]
    return b"".join([metadata[: line.end()], *added, metadata[line.end() :]])
