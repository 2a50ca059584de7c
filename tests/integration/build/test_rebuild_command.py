"""Builds one release of the sample with inputs of every kind, and builds its wheels again from their records."""

import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from rockwheel import data
from rockwheel.formats.wheels.build_record import read_build_record
from support.runs import Sample, commit, git, members, rockwheel
from support.stub_machine import machine
from support.wheels import write_tree

REPOSITORY = "https://github.com/example/pytorch"
PASSWORD, TOKEN = "correct-horse-battery", "hunter2hunter2"
NOTE = "--- /dev/null\n+++ b/torch/{0}.py\n@@ -0,0 +1 @@\n+# {0}\n"
PREFIX_SCRIPT = """file(WRITE "${PROJECT_BINARY_DIR}/Prefix.cmake" "set(PREFIX ${CMAKE_INSTALL_PREFIX})")
install(FILES "${PROJECT_BINARY_DIR}/Prefix.cmake" third_party/extra/extra.txt DESTINATION share)
"""


@dataclass
class Release:
    """Holds the published wheels, and all that a rebuild of them needs besides their records."""

    sample: Sample
    folder: Path
    commit: str
    pick: str

    def wheel(self, project):
        (wheel,) = (self.folder / "published").glob(f"{project}-*.whl")
        return wheel

    @property
    def extras(self):
        """Return the flags that supply what the records name and do not hold."""
        return [
            "--patch-dir",
            self.folder / "patches",
            "--recipe",
            self.folder / "mine.toml",
            "--env",
            f"TOKEN={TOKEN}",
        ]

    def build(self, *flags):
        flags = ["--split", "--version-suffix", "+rocm7.14.0rc1", "--cherry-pick", "fix", *flags]
        return self.sample.build(*flags, *self.extras, env={"CXXFLAGS": "/DMINE"})

    def rebuild(self, wheel, *flags, **how):
        """Rebuild in one work folder, so that only the first call compiles."""
        flags = ["--sample", self.sample.tree, "--work-dir", self.folder / "again", *flags]
        return rockwheel("rebuild", wheel, *flags, **({"cwd": self.folder} | how))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    sample = Sample.create(folder)
    tree = sample.tree
    git(folder, "init", "extra")
    commit(folder / "extra", "Start", {"extra.txt": "from a submodule"})
    git(tree, "submodule", "add", (folder / "extra").as_uri(), "third_party/extra")
    shutil.rmtree(folder / "extra")  # Only the checkout has the submodule now.
    sample.append("CMakeLists.txt", PREFIX_SCRIPT)
    head = commit(tree, "Ship the install prefix", {})
    git(tree, "switch", "-c", "fix")
    pick = commit(tree, "Fix", {"torch/picked.py": "# picked\n"})
    git(tree, "switch", "main")
    git(tree, "remote", "add", "origin", f"https://me:{PASSWORD}@github.com/example/pytorch.git")
    recipe = 'format = 1\nname = "torch"\ncmake-variables = ["BUILD_*", "USE_*", "CMAKE_*", "MINE_*"]\n'
    write_tree(
        folder, {"patches/1-note.patch": NOTE.format("note"), "mine.toml": recipe, "tree/notes.txt": "unused"}
    )

    release = Release(sample, folder, head, pick)
    release.build("--build-pytorch-vision", "--jobs", "1")
    shutil.copytree(sample.out, folder / "published")
    return release


def missing(run):
    return {(each["kind"], each["name"]) for each in run.json["rebuild"]["missing"]}


def test_every_wheel_has_its_record_with_no_secret_and_no_path(release):
    record = read_build_record(release.wheel("torch"))
    assert (record.source.repository, record.source.commit) == (REPOSITORY, release.commit)
    assert record.source.uncommitted_files == ()
    assert [patch.name for patch in record.patches][:2] == [release.pick[:12], "1-note"]
    assert (record.sdk, record.settings.targets) == ("7.14.0+sample", ("gfx1201",))
    assert record.variables == {"CXXFLAGS": "/DMINE", "TOKEN": "****", "libuv_ROOT": "****"}
    assert "clang version" in record.tools["compiler"]
    assert {"cmake", "ninja", "scikit-build-core"} <= record.build_requirements.keys()
    assert read_build_record(release.wheel("amd_torch_device_gfx1201")) == record
    (torch,) = read_build_record(release.wheel("torchvision")).dependencies
    assert (torch.project, torch.version, torch.commit) == ("torch", record.version, release.commit)
    for wheel in release.sample.published:
        content = b"".join(members(wheel).values())
        assert [
            text
            for text in (PASSWORD, TOKEN, str(release.folder), str(Path.home()))
            if text.encode() in content
        ] == []


def test_the_sbom_has_the_version_origin_and_licence_of_each_staged_dll(release):
    (sbom,) = (
        json.loads(data) for name, data in members(release.wheel("torch")).items() if "/sboms/" in name
    )
    staged = {each["name"]: each for each in sbom["components"] if "version" in each}
    assert {name: each["version"] for name, each in staged.items()} == {
        "libomp140.x86_64.dll": "5.0.2014.926",
        "uv.dll": "1.50.0",
        "aotriton_v2.dll": "0.12b",
        "liblzma.dll": "5.8.2.0",
        "dl.dll": "1.4.2",
    }
    assert "debug_nonredist" in staged["libomp140.x86_64.dll"]["pedigree"]["notes"]
    assert "Visual Studio" in staged["libomp140.x86_64.dll"]["licenses"][0]["license"]["name"]
    assert staged["liblzma.dll"]["licenses"] == [{"expression": "0BSD"}]


def test_each_input_that_the_record_does_not_hold_is_named_before_any_compile(release):
    run = release.rebuild(release.wheel("torch"), code=3)
    assert missing(run) == {("patch", "1-note"), ("recipe", ""), ("variable", "TOKEN")}
    assert "--patch-dir" in run.message
    assert "steps" not in run.json


def test_the_record_alone_decides_the_bytes(release, tmp_path):
    """The user's checkout, patch folder, settings and variables have all moved on since the build."""
    git(release.sample.tree, "switch", "-c", "later")
    commit(release.sample.tree, "Move on", {"torch/later.py": "", "notes.txt": None})
    write_tree(release.folder, {"patches/2-later.patch": NOTE.format("newer")})
    settings = 'arch = "gfx1100"\npython = "3.10"\ndebug = true\nuntil = "configure"\nskip-patch = "install-libomp"\n'
    write_tree(tmp_path, {"rockwheel.toml": f'{settings}env = {{ USE_OPENMP = "OFF" }}\n'})
    variables = {
        "CXXFLAGS": "/Od",
        "USE_KINETO": "ON",
        "SOURCE_DATE_EPOCH": "1",
        "ROCKWHEEL_VERSION_SUFFIX": "+x",
    }
    wheel = release.wheel("torch")
    try:
        run = release.rebuild(
            wheel, *release.extras, "--output-dir", "new", "--no-import-check", cwd=tmp_path, env=variables
        )
    finally:
        git(release.sample.tree, "switch", "main")
        (release.folder / "patches/2-later.patch").unlink()
    assert run.json["rebuild"]["identical"] is True
    assert (tmp_path / "new" / wheel.name).read_bytes() == wheel.read_bytes()
    assert members(wheel)["torch/share/extra.txt"] == b"from a submodule"


def test_a_promoted_device_wheel_keeps_its_record_and_is_rebuilt(release, tmp_path):
    rockwheel("promote", release.folder / "published", "--output-dir", tmp_path)
    (promoted,) = tmp_path.glob("amd_torch_device_gfx1201-*+rocm7.14.0.sample-*.whl")
    assert read_build_record(promoted) == read_build_record(release.wheel("torch"))
    assert "IDENTICAL" in release.rebuild(promoted, *release.extras, as_json=False).stdout


def test_an_altered_wheel_differs_and_is_never_overwritten(release, tmp_path):
    altered = tmp_path / release.wheel("torch").name
    with zipfile.ZipFile(altered, "w") as archive:
        for name, content in (members(release.wheel("torch")) | {"torch/picked.py": b"# altered\n"}).items():
            archive.writestr(name, content)
    before = altered.read_bytes()
    flags = [*release.extras, "--output-dir", tmp_path, "--replace", "--no-import-check"]
    assert release.rebuild(altered, *flags, code=1).json["rebuild"]["files"] == ["torch/picked.py"]
    assert altered.read_bytes() == before


def test_a_companion_is_rebuilt_against_the_recorded_torch(release, tmp_path):
    alone = shutil.copy(release.wheel("torchvision"), tmp_path)
    flags = release.extras
    assert missing(release.rebuild(alone, *flags, code=3, cwd=tmp_path)) == {("dependency", "torch")}
    run = release.rebuild(alone, *flags, "--find-links", release.folder / "published", cwd=tmp_path)
    assert [job["project"] for job in run.json["jobs"]] == ["torchvision"]


def test_another_compiler_or_dll_is_noticed_before_the_compile(release, stubs, tmp_path):
    site = Path(shutil.copytree(stubs.site, tmp_path / "sdk"))
    compiler = write_tree(
        site, {"_rocm_sdk_devel/lib/llvm/bin/clang-cl": "#!/bin/sh\necho AMD clang version 23.0.0git\n"}
    )
    (compiler / "_rocm_sdk_devel/lib/llvm/bin/clang-cl").chmod(0o755)
    libuv = Path(shutil.copytree(stubs.libuv, tmp_path / "libuv"))
    with (libuv / "bin/uv.dll").open("ab") as file:
        file.write(b"other")
    flags = ["--pytorch-dir", release.sample.tree, "--sdk-site", site, *release.extras]
    variables = machine(stubs) | {"libuv_ROOT": str(libuv)}
    run = rockwheel("rebuild", release.wheel("torch"), *flags, cwd=tmp_path, env=variables, code=3)
    assert missing(run) == {("tool", "compiler"), ("dll", "torch/lib/uv.dll")}
    assert list(run.steps)[-1] == "stage"


def test_uncommitted_changes_are_named_by_rebuild_and_by_diff(release):
    release.sample.append("torch/cuda/__init__.py", "# edited\n")
    try:
        run = release.build()
    finally:
        git(release.sample.tree, "checkout", "torch/cuda/__init__.py")
    edited = run.json["wheels"][0]["path"]
    assert "changes to torch/cuda/__init__.py" in release.rebuild(edited, *release.extras, code=3).message
    printed = rockwheel("diff", release.wheel("torch"), edited, as_json=False).stdout
    assert printed.startswith("Build record\n  tree uncommitted files: none -> torch/cuda/__init__.py\n")


def test_an_extension_is_rebuilt_from_the_repository_that_its_record_names(release, tmp_path):
    project = Path(shutil.copytree(data.bundled("sample") / "extension", tmp_path / "upstream"))
    git(project, "init")
    commit(project, "Start", {})
    git(tmp_path, "-c", "core.autocrlf=true", "clone", "--config", "core.autocrlf=true", project, "clone")
    git(tmp_path / "clone", "remote", "set-url", "origin", REPOSITORY)
    torch = ["--torch", release.wheel("torch")]
    flags = ["--sample", "--project", "clone", *torch, "--arch", "gfx1201", "--no-import-check"]
    wheel = rockwheel("build", *flags, cwd=tmp_path).wheel
    assert read_build_record(wheel).source.crlf
    mirror = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{project}.insteadOf",
        "GIT_CONFIG_VALUE_0": REPOSITORY,
    }
    assert rockwheel("rebuild", wheel, *torch, cwd=tmp_path, env=mirror).json["rebuild"]["identical"]
