from pathlib import Path

import pytest

from rockwheel.config.merge import configure
from rockwheel.config.recipes import build_order, load_recipes
from rockwheel.core.errors import UsageError


@pytest.fixture
def configured(host, tmp_path):
    def read(text="", flags=None, encoding="utf-8", **variables):
        (tmp_path / "rockwheel.toml").write_bytes(text.encode(encoding))
        blank = dict.fromkeys(("MAX_JOBS", "PYTORCH_ROCM_ARCH"), "")
        return configure(host.with_variables(blank | variables), flags or {}, tmp_path / "rockwheel.toml")

    return read


def test_a_flag_beats_the_environment_which_beats_the_file(configured, tmp_path):
    def jobs(*arguments, **variables):
        return tuple(configured(*arguments, **variables).described()["jobs"].values())

    assert jobs() == (None, "default")
    assert jobs("jobs = 1") == (1, str(tmp_path / "rockwheel.toml"))
    assert jobs("jobs = 1", MAX_JOBS="2") == (2, "$MAX_JOBS")
    assert jobs("jobs = 1", MAX_JOBS="2", ROCKWHEEL_JOBS="3") == (3, "$ROCKWHEEL_JOBS")
    assert jobs("jobs = 1", {"jobs": "4"}, MAX_JOBS="2") == (4, "--jobs")


def test_the_two_ways_to_name_targets_overrule_each_other_by_rank(configured):
    settings = configured('arch = "gfx1201"', PYTORCH_ROCM_ARCH="gfx1100").settings
    assert (settings.arch, settings.pytorch_rocm_arch) == ((), "gfx1100")
    settings = configured("", {"arch": ["gfx1201"]}, PYTORCH_ROCM_ARCH="gfx1100").settings
    assert (settings.arch, settings.pytorch_rocm_arch) == (("gfx1201",), None)
    with pytest.raises(UsageError, match="--use-ccache and --use-sccache"):
        configured("", {"use_ccache": True, "use_sccache": True})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(configured, tmp_path, encoding):
    text = "Output_Dir = 'my é\\wheels '  \r\nPYTHON = '3.12'\r\nrelease-type = 'Dev '\r\nuntil = 'Compile'"
    settings = configured(text, encoding=encoding).settings
    assert settings.output_dir == tmp_path / "my é" / "wheels"
    assert (settings.python, settings.release_type, settings.until) == (("3.12",), "dev", "compile")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("arhc = 'x'", "Did you mean arch?"),
        ("python = [3.10]", "in quotes"),
        ("jobs = 0", "jobs"),
        ("[[exclude]]\narch = 'gfx942'\nkeep = 3", "move 'keep' above"),
        ("sample = 'my-torch'", "--sample is only a flag"),
        ("index-url = '%ROCM_INDEX%'", "%ROCM_INDEX% is not a URL"),
        ("format = 2", "format"),
        ("format = '1'", "it must be 1, without quotes."),
        ("```toml\njobs = 1\n```", "Remove the ```"),
        ("work-dir = 'C:\\w'\njobs =\xa01", "no-break space"),
        ("arch = \u201cgfx1201\u201d", "curly quotes"),
        ("use-ccache = true\nuse-sccache = true", "use-ccache and use-sccache exclude each other"),
        ('work-dir = "C:\\Users\\me"', "single quotes"),
        ('work-dir = "C:\\build\\new"', "single quotes"),
        ("jobs = 1\nJOBS = 2", "given twice"),
    ],
)
def test_a_faulty_file_names_the_cause(configured, text, cause):
    with pytest.raises(UsageError) as caught:
        configured(text)
    assert cause in f"{caught.value.message} {caught.value.fix}"
    assert "rockwheel.toml" in caught.value.message


def test_pythons_may_be_a_comma_list(configured):
    settings = configured(flags={"python": ["3.12, 3.13", "C:/a,b/python.exe"]}).settings
    assert settings.python == ("3.12", "3.13", "C:/a,b/python.exe")


def test_text_in_a_legacy_code_page_names_its_line(configured):
    with pytest.raises(UsageError, match=r"toml:2 is not UTF-8"):
        configured("jobs = 1\nwork-dir = 'é'", encoding="cp1252")


def test_big_endian_utf_16_is_read_with_its_mark_and_refused_without(configured):
    assert configured("\ufeffjobs = 3", encoding="utf-16-be").settings.jobs == 3
    with pytest.raises(UsageError, match="is not UTF-8"):
        configured("jobs = 3", encoding="utf-16-be")


def test_each_built_in_recipe_gets_the_settings_that_it_declares(configured, tmp_path):
    for recipe in load_recipes().values():
        settings = configured(flags={recipe.tree_setting: str(tmp_path)}).settings
        assert getattr(settings, recipe.tree_setting) == tmp_path
        assert recipe.main or getattr(settings, recipe.switch_setting) is None


def test_recipes_build_in_the_order_of_their_needs():
    order = build_order(load_recipes(), ["torchvision", "torch", "triton"])
    assert order == ["triton", "torch", "torchvision"]


def test_a_users_recipe_changes_a_built_in_or_adds_a_project(tmp_path):
    (tmp_path / "a.toml").write_text(
        "format = 1\nname = 'Torch'\nPatch_Dirs = ['fixes\\mine']", encoding="utf-16"
    )
    (tmp_path / "b.toml").write_text(
        "format = 1\nname = 'mine'\nmodule = 'mine'\nsource = 'src'\nneeds = ['torch']"
    )
    recipes = load_recipes([tmp_path / "a.toml", tmp_path / "b.toml"])
    assert recipes["torch"].patch_dirs == (tmp_path / "fixes" / "mine",)
    assert recipes["torch"].patches == load_recipes()["torch"].patches != ()
    assert recipes["mine"].source == tmp_path / "src"


@pytest.mark.parametrize(
    "line", ["per-target = ['../x']", "per-target = ['.']", "stamps = ['C:/x']", "stages = []"]
)
def test_a_recipe_cannot_reach_outside_its_tree_or_invent_keys(tmp_path, line):
    Path(tmp_path, "a.toml").write_text(f"format = 1\nname = 'torch'\n{line}")
    with pytest.raises(UsageError, match=line.split()[0]):
        load_recipes([tmp_path / "a.toml"])
