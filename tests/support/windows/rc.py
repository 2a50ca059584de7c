"""Stands in for the Windows SDK's resource compiler. It writes a valid .res file that holds no resource."""

import struct
import sys
from pathlib import Path

# Every .res file opens with a header of 32 bytes for a resource without data, type or name.
EMPTY_RESOURCE = struct.pack("<IIHHHH16x", 0, 32, 0xFFFF, 0, 0xFFFF, 0)

arguments = sys.argv[1:]
Path(arguments[arguments.index("/fo") + 1]).write_bytes(EMPTY_RESOURCE)
