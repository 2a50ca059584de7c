"""Wine is the judge: a wheel passes verify exactly if its extension imports."""

import struct
import subprocess

import pytest

import rockwheel
from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.linkage import read_linkage
from rockwheel.verification.loading.known_dlls import python_exporters
from support.wheels import make_wheel, summary, write_tree

ADDS_LIB = "import os\nos.add_dll_directory(os.path.join(os.path.dirname(__file__), 'lib'))\n"
# Wine lets a missing symbol pass until it is called.
EXTENSION = """
__declspec(dllimport) void *PyModuleDef_Init(void *), NEEDED(int);
static const void *definition[13] = {(void *)1, 0, 0, 0, 0, "_C"};
__declspec(dllexport) void *INIT(void) { NEEDED(0); return PyModuleDef_Init(definition); }
"""


class Linker:
    def __init__(self, llvm, folder):
        self.llvm, self.folder = llvm, folder

    def run(self, tool, *arguments):
        subprocess.run([self.llvm / tool, *arguments], cwd=self.folder, check=True)

    def dll(self, source, imports=()):
        write_tree(self.folder, {"a.c": source})
        self.run("clang-cl", "--target=x86_64-pc-windows-msvc", "/c", "/GS-", "/Zl", "a.c")
        for number, (dll, symbol) in enumerate(imports):
            write_tree(self.folder, {"a.def": f"LIBRARY {dll}\nEXPORTS\n{symbol}\n"})
            self.run("llvm-lib", "/def:a.def", "/machine:x64", f"/out:{number}.lib")
        libraries = (f"{number}.lib" for number in range(len(imports)))
        self.run("lld-link", "/dll", "/noentry", "/nodefaultlib", "/out:a.dll", "a.obj", *libraries)
        return (self.folder / "a.dll").read_bytes()

    def extension(self, dll="kernel32.dll", symbol="Sleep", init="PyInit__C"):
        source = EXTENSION.replace("NEEDED", symbol).replace("INIT", init)
        return self.dll(source, [("python312.dll", "PyModuleDef_Init"), (dll, symbol)])

    def needing(self, dll, at):
        library = self.dll("__declspec(dllexport) void f(void) {}")
        return {"demo/_C.pyd": self.extension(dll, "f"), f"{at}/{dll}": library}

    def edited(self, offset, layout, value):
        """With a field changed, at an offset from the PE signature."""
        content = bytearray(self.extension())
        struct.pack_into(layout, content, struct.unpack_from("<I", content, 0x3C)[0] + offset, value)
        return {"demo/_C.pyd": bytes(content)}


def importing(dll, symbol):
    return lambda link: {"demo/_C.pyd": link.extension(dll, symbol)}


def named(name):
    return lambda link: {f"demo/{name}": link.extension()}


CASES = {
    "plain name": (named("_C.pyd"), None),
    "tagged name": (named("_C.cp312-win_amd64.pyd"), None),
    "win32 name": (named("_C.cp312-win32.pyd"), "wrong-python"),
    "abi3 name": (named("_C.abi3.pyd"), "wrong-python"),
    "Linux name": (named("_C.cpython-312-x86_64-linux-gnu.so"), "wrong-python"),
    "another init": (lambda link: {"demo/_C.pyd": link.extension(init="PyInit__C_")}, "bad-extension"),
    "folder not added": (lambda link: link.needing("a.dll", "demo/lib"), "missing-dll"),
    "folder added": (lambda link: link.needing("a.dll", "demo/lib") | {"demo/__init__.py": ADDS_LIB}, None),
    "a.drv": (lambda link: link.needing("a.drv", "demo"), None),
    "liba.dll.1": (lambda link: link.needing("liba.dll.1", "demo"), None),
    "API set": (importing("api-ms-win-core-synch-l1-2-0.dll", "Sleep"), None),
    "unknown API set": (importing("api-ms-win-core-nothing-l1-1-0.dll", "Sleep"), "missing-dll"),
    "unknown level of an API set": (importing("api-ms-win-core-synch-l9-1-0.dll", "Sleep"), "missing-dll"),
    "symbol of 3.12": (importing("python312.dll", "PyErr_GetRaisedException"), None),
    "symbol of 3.13": (importing("python312.dll", "PyDict_GetItemRef"), "missing-symbol"),
    "stable symbol of 3.13": (importing("python3.dll", "PyDict_GetItemRef"), "missing-symbol"),
    "small SizeOfImage": (lambda link: link.edited(80, "<I", 0x2000), "bad-binary"),
}


@pytest.mark.parametrize(("make", "code"), CASES.values(), ids=CASES)
def test_our_verdict_is_wines(llvm, windows_python, tmp_path, make, code):
    wheel = make_wheel(tmp_path, {"demo/__init__.py": "", **make(Linker(llvm, tmp_path))})
    report = rockwheel.verify(wheel)
    imported = windows_python.run(wheel, "import demo._C", tmp_path / "site")
    assert report.ok == (imported.code == 0), imported.complaint
    assert [line.split()[:2] for line in summary(report)] == ([["error", code]] if code else [])


def test_our_table_has_the_public_exports_of_the_real_python(windows_python):
    with windows_python.executable.with_name("python312.dll").open("rb") as file:
        exported = {str(symbol) for symbol in read_linkage(Image(file)).exports}
    listed = {symbol for symbol, exporters in python_exporters().items() if "312" in exporters}
    assert len(listed) > 1000
    assert [symbol for symbol in exported ^ listed if symbol.startswith("Py")] == []
