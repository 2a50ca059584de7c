"""Runs the install-rule check on what the real CMake and scikit-build-core write."""

import os
import re
import subprocess
import sys
import sysconfig

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance
from rockwheel.verification.provenance import Provenance, check_install_rules
from rockwheel.verification.run_checks import Expectations, check_wheel
from support.binaries import dll
from support.wheels import summary, write_tree

PYPROJECT = """
[project]
name = "demo"
version = "1.0"

[tool.scikit-build]
wheel.install-dir = "demo"
wheel.packages = ["demo"]
wheel.force-include = { "made/forced.dll" = "demo/lib/forced.dll", "extra" = "demo/lib" }

[[tool.scikit-build.overrides]]
if.env.STOPGAP = true
wheel.force-include = { "made/plain.dll" = "demo/lib/plain.dll" }
"""
RULES = r"""cmake_minimum_required(VERSION 3.27)
project(demo NONE)
install(FILES made/plain.dll made/forced.dll DESTINATION lib)
install(FILES made/plain.dll DESTINATION "${SKBUILD_PLATLIB_DIR}/demo/lib" RENAME renamed.dll)
install(FILES made/never.dll demo/lib/../absent.dll DESTINATION lib OPTIONAL)
install(FILES made/plain.dll DESTINATION lib RENAME excluded.dll EXCLUDE_FROM_ALL)
install(DIRECTORY demo/lib/ DESTINATION lib FILES_MATCHING PATTERN "libaotriton_v2*.so*")
install(DIRECTORY made/images DESTINATION lib PATTERN "old" EXCLUDE)
install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" -E echo \"\${CMAKE_INSTALL_PREFIX}/include\")")
install(CODE "
  if(EXISTS \"${CMAKE_BINARY_DIR}/_C.lib\")
    file(INSTALL \"${CMAKE_BINARY_DIR}/_C.lib\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib\")
  endif()")
add_subdirectory(sub)
"""
SUB_RULES = r"""set(made "${PROJECT_SOURCE_DIR}/made")
install(CODE "file(INSTALL \"${made}/coded.dll\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib\")")
install(CODE "file(COPY \"${made}/copied.dll\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib\")")
install(SCRIPT globbing.cmake)
"""
GLOBBING = """file(GLOB found "${CMAKE_CURRENT_LIST_DIR}/*.dll")
file(INSTALL ${found} DESTINATION "${CMAKE_INSTALL_PREFIX}/plugins")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    dlls = [f"made/{name}.dll" for name in ("plain", "forced", "coded", "copied")]
    dlls += ["demo/lib/copied.dll"]  # staged into the package, as PyTorch's DLLs are
    dlls += ["demo/lib/packaged.dll", "extra/by_folder.dll", "sub/globbed.dll"]
    files = {
        "pyproject.toml": PYPROJECT,
        "CMakeLists.txt": RULES,
        "sub/CMakeLists.txt": SUB_RULES,
        "sub/globbing.cmake": GLOBBING,
        "demo/__init__.py": "",
        "made/images/new/a.aks2": "image",
        **dict.fromkeys(dlls, dll()),
    }
    root = write_tree(tmp_path_factory.mktemp("project") / "with space", files)
    settings = {"build-dir": "build", "wheel.tags": "cp312-cp312-win_amd64"}
    code = f"from scikit_build_core.build import build_wheel; build_wheel('dist', {settings})"
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "CMAKE_GENERATOR": "Ninja"}
    subprocess.run([sys.executable, "-c", code], cwd=root, env=env, check=True)
    return root


def early(project, path, settings=None, env=None):
    """Return the messages of the check that runs after configure, for one required path."""
    findings = check_install_rules(project / "build", [f"demo/{path}"], settings or {}, env or {})
    return " ".join(finding.message for finding in findings)


def packed(project, **expect):
    """Return the report of the project's wheel, checked against its build folder."""
    (wheel,) = (project / "dist").iterdir()
    return check_wheel(wheel, Expectations(build_dir=project / "build", **expect))


@pytest.mark.parametrize(
    "path",
    [
        "lib/plain.dll",
        "lib/renamed.dll",
        "lib/never.dll",
        "lib/libaotriton_v2.so.1",
        "lib/images/new/",
        "lib/coded.dll",
        "plugins/anything.dll",
    ],
)
def test_a_path_that_a_rule_may_ship_goes_on(project, path):
    assert early(project, path) == ""


@pytest.mark.parametrize(
    "path",
    ["lib/packaged.dll", "lib/excluded.dll", "bin/plain.dll", "_rocm_init.py", "images/", "lib/images/old/a"],
)
def test_a_path_without_a_rule_stops_the_build(project, path):
    assert "no CMake install rule" in early(project, path)


@pytest.mark.parametrize(
    ("path", "settings", "env"),
    [
        ("lib/forced.dll", {}, {}),
        ("lib/by_folder.dll", {}, {}),
        ("lib/plain.dll", {}, {"STOPGAP": "1"}),
        ("lib/plain.dll", {"wheel.force-include.made": "${SKBUILD_PLATLIB_DIR}/demo/lib"}, {}),
        ("lib/absent.dll", {"wheel.force-include.demo": "demo"}, {}),
        ("lib/never.dll", {}, {"SKBUILD_WHEEL_FORCE_INCLUDE": "made=demo/lib"}),
        ("lib/images/new/", {}, {"SKBUILD_WHEEL_FORCE_INCLUDE": "made/plain.dll=demo/lib/images/new/b"}),
    ],
)
def test_a_force_include_is_refused_even_beside_a_rule(project, path, settings, env):
    assert "force-included" in early(project, path, settings, env)


def test_each_binary_names_what_shipped_it(project):
    report = packed(project, allow=(Allowance("not-installed-by-cmake", "forced.dll", "please"),))
    assert {file.path: file.shipped_by.rule or file.shipped_by.kind for file in report.binaries} == {
        "demo/lib/by_folder.dll": "force-include",
        "demo/lib/coded.dll": "sub/CMakeLists.txt:2",
        "demo/lib/copied.dll": "sub/CMakeLists.txt:3",
        "demo/lib/forced.dll": "force-include",
        "demo/lib/packaged.dll": "package-file",
        "demo/lib/plain.dll": "CMakeLists.txt:3",
        "demo/lib/renamed.dll": "CMakeLists.txt:4",
        "demo/plugins/globbed.dll": "sub/CMakeLists.txt:4",
    }
    assert summary(report) == [
        f"error not-installed-by-cmake {name}.dll" for name in ("by_folder", "forced", "packaged")
    ]


def test_an_optional_file_that_never_appeared_is_caught_after_packing(project):
    report = packed(project, required=("demo/lib/never.dll", "demo/lib/images/new/"))
    assert summary(report) == ["error missing-dll never.dll"]
    assert [(file.path, file.sha256, file.shipped_by.rule) for file in report.required] == [
        ("demo/lib/images/new/", "", "CMakeLists.txt:8")
    ]


def test_the_sources_of_every_kind_of_rule_and_of_force_includes_are_listed(project):
    sources = Provenance(project / "build", {}, {}).sources()
    names = {path.relative_to(project).as_posix() for path in sources if path.is_relative_to(project)}
    from_rules = {"made/plain.dll", "made/never.dll", "made/images"}
    from_code = {"made/coded.dll", "made/copied.dll", "sub/globbing.cmake", "sub"}
    assert names >= {*from_rules, *from_code, "extra", "demo"}
    assert not sources & set(project.parents)


def test_a_manifest_from_windows(project):
    manifest = project / "build/install_manifest.txt"
    before, report = manifest.read_text(encoding="utf-8"), packed(project)
    windows = re.sub(r"(?m)^.*/wheel/", "C:/Users/RUNNER~1/Temp/x/wheel/", before).replace("/", "\\")
    try:
        manifest.write_text(windows, encoding="utf-8", newline="\r\n")
        assert packed(project) == report
        manifest.unlink()
        with pytest.raises(UsageError, match="install_manifest"):
            packed(project)
    finally:
        manifest.write_text(before, encoding="utf-8")


def test_unusable_build_folders_and_settings(project, tmp_path):
    with pytest.raises(UsageError, match="File API"):
        check_install_rules(tmp_path, [], {}, {})
    with pytest.raises(UsageError, match="too old"):
        early(project, "lib/plain.dll", {"minimum-version": "99"})
