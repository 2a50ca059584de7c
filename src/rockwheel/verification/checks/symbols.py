"""Checks that every symbol which a binary imports is exported by its DLL, or by that version of Python."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from rockwheel.core.findings import Finding, Severity, Skipped
from rockwheel.formats.pe.demangle import overloads, plain_name, readable
from rockwheel.formats.pe.linkage import Symbol, forwarded_to
from rockwheel.verification.distributions.markers import tagged_minors
from rockwheel.verification.loading.import_graph import Edge, ImportGraph
from rockwheel.verification.loading.known_dlls import python_exporters
from rockwheel.verification.wheel_set import (
    INSTALL_CPP_RUNTIME,
    INSTALL_DRIVER,
    Results,
    WheelSet,
    short_list,
)

# Each search for another signature reads all the exports, and a wrong DLL lacks thousands of symbols.
_MAX_OVERLOAD_SEARCHES = 50
_LONGEST_FORWARDING = 32
_LONGEST_SIGNATURE = 500

_PYTHON_DLL = re.compile(r"python3(?P<minor>\d\d)?(?P<free_threaded>t?)\.dll", re.IGNORECASE)
_PUBLIC_PYTHON_NAME = re.compile(r"Py(?!Unstable)")
_OLDEST_KNOWN_MINOR = 10


def check_dll_exports(wheels: WheelSet) -> Results:
    """Report each imported name or ordinal that the providing DLL does not export."""
    graph = wheels.graph
    forwarding_targets = {
        (edge.importer, edge.dll.lower()): edge.provider.name for edge in graph.edges if edge.forwarded
    }
    searches_left = _MAX_OVERLOAD_SEARCHES
    # Taking one DLL at a time means that its exports are indexed only once.
    for edge in sorted(graph.edges, key=lambda edge: edge.provider.name):
        if edge.provider.name not in graph.nodes:
            continue
        exports = graph.nodes[edge.provider.name].exports
        for symbol in edge.symbols:
            if symbol not in exports:
                signatures = overloads(str(symbol), exports) if searches_left > 0 else []
                searches_left -= 1
                fault = "does not export it."
                if signatures:
                    fault += f" It exports {short_list([_spelled(other) for other in signatures], 3)}."
                yield _missing_symbol(wheels, edge, symbol, fault)
            elif not edge.forwarded and _forwards_in_a_circle(
                graph, forwarding_targets, edge.provider.name, symbol
            ):
                yield _missing_symbol(wheels, edge, symbol, "forwards it in a circle.")
    yield from _unseen_exports(wheels)


def check_python_exports(wheels: WheelSet) -> Results:
    """Report each function that a binary takes from Python's DLL and that this version of Python lacks."""
    unknown_pythons = set()
    for edge in wheels.graph.edges:
        dll = _PYTHON_DLL.fullmatch(edge.dll)
        if not dll or edge.provider.kind != "python" or edge.importer not in wheels.wheel.files:
            continue
        is_stable_abi = dll["minor"] is None
        minor = _minor_for_stable_abi(wheels) if is_stable_abi else int(dll["minor"])
        label = f"abi3{minor}" if is_stable_abi else f"3{minor}"
        if label not in python_exporters()["Py_Initialize"]:
            unknown_pythons.add(f"3.{minor}")
            continue
        for symbol in edge.symbols:
            if isinstance(symbol, str) and _python_lacks(symbol, label, bool(dll["free_threaded"])):
                yield _missing_python_symbol(wheels, edge, symbol, minor, is_stable_abi)
    for python in sorted(unknown_pythons):
        yield Skipped("symbols", f"rockwheel has no list of the exports of Python {python}")


def _unseen_exports(wheels: WheelSet) -> Results:
    """List the dependencies whose DLLs are imported but were not at hand."""
    dlls_by_requirement = defaultdict(set)
    for edge in wheels.graph.edges:
        if edge.provider.kind in ("dependency", "extra"):
            dlls_by_requirement[edge.provider.name].add(edge.dll)
    for requirement, dlls in sorted(dlls_by_requirement.items()):
        reason = f"the exports of {short_list(sorted(dlls))} were not seen; {wheels.how_to_add(requirement)}"
        yield Skipped("symbols", reason)


def _forwards_in_a_circle(
    graph: ImportGraph, forwarding_targets: Mapping[tuple[str, str], str], node: str, symbol: Symbol
) -> bool:
    """Return whether following a symbol from DLL to DLL never arrives at its code."""
    for _ in range(_LONGEST_FORWARDING):
        if node not in graph.nodes or symbol not in graph.nodes[node].exports.forwarders:
            return False
        dll, symbol = forwarded_to(graph.nodes[node].exports.forwarders[symbol])
        node = forwarding_targets[node, dll.lower()]
    return True


def _spelled(symbol: Symbol) -> str:
    """Return a symbol's signature for a message. A very long one is cut to the function's name."""
    signature = readable(symbol)
    return signature if len(signature) <= _LONGEST_SIGNATURE else f"{plain_name(str(symbol))}(...)"


def _missing_symbol(wheels: WheelSet, edge: Edge, symbol: Symbol, fault: str) -> Finding:
    return Finding(
        code="missing-symbol",
        severity=_severity(edge),
        file=edge.importer,
        subject=f"#{symbol}" if isinstance(symbol, int) else symbol,
        message=f"{edge.importer} needs {_spelled(symbol)} from {edge.provider.name}, which {fault}",
        fix=_how_to_match_builds(wheels, edge),
        chain=(*wheels.graph.chain(edge.importer), edge.provider.name),
        cause=edge.provider.name,
    )


def _how_to_match_builds(wheels: WheelSet, edge: Edge) -> str:
    """Return the fix for an importer and a DLL that were not built for each other."""
    if edge.provider.kind == "windows":
        return INSTALL_CPP_RUNTIME
    if edge.provider.kind == "driver":
        return INSTALL_DRIVER
    owner = next((other for other in wheels.others if edge.provider.name.startswith(f"{other.label}:")), None)
    if wheels.environment and owner:
        arguments = f"install --upgrade --force-reinstall {wheels.wheel.project} {owner.project}"
        return wheels.pip_fix(arguments, "to get a pair that was built together")
    return f"Rebuild it against this {edge.dll}, or use the {edge.dll} that it was built against."


def _severity(edge: Edge) -> Severity:
    """Return a warning for a delay-loaded symbol, since that fails only if it is called."""
    return "warning" if edge.delayed else "error"


def _python_lacks(symbol: str, label: str, is_free_threaded: bool) -> bool:
    """Return whether the Python DLL with this label in our table certainly does not export the symbol."""
    exporters = python_exporters().get(symbol)
    if exporters:
        return label not in exporters
    # Patch releases and free-threaded builds have private names that the table lacks.
    return not is_free_threaded and bool(_PUBLIC_PYTHON_NAME.match(symbol))


def _missing_python_symbol(
    wheels: WheelSet, edge: Edge, symbol: str, minor: int, is_stable_abi: bool
) -> Finding:
    message = f"{edge.importer} needs {symbol}, which {edge.dll} of Python 3.{minor} lacks."
    pythons = [f"3.{label[1:]}" for label in python_exporters().get(symbol, ()) if label.isdigit()]
    if pythons and not is_stable_abi:
        message += f" It is in Python {', '.join(pythons)}."
    fix = f"Compile it with the headers and the import library of Python 3.{minor}."
    finding = wheels.graph.finding(edge, "missing-symbol", _severity(edge), message, fix)
    return replace(finding, subject=symbol, cause=edge.dll)


def _minor_for_stable_abi(wheels: WheelSet) -> int:
    """Return the Python whose python3.dll counts: the environment's, or else the oldest that the wheel admits."""
    if wheels.environment and wheels.environment.python:
        return int(wheels.environment.python.removeprefix("3."))
    oldest_tagged = min(tagged_minors(wheels.wheel), default=0)
    requires_python = " ".join(wheels.wheel.metadata.fields.get("requires-python", ()))
    lower_bound = re.search(r">=\s*3\.(\d\d)\b", requires_python)
    return max(_OLDEST_KNOWN_MINOR, oldest_tagged, int(lower_bound[1]) if lower_bound else 0)
