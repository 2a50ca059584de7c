"""No call goes through a pointer to the image base.

That is what is left when callers declare a function dllimport and the same DLL defines it without
dllexport: the linker drops the definition as unused.
"""

from rockwheel.core.findings import Finding, Skipped
from rockwheel.verification.wheel_set import Results, WheelSet, some

_FIX = (
    "Find the function that the linker names in warning LNK4217, and include the header that declares it "
    "in the file that defines it."
)


def check(wheels: WheelSet) -> Results:
    binaries = wheels.binaries
    faulty = [binary for binary in binaries if binary.base_calls]
    explain = wheels.expect.explain_dead_imports
    fix = (explain() if faulty and explain else "") or _FIX
    for binary in faulty:
        path, name = binary.path, binary.name
        lost = len({call.slot for call in binary.base_calls})
        functions = "a function" if lost == 1 else f"{lost} functions"
        places = some([f"+{call.address:#x}" for call in binary.base_calls])
        message = (
            f"{path} calls {functions} that the linker dropped (at {places}); it will crash at {name}+0x0."
        )
        yield Finding("dead-import", "error", path, name, message, fix, wheels.graph.chain(path))
    unread = [
        binary.path
        for binary in binaries
        if binary.is_library and binary.linkage
        if binary.linkage.machine != "x64" and not binary.linkage.portable
    ]
    if unread:
        yield Skipped("dead-imports", f"only x64 code is searched, which leaves out {some(unread)}")
