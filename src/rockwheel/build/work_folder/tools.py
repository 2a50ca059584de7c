"""Notices a change of compiler or linker. ninja cannot, since the commands and their inputs stay the same."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.work_folder.flag_paths import find_flag_paths
from rockwheel.build.work_folder.ninja_folder import NinjaFolder
from rockwheel.build.work_folder.state import CMakeRecord
from rockwheel.formats.cmake.ninja import read_outputs
from rockwheel.system.files import remove, sha256
from rockwheel.system.snapshot import fingerprint, signature
from rockwheel.toolchain.discover import Toolchain

HOST, DEVICE, LINK = "host", "device", "link"
"""These are the kinds of tool: the C++ compiler, the HIP compiler and the linker."""

_VARIABLES = {
    HOST: ("INCLUDE", "EXTERNAL_INCLUDE", "CL", "_CL_", "CPATH", "CCC_OVERRIDE_OPTIONS"),
    DEVICE: ("HIPCC_COMPILE_FLAGS_APPEND",),
    LINK: ("LIB", "LINK", "_LINK_", "HIPCC_LINK_FLAGS_APPEND"),
}
_OUTPUT_SUFFIXES = {DEVICE: (".hip.obj", ".cu.obj", ".hip.o", ".cu.o"), LINK: (".dll", ".pyd", ".exe")}
_WARNINGS = {
    HOST: "The compiler or the C++ toolset has changed, so everything is compiled again.",
    DEVICE: "The HIP compiler or its device libraries have changed, so the kernels are compiled again.",
    LINK: "The linker or its libraries have changed, so the binaries are linked again.",
}


@dataclass(frozen=True)
class Tools:
    """Lists, for each kind of tool, the files and the values of the variables that decide what it writes."""

    files: Mapping[str, list[Path]]
    variables: Mapping[str, list[str]]

    @classmethod
    def of(cls, toolchain: Toolchain, environment: Mapping[str, str], cmake_folder: Path) -> "Tools":
        """Find the tools of a build that has this toolchain and environment."""
        values = {name.upper(): value for name, value in environment.items()}
        device_files = list(toolchain.sdk.bin.glob("hipcc*"))
        if "HIP_DEVICE_LIB_PATH" in values:
            device_files += Path(values["HIP_DEVICE_LIB_PATH"]).glob("*.bc")
        files = {
            HOST: [toolchain.llvm.tool("clang-cl")],
            DEVICE: [toolchain.llvm.tool("clang++"), *sorted(device_files)],
            LINK: [toolchain.llvm.tool("lld-link")],
        }
        variables = {}
        for kind, names in _VARIABLES.items():
            variables[kind] = [values.get(name, "") for name in names]
            # A variable such as CL may name a response file.
            files[kind] += map(Path, sorted(find_flag_paths(" ".join(variables[kind]), cmake_folder).files))
        return cls(files, variables)

    def signatures(self) -> str:
        """Return a digest that is quick to take, and that changes whenever a tool may have changed."""
        files = [file for kind in self.files for file in self.files[kind]]
        return fingerprint([[(file, signature(file)) for file in files], self.variables])

    def digests(self) -> dict[str, str]:
        """Return a digest of each kind's content, which stays the same if the tools are installed again."""
        digests = {}
        for kind, files in self.files.items():
            contents = [sha256(file) for file in files if file.is_file()]
            digests[kind] = fingerprint([contents, self.variables[kind]])
        return digests


def discard_for_changed_tools(
    folder: NinjaFolder, record: CMakeRecord, tools: Tools, warn: Callable[[str], None]
) -> None:
    """Remove what was made by a tool that has changed since, and record today's tools."""
    signatures = tools.signatures()
    digests = record.tools if record.tool_signatures == signatures else tools.digests()
    changed_kinds = [kind for kind in digests if record.tools.get(kind) != digests[kind]]
    if HOST in changed_kinds or not folder.path.exists():
        if record.tools and folder.path.exists():
            warn(_WARNINGS[HOST])
        folder.clear()
        record.forget_outputs()
    else:
        for kind in changed_kinds:
            warn(_WARNINGS[kind])
            folder.discard(
                name for name in read_outputs(folder.path) if name.endswith(_OUTPUT_SUFFIXES[kind])
            )
            remove(folder.path / "CMakeCache.txt")  # It holds the results of probing the old tool.
    record.tools = digests
    record.tool_signatures = signatures
