#!/usr/bin/env python3
"""Measure the thresholds that src/device/ptxas takes from ptxas, each on a family of small kernels.

ptxas and cuobjdump must be on PATH. The comments in that folder name these probes.
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

KERNEL = """.version 8.8
.target {arch}
.address_size 64
.visible .entry k(.param .u64 p, .param .u32 n) {{
.reg .b32 %t, %n, %i, %s, %r<300>; .reg .b64 %p, %a, %b, %d<300>; .reg .pred %q, %q<300>;
.reg .f32 %x, %y, %f<300>; .reg .f64 %z; .shared .align 16 .b8 tile[16384];
ld.param.u64 %p, [p]; cvta.to.global.u64 %p, %p; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
mad.wide.u32 %a, %t, 4, %p; mov.u32 %s, tile; mad.lo.u32 %s, %t, 16, %s;
cvt.rn.f32.u32 %x, %t; cvt.rn.f32.u32 %y, %n; mov.u32 %i, 0;
{body}
st.global.f32 [%a], %x; ret;
}}"""
INSTRUCTION = re.compile(
    r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([^;]+);\s+/\* 0x\w+ \*/\s+/\* 0x(\w+) \*/"
)
STALL_SHIFT, STALL_MASK = 41, 15
# The add, the test and the branch that end each loop.
LOOP_CONTROL = 3
FMA = "fma.rn.f32 %x, %x, %y, %x;"


@dataclass
class Instruction:
    address: int
    text: str
    # The cycles that ptxas lets pass before the next.
    stall: int


@dataclass
class Compiled:
    code: list[Instruction]
    registers: int
    stack_bytes: int

    def each(self, opcode: str) -> list[Instruction]:
        return [it for it in self.code if it.text.startswith(opcode)]

    def count(self, opcode: str) -> int:
        return len(self.each(opcode))

    def jumps(self) -> list[int]:
        """The distance of each branch, without the one that ends every kernel."""
        distances = (int(it.text.split()[-1], 16) - it.address for it in self.each("BRA"))
        return [it for it in distances if it != 0]

    def has_loop(self) -> bool:
        return any(distance < 0 for distance in self.jumps())

    def cycles(self, first: Instruction, last: Instruction) -> int:
        return sum(it.stall for it in self.code if first.address <= it.address < last.address)


Compile = Callable[[str], Compiled]


def compiled(arch: str, body: str) -> Compiled:
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "k.ptx"), Path(folder, "k.cubin")
        ptx.write_text(KERNEL.format(arch=arch, body=body))
        command = ["ptxas", "-v", f"-arch={arch}", str(ptx), "-o", str(cubin)]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        listing = subprocess.check_output(["cuobjdump", "-sass", cubin], text=True)
    code = [
        Instruction(int(address, 16), text.strip(), int(high, 16) >> STALL_SHIFT & STALL_MASK)
        for address, text, high in INSTRUCTION.findall(listing)
    ]
    registers, stack = (int(re.findall(rf"(\d+) {it}", log)[0]) for it in ("reg", "bytes stack"))
    return Compiled(code, registers, stack)


def largest(holds: Callable[[int], bool], most: int) -> int:
    """Of 1 to `most`, by bisection; 0 if none."""
    passed, failed = 0, most + 1
    while failed - passed > 1:
        middle = (passed + failed) // 2
        passed, failed = (middle, failed) if holds(middle) else (passed, middle)
    return passed


def repeated(count: int, line: str) -> str:
    """`#` stands for a copy's number, and `@@` for 128 times that."""
    return "".join(line.replace("#", str(it)).replace("@@", str(128 * it)) for it in range(count))


def loop(body: str, trips: int | str = "%n") -> str:
    return f"L: {body} add.s32 %i, %i, 1; setp.lt.s32 %q, %i, {trips}; @%q bra L;"


def loading(loads: int) -> str:
    """Twice as many instructions as loads, and one more."""
    each = "ld.global.f32 %f#, [%a+@@]; add.f32 %x, %x, %f#;"
    return repeated(loads, each) + "add.s64 %a, %a, 4096;"


def unrolled_size(build: Compile) -> str:
    """The largest body that is unrolled for a count not known, with 0, 1, 4 and 8 loads."""

    def size(loads: int) -> int:
        def is_unrolled(fmas: int) -> bool:
            body = (loading(loads) if loads else "") + FMA * fmas
            return build(loop(body)).count("FFMA") > fmas

        return largest(is_unrolled, 200) + 2 * loads + (loads > 0) + LOOP_CONTROL

    return ", ".join(str(size(loads)) for loads in (0, 1, 4, 8))


def unrolled_copies(build: Compile) -> str:
    """The copies of a body of 40 instructions in its main loop and in all, and the registers added."""
    body = loading(1) + FMA * 34
    rolled, unrolled = (build(loop(it + body)) for it in ('.pragma "nounroll";', ""))
    back = next(it for it in unrolled.each("BRA") if int(it.text.split()[-1], 16) < it.address)
    start = int(back.text.split()[-1], 16)
    main = sum(start <= it.address < back.address for it in unrolled.each("LDG"))
    return f"{main}, {unrolled.count('LDG')}, {unrolled.registers - rolled.registers}"


def flattened_size(build: Compile) -> str:
    """The largest count times size that is unrolled whole, with a load and without."""

    def size(body: str) -> int:
        trips = largest(lambda trips: not build(loop(body, trips)).has_loop(), 512)
        return trips * (body.count(";") + LOOP_CONTROL)

    return f"{size(loading(1) + FMA * 14)}, {size(FMA * 17)}"


def longest_flattened(build: Compile) -> str:
    """The most trips of the smallest body that are unrolled whole."""
    return str(largest(lambda trips: not build(loop(FMA, trips)).has_loop(), 8192))


def branching_copies(build: Compile) -> str:
    """The copies of a body that keeps a branch, at 7, 8, 16 and 32 trips."""
    side = f"{FMA * 20} st.global.f32 [%a], %x;"
    body = f"{loading(1)} setp.gt.f32 %q0, %x, %y; @%q0 bra A; {side} A:"
    return ", ".join(str(build(loop(body, it)).count("LDG")) for it in (7, 8, 16, 32))


def guarded_size(build: Compile) -> str:
    """The longest side of a branch that is guarded: of arithmetic, with a store, and with a load."""

    def size(first: str, last: str) -> int:
        def is_guarded(fmas: int) -> bool:
            side = first + FMA * fmas + last
            return not build(f"setp.ge.u32 %q, %t, %n; @%q bra A; {side} A:").jumps()

        return largest(is_guarded, 64) + (first + last).count(";")

    sides = [("", ""), ("", "st.global.f32 [%p], %x;"), ("ld.global.f32 %x, [%a];", "")]
    return ", ".join(str(size(*side)) for side in sides)


def selected_table(build: Compile) -> str:
    """The bytes of the largest indexed table in registers, and the fewest of 32 words to be set."""

    def is_in_registers(words: int, filled: int) -> bool:
        stores = "".join(f"{FMA} st.local.f32 [%b+{4 * it}], %x;" for it in range(filled))
        table = f".local .align 4 .b8 table[{4 * words}]; mov.u64 %b, table; {stores}"
        lookup = "mad.wide.u32 %b, %n, 4, %b; ld.local.f32 %x, [%b];"
        return build(table + lookup).stack_bytes == 0

    most = largest(lambda words: is_in_registers(words, words), 300)
    return f"{4 * most}, {32 - largest(lambda unset: is_in_registers(32, 32 - unset), 31)}"


def merged_bytes(build: Compile) -> str:
    """The bytes of each instruction that 16 neighbouring loads of shared memory become."""
    loads = "".join(f"ld.shared.f32 %y, [%s+{4 * it}]; {FMA}" for it in range(16))
    return str(64 // build(loads).count("LDS"))


def aggregated_atomic(build: Compile) -> str:
    """The instructions of an integer atomic sum at one address."""

    def size(body: str) -> int:
        return build(body).each("EXIT")[-1].address // 16

    return str(size("red.global.add.u32 [%p], %n;") - size(""))


def arithmetic_cycles(build: Compile) -> str:
    """Between independent integer operations, dependent floats, and dependent doubles."""

    def stall(body: str, opcode: str) -> int:
        each = build(body).each(opcode)
        return each[len(each) // 2].stall

    apart = repeated(16, "lop3.b32 %r#, %t, %n, @@, 0x68;")
    apart += "bar.sync 0;" + repeated(16, "st.global.u32 [%a+@@], %r#;")
    doubles = f"cvt.f64.f32 %z, %x; {'fma.rn.f64 %z, %z, %z, %z;' * 16} cvt.rn.f32.f64 %x, %z;"
    return f"{stall(apart, 'LOP3')}, {stall(FMA * 16, 'FFMA')}, {stall(doubles, 'DFMA')}"


def load_cycles(build: Compile) -> str:
    """The cycles of other work that are put behind a global load, a shared one and a shuffle."""

    def covered(load: str, opcode: str) -> int:
        use = "add.f32 %f0, %f0, %y; st.global.f32 [%p], %f0;"
        result = build(f"{load} {use} {FMA * 400}")
        return result.cycles(result.each(opcode)[0], result.each("FADD")[0])

    loads = [
        ("ld.global.f32 %f0, [%a];", "LDG"),
        ("ld.shared.f32 %f0, [%s];", "LDS"),
        ("shfl.sync.bfly.b32 %f0, %x, 1, 31, -1;", "SHFL"),
    ]
    return ", ".join(str(covered(*load)) for load in loads)


PROBES = [
    unrolled_size,
    unrolled_copies,
    flattened_size,
    longest_flattened,
    branching_copies,
    guarded_size,
    selected_table,
    merged_bytes,
    aggregated_atomic,
    arithmetic_cycles,
    load_cycles,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", nargs="*", metavar="probe", help="all, if none is named")
    parser.add_argument("--archs", nargs="+", default=["sm_90"])
    args = parser.parse_args()
    for probe in (it for it in PROBES if it.__name__ in args.probes or not args.probes):
        print(f"{probe.__name__}: {probe.__doc__}")
        for arch in args.archs:
            print(f"  {arch}: {probe(partial(compiled, arch))}", flush=True)


if __name__ == "__main__":
    main()
