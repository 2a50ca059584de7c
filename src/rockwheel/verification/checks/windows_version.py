"""No binary needs a DLL that some supported releases of Windows lack."""

from rockwheel.verification.loading.known_dlls import group_of
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet


def check(wheels: WheelSet) -> Results:
    for edge in wheels.graph.edges:
        first = group_of(edge.dll, "first-windows")
        if first and edge.provider.kind == "windows" and not edge.delayed:
            message = (
                f"{edge.importer} imports {edge.dll}, which came with {first}. Windows Server 2019 lacks it."
            )
            fix = "Delay-load it, or say so in the docs."
            fix = UserFix(f"Use {first} or later.") if wheels.environment else fix
            yield wheels.graph.finding(edge, "newer-windows", "warning", message, fix)
