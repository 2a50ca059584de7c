import re

import pytest

from rockwheel.core.check_options import CHECKS, parse_required, unmet_requirement
from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport
from support.runs import REPOSITORY


def skipping(check, findings=()):
    return [WheelReport("out/demo.whl", skipped=(Skipped(check, "no way"),), findings=findings)]


def test_names_forgive_case_spaces_and_commas():
    assert parse_required([" Import, gpu", "import"]) == ("import", "gpu")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(UsageError) as raised:
        parse_required(["imports"])
    assert "Did you mean import?" in raised.value.fix


@pytest.mark.parametrize(("required", "skipped"), [("symbols", "symbols"), ("gpu", "import")])
def test_a_required_check_that_did_not_run_is_exit_3(required, skipped):
    error = unmet_requirement([required], skipping(skipped))
    assert error.exit_code == 3
    assert error.message == f"The required check `{required}` did not run on demo.whl: no way."


def test_other_skips_and_refused_wheels_are_left_alone():
    assert unmet_requirement(["import"], skipping("gpu")) is None
    refused = (Finding("missing-dll", "error", "a.pyd", "b.dll", "gone", "ship it"),)
    assert unmet_requirement(["import"], skipping("import", refused)) is None


def test_every_check_that_can_be_skipped_can_be_required():
    sources = "".join(path.read_text(encoding="utf-8") for path in (REPOSITORY / "src").rglob("*.py"))
    names = set(re.findall(r'Skipped\(\s*"([a-z-]+)"', sources))
    assert "gpu" in names
    assert names - set(CHECKS) == set()
