"""The unit tests pass on Windows Python. CI's Windows job reads the same list, unit_tests.txt.

Left out: verification/test_llvm_output.py needs LLVM, one lint test needs git, and one patching test needs mode
bits and symbolic links.
"""

from pathlib import Path
from xml.etree import ElementTree

from support.runs import REPOSITORY
from support.windows.programs import windows_path


def test_the_unit_tests_pass_on_windows_python(machine, tmp_path):
    listing, results = Path(__file__).with_name("unit_tests.txt"), tmp_path / "results.xml"
    options = ["-q", "-n0", "-p", "no:cacheprovider", "--tb=short", "--junit-xml", results]
    env = {
        "HYPOTHESIS_STORAGE_DIRECTORY": windows_path(tmp_path / "hypothesis"),
        "ROCKWHEEL_TESTS_FORBID_SKIPS": "1",
    }
    run = machine.run(
        machine.python, "-m", "pytest", *options, f"@{windows_path(listing)}", cwd=REPOSITORY, env=env
    )
    assert run.code == 0, run.stdout + run.stderr
    ran = {case.get("classname").split(".")[1] for case in ElementTree.parse(results).iter("testcase")}
    assert ran == {"unit", "integration"}
