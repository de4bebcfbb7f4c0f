"""What a claim must survive: another seed, and each free constant tripled or cut to a third."""

from collections.abc import Iterable
from typing import Any, TypeVar

import pandas as pd

from mklbench import Lab, Results, SparseDesign, by_rule

SEEDS = {"seed 0": 0, "seed 1": 1}
FACTORS = {"/ 3": 1 / 3, "x 3": 3.0}
CHECK_SEED = 2  # of the draws from changed designs
D = TypeVar("D", bound=SparseDesign)


def changed(design: D, constants: Iterable[str]) -> dict[str, D]:
    """The design with one of its constants changed at a time. A dense truth stays dense."""
    found, dense = {}, design.sparsity == design.M
    for key in (key for key in constants if not (dense and key == "sparsity")):
        for words, factor in FACTORS.items():
            old = getattr(design, key)
            new = round(old * factor) if isinstance(old, int) else float(f"{old * factor:.3g}")
            keys = ["M", "sparsity"] if dense and key == "M" else [key]
            found[f"{key} {words}"] = design.but(**dict.fromkeys(keys, new))
    return found


def curves(lab: Lab, name: str, constants: bool = True, **settings: Any) -> pd.DataFrame:
    """The points of a study of rates, told apart by `run`: under each seed, and under the first
    with the constant of each schedule changed. `penalties` is a dict by label.
    """

    def points(run: str, results: Results) -> pd.DataFrame:
        rows = by_rule(results)
        sparsity = [len(results.datasets[label].truth) for label in rows["dataset"]]
        return rows.assign(run=run, sparsity=sparsity)

    runs = [
        points(run, lab.study(f"{name}-seed-{seed}", kind="rates", seed=seed, **settings))
        for run, seed in SEEDS.items()
    ]
    # A study has one constant, and calibration gives each method its own on each design.
    keys = ["constant"] if "constant" in settings else ["dataset", "penalty", "constant"]
    for words, factor in FACTORS.items() if constants else ():
        for number, (_, rows) in enumerate(runs[0].groupby(keys, sort=False), 1):
            constant = float(f"{factor * rows['constant'].iloc[0]:.3g}")
            own = {
                "datasets": list(rows["dataset"].unique()),
                "penalties": {k: settings["penalties"][k] for k in rows["penalty"].unique()},
                "lam_rule": "schedule",
                "constant": constant,
            }
            results = lab.study(f"{name}-{number}-at-{constant}", kind="rates", **settings | own)
            runs.append(points(f"constant {words}", results))
    return pd.concat(runs, ignore_index=True)
