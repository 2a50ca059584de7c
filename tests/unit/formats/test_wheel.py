import errno

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import (
    RecordRow,
    format_record,
    parse_record,
    read_metadata,
    reading,
    windows_markers,
)
from rockwheel.system.faults import explain_os_error
from support.wheels import make_wheel


def test_metadata_and_markers_for_windows(tmp_path):
    requires = ["a; sys_platform == 'win32'", "b; os_name == 'posix'", "c; python_version < '3.11'"]
    metadata = read_metadata(make_wheel(tmp_path, {}, requires=requires))

    assert (metadata.name, metadata.version) == ("demo", "1.0")
    assert b"Name: demo" in metadata.raw
    for python, names in (("3.10", ["a", "c"]), ("3.12.4", ["a"])):
        assert [
            need.name for need in metadata.requires if need.marker.evaluate(windows_markers(python))
        ] == names


def test_metadata_of_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        read_metadata(tmp_path / "absent.whl")


def test_a_failed_write_is_not_blamed_on_the_wheel_that_is_being_read(tmp_path):
    wheel = make_wheel(tmp_path, {})
    for failure in (OSError(errno.ENOSPC, "No space left"), OSError(errno.EACCES, "Denied", str(tmp_path))):
        with pytest.raises(OSError) as caught, reading(wheel):
            raise failure
        assert explain_os_error(caught.value).exit_code == 3


def test_record_reads_back_as_it_was_written():
    rows = (RecordRow('demo/a, "b" é.py', "sha256", "abc", "3"), RecordRow("demo-1.0.dist-info/RECORD"))
    assert format_record(rows).endswith(b",sha256=abc,3\ndemo-1.0.dist-info/RECORD,,\n")
    assert parse_record(format_record(rows)) == rows
