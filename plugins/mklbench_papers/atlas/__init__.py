"""Every penalty in every regime of the additive designs, and the rankings that last."""

from typing import Any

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
REPEATS, CHECK_REPEATS, TEST_ROWS = 8, 6, 2000
Cells = dict[tuple[str, str], AdditiveRegression]  # by regime and run


class Atlas(Experiment):
    """Which penalty wins where"""

    name = "atlas"
    source = "An atlas of regimes; the designs are ours"

    def run(self, lab: Lab) -> Finding:
        designs = {name: AdditiveRegression(**BASE | dials) for name, dials in REGIMES.items()}
        designs["two classes"] = Additive(**BASE)
        free, repeats, fewer, penalties = list(BASE), REPEATS, CHECK_REPEATS, "all"
        if lab.quick:
            designs = {
                "sparse": AdditiveRegression(n=60, M=12, sparsity=1),
                "dense": AdditiveRegression(n=60, M=4, sparsity=4),
            }
            free, repeats, fewer, penalties = ["noise"], 4, 4, "l1,mixed"

        def study(name: str, seed: int, repeats: int, cells: Cells) -> pd.DataFrame:
            results = lab.study(
                name,
                datasets=[design.spec for design in cells.values()],
                penalties=penalties,
                baselines="uniform",
                repeats=repeats,
                seed=seed,
                sizes=(),
                test_rows=TEST_ROWS,
                details=False,
            )
            places = pd.DataFrame(
                [(*key, d.spec, d.sparsity < d.M) for key, d in cells.items()],
                columns=["regime", "run", "dataset", "has_false_kernels"],
            )
            return places.merge(results.rows.query("status in ('ok', 'stationary')"))

        parts = [
            study(f"seed-{seed}", seed, repeats, {(name, run): d for name, d in designs.items()})
            for run, seed in checks.SEEDS.items()
        ]
        changed = {
            (name, run): each
            for name, design in designs.items()
            for run, each in checks.changed(design, free).items()
        }
        parts.append(study("checks", checks.CHECK_SEED, fewer, changed))
        rows = pd.concat(parts, ignore_index=True)
        rows["merit"] = -np.log(rows["rmse"].fillna(1 - rows["accuracy"]))
        error = Scores.of(rows, "merit")
        recovery = Scores.of(rows[rows["has_false_kernels"]], "support_f1")
        described = {name: design.spec for name, design in designs.items()}
        return Finding(
            [
                "All that follows holds in every run of a regime: under two seeds, and with each "
                f"constant of its design ({', '.join(free)}) tripled or cut to a third. What "
                "fails any run is left out, and shows in the maps.",
                "**Test error.** The closest methods are given with the most by which their "
                "mean error exceeds the least, in any run.",
                views.guide(error, lambda gap: f"{np.expm1(gap):.1%}"),
                "**Recovery of the true kernels.** The same, for support F1.",
                views.guide(recovery, "{:.2f}".format),
            ],
            [
                views.regimes(described, error, recovery),
                *views.of_error(error),
                *views.of_recovery(recovery),
            ],
            f"Each seed has {repeats} draws. Each changed design has {fewer}, under a third seed, "
            f"and a dense truth stays dense. A draw has {TEST_ROWS:,} test rows. Every method is "
            "tuned as by default, on three inner folds. `uniform` is the sum of the kernels. The "
            "error is the RMSE, or the share misclassified after a fit of the logistic loss, and "
            f"is compared on a log scale. `{AVERAGE}` is each draw's mean over the regimes that "
            "have that run. Clearly ahead means that the 95% interval of the paired difference "
            "leaves out 0, so no margin enters, and a false claim passes both seeds once in 1,600 "
            "tries at most. The guide gives the methods that lead the most rivals. Without groups, "
            "`sparse-group` and `latent-group` are `l1`.",
        )
