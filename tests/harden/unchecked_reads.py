# SPDX-License-Identifier: GPL-2.0
"""Finds reads without a range check in a kernel's disassembly, with no code of the plugin's."""

import functools
import struct
from bisect import bisect_right

import capstone
from capstone import x86
from elftools.elf.elffile import ELFFile

GUARD = 16 << 20
# Their operand in memory is no read, though Capstone may say so.
NOT_READS = ("lea", "nop", "prefetch", "bnd", "set", "stos", "rep stos")
STORES = ("mov", "movabs", "movbe", "movnti")
# LKGS, SERIALIZE and TILERELEASE: Capstone lacks them, and they write no general register.
UNKNOWN = tuple(map(bytes.fromhex, ("f20f00f7", "0f01e8", "c4e27849c0")))
BUG_ENTRY, WARNING = struct.Struct("<i6xH"), 1
WIDEST = {
    part: names.split()[0]
    for names in (
        *(f"r{n}x e{n}x {n}x {n}l {n}h" for n in "abcd"),
        *(f"r{n} e{n} {n} {n}l" for n in ("si", "di", "bp", "sp")),
        *(f"r{n} r{n}d r{n}w r{n}b" for n in range(8, 16)),
    )
    for part in names.split()
}


class Kernel:
    def __init__(self, file):
        elf = ELFFile(file)
        text, symbols = elf.get_section_by_name(".text"), elf.get_section_by_name(".symtab")
        self.start, self.text = text["sh_addr"], text.data()
        self.symbols = list(symbols.iter_symbols())
        self.end = next(s["st_value"] for s in self.symbols if s.name == "_etext")
        marks = elf.get_section_by_name(".debug_krx_asm").data()
        self.inline = sorted(struct.iter_unpack("<2Q", marks))
        # Where a computed goto may lead, and where BUG() ends the flow.
        constants = elf.get_section_by_name(".rodata").data()
        self.labels = set(memoryview(constants[: len(constants) // 8 * 8]).cast("Q"))
        self.thunks = {s["st_value"] for s in self.symbols if "_indirect_thunk_" in s.name}
        bugs = elf.get_section_by_name("__bug_table")
        self.bugs = {
            bugs["sh_addr"] + number * BUG_ENTRY.size + offset
            for number, (offset, flags) in enumerate(BUG_ENTRY.iter_unpack(bugs.data()))
            if not flags & WARNING
        }
        self.sizes = {start: size for _, start, size in self.functions()}
        self.decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        self.decoder.detail = True

    def functions(self):
        for symbol in self.symbols:
            start = symbol["st_value"]
            if symbol["st_info"]["type"] == "STT_FUNC" and self.start <= start < self.end:
                yield symbol.name, start, symbol["st_size"]

    def is_inline_assembly(self, address):
        start, end = self.inline[bisect_right(self.inline, (address, 1 << 64)) - 1]
        return start <= address < end

    def reads(self, start, size):
        """Return, for each read of a function that needs a check, whether it has one."""
        code = {insn.address: insn for insn in self._decode(start, start + size)}
        labels = self.labels.intersection(code) - {start}
        states, verdicts = {}, {}
        edges = {at: list(self._successors(insn, labels)) for at, insn in code.items()}
        work = [address for address, insn in code.items() if insn.mnemonic != "nop"]
        led_to = {target for address in work for target in edges[address]}
        # What no known edge reaches, such as a target of asm goto, starts with nothing checked.
        for root in [start, *sorted(work, key=led_to.__contains__)]:
            pending = [] if root in states else [(root, frozenset())]
            while pending:
                address, state = pending.pop()
                if address not in code or (address in states and states[address] <= state):
                    continue
                state = states[address] = state & states.get(address, state)
                insn = code[address]
                if not self.is_inline_assembly(address):
                    for place in _places_read(insn):
                        verdicts[address, place] = _covers(state, place)
                after = self._step(insn, state, code.get(address + insn.size))
                pending += [(target, after) for target in edges[address]]
        return verdicts

    def _decode(self, start, end):
        text = self.text[start - self.start : end - self.start]
        while text:
            for insn in self.decoder.disasm(text, start):
                yield insn
                text, start = text[insn.size :], start + insn.size
            if text:
                (unknown,) = filter(text.startswith, UNKNOWN)
                text = text.replace(unknown, b"\x90" * len(unknown), 1)

    @functools.cache  # noqa: B019
    def _never_returns(self, operand):
        """Say whether a call's target is a function that nothing leaves but further calls."""
        start = int(operand, 16) if operand.startswith("0x") else None
        if not self.sizes.get(start):
            return False
        inside = range(start, start + self.sizes[start])
        text = self.text[start - self.start : inside.stop - self.start]
        code = list(self.decoder.disasm_lite(text, start))
        return sum(size for _, size, _, _ in code) == len(inside) and not any(
            name in ("ret", "iretq") or (name == "jmp" and not _is_within(target, inside))
            for _, _, name, target in code
        )

    def _successors(self, insn, labels):
        ends = insn.mnemonic in ("jmp", "ret", "int3") or insn.address in self.bugs
        if not (ends or (insn.mnemonic == "call" and self._never_returns(insn.op_str))):
            yield insn.address + insn.size
        if insn.group(capstone.CS_GRP_JUMP):
            target = insn.operands[0].imm % (1 << 64)
            direct = insn.operands[0].type == x86.X86_OP_IMM and target not in self.thunks
            yield from [target] if direct else labels

    def _step(self, insn, state, following):
        """A state holds ("checked", place) and ("r11", place).

        A place is a base, an index, a scale and an offset.
        """
        # Inline assembly calls only what keeps the registers that it has not declared.
        if insn.mnemonic == "call" and not self.is_inline_assembly(insn.address):
            return frozenset()
        checked = None
        if insn.mnemonic == "cmp" and following and following.mnemonic == "jo":
            register, limit = insn.operands
            window = self.end - 0xFFFFFFFF80000000
            checked = WIDEST[insn.reg_name(register.reg)], None, 1, window - limit.imm
        elif insn.mnemonic == "bndcu":
            *registers, offset = _place(insn, insn.operands[1])
            checked = *registers, offset + self.end - (1 << 64)
        if checked and checked[0] == "r11" and checked[3] == 0:
            return state | {("checked", place) for kind, place in state if kind == "r11"}
        if checked:
            return state | {("checked", checked)}
        written = {WIDEST.get(insn.reg_name(r)) for r in insn.regs_access()[1]} - {None}
        written -= {"rsp"} if insn.mnemonic in ("pushfq", "popfq") else set()
        state = {f for f in state if not written & {f[0], *f[1][:2]}}
        if insn.mnemonic == "lea" and "r11" in written:
            state.add(("r11", _place(insn, insn.operands[1])))
        return frozenset(state)


def _is_within(operand, addresses):
    return operand.startswith("0x") and int(operand, 16) in addresses


def _place(insn, operand):
    base, index = (insn.reg_name(r) if r else None for r in (operand.mem.base, operand.mem.index))
    return base, index, operand.mem.scale, operand.mem.disp


def _places_read(insn):
    if insn.mnemonic.startswith(NOT_READS):
        return
    for position, operand in enumerate(insn.operands):
        stored = position == 0 and (insn.mnemonic in STORES or "movs" in insn.mnemonic)
        if operand.type == x86.X86_OP_MEM and not stored:
            place = _place(insn, operand)
            fixed = place[0] in (None, "rip", "rsp") and not place[1]
            if not fixed and operand.mem.segment != x86.X86_REG_GS:
                yield place


def _covers(state, place):
    checks = (known for kind, known in state if kind == "checked")
    return any(known[:3] == place[:3] and 0 <= place[3] - known[3] < GUARD for known in checks)
