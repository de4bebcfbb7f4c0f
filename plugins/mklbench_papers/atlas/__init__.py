"""Every penalty in every regime of the additive designs, and the rankings that last.

A regime is run under two seeds, and with each constant of its design changed (see `checks`).
A ranking *lasts* if it holds in all those runs.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mklbench import Experiment, Finding, Lab
from mklbench_datasets.additive import Additive, AdditiveRegression
from mklbench_papers import checks
from mklbench_papers.atlas import views
from mklbench_papers.atlas.claims import AVERAGE, Scores

BASE: dict[str, Any] = {"n": 150, "M": 36, "sparsity": 3, "noise": 0.5}
REGIMES: dict[str, dict[str, Any]] = {
    "sparse": {},
    "dense": {"sparsity": BASE["M"]},
    "correlated": {"correlation": 0.9},
    "rough": {"smoothness": 0.5},
    "unequal smoothness": {"sparsity": 6, "smoothness": 4, "smoothness_ratio": 8},
    "unequal sizes": {"sparsity": 6, "size_ratio": 10},
    "grouped": {"sparsity": 9, "group_size": 3},
}
REPEATS = 8  # under each seed
CHECK_REPEATS = 6  # of each changed design
TEST_ROWS = 2000
Cells = dict[tuple[str, str], AdditiveRegression]  # by regime and run


class Scope(NamedTuple):
    """How much of the atlas is run."""

    designs: dict[str, AdditiveRegression]  # by regime
    free: list[str]  # the constants of a design that the checks change
    penalties: str
    repeats: int
    check_repeats: int


def _scope(quick: bool) -> Scope:
    """The whole atlas, or in the quick mode two tiny regimes of it."""
    if quick:
        designs = {
            "sparse": AdditiveRegression(n=60, M=12, sparsity=1),
            "dense": AdditiveRegression(n=60, M=4, sparsity=4),
        }
        return Scope(designs, free=["noise"], penalties="l1,mixed", repeats=4, check_repeats=4)
    designs = {name: AdditiveRegression(**BASE | dials) for name, dials in REGIMES.items()}
    designs["two classes"] = Additive(**BASE)
    return Scope(designs, list(BASE), "all", REPEATS, CHECK_REPEATS)


def _run_studies(lab: Lab, scope: Scope) -> pd.DataFrame:
    """The converged units of every regime, under each seed and with each constant changed."""

    def study(name: str, seed: int, repeats: int, cells: Cells) -> pd.DataFrame:
        results = lab.study(
            name,
            datasets=[design.spec for design in cells.values()],
            penalties=scope.penalties,
            baselines="uniform",
            repeats=repeats,
            seed=seed,
            sizes=(),
            test_rows=TEST_ROWS,
            details=False,
        )
        about_cells = pd.DataFrame(
            [(*key, design.spec, design.sparsity < design.M) for key, design in cells.items()],
            columns=["regime", "run", "dataset", "has_false_kernels"],
        )
        return about_cells.merge(results.rows.query("status in ('ok', 'stationary')"))

    studies = []
    for run, seed in checks.SEEDS.items():
        unchanged = {(regime, run): design for regime, design in scope.designs.items()}
        studies.append(study(f"seed-{seed}", seed, scope.repeats, unchanged))
    changed = {
        (regime, run): variant
        for regime, design in scope.designs.items()
        for run, variant in checks.changed(design, scope.free).items()
    }
    studies.append(study("checks", checks.CHECK_SEED, scope.check_repeats, changed))
    return pd.concat(studies, ignore_index=True)


class Atlas(Experiment):
    """Which penalty wins where"""

    name = "atlas"
    source = "An atlas of regimes; the designs are ours"

    def run(self, lab: Lab) -> Finding:
        scope = _scope(lab.quick)
        rows = _run_studies(lab, scope)
        # Minus the log of the error, so that more is better, and a difference is a log ratio.
        rows["merit"] = -np.log(rows["rmse"].fillna(1 - rows["accuracy"]))
        error = Scores.of(rows, "merit")
        recovery = Scores.of(rows[rows["has_false_kernels"]], "support_f1")
        described = {name: design.spec for name, design in scope.designs.items()}
        error_map, *error_tables = views.of_error(error)
        return Finding(
            [
                "All that follows holds in every run of a regime: under two seeds, and with each "
                f"constant of its design ({', '.join(scope.free)}) tripled or cut to a third. What "
                "fails any run is left out, and shows in the maps.",
                "**Test error.** The closest methods are given with the most by which their "
                "mean error exceeds the least, in any run.",
                views.guide(error, views.as_percent),
                "**Recovery of the true kernels.** The same, for support F1.",
                views.guide(recovery, "{:.2f}".format),
            ],
            [
                views.regimes(described, error, recovery),
                *error_tables,
                *views.of_recovery(recovery),
            ],
            f"Each seed has {scope.repeats} draws. "
            f"Each changed design has {scope.check_repeats}, under a third seed, "
            f"and a dense truth stays dense. A draw has {TEST_ROWS:,} test rows. Every method is "
            "tuned as by default, on three inner folds. `uniform` is the sum of the kernels. The "
            "error is the RMSE, or the share misclassified after a fit of the logistic loss, and "
            f"is compared on a log scale. `{AVERAGE}` is each draw's mean over the regimes that "
            "have that run. Clearly ahead means that the 95% interval of the paired difference "
            "leaves out 0, so no margin enters, and a false claim passes both seeds once in 1,600 "
            "tries at most. The guide gives the methods that lead the most rivals. Without groups, "
            "`sparse-group` and `latent-group` are `l1`.",
            opening=[views.headline(error, recovery), error_map],
        )
