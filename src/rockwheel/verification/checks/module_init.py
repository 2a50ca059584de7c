"""An extension's init function has its module's name. A `.pyd` with none is a plain library, unless it is imported."""

import posixpath

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.wheel_set import Results, WheelSet, some

_PREFIXES = ("PyInit_", "PyModExport_")


def check(wheels: WheelSet) -> Results:
    imported = {edge.provider.name for edge in wheels.graph.edges}
    for binary in wheels.binaries:
        if not (binary.is_extension and binary.linkage) or binary.path in imported:
            continue
        module = binary.name.partition(".")[0]
        if module == "__init__":
            module = posixpath.basename(posixpath.dirname(binary.path))
        exported = [name for name in map(str, binary.linkage.exports) if name.startswith(_PREFIXES)]
        if not module.isascii() or any(it + module.replace("-", "_") in exported for it in _PREFIXES):
            continue
        if exported or wheels.wheel.code.imports_at_start(installed_path(binary.path)):
            has = some(exported, 3) or "no init function"
            message = f"{binary.path} exports {has}, and Python will look for PyInit_{module}."
            fix = "Give the file and the module in its source, as in PYBIND11_MODULE, the same name."
            yield Finding("bad-extension", "error", binary.path, binary.name, message, fix)
