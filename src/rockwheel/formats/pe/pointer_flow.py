"""Follows a pointer that x64 code has loaded, through registers, stack slots and branches, to a call."""

import re

from capstone import CS_ARCH_X86, CS_MODE_64, Cs, CsInsn

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image

_MAX_STEPS_PER_LOAD = 5_000
_MAX_STEPS = 500_000
_LONGEST_INSTRUCTION = 15
_VOLATILE = {"rax", "rcx", "rdx", "r8", "r9", "r10", "r11"}
_ENDS = {"ret", "int3", "ud2", "hlt", "int"}
_STACK_SLOT = re.compile(r"qword ptr \[r[sb]p( [+-] \w+)?\]")
_REGISTER = re.compile(r"(r\d+)[dwb]?|[re]?([abcd])[xlh]|[re]?(si|di|bp|sp)l?")

Holders = frozenset[str]
"""The registers and stack slots that hold the pointer, as the disassembler spells them."""


class PointerFlow:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._disassembler = Cs(CS_ARCH_X86, CS_MODE_64)
        self._disassembler.detail = True
        self._steps_left = _MAX_STEPS

    def is_called(self, load: int) -> bool:
        """Whether what the instruction at this address loads becomes the target of a call or a jump."""
        first = self._instruction(load)
        if first is None or first.mnemonic != "mov" or "qword ptr [rip" not in first.op_str:
            return False
        pending = [(load + first.size, frozenset(first.op_str.split(", ")[:1]))]
        seen: set[tuple[int, Holders]] = set()
        while pending and len(seen) < _MAX_STEPS_PER_LOAD:
            address, holders = state = pending.pop(0)
            if not holders or state in seen or not (step := self._instruction(address)):
                continue
            seen.add(state)
            name = step.mnemonic.split()[-1]
            if name in ("call", "jmp") and step.op_str in holders:
                return True
            if name.startswith("j") and step.op_str.startswith("0x"):
                pending.append((int(step.op_str, 16), holders))
            if name != "jmp" and name not in _ENDS:
                pending.append((address + step.size, _after(step, holders)))
        return False

    def _instruction(self, address: int) -> CsInsn | None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise FormatError("it reads its own base address in more places than any compiler would")
        try:
            code = self._image.read_up_to(address, _LONGEST_INSTRUCTION)
        except FormatError:  # bytes that were no instruction have led out of the image
            return None
        return next(self._disassembler.disasm(code, address, 1), None)


def _after(step: CsInsn, holders: Holders) -> Holders:
    if step.mnemonic == "call":
        return holders - _VOLATILE
    target, _, source = step.op_str.partition(", ")
    moves = step.mnemonic == "mov" or step.mnemonic.startswith("cmov")
    if moves and source in holders and ("[" not in target or _STACK_SLOT.fullmatch(target)):
        return holders | {target}
    if step.mnemonic.startswith(("cmov", "cmp", "test")):
        return holders
    written = {_whole(step.reg_name(register)) for register in step.regs_access()[1]}
    if "[" in target:
        written.add(target[target.index("[") :])
    return frozenset(holder for holder in holders if not any(place in holder for place in written))


def _whole(register: str) -> str:
    """`rax` for `eax` or `al`."""
    part = _REGISTER.fullmatch(register)
    return register if not part else part[1] or (f"r{part[2]}x" if part[2] else f"r{part[3]}")
