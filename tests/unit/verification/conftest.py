import pytest

from rockwheel.verification.run_checks import Expectations, check_wheel
from support.wheels import make_wheel


@pytest.fixture
def verify(tmp_path):
    """Packs the files and checks the wheel. Keywords go to Expectations or to make_wheel, by name."""

    def run(files, **options):
        expect = {key: options.pop(key) for key in [*options] if key in Expectations.__dataclass_fields__}
        return check_wheel(make_wheel(tmp_path, files, **options), Expectations(**expect))

    return run
