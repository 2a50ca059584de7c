from pathlib import PureWindowsPath

from rockwheel.config.recipes import load_recipes
from rockwheel.pytorch.flash_attention import choose_images, stage_prebuilt, staged_prefix
from support.trees import contents, write


def test_a_windows_prefix_has_no_backslash_for_cmake_to_read_as_an_escape():
    assert staged_prefix(PureWindowsPath(r"C:\Users\me\work")) == "C:/Users/me/work/aotriton"


def test_a_prebuilt_aotriton_is_staged_with_its_own_family_for_the_target_alone(tmp_path):
    kept = {"lib/aotriton_v2.dll": b"dll", "lib/aotriton.images/amd-gfx11xx/a": b"11"}
    prebuilt = write(tmp_path / "prebuilt", kept | {"lib/aotriton.images/amd-gfx120x/a": b"12"})
    images = choose_images(load_recipes()["torch"], tmp_path, prebuilt, ["gfx1151", "gfx1030"])
    stage_prebuilt(prebuilt, images, tmp_path / "work")
    assert contents(tmp_path / "work/aotriton") == kept
