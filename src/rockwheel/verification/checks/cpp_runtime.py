"""No C++ runtime is too old for the code that will use it.

From toolset 14.40 a std::mutex is initialised by the compiler, and an older msvcp140.dll crashes on it.
"""

from collections.abc import Iterator

from rockwheel.formats.pe.image import Linkage
from rockwheel.verification.loading.import_graph import Edge
from rockwheel.verification.loading.known_dlls import matches
from rockwheel.verification.wheel_set import INSTALL_CPP_RUNTIME, Results, WheelSet

_BREAK = (14, 40)
_AFFECTED = {"_Mtx_lock", "_Mtx_trylock", "_Cnd_wait", "_Cnd_timedwait", "_Cnd_broadcast", "_Cnd_signal"}


def check(wheels: WheelSet) -> Results:
    for edge in wheels.graph.edges:
        user = wheels.graph.nodes[edge.importer]
        if user.linker < _BREAK or not matches(edge.dll, ["msvcp140*"]) or _AFFECTED.isdisjoint(edge.symbols):
            continue
        for where, runtime, fix in _candidates(wheels, edge):
            if runtime.machine == user.machine and (version := runtime.version or runtime.linker) < _BREAK:
                message = (
                    f"{edge.importer} was linked by toolset {user.linker[0]}.{user.linker[1]}, and {where} is "
                    f"version {version[0]}.{version[1]}. If that is loaded first, the import fails with WinError 1114."
                )
                yield wheels.graph.finding(edge, "outdated-runtime", "warning", message, fix)
                break


def _candidates(wheels: WheelSet, edge: Edge) -> Iterator[tuple[str, Linkage, str]]:
    """Each copy that the process might have loaded, with the fix if it is the old one."""
    if edge.provider.kind == "windows" and edge.provider.name:
        yield edge.provider.name, wheels.graph.nodes[edge.provider.name], INSTALL_CPP_RUNTIME
    for each in wheels.all:
        for path in each.named(edge.dll):
            if linkage := each.linkage(path):
                advice = "Ship the copy that comes with the toolset, or none."
                if wheels.environment:
                    advice = wheels.pip_fix(f"install --upgrade {each.name.name}")
                yield path if each is wheels.wheel else f"{path} of {each.label}", linkage, advice
