"""Runs the studies of a page on rates under each seed, and gathers their points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mklbench import Lab, Results, by_rule
from mklbench_papers.checks import SEEDS

QUICK_REPEATS = 2
QUICK_SIZES = (40, 80)
QUICK_ROWS = 300  # for testing, and for tuning


@dataclass(frozen=True)
class Bench:
    """A lab and one seed. In the quick mode it shrinks every study."""

    lab: Lab
    seed: int

    def size(self, full: Any, quick: Any) -> Any:
        """Choose a setting by the mode."""
        return quick if self.lab.quick else full

    def points(self, name: str, sizes: Sequence[int], **settings: Any) -> pd.DataFrame:
        """The points of a study of rates, which by default follows the schedules."""
        settings = {"kind": "rates", "lam_rule": "schedule"} | settings
        if self.lab.quick:
            sizes = QUICK_SIZES[: len(sizes)]
        return by_rule(self.study(name, sizes=sizes, **settings))

    def study(self, name: str, **settings: Any) -> Results:
        """Run any study under this seed, and return its results."""
        if self.lab.quick:
            rows = dict.fromkeys(("test_rows", "validation_rows"), QUICK_ROWS)
            settings |= {"repeats": QUICK_REPEATS, "n_lams": 3, **rows}
        return self.lab.study(f"{name}-seed-{self.seed}", **settings | {"seed": self.seed})


def under_each_seed(
    lab: Lab, studies: Mapping[str, Callable[[Bench], pd.DataFrame]]
) -> dict[str, pd.DataFrame]:
    """Run all studies under one seed and then the next. Each gives a table with a column `seed`."""
    tables: dict[str, list[pd.DataFrame]] = {name: [] for name in studies}
    for seed in SEEDS.values():
        for name, study in studies.items():
            tables[name].append(study(Bench(lab, seed)).assign(seed=seed))
    return {name: pd.concat(each, ignore_index=True) for name, each in tables.items()}


def constants_of(points: pd.DataFrame) -> dict[str, float]:
    """The constants of these points' schedule, to be held in another study.

    If the points are of several methods, the one before lam is their geometric mean.
    """
    constants = {"lam": float(f"{np.exp(np.log(points['constant']).mean()):.2g}")}
    for others in points["other_constants"].dropna().unique():
        pairs = (pair.split("=") for pair in others.split(":"))
        constants |= {name: float(value) for name, value in pairs}
    return constants
