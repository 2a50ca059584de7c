"""Lists a wheel's DLLs in a CycloneDX software bill of materials, at the place that PEP 770 gives it."""

import json
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from rockwheel.formats.wheels.packing import Member

SBOM_NAME = "sboms/rockwheel.cdx.json"


def sbom(name: str, version: str, members: Sequence[Member]) -> bytes:
    """Return the document as JSON. It has no time and no serial number, so the wheel stays reproducible."""
    purl = f"pkg:pypi/{canonicalize_name(name)}@{version.replace('+', '%2B')}"
    components = [
        {
            "type": "library",
            "bom-ref": member.name,
            "name": member.name.rpartition("/")[2],
            "hashes": [{"alg": "SHA-256", "content": member.sha256}],
            "evidence": {"occurrences": [{"location": member.name}]},
        }
        for member in sorted(members, key=lambda member: member.name)
        if member.name.lower().endswith(".dll")
    ]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl},
            "tools": {"components": [{"type": "application", "name": "rockwheel"}]},
        },
        "components": components,
        "dependencies": [{"ref": purl, "dependsOn": [component["bom-ref"] for component in components]}],
    }
    return json.dumps(document, indent=1).encode() + b"\n"
