import pytest

from support.trees import UNFIXED, write


@pytest.fixture
def tree(tmp_path):
    """A tree that needs every patch."""
    return write(tmp_path / "the trée", UNFIXED)
