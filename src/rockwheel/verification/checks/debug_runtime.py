"""No binary needs a runtime that only Visual Studio installs."""

from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    for edge in wheels.graph.edges:
        if is_listed(edge.dll, "debug"):
            message = f"{edge.importer} needs {edge.dll}, a debug runtime that may not be redistributed."
            fix = "Build it in Release mode, with /MD in place of /MDd."
            yield wheels.graph.finding(edge, "debug-runtime", "error", message, fix)
