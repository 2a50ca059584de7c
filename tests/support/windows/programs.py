"""Compiles the small Windows programs that the machine needs, with the Linux LLVM."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pefile

HERE = Path(__file__).parent
_FORWARDER = "forwards.dll"  # The name takes the place of kernel32.dll, so it has the same length.
_LAUNCHER_IMPORTS = [
    "CreateProcessW",
    "ExitProcess",
    "GetCommandLineW",
    "GetExitCodeProcess",
    "GetStartupInfoW",
    "WaitForSingleObject",
    "lstrcatW",
]


def windows_path(path):
    """Wine shows the whole Linux file system as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def windows_words(words):
    return [windows_path(word) if isinstance(word, Path) else word for word in words]


def write_launcher(llvm, program, *command, skip=0):
    line = subprocess.list2cmdline(windows_words(command))
    literal = "".join(f"\\x{ord(letter):x}" for letter in line)
    header = f'#define COMMAND L"{literal}"\n#define SKIP {skip}\n'
    flags = ["/entry:start", "/subsystem:console"]
    _build(llvm, "launcher.c", program, "kernel32.dll", _LAUNCHER_IMPORTS, flags, header)


def write_bcryptprimitives(llvm, folder):
    dll = folder / "bcryptprimitives.dll"
    flags = ["/dll", "/noentry", "/noimplib"]
    _build(llvm, "bcryptprimitives.c", dll, "advapi32.dll", ["SystemFunction036"], flags)


def write_with_quick_paths(llvm, program, copy):
    """Copy a program so that it calls quick_files.c, through a DLL that forwards its other calls to kernel32."""
    image = pefile.PE(data=program.read_bytes(), fast_load=True)
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    (kernel32,) = (entry for entry in image.DIRECTORY_ENTRY_IMPORT if entry.dll.lower() == b"kernel32.dll")
    targets = {symbol.name.decode(): f"kernel32.{symbol.name.decode()}" for symbol in kernel32.imports}
    targets |= {"GetFinalPathNameByHandleW": "final_path", "GetFileInformationByHandle": "file_information"}
    flags = [
        "/dll",
        "/noentry",
        "/noimplib",
        *(f"/export:{name}={target}" for name, target in targets.items()),
    ]
    imports = ["NtQueryInformationFile", "NtQueryObject", "RtlSetLastWin32Error"]
    _build(llvm, "quick_files.c", copy.with_name(_FORWARDER), "ntdll.dll", imports, flags)
    shutil.copy(program, copy)
    with copy.open("r+b") as file:
        file.seek(image.get_offset_from_rva(kernel32.struct.Name))
        file.write(_FORWARDER.encode())


def _build(llvm, source, output, dll, imports, link_flags, header=""):
    output.parent.mkdir(parents=True, exist_ok=True)
    compile_flags = ["--target=x86_64-pc-windows-msvc", "/c", "/O1", "/GS-", "/Zl", "/I.", "/Fomain.obj"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "command.h").write_text(header)
        Path(scratch, "system.def").write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *imports]))
        for tool, *arguments in (
            ["llvm-lib", "/machine:x64", "/def:system.def", "/out:system.lib"],
            ["clang-cl", *compile_flags, "--", HERE / source],
            ["lld-link", "/nodefaultlib", *link_flags, "main.obj", "system.lib", f"/out:{output}"],
        ):
            subprocess.run([llvm / tool, *arguments], cwd=scratch, check=True)
