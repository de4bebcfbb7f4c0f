"""Kloft et al.'s toy experiment on lp-norms, beside its published errors."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.stats import norm
from sklearn.svm import SVC

from mklbench import Array, Experiment, Finding, Lab, Results
from mklbench_datasets.gaussian import Kloft as Toy
from mklbench_papers.tabulated import against_paper, agreement, measured_errors, side_by_side

INFORMATIVE = (50, 28, 18, 9, 4, 1)
MARGIN = 0.03  # between two errors that agree
# Test errors by p, with each number of informative features.
PUBLISHED = {
    "1": (0.203, 0.158, 0.128, 0.099, 0.066, 0.041),
    "4/3": (0.120, 0.101, 0.084, 0.066, 0.053, 0.048),
    "2": (0.071, 0.075, 0.078, 0.083, 0.100, 0.171),
}
# Fits x and y in {-1, 1} at a lam, and returns the weights and the intercept.
LinearSolver = Callable[[Array, Array, float], tuple[Array, float]]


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
        cells = _cells(results)
        published, measured = _best_p(cells, "published"), _best_p(cells, "measured")
        same = sum(theirs == ours for theirs, ours in zip(published, measured))
        return Finding(
            [
                agreement(cells, x, MARGIN),
                f"The p with the least error is the paper's at {same} of {len(INFORMATIVE)} "
                f"sparsities. From {INFORMATIVE[0]} informative features down to 1 it is: "
                f"{', '.join(measured)}.",
                *_independent_checks(cells, repeats),
            ],
            [],
            f"50 training rows, 50 features with a linear kernel each, hinge loss, {repeats} "
            "repeats. lam is the best of 12 by accuracy on 10,000 held-out rows, and errors are "
            "on 10,000 more. p is the block norm. The published errors are read off a figure, to "
            "about 0.005. The Bayes error is 0.040.",
            opening=[
                side_by_side(cells, x, MARGIN),
                against_paper(cells, x, [list(cells["series"].unique())]),
            ],
        )


def _cells(results: Results) -> pd.DataFrame:
    """The published and the measured error, for each p and number of informative features."""
    rows = []
    for p, errors in PUBLISHED.items():
        for sparsity, published in zip(INFORMATIVE, errors):
            measured = measured_errors(results, f"kloft:sparsity={sparsity}", f"lp:p={p}")
            rows.append((f"p = {p}", sparsity, published, *measured))
    columns = ["series", "informative", "published", "measured", "half_width"]
    return pd.DataFrame(rows, columns=columns)


def _best_p(cells: pd.DataFrame, source: str) -> list[str]:
    """The p with the least error in this column, for each number of informative features."""
    least = cells.groupby("informative", sort=False)[source].idxmin()
    return list(cells.loc[least, "series"])


def _l1_svm(x: Array, y: Array, lam: float) -> tuple[Array, float]:
    """The L1-SVM as a linear program in w's positive and negative parts, b, and the slacks."""
    n, d = x.shape
    signed = y[:, None] * x
    costs = np.r_[np.full(2 * d, lam), 0, np.full(n, 1 / n)]
    margins = np.c_[signed, -signed, y, np.eye(n)]  # y (w.x + b) + slack, which must reach 1
    bounds = [(0, None)] * (2 * d) + [(None, None)] + [(0, None)] * n
    solution = linprog(costs, -margins, -np.ones(n), bounds=bounds).x
    return solution[:d] - solution[d : 2 * d], solution[2 * d]


def _l2_svm(x: Array, y: Array, lam: float) -> tuple[Array, float]:
    """The SVM with the mean hinge loss and the penalty 10 lam |w|^2."""
    svm = SVC(kernel="linear", C=1 / (20 * len(y) * lam)).fit(x, y)
    return svm.coef_[0], svm.intercept_[0]


def _exact_error(design: Toy, w: Array, b: float) -> float:
    """The error of the rule sign(w.x + b) on the two Gaussian classes."""
    margin = design.centre() @ w
    deviation = np.linalg.norm(w) + 1e-12  # w may be 0
    return float(norm.cdf((np.array([b, -b]) - margin) / deviation).mean())


def _error(fit: LinearSolver, sparsity: int, repeats: int, scaled: bool) -> float:
    """A solver's mean exact error on fresh draws, at its best lam in each.

    If `scaled`, the features are divided by their standard deviations before the fit.
    """
    design = Toy(sparsity=sparsity)
    rng = np.random.default_rng(0)
    best = []
    for _ in range(repeats):
        data = design.draw(50, rng)
        x = data.samples.table
        scale = x.std(axis=0) if scaled else np.ones(x.shape[1])
        rules = [fit(x / scale, 2.0 * data.target - 1, lam) for lam in np.geomspace(0.3, 0.003, 8)]
        best.append(min(_exact_error(design, w / scale, b) for w, b in rules))
    return float(np.mean(best))


def _independent_checks(cells: pd.DataFrame, repeats: int) -> Iterator[str]:
    """A sentence on each of the two hardest cells, as solved by other solvers on fresh draws."""
    by_cell = cells.set_index(["series", "informative"])
    for series, sparsity, solver, fit in (
        ("p = 1", 50, "SciPy's linear program", _l1_svm),
        ("p = 2", 1, "scikit-learn's SVC", _l2_svm),
    ):
        cell = by_cell.loc[series, sparsity]
        error = _error(fit, sparsity, repeats, scaled=True)
        unscaled = _error(fit, sparsity, repeats, scaled=False)
        with_ours = abs(error - cell.measured) <= MARGIN
        with_paper = abs(error - cell.published) <= MARGIN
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
