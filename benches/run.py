#!/usr/bin/env python3
"""Measures ptxlint beside its peers, and prints a Markdown table.

Libraries and peers are installed by pin, and other inputs generated, on first use.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inputs import ROOT, Cache, run
from measure import Cost, Job, side_by_side

# The most that ptxlint may take of each, as a share of what the other job takes.
Goal = dict[str, float]
PEERS = ("peer", "cuobjdump", "ptxas")
THREAD_RULES = """shared-race global-race out-of-bounds uninitialized-shared warp-mask async-hazard
index-overflow divergent-barrier bank-conflict uncoalesced-access"""


@dataclass(frozen=True)
class Comparison:
    """One piece of work, done by ptxlint and by something to hold it against."""

    work: str
    ours: Job
    other: Job | None
    # Without another job, in seconds.
    goal: Goal


@dataclass(frozen=True)
class Bench:
    """The rows of the table."""

    binary: Path
    cache: Cache
    given: dict[str, Path | None]

    def lint(
        self, path: Path, name: str = "ptxlint", threads: int = 2, flags: Sequence[str] = ()
    ) -> Job:
        """All rules, with the output that the peer also gives."""
        config = path / "ptxlint.toml"
        setting = f"--config={config}" if config.exists() else "--isolated"
        command: list[str | Path] = [self.binary, setting, "--format=json", *flags, path]
        return Job(name, [command], {"RAYON_NUM_THREADS": str(threads)})

    def tool(self, name: str) -> Path:
        """The tool given by an option, or else the pinned one."""
        pinned = self.cache.peer if name == "peer" else lambda: self.cache.tool(name)
        return self.given[name] or pinned()

    def ptx(self) -> Path:
        """The folder given by an option, or else a library's PTX that ptxas can read."""
        return self.given["ptx"] or self.cache.library_ptx("curand")

    def assemble(self, files: list[Path]) -> Job:
        """ptxas on each file, for sm_90 unless the file needs its own target."""

        def command(file: Path) -> list[str | Path]:
            found = re.search(rb"^\s*\.target\s+sm_(\d+)([af]?)", file.read_bytes(), re.MULTILINE)
            is_own = found is not None and (int(found[1]) > 90 or found[2] != b"")
            arch = (found[1] + found[2]).decode() if found and is_own else "90"
            return [
                self.tool("ptxas"),
                "-v",
                f"-arch=sm_{arch}",
                "-o",
                os.devnull,
                file,
            ]

        commands = [command(file) for file in files]
        return Job("ptxas", commands, statuses=(0,), runs_once=True)

    def against_peer(self, work: str, folder: Path) -> Iterator[Comparison]:
        """A folder of PTX, against the crate that builds no graphs."""
        peer = Job("ptxlint 0.0.4 (unrelated)", [[self.tool("peer"), "--json", folder]])
        yield Comparison(work, self.lint(folder), peer, {"wall": 1.0, "memory": 1.0})
        flags = [f"--allow={rule}" for rule in THREAD_RULES.split()]
        ours = self.lint(folder, "ptxlint, no thread rules", flags=flags)
        yield Comparison(work, ours, peer, {"cpu": 1.0})

    def library(self) -> Iterator[Comparison]:
        """All of cuSPARSE, against listing it."""
        path = self.cache.library("cusparse")
        listing = Job("cuobjdump -res-usage", [[self.tool("cuobjdump"), "-res-usage", path]])
        goal = {"wall": 1.0, "memory": 1 / 3}
        yield Comparison("cuSPARSE", self.lint(path), listing, goal)

    def folder(self) -> Iterator[Comparison]:
        """The folder given with --ptx, against the peer."""
        yield from self.against_peer("Folder of PTX", self.ptx())

    def library_ptx(self) -> Iterator[Comparison]:
        """The PTX of cuSPARSE, against the peer."""
        yield from self.against_peer("PTX of cuSPARSE", self.cache.library_ptx("cusparse"))

    def ptxas(self) -> Iterator[Comparison]:
        """The folder given with --ptx, against ptxas."""
        other = self.assemble(sorted(self.ptx().rglob("*.ptx")))
        yield Comparison("Folder of PTX", self.lint(self.ptx()), other, {"cpu": 1 / 100})

    def calls(self) -> Iterator[Comparison]:
        """One kernel of 9,040 calls, against ptxas, which takes a minute."""
        path = self.cache.stress(1) / "sequential_calls.ptx"
        goal = {"cpu": 1 / 500}
        yield Comparison(path.name, self.lint(path), self.assemble([path]), goal)

    def threads(self) -> Iterator[Comparison]:
        """One file on two threads, against one thread."""
        kernels = self.cache.stress(1) / "many_kernels.ptx"
        for path in (kernels, self.cache.library("cusparse")):
            two, one = self.lint(path, "two threads"), self.lint(path, "one thread", 1)
            yield Comparison(path.name, two, one, {"wall": 1 / 1.7})

    def scaling(self) -> Iterator[Comparison]:
        """Each stress shape at ten times its size, against its own size."""
        large = self.cache.stress(10)
        for path in sorted(self.cache.stress(1).iterdir()):
            ten, one = self.lint(large / path.name, "10 times"), self.lint(path, "once")
            yield Comparison(path.name, ten, one, {"cpu": 12, "wall": 12, "memory": 12})

    def small(self) -> Iterator[Comparison]:
        """One small file."""
        path = self.cache.stress(0.0001) / "straight_line.ptx"
        yield Comparison("One small file", self.lint(path), None, {"wall": 0.010})


ROWS: dict[str, Callable[[Bench], Iterator[Comparison]]] = {
    row.__name__.replace("_", "-"): row
    for row in (
        Bench.library,
        Bench.folder,
        Bench.library_ptx,
        Bench.ptxas,
        Bench.calls,
        Bench.threads,
        Bench.scaling,
        Bench.small,
    )
}


def verdict(comparison: Comparison, costs: list[Cost]) -> tuple[str, bool]:
    """The figures that the goal is about, and whether it is met."""
    parts, is_met = [], True
    for key, most in comparison.goal.items():
        value: float = getattr(costs[0], key)
        if comparison.other:
            value /= max(getattr(costs[1], key), 1e-6)
        unit = "×" if comparison.other else " s"
        missed = "" if value <= most else ", **missed**"
        parts.append(f"{key} {value:.3g}{unit} (≤ {most:.3g}{missed})")
        is_met &= value <= most
    return "; ".join(parts), is_met


def measure(comparison: Comparison, runs: int) -> bool:
    """Print the comparison's lines of the table."""
    jobs = [job for job in (comparison.ours, comparison.other) if job]
    costs = side_by_side(jobs, runs)
    result, is_met = verdict(comparison, costs)
    for job, cost, work, goal in zip(
        jobs, costs, (comparison.work, ""), (result, ""), strict=False
    ):
        figures = f"{cost.cpu:.3f} | {cost.wall:.3f} | {cost.memory:.0f}"
        print(f"| {work} | {job.name} | {figures} | {goal} |", flush=True)
    return is_met


def arguments() -> argparse.Namespace:
    """The command line."""
    rows = "\n".join(f"  {name:12} {row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"rows:\n{rows}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="the rows to measure (default: all)")
    add("--ptxlint", type=Path, help="the binary (default: a release build)")
    add("--ptx", type=Path, help="a folder of PTX (default: the PTX of cuRAND)")
    for tool in PEERS:
        add(f"--{tool}", type=Path, help="use this program instead of the pinned one")
    add("--runs", type=int, default=5, help="rounds to take the median of (default: 5)")
    add("--cache", type=Path, default=ROOT / "target" / "bench", help="where inputs go")
    add("--strict", action="store_true", help="exit with 1 if a goal is missed")
    options = parser.parse_args()
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")
    return options


def main() -> None:
    """Measure the rows asked for."""
    options = arguments()
    if options.ptxlint is None:
        run("cargo", "build", "--release", "--quiet", folder=ROOT)
    binary = (options.ptxlint or ROOT / "target" / "release" / "ptxlint").resolve()
    given = {name: getattr(options, name) for name in ("ptx", *PEERS)}
    bench = Bench(binary, Cache(options.cache), given)
    print("| Work | Program | CPU, s | Wall, s | Peak, MiB | Result (goal) |")
    print("|---|---|--:|--:|--:|---|")
    rows = [ROWS[name] for name in options.rows or ROWS]
    met = [measure(each, max(1, options.runs)) for row in rows for each in row(bench)]
    sys.exit(options.strict and not all(met))


if __name__ == "__main__":
    main()
