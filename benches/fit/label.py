#!/usr/bin/env python3
"""Write FOLDER/truth.tsv: what ptxas makes of the kernels of each PTX file under FOLDER.

ptxas and ptxlint must be on PATH. A file that ptxas refuses for an architecture has no row for it.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

FIGURES = (
    "registers",
    "stack_bytes",
    "spill_store_bytes",
    "spill_load_bytes",
    "shared_bytes",
    "sass_instructions",
)
# A rare kernel takes ptxas minutes.
SECONDS_FOR_ONE_FILE = 40

Row = list[str]


def compiled_kernels(binary: Path) -> list[dict[str, Any]]:
    """The records of the kernels that have machine code."""
    command = ["ptxlint", "report", "--isolated", "--format=json", str(binary)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    return [kernel for kernel in json.loads(output)["kernels"] if kernel["input"] == "cubin"]


def row(file: str, kernel: dict[str, Any]) -> Row | None:
    """Only the stack may be unknown, as it is under recursion."""
    exact = {name: kernel[name]["min"] == kernel[name]["max"] for name in FIGURES}
    if not all(is_exact for name, is_exact in exact.items() if name != "stack_bytes"):
        return None
    figures = (str(kernel[name]["min"]) if exact[name] else "" for name in FIGURES)
    return [file, kernel["name"], kernel["arch"], *figures]


def assembled(folder: Path, file: Path, arch: str) -> list[Row]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        command = ["ptxas", f"-arch={arch}", str(file), "-o", cubin.name]
        try:
            subprocess.run(command, capture_output=True, check=True, timeout=SECONDS_FOR_ONE_FILE)
        except subprocess.SubprocessError:
            return []
        name = file.relative_to(folder).as_posix()
        rows = (row(name, kernel) for kernel in compiled_kernels(Path(cubin.name)))
        return list(filter(None, rows))


def label(folder: Path, jobs: Iterable[tuple[Path, str]]) -> list[Row]:
    """The rows for each file and architecture."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [row for rows in pool.map(lambda job: assembled(folder, *job), jobs) for row in rows]


def write_truth(folder: Path, rows: list[Row]) -> None:
    lines = ("\t".join(cells) + "\n" for cells in [["file", "kernel", "arch", *FIGURES], *rows])
    (folder / "truth.tsv").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("archs", nargs="+", metavar="arch")
    args = parser.parse_args()
    jobs = [(file, arch) for file in args.folder.rglob("*.ptx") for arch in args.archs]
    rows = sorted(label(args.folder, jobs))
    if not rows:
        raise SystemExit("no kernel could be labelled")
    write_truth(args.folder, rows)


if __name__ == "__main__":
    main()
