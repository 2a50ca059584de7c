"""Makes a wheel require the SDK's kernels for its GPUs, since `rocm[libraries]` alone brings only host code."""

import re
from collections.abc import Collection, Sequence

from rockwheel.core.targets import processor

_ROCM_REQUIREMENT = re.compile(
    rb"^Requires-Dist: *rocm *\[(?P<extras>[^\]\n]*\blibraries\b[^\]\n]*)\](?P<version>[^;\r\n]*)(?P<end>\r?\n)",
    re.MULTILINE,
)


def with_device_packages(metadata: bytes, targets: Sequence[str], in_sdk: Collection[str]) -> bytes:
    """Return METADATA that asks for the targets' device packages.

    A wheel for one GPU requires its package, and a wheel for several offers an extra for each. `in_sdk` lists
    the targets that have a package. METADATA that does not require `rocm[libraries]`, or that names device
    packages itself, is returned unchanged.
    """
    processors = list(dict.fromkeys(map(processor, targets)))
    device_extras = [f"device-{name}".encode() for name in processors if name in in_sdk]
    requirement = _ROCM_REQUIREMENT.search(metadata)
    if not requirement or not device_extras or b"device-" in requirement["extras"]:
        return metadata
    if len(processors) == 1:
        return _insert(metadata, requirement.end("extras"), b"," + device_extras[0])

    sdk_extras_by_own_extra = {extra: extra for extra in device_extras}
    sdk_extras_by_own_extra[b"device-all"] = b",".join(device_extras)
    fields = []
    for own_extra, sdk_extras in sdk_extras_by_own_extra.items():
        fields.append(b"Provides-Extra: " + own_extra)
        fields.append(
            b'Requires-Dist: rocm[%s]%s; extra == "%s"' % (sdk_extras, requirement["version"], own_extra)
        )
    return _insert(metadata, requirement.end(), b"".join(field + requirement["end"] for field in fields))


def _insert(text: bytes, position: int, addition: bytes) -> bytes:
    return text[:position] + addition + text[position:]
