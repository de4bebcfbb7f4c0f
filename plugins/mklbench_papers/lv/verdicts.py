"""The claims of Lv et al., each with the points that test it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from mklbench_papers import fairness
from mklbench_papers.claims import (
    ERROR_MARGIN,
    SLOPE_MARGIN,
    Claim,
    Estimate,
    jackknife,
    slope_claim,
)
from mklbench_papers.lv.studies import HEADLINE, IN_N, ONE_CONSTANT, ROUGH_TRUTH
from mklbench_papers.slopes import (
    RISK,
    ROWS,
    by_seed,
    exponent,
    log_slope,
    rate_claim,
    ratio,
    slope_gap,
    slopes,
    where,
)

Points = dict[str, pd.DataFrame]  # by study
# No error passes that of the empty model, so near it any bound on its growth would seem to hold.
MOST_OF_EMPTY = 2 / 3


def all_claims(points: Points) -> list[Claim]:
    """Every claim, in the order of the page."""
    return [
        *_in_n(points["in_n"]),
        *_beyond_n(points["in_s"], points["in_m"]),
        *_against_l1(points),
        _on_gamma(points["in_n"]),
        _on_section_4(points["splines"]),
        Claim(
            "With a Bernstein parameter kappa above 1 the rate is slower (Corollary 1)",
            "",
            obstacle="no design here has a known kappa above 1",
        ),
    ]


def _rows(curve: pd.DataFrame) -> str:
    return f"n from {curve[ROWS].min():,.0f} to {curve[ROWS].max():,.0f}"


def log_m_slope(curve: pd.DataFrame) -> float:
    """The log-log slope of log M, over the curve's values of M."""
    counts = np.unique(curve["n_kernels"])
    return log_slope(pd.Series(np.log(counts), counts))


def _in_n(points: pd.DataFrame) -> Iterator[Claim]:
    """The rate in n of two errors at each decay, and of the misclassification at one."""
    statements = {
        RISK: "The excess hinge risk falls as n^(-1/(1+tau)) (Corollary 1)",
        "l2_error": "The squared distance from the best function falls as fast (Corollary 1)",
    }
    for metric, statement in statements.items():
        for name, (design, _) in IN_N.items():
            curve = where(points, curve=name, penalty="mixed")
            obstacle = fairness.obstacle(curve, design=design)
            yield rate_claim(statement, f"{name}, {_rows(curve)}", curve, obstacle, metric)
    curve = where(points, curve=HEADLINE, penalty="mixed")
    obstacle = fairness.obstacle(curve, design=IN_N[HEADLINE][0])
    # This error can reach 0, and so has no slope.
    growth = curve[ROWS].max() / curve[ROWS].min()
    yield Claim(
        "The excess misclassification falls as fast (Theorem 2)",
        HEADLINE,
        f"falls to {growth ** exponent(curve):.2f} of its start",
        by_seed(_share_left, curve),
        (-np.inf, growth ** (exponent(curve) + SLOPE_MARGIN)),
        obstacle,
    )


def _share_left(curve: pd.DataFrame) -> Estimate:
    """The excess misclassification at the largest n, over that at the least."""
    errors = curve.pivot(index="repeat", columns=ROWS, values="excess_error").dropna()
    return jackknife(lambda means: means.iloc[-1] / means.iloc[0], errors)


def _growth_obstacle(curve: pd.DataFrame, axis: str) -> str:
    """Why a curve cannot test a bound on the error's growth, or "" if it can."""
    means = curve.groupby(axis)[[RISK, "test_loss"]].mean()
    # The function 0 has a hinge risk of 1.
    of_empty_model = 1 - (means["test_loss"] - means[RISK])
    if (means[RISK] / of_empty_model).max() > MOST_OF_EMPTY:
        return "the error nears that of an empty model"
    return fairness.obstacle(curve, axis)


def _beyond_n(in_s: pd.DataFrame, in_m: pd.DataFrame) -> Iterator[Claim]:
    """The growth with the number of true kernels, and with that of all kernels."""
    n, M = in_s[[ROWS, "n_kernels"]].iloc[0]
    yield slope_claim(
        "The excess risk grows no faster than the number s of true kernels (Corollary 1)",
        f"tau = 0, n = {n:.0f}, M = {M:,.0f}",
        1.0,
        slopes(in_s, "sparsity"),
        _growth_obstacle(in_s, "sparsity"),
    )
    for name, curve in in_m.groupby("curve", sort=False):
        yield slope_claim(
            "It grows no faster than log M (Corollary 1)",
            f"{name}, n = {curve[ROWS].max():.0f}, M up to {curve['n_kernels'].max():,.0f}",
            log_m_slope(curve),
            slopes(curve, "n_kernels"),
            _growth_obstacle(curve, "n_kernels"),
        )


def _against_l1(points: Points) -> Iterator[Claim]:
    """The rate of `l1`, and whether the mixed norm improves on it in rate and in level."""
    curve = where(points["in_n"], curve=HEADLINE, penalty="l1")
    yield rate_claim(
        "L1-MKL learns at n^(-1/2) (Remark 5)", HEADLINE, curve, fairness.obstacle(curve)
    )
    for name, curves in points["both_tuned"].groupby("curve", sort=False):
        yield Claim(
            "The mixed norm learns at a faster rate than L1-MKL (Remark 5, read as a comparison)",
            f"{name}, both tuned, {_rows(curves)}",
            f"slope less L1-MKL's below -{SLOPE_MARGIN}",
            by_seed(partial(slope_gap, first="mixed", second="l1"), curves),
            (-np.inf, -SLOPE_MARGIN),
        )
    cells = points["risk_map"]
    n, M = cells[ROWS].min(), cells["n_kernels"].max()
    widest = where(cells, curve=ROUGH_TRUTH, n_train=n, n_kernels=M)
    yield Claim(
        "The empirical norm selects better than the RKHS norm (section 2)",
        f"{ROUGH_TRUTH}, both tuned, n = {n:.0f}, M = {M:.0f}",
        f"error over L1-MKL's below {1 - ERROR_MARGIN}",
        by_seed(partial(ratio, first="mixed", second="l1"), widest),
        (-np.inf, 1 - ERROR_MARGIN),
    )


def _on_gamma(points: pd.DataFrame) -> Claim:
    """Whether a constant of its own before gamma lowers the error."""
    curves = where(points, curve=HEADLINE)
    return Claim(
        "gamma follows from lam, and needs no tuning (Remark 3)",
        f"{HEADLINE}, n = {curves[ROWS].max():,.0f}",
        f"error over that with gamma calibrated below {1 + ERROR_MARGIN}",
        by_seed(partial(ratio, first=ONE_CONSTANT, second="mixed"), curves),
        (-np.inf, 1 + ERROR_MARGIN),
    )


def _on_section_4(points: pd.DataFrame) -> Claim:
    """The paper's own experiment, at the first of our settings."""
    name = points["curve"].iloc[0]
    curve = where(points, curve=name)
    obstacle = fairness.obstacle(curve)
    return slope_claim(
        "Its spline experiment shows the rate (section 4)",
        name,
        exponent(curve),
        slopes(curve),
        obstacle and "the paper omits its labels' rule, and ours leaves no best function",
    )
