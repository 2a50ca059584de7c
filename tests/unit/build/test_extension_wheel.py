"""An extension's wheel gets a label, and a loader of the SDK's DLLs."""

import ast
import subprocess
import sys
from dataclasses import replace

import pytest
from packaging.version import Version

from rockwheel.build.extension_wheel import ExtensionSpec, fit_extension, with_first_line
from rockwheel.core.versions import extension_suffix, labelled_sdk, sortable_suffix
from rockwheel.formats.sources.rocm_init import parse_rocm_init
from rockwheel.formats.wheels.modules import top_module
from rockwheel.release.index.install_commands import installations
from support.binaries import dll
from support.wheels import make_wheel, write_tree

SPEC = ExtensionSpec("+torch2.14.rocm7.14.0.stable", "7.14.0", None, (), imports_torch=False, module="")
METADATA = {
    "demo-1.0+cu128.dist-info/METADATA": b"Name: demo\r\nVersion: 1.0+cu128\r\n\r\nVersion: 1.0+cu128"
}


@pytest.fixture
def fit(tmp_path):
    def run(files, spec=SPEC):
        folder = write_tree(tmp_path / "backend", {**METADATA, **files})
        version, contents = fit_extension(
            spec, "demo", "1.0+cu128", {n: folder / n for n in (*METADATA, *files)}
        )
        return version, {n: c if isinstance(c, bytes) else c.read_bytes() for n, c in contents.items()}

    return run


def test_the_label_replaces_the_projects_own_wherever_the_wheel_has_its_version(fit):
    version, files = fit({"demo-1.0+cu128.data/scripts/run": "1.0+cu128"})
    assert version == "1.0+torch2.14.rocm7.14.0.stable"
    assert files == {
        f"demo-{version}.dist-info/METADATA": f"Name: demo\r\nVersion: {version}\r\n\r\nVersion: 1.0+cu128".encode(),
        f"demo-{version}.data/scripts/run": b"1.0+cu128",
    }


def test_a_later_torch_or_sdk_gives_a_higher_version_that_still_names_its_sdk():
    builds = [
        ("2.9.1", "7.14.0"),
        ("2.14.0.dev20260101", "7.14.0"),
        ("2.14.0rc2", "7.14.0"),
        ("2.14.0rc10", "7.14.0"),
        ("2.14.0", "7.14.0rc1"),
        ("2.14.0", "7.14.0"),
        ("2.14.0a0+20260701091700.rocm7.14.0", "7.14.0"),
        ("2.14.0+rocm7.14.0.stable.post2", "7.14.0"),
        ("2.14.1", "7.14.0"),
    ]
    versions = [Version("1.0" + extension_suffix(sortable_suffix(sdk), torch)) for torch, sdk in builds]
    assert versions == sorted(set(versions))
    assert [labelled_sdk(version) for version in versions] == [sdk for _, sdk in builds]


def test_the_label_has_amds_spelling_if_the_sdks_part_has():
    assert extension_suffix("+rocm7.14.0", "2.14.0a0+rocm7.14.0") == "+torch2.14.rocm7.14.0"


def test_the_libraries_that_the_binaries_import_are_preloaded_with_those_of_the_recipe(fit):
    binary = dll({"rocblas.dll": ["f"], "MIOpen.dll": ["g"], "kernel32.dll": ["Sleep"]})
    _, files = fit({"demo/__init__.py": "", "demo/lib/k.dll": binary}, replace(SPEC, preloads=("hiprtc",)))
    loader = parse_rocm_init("", files["demo/_rocm_init.py"])
    assert loader.preloads == ("amd_comgr", "amdhip64", "hipblas", "miopen", "hiprtc")
    assert loader.version == "7.14.0"


def test_a_library_that_the_sdk_does_not_know_is_not_preloaded(fit):
    _, files = fit({"demo/__init__.py": ""}, replace(SPEC, sdk_libraries=("amdhip64",)))
    assert parse_rocm_init("", files["demo/_rocm_init.py"]).preloads == ("amdhip64",)


def test_a_projects_own_loader_stays(fit):
    own = {"demo/__init__.py": b"import os\n", "demo/_rocm_init.py": b"# mine\n"}
    assert fit(own)[1].items() >= own.items()


@pytest.mark.parametrize(
    ("file", "module"),
    [("demo/__init__.py", "demo"), ("demo.py", "demo"), ("space/demo/__init__.py", "space.demo")],
)
def test_torch_and_the_sdk_are_loaded_before_the_projects_first_statement(fit, tmp_path, file, module):
    _, files = fit({file: "print('project')"}, replace(SPEC, imports_torch=True))
    sdk = {"rocm_sdk.py": "def initialize_process(**_): print('sdk')", "torch.py": "print('torch')"}
    site = write_tree(tmp_path / "site", {**files, **sdk})
    done = subprocess.run(
        [sys.executable, "-c", f"import {module}"], cwd=site, capture_output=True, check=True
    )
    assert done.stdout.split() == [b"torch", b"sdk", b"project"]


@pytest.mark.parametrize(
    ("source", "statements_before"),
    [
        (b"", 0),
        (b"# only a comment", 0),
        (b'"""Doc."""', 1),
        (b'\xef\xbb\xbf"""Doc\r\nmore."""\r\nfrom __future__ import (\r\n  annotations)\r\nimport os\r\n', 2),
        (b"\xef\xbb\xbfimport os\n", 0),
        (b"# coding: latin-1\n@print\ndef f(): return '\xe9'\n", 0),
        (b"'a'.upper()\n", 0),
        (b'("Doc."\n " More.")\nfrom __future__ import annotations\nx = 1\n', 2),
    ],
)
def test_the_call_comes_after_only_the_docstring_and_the_future_imports(source, statements_before):
    changed = with_first_line(source, "load()")
    compile(changed, "module", "exec")
    statements = [ast.unparse(statement) for statement in ast.parse(changed).body]
    assert statements.pop(statements_before) == "load()"
    assert statements == [ast.unparse(statement) for statement in ast.parse(source).body]


@pytest.mark.parametrize(
    ("paths", "module"),
    [
        (["llama_cpp/__init__.py", "llama_cpp/lib/a.dll", "bin/convert.py", "aaa/__init__.py"], "llama_cpp"),
        (["my_demo/__init__.py", "other/__init__.py", "other/a.dll"], "my_demo"),
        (["_fast.cp312-win_amd64.pyd", "fast.py"], "fast"),
        (["x-1.data/platlib/fast.cp312-win_amd64.pyd"], "fast"),
        (["tests/__init__.py", "zeta/__init__.py", "zeta/sub/__init__.py"], "zeta"),
        (["lib/a.dll", "x-1.dist-info/METADATA"], None),
    ],
)
def test_the_module_to_import_comes_from_the_wheel(paths, module):
    assert top_module("my-demo", paths) == module


def test_the_indexs_commands_take_an_extensions_ordinary_requirements_from_pypi(tmp_path):
    requires = ["torch==2.14.0", "rocm[libraries]==7.14.0", "diskcache>=5", 'uvloop; os_name == "posix"']
    torch = make_wheel(tmp_path, {}, name="torch", version="2.14.0", requires=["sympy"])
    (with_extension,) = installations([torch, make_wheel(tmp_path, {}, requires=requires)], "URL")
    (torch_alone,) = installations([torch], "URL")
    assert with_extension.commands[0] == 'pip install "diskcache>=5"'
    assert (len(with_extension.commands), len(torch_alone.commands)) == (3, 2)
