#!/usr/bin/env python3
"""Build the estimate's training set in FOLDER, from pinned packages and the project's own sources.

Each producer gets `own`, its kernels as it builds them, and `varied`, some of them for other
architectures and under register caps. A part that has its truth.tsv is kept. ptxlint, nvcc, ptxas
and cuobjdump must be on PATH; the JIT compilers need a GPU and the packages of requirements.txt.
"""

import argparse
import csv
import random
import re
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jit
import label

ROOT = Path(__file__).resolve().parents[2]

# For each producer its pins, and the file in each wheel.
LIBRARIES = {
    "cublas": [("nvidia-cublas-cu12==12.4.5.8", "libcublas.so.*")],
    "cudss": [("nvidia-cudss-cu12==1.0.0.35", "libcudss.so.*")],
    "curand": [("nvidia-curand==10.4.5.76", "libcurand.so.*")],
    "cusolver": [("nvidia-cusolver-cu12==11.6.1.9", "libcusolver.so.*")],
    "cusparse": [
        ("nvidia-cusparse-cu12==12.3.1.170", "libcusparse.so.*"),
        ("nvidia-cusparse==12.9.8.2", "libcusparse.so.*"),
    ],
    "codecs": [
        ("nvidia-nvjpeg-cu12==12.3.1.117", "libnvjpeg.so.*"),
        ("nvidia-nvjpeg2k-cu12==0.12.0.58", "libnvjpeg2k.so.*"),
        ("nvidia-nvtiff-cu12==0.9.0.86", "libnvtiff.so.*"),
        ("nvidia-libnvcomp-cu12==6.0.0.12", "libnvcomp.so.*"),
    ],
    "cvcuda": [("cvcuda-cu12==0.19.0", "libcvcuda-*")],
    "ctranslate2": [("ctranslate2==4.9.5", "libctranslate2-*")],
    "xgboost": [("xgboost==3.0.5", "libxgboost.so")],
}
OWN_SOURCES = ("accesses", "cases", "kernels", "reduced", "threads", "tuning")
OWN_BUILDS = {"plain": [], "fast": ["--use_fast_math"], "debug": ["-G"]}
WARP = "warp-lang==1.8.1"

ARCHS = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120")
INSTANCES_OF_A_TEMPLATE = 16
VARIED_KERNELS = 450
# Larger kernels take most of ptxas's time, and are few.
MAX_VARIED_INSTRUCTIONS = 6000
# The newest PTX that the pinned ptxas reads.
PTX_VERSION = (9, 0)


def entries(text: str) -> tuple[list[str], list[tuple[str, str]]]:
    """The text between the kernels, and each kernel's name and text."""
    between, kernels, end = [], [], 0
    for start in re.finditer(r"^(?:\.\w+[ \t]+)*\.entry\s+([\w$]+)[^{;]*\{", text, re.MULTILINE):
        depth = 0
        for brace in re.compile(r"[{}]").finditer(text, start.end() - 1):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                between.append(text[end : start.start()])
                end = brace.end()
                kernels.append((start[1], text[start.start() : end]))
                break
    return [*between, text[end:]], kernels


def with_kernels(between: list[str], kernels: Iterable[str]) -> str:
    """The module with these texts in the places of its kernels."""
    return "".join(gap + kernel for gap, kernel in zip(between, [*kernels, ""], strict=True))


def without_unused_tables(text: str) -> str:
    def kept(found: re.Match[str]) -> str:
        return found[0] if text.count(found[1]) > 1 else ""

    return re.sub(r"^\..* ([\w$]+)\[\d+\] = \{.{2000,}\};$", kept, text, flags=re.MULTILINE)


def readable(text: str) -> str:
    """With a version that the pinned ptxas takes."""

    def lowered(found: re.Match[str]) -> str:
        major, minor = min((int(found[1]), int(found[2])), PTX_VERSION)
        return f".version {major}.{minor}"

    return re.sub(r"\.version (\d+)\.(\d+)", lowered, text, count=1)


def target(text: str) -> str:
    return str(re.findall(r"\.target (sm_\w+)", text[:4096])[0])


def installed(pin: str, folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*pip, str(folder), pin], check=True)


def library_rows(pin: str, pattern: str, folder: Path) -> list[label.Row]:
    """A library's own cubins tell what became of its PTX."""
    with tempfile.TemporaryDirectory() as work:
        installed(pin, Path(work, "wheel"))
        library = next(Path(work).rglob(pattern))
        extract = ["cuobjdump", "-xptx", "all", str(library)]
        # It ends with an error on the cubins of architectures that it has dropped.
        subprocess.run(extract, cwd=work, capture_output=True, check=False)
        compiled = {(it["name"], it["arch"]): it for it in label.compiled_kernels(library)}
        instances = defaultdict(set)
        for kernel in compiled.values():
            instances[kernel["demangled"].split("<")[0]].add(kernel["name"])
        chosen = {
            name
            for names in instances.values()
            for name in sorted(names, key=lambda it: zlib.crc32(it.encode()))[
                :INSTANCES_OF_A_TEMPLATE
            ]
        }
        rows = []
        for number, file in enumerate(sorted(Path(work).glob("*.ptx"))):
            text, name = file.read_text(), f"{pin.split('==')[0]}_{number}.ptx"
            (between, kernels), arch = entries(text), target(text)
            kept = {it: compiled.pop((it, arch), None) for it, _ in kernels if it in chosen}
            found = [row for it in kept.values() if it and (row := label.row(name, it))]
            if found:
                bodies = (body if kept.get(it) else "" for it, body in kernels)
                (folder / name).write_text(with_kernels(between, bodies))
                rows += found
        return rows


def compile_own_sources(folder: Path) -> None:
    def build(source: Path, flavour: str) -> None:
        output = folder / f"{source.stem}_{flavour}.ptx"
        command = ["nvcc", "-ptx", "-arch=sm_90", *OWN_BUILDS[flavour], str(source)]
        subprocess.run([*command, "-o", str(output)], capture_output=True, check=False)

    sources = [it for part in OWN_SOURCES for it in (ROOT / "corpus" / part).rglob("*.cu")]
    with ThreadPoolExecutor(16) as pool:
        for source in (it for it in sources if ".bad." not in it.name):
            for flavour in OWN_BUILDS:
                pool.submit(build, source, flavour)


def compile_warp(folder: Path) -> None:
    """Warp brings its own compiler, and needs no GPU."""
    with tempfile.TemporaryDirectory() as work:
        installed(WARP, Path(work))
        script = Path(__file__).with_name("warp_modules.py").read_text()
        subprocess.run([sys.executable, "-c", script, str(folder)], cwd=work, check=True)


def run_workloads(folder: Path, producers: set[str]) -> None:
    command = [sys.executable, str(Path(__file__).with_name("jit.py"))]
    wanted = [name for name, (producer, _) in jit.WORKLOADS.items() if producer in producers]
    for process in [subprocess.Popen([*command, name, str(folder)]) for name in wanted]:
        process.wait()


def label_as_built(folder: Path) -> None:
    for file in folder.glob("*.ptx"):
        file.write_text(readable(file.read_text()))
    jobs = [(file, target(file.read_text())) for file in folder.glob("*.ptx")]
    label.write_truth(folder, sorted(label.label(folder, jobs)))


def capped(kernel: str, registers: int, chance: random.Random) -> str:
    """With a cap around what it takes, in either form that users write."""
    cap = max(24, min(255, round(registers * chance.uniform(0.45, 1.15))))
    head, _, body = kernel.partition("{")
    if "ntid" in head or chance.random() < 0.5:
        head = re.sub(r"\.maxnreg\s+\d+", "", head) + f".maxnreg {cap}\n"
    else:
        threads = chance.choice([128, 256, 512])
        head += f".maxntid {threads}\n.minnctapersm {max(1, round(65536 / threads / cap))}\n"
    return head + "{" + body


def vary(own: Path, folder: Path) -> None:
    """Writes a file for each variant, with the architecture in its name."""
    chance = random.Random(own.parent.name)
    with (own / "truth.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rows = [it for it in rows if int(it["sass_instructions"]) <= MAX_VARIED_INSTRUCTIONS]
    by_file = defaultdict(list)
    for number, row in enumerate(chance.sample(rows, min(len(rows), VARIED_KERNELS))):
        by_file[row["file"]].append((number, row))
    for file, chosen in by_file.items():
        text = re.sub(r"\.version \d+\.\d+", ".version 9.0", (own / file).read_text(), count=1)
        between, kernels = entries(re.sub(r"\.target sm_\w+", ".target sm_75", text, count=1))
        for number, row in chosen:
            bodies = [body if name == row["kernel"] else "" for name, body in kernels]
            variants = {"free": bodies}
            if (registers := int(row["registers"])) >= 28:
                variants["capped"] = [it and capped(it, registers, chance) for it in bodies]
            for kind, variant in variants.items():
                arch = chance.choice(ARCHS)
                text = with_kernels(between, variant).replace(".target sm_75", f".target {arch}", 1)
                (folder / f"{number}_{kind}.{arch}.ptx").write_text(without_unused_tables(text))


def is_missing(part: Path) -> bool:
    part.mkdir(parents=True, exist_ok=True)
    return not (part / "truth.tsv").exists()


def main() -> None:
    just_in_time = {producer for producer, _ in jit.WORKLOADS.values()}
    everything = [*LIBRARIES, "nvcc", "warp", *sorted(just_in_time)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("producers", nargs="*", help=f"by default {', '.join(everything)}")
    args = parser.parse_args()
    folder, producers = args.folder.resolve(), args.producers or everything

    missing = {it for it in producers if is_missing(folder / it / "own")}
    run_workloads(folder, missing & just_in_time)
    for producer in producers:
        own, varied = folder / producer / "own", folder / producer / "varied"
        if producer in missing and producer in LIBRARIES:
            each = (library_rows(pin, file, own) for pin, file in LIBRARIES[producer])
            label.write_truth(own, sorted(row for rows in each for row in rows))
        elif producer in missing:
            if build := {"nvcc": compile_own_sources, "warp": compile_warp}.get(producer):
                build(own)
            label_as_built(own)
        if is_missing(varied):
            if not any(varied.iterdir()):
                vary(own, varied)
            label_as_built(varied)


if __name__ == "__main__":
    main()
