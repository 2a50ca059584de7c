"""Compiles the small Windows programs that the machine needs, with the Linux LLVM."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pefile

HERE = Path(__file__).parent
_HEAP_API_SET = "api-ms-win-crt-heap-l1-1-0.dll"
_HEAP_FUNCTIONS = ["_aligned_free", "_aligned_malloc", "_msize", "calloc", "free", "malloc", "realloc"]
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
    _build(llvm, "launcher.c", program, {"kernel32.dll": _LAUNCHER_IMPORTS}, flags, header)


def write_bcryptprimitives(llvm, folder):
    dll = folder / "bcryptprimitives.dll"
    flags = ["/dll", "/noentry", "/noimplib"]
    _build(llvm, "bcryptprimitives.c", dll, {"advapi32.dll": ["SystemFunction036"]}, flags)


def write_tuned_for_wine(llvm, program, copy):
    """Copy a program so that it calls quick_files.c and quick_heap.c where Wine's own functions are slow."""
    shutil.copy(program, copy)
    replacements = {
        "GetFinalPathNameByHandleW": "final_path",
        "GetFileInformationByHandle": "file_information",
    }
    imports = {"ntdll.dll": ["NtQueryInformationFile", "NtQueryObject", "RtlSetLastWin32Error"]}
    _redirect_imports(llvm, copy, "kernel32.dll", "kernel32", "quick_files.c", replacements, imports)

    replacements = {name: f"quick_{name.lstrip('_')}" for name in _HEAP_FUNCTIONS}
    imports = {
        "ntdll.dll": ["NtAllocateVirtualMemory", "RtlAcquireSRWLockExclusive", "RtlReleaseSRWLockExclusive"],
        "ucrtbase.dll": [*_HEAP_FUNCTIONS, "memcpy", "memset"],
    }
    _redirect_imports(llvm, copy, _HEAP_API_SET, "ucrtbase", "quick_heap.c", replacements, imports)


def _redirect_imports(llvm, program, dll, provider, source, replacements, imports):
    """Make a program load a DLL of `source` in place of `dll`. It forwards what it lacks to `provider`."""
    image = pefile.PE(data=program.read_bytes(), fast_load=True)
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    (entry,) = (entry for entry in image.DIRECTORY_ENTRY_IMPORT if entry.dll.lower() == dll.encode())
    targets = {symbol.name.decode(): f"{provider}.{symbol.name.decode()}" for symbol in entry.imports}
    exports = [f"/export:{name}={target}" for name, target in (targets | replacements).items()]
    # The new name is written over the old one, so it must not be longer.
    new_name = source.removeprefix("quick_").replace(".c", ".dll")
    _build(llvm, source, program.with_name(new_name), imports, ["/dll", "/noentry", "/noimplib", *exports])
    with program.open("r+b") as file:
        file.seek(image.get_offset_from_rva(entry.struct.Name))
        file.write(new_name.encode() + b"\0")


def _build(llvm, source, output, imports, link_flags, header=""):
    """Compile and link one C file. `imports` names the functions that it takes from each DLL."""
    output.parent.mkdir(parents=True, exist_ok=True)
    compile_flags = ["--target=x86_64-pc-windows-msvc", "/c", "/O1", "/GS-", "/Zl", "/I.", "/Fomain.obj"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "command.h").write_text(header)
        commands = [["clang-cl", *compile_flags, "--", HERE / source]]
        for dll, functions in imports.items():
            Path(scratch, f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *functions]))
            commands.append(["llvm-lib", "/machine:x64", f"/def:{dll}.def", f"/out:{dll}.lib"])
        libraries = [f"{dll}.lib" for dll in imports]
        commands.append(["lld-link", "/nodefaultlib", *link_flags, "main.obj", *libraries, f"/out:{output}"])
        for tool, *arguments in commands:
            subprocess.run([llvm / tool, *arguments], cwd=scratch, check=True)
