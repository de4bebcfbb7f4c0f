"""What a claim must survive: another seed, and each free constant tripled or cut to a third.

A *run* is one such variant of an experiment, under a name like "seed 1" or "noise x 3".
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import pandas as pd

from mklbench import Lab, Results, SparseDesign, by_rule

SEEDS = {"seed 0": 0, "seed 1": 1}
FACTORS = {"/ 3": 1 / 3, "x 3": 3.0}
CHECK_SEED = 2  # of the draws from changed designs
D = TypeVar("D", bound=SparseDesign)


def changed(design: D, constants: Iterable[str]) -> dict[str, D]:
    """Make copies of the design, each with one constant tripled or cut to a third.

    The keys name the runs, such as "noise x 3". A dense truth stays dense.
    """
    dense = design.sparsity == design.M
    variants = {}
    for key in constants:
        if dense and key == "sparsity":
            continue
        old = getattr(design, key)
        keys = ["M", "sparsity"] if dense and key == "M" else [key]
        for words, factor in FACTORS.items():
            new = round(old * factor) if isinstance(old, int) else _three_digits(old * factor)
            variants[f"{key} {words}"] = design.but(**dict.fromkeys(keys, new))
    return variants


def _three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def curves(lab: Lab, name: str, constants: bool = True, **settings: Any) -> pd.DataFrame:
    """Run a study of rates with its checks, and return all points with a column `run`.

    It is run under each seed and, if `constants`, under the first with the constant of each
    schedule changed. Among the settings, `penalties` must be a dict by label.
    """
    runs = [
        _points(run, lab.study(f"{name}-seed-{seed}", kind="rates", seed=seed, **settings))
        for run, seed in SEEDS.items()
    ]
    if constants:
        runs += _with_changed_constants(lab, name, runs[0], settings)
    return pd.concat(runs, ignore_index=True)


def _points(run: str, results: Results) -> pd.DataFrame:
    rows = by_rule(results)
    sparsity = [len(results.datasets[label].truth) for label in rows["dataset"]]
    return rows.assign(run=run, sparsity=sparsity)


def _with_changed_constants(
    lab: Lab, name: str, points: pd.DataFrame, settings: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    """Repeat the study behind `points`, with each schedule's constant times each of FACTORS."""
    # A study has one constant, and calibration gives each method its own on each design.
    keys = ["constant"] if "constant" in settings else ["dataset", "penalty", "constant"]
    for words, factor in FACTORS.items():
        for number, (_, rows) in enumerate(points.groupby(keys, sort=False), 1):
            constant = _three_digits(factor * rows["constant"].iloc[0])
            overrides = {
                "datasets": list(rows["dataset"].unique()),
                "penalties": {k: settings["penalties"][k] for k in rows["penalty"].unique()},
                "lam_rule": "schedule",
                "constant": constant,
            }
            results = lab.study(
                f"{name}-{number}-at-{constant}", kind="rates", **settings | overrides
            )
            yield _points(f"constant {words}", results)
