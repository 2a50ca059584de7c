"""Checks that Python can import the package's modules: they exist, have an init function, and suit NumPy."""

import posixpath
import re
from collections.abc import Callable, Set
from functools import cache
from itertools import islice

from rockwheel.core.findings import Finding, Severity
from rockwheel.formats.pe.numpy_abi import Numpy1Use
from rockwheel.formats.sources.python_source import ImportedName
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import dependencies
from rockwheel.verification.distributions.python_code import module_of
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.wheel_set import Results, WheelSet, short_list

_INIT_PREFIXES = ("PyInit_", "PyModExport_")
_MODULE_SUFFIXES = (".py", ".pyc", ".pyw", ".pyd", ".so")
# Code that does one of these can provide a module that has no file of its own.
_MAKES_MODULES = re.compile(
    rb"sys\.modules *\[[^\]\n]+\] *=[^=]|sys\.modules\.(?:update|setdefault)|meta_path|path_hooks"
    rb"|__path__(?:\[:\])? *\+?=[^=]|__path__\.(?:append|insert|extend)|declare_namespace"
)
# Code that does one of these can provide a name that is spelled nowhere in it.
_MAKES_NAMES = re.compile(rb"import +\*|__getattr__|globals\(\)|setattr\(|exec\(")
_MAX_MODULES_REPORTED = 20  # each one costs a search of all the extensions
_NUMPY_2_VERSIONS = ("2.0.0", "2.0.99", "2.99")


def check_init_functions(wheels: WheelSet) -> Results:
    """Report each extension whose init function has another name than its file.

    A `.pyd` with no init function at all is a plain library, unless the package imports it as a module.
    """
    code = wheels.wheel.code
    for binary in wheels.binaries:
        if not (binary.is_extension and binary.linkage) or binary.path in wheels.graph.imported:
            continue
        module = posixpath.basename(module_of(binary.path).removesuffix("/__init__"))
        if not module.isascii():  # Python encodes such a name
            continue
        init_functions = [
            name for name in map(str, binary.linkage.exports) if name.startswith(_INIT_PREFIXES)
        ]
        if any(prefix + module.replace("-", "_") in init_functions for prefix in _INIT_PREFIXES):
            continue
        path = installed_path(binary.path)
        # Code that loads the file by its path chooses the module's name itself.
        if code.imports_at_start(path) or (init_functions and not code.loads_by_path(path)):
            exported = short_list(init_functions, 3) or "no init function"
            message = f"{binary.path} exports {exported}, and Python will look for PyInit_{module}."
            fix = "Give the file and the module in its source, as in PYBIND11_MODULE, the same name."
            yield Finding("bad-extension", "error", binary.path, binary.name, message, fix)


def check_own_modules_exist(wheels: WheelSet) -> Results:
    """Report each of its own modules that a package always imports and that did not ship, often a compiled one.

    Parsing every file would be slow. So only the top files are read, unless the tag promises binaries and there is
    no extension at all: then every file that runs at import is read.
    """
    wheel = wheels.wheel
    if wheel.kind == "folder":
        return
    lacks_extensions = wheel.machines and not wheel.extensions
    modules_in = cache(lambda package: _modules_with_files(wheels, package))
    importer_by_module: dict[str, str] = {}
    for importer in wheel.code.files_at_start if lacks_extensions else wheel.code.entry_files:
        for imported in wheel.code.imports_of(importer):
            if module := _absent_module(wheel, importer, imported, modules_in):
                importer_by_module.setdefault(module, importer)
    for module, importer in islice(importer_by_module.items(), _MAX_MODULES_REPORTED):
        if not _may_make_modules(wheel, importer, posixpath.dirname(module)):
            yield _missing_module(wheels, importer, module)


def check_numpy_version(wheels: WheelSet) -> Results:
    """Report each binary that was compiled for NumPy 1 and would meet NumPy 2."""
    binaries = [binary for binary in wheels.binaries if binary.numpy1_use]
    if not binaries:
        return
    numpy = next((distribution for distribution in wheels.all if distribution.project == "numpy"), None)
    if numpy and numpy.name.version.major >= 2:
        for binary in binaries:
            yield _meets_numpy_2(wheels, binary, numpy)
    elif not numpy and not wheels.environment and _admits_numpy_2(wheels.wheel):
        for binary in binaries:
            message = (
                f"{binary.path} was compiled for NumPy 1, and the wheel lets pip install NumPy 2 beside it."
            )
            fix = "Build it against NumPy 2, which serves both versions, or require numpy<2."
            yield Finding("wrong-numpy", "warning", binary.path, "numpy", message, fix)


def _absent_module(
    wheel: Distribution, importer: str, imported: ImportedName, modules_in: Callable[[str], Set[str]]
) -> str | None:
    """Return the first module on the way to this import that belongs to the wheel's packages and has no file."""
    top_package, *submodules = imported.module.split("/")
    if imported.name and _must_be_a_submodule(wheel, importer, imported):
        submodules.append(imported.name)
    package = top_package
    for name in submodules:
        # Only below a plain package of this wheel do the files decide which modules exist.
        if not wheel.code.has(f"{package}/__init__.py"):
            return None
        module = f"{package}/{name}"
        if module not in modules_in(top_package):
            return module
        package = module
    return None


def _must_be_a_submodule(wheel: Distribution, importer: str, imported: ImportedName) -> bool:
    """Return whether the name in `from package import name` cannot be an attribute that the package defines."""
    init = f"{imported.module}/__init__.py"
    if imported.name in (None, "*") or str(imported.name).startswith("__") or not wheel.code.has(init):
        return False
    source = wheel.code.text(init)
    if importer == init:  # only the lines above the import have run
        source = b"\n".join(source.split(b"\n")[: imported.line - 1])
    return not _MAKES_NAMES.search(source) and str(imported.name).encode() not in source


def _modules_with_files(wheels: WheelSet, package: str) -> set[str]:
    """Return the modules and folders that the set's distributions put into a top-level package.

    A file that was lost after the install counts too, since the check of RECORD reports that.
    """
    modules = set()
    folders = set()
    owners = (distribution for distribution in wheels.all if package in distribution.packages)
    for owner in owners:
        for path in map(installed_path, (*owner.files, *owner.lost_files)):
            if path.endswith(_MODULE_SUFFIXES):
                modules.add(module_of(path))
            folder = path.rpartition("/")[0]
            while folder and folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
    return modules | folders


def _may_make_modules(wheel: Distribution, importer: str, package: str) -> bool:
    """Return whether the code that runs before an import from this package may create modules in memory."""
    sources = [importer]
    while package:
        sources.append(f"{package}/__init__.py")
        package = posixpath.dirname(package)
    imported = [name for path in sources for name in wheel.code.imports_of(path)]
    helpers = {f"{module}.py" for name in imported for module in (name.module, name.path)}
    return any(
        _MAKES_MODULES.search(wheel.code.text(path)) for path in (*sources, *helpers) if wheel.code.has(path)
    )


def _missing_module(wheels: WheelSet, importer: str, module: str) -> Finding:
    """Describe an absent module. It is only a warning if a binary or an absent dependency might supply it."""
    wheel = wheels.wheel
    dotted = module.replace("/", ".")
    message = f"{importer} imports {dotted}, which is not in {wheel.label} (ModuleNotFoundError)."
    if wheel.machines and not wheel.libraries:
        message += " Its tag promises compiled code, and it has none."
    name = posixpath.basename(module).encode()
    # An extension can register further modules as it starts, and a project may spread a package over several wheels.
    is_in_a_binary = any(wheel.mentions(path, name + b"\0") for path in wheel.extensions)
    at_hand = {distribution.project for distribution in wheels.others}
    is_in_a_dependency = any(
        dependency.project.startswith(f"{wheel.project.partition('-')[0]}-")
        and dependency.project not in at_hand
        for dependency in dependencies(wheel)
        if not dependency.extra
    )
    severity: Severity = "warning" if is_in_a_binary or is_in_a_dependency else "error"
    fix = (
        "See that the build makes that module, and that the wheel's package data or install rules include it."
    )
    return Finding("missing-module", severity, importer, dotted, message, fix)


def _meets_numpy_2(wheels: WheelSet, binary: Binary, numpy: Distribution) -> Finding:
    """Describe a binary for NumPy 1 beside NumPy 2. It is an error if the binary then cannot be imported."""
    cannot_start = binary.is_extension and binary.numpy1_use is Numpy1Use.HEADERS
    message = f"{binary.path} was compiled for NumPy 1, and NumPy {numpy.name.version} is beside it. "
    if cannot_start:
        message += "Its import fails with `_ARRAY_API not found` or `numpy.dtype size changed`."
    else:
        message += "It cannot exchange arrays with that NumPy."
    fix = "Build it against NumPy 2, which serves both versions, or require numpy<2."
    if wheels.environment:
        downgrade = wheels.environment.pip('install "numpy<2"')
        purpose = f"to get a build for NumPy 2. If there is none, run `{downgrade}`"
        fix = wheels.pip_fix(f"install --upgrade {wheels.wheel.project}", purpose)
    return Finding("wrong-numpy", "error" if cannot_start else "warning", binary.path, "numpy", message, fix)


def _admits_numpy_2(wheel: Distribution) -> bool:
    """Return whether the wheel requires NumPy, and in a way that some NumPy 2 satisfies."""
    required = [dependency for dependency in dependencies(wheel) if dependency.project == "numpy"]
    specifiers = [dependency.requirement.specifier for dependency in required if not dependency.extra]
    return bool(specifiers) and any(
        all(specifier.contains(version) for specifier in specifiers) for version in _NUMPY_2_VERSIONS
    )
