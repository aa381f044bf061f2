#!/usr/bin/env python3
"""Fit the estimate's model to the set that dataset.py built, and print its errors by producer.

Each producer is judged by a fit that left it out, and every fit starts from nothing.
"""

import argparse
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from learning import Model, Table, positive_sum, register_formulas, settle

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "src/device/estimate/model.json"
FEATURES = ["cargo", "run", "--quiet", "--release", "--example", "features", "--"]

JIT = ["cupy", "inductor", "numba", "triton", "warp", "xla"]
# The producers that are left out together. Only nvcc has debug builds, so all fits keep those.
FOLDS = [
    ["cusparse", "inductor", "cvcuda"],
    ["cusolver", "xla", "xgboost", "warp"],
    ["cublas", "codecs", "cupy", "triton"],
    ["cudss", "curand", "ctranslate2", "nvcc", "numba"],
]


def load(folder: Path) -> tuple[Table, list[str]]:
    """Every labelled kernel, and the names of its features."""
    parts = []
    for truth in sorted(folder.glob("*/*/truth.tsv")):
        text = subprocess.check_output([*FEATURES, truth.parent], cwd=ROOT, text=True)
        part = pd.read_csv(io.StringIO(text), sep="\t").copy()
        parts.append(part.assign(producer=truth.parts[-3], part=truth.parts[-2]))
    rows = pd.concat(parts, ignore_index=True)
    features = {it: it.removeprefix("feature_") for it in rows if it.startswith("feature_")}
    truths = {it: f"true_{it}" for it in ("arch", "stack_bytes", "shared_bytes")}
    rows = rows.rename(columns=truths | features).copy()
    # A producer counts as the root of its size, so that one library cannot drown the rest.
    weight = rows.groupby("producer").file.transform("size") ** -0.5
    half = rows.producer.rank(method="dense").astype(int) % 2
    return rows.assign(weight=weight / weight.mean(), half=half), list(features.values())


def judged(rows: Table, features: list[str]) -> Table:
    def without(fold: list[str]) -> Table:
        is_out = rows.producer.isin(fold) & (rows.is_debug == 0)
        return Model(rows[~is_out], features).guesses(rows[is_out])

    return rows.join(pd.concat(without(fold) for fold in FOLDS), how="inner")


def errors(rows: Table, figure: str, quantiles: list[float]) -> str:
    error = abs(rows[f"{figure}_guess"] / rows[figure] - 1)
    return " / ".join(f"{it:.1%}" for it in np.quantile(error, quantiles)) if len(rows) else ""


def within(rows: Table, figure: str) -> str:
    return f"{rows[figure].between(rows[f'{figure}_low'], rows[f'{figure}_high']).mean():.0%}"


def line(title: str, rows: Table) -> str:
    is_real, is_said = rows.spill_store_bytes > 0, rows.spill_store_bytes_guess > 0
    cells = [
        title,
        f"{len(rows):,}",
        errors(rows[~is_real], "registers", [0.5, 0.9]),
        errors(rows, "sass_instructions", [0.5, 0.9]),
        f"{within(rows, 'registers')}, {within(rows, 'sass_instructions')}",
        f"{(is_real & is_said).sum()}, {is_real.sum()}, {is_said.sum()}",
        errors(rows[is_real & is_said], "spill_store_bytes", [0.5]),
    ]
    return f"| {' | '.join(cells)} |"


def report(rows: Table) -> None:
    own, is_capped = rows[rows.part == "own"], rows.file.str.contains("_capped")
    varied = rows[(rows.part == "varied") & ~is_capped]
    groups = [
        ("**Libraries**", own[~own.producer.isin([*JIT, "nvcc"])]),
        ("**JIT compilers**", own[own.producer.isin(JIT)]),
        ("**Under a cap**", rows[is_capped]),
        *own.groupby("producer"),
        *varied.groupby("true_arch"),
    ]
    print("\n".join(line(*group) for group in groups))


def report_plain(rows: Table, features: list[str]) -> None:
    """The mean errors of the linear formulas alone, which show what a change to a pass does."""
    rows = rows[rows.is_debug == 0]
    calm = rows[rows.spill_store_bytes == 0]
    registers = np.clip(settle(calm, *register_formulas(calm))[2], 4, calm.cap)
    sizes = [name for name in features if name.startswith("size_")]
    size = np.maximum(positive_sum(rows, sizes, rows.sass_instructions).of(rows), 1)
    for figure, guess, judged in ("registers", registers, calm), ("sass_instructions", size, rows):
        error = np.average(abs(np.log(guess / judged[figure])), weights=judged.weight)
        print(f"{figure}: {100 * error:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help=f"replace {MODEL.name}")
    parser.add_argument("--plain", action="store_true", help="judge only the linear formulas")
    args = parser.parse_args()
    rows, features = load(args.folder.resolve())
    if args.plain:
        report_plain(rows, features)
        return
    report(judged(rows, features))
    if args.write:
        parts = Model(rows, features).saved().items()
        lines = (f'"{name}":{json.dumps(part, separators=(",", ":"))}' for name, part in parts)
        MODEL.write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
