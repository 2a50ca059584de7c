"""Writes wheels with rockwheel's own packer."""

from unittest import mock

from rockwheel.formats.wheels import zip_writer
from rockwheel.formats.wheels.packing import measure, write_wheel

DIST_INFO = "demo-1.0.dist-info"
METADATA = {
    f"{DIST_INFO}/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
    f"{DIST_INFO}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
}


def pack(folder, files, *, threads=2, zip64_limit=zip_writer.ZIP64_LIMIT):
    """Pack the files and return the wheel. A low `zip64_limit` gives a small wheel the headers of a huge one."""
    folder.mkdir(exist_ok=True)
    wheel = folder / "demo-1.0-py3-none-any.whl"
    with mock.patch.object(zip_writer, "ZIP64_LIMIT", zip64_limit):
        write_wheel(wheel, measure(files | METADATA, threads), DIST_INFO, epoch=0, threads=threads)
    return wheel
