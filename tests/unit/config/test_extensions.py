"""--project makes a recipe from the project's own files."""

import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from rockwheel.build.planning.extension_paths import check_extension_paths
from rockwheel.build.planning.patched_project import read_patched
from rockwheel.config.extensions import read_extensions, recipe_for_wheel
from rockwheel.config.merge import configure
from rockwheel.config.projects import choose_projects
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.pytorch.patching import apply_patch_set
from rockwheel.system.files import sha256
from support.wheels import make_wheel, write_tree

PYPROJECT = '[project]\nname = "My_Kernels"\n'
CUDA_SETUP = """\
import torch
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

modules = [CUDAExtension("k", ["k.cu"])] if torch.cuda.is_available() else []
setup(name="my-kernels", ext_modules=modules, cmdclass=BuildExtension.with_options(use_ninja=False))
"""


@pytest.fixture
def host(host, tmp_path):
    return replace(host, cache=tmp_path / "cache")


@pytest.fixture
def choose(host, tmp_path):
    def run(files, recipe=None, **settings):
        recipes = [write_tree(tmp_path, {"r.toml": f"format = 1\n{recipe}"}) / "r.toml"] if recipe else []
        tree = write_tree(tmp_path / "the folder", files)
        (project,) = choose_projects(Settings(project=[tree], recipe=recipes, **settings), host)
        return project

    return run


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"pyproject.toml": PYPROJECT}, "my-kernels"),
        ({"pyproject.toml": b"\xef\xbb\xbf" + PYPROJECT.replace("\n", "\r\n").encode()}, "my-kernels"),
        ({"setup.py": "setup(name=NAME())", "PKG-INFO": "Name: my.kernels\n"}, "my-kernels"),
        ({"setup.py": "setuptools.setup(name='my_kernels')"}, "my-kernels"),
        ({"setup.py": "NAME = 'my_kernels'\nsetup(name=NAME)"}, "my-kernels"),
        ({"setup.py": "setup()", "setup.cfg": "[metadata]\nname = my_kernels\n"}, "my-kernels"),
        ({"setup.py": "setup(name=NAME())"}, "the-folder"),
        ({"setup.py": "print 'old'"}, "the-folder"),
    ],
)
def test_the_name_comes_from_the_project(choose, files, name):
    assert choose(files).recipe.name == name


@pytest.mark.parametrize(
    ("files", "needs"),
    [
        ({"pyproject.toml": '[build-system]\nrequires = ["Torch>=2"]'}, ("torch",)),
        ({"setup.py": "def f():\n    import torch.utils"}, ("torch",)),
        ({"setup.py": "from tools import ext", "tools/ext.py": "import torch"}, ("torch",)),
        ({"pyproject.toml": "", "csrc/CMakeLists.txt": "FIND_PACKAGE( Torch REQUIRED)"}, ("torch",)),
        ({"pyproject.toml": "", "CMakeLists.txt": "# find_package(Torch)"}, ()),
        ({"setup.py": "setup()", "CMakeLists.txt": "find_package(Torch)"}, ()),
        ({"pyproject.toml": "", "convert.py": "import torch"}, ()),
        ({"pyproject.toml": '[project]\ndependencies = ["torch"]'}, ()),
    ],
)
def test_the_build_files_say_whether_torch_is_needed(choose, files, needs):
    assert choose(files).recipe.needs == needs


def test_a_project_that_only_runs_on_torch_is_tied_to_the_given_one(choose):
    assert choose({"pyproject.toml": '[project]\ndependencies = ["torch"]'}, torch="2.14").recipe.needs
    assert not choose({"pyproject.toml": PYPROJECT}, torch="2.14").recipe.needs


def test_a_project_is_built_after_another_that_it_requires(host, tmp_path):
    second = write_tree(tmp_path / "b", {"pyproject.toml": '[project]\nname = "b"\ndependencies = ["a"]'})
    first = write_tree(tmp_path / "a", {"pyproject.toml": '[project]\nname = "a"'})
    projects = choose_projects(Settings(project=[second, first]), host)
    assert [(project.recipe.name, project.recipe.needs) for project in projects] == [("a", ()), ("b", ("a",))]


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_sdist_is_unpacked_elsewhere_and_identified(host, tmp_path, kind):
    write_tree(tmp_path / "in/k-1.0", {"pyproject.toml": PYPROJECT, ".git/HEAD": "no commit"})
    sdist = tmp_path / shutil.make_archive(str(tmp_path / "k-1.0"), kind, tmp_path / "in")
    (project,) = choose_projects(Settings(project=[sdist]), host)
    assert project.source.is_relative_to(host.cache) and (project.source / "pyproject.toml").is_file()
    assert (project.extension.sdist.sha256, project.commit) == (sha256(sdist), None)


@pytest.mark.parametrize(
    ("files", "given", "words"),
    [
        ({}, "absent", "does not exist"),
        ({"top/inner/setup.py": ""}, "top", "Did you mean"),
        ({"k.tar.gz": "<html>"}, "k.tar.gz", "cannot be unpacked"),
        ({"k-1-py3-none-any.whl": ""}, "k-1-py3-none-any.whl", "is a wheel"),
        ({"k/pyproject.toml": "[project"}, "k", "not valid TOML"),
        ({"k/pyproject.toml": '[project]\nname = "torch"'}, "k", "--pytorch-dir"),
    ],
)
def test_what_is_no_extension_is_refused(host, tmp_path, files, given, words):
    write_tree(tmp_path, files)
    with pytest.raises(UsageError) as refusal:
        read_extensions(Settings(project=[tmp_path / given]), host)
    assert words in f"{refusal.value.message} {refusal.value.fix}"


def test_a_cut_sdist_is_refused_and_leaves_nothing_behind(host, tmp_path):
    write_tree(tmp_path / "in/k", {"pyproject.toml": PYPROJECT, "z": str(list(range(30_000)))})
    sdist = tmp_path / shutil.make_archive(str(tmp_path / "k"), "gztar", tmp_path / "in")
    sdist.write_bytes(sdist.read_bytes()[:-5000])
    with pytest.raises(UsageError, match="cannot be unpacked"):
        read_extensions(Settings(project=[sdist]), host)
    assert not any(path.is_dir() for path in (host.cache / "sdists").iterdir())


def test_a_recipe_adds_to_what_rockwheel_knows_of_the_project(choose):
    files = {"pyproject.toml": '[project]\nname = "llama_cpp_python"'}
    recipe = choose(
        files, 'name = "Llama.cpp-python"\ncmake-defines.GGML_NATIVE = "ON"\npatches = ["x"]'
    ).recipe
    assert (recipe.cmake_defines["GGML_HIP"], recipe.cmake_defines["GGML_NATIVE"]) == ("ON", "ON")
    assert recipe.patches == ("hip-language", "x")


def test_a_recipe_overrules_the_need_of_torch(choose):
    assert choose({"setup.py": CUDA_SETUP}, 'name = "my_kernels"\nneeds = []').recipe.needs == ()


def test_a_recipe_for_no_project_is_refused(choose):
    with pytest.raises(UsageError) as refusal:
        choose({"pyproject.toml": PYPROJECT}, 'name = "my-kernel"')
    assert "Did you mean my-kernels?" in refusal.value.fix


def test_a_setup_script_is_patched_to_build_its_kernels_without_a_gpu(choose, host):
    project = choose({"setup.py": CUDA_SETUP})
    patched = apply_patch_set(host, project.source, project.patches, check=True).files["setup.py"].decode()
    assert patched == CUDA_SETUP.replace("torch.cuda.is_available()", "True").replace("=False", "=True")
    assert (project.source / "setup.py").read_text() == CUDA_SETUP


def test_a_setup_script_that_asks_about_the_card_is_not_told_that_there_is_one(choose, host):
    project = choose({"setup.py": CUDA_SETUP + "torch.cuda.get_device_capability()\n"})
    assert (
        b"is_available()"
        in apply_patch_set(host, project.source, project.patches, check=True).files["setup.py"]
    )


def test_the_patch_options_apply_to_a_lone_project(choose):
    assert choose({"setup.py": CUDA_SETUP}, skip_patch=["assume-a-gpu"]).patches.skip == ("assume-a-gpu",)


def test_the_given_torch_takes_the_place_of_the_checkout_in_the_root_folder(choose, tmp_path):
    write_tree(tmp_path / "root/pytorch", {"version.txt": "2.14.0"})
    project = choose({"setup.py": CUDA_SETUP}, torch="2.14", root_checkout_dir=tmp_path / "root")
    assert project.recipe.name == "my-kernels"


def test_a_settings_file_names_its_torch_by_a_path_beside_it_or_by_a_version(host, tmp_path):
    for value, expected in ((".venv", str(tmp_path / ".venv")), ("2.14.1", "2.14.1")):
        file = write_tree(tmp_path, {"s.toml": f'torch = "{value}"'}) / "s.toml"
        assert configure(host, {}, file).settings.torch == expected


def test_the_torch_flag_beats_a_settings_files_tree_of_pytorch(host, tmp_path):
    file = write_tree(tmp_path, {"s.toml": 'pytorch-dir = "pytorch"'}) / "s.toml"
    assert configure(host, {"torch": "2.14"}, file).settings.pytorch_dir is None


def test_a_wheel_with_a_loader_can_be_tested_without_a_recipe(tmp_path):
    files = {"tests/__init__.py": "", "fast/__init__.py": "", "fast/k.dll": ""}
    assert recipe_for_wheel(make_wheel(tmp_path, files), Settings()) is None
    wheel = make_wheel(tmp_path, {**files, "fast/_rocm_init.py": ""})
    assert recipe_for_wheel(wheel, Settings()).module == "fast"


@pytest.mark.parametrize(
    ("before", "after"), [("build_ext", "BuildExtension"), ("BuildExtension", "build_ext")]
)
def test_the_patched_setup_script_decides_whether_a_space_in_a_path_is_refused(
    choose, host, tmp_path, before, after
):
    patch = f"""format = 1
summary = "changes the command"
[[hunk]]
name = "command"
files = ["setup.py"]
wants = "{after}"
edit = [{{ find = "{before}", replace = "{after}" }}]
"""
    write_tree(tmp_path, {"fixes/command.toml": patch})
    recipe = 'name = "k"\nneeds = ["torch"]\npatches = ["command"]\npatch-dirs = ["fixes"]'
    project = choose({"setup.py": f"setup(name='k', cmdclass={before})"}, recipe)
    toolchain = SimpleNamespace(
        sdk=SimpleNamespace(site=Path("/sdk")), python=SimpleNamespace(executable=Path("/py"))
    )
    job = SimpleNamespace(
        project=read_patched(host, project, {}, Settings()),
        layout=SimpleNamespace(work=Path("/a b")),
        toolchain=toolchain,
    )
    with pytest.raises(UsageError, match="a space") if after == "BuildExtension" else nullcontext():
        check_extension_paths(job)
