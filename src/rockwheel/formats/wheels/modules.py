"""Tells from the names of a wheel's files what its users import."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from rockwheel.formats.sources.rocm_init import FILE_NAME
from rockwheel.formats.wheels.wheel import installed_path

_NOT_THE_PRODUCT = ("test", "tests", "examples", "benchmarks", "docs", "tools", "scripts")


@dataclass(frozen=True)
class EntryModule:
    """Describes a package or a module that lies in no other package, so that an import can start at it."""

    name: str
    """The name has dots if the module lies in a namespace package."""
    file: str
    """The import starts at this file of the wheel: an `__init__.py`, another `.py` file or a `.pyd` file."""
    has_binaries: bool

    @property
    def is_package(self) -> bool:
        return self.file.endswith("/__init__.py")


def entry_modules(paths: Iterable[str]) -> list[EntryModule]:
    """Return the outermost packages of a wheel with these files, and the modules outside any package."""
    files = {installed_path(path): path for path in sorted(paths)}
    binaries = [path for path in files if path.lower().endswith((".pyd", ".dll"))]
    modules = []
    for path, file in files.items():
        if not path.endswith((".py", ".pyd")):
            continue
        *folders, file_name = path.split("/")
        parts = folders if file_name == "__init__.py" else [*folders, file_name.partition(".")[0]]
        outer_inits = ("/".join([*parts[:depth], "__init__.py"]) for depth in range(1, len(parts)))
        if parts and all(map(str.isidentifier, parts)) and not any(init in files for init in outer_inits):
            folder = "/".join([*parts, ""])
            has_binaries = any(binary == path or binary.startswith(folder) for binary in binaries)
            modules.append(EntryModule(".".join(parts), file, has_binaries))
    return modules


def top_module(project: str, paths: Iterable[str]) -> str | None:
    """Return the module that the project's users most likely import, or None if the wheel has no module."""

    def unlikeliness(module: EntryModule) -> tuple[bool, ...]:
        return (
            canonicalize_name(module.name) != canonicalize_name(project),
            module.name.partition(".")[0] in _NOT_THE_PRODUCT,
            module.name.rpartition(".")[2].startswith("_"),
            not module.has_binaries,
            not module.is_package,
        )

    modules = entry_modules(paths)
    return min(modules, key=unlikeliness).name if modules else None


def has_loader(paths: Iterable[str]) -> bool:
    """Return whether a wheel with these files loads the ROCm SDK's DLLs by itself."""
    return any(path.endswith(FILE_NAME) for path in paths)
