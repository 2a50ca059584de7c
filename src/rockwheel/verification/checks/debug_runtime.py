"""No binary needs a runtime that only Visual Studio installs."""

from rockwheel.core.findings import Finding
from rockwheel.verification.evidence import Evidence, Results
from rockwheel.verification.known_dlls import is_listed


def check(evidence: Evidence) -> Results:
    for edge in evidence.graph.edges:
        if is_listed(edge.dll, "debug"):
            message = f"{edge.importer} needs {edge.dll}, a debug runtime that may not be redistributed."
            fix = "Build it in Release mode, with /MD in place of /MDd."
            chain = (*evidence.graph.chain(edge.importer), edge.dll)
            yield Finding("debug-runtime", "error", edge.importer, edge.dll, message, fix, chain)
