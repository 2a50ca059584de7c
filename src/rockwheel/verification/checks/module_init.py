"""An extension's init function has its module's name. A `.pyd` with none at all is a plain library."""

import posixpath

from rockwheel.core.findings import Finding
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
        exported = [
            name for name in binary.linkage.exports if isinstance(name, str) and name.startswith(_PREFIXES)
        ]
        if exported and not {prefix + module.replace("-", "_") for prefix in _PREFIXES} & set(exported):
            message = f"{binary.path} exports {some(exported, 3)}, and Python will look for PyInit_{module}."
            fix = "Give the file and the module in its source, as in PYBIND11_MODULE, the same name."
            yield Finding("bad-extension", "error", binary.path, binary.name, message, fix)
