"""Writes PTX and source in the shapes that make analyzers go quadratic or overflow the stack.

Usage: stress.py OUT_DIR SCALE
"""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import source_shapes

Lines = Iterator[str]

HEADER = ".version 7.8\n.target sm_75\n.address_size 64\n"
MALLOC = ".extern .func (.param .b64 block) malloc(.param .b64 bytes);"
LARGEST_REGISTER_RANGE = 2_000_000_000


# Building blocks


def module(lines: Iterable[str]) -> bytes:
    """Put the module header in front of `lines`."""
    return "\n".join([HEADER, *lines, ""]).encode("ascii")


def kernel(name: str, declarations: Iterable[str], body: Iterable[str]) -> Lines:
    """A kernel that loads %acc from the address %io, runs `body` and stores %acc."""
    yield f".visible .entry {name}(.param .u64 {name}_io)"
    yield "{"
    yield "\t.reg .b64 %io;"
    yield "\t.reg .b32 %acc;"
    yield from declarations
    yield f"\tld.param.u64 %io, [{name}_io];"
    yield "\tld.global.u32 %acc, [%io];"
    yield from body
    yield "\tst.global.u32 [%io], %acc;"
    yield "\tret;"
    yield "}"


def signature(name: str) -> str:
    """The head of a device function from u32 to u32."""
    return f".func (.param .b32 result) {name}(.param .b32 value)"


def function(name: str, body: Iterable[str]) -> Lines:
    """A device function with 16 bytes of locals that runs `body` on %acc."""
    yield signature(name)
    yield "{"
    yield "\t.local .align 4 .b8 frame[16];"
    yield "\t.reg .b32 %acc, %saved;"
    yield "\t.reg .pred %p;"
    yield "\tld.param.b32 %acc, [value];"
    yield "\tst.local.u32 [frame], %acc;"
    yield from body
    yield "\tld.local.u32 %saved, [frame];"
    yield "\tadd.u32 %acc, %acc, %saved;"
    yield "\tst.param.b32 [result], %acc;"
    yield "\tret;"
    yield "}"


def call(*callees: str) -> Lines:
    """Pass %acc through each callee in turn."""
    for callee in callees:
        yield "\t{"
        yield "\t.param .b32 param0, retval0;"
        yield "\tst.param.b32 [param0], %acc;"
        yield f"\tcall.uni (retval0), {callee}, (param0);"
        yield "\tld.param.b32 %acc, [retval0];"
        yield "\t}"


def call_malloc() -> Lines:
    """Allocate 64 bytes and keep the low half of the address in %acc."""
    yield "\t{"
    yield "\t.param .b64 param0, retval0;"
    yield "\tst.param.b64 [param0], 64;"
    yield "\tcall.uni (retval0), malloc, (param0);"
    yield "\tld.param.b32 %acc, [retval0];"
    yield "\t}"


def chain(depth: int) -> Lines:
    """link_0 calls link_1 and so on; only the last link calls malloc."""
    yield MALLOC
    yield from function(f"link_{depth - 1}", call_malloc())
    for i in reversed(range(depth - 1)):
        yield from function(f"link_{i}", call(f"link_{i + 1}"))


def noise(label: str, size: int) -> bytes:
    """Repeatable bytes that look random."""
    return hashlib.shake_256(label.encode("ascii")).digest(size)


# Shapes


def straight_line(count: int) -> bytes:
    """One basic block of `count` instructions with about 300 values live at once."""

    def body() -> Lines:
        yield "\tmov.b32 %f0, %acc;"
        for i in range(1, count):
            if i % 8 == 0:
                yield f"\tld.global.f32 %f{i}, [%io+{i // 2}];"
            else:
                opcode = ("add", "mul", "sub")[i % 3]
                yield f"\t{opcode}.f32 %f{i}, %f{i - 1}, %f{max(0, i - 301)};"
        yield f"\tmov.b32 %acc, %f{count - 1};"

    return module(kernel("straight_line", [f"\t.reg .f32 %f<{count}>;"], body()))


def sequential_calls(count: int) -> bytes:
    """Julia-style calls that pass slots of one huge local frame by reference."""
    slot, operators = 192, 16

    def operator(index: int) -> Lines:
        yield f".func julia_compute_{index}("
        yield "\t.param .b64 out, .param .b64 left, .param .b64 right)"
        yield "{"
        yield "\t.reg .b64 %rd<3>;"
        yield "\t.reg .f64 %fd<3>;"
        yield "\tld.param.u64 %rd0, [out];"
        yield "\tld.param.u64 %rd1, [left];"
        yield "\tld.param.u64 %rd2, [right];"
        for offset in range(0, slot, 8):
            yield f"\tld.f64 %fd0, [%rd1+{offset}];"
            yield f"\tld.f64 %fd1, [%rd2+{offset}];"
            yield f"\tfma.rn.f64 %fd2, %fd0, %fd1, {index}.5;"
            yield f"\tst.f64 [%rd0+{offset}], %fd2;"
        yield "\tret;"
        yield "}"

    def body() -> Lines:
        yield "\tmov.u64 %SPL, __local_depot0;"
        yield "\tcvta.local.u64 %SP, %SPL;"
        for i in range(count):
            inputs = [f"%rd{i - 1}", f"%rd{i // 2}"] if i else ["%io", "%io"]
            yield f"\tadd.u64 %rd{i}, %SP, {i * slot};"
            yield f"\t{{ // callseq {i}, 0"
            yield "\t.reg .b32 temp_param_reg;"
            for position, pointer in enumerate([f"%rd{i}", *inputs]):
                yield f"\t.param .b64 param{position};"
                yield f"\tst.param.b64 [param{position}+0], {pointer};"
            yield f"\tcall.uni\n\tjulia_compute_{i % operators},"
            yield "\t(\n\tparam0,\n\tparam1,\n\tparam2\n\t);"
            yield f"\t}} // callseq {i}"
        yield f"\tld.u32 %acc, [%rd{count - 1}];"

    declarations = [
        f"\t.local .align 8 .b8 __local_depot0[{count * slot}];",
        "\t.reg .b64 %SP, %SPL;",
        f"\t.reg .b64 %rd<{count}>;",
    ]
    callees = [line for index in range(operators) for line in operator(index)]
    return module([*callees, *kernel("sequential_calls", declarations, body())])


def many_blocks(count: int) -> bytes:
    """`count` blocks of four new registers each, one of which lives very long.

    Block i reads a value from block i/2, so the live sets grow with the kernel.
    """

    def body() -> Lines:
        for i in range(count):
            r = 4 * i
            yield f"$L__BB0_{i}:"
            yield f"\tld.global.u32 %r{r}, [%io+{r}];"
            yield f"\tadd.u32 %r{r + 1}, %r{r}, %acc;"
            yield f"\txor.b32 %r{r + 2}, %r{r + 1}, %r{4 * (i // 2)};"
            yield f"\tshr.u32 %r{r + 3}, %r{r + 2}, 1;"
            yield f"\tadd.u32 %acc, %acc, %r{r + 3};"
            yield f"\tsetp.eq.u32 %p, %acc, {i};"
            yield f"\t@%p bra $L__BB0_{i - 7};" if i % 8 == 7 else "\t@%p bra $L__done;"
        yield "$L__done:"

    declarations = ["\t.reg .pred %p;", f"\t.reg .b32 %r<{4 * count}>;"]
    return module(kernel("many_blocks", declarations, body()))


def nested_loops(depth: int) -> bytes:
    """Loops of ten trips each, `depth` deep: 10**depth trips in all."""

    def body() -> Lines:
        for i in range(depth):
            yield f"\tmov.u32 %i{i}, 0;"
            yield f"$L__loop_{i}:"
        yield "\tmad.lo.u32 %acc, %acc, %acc, 1;"
        for i in reversed(range(depth)):
            yield f"\tadd.u32 %i{i}, %i{i}, 1;"
            yield f"\tsetp.lt.u32 %p, %i{i}, 10;"
            yield f"\t@%p bra $L__loop_{i};"

    declarations = ["\t.reg .pred %p;", f"\t.reg .b32 %i<{depth}>;"]
    return module(kernel("nested_loops", declarations, body()))


def irreducible(count: int) -> bytes:
    """A two-way chain of `count` blocks that is entered from both ends.

    No block of the chain dominates another, and each reads its own register, so
    round-robin dataflow needs about `count` passes in either direction.
    """

    def body() -> Lines:
        for i in range(count):
            yield f"\tadd.u32 %r{i}, %acc, {i};"
        yield "\tsetp.eq.u32 %p, %acc, 0;"
        yield f"\t@%p bra $L__node_{count - 1};"
        for i in range(count):
            yield f"$L__node_{i}:"
            yield f"\tmad.lo.u32 %acc, %acc, 33, %r{i};"
            yield "\tsetp.lt.s32 %p, %acc, 0;"
            yield f"\t@%p bra $L__node_{i - 1};" if i else "\t@%p bra $L__done;"
        yield "$L__done:"

    declarations = ["\t.reg .pred %p;", f"\t.reg .b32 %r<{count}>;"]
    return module(kernel("irreducible", declarations, body()))


def wide_switch(count: int) -> bytes:
    """An interpreter loop around one brx.idx with `count` targets."""

    def body() -> Lines:
        targets = ",\n".join(f"\t\t$L__case_{i}" for i in range(count))
        yield "$L__dispatch:"
        yield f"\trem.u32 %key, %acc, {count};"
        yield f"\t$L_brx_0: .branchtargets\n{targets};"
        yield "\tbrx.idx %key, $L_brx_0;"
        for i in range(count - 1):
            yield f"$L__case_{i}:"
            yield f"\tmad.lo.u32 %acc, %acc, {2 * i + 3}, 1;"
            yield "\tbra $L__dispatch;"
        yield f"$L__case_{count - 1}:"

    return module(kernel("wide_switch", ["\t.reg .b32 %key;"], body()))


def call_chain(depth: int) -> bytes:
    """One kernel, `depth` calls above malloc."""
    return module([*chain(depth), *kernel("call_chain", [], call("link_0"))])


def call_diamond(depth: int) -> bytes:
    """`depth` stacked diamonds: 2**depth call paths, none reaching malloc."""
    lines = list(function(f"top_{depth}", []))
    for i in reversed(range(depth)):
        lines += function(f"left_{i}", call(f"top_{i + 1}"))
        lines += function(f"right_{i}", call(f"top_{i + 1}"))
        lines += function(f"top_{i}", call(f"left_{i}", f"right_{i}"))
    return module([*lines, *kernel("call_diamond", [], call("top_0"))])


def mutual_recursion(count: int) -> bytes:
    """A ring of `count` functions with chords: one strongly connected component."""

    def body(i: int) -> Lines:
        yield "\tsetp.eq.u32 %p, %acc, 0;"
        yield "\t@%p bra $L__base;"
        yield "\tshr.u32 %acc, %acc, 1;"
        yield from call(f"ring_{(i + 1) % count}", f"ring_{i // 2}")
        yield "$L__base:"

    lines = [f"{signature(f'ring_{i}')};" for i in range(count)]
    for i in range(count):
        lines += function(f"ring_{i}", body(i))
    return module([*lines, *kernel("mutual_recursion", [], call("ring_0"))])


def many_kernels(count: int) -> bytes:
    """`count` kernels of five instructions each."""
    return module(
        line
        for i in range(count)
        for line in kernel(f"tiny_{i}", [], [f"\tadd.u32 %acc, %acc, {i};"])
    )


def kernels_sharing_chain(count: int) -> bytes:
    """`count` kernels above one chain `count` deep: quadratic if walked per kernel."""
    lines = list(chain(count))
    for i in range(count):
        lines += kernel(f"caller_{i}", [], call("link_0"))
    return module(lines)


def kernels_on_each_link(count: int) -> bytes:
    """A chain `count` deep, each link of which a kernel calls."""
    lines = list(chain(count))
    for i in range(count):
        lines += kernel(f"caller_{i}", [], call(f"link_{i}"))
    return module(lines)


def kernels_above_externs(count: int) -> bytes:
    """`count` kernels call one function, which calls `count` that are only declared."""
    names = [f"outside_{i}" for i in range(count)]
    lines = [f".extern {signature(name)};" for name in names]
    lines += function("all", call(*names))
    for i in range(count):
        lines += kernel(f"caller_{i}", [], call("all"))
    return module(lines)


def long_initializer(length: int) -> bytes:
    """A byte array whose initializer is one line of about `length` characters."""
    values = noise("initializer", max(1, length // 5))
    items = ", ".join(str(100 + value % 156) for value in values)
    table = f".global .align 1 .b8 table[{len(values)}] = {{{items}}};"
    body = ["\tld.global.u8 %acc, [table];"]
    return module([table, *kernel("long_initializer", [], body)])


def huge_register_range(count: int) -> bytes:
    """`count` registers declared, and only the first and the last used."""
    count = min(count, LARGEST_REGISTER_RANGE)
    body = [
        "\tadd.u32 %r0, %acc, 1;",
        f"\tadd.u32 %r{count - 1}, %r0, 1;",
        f"\tmov.u32 %acc, %r{count - 1};",
    ]
    return module(kernel("huge_register_range", [f"\t.reg .b32 %r<{count}>;"], body))


# Each scalable file with its full size. A file is named after its generator.
SHAPES: list[tuple[Callable[[int], bytes], int]] = [
    (straight_line, 320_000),
    (sequential_calls, 9_040),
    (many_blocks, 50_000),
    (nested_loops, 200),
    (irreducible, 5_000),
    (wide_switch, 10_000),
    (call_chain, 20_000),
    (call_diamond, 40),
    (mutual_recursion, 5_000),
    (many_kernels, 20_000),
    (kernels_sharing_chain, 10_000),
    (kernels_on_each_link, 1_000),
    (kernels_above_externs, 500),
    (long_initializer, 20_000_000),
    (huge_register_range, LARGEST_REGISTER_RANGE),
]


def main() -> None:
    """Write every shape at SCALE times its full size."""
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, scale = Path(sys.argv[1]), float(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for generate, full_size in SHAPES:
        text = generate(max(3, round(full_size * scale)))
        (folder / f"{generate.__name__}.ptx").write_bytes(text)
    for write, size in source_shapes.SHAPES:
        project = folder / write.__name__
        project.mkdir(exist_ok=True)
        for name, lines in write(max(3, round(size * scale))).items():
            (project / name).write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()
