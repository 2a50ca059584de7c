"""The manual names everything that exists, and its examples work."""

import json
import re

import pytest

import rockwheel
from rockwheel.cli.main import COMMANDS, parse_command_line, run_command
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.config.suite_schema import KnownFailureList, SuiteKeys
from rockwheel.core import errors
from rockwheel.source.patches.schema import PatchFile
from rockwheel.system.text import read_model
from support.binaries import dll, hip_dll
from support.manual import (
    PAGES,
    code_blocks,
    command_lines,
    documented_json_keys,
    page,
    table_rows,
    undelivered_keys,
)
from support.runs import REPOSITORY
from support.wheels import make_wheel

BROKEN = {"demo/a.dll": dll(imports={"user.dll": ["f"]})}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("docs/commands.md", [*COMMANDS, *(set(Settings.model_fields) - {"format"})]),
        ("docs/recipes.md", set(Recipe.model_fields) - set(SuiteKeys.model_fields)),
        ("docs/testing.md", SuiteKeys.model_fields),
        ("docs/patches.md", [path.stem for path in (REPOSITORY / "patches").glob("*.toml")]),
    ],
    ids=["commands", "recipes", "suite", "patches"],
)
def test_every_name_is_described(name, words):
    assert [word for word in words if not re.search(f"`{word.replace('_', '-')}[` ]", page(name))] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_exactly_the_flags_that_the_manual_lists(command, capsys):
    with pytest.raises(SystemExit):
        run_command([command, "--help"])
    flags = set(re.findall(r"^  --([a-z0-9-]+)", capsys.readouterr().out, re.MULTILINE))
    manual = page("docs/commands.md")
    listed = set()
    for commands, names, _ in table_rows(manual, "Other flags"):
        if f"`{command}`" in commands:
            listed.update(re.findall(r"`--([a-z0-9-]+)", names))
    settings = {name.replace("_", "-") for name in Settings.model_fields}
    assert listed <= flags
    assert flags - listed - settings <= {"config", "json"}


def test_every_setting_in_the_manual_exists():
    names = [row[0] for row in table_rows(page("docs/commands.md"), "Settings")]
    listed = {name.replace("-", "_") for name in re.findall(r"`([\w-]+)`", " ".join(names))}
    assert listed == set(Settings.model_fields) - {"format"}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!\w+:)([\w./-]*)(?:#([\w-]+))?\)", page(name)):
        linked = (REPOSITORY / name).parent / target if target else REPOSITORY / name
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


@pytest.mark.parametrize("name", PAGES)
def test_toml_examples_load(name, tmp_path):
    file = tmp_path / "example.toml"
    for example in code_blocks(page(name), "toml"):
        file.write_text(example, encoding="utf-8")
        if name == "docs/patches.md":
            assert read_model(file, PatchFile).model_fields_set
        elif "[[failure]]" in example:
            assert read_model(file, KnownFailureList).failure
        elif name in ("docs/recipes.md", "docs/testing.md", "docs/extensions.md"):
            assert load_recipes([file], ["my-kernels"]) != load_recipes()
        else:
            assert read_model(file, Settings).model_fields_set


def test_every_command_line_in_an_example_is_valid():
    examples = [
        words for name in PAGES for block in code_blocks(page(name)) for words in command_lines(block)
    ]
    assert len(examples) > 20
    for words in examples:
        command, _ = parse_command_line(words)
        assert command.__name__.endswith(words[0].replace("-", "_"))


def test_the_python_example_prints_a_wheels_errors(capsys, monkeypatch, tmp_path):
    (example,) = code_blocks(page("docs/commands.md"), "python")
    monkeypatch.chdir(tmp_path)
    wheel = make_wheel(tmp_path, BROKEN)
    exec(re.sub(r"[\w.-]+\.whl", wheel.name, example), {})
    assert capsys.readouterr().out == "missing-dll user.dll demo/a.dll\n"


def test_the_python_api_takes_the_documented_arguments(tmp_path):
    wheel = make_wheel(tmp_path, BROKEN)
    report = rockwheel.verify(
        wheel, arch=None, siblings=[], with_deps=False, build_dir=None, allow=["missing-dll:user.dll"]
    )
    assert report.ok
    assert set(report.to_json()) == documented_json_keys()["wheels"]
    assert [name for name in rockwheel.__all__ if name not in page("docs/commands.md")] == []
    with pytest.raises(rockwheel.RockwheelError, match="absent"):
        rockwheel.verify(tmp_path / "absent-1.0-py3-none-any.whl")


def test_each_kind_of_error_has_its_documented_exit_code():
    kinds = ("Refused", "Usage", "Host", "PatchConflict", "Tool", "InterruptedByUser")
    documented = [int(code.strip("`")) for code, _ in table_rows(page("docs/commands.md"), "Exit codes")]
    assert [0, *(getattr(errors, f"{kind}Error").exit_code for kind in kinds)] == documented


def test_the_json_has_its_documented_keys(capsys, monkeypatch, tmp_path):
    """The commands that need a source tree are in tests/integration/test_docs_examples.py."""
    monkeypatch.chdir(tmp_path)
    make_wheel(tmp_path / "old", BROKEN)
    make_wheel(tmp_path / "new", {"demo/a.dll": hip_dll("gfx1201")})
    lines = ["verify", "verify old", "diff old/*.whl new/*.whl", "index new", "matrix --arch gfx1201"]
    documents = []
    for line in [*lines, "targets", "doctor"]:
        run_command([*line.split(), "--json"])
        documents.append(json.loads(capsys.readouterr().out))
    assert {document["schema"] for document in documents} == {1}
    names = ["error", "wheels", "findings", "binaries", "shipped_by", "links", "skipped"]
    assert undelivered_keys(documents, [*names, "diff", "indexes", "matrix", "targets", "checks"]) == []
