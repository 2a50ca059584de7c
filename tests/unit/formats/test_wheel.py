import pytest

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import read_metadata, windows_markers
from support.wheels import make_wheel


def test_metadata_and_markers_for_windows(tmp_path):
    requires = ["a; sys_platform == 'win32'", "b; os_name == 'posix'", "c; python_version < '3.11'"]
    metadata = read_metadata(make_wheel(tmp_path, {}, requires=requires))

    assert (metadata.name, metadata.version) == ("demo", "1.0")
    assert b"Name: demo" in metadata.raw
    for python, names in (("3.10", ["a", "c"]), ("3.12.4", ["a"])):
        assert [it.name for it in metadata.requires if it.marker.evaluate(windows_markers(python))] == names


def test_metadata_of_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        read_metadata(tmp_path / "absent.whl")
