"""Checks that a curve can test a rate: its design's decay, its test rows and its theorem."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from mklbench import Array, Design, Table
from mklbench_datasets.sobolev import CosineSums
from mklbench_papers.slopes import RISK, ROWS, log_slope

ALL_TERMS = 100_000  # as good as an infinite series
MOST_SHIFT = 0.05  # of a slope, by cutting the kernel's series
MOST_NOISE = 0.25  # the test rows' standard error in one repeat, as a share of the excess risk


def _squared_radius(eigenvalues: Array, n: float) -> float:
    """The critical radius squared: the r with r^2 = sum_k min(mu_k, r) / n."""
    return float(brentq(lambda r: r**2 - np.minimum(eigenvalues, r).sum() / n, 1e-12, 1))


def truncation_shift(design: Design, curve: pd.DataFrame) -> float:
    """How much faster the rate is with the terms that were fitted than with the whole series.

    The rate is that of the squared critical radius, over the curve's sizes.
    """
    if not isinstance(design, CosineSums):
        return 0.0
    whole = design.kernel().but(terms=ALL_TERMS).eigenvalues()
    fitted = whole[: int(curve["rank"].max())]
    gains = {n: _squared_radius(whole, n) / _squared_radius(fitted, n) for n in set(curve[ROWS])}
    return log_slope(pd.Series(gains))


def noise_share(curve: pd.DataFrame, axis: str = ROWS) -> float:
    """The test rows' standard error in one repeat over the excess risk, where that is greatest."""
    means = curve.groupby(axis)[["test_noise", RISK]].mean()
    return float((means["test_noise"] / means[RISK].abs()).max())


def obstacle(curve: pd.DataFrame, axis: str = ROWS, design: Design | None = None) -> str:
    """Why the curve cannot test its penalty's theorem, or "" if it can."""
    lacking = curve["outside"].max()
    if lacking:
        return f"the theorem needs {lacking}"
    if noise_share(curve, axis) > MOST_NOISE:
        return "the test rows are too few"
    if design and truncation_shift(design, curve) > MOST_SHIFT:
        return "the kernel has too few terms"
    return ""


def table(curves: Mapping[str, tuple[Design, pd.DataFrame]]) -> Table:
    """The checks on each named curve in n."""
    rows = [
        {
            "curve": name,
            "design": design.spec,
            "decay measured": f"{curve.loc[curve[ROWS] == curve[ROWS].max(), 'tau'].mean():.2f}",
            "slope gained by cutting the series": f"{truncation_shift(design, curve):.3f}",
            "test rows": f"{curve['n_test'].max():,.0f}",
            "their error": f"{noise_share(curve):.0%}",
        }
        for name, (design, curve) in curves.items()
    ]
    caption = (
        "Whether the designs can show a rate. The gain is in the slope of the squared critical "
        f"radius, and may be {MOST_SHIFT}. The test rows' error is for one repeat, as a share of "
        f"the excess risk where that share is greatest, and may be {MOST_NOISE:.0%}"
    )
    return Table("fairness", caption, pd.DataFrame(rows))
