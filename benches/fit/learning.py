"""Fits the parts of the estimate's model, and computes with them what `allocate.rs` does."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import least_squares, nnls

Table = Any
Column = Any

# These stand in allocate.rs too, with their meanings.
STEPS = np.array([32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255])
PULL, SPILL_CHANCES, SPILL_POWER = 0.03, (0.1, 0.4, 0.75), 4

NEEDED = ["peak_least", "peak_written", "wide_work", "log_straight_run", "root_of_loop_constants"]
WANTED = ["peak_latency_hiding", "peak_unrolled", "log_work", "root_of_loop_constants"]
NEEDED += ["is_before_hopper", "is_blackwell"]
WANTED += ["loop_depth_to_two", "is_before_hopper", "is_blackwell"]
DEBUG_REGISTERS = ["peak_written", "uses_convention"]
DEBUG_SIZE = ["work", "size_Generic", "size_Wide", "size_Bank", "size_Special", "size_Call"]
DERIVED = ["needed", "wanted", "settled", "appetite", "above_step"]
# More pressure never makes a spill less likely, or smaller.
RISING = {"excess", "size_excess", "load_least", "load_written", "load_carried", "load_data"}

TREES = {
    "learning_rate": 0.12,
    "num_leaves": 20,
    "min_data_in_leaf": 30,
    "max_bin": 63,
    "feature_fraction": 0.5,
    "extra_trees": True,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


def rounded(number: float) -> float:
    return float(f"{number:.4g}")


@dataclass
class Linear:
    names: list[str]
    # The bias comes last.
    weights: Column

    def of(self, rows: Table) -> Column:
        return rows[self.names].to_numpy() @ self.weights[:-1] + self.weights[-1]

    def saved(self, features: list[str]) -> dict[str, Any]:
        pairs = zip(self.names, self.weights, strict=False)
        weights = [[features.index(name), rounded(weight)] for name, weight in pairs if weight]
        return {"bias": rounded(self.weights[-1]), "weights": weights}


def positive_sum(rows: Table, names: list[str], truth: Column) -> Linear:
    """With no negative weight, and the least relative error."""
    scaled = np.c_[rows[names], np.ones(len(rows))] / truth.to_numpy()[:, None]
    pull = rows.weight.to_numpy()
    for _ in range(8):
        weights = nnls(scaled * np.sqrt(pull)[:, None], np.sqrt(pull))[0]
        pull = rows.weight.to_numpy() / np.maximum(abs(scaled @ weights - 1), 0.03)
    return Linear(names, weights)


def settle(rows: Table, needed: Linear, wanted: Linear) -> tuple[Column, Column, Column]:
    least, most, free = needed.of(rows), wanted.of(rows), rows.free_registers.to_numpy()
    return least, most, np.where(rows.is_cap_chosen, most, np.minimum(most, np.fmax(least, free)))


def register_formulas(rows: Table) -> tuple[Linear, Linear]:
    """Both start as their first peak plus four."""

    def formulas(weights: Column) -> tuple[Linear, Linear]:
        return Linear(NEEDED, weights[: len(NEEDED) + 1]), Linear(
            WANTED, weights[len(NEEDED) + 1 :]
        )

    def errors(weights: Column) -> Column:
        guess = np.clip(settle(rows, *formulas(weights))[2], 4, rows.cap)
        return np.sqrt(rows.weight) * np.log(guess / rows.registers)

    start = [it for names in (NEEDED, WANTED) for it in [1, *[0] * (len(names) - 1), 4]]
    rows = rows[[*{*NEEDED, *WANTED}, *["free_registers", "is_cap_chosen"]]].join(
        rows[["cap", "weight", "registers"]]
    )
    return formulas(least_squares(errors, start, loss="soft_l1", f_scale=0.05, max_nfev=40).x)


@dataclass
class Forest:
    names: list[str]
    booster: Any

    @staticmethod
    def grown(rows: Table, names: list[str], truth: Column, count: int, **options: Any) -> "Forest":
        start = options.pop("start", None)
        data = lightgbm.Dataset(rows[names].to_numpy(), truth, weight=rows.weight, init_score=start)
        return Forest(names, lightgbm.train({"objective": "l1", **TREES, **options}, data, count))

    def of(self, rows: Table) -> Column:
        return self.booster.predict(rows[self.names].to_numpy(), raw_score=True)

    def saved(self, features: list[str]) -> list[list[list[float]]]:
        def preorder(node: dict[str, Any], start: int) -> list[list[float]]:
            if "leaf_value" in node:
                return [[0, round(node["leaf_value"], 4), 0]]
            below = preorder(node["left_child"], start + 1)
            above = start + 1 + len(below)
            feature = features.index(self.names[node["split_feature"]])
            test = [feature, max(float(f"{node['threshold']:.6g}"), -1e30), above]
            return [test, *below, *preorder(node["right_child"], above)]

        return [preorder(it["tree_structure"], 0) for it in self.booster.dump_model()["tree_info"]]


@dataclass
class Correction:
    factor: Forest
    spread: Forest
    margins: Column

    @staticmethod
    def fitted(rows: Table, names: list[str], error: Column, count: int) -> "Correction":
        """`error` is the log of the truth over the plain guess."""
        # The range is learnt from the errors on producers that a fit has not seen.
        left = np.zeros(len(rows))
        for is_out in (rows.half == half for half in (0, 1)):
            partial = Forest.grown(rows[~is_out], names, error[~is_out], count // 2)
            left[is_out] = error[is_out] - partial.of(rows[is_out])
        spread = Forest.grown(rows, names, abs(left) + 0.005, 24, objective="gamma", num_leaves=12)
        in_spreads = left / np.exp(spread.of(rows))
        margins = np.quantile(
            in_spreads, [0.055, 0.945], weights=rows.weight, method="inverted_cdf"
        )
        factor = Forest.grown(rows, names, error, count, extra_trees=False, num_leaves=26)
        return Correction(factor, spread, margins)

    def of(self, plain: Column, rows: Table) -> list[Column]:
        """The guess, and the ends of its likely range."""
        value, spread = plain * np.exp(self.factor.of(rows)), np.exp(self.spread.of(rows))
        return [value, *(value * np.exp(margin * spread) for margin in self.margins)]

    def saved(self, features: list[str]) -> dict[str, Any]:
        return {
            "factor": self.factor.saved(features),
            "spread": self.spread.saved(features),
            "margins": [rounded(margin) for margin in self.margins],
        }


def plain_spill(rows: Table) -> Column:
    return 4 * (np.maximum(rows.excess, 0) + 2)


def plain_log_odds(rows: Table) -> Column:
    return SPILL_POWER * np.log(np.clip(rows.load_least, 0.5, 2))


class Model:
    def __init__(self, rows: Table, features: list[str]) -> None:
        self.features = features
        debug, optimised = rows[rows.is_debug == 1], rows[rows.is_debug == 0]
        sizes = [name for name in features if name.startswith("size_")]
        self.needed, self.wanted = register_formulas(optimised[optimised.spill_store_bytes == 0])
        self.size = positive_sum(optimised, sizes, optimised.sass_instructions)
        self.debug_registers = positive_sum(debug, DEBUG_REGISTERS, debug.registers)
        self.debug_size = positive_sum(debug, DEBUG_SIZE, debug.sass_instructions)

        rows, names = self.derived(rows), features + DERIVED
        self.registers = Correction.fitted(rows, names, np.log(rows.registers / rows.settled), 240)
        error = np.log(rows.sass_instructions / rows.plain_size)
        self.instructions = Correction.fitted(rows, names, error, 120)

        names, rows = [it for it in names if it not in ("cap", "settled")], rows[rows.is_debug == 0]
        rising = {"monotone_constraints": [int(name in RISING) for name in names]}
        spills = rows.spill_store_bytes > 0
        self.spill_odds = Forest.grown(
            rows, names, spills, 100, objective="binary", start=plain_log_odds(rows), **rising
        )
        rows = rows[spills]
        stores, error = rows.spill_store_bytes, np.log(rows.spill_store_bytes / plain_spill(rows))
        self.spill_stores = Forest.grown(rows, names, error, 80, objective="huber", **rising)
        # Errors on the rows that it learnt from are about two thirds of those on others.
        left = 1.5 * (error - self.spill_stores.of(rows))
        self.spill_margins = np.exp(np.quantile(left, [0.05, 0.95]))
        self.loads_per_store = np.median(rows.spill_load_bytes / stores)
        self.stack_per_store = np.nanmedian((rows.true_stack_bytes - rows.stack_bytes) / stores)

    def derived(self, rows: Table) -> Table:
        needed, wanted, settled = settle(rows, self.needed, self.wanted)
        settled = np.where(rows.is_debug, self.debug_registers.of(rows), settled)
        size = np.where(rows.is_debug, self.debug_size.of(rows), self.size.of(rows))
        step_below = np.r_[0, STEPS][np.searchsorted(STEPS, needed, side="right")]
        return rows.assign(
            needed=needed,
            wanted=wanted,
            settled=np.clip(settled, 4, rows.cap),
            appetite=wanted / np.maximum(needed, 1),
            above_step=needed - step_below,
            plain_size=np.maximum(size, 1),
        )

    def guesses(self, rows: Table) -> Table:
        """For each figure its guess, and the ends of its likely range."""
        rows = self.derived(rows)
        registers = self.registers.of(rows.settled.to_numpy(), rows)
        fitted = registers[0]
        for step in [rows.cap, *STEPS[::-1]]:
            registers[0] = np.where(abs(step / fitted - 1) < PULL, step, registers[0])
        least = np.where(rows.uses_convention, 24, 4)
        registers = [
            np.where(rows.work <= 2, 4, np.clip(it.round(), least, rows.cap)) for it in registers
        ]
        sizes = self.instructions.of(rows.plain_size.to_numpy(), rows)
        sizes = [np.maximum((it / 8).round(), 2) * 8 for it in sizes]

        chance = (1 - rows.is_debug) / (
            1 + np.exp(-plain_log_odds(rows) - self.spill_odds.of(rows))
        )
        stores = plain_spill(rows) * np.exp(self.spill_stores.of(rows))
        (possible, guessed, sure), (low, high) = SPILL_CHANCES, self.spill_margins
        ends = [(guessed, 1), (sure, low), (possible, high)]
        spills = [(chance >= least) * np.ceil(stores * margin / 4) * 4 for least, margin in ends]
        is_full = (spills[0] > 0) & (rows.excess > 0)
        for end in (0, 2):
            registers[end] = np.where(is_full, rows.cap, registers[end])
        figures = {"registers": registers, "sass_instructions": sizes, "spill_store_bytes": spills}
        columns = {
            f"{figure}_{end}": values
            for figure, each in figures.items()
            for end, values in zip(("guess", "low", "high"), each, strict=True)
        }
        return pd.DataFrame(columns, index=rows.index)

    def saved(self) -> dict[str, Any]:
        parts = "needed wanted debug_registers size debug_size registers instructions spill_odds"
        names = self.features + DERIVED
        return {
            "features": self.features,
            **{it: getattr(self, it).saved(names) for it in [*parts.split(), "spill_stores"]},
            "spill_margins": [rounded(margin) for margin in self.spill_margins],
            "loads_per_store": rounded(self.loads_per_store),
            "stack_per_store": rounded(self.stack_per_store),
        }
