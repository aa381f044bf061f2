"""Starts the binary that was installed with this package."""

import os
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path


def find_binary() -> Path:
    name = "ptxlint.exe" if sys.platform == "win32" else "ptxlint"
    recorded = [Path(str(file.locate())) for file in files("ptxlint") or [] if file.name == name]
    # `pip install --target` moves the binary after it has recorded it.
    beside = Path(__file__).parent.parent / "bin" / name
    for path in [*recorded, beside]:
        if path.is_file():
            return path
    sys.exit("error: the ptxlint binary is missing; install the package again")


if __name__ == "__main__":
    command = [str(find_binary()), *sys.argv[1:]]
    if sys.platform == "win32":
        # There, exec would return to the shell before the program ends.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
