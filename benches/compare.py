#!/usr/bin/env python3
"""Holds what ptxlint reads from pinned libraries against `cuobjdump -res-usage`."""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from inputs import LIBRARIES, ROOT, Cache

# A kernel's name, architecture, registers and stack.
Record = tuple[str, str, int, int | None]

# cuobjdump for Linux finds nothing in a DLL, which has the same kernels as this.
TWINS = {"nvjpeg-windows": "nvjpeg"}
# Only kernels have constant bank 0.
USAGE = re.compile(
    r"^arch = (\w+)|^ Function (\S+):\n +REG:(\d+) STACK:(\w+).*CONSTANT\[0\]",
    re.MULTILINE,
)


def listed(cuobjdump: Path, library: Path) -> Counter[Record]:
    """The kernels that cuobjdump lists."""
    command: list[str | Path] = [cuobjdump, "-res-usage", library]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    records: Counter[Record] = Counter()
    arch = ""
    for new_arch, name, registers, stack in USAGE.findall(text):
        arch = new_arch or arch
        if name:
            records[name, arch, int(registers), int(stack) if stack.isdigit() else None] += 1
    return records


def ptxlint(binary: Path, command: str, library: Path) -> dict[str, Any]:
    """The JSON of a command that must succeed."""
    options = [command, "--isolated", "--format=json"]
    result = subprocess.run([binary, *options, library], stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit(f"`ptxlint {command} {library}` exited with {result.returncode}")
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def reported(binary: Path, library: Path) -> Counter[Record]:
    """The kernels that ptxlint reads from cubins."""
    return Counter(
        (k["name"], k["arch"], k["registers"]["value"], k["stack_bytes"]["value"])
        for k in ptxlint(binary, "report", library)["kernels"]
        if k["input"] == "cubin"
    )


def by_arch(records: Counter[Record]) -> Counter[Record]:
    """Only the architectures: another host compiler mangles and compiles differently."""
    return Counter(("", arch, 0, 0) for _, arch, _, _ in records.elements())


def agrees(name: str, binary: Path, cache: Cache) -> bool:
    """Print how one library compares."""
    library = cache.library(name)
    ours = reported(binary, library)
    theirs = listed(cache.tool("cuobjdump"), cache.library(TWINS.get(name, name)))
    if name in TWINS:
        ours, theirs = by_arch(ours), by_arch(theirs)
    missing = theirs - ours
    ptxlint(binary, "check", library)
    print(
        f"{name}: cuobjdump lists {theirs.total():,} kernels, of which "
        f"{missing.total():,} are missing or differ; ptxlint finds "
        f"{(ours - theirs).total():,} more, and no error"
    )
    for record in list(missing)[:10]:
        print("  ", *record)
    return bool(theirs) and not missing


def main() -> None:
    """Compare the libraries asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("libraries", nargs="+", choices=LIBRARIES)
    add("--ptxlint", type=Path, default=ROOT / "target" / "release" / "ptxlint")
    add("--cache", type=Path, default=ROOT / "target" / "bench", help="where inputs go")
    options = parser.parse_args()
    cache = Cache(options.cache)
    results = [agrees(name, options.ptxlint, cache) for name in options.libraries]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
