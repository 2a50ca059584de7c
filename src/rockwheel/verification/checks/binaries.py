"""Checks each binary by itself: that it is readable, is for the right machine, and calls nothing that was dropped."""

from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.pe.image import NO_SIGNATURE
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.wheel_set import Results, WheelSet, short_list

_DEAD_IMPORT_FIX = (
    "Find the function that the linker names in warning LNK4217, and include the header that declares it "
    "in the file that defines it."
)


def check_readable(wheels: WheelSet) -> Results:
    """Report each DLL, extension or program that is not a valid PE file."""
    not_for_windows = []
    for binary in wheels.binaries:
        if binary.fault == NO_SIGNATURE and not binary.is_library:
            # Some packages carry scripts, or other systems' programs, under the name of a Windows program.
            not_for_windows.append(binary.path)
        elif binary.fault:
            message = f"{binary.path} is not a readable Windows binary: {binary.fault}."
            fix = "Build or copy it again. A Git LFS pointer, a link or a half-written file looks like this."
            if wheels.wheel.kind == "installed":
                fix = wheels.reinstall_fix()
            yield Finding("bad-binary", "error", binary.path, binary.name, message, fix, cause="unreadable")
    if not_for_windows:
        yield Skipped("programs", f"these are not Windows programs: {short_list(sorted(not_for_windows))}")


def check_machine(wheels: WheelSet) -> Results:
    """Report each library that is built for another machine than the wheel's tag names, or than its importer."""
    tagged = wheels.wheel.machines
    reported = set()
    for binary in wheels.binaries:
        machine = _machine_of_library(binary)
        if tagged and machine and machine not in tagged:
            reported.add(binary.path)
            wanted = " or ".join(tagged)
            message = f"{binary.path} is built for {machine}, and the wheel's tag says {wanted}."
            fix = f"Ship the {wanted} build of {binary.name}."
            yield Finding("wrong-machine", "error", binary.path, binary.name, message, fix, cause=machine)

    graph = wheels.graph
    for edge in graph.edges:
        importer, provider = edge.importer, edge.provider.name
        if provider not in graph.nodes or importer in reported or provider in reported:
            continue
        needed, provided = graph.nodes[importer].machine, graph.nodes[provider].machine
        if provided != needed:
            message = f"{importer} is {needed} code, and {provider} is {provided}."
            fix = f"Use the {needed} build of {edge.dll}."
            chain = (*graph.chain(importer), provider)
            yield Finding("wrong-machine", "error", importer, edge.dll, message, fix, chain)


def check_dead_imports(wheels: WheelSet) -> Results:
    """Report each binary that calls through a pointer to its own first byte, which crashes.

    That happens when callers declare a function dllimport and the same DLL defines it without dllexport.
    The linker then drops the definition as unused.
    """
    faulty = [binary for binary in wheels.binaries if binary.base_calls]
    fix = _DEAD_IMPORT_FIX
    if faulty and wheels.expect.explain_dead_imports:
        fix = wheels.expect.explain_dead_imports() or fix
    for binary in faulty:
        count = len({call.slot for call in binary.base_calls})
        functions = "a function" if count == 1 else f"{count} functions"
        addresses = short_list([f"+{call.address:#x}" for call in binary.base_calls])
        message = (
            f"{binary.path} calls {functions} that the linker dropped (at {addresses}); "
            f"it will crash at {binary.name}+0x0."
        )
        yield Finding(
            "dead-import", "error", binary.path, binary.name, message, fix, wheels.graph.chain(binary.path)
        )
    unsearched = [
        binary.path for binary in wheels.binaries if _machine_of_library(binary) not in (None, "x64")
    ]
    if unsearched:
        yield Skipped("dead-imports", f"only x64 code is searched, which leaves out {short_list(unsearched)}")


def _machine_of_library(binary: Binary) -> str | None:
    """Return the machine that a library needs. A program, a damaged file and one without machine code give None."""
    if binary.is_library and binary.linkage and not binary.linkage.portable:
        return binary.linkage.machine
    return None
