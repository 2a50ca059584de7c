"""Python must be able to import the package's modules, however its code loads them."""

import pytest

import rockwheel as api
from rockwheel.verification.likeliest_cause import by_likelihood
from support.binaries import dll
from support.wheels import install, make_wheel, summary

CORE = dll({"python312.dll": []}, ["PyInit__core"])
BY_SPEC = "spec = importlib.util.spec_from_file_location('demo.hip._core', path)"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("_core.abi3.pyd", f"path = join(here, '_core.abi3.pyd')\n{BY_SPEC}"),
        ("_core.abi3.pyd", f"path = next(f for f in listdir(here) if f.endswith('.pyd'))\n{BY_SPEC}"),
        ("_core.cp311-win_amd64.pyd", "torch.ops.load_library(next(here.glob('_core*')))"),
        ("_core.abi3.so", "ctypes.CDLL(here / '_core.abi3.so')"),
        ("renamed.pyd", f"path = here / 'renamed.pyd'\n{BY_SPEC}"),
    ],
)
def test_an_extension_that_is_loaded_by_its_path_may_have_any_name(verify, tmp_path, name, code):
    """comfy-kitchen 0.2.40 does this."""
    files = {"demo/__init__.py": "", f"demo/hip/{name}": CORE}
    assert not verify(files).ok
    files["demo/hip/__init__.py"] = code
    assert summary(verify(files)) == []
    site = install(tmp_path / "site", make_wheel(tmp_path, files))
    assert by_likelihood(api.verify_installed(site)) == []


@pytest.mark.parametrize(
    "code",
    [
        "ctypes.CDLL('other.dll')\nif ready:\n    from demo._core import *",
        f"from . import _core\n{BY_SPEC}",
    ],
)
def test_loading_some_other_file_by_path_excuses_no_name(verify, code):
    report = verify({"demo/__init__.py": code, "demo/_core.abi3.pyd": CORE})
    assert summary(report) == ["error wrong-python .abi3.pyd"]


@pytest.mark.parametrize("tag", ["cp312-cp312-win_amd64", "py3-none-any"])
@pytest.mark.parametrize(
    "code",
    [
        "from ._core import run",
        "from . import _core",
        "import demo._core as core",
        "from demo._core.linalg import *",
        "try:\n    from ._core import *\nexcept ImportError as error:\n    raise RuntimeError from error",
    ],
)
def test_a_wheel_without_its_compiled_module(verify, code, tag):
    """pygit2#857."""
    files = {"demo/__init__.py": code, "demo/_core.pyi": "", "demo/_core.c": ""}
    assert summary(verify(files, tag=tag)) == ["error missing-module demo._core"]
    assert summary(verify(files | {"demo/_core.cp312-win_amd64.pyd": CORE})) == []


def test_the_compiled_module_may_be_imported_further_down(verify):
    files = {"demo/__init__.py": "from .api import run", "demo/api.py": "from . import _core"}
    assert summary(verify(files)) == ["error missing-module demo._core"]


def test_one_compiled_module_of_two_is_absent(verify):
    files = {"demo/__init__.py": "from . import _core\nfrom ._fast import run", "demo/_core.pyd": CORE}
    assert summary(verify(files)) == ["error missing-module demo._fast"]
    files["demo/_core.pyd"] = dll(exports=["PyInit__core"], strings=["demo._fast"])
    assert summary(verify(files)) == ["warning missing-module demo._fast"]


@pytest.mark.parametrize(
    "files",
    [
        {"demo/__init__.py": "try:\n    from ._core import run\nexcept ImportError:\n    run = None"},
        {"demo/__init__.py": "with contextlib.suppress(ImportError):\n    from ._core import run"},
        {"demo/__init__.py": "if TYPE_CHECKING:\n    from ._core import run"},
        {"demo/__init__.py": "sys.modules['demo._core'] = load()\nfrom ._core import run"},
        {"demo/__init__.py": "__path__.append(elsewhere)\nfrom ._core import run"},
        {"demo/__init__.py": "from .six.moves import range", "demo/six.py": ""},
        {
            "demo/__init__.py": "from . import hook\nfrom ._core import run",
            "demo/hook.py": "sys.meta_path += [a]",
        },
        {"demo/__init__.py": "limit = 1\nfrom .api import run", "demo/api.py": "from . import limit"},
        {"demo/__init__.py": "from .data import table", "demo/data/table.py": ""},
        {"demo/__init__.py": "import numpy._core"},
    ],
)
def test_an_import_that_may_succeed_is_no_missing_module(verify, files):
    assert summary(verify(files)) == []


def test_another_wheel_of_the_project_may_hold_the_compiled_module(verify, tmp_path):
    files, requires = {"demo/__init__.py": "from ._core import run"}, ["demo-core"]
    assert summary(verify(files, requires=requires)) == ["warning missing-module demo._core"]
    core = make_wheel(tmp_path, {"demo/_core.pyd": CORE}, name="demo_core")
    assert summary(verify(files, requires=requires, siblings=(core,))) == []


# NumPy's headers and pybind11 leave these strings in a binary.
HEADERS_1 = ["numpy.core._multiarray_umath", "_ARRAY_API", "module compiled against ABI version 0x%x"]
HEADERS_2 = [*HEADERS_1, "numpy._core._multiarray_umath"]
PYBIND_1 = ["numpy.core.multiarray", "_ARRAY_API"]


def extension(strings):
    return {"demo/_core.pyd": dll({"python312.dll": []}, ["PyInit__core"], strings=strings)}


@pytest.mark.parametrize(
    ("strings", "numpy", "expected"),
    [
        (HEADERS_1, "2.1.2", ["error wrong-numpy numpy"]),
        (HEADERS_1, "1.26.4", []),
        (HEADERS_2, "2.1.2", []),
        (HEADERS_2, "1.26.4", []),
        (PYBIND_1, "2.1.2", ["warning wrong-numpy numpy"]),
        ([*PYBIND_1, "numpy._core"], "2.1.2", []),
    ],
)
def test_an_extension_for_numpy_1_beside_numpy_2(tmp_path, strings, numpy, expected):
    """pytorch#135013."""
    wheels = make_wheel(tmp_path, extension(strings)), make_wheel(tmp_path, {}, name="numpy", version=numpy)
    findings = by_likelihood(api.verify_installed(install(tmp_path / "site", *wheels)))
    assert summary(findings) == expected
    assert all("NumPy 2.1.2" in finding.message and "numpy<2" in finding.fix for finding in findings)


def test_a_wheel_for_numpy_1_must_say_so(verify):
    assert summary(verify(extension(HEADERS_1), requires=["numpy>=1.21"])) == ["warning wrong-numpy numpy"]
    assert summary(verify(extension(HEADERS_1), requires=["numpy>=1.21,<2"])) == []
