"""The reference names everything that exists, and its examples are valid."""

import re

import pytest

from rockwheel.cli.main import COMMANDS
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.source.patches.schema import PatchFile
from rockwheel.system.text import read_model
from support.runs import REPOSITORY


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("commands.md", [*COMMANDS, *(set(Settings.model_fields) - {"format"})]),
        ("recipes.md", Recipe.model_fields),
        ("patches.md", [path.stem for path in (REPOSITORY / "patches").glob("*.toml")]),
    ],
)
def test_every_name_is_described(name, words):
    assert [word for word in words if not re.search(f"`{word.replace('_', '-')}[` ]", page(name))] == []


def test_every_finding_code_is_described():
    sources = "".join(path.read_text(encoding="utf-8") for path in (REPOSITORY / "src").rglob("*.py"))
    codes = set(re.findall(r'Finding\(\s*(?:code=)?"([a-z-]+)"', sources))
    assert len(codes) > 15
    assert [code for code in codes if f"| `{code}` |" not in page("findings.md")] == []


@pytest.mark.parametrize("name", sorted(path.name for path in (REPOSITORY / "docs").glob("*.md")))
def test_links_lead_somewhere_and_toml_examples_load(name, tmp_path):
    for target in re.findall(r"\]\(([\w./-]+)", page(name)):
        assert (REPOSITORY / "docs" / target).exists()
    for example in re.findall(r"```toml\n(.*?)```", page(name), re.DOTALL):
        (file := tmp_path / "example.toml").write_text(example, encoding="utf-8")
        if name == "recipes.md":
            assert load_recipes([file]) != load_recipes()
        else:
            assert read_model(file, PatchFile if name == "patches.md" else Settings).model_fields_set
