from dataclasses import replace
from pathlib import Path

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.toolchain.msvc import msvc_environment
from rockwheel.toolchain.sysroot import with_winsysroot
from support.wheels import write_tree

KIT = "Windows Kits/10"
FILES = [
    *(
        f"VC/Tools/MSVC/{version}/{file}"
        for version in ("14.9.0", "14.44.1")
        for file in ("include/vector", "lib/x64/a.lib")
    ),
    "VC/Redist/MSVC/14.44.0/x64/a.dll",
    "VC/Redist/MSVC/v143/MergeModules/a.msm",
    *(f"{KIT}/Include/10.0.26100.0/{folder}/a.h" for folder in ("ucrt", "shared", "um")),
    f"{KIT}/Include/wdf/a.h",
    *(f"{KIT}/Lib/10.0.26100.0/{folder}/x64/a.lib" for folder in ("ucrt", "um")),
]


@pytest.fixture
def prompt(host, tmp_path):
    def read(files):
        root = write_tree(tmp_path / "sys root", dict.fromkeys(files, ""))
        variables = msvc_environment(with_winsysroot(replace(host, cache=tmp_path / "cache"), root))
        return {
            name: [
                Path(each).relative_to(root).as_posix()
                for each in variables[name].split(";")
                if "sys root" in each
            ]
            for name in ("INCLUDE", "LIB", "VCTOOLSREDISTDIR")
        }

    return read


@pytest.mark.parametrize("spell", [str, str.lower])
def test_the_newest_versions_become_a_developer_prompt(prompt, spell):
    expected = {
        "INCLUDE": ["VC/Tools/MSVC/14.44.1/include"]
        + [f"{KIT}/Include/10.0.26100.0/{folder}" for folder in ("ucrt", "shared", "um")],
        "LIB": ["VC/Tools/MSVC/14.44.1/lib/x64"]
        + [f"{KIT}/Lib/10.0.26100.0/{folder}/x64" for folder in ("ucrt", "um")],
        "VCTOOLSREDISTDIR": ["VC/Redist/MSVC/14.44.0"],
    }
    assert prompt(map(spell, FILES)) == {name: list(map(spell, paths)) for name, paths in expected.items()}


@pytest.mark.parametrize(
    ("left_out", "named"),
    [
        ("VC/Tools", "VC/Tools/MSVC/<version>"),
        ("14.44.1/lib", "VC/Tools/MSVC/14.44.1/lib/x64"),
        ("um/x64", f"{KIT}/Lib/10.0.26100.0/um/x64"),
    ],
)
def test_a_missing_folder_is_named(prompt, left_out, named):
    with pytest.raises(UsageError) as caught:
        prompt(file for file in FILES if left_out not in file)
    assert caught.value.message.endswith(f"has no folder {named}.")


def test_a_new_file_changes_no_variable(host, tmp_path):
    """Or the next build would discard every object."""
    host, root = (
        replace(host, cache=tmp_path / "cache"),
        write_tree(tmp_path / "root", dict.fromkeys(FILES, "")),
    )
    before = msvc_environment(with_winsysroot(host, root))
    write_tree(
        root, {f"{KIT}/Lib/10.0.26100.0/um/x64/UserEnv.Lib": "", f"{KIT}/Include/10.0.26100.0/um/New.h": ""}
    )
    after = msvc_environment(with_winsysroot(host, root))
    assert after == before
    assert any(Path(folder, "userenv.lib").exists() for folder in after["LIB"].split(";"))


def test_a_sysroot_that_is_not_there_is_not_called_incomplete(host, tmp_path):
    with pytest.raises(UsageError, match="absent is not a folder"):
        with_winsysroot(host, tmp_path / "absent")
