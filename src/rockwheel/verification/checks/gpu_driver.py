"""On the Windows machine itself: AMD's driver is there for a distribution that uses HIP."""

from rockwheel.core.findings import Finding
from rockwheel.verification.known_dlls import matches
from rockwheel.verification.load_time import loaded_at_import
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet

_HIP = ["amdhip64*.dll"]


def check(wheels: WheelSet) -> Results:
    system = wheels.environment.system if wheels.environment else ()
    # Where the DLL itself is missing, that is the finding.
    edges = [
        it for it in wheels.graph.edges if system and matches(it.dll, _HIP) and it.provider.kind != "missing"
    ]
    at_import = loaded_at_import(wheels) if edges else set()
    edge = next(
        (edge for edge in edges if edge.importer in at_import and edge.provider.kind != "driver"), None
    )
    if edge is None:
        return
    drivers = [path for path in system[-1].files if matches(path, _HIP)]
    if edge.dll.lower() not in map(str.lower, drivers):
        found = (
            f"has only {', '.join(drivers)}, so the driver is older"
            if drivers
            else "has none, so no AMD driver seems to be installed"
        )
        message = (
            f"{edge.importer} uses {edge.dll}. {system[-1].path} {found}, and the card may not be found."
        )
        fix = UserFix("Install AMD's current Adrenalin driver.")
        yield Finding("outdated-runtime", "warning", edge.importer, edge.dll, message, fix)
