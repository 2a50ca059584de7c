"""Every DLL and extension is built for the machine of the wheel's platform tag."""

from rockwheel.core.findings import Finding
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    promised = wheels.wheel.machines
    reported = set()
    for binary in wheels.binaries:
        path = binary.path
        machine = binary.linkage.machine if binary.linkage and not binary.linkage.portable else None
        if promised and binary.is_library and machine not in (None, *promised):
            reported.add(path)
            wanted = " or ".join(promised)
            message = f"{path} is built for {machine}, and the wheel's tag says {wanted}."
            fix = f"Ship the {wanted} build of {binary.name}."
            yield Finding("wrong-machine", "error", path, binary.name, message, fix, cause=machine)
    nodes = wheels.graph.nodes
    for edge in wheels.graph.edges:
        importer, provider = edge.importer, edge.provider.name
        needed = nodes[importer].machine
        if provider in nodes and nodes[provider].machine != needed and not reported & {importer, provider}:
            message = f"{importer} is {needed} code, and {provider} is {nodes[provider].machine}."
            fix, chain = f"Use the {needed} build of {edge.dll}.", (*wheels.graph.chain(importer), provider)
            yield Finding("wrong-machine", "error", importer, edge.dll, message, fix, chain)
