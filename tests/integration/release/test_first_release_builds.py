"""The commands that need a source tree keep the JSON keys of version 0.1.0."""

import json

from support.first_release import lost_keys
from support.runs import rockwheel


def test_every_json_key_is_still_printed(sample, tmp_path):
    built = sample.build()
    documents = {
        "build": built.json,
        "report": json.loads(built.wheel.with_suffix(".report.json").read_bytes()),
        "dry-run": sample.build("--dry-run").json,
        "sample": rockwheel("sample", tmp_path / "second").json,
        "patch": rockwheel("patch", sample.tree, "--check").json,
        "lint": rockwheel("lint", sample.tree, code=1).json,
        "lint-fix": rockwheel("lint", sample.tree, "--fix").json,
    }
    lost = {name: lost_keys(name, document) for name, document in documents.items()}
    assert lost == {name: [] for name in documents}
