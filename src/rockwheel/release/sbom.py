"""Lists a wheel's DLLs in a CycloneDX software bill of materials, at the place that PEP 770 gives it."""

import json
from collections.abc import Sequence
from typing import Any

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.utils import canonicalize_name

from rockwheel.formats.wheels.build_record import BuildRecord, StagedDll
from rockwheel.formats.wheels.packing import Member

SBOM_NAME = "sboms/rockwheel.cdx.json"


def sbom(name: str, version: str, members: Sequence[Member], record: BuildRecord | None) -> bytes:
    """Return the document as JSON. It has no time and no serial number, so the wheel stays reproducible."""
    purl = f"pkg:pypi/{canonicalize_name(name)}@{version.replace('+', '%2B')}"
    staged = {dll.path: dll for dll in record.staged_dlls or ()} if record else {}
    components = [
        _component(member, staged.get(member.name))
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


def _component(member: Member, staged: StagedDll | None) -> dict[str, Any]:
    """Return a DLL's entry. A staged DLL is another project's work, so it has its version, origin and licence."""
    component: dict[str, Any] = {
        "type": "library",
        "bom-ref": member.name,
        "name": member.name.rpartition("/")[2],
        "hashes": [{"alg": "SHA-256", "content": member.sha256}],
        "evidence": {"occurrences": [{"location": member.name}]},
    }
    if staged:
        component["version"] = staged.version
        component["pedigree"] = {"notes": staged.origin}
        component["licenses"] = [_licence(staged.licence)]
    return component


def _licence(text: str) -> dict[str, Any]:
    """Return a licence as an SPDX expression if it is one, and otherwise by its name."""
    try:
        return {"expression": canonicalize_license_expression(text)}
    except InvalidLicenseExpression:
        return {"license": {"name": text}}
