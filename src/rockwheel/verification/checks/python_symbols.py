"""Every function that a binary takes from Python's DLL is in that version of Python."""

import re
from dataclasses import replace

from rockwheel.core.findings import Severity, Skipped
from rockwheel.verification.distributions.markers import tagged_minors
from rockwheel.verification.loading.known_dlls import python_exporters
from rockwheel.verification.wheel_set import Results, WheelSet

_PYTHON_DLL = re.compile(r"python3(\d\d)?(t?)\.dll", re.IGNORECASE)
_OLDEST = 10


def check(wheels: WheelSet) -> Results:
    unknown = set()
    for edge in wheels.graph.edges:
        dll = _PYTHON_DLL.fullmatch(edge.dll)
        if not dll or edge.provider.kind != "python" or edge.importer not in wheels.wheel.files:
            continue
        minor = int(dll[1]) if dll[1] else _minor_in_use(wheels)
        exporters, label = python_exporters(), f"3{minor}" if dll[1] else f"abi3{minor}"
        if label not in exporters["Py_Initialize"]:
            unknown.add(f"3.{minor}")
            continue
        for symbol in edge.symbols:
            if isinstance(symbol, str) and label not in exporters.get(symbol, ()):
                # Patch releases and free-threaded builds have private names that our table lacks.
                if symbol not in exporters and (dll[2] or not re.match(r"Py(?!Unstable)", symbol)):
                    continue
                others = [f"3.{each[1:]}" for each in exporters.get(symbol, ()) if each.isdigit()]
                message = f"{edge.importer} needs {symbol}, which {edge.dll} of Python 3.{minor} lacks."
                message += f" It is in Python {', '.join(others)}." if others and dll[1] else ""
                fix = f"Compile it with the headers and the import library of Python 3.{minor}."
                severity: Severity = "warning" if edge.delayed else "error"
                finding = wheels.graph.finding(edge, "missing-symbol", severity, message, fix)
                yield replace(finding, subject=symbol, cause=edge.dll)
    for python in sorted(unknown):
        yield Skipped("symbols", f"rockwheel has no list of the exports of Python {python}")


def _minor_in_use(wheels: WheelSet) -> int:
    """For the stable ABI: the environment's Python, or else the oldest that the wheel admits."""
    if wheels.environment and wheels.environment.python:
        return int(wheels.environment.python[2:])
    stated = re.search(r">=\s*3\.(\d\d)\b", " ".join(wheels.wheel.metadata.fields.get("requires-python", ())))
    return max(_OLDEST, *tagged_minors(wheels.wheel)[:1], int(stated[1]) if stated else 0)
