"""Every imported DLL has a provider."""

import posixpath
from difflib import get_close_matches

from rockwheel.core.findings import Finding, Severity
from rockwheel.verification.declared_providers import shipper_of
from rockwheel.verification.evidence import Evidence, Results
from rockwheel.verification.import_graph import Edge


def check(evidence: Evidence) -> Results:
    for edge in evidence.graph.edges:
        provider = edge.provider
        if provider.kind not in ("missing", "driver") and not provider.doubt:
            continue
        verb = "delay-loads" if edge.delayed else "forwards to" if edge.forwarded else "imports"
        cause, fix = _explain(edge, evidence)
        severity: Severity = "error" if provider.kind == "missing" and not edge.delayed else "warning"
        message = f"{edge.importer} {verb} {edge.dll}, {cause}."
        chain = (*evidence.graph.chain(edge.importer), edge.dll)
        yield Finding("missing-dll", severity, edge.importer, edge.dll, message, fix, chain)


def _explain(edge: Edge, evidence: Evidence) -> tuple[str, str]:
    provider = edge.provider
    folder = posixpath.dirname(edge.importer) or "the top folder"
    if provider.kind == "wheel":
        fix = f"Move it to {folder}, unless the package calls os.add_dll_directory for it."
        return f"which is at {provider.name}; {provider.doubt}", fix
    if provider.kind == "extra":
        fix = f"Require {provider.name} always, or load this binary only when it is installed."
        return f"which comes with {provider.name}, but {provider.doubt}", fix
    if provider.doubt:
        fix = "Ship a _rocm_init.py that names the library in preload_shortnames."
        return f"which comes with {provider.name}, but {provider.doubt}", fix
    shipper = shipper_of(edge.dll)
    if provider.kind == "driver":
        fix = "Load this binary only where that driver is installed"
        return "which only a GPU driver provides", f"{fix}, or require {shipper}." if shipper else f"{fix}."
    if near := _near_name(edge.dll, evidence):
        fix = f"Did you mean {near}? Link against that one, or ship {edge.dll} in {folder}."
    elif shipper and shipper != evidence.inventory.name.name:
        fix = f"Require a build of {shipper} that has it, or ship it in {folder}."
    else:
        fix = f"Ship it in {folder}. If another package provides it, name that with --with."
    return "which nothing provides", fix


def _near_name(dll: str, evidence: Evidence) -> str | None:
    paths = [binary.member.path for binary in evidence.inventory.binaries]
    paths += [path for sibling in evidence.siblings for path in sibling.files]
    stems = {_stem(path): posixpath.basename(path) for path in paths if path.lower().endswith(".dll")}
    nearest = get_close_matches(_stem(dll), stems, n=1, cutoff=0.85)
    return stems[nearest[0]] if nearest else None


def _stem(path: str) -> str:
    return posixpath.basename(path).lower().removeprefix("lib").removesuffix(".dll")
