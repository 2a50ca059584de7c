"""The README's commands for a release work as they are printed, and give the JSON that the manual describes."""

from support.manual import code_blocks, command_lines, page, undelivered_keys
from support.runs import rockwheel


def test_the_release_example_runs_and_its_json_has_the_documented_keys(windows_python, tmp_path):
    (example,) = (block for block in code_blocks(page("README.md")) if "--split" in block)
    build, *later_commands = command_lines(example)
    documents = [rockwheel(*words, cwd=tmp_path).json for words in (build, *later_commands)]
    assert list(tmp_path.glob("out/simple/torch/index.html"))

    documents.append(rockwheel(*build, "--dry-run", cwd=tmp_path).json)
    assert undelivered_keys(documents, ["steps", "patches", "jobs", "required", "plan"]) == []
