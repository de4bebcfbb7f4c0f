"""The claims of Suzuki, each with the points that test it."""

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
    slope_claim,
)
from mklbench_papers.slopes import (
    ROWS,
    by_seed,
    rate_claim,
    ratio,
    slope_gap,
    slopes,
    where,
    worst_slopes,
)
from mklbench_papers.suzuki.studies import OTHER_DECAYS, POWERS, TRUTHS, design

Points = dict[str, pd.DataFrame]  # by study
DECAY = design("dense", 1).decay  # Suzuki's s, on all curves but those of other decays
NORM_SLOPE = 2 * DECAY / (1 + DECAY)
LEAST_P, *OTHER_P = POWERS
IN_N = "The squared L2 error falls as n^(-1/(1+s)) (eq. 10)"


def m_slope(truth: str, p: float) -> float:
    """The power of M in eq. 10. A dense truth's norm grows as M^(1/p), which cancels p."""
    return 1.0 if truth == "dense" else 1 - NORM_SLOPE / p


def all_claims(points: Points) -> list[Claim]:
    """Every claim, in the order of the page."""
    scheduled = points["on_schedule"]
    in_norm = where(scheduled, axis="truth_norm")
    return [
        *_in_n(where(scheduled, axis=ROWS), points["other_decays"]),
        *_in_m(where(scheduled, axis="n_kernels")),
        slope_claim(
            "It grows with the truth's norm R as R^(2s/(1+s)) (eq. 10)",
            "dense truth",
            NORM_SLOPE,
            slopes(in_norm, "truth_norm"),
            fairness.obstacle(in_norm, "truth_norm"),
        ),
        *_in_p(scheduled, points["tuned"]),
        Claim(
            "No estimator has a faster rate on the whole ball (Theorem 3)",
            "",
            obstacle="it is about every estimator and the worst truth",
        ),
    ]


def _in_n(in_n: pd.DataFrame, other_decays: pd.DataFrame) -> Iterator[Claim]:
    """The rate in n under both truths, and at two more decays."""
    rows = f"n from {in_n[ROWS].min():,.0f} to {in_n[ROWS].max():,.0f}"
    for truth in TRUTHS:
        curves = where(in_n, curve=truth)
        yield rate_claim(
            IN_N,
            f"s = 1/2, {truth} truth, {rows}, the worst of four p",
            curves,
            fairness.obstacle(curves, design=design(truth, 4)),
        )
    for name, other in OTHER_DECAYS.items():
        curve = where(other_decays, curve=name)
        obstacle = fairness.obstacle(curve, design=other)
        setting = f"{name}, dense truth"
        yield rate_claim(IN_N, setting, curve, obstacle)


def _m_obstacle(curve: pd.DataFrame, truth: str, p: float) -> str:
    """Why a curve in M cannot test eq. 10, which needs n to be large against M."""
    M = curve["n_kernels"].max()
    squared_norm = M ** (2 / p) if truth == "dense" else 1.0
    needed = M ** (2 / p) / squared_norm * np.log(M) ** ((1 + DECAY) / DECAY)
    if curve[ROWS].min() < needed:
        return f"eq. 10 needs {needed:,.0f} rows"
    return fairness.obstacle(curve, "n_kernels")


def _in_m(in_m: pd.DataFrame) -> Iterator[Claim]:
    """The growth with M: for each p under a sparse truth, and for all under a dense one."""
    counts = f"M from {in_m['n_kernels'].min():.0f} to {in_m['n_kernels'].max():.0f}"
    for label, p in POWERS.items():
        curve = where(in_m, curve="sparse", penalty=label)
        yield slope_claim(
            "With a sparse truth it grows as M^(1 - 2s/(p(1+s))) (section 3)",
            f"{label}, {counts}",
            m_slope("sparse", p),
            slopes(curve, "n_kernels"),
            _m_obstacle(curve, "sparse", p),
        )
    curves = where(in_m, curve="dense")
    yield slope_claim(
        "With a dense truth it grows as M (section 3)",
        f"the worst of four p, {counts}",
        m_slope("dense", 1),
        worst_slopes(curves, "n_kernels"),
        _m_obstacle(curves, "dense", 1),
    )


def _against_best_rival(points: pd.DataFrame) -> Estimate:
    """The error of the least p over that of the other p which comes closest."""
    each = [ratio(points, LEAST_P, other) for other in OTHER_P]
    return max(each, key=lambda estimate: estimate.high)


def _in_p(scheduled: pd.DataFrame, tuned: pd.DataFrame) -> Iterator[Claim]:
    """Which p is best under a sparse truth, and whether p matters under a dense one."""
    sparse = where(tuned, curve="sparse")
    yield Claim(
        "A sparse truth favours p = 1 (section 3)",
        f"lam tuned, n = {sparse[ROWS].max():.0f}, M = {sparse['n_kernels'].max():.0f}",
        f"error over the next p's below {1 - ERROR_MARGIN}",
        by_seed(_against_best_rival, sparse),
        (-np.inf, 1 - ERROR_MARGIN),
    )
    for name, axis in (("n", ROWS), ("M", "n_kernels")):
        gap = partial(slope_gap, first=LEAST_P, second=OTHER_P[-1], axis=axis)
        yield Claim(
            "With a dense truth the rate is the same for every p (section 3)",
            f"in {name}, {LEAST_P} against {OTHER_P[-1]}",
            f"slopes differ by less than {SLOPE_MARGIN}",
            by_seed(gap, where(scheduled, axis=axis, curve="dense")),
            (-SLOPE_MARGIN, SLOPE_MARGIN),
        )
