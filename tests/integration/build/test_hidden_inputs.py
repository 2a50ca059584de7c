"""A rebuilt wheel equals a clean build's, even after the changes that ninja does not see."""

import itertools
import json
import os
import random
from dataclasses import replace

import pytest

from support.runs import commit, git, members
from support.wheels import write_tree

SHM = "torch/lib/libshm_windows/core.cpp"
KERNEL = "aten/src/ATen/native/cuda/Fill.cu"


class Changes:
    """Makes each kind of change to a sample. Each change puts a new number into some file of the wheel."""

    def __init__(self, sample):
        self.sample = sample
        self.outside = sample.tree.parent / "out side"
        self.numbers = itertools.count(1000)
        self.settings = {
            "CXXFLAGS": f'"@{self.outside}/flags.rsp"',
            "LDFLAGS": f'"@{self.outside}/link.rsp"',
        }
        self.arch = "gfx1201"
        write_tree(
            self.outside,
            {
                "flags.rsp": f'"-I{self.outside}/early" "-I{self.outside}/late" "@{self.outside}/inner.rsp"',
                "inner.rsp": "-DFROM_FLAGS=0",
                "link.rsp": "/version:1",
                "late/lib/outer.h": "#define OUTER 0\n",
                "early/lib/unrelated.h": "",
                "data/notes.txt": "0",
                "folder/first.txt": "0",
            },
        )
        write_tree(
            sample.tree,
            {
                "inner.h": "#define INNER 0\n",
                "device.h": "#define ON_DEVICE 0\n",
                "tree.rsp": "-DFROM_TREE=0",
            },
        )
        sample.append(
            SHM,
            '#include "inner.h"\n#include <lib/outer.h>\n'
            '#if __has_include("optional.h")\n#include "optional.h"\n#else\n#define OPTIONAL_ 0\n#endif\n'
            "__declspec(dllexport) int numbers[] = {INNER, OUTER, OPTIONAL_, FROM_FLAGS, FROM_TREE};\n",
        )
        sample.append(
            KERNEL,
            "#ifdef __HIP_DEVICE_COMPILE__\n#include <device.h>\n"
            "__attribute__((device, used)) int on_device() { return ON_DEVICE; }\n#endif\n",
        )
        sample.append(
            "CMakeLists.txt",
            f"""target_include_directories(shm PRIVATE "${{PROJECT_SOURCE_DIR}}")
            target_compile_options(shm PRIVATE "@${{PROJECT_SOURCE_DIR}}/tree.rsp")
            install(FILES "{self.outside}/data/notes.txt" DESTINATION extra)
            install(DIRECTORY "{self.outside}/folder" DESTINATION extra)
            """,
        )

    def build(self, *flags, sample=None):
        variables = [word for name, value in self.settings.items() for word in ("--env", f"{name}={value}")]
        return (sample or self.sample).build("--arch", self.arch, *variables, *flags)

    def write(self, folder, name, template):
        """Write a file with the next number in it, and date it as a restored backup would be."""
        write_tree(folder, {name: template.format(next(self.numbers))})
        os.utime(folder / name, (5, 5))

    def toggle(self, folder, name, template):
        if (folder / name).exists():
            (folder / name).unlink()
        else:
            self.write(folder, name, template)

    def header_of_the_gpu_pass(self):
        self.write(self.sample.tree, "device.h", "#define ON_DEVICE {}\n")

    def shipped_outside_file(self):
        self.write(self.outside, "data/notes.txt", "{}")

    def file_in_a_shipped_outside_folder(self):
        self.toggle(self.outside, "folder/second.txt", "{}")

    def hiding_header_in_the_checkout(self):
        self.toggle((self.sample.tree / SHM).parent, "inner.h", "#define INNER {}\n")

    def hiding_header_outside(self):
        self.toggle(self.outside, "early/lib/outer.h", "#define OUTER {}\n")

    def optional_header(self):
        self.toggle(self.sample.tree, "optional.h", "#define OPTIONAL_ {}\n")

    def response_file(self):
        self.write(self.outside, "inner.rsp", "-DFROM_FLAGS={}")

    def response_file_in_the_checkout(self):
        self.write(self.sample.tree, "tree.rsp", "-DFROM_TREE={}")

    def response_file_of_the_linker(self):
        self.write(self.outside, "link.rsp", "/version:{}")

    def outside_header(self):
        self.write(self.outside, "late/lib/outer.h", "#define OUTER {}\n")

    def python_file(self):
        self.toggle(self.sample.tree, "torch/extra.py", "number = {}\n")

    def target(self):
        self.arch = "gfx1100" if self.arch == "gfx1201" else "gfx1201"

    def option(self):
        self.settings["USE_DISTRIBUTED"] = "1" if self.settings.get("USE_DISTRIBUTED") == "0" else "0"


# Each kind of change stands with the file that must differ afterwards, and the most compiles that it may cost.
EFFECTS = {
    Changes.header_of_the_gpu_pass: ("torch/lib/torch_hip.dll", 1),
    Changes.shipped_outside_file: ("torch/extra/notes.txt", 0),
    Changes.file_in_a_shipped_outside_folder: ("torch/extra/folder/second.txt", 0),
    Changes.hiding_header_in_the_checkout: ("torch/lib/shm.dll", 1),
    Changes.hiding_header_outside: ("torch/lib/shm.dll", 1),
    Changes.optional_header: ("torch/lib/shm.dll", 1),
    Changes.response_file_in_the_checkout: ("torch/lib/shm.dll", 1),
    Changes.response_file_of_the_linker: ("torch/lib/shm.dll", 0),
    Changes.response_file: ("torch/lib/shm.dll", 100),
}


@pytest.fixture
def changes(sample):
    return Changes(sample)


def test_each_hidden_input_reaches_the_wheel_and_costs_only_its_readers(changes):
    before = members(changes.build().wheel)
    for change, (file, most_compiles) in EFFECTS.items():
        change(changes)
        run = changes.build()
        after = members(run.wheel)
        assert after[file] != before.get(file), change.__name__
        assert run.json["jobs"][0]["timings"]["compiles"] <= most_compiles, change.__name__
        before = after
    assert changes.build().steps["pack"] == "reused"


def test_any_sequence_of_changes_gives_the_bytes_of_a_clean_build(changes, sample):
    """Set ROCKWHEEL_TESTS_SEED to try another sequence."""
    seed = os.environ.get("ROCKWHEEL_TESTS_SEED", "1")
    dice = random.Random(seed)
    kinds = [*EFFECTS, Changes.outside_header, Changes.python_file, Changes.target, Changes.option]
    reference = replace(sample, work=sample.work / "reference", out=sample.work / "reference-out")
    history = []
    changes.build()
    for _ in range(3):
        for _ in range(2):
            for change in dice.choices(kinds, k=3):
                change(changes)
                history.append(change.__name__)
            rebuilt = changes.build().wheel.read_bytes()
            history.append("build")
        clean = changes.build("--clean", sample=reference).wheel.read_bytes()
        assert rebuilt == clean, f"seed {seed}: {', '.join(history)}"


def test_the_wheel_holds_package_data_and_no_ignored_file_and_the_report_is_true(sample, tmp_path):
    data = {"torch/table.report.json": "{}", "torch/bundled.whl": "data", "torch/notes.mine": "tracked"}
    sample.append("CMakeLists.txt", "install(FILES local.txt DESTINATION . OPTIONAL)\n")
    commit(sample.tree, "Add data", data | {"torch/nn/.gitignore": "*.log\n"})
    write_tree(tmp_path, {"config/git/ignore": "*.mine\n"})
    write_tree(sample.tree, {".git/info/exclude": "\ufeff.env\r\nlocal.txt\r\n"})
    private = ["torch/.env", "torch/key [1].mine", "torch/nn/run.log"]
    write_tree(sample.tree, dict.fromkeys(private, "private"))
    # The checkout is its own output folder, and what is published there must not count as a source.
    sample = replace(sample, out=sample.tree)
    with (sample.tree / ".git/info/exclude").open("a") as rules:
        rules.write("/gfx1201/\n")

    def build():
        run = sample.build(env={"XDG_CONFIG_HOME": str(tmp_path / "config")})
        report = json.loads(run.wheel.with_suffix(".report.json").read_text())
        return run, members(run.wheel).keys(), report["build"]["uncommitted_changes"]

    _, names, uncommitted_changes = build()
    assert names >= data.keys()
    assert names.isdisjoint(private)
    assert uncommitted_changes is False
    assert build()[0].steps["pack"] == "reused"

    write_tree(sample.tree, {"local.txt": "An install rule ships this, though git ignores it."})
    assert git(sample.tree, "-c", f"core.excludesFile={tmp_path}/config/git/ignore", "status", "-s") == ""
    _, names, uncommitted_changes = build()
    assert "torch/local.txt" in names
    assert uncommitted_changes is True


def test_a_companion_that_cannot_be_planned_does_not_stop_the_others(sample):
    (sample.tree / "companions/pytorch_vision/pyproject.toml").write_text("not TOML")
    run = sample.build("--build-pytorch-vision", code=2)
    assert {job["project"]: job["status"] for job in run.json["jobs"]} == {
        "torch": "built",
        "torchvision": "failed",
    }
    assert "is not valid TOML" in run.message
    assert len(sample.published) == 1
