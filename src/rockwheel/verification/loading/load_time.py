"""Which binaries are loaded by importing a package, and not later, on demand."""

from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.loading.loader import folder_of
from rockwheel.verification.wheel_set import WheelSet


def loaded_at_import(wheels: WheelSet) -> set[str]:
    """Nodes of the import graph."""
    code = wheels.wheel.code

    def is_root(binary: Binary) -> bool:
        if binary.is_extension:
            return not code.imports_on_demand(installed_path(binary.path))
        folder = folder_of(binary.path)
        return binary.is_library and (is_listed(folder, "loaded-whole") or code.loads_whole(folder))

    return wheels.graph.loaded_with(binary.path for binary in wheels.binaries if is_root(binary))
