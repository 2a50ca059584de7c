"""Every DLL and extension is built for the machine of the wheel's platform tag."""

from rockwheel.core.findings import Finding
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    promised = wheels.wheel.machines
    reported = set()
    for binary in wheels.binaries:
        linkage, path = binary.linkage, binary.path
        if (
            promised
            and binary.is_library
            and linkage
            and not linkage.portable
            and linkage.machine not in promised
        ):
            reported.add(path)
            wanted = " or ".join(promised)
            message = f"{path} is built for {linkage.machine}, and the wheel's tag says {wanted}."
            fix = f"Ship the {wanted} build of {binary.name}."
            yield Finding("wrong-machine", "error", path, binary.name, message, fix, cause=linkage.machine)
    nodes = wheels.graph.nodes
    for edge in wheels.graph.edges:
        importer, provider = nodes[edge.importer], nodes.get(edge.provider.name)
        if (
            provider
            and provider.machine != importer.machine
            and not reported & {edge.importer, edge.provider.name}
        ):
            message = (
                f"{edge.importer} is {importer.machine} code, and {edge.provider.name} is {provider.machine}."
            )
            fix = f"Use the {importer.machine} build of {edge.dll}."
            chain = (*wheels.graph.chain(edge.importer), edge.provider.name)
            yield Finding("wrong-machine", "error", edge.importer, edge.dll, message, fix, chain)
