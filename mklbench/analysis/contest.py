"""Verdicts on methods that were scored on the same splits: for each pair, and for the field.

A field is a set of methods that are ranked together. A gain is a mean paired difference, signed so
that more is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mklbench.analysis.statistics import LEVEL
from mklbench.core.arrays import Array

Verdict = Literal["ahead", "behind", "equivalent", "undecided"]

# Equal means differ by rounding when their terms come in another order. So a difference counts
# only to this many decimals of the typical score.
TIE_DECIMALS = 12
NO_SPREAD = 1e-9  # differences count as all equal if their spread is below this share of their mean
# The factors by which the repeats are tried to grow, to find how many would settle a pair.
GROWTH = 1.1 ** np.arange(100)


@dataclass(frozen=True)
class Rules:
    """How a `Contest` judges the differences in one score.

    Parameters
    ----------
    margin : float
        A smaller difference does not matter, so methods within it are equivalent.
    sign : int, default 1
        1 if a higher score is better, and -1 if a lower one is.
    overlap : float, default 0
        Test rows over training rows if the repeats resample one table, and 0 for independent
        draws. It widens the intervals by Nadeau and Bengio's correction.
    step : float, default 0
        The least change in a score that moves in steps, such as accuracy.
    span : float, default inf
        The greatest value of a bounded score, less its least.
    looks : int, default 1
        The times that the study may look at its verdicts. They share the error rate.
    repeatable : bool, default True
        Whether further repeats are further observations.
    """

    margin: float
    sign: int = 1
    overlap: float = 0.0
    step: float = 0.0
    span: float = np.inf
    looks: int = 1
    repeatable: bool = True

    @property
    def tail(self) -> float:
        """The chance of an error on one side of an interval, at one look."""
        return LEVEL / self.looks / 2

    def half_width(self, spread: Array, count: Array, share: float = 1.0) -> Array:
        """The half-width of Student's interval for a mean of paired differences.

        Parameters
        ----------
        spread : array
            Their standard deviation. It is taken as at least that of one step each way.
        count : array
            Their number.
        share : float, default 1
            The share of the error rate that this interval may spend.

        Returns
        -------
        array
            In the shape of `spread` and `count`.
        """
        count = np.maximum(count, 2)
        spread = np.maximum(spread, self.step * np.sqrt(2 / count))
        error = spread * np.sqrt(1 / count + self.overlap)
        return np.asarray(stdtrit(count - 1, 1 - share * self.tail) * error)


class Pair(NamedTuple):
    """Two methods compared. The difference is first less second; the verdict is on the first."""

    first: str
    second: str
    difference: float
    low: float
    high: float
    verdict: Verdict
    margin: float
    repeats_needed: float  # to settle an undecided pair; infinite if no number would


@dataclass(frozen=True)
class Standing:
    """The order of a field of methods, and which of them may be the best."""

    leader: str
    level: list[str]  # the others that cannot be ruled out as best
    behind: list[str]
    ranks: dict[str, float]  # the leader first; methods that tie share the mean of their ranks

    @property
    def winner(self) -> str | None:
        """The leader, if all the others are ruled out."""
        return self.leader if self.behind and not self.level else None

    @property
    def leaders(self) -> list[str]:
        """The leader, and those that tie with it."""
        return [label for label, rank in self.ranks.items() if rank == self.ranks[self.leader]]


class Contest:
    """Paired comparisons of several methods in one score.

    Parameters
    ----------
    scores : DataFrame
        A row for each repeat and a column for each method, with NaN where a method has no score.
        A pair is compared on the rows that both have.
    rules : Rules
        How the differences are judged.

    Attributes
    ----------
    rules : Rules
    methods : list of str
        The names of the columns.
    """

    def __init__(self, scores: pd.DataFrame, rules: Rules) -> None:
        self.rules = rules
        self._position = {label: i for i, label in enumerate(scores.columns)}
        self._score = scores.mean().to_numpy(float)
        sizes = np.abs(self._score[np.isfinite(self._score)])
        self._typical_score = float(np.median(sizes)) if len(sizes) else 0.0

        # From here on, entry [i, j] is about method i's scores less method j's.
        values = scores.to_numpy(float)
        differences = values[:, :, None] - values[:, None, :]
        self._count = np.isfinite(differences).sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(differences, axis=0) / self._count
            self._spread = _spread(differences, mean, self._count, rules)
        self._mean = np.where(self._rounded(mean) == 0, 0.0, mean)
        self._half_width = rules.half_width(self._spread, self._count)

    def _rounded(self, differences: Array) -> Array:
        """The differences as shares of the typical score, rounded so that ties are exact."""
        return np.round(differences / (self._typical_score or 1.0), TIE_DECIMALS)

    @property
    def methods(self) -> list[str]:
        """The methods, in the order of the columns."""
        return list(self._position)

    def pair(self, first: str, second: str) -> Pair:
        """Compare two methods.

        Parameters
        ----------
        first, second : str
            Their names.

        Returns
        -------
        Pair
            The mean `difference` of first less second, its interval from `low` to `high`, and the
            `verdict` on the first. That is "ahead" or "behind" if the interval leaves out 0, else
            "equivalent" if it lies within the margin, and else "undecided".
        """
        rules = self.rules
        at = self._position[first], self._position[second]
        mean = float(self._mean[at])
        half = float(self._half_width[at])
        verdict: Verdict
        if abs(mean) > half:
            verdict = "ahead" if mean * rules.sign > 0 else "behind"
        elif abs(mean) + half <= rules.margin:
            verdict = "equivalent"
        else:
            verdict = "undecided"
        needed = self._repeats_needed(at) if verdict == "undecided" else np.nan
        low, high = np.clip([mean - half, mean + half], -rules.span, rules.span)
        return Pair(first, second, mean, low, high, verdict, rules.margin, needed)

    def _repeats_needed(self, at: tuple[int, int]) -> float:
        """The repeats in all that would settle a pair, if its difference and spread stayed put.

        Infinite if no number would, and NaN if the spread is unknown.
        """
        rules = self.rules
        if not rules.repeatable:
            return np.inf
        spread = self._spread[at]
        if np.isnan(spread):
            return np.nan
        counts = np.ceil((self._count[at] + 1) * GROWTH)
        # The interval must shrink until it leaves out 0, or lies within the margin.
        size = abs(self._mean[at])
        settled = rules.half_width(spread, counts) < max(size, rules.margin - size)
        # Without overlap the interval shrinks to 0, so some number of repeats always settles it.
        if_none_settles = np.inf if rules.overlap else counts[-1]
        return float(counts[settled].min(initial=if_none_settles))

    def pairs(self) -> list[Pair]:
        """Compare every two methods, as `pair` does.

        Returns
        -------
        list of Pair
            Each pair once, in the order of the columns.
        """
        return [self.pair(first, second) for first, second in combinations(self.methods, 2)]

    def standing(self, among: Sequence[str]) -> Standing:
        """Rank a field of methods, and say which of them cannot be ruled out as best.

        The leader is the one whose worst difference is best, and the first listed of any that
        tie. Where no score is missing, that is the one with the best mean.

        It wins if it is ahead of each other method, which takes no adjustment (Hung and Fithian,
        Rank verification for exponential families). Short of that, a method is ruled out as best
        if any other is ahead of it, after Bonferroni's adjustment for their number.

        Parameters
        ----------
        among : sequence of str
            The methods in the field.

        Returns
        -------
        Standing
            The `leader`, the methods that are `level` with it, those `behind`, and the `ranks`.
        """
        field = [self._position[label] for label in among]
        within = np.ix_(field, field)
        gains = self._mean[within] * self.rules.sign
        leader, ranks = self._ranks(field, gains)
        others = [i for i in np.argsort(ranks, kind="stable") if i != leader]
        beaten = gains[leader] > self._half_width[within][leader]
        if not beaten[others].all():
            # One side has half of an interval's error rate, so this gives it LEVEL / len(others).
            share = min(1, 2 / len(others))
            wider = self.rules.half_width(self._spread, self._count, share)
            beaten = (gains > wider[within]).any(axis=0)
        return Standing(
            leader=among[leader],
            level=[among[i] for i in others if not beaten[i]],
            behind=[among[i] for i in others if beaten[i]],
            ranks={among[i]: float(ranks[i]) for i in (leader, *others)},
        )

    def _ranks(self, field: list[int], gains: Array) -> tuple[int, Array]:
        """The leader's position in the field, and every method's rank.

        The others go by their gain over an anchor, which is the best of the methods with the most
        repeats. So a leader's missing repeats cannot change their order.
        """
        gains = self._rounded(gains)
        worst_gain = pd.DataFrame(gains).min(axis=1).fillna(-np.inf)
        leader = int(worst_gain.argmax())

        repeats = self._count[field, field]
        merits = pd.Series(self._score[field] * self.rules.sign)
        eligible_merits = merits.where(repeats == repeats.max()).fillna(-np.inf)
        anchor = int(eligible_merits.argmax())

        order = pd.Series(gains[:, anchor])
        order[gains[leader] == 0] = np.inf  # those that tie with the leader
        order[leader] = np.inf
        return leader, order.rank(ascending=False, na_option="bottom").to_numpy()

    def open(self, among: Sequence[str]) -> bool:
        """Whether more repeats could settle a verdict between a field's leader and any method.

        Parameters
        ----------
        among : sequence of str
            The methods in the field.

        Returns
        -------
        bool
        """
        leader = self.standing(among).leader
        pairs = (self.pair(leader, other) for other in self.methods if other != leader)
        undecided = [pair for pair in pairs if pair.verdict == "undecided"]
        return any(pair.repeats_needed != np.inf for pair in undecided)


def _spread(differences: Array, mean: Array, count: Array, rules: Rules) -> Array:
    """The standard deviation of each pair's differences, or NaN where they cannot show it."""
    spread = np.sqrt(np.nansum((differences - mean) ** 2, axis=0) / (count - 1))
    unknown = count < 2
    if not rules.step:
        # A few equal differences do not show that there is no spread. With the step of the score
        # unknown only their signs count, and those agree by chance once in 2^count.
        all_equal = spread < NO_SPREAD * np.abs(mean)
        unknown |= all_equal & (0.5**count > rules.tail)
    return np.where(unknown, np.nan, spread)
