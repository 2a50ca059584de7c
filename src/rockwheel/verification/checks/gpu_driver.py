"""On the Windows machine itself: AMD's driver is there for a distribution that uses HIP."""

from rockwheel.verification.loading.known_dlls import matches
from rockwheel.verification.loading.load_time import loaded_at_import
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet

_HIP = ["amdhip64*.dll"]
_NONE = "has none, so no AMD driver seems to be installed"


def check(wheels: WheelSet) -> Results:
    if not (wheels.environment and wheels.environment.system):
        return
    system32 = wheels.environment.system[-1]
    drivers = [path for path in system32.files if matches(path, _HIP)]
    found = f"has only {', '.join(drivers)}, so the driver is older" if drivers else _NONE
    for edge in wheels.graph.edges:
        # Where only the driver could provide the DLL, `missing-dll` is the finding.
        lacking = edge.dll.lower() not in map(str.lower, drivers) and edge.provider.kind not in (
            "missing",
            "driver",
        )
        if lacking and matches(edge.dll, _HIP) and edge.importer in loaded_at_import(wheels):
            message = (
                f"{edge.importer} uses {edge.dll}. {system32.path} {found}, and the card may not be found."
            )
            fix = UserFix("Install AMD's current Adrenalin driver.")
            yield wheels.graph.finding(edge, "outdated-runtime", "warning", message, fix)
            return
