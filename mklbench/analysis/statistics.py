"""Intervals and tests for scores on shared splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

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
    return float(stats.t.isf(LEVEL / 2, len(values) - 1) * standard_error(values, overlap))


def paired_p(differences: Array, overlap: float) -> float:
    count = len(differences)
    if count < 2 or not np.any(differences):
        return 1.0
    error = standard_error(differences, overlap)
    if error <= 1e-9 * np.abs(differences).max():
        # Scores that move in steps can differ by the same amount each time. Only the signs count.
        return float(2.0 ** (1 - count))
    return float(2 * stats.t.sf(abs(differences.mean()) / error, count - 1))


def holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(adjusted, 1))


def pairwise(scores: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """Every pair of columns, compared on the rows that both have, with Holm's adjustment."""
    rows = []
    for first, second in combinations(scores.columns, 2):
        differences = (scores[first] - scores[second]).dropna().to_numpy()
        mean = differences.mean() if len(differences) else np.nan
        rows.append(
            (first, second, mean, half_width(differences, overlap), paired_p(differences, overlap))
        )
    pairs = pd.DataFrame(rows, columns=["first", "second", "difference", "half_width", "p"])
    return pairs.assign(p_holm=holm(pairs["p"].to_numpy(float)))


@dataclass(frozen=True)
class Standing:
    leader: str
    level: list[str]  # not shown to be behind the leader
    behind: list[str]

    @property
    def winner(self) -> str | None:
        return self.leader if self.behind and not self.level else None


def standing(methods: Sequence[str], pairs: pd.DataFrame) -> Standing:
    """Among `methods`, from their paired differences, which are signed so that more is better.

    The leader is the one whose worst difference is best. Where no unit is missing, that is the
    one with the best mean; otherwise means are over different splits, and cannot be compared.
    """
    mirrored = pairs.assign(
        first=pairs["second"], second=pairs["first"], difference=-pairs["difference"]
    )
    both = pd.concat([pairs, mirrored])
    both = both[both["first"].isin(methods) & both["second"].isin(methods)]
    worst = both.groupby("first")["difference"].min().reindex(methods)
    leader, *others = worst.sort_values(ascending=False, kind="stable").index
    clear = (both["first"] == leader) & (both["difference"] > 0) & (both["p_holm"] < LEVEL)
    beaten = set(both.loc[clear, "second"])
    return Standing(
        leader, [m for m in others if m not in beaten], [m for m in others if m in beaten]
    )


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
