"""Reads the examples and tables of the README and the manual, so that tests can hold the product to them."""

import re
import shlex

from support.runs import REPOSITORY

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(f"docs/{path.name}" for path in (REPOSITORY / "docs").glob("*.md")),
]


def page(name):
    return (REPOSITORY / name).read_text(encoding="utf-8")


def code_blocks(text, language=r"\w*"):
    """Return the content of each fenced block in the given language."""
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return [content for fence, content in blocks if re.fullmatch(language, fence)]


def command_lines(block):
    """Return the arguments of each rockwheel command in a block of shell commands."""
    joined = re.sub(r"[\\^`]\n", " ", block)
    lines = re.findall(r"(?:^|&& ) *rockwheel ([^\n|&]+)", joined, re.MULTILINE)
    without_redirects = [line.partition(" > ")[0] for line in lines]
    return [shlex.split(line.replace("\\", "/"), comments=" # " in line) for line in without_redirects]


def table_rows(text, heading):
    """Return the rows of the tables under a heading, as lists of cells."""
    section = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]


def documented_json_keys():
    """Map each key in the manual's table of JSON to the keys that its objects are said to have."""
    keys = {}
    for name, _, inner_keys in table_rows(page("docs/commands.md"), "JSON"):
        without_remarks = re.sub(r"\(.*?\)", "", inner_keys)
        keys[name.strip("`")] = set(re.findall(r"`(\w+)`", without_remarks))
    return keys


def undelivered_keys(documents, names):
    """Return the documented keys below `names` that no object of these JSON documents has."""
    found = {name: set() for name in names}

    def visit(value, name):
        if isinstance(value, list):
            for element in value:
                visit(element, name)
        elif isinstance(value, dict):
            found.get(name, set()).update(value)
            for key, inner in value.items():
                visit(inner, key)

    visit(documents, None)
    documented = documented_json_keys()
    return [f"{name}.{key}" for name in names for key in sorted(documented[name] - found[name])]
