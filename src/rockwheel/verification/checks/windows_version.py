"""No binary needs a DLL that some supported releases of Windows lack."""

from rockwheel.core.findings import Finding
from rockwheel.verification.known_dlls import group_of
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet


def check(wheels: WheelSet) -> Results:
    for edge in wheels.graph.edges:
        if (
            edge.provider.kind == "windows"
            and not edge.delayed
            and (first := group_of(edge.dll, "first-windows"))
        ):
            message = (
                f"{edge.importer} imports {edge.dll}, which came with {first}. Windows Server 2019 lacks it."
            )
            fix = (
                UserFix(f"Use {first} or later.")
                if wheels.environment
                else "Delay-load it, or say so in the docs."
            )
            chain = (*wheels.graph.chain(edge.importer), edge.dll)
            yield Finding("newer-windows", "warning", edge.importer, edge.dll, message, fix, chain)
