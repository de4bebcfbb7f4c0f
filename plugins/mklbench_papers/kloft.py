from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.stats import norm
from sklearn.svm import SVC

from mklbench import Array, Experiment, Finding, Lab
from mklbench_datasets.gaussian import Kloft as Toy
from mklbench_papers.tabulated import against_paper, agreement, measured_errors, side_by_side

INFORMATIVE = (50, 28, 18, 9, 4, 1)
MARGIN = 0.03  # between two errors that agree
PUBLISHED = {
    "1": (0.203, 0.158, 0.128, 0.099, 0.066, 0.041),
    "4/3": (0.120, 0.101, 0.084, 0.066, 0.053, 0.048),
    "2": (0.071, 0.075, 0.078, 0.083, 0.100, 0.171),
}


class Kloft(Experiment):
    """Kloft et al.: which p suits which sparsity"""

    name = "kloft"
    source = "Kloft, Brefeld, Sonnenburg and Zien, JMLR 12, 2011, figure 3a"

    def run(self, lab: Lab) -> Finding:
        repeats = 3 if lab.quick else 100
        results = lab.study(
            "errors",
            datasets="kloft",
            vary={"sparsity": INFORMATIVE},
            penalties=[f"lp:p={p}" for p in PUBLISHED],
            repeats=repeats,
            sizes=(),
            details=False,
            lam_rule="holdout",
            loss="hinge",
            metric="accuracy",
            n_lams=12,
            validation_rows=10_000,
        )
        x = "informative"
        cells = pd.DataFrame(
            [
                (
                    f"p = {p}",
                    s,
                    published,
                    *measured_errors(results, f"kloft:sparsity={s}", f"lp:p={p}"),
                )
                for p, row in PUBLISHED.items()
                for s, published in zip(INFORMATIVE, row)
            ],
            columns=["series", x, "published", "measured", "half_width"],
        )
        best = {
            source: cells.loc[cells.groupby(x, sort=False)[source].idxmin(), "series"].tolist()
            for source in ("published", "measured")
        }
        same = sum(a == b for a, b in zip(*best.values()))
        return Finding(
            [
                agreement(cells, x, MARGIN),
                f"The p with the least error is the paper's at {same} of {len(INFORMATIVE)} "
                f"sparsities. From {INFORMATIVE[0]} informative features down to 1 it is: "
                f"{', '.join(best['measured'])}.",
                *_independent_checks(cells, repeats),
            ],
            [
                side_by_side(cells, x, "Test error, published / measured"),
                against_paper(cells, x, [list(cells["series"].unique())]),
            ],
            f"50 training rows, 50 features with a linear kernel each, hinge loss, {repeats} "
            "repeats. lam is the best of 12 by accuracy on 10,000 held-out rows, and errors are "
            "on 10,000 more. p is the block norm. The published errors are read off a figure, to "
            "about 0.005. The Bayes error is 0.040.",
        )


def _l1_svm(x: Array, y: Array, lam: float) -> tuple[Array, float]:
    signed, (n, d) = y[:, None] * x, x.shape
    costs, rows = (
        np.r_[np.full(2 * d, lam), 0, np.full(n, 1 / n)],
        np.c_[signed, -signed, y, np.eye(n)],
    )
    bounds = [(0, None)] * (2 * d) + [(None, None)] + [(0, None)] * n
    solution = linprog(costs, -rows, -np.ones(n), bounds=bounds).x
    return solution[:d] - solution[d : 2 * d], solution[2 * d]


def _l2_svm(x: Array, y: Array, lam: float) -> tuple[Array, float]:
    svm = SVC(kernel="linear", C=1 / (20 * len(y) * lam)).fit(x, y)
    return svm.coef_[0], svm.intercept_[0]


def _error(fit: Any, sparsity: int, scaled: bool, repeats: int) -> float:
    """The mean exact error of a linear rule, at its best lam in each repeat."""
    design, rng, best = Toy(sparsity=sparsity), np.random.default_rng(0), []
    for data in (design.draw(50, rng) for _ in range(repeats)):
        x, errors = data.samples.table, []
        scale = x.std(axis=0) if scaled else np.ones(x.shape[1])
        for lam in np.geomspace(0.3, 0.003, 8):
            w, b = fit(x / scale, 2.0 * data.target - 1, lam)
            margin, size = design.centre() @ (w / scale), np.linalg.norm(w / scale) + 1e-12
            errors.append(norm.cdf((np.array([b, -b]) - margin) / size).mean())
        best.append(min(errors))
    return float(np.mean(best))


def _independent_checks(cells: pd.DataFrame, repeats: int) -> Iterator[str]:
    """The two hardest cells, by other solvers on fresh draws."""
    by_cell = cells.set_index(["series", "informative"])
    for series, sparsity, solver, fit in (
        ("p = 1", 50, "SciPy's linear program", _l1_svm),
        ("p = 2", 1, "scikit-learn's SVC", _l2_svm),
    ):
        cell = by_cell.loc[series, sparsity]
        error, unscaled = (_error(fit, sparsity, scaled, repeats) for scaled in (True, False))
        with_ours, with_paper = (abs(error - x) <= MARGIN for x in (cell.measured, cell.published))
        conclusion = {
            (True, True): "agrees with ours and the paper's",
            (True, False): "agrees with ours and not with the paper's, so the protocols differ",
            (False, True): "agrees with the paper's and not with ours",
            (False, False): "agrees with neither ours nor the paper's",
        }[with_ours, with_paper]
        yield (
            f"For {series} with {sparsity} informative, {solver} errs {error:.3f} on fresh draws, "
            f"which {conclusion}. With unscaled kernels it errs {unscaled:.3f}."
        )
