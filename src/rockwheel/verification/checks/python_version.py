"""Checks that every extension is built, and named, for the Python that the wheel's tag promises."""

import posixpath
import re
from collections.abc import Set

from packaging.tags import Tag

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import PLATFORM_MACHINES, installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import tagged_minors
from rockwheel.verification.distributions.scan import is_extension, is_program
from rockwheel.verification.loading.import_graph import Edge
from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.wheel_set import Results, WheelSet

_TAGGED_SUFFIX = re.compile(r"\.cp(?P<version>\d+t?)-(?P<platform>\w+)\.pyd$", re.IGNORECASE)
_UNIX_SUFFIX = re.compile(r"\.(?:cpython-[^/.]+|abi3)\.so$")
_OTHER_INTERPRETERS = ("pypy", "graalpy")
_REBUILD = "Build it against the Python that the tag names, or correct the tag."


def check_extensions_fit_the_tag(wheels: WheelSet) -> Results:
    """Report each library that links another Python's DLL, and each extension whose name Python would pass over."""
    wheel = wheels.wheel
    if not wheel.name.tags:  # another tool than pip installed it, from no wheel
        return
    wrongly_linked = set()
    for edge in wheels.graph.edges:
        if _links_another_python(wheel, edge):
            wrongly_linked.add(edge.importer)
            message = f"{edge.importer} links {edge.dll}, and the wheel's tag says {_python_tags(wheel)}."
            yield Finding("wrong-python", "error", edge.importer, edge.dll, message, _REBUILD)
    for binary in wheels.binaries:
        if binary.is_extension and binary.linkage and binary.path not in wrongly_linked:
            finding = _misnamed_extension(wheels, binary.path, binary.linkage.machine)
            if finding and not wheel.code.loads_by_path(installed_path(binary.path)):
                yield finding


def check_unix_extensions(wheels: WheelSet) -> Results:
    """Report a Windows wheel whose only extensions are named for Linux or macOS, as a cross build may leave them."""
    wheel = wheels.wheel
    if wheel.extensions or not wheel.machines:
        return
    for path in filter(_UNIX_SUFFIX.search, wheel.files):
        if not (wheel.linkage(path) and wheel.code.loads_by_path(installed_path(path))):
            message = f"{path} is named for Linux or macOS, so Python on Windows does not see it."
            yield Finding("wrong-python", "error", path, ".so", message, "Give it the suffix .pyd.")


def check_environment_python(wheels: WheelSet) -> Results:
    """Report an installed distribution whose tag is for another Python than the environment has."""
    wheel = wheels.wheel
    python = wheels.environment.python if wheels.environment else None
    tagged = tagged_minors(wheel)
    if not (python and wheel.machines and tagged):
        return
    minor = int(python.removeprefix("3."))
    fits = minor in tagged if _exact_versions(wheel.name.tags) else minor >= tagged[0]
    if not fits:
        tags = _python_tags(wheel)
        message = f"{wheel.label} is for {tags}, and this environment has Python {python}."
        yield Finding("wrong-python", "error", wheel.dist_info, tags, message, wheels.reinstall_fix())


def _links_another_python(wheel: Distribution, edge: Edge) -> bool:
    """Return whether this is an import, by one of the wheel's libraries, of a Python DLL that the tags exclude."""
    if edge.importer not in wheel.files or is_program(edge.importer) or not is_listed(edge.dll, "python"):
        return False
    # A DLL may use a Python that the wheel brings along. An extension must use the one that is running.
    if edge.provider.kind != "python" and not is_extension(edge.importer):
        return False
    tags, dll = wheel.name.tags, edge.dll.lower()
    if dll.startswith("libpypy"):
        return not any(tag.interpreter.startswith("pp") for tag in tags)
    versions = _exact_versions(tags)
    suffix = _TAGGED_SUFFIX.search(edge.importer)
    if suffix and not versions:  # a wheel for many Pythons may hold an extension for each, told apart by name
        versions = {suffix["version"].lower()}
    abis = (*versions, *(tag.abi for tag in tags))
    stable_versions = {"3t" if abi.endswith("t") else "3" for abi in abis}
    return dll not in {f"python{version}.dll" for version in versions | stable_versions}


def _misnamed_extension(wheels: WheelSet, path: str, machine: str) -> Finding | None:
    """Return a finding if an `import` statement would not find this extension on every Python of the wheel's tag."""
    tags = wheels.wheel.name.tags
    versions = _exact_versions(tags)
    tagged = _TAGGED_SUFFIX.search(path)
    if tagged and versions and tagged["version"].lower() not in versions:
        message = f"{path} is named for another Python than the wheel's, which will not import it."
        return Finding("wrong-python", "error", path, f"cp{tagged['version']}", message, _REBUILD)

    stem, _, suffix = posixpath.basename(path).partition(".")
    plainly_named = posixpath.join(posixpath.dirname(path), f"{stem}.pyd")
    if plainly_named in wheels.wheel.files or path in wheels.graph.imported:
        return None
    rename = f"Name it {stem}.pyd."
    if tagged and any(tag.abi.startswith("abi3") for tag in tags):
        message = f"{path} is named for one Python, and the wheel's abi3 tag promises every later one too."
        fix = f"{rename} Or drop that tag."
        return Finding("wrong-python", "error", path, f"cp{tagged['version']}", message, fix)
    is_for_this_machine = tagged and PLATFORM_MACHINES.get(tagged["platform"].lower()) == machine
    if is_for_this_machine or suffix.startswith(_OTHER_INTERPRETERS):
        return None
    message = f"{path} has a suffix that no Python for {machine} looks for, so it cannot be imported."
    return Finding("wrong-python", "error", path, f".{suffix}", message, rename)


def _exact_versions(tags: Set[Tag]) -> set[str]:
    """Return the CPython versions that tags name exactly, such as `312` or `313t`. An abi3 tag names none."""
    versions = set()
    for tag in tags:
        if match := re.fullmatch(r"cp(\d\d+t?)[dmu]*", tag.interpreter if tag.abi == "none" else tag.abi):
            versions.add(match[1])
    return versions


def _python_tags(wheel: Distribution) -> str:
    """Return the wheel's tags without their platform, as in `cp312-cp312`."""
    return ", ".join(sorted({f"{tag.interpreter}-{tag.abi}" for tag in wheel.name.tags}))
