"""Reads which kernels an x64 binary registers with HIP, from the code that does it at start-up.

Clang gives each source file a constructor. It passes the file's wrapper to `__hipRegisterFatBinary`, and then
the name of each kernel to `__hipRegisterFunction`. Unless they are inlined, those calls are in a function of
their own. The code runs straight through, so it is searched and not disassembled, which would take seconds.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.kpack_binary import Wrapper, section_named
from rockwheel.formats.pe.image import Image, Table
from rockwheel.formats.pe.linkage import import_slots

Registered = tuple[str, ...] | None
"""These are the kernels that one source file registers, or None if its constructor could not be read."""

_REGISTER_BINARY, _REGISTER_KERNEL = "__hipRegisterFatBinary", "__hipRegisterFunction"
_REGISTER_CONTENT = (
    _REGISTER_KERNEL,
    "__hipRegisterVar",
    "__hipRegisterManagedVar",
    "__hipRegisterSurface",
    "__hipRegisterTexture",
)

_BLOCK = 1 << 20
_LOAD_BYTES = 6
_FUNCTION_ROW_BYTES = 12
# Each pattern ends in a 32-bit distance from the next instruction.
_LOAD_FIRST_ARGUMENT = re.compile(rb"\x8d\x0d(?=(....))", re.DOTALL)  # lea rcx, without its prefix
_LOAD_ADDRESS = re.compile(rb"([\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(....)", re.DOTALL)
_CALL = re.compile(rb"\xe8(?=(....))", re.DOTALL)
# The name is both the third argument and the fourth, so it is loaded into r8 or r9 and copied to the other.
_LOADS_OF_A_NAME = (b"\x4c\x8d\x05", b"\x4c\x8d\x0d")
_JUMP, _JUMP_THROUGH_SLOT = b"\xe9", b"\xff\x25"

# With -fgpu-rdc, clang's new offload driver registers from a table instead.
_TABLE_SECTION = "llvm_off"
_TABLE_ROW = struct.Struct("<8xHH12xQQ16x")  # This is the version, the language, the name and the size.
_TABLE_VERSION, _HIP_LANGUAGE = 1, 4


class _Code(NamedTuple):
    """This is machine code, with the address of its first byte."""

    address: int
    content: bytes

    def target(self, match: re.Match[bytes], group: int) -> int:
        """Return the address to which the distance in this group of a match leads."""
        return self.address + match.end(group) + int.from_bytes(match[group], "little", signed=True)


def read_registered_kernels(image: Image, wrappers: Sequence[Wrapper]) -> tuple[Registered, ...]:
    """Return the names of the kernels that are registered with each wrapper."""
    kernels_by_wrapper = {}
    if wrappers and image.machine == "x64":
        # Windows may load the binary all the same, so such an error is no fault of its own.
        with suppress(FormatError):
            kernels_by_wrapper = _Constructors(image).read({wrapper.address for wrapper in wrappers})
    return tuple(kernels_by_wrapper.get(wrapper.address) for wrapper in wrappers)


class _Constructors:
    """Finds and reads the constructors of one binary."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._imports = import_slots(image, (_REGISTER_BINARY, *_REGISTER_CONTENT))
        self._table = section_named(image, _TABLE_SECTION)
        self._import_by_callee: dict[int, str | None] = {}
        # Every function that calls another has a row here, with its start, its end and how to unwind it.
        address, size = image.table(Table.EXCEPTIONS)
        stored = image.section_at(address).stored
        rows = image.read_up_to(address, min(size, stored.size))
        fields = memoryview(rows[: len(rows) - len(rows) % _FUNCTION_ROW_BYTES]).cast("I")
        self._starts, self._ends = fields[0::3], fields[1::3]
        # Functions may overlap, so a small file could otherwise be read over and over.
        self._bytes_left = 2 * sum(section.stored.size for section in image.sections if section.executable)

    def read(self, wrappers: set[int]) -> dict[int, Registered]:
        """Map the address of each wrapper whose constructor is found to the kernels that it registers."""
        if _REGISTER_BINARY not in self._imports.values():
            return {}
        kernels_by_wrapper = {}
        for block in self._code_blocks():
            for match in _LOAD_FIRST_ARGUMENT.finditer(block.content):
                loaded = block.target(match, 1)
                if loaded in wrappers:
                    kernels_by_wrapper[loaded] = self._read_constructor(block.address + match.end(1))
        return kernels_by_wrapper

    def _code_blocks(self) -> Iterator[_Code]:
        for section in self._image.sections:
            if section.executable:
                for offset, content in section.stored.blocks(_BLOCK, overlap=_LOAD_BYTES - 1):
                    yield _Code(section.address + offset, content)

    def _read_constructor(self, address: int) -> Registered:
        """Read on from where a wrapper is loaded, and then in the functions that are called from there."""
        constructor = self._rest_of_function(address)
        kernels = self._kernels_registered_by(constructor)
        if kernels is not None:
            return kernels
        for match in _CALL.finditer(constructor.content):
            callee = self._behind_jump(constructor.target(match, 1))
            if self._starts_function(callee):
                kernels = self._kernels_registered_by(self._rest_of_function(callee))
                if kernels is not None:
                    return kernels
        return None

    def _kernels_registered_by(self, code: _Code) -> Registered:
        """Return None if the code registers nothing, which no constructor does, or if a name is not seen."""
        calls = list(self._registering_calls(code))
        if not calls:
            return None
        if self._loads_table(code):
            return self._kernels_in_table()
        name_addresses = []
        start = 0
        for end, function in calls:
            if function == _REGISTER_KERNEL:
                loads = _LOAD_ADDRESS.finditer(code.content, start, end)
                names = [load for load in loads if load[1] in _LOADS_OF_A_NAME]
                if not names:
                    return None
                name_addresses.append(code.target(names[-1], 2))
            start = end
        return tuple(self._image.names(name_addresses))

    def _registering_calls(self, code: _Code) -> Iterator[tuple[int, str]]:
        """Yield the offset after each call that registers a kernel or a variable, with the function called."""
        for match in _CALL.finditer(code.content):
            callee = code.target(match, 1)
            if callee not in self._import_by_callee:
                self._import_by_callee[callee] = self._import_behind(callee)
            function = self._import_by_callee[callee]
            if function and function != _REGISTER_BINARY:
                yield match.end(1), function

    def _import_behind(self, callee: int) -> str | None:
        """Return the registering function to which the linker's stub at this address jumps, if it is one."""
        slot = self._operand(self._behind_jump(callee), _JUMP_THROUGH_SLOT)
        return self._imports.get(slot) if slot else None

    def _behind_jump(self, address: int) -> int:
        """Follow the jump that an incremental link puts before each function, if there is one."""
        return self._operand(address, _JUMP) or address

    def _operand(self, address: int, opcode: bytes) -> int | None:
        """Return the address that the instruction here names, or None unless it has this opcode."""
        try:
            actual_opcode, distance = self._image.unpack(f"<{len(opcode)}si", address)
        except FormatError:  # Bytes that only looked like a call have led out of the image.
            return None
        return address + len(opcode) + 4 + distance if actual_opcode == opcode else None

    def _starts_function(self, address: int) -> bool:
        row = bisect_right(self._starts, address) - 1
        return row >= 0 and self._starts[row] == address

    def _rest_of_function(self, address: int) -> _Code:
        """Return the code from this address to the end of its function. Outside a function, there is none."""
        row = bisect_right(self._starts, address) - 1
        size = self._ends[row] - address if row >= 0 else 0
        if size <= 0:
            return _Code(address, b"")
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise FormatError("its functions overlap")
        return _Code(address, self._image.read_up_to(address, size))

    def _loads_table(self, code: _Code) -> bool:
        if self._table is None:
            return False
        addresses = range(self._table.address, self._table.address + self._table.size)
        return any(code.target(load, 2) in addresses for load in _LOAD_ADDRESS.finditer(code.content))

    def _kernels_in_table(self) -> Registered:
        """Return the names of the rows without a size, since the others are variables."""
        assert self._table
        stored = self._table.stored
        rows = list(_TABLE_ROW.iter_unpack(stored.read(0, stored.size - stored.size % _TABLE_ROW.size)))
        if any((version, language) != (_TABLE_VERSION, _HIP_LANGUAGE) for version, language, _, _ in rows):
            return None
        return tuple(self._image.names(name - self._image.base for _, _, name, size in rows if not size))
