import pytest

from rockwheel.build.nightly.pinned_jobs import pin_jobs
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError


def test_last_nights_plan_cannot_lend_its_version_to_the_next(host, tmp_path):
    plan = Settings(source=(f"torch=repository@{'a' * 40}",), version_suffix="+20260701091700.rocm7.14.0")
    with pytest.raises(UsageError, match="earlier plan"):
        pin_jobs(plan, host, [], tmp_path)
    assert list(tmp_path.iterdir()) == []
