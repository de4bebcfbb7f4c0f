"""Intervals and tests for scores on shared splits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from mklbench.core.arrays import Array

LEVEL = 0.05


def standard_error(values: Array, overlap: float) -> float:
    """`overlap` is test rows over training rows for resamples of one table, and 0 for independent
    draws. It is Nadeau and Bengio's correction for the rows that resamples share.
    """
    if len(values) < 2:
        return np.nan
    return float(np.std(values, ddof=1) * np.sqrt(1 / len(values) + overlap))


def half_width(values: Array, overlap: float) -> float:
    """Of the 95% interval of the mean. A few equal values do not show that there is no spread."""
    if len(values) < 2 or np.ptp(values) == 0:
        return np.nan
    return float(special.stdtrit(len(values) - 1, 1 - LEVEL / 2) * standard_error(values, overlap))


@dataclass(frozen=True, eq=False)
class Ranking:
    ranks: pd.Series  # mean ranks, best first
    datasets: int
    p: float  # Friedman's test
    critical_difference: float  # Nemenyi's


def rank_across(scores: pd.DataFrame) -> Ranking | None:
    """`scores` has a row for each dataset and a column for each method; more is better."""
    scores = scores.dropna(axis=1)
    datasets, methods = scores.shape
    if datasets < 3 or methods < 3 or not scores.nunique(axis=1).gt(1).any():
        return None
    p = stats.friedmanchisquare(*scores.to_numpy().T).pvalue
    q = stats.studentized_range.isf(LEVEL, methods, np.inf) / np.sqrt(2)
    ranks = scores.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    return Ranking(
        ranks, datasets, float(p), float(q * np.sqrt(methods * (methods + 1) / (6 * datasets)))
    )


def log_slope(x: Array, y: Array) -> float:
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if len(x) > 1 and (y > 0).all() else np.nan


def slope_parts(x: Array, errors: Array) -> Array:
    """The jackknife's pseudo-value of that slope for each repeat, so that slopes can be paired."""
    count, whole = len(errors), log_slope(x, errors.mean(axis=0))
    without = [log_slope(x, row) for row in (errors.sum(axis=0) - errors) / max(count - 1, 1)]
    return np.asarray(count * whole - (count - 1) * np.array(without))


def slope_interval(x: Array, errors: Array) -> tuple[float, float, float]:
    """The log-log slope of the mean of `errors` (repeats, points), with a 95% interval.

    Whole repeats are resampled. Percentiles are too narrow for a few repeats, so the interval is
    Student's, on the bootstrap's standard error.
    """
    repeats, slope = len(errors), log_slope(x, errors.mean(axis=0))
    means = errors[np.random.default_rng(0).integers(repeats, size=(2000, repeats))].mean(axis=1)
    if repeats < 2 or np.isnan(slope) or (means <= 0).any():
        return slope, np.nan, np.nan
    error = np.polyfit(np.log(x), np.log(means).T, 1)[0].std() * np.sqrt(repeats / (repeats - 1))
    half = float(stats.t.isf(LEVEL / 2, repeats - 1) * error)
    return slope, slope - half, slope + half
