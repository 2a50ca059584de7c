"""Finds x64 calls that go through a pointer to the image's own first byte.

The linker leaves such a pointer behind when it drops a function that is still called. The call then crashes.
"""

import re
import struct
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.relocations import pointers

if TYPE_CHECKING:
    from capstone import CsInsn

_BLOCK = 1 << 20
# Both patterns match an opcode, a ModRM byte and a 32-bit distance from the next instruction to a slot.
_MATCHED_BYTES = 6
_CALL_OR_JUMP = re.compile(rb"\xff(?=[\x15\x25](....))", re.DOTALL)
_LOAD = re.compile(rb"\x8b(?=[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....))", re.DOTALL)

_MAX_STEPS_PER_LOAD = 5_000
_MAX_STEPS = 500_000
_LONGEST_INSTRUCTION = 15
_REGISTERS_LOST_IN_A_CALL = {"rax", "rcx", "rdx", "r8", "r9", "r10", "r11"}
_NEVER_FALL_THROUGH = {"jmp", "ret", "int3", "ud2", "hlt", "int"}
_STACK_SLOT = re.compile(r"qword ptr \[r[sb]p( [+-] \w+)?\]")
_FULL_REGISTERS = (
    (re.compile(r"(r\d+)[dwb]?"), r"\1"),
    (re.compile(r"[re]?([abcd])[xlh]"), r"r\1x"),
    (re.compile(r"[re]?(si|di|bp|sp)l?"), r"r\1"),
)

_Holders = frozenset[str]
"""These registers and stack slots hold the pointer. They are spelled as the disassembler spells them."""


class BaseCall(NamedTuple):
    """This gives the address of an instruction, and that of the slot from which it reads the bad pointer."""

    address: int
    slot: int


def find_base_calls(image: Image) -> tuple[BaseCall, ...]:
    """Return the instructions that call the image base, or that load it for a later call."""
    base_bytes = struct.pack("<Q", image.base)
    slots = {address for address, value in pointers(image, base_bytes) if value == image.base}
    if not slots:
        return ()
    calls = list(_instructions_reading(image, slots, _CALL_OR_JUMP))
    flow = _PointerFlow(image)
    # A load alone is no fault: MinGW's runtime reads __ImageBase that way.
    for load in _instructions_reading(image, slots, _LOAD):
        address = load.address - 1  # the instruction starts with a REX prefix
        if flow.is_called(address):
            calls.append(BaseCall(address, load.slot))
    return tuple(sorted(calls))


def _instructions_reading(image: Image, slots: set[int], pattern: re.Pattern[bytes]) -> Iterator[BaseCall]:
    """Search the machine code for instructions that match the pattern and read one of the slots."""
    for section in image.sections:
        if not section.executable:
            continue
        for offset, code in section.stored.blocks(_BLOCK, overlap=_MATCHED_BYTES - 1):
            for match in pattern.finditer(code):
                address = section.address + offset + match.start()
                slot = address + _MATCHED_BYTES + int.from_bytes(match[1], "little", signed=True)
                if slot in slots:
                    yield BaseCall(address, slot)


class _PointerFlow:
    """Follows a loaded pointer through registers, stack slots and branches, to see whether it is called."""

    def __init__(self, image: Image) -> None:
        import capstone  # it is slow to import, and most binaries need no disassembler

        self._image = image
        self._disassembler = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        self._disassembler.detail = True
        self._steps_left = _MAX_STEPS

    def is_called(self, load_address: int) -> bool:
        """Return whether the value that this instruction loads becomes the target of a call or a jump."""
        load = self._instruction_at(load_address)
        if load is None or load.mnemonic != "mov" or "qword ptr [rip" not in load.op_str:
            return False
        register = load.op_str.partition(", ")[0]
        pending = deque([(load_address + load.size, frozenset([register]))])
        visited: set[tuple[int, _Holders]] = set()
        while pending and len(visited) < _MAX_STEPS_PER_LOAD:
            address, holders = pending.popleft()
            if not holders or (address, holders) in visited:
                continue
            instruction = self._instruction_at(address)
            if instruction is None:
                continue
            visited.add((address, holders))
            operation = instruction.mnemonic.split()[-1]  # a prefix such as `notrack` may come first
            if operation in ("call", "jmp") and instruction.op_str in holders:
                return True
            if operation.startswith("j") and instruction.op_str.startswith("0x"):
                pending.append((int(instruction.op_str, 16), holders))
            if operation not in _NEVER_FALL_THROUGH:
                pending.append((address + instruction.size, _holders_after(instruction, holders)))
        return False

    def _instruction_at(self, address: int) -> "CsInsn | None":
        """Disassemble one instruction. Return None if there is none at this address."""
        self._steps_left -= 1
        if self._steps_left < 0:
            raise FormatError("it reads its own base address in more places than any compiler would")
        try:
            code = self._image.read_up_to(address, _LONGEST_INSTRUCTION)
        except FormatError:  # data that looked like a jump has led out of the image
            return None
        return next(self._disassembler.disasm(code, address, 1), None)


def _holders_after(instruction: "CsInsn", holders: _Holders) -> _Holders:
    """Return the places that hold the pointer once this instruction has run."""
    if instruction.mnemonic == "call":
        return holders - _REGISTERS_LOST_IN_A_CALL
    target, _, source = instruction.op_str.partition(", ")
    is_move = instruction.mnemonic == "mov" or instruction.mnemonic.startswith("cmov")
    is_tracked_target = "[" not in target or _STACK_SLOT.fullmatch(target)
    if is_move and source in holders and is_tracked_target:
        return holders | {target}
    if instruction.mnemonic.startswith(("cmov", "cmp", "test")):
        return holders
    _, written_registers = instruction.regs_access()
    overwritten = {_full_register(instruction.reg_name(register)) for register in written_registers}
    if "[" in target:
        overwritten.add(target[target.index("[") :])
    # A stack slot is also lost when the register that addresses it changes.
    return frozenset(holder for holder in holders if not any(place in holder for place in overwritten))


def _full_register(register: str) -> str:
    """Return the 64-bit register that contains this one, such as `rax` for `eax` or `al`."""
    for pattern, full_name in _FULL_REGISTERS:
        if match := pattern.fullmatch(register):
            return match.expand(full_name)
    return register
