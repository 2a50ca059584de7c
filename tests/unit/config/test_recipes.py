import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest

from rockwheel import data
from rockwheel.config.projects import choose_projects, read_backend
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import forget_secrets, mask

FIRST_RELEASE = """
format = 1
name = "mine"
title = "Mine"
module = "mine"
source = "."
markers = ["setup.py"]
version-file = "version.txt"
needs = ["torch"]
pins = ["triton"]
rocm = true
gpu-code = false
requirements = ["requirements.txt"]
build-requires = ["ninja"]
patches = ["int4mm-memcpy"]
cherry-picks = ["#1"]
patch-dirs = ["patches"]
lint = true
environment = { A = "1" }
default-environment = { B = "2" }
pass-environment = ["C_*"]
images = "lib/aotriton.images"
images-list = "aotriton.cmake"
generated = ["*.pyi"]
per-target = ["lib/a.dll"]
stamps = ["*-stamp"]
setuptools-cmake-dir = "build"
origin = { repository = "a/b", commit-pins = ["pin.txt"], version-pin = "v.txt", branch = "main" }
hipify = { script = "hipify.py", inputs = ["src"], Witness = "src/hip/a.hip" }
stage = [{ path = "a.dll", sources = ["a"], content = "", when = "after-compile", flash-attention = true, optional = true }]
download = [{ name = "d", url = "u", key-file = "k", key-prefix = "p", sha256 = "0", given-by = "D" }]
smoke = [{ script = "smoke.py", gpu = true }]
"""


def load(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text, encoding="utf-8")
    return load_recipes([tmp_path / "recipe.toml"])


def test_every_key_of_the_first_release_loads(tmp_path):
    recipe = load(tmp_path, FIRST_RELEASE)["mine"]
    assert (recipe.hipify.inputs, recipe.feature) == (("src",), ())


def test_replacing_torchs_environment_keeps_its_features(tmp_path):
    recipe = load(tmp_path, 'format = 1\nname = "torch"\nenvironment = { A = "1" }')["torch"]
    assert recipe.feature == load_recipes()["torch"].feature != ()


def test_a_recipe_that_drops_built_in_variables_gets_a_warning(host, tmp_path):
    def warnings(text):
        load(tmp_path, f'format = 1\nname = "torch"\n{text}')
        settings, progress = (
            Settings(pytorch_dir=data.bundled("sample"), recipe=tmp_path / "recipe.toml"),
            Mock(),
        )
        choose_projects(settings, replace(host, progress=progress))
        return [call.args[0] for call in progress.warn.call_args_list]

    (warning,) = warnings('environment = { A = "1" }')
    assert "torch is built without USE_ROCM, USE_CUDA" in warning
    assert warnings("lint = false") == []


@pytest.mark.parametrize(
    ("feature", "complaint"),
    [
        ('option = "USE A"', "option"),
        ("option = 'USE_A', warning = '('", "regular expression"),
        ("option = 'USE_A', needs = ['USE_B']", "USE_A needs USE_B, which no feature above it"),
    ],
)
def test_a_faulty_feature_is_explained(tmp_path, feature, complaint):
    with pytest.raises(UsageError, match=complaint):
        load(tmp_path, f'format = 1\nname = "torch"\nfeature = [{{ {feature} }}]')


def test_a_new_built_in_project_is_one_file(host, tmp_path, monkeypatch):
    recipes = shutil.copytree(data.bundled("recipes"), tmp_path / "recipes")
    (recipes / "new.toml").write_text('format = 1\nname = "new"\nmodule = "new"\nfolder = "its_tree"\n')
    monkeypatch.setattr(data, "bundled", tmp_path.joinpath)
    (tree := tmp_path / "root/its_tree").mkdir(parents=True)
    (project,) = choose_projects(Settings(root_checkout_dir=tree.parent), host)
    assert (project.recipe.name, project.source) == ("new", tree)


def test_a_bad_build_requirement_is_named_with_its_file(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires = ["six", "numpy=2"]\n')
    with pytest.raises(UsageError, match=r"(?s)pyproject\.toml: requires.*numpy=2"):
        read_backend(tmp_path / "pyproject.toml")


def test_a_key_in_two_spellings_is_refused(tmp_path):
    with pytest.raises(UsageError, match="'patch_dirs' is given twice"):
        load(tmp_path, 'format = 1\nname = "torch"\npatch-dirs = ["a"]\npatch_dirs = ["b"]')


def test_the_values_of_a_users_recipe_are_hidden_and_its_fields_are_not(tmp_path):
    try:
        load(tmp_path, 'format = 1\nname = "torch"\ncmake-defines = { KEY = "hunter2{version}" }')
        assert mask("-DKEY=hunter22.14.0") == "-DKEY=****2.14.0"
    finally:
        forget_secrets()


@pytest.mark.parametrize("name", ["", "my kernels", "kérnels"])
def test_a_name_that_no_wheel_can_have_is_explained(tmp_path, name):
    with pytest.raises(UsageError, match="name: a wheel's name must start with a letter or digit"):
        load(tmp_path, f'format = 1\nname = "{name}"\nmodule = "m"\nsource = "."')
