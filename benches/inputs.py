"""The benchmarks' inputs and peers, installed by pin or generated on first use."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# For each library its pin, its file, and the platform of its wheel.
LIBRARIES = {
    "nvjpeg": ("nvidia-nvjpeg==13.3.2.43", "libnvjpeg.so.13", None),
    "nvjpeg-windows": ("nvidia-nvjpeg==13.3.2.43", "nvjpeg64_13.dll", "win_amd64"),
    "curand": ("nvidia-curand-cu12==10.3.10.19", "libcurand.so.10", None),
    "cusparse": ("nvidia-cusparse==12.9.8.2", "libcusparse.so.12", None),
}
TOOLS = {
    "cuobjdump": "nvidia-cuda-cuobjdump==13.2.86",
    "ptxas": "nvidia-cuda-nvcc==13.0.88",
}
PEER = ("ptxlint", "0.0.4")


def run(*command: str | Path, folder: Path | None = None) -> None:
    """Run a step of the set-up, whose output goes to standard error."""
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)


@dataclass(frozen=True)
class Cache:
    """A folder with one entry for each thing that has been installed or generated."""

    folder: Path

    def entry(self, name: str, make: Callable[[Path], None]) -> Path:
        """The entry `name`, which `make` fills the first time."""
        entry = self.folder.resolve() / name
        if not entry.exists():
            print(f"preparing {name}", file=sys.stderr)
            partial = entry.with_name(f"{name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.rename(entry)
        return entry

    def package(self, pin: str, file: str, platform: str | None = None) -> Path:
        """One file of a wheel from PyPI."""
        options = ["--platform", platform, "--only-binary=:all:"] if platform else []
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        entry = self.entry(
            "-".join([*pin.split("=="), platform or "native"]),
            lambda folder: run(*install, *options, "--target", folder, pin),
        )
        return next(path for path in entry.rglob(file) if path.is_file())

    def library(self, name: str) -> Path:
        """One of `LIBRARIES`."""
        return self.package(*LIBRARIES[name])

    def tool(self, name: str) -> Path:
        """One of `TOOLS`."""
        return self.package(TOOLS[name], name)

    def peer(self) -> Path:
        """The unrelated crate of the same name."""
        name, version = PEER
        install = ["cargo", "install", "--quiet", name, "--version", version, "--root"]
        entry = self.entry(f"peer-{version}", lambda folder: run(*install, folder))
        return entry / "bin" / name

    def library_ptx(self, name: str) -> Path:
        """A folder of the PTX in a library."""
        extract: list[str | Path] = [
            self.tool("cuobjdump"),
            "-xptx",
            "all",
            self.library(name),
        ]
        return self.entry(f"{name}-ptx", lambda folder: run(*extract, folder=folder))

    def stress(self, scale: float) -> Path:
        """A folder of the stress shapes."""
        # A process of its own, because a child's peak memory starts from its parent's.
        generate: list[str | Path] = [sys.executable, ROOT / "benches" / "stress.py"]
        return self.entry(f"stress-{scale:g}", lambda folder: run(*generate, folder, str(scale)))
