#!/usr/bin/env python3
"""Write FOLDER/truth.tsv: ptxas's figures for the kernels of each PTX file under FOLDER.

The figures come from `ptxlint report --exact`, so ptxlint and ptxas must be installed.
"""

import argparse
import json
import subprocess
import sys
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


def exact(figure: dict[str, Any]) -> str:
    """A figure's value, or nothing if it is only a guess or a bound."""
    return str(figure["min"]) if figure["min"] == figure["max"] else ""


def row(kernel: dict[str, Any]) -> list[str] | None:
    """Only the stack may be unknown, as it is under recursion."""
    figures = {name: exact(kernel[name]) for name in FIGURES}
    if not all(value for name, value in figures.items() if name != "stack_bytes"):
        return None
    return [kernel["file"], kernel["name"], kernel["arch"], *figures.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("archs", nargs="+", metavar="arch")
    args = parser.parse_args()
    files = sorted(str(path.relative_to(args.folder)) for path in args.folder.rglob("*.ptx"))
    if not files:
        sys.exit(f"no PTX files under {args.folder}")
    command = ["ptxlint", "report", "--isolated", "--exact", "--format=json"]
    command += [f"--arch={arch}" for arch in args.archs]
    done = subprocess.run(
        [*command, "--", *files], cwd=args.folder, stdout=subprocess.PIPE, check=False
    )
    report = json.loads(done.stdout)
    for skipped in report["unchecked"]:
        print(f"{skipped['file']}: {skipped['reason']}", file=sys.stderr)
    rows = sorted(filter(None, map(row, report["kernels"])))
    if not rows:
        sys.exit("no kernel could be labelled")
    lines = ["\t".join(cells) + "\n" for cells in [["file", "kernel", "arch", *FIGURES], *rows]]
    (args.folder / "truth.tsv").write_text("".join(lines))


if __name__ == "__main__":
    main()
