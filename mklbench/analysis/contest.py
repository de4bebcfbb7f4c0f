"""The one rule for verdicts on methods that were scored on the same splits.

Each tested pair gets an interval for its mean paired difference. The intervals are simultaneous:
all hold together 95% of the time. A verdict only says where an interval lies, so a leader may be
picked after looking, and the chance of any false claim is still 5%.
"""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from mklbench.analysis.statistics import LEVEL
from mklbench.core.arrays import Array

Verdict = Literal["ahead", "behind", "equivalent", "undecided"]
Mark = Literal["best", "tied", ""]  # a leader, one that is not shown behind, and one that is

# Equal means differ by rounding when their terms come in another order. So a difference counts
# only to this many decimals of the typical score.
TIE_DECIMALS = 12
NO_SPREAD = 1e-9  # differences count as all equal if their spread is below this share of their mean
SKEW_FACTOR = 2  # the samples that mislead are those that show the least of their skew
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
    """The order of the methods, and the verdict on each against one of them, the anchor.

    The anchor is the leader, unless the study is about another method.
    """

    ranks: dict[str, float]  # the leader first; methods that tie share the mean of their ranks
    anchor: str
    pairs: dict[str, Pair]  # by each other method, the best first: it against the anchor

    @property
    def leader(self) -> str:
        return next(iter(self.ranks))

    @property
    def leaders(self) -> list[str]:
        """The leader, and those that tie with it."""
        return [label for label, rank in self.ranks.items() if rank == self.ranks[self.leader]]

    def judged(self, *verdicts: Verdict) -> list[str]:
        """The methods that have one of these verdicts against the anchor, the best first."""
        return [label for label, pair in self.pairs.items() if pair.verdict in verdicts]

    @property
    def behind(self) -> list[str]:
        """The methods that are behind the anchor, and the anchor itself if any is ahead of it."""
        beaten_anchor = [self.anchor] if self.judged("ahead") else []
        return [*beaten_anchor, *self.judged("behind")]

    @property
    def level(self) -> list[str]:
        """The methods that are not shown to be behind, other than the leader."""
        return [label for label in self.ranks if label not in (self.leader, *self.behind)]

    @property
    def winner(self) -> str | None:
        """The leader, if all the others are behind."""
        return self.leader if self.behind and not self.level else None

    @property
    def marks(self) -> dict[str, Mark]:
        """Each method's mark in a table, the best first."""
        marks: dict[str, Mark] = dict.fromkeys(self.ranks, "tied")
        marks.update(dict.fromkeys(self.leaders, "best"))
        marks.update(dict.fromkeys(self.behind, ""))
        return marks


class Contest:
    """Simultaneous paired comparisons of several methods in one score.

    Parameters
    ----------
    scores : DataFrame
        A row for each repeat and a column for each method, with NaN where a method has no score.
        A pair is compared on the rows that both have.
    rules : Rules
        How the differences are judged.
    family : iterable of (str, str), optional
        The pairs to test, chosen before the scores were seen. By default it is all pairs. Fewer
        pairs have shorter intervals.

    Attributes
    ----------
    rules : Rules
    family : list of (str, str)
    methods : list of str
        The names of the columns.
    """

    def __init__(
        self, scores: pd.DataFrame, rules: Rules, family: Iterable[tuple[str, str]] | None = None
    ) -> None:
        self.rules = rules
        self.methods: list[str] = list(scores.columns)
        self.family = list(combinations(self.methods, 2) if family is None else family)
        self._tested = set(map(frozenset, self.family))
        self._position = {label: i for i, label in enumerate(self.methods)}
        self._score = scores.mean().to_numpy(float)
        sizes = np.abs(self._score[np.isfinite(self._score)])
        self._typical_score = float(np.median(sizes)) if len(sizes) else 0.0

        # Bonferroni's share of the error rate, for one end of one interval. Student's law is least
        # true far out in its tails, so each pair after the first counts twice.
        shares = max(2 * len(self.family) - 1, 1)
        self._tail = LEVEL / 2 / rules.looks / shares

        # From here on, entry [i, j] is about method i's scores less method j's.
        values = scores.to_numpy(float)
        differences = values[:, :, None] - values[:, None, :]
        self._count = np.isfinite(differences).sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(differences, axis=0) / self._count
            self._spread = self._spreads(differences, mean)
            self._skew = self._skews(differences, mean)
        self._mean = np.where(self._rounded(mean) == 0, 0.0, mean)
        self._low, self._high = self._ends(self._mean, self._spread, self._skew, self._count)
        self._verdicts = self._judge(self._low, self._high)

    def _spreads(self, differences: Array, mean: Array) -> Array:
        """The standard deviation of each pair's differences, or NaN where they cannot show it."""
        spread = np.sqrt(np.nansum((differences - mean) ** 2, axis=0) / (self._count - 1))
        unknown = self._count < 2
        if not self.rules.step:
            # A few equal differences do not show that there is no spread. With the step of the
            # score unknown only their signs count, and those agree by chance once in 2^count.
            all_equal = spread < NO_SPREAD * np.abs(mean)
            unknown |= all_equal & (0.5**self._count > self._tail)
        return np.where(unknown, np.nan, spread)

    def _skews(self, differences: Array, mean: Array) -> Array:
        """The sample skewness of each pair's differences, or 0 where they cannot show it."""
        count = self._count
        standard = (differences - mean) / self._spread
        skew = np.nansum(standard * standard**2, axis=0) * count / ((count - 1) * (count - 2))
        is_known = np.isfinite(skew) & (self._spread > NO_SPREAD * np.abs(mean))
        return np.where(is_known, skew, 0.0)

    def _ends(self, mean: Array, spread: Array, skew: Array, count: Array) -> tuple[Array, Array]:
        """The ends of Student's interval, lengthened on the side to which the differences skew.

        A method that fails now and then looks too good in the samples that miss its failures. The
        extra length follows the first term of the Cornish-Fisher expansion of the t statistic.
        """
        rules = self.rules
        count = np.maximum(count, 2)
        spread = np.maximum(spread, rules.step * np.sqrt(2 / count))  # at least a step each way
        error = spread * np.sqrt(1 / count + rules.overlap)
        quantile = stdtrit(count - 1, 1 - self._tail)
        extra = SKEW_FACTOR * skew * (2 * ndtri(self._tail) ** 2 + 1) / (6 * np.sqrt(count))
        low = mean - (quantile + np.maximum(-extra, 0)) * error
        high = mean + (quantile + np.maximum(extra, 0)) * error
        return np.maximum(low, -rules.span), np.minimum(high, rules.span)

    def _judge(self, low: Array, high: Array) -> Array:
        """The verdict that each interval gives. One within the margin is no lead, even off 0."""
        margin = self.rules.margin
        above, below = ("ahead", "behind") if self.rules.sign > 0 else ("behind", "ahead")
        within = (low >= -margin) & (high <= margin)
        return np.select([within, low > 0, high < 0], ["equivalent", above, below], "undecided")

    def _rounded(self, differences: Array) -> Array:
        """The differences as shares of the typical score, rounded so that ties are exact."""
        return np.round(differences / (self._typical_score or 1.0), TIE_DECIMALS)

    def showing(self, methods: Collection[str]) -> "Contest":
        """Leave out all other methods, and keep the intervals that allow for them.

        Parameters
        ----------
        methods : collection of str
            The names of those to keep.

        Returns
        -------
        Contest
        """
        part = copy(self)
        part.methods = [label for label in self.methods if label in methods]
        part.family = [pair for pair in self.family if set(pair) <= set(methods)]
        return part

    def tests(self, first: str, second: str) -> bool:
        """Say whether two methods are a pair of the family, in either order.

        Parameters
        ----------
        first, second : str
            Their names.

        Returns
        -------
        bool
        """
        return frozenset((first, second)) in self._tested

    def verdict(self, first: str, second: str) -> Verdict:
        """Judge one method against another.

        Parameters
        ----------
        first, second : str
            Their names, which must be a pair of the family.

        Returns
        -------
        str
            "equivalent" if the interval lies within the margin, else "ahead" or "behind" if it
            leaves out 0, and else "undecided".
        """
        if not self.tests(first, second):
            raise KeyError(f"{first} and {second} are not a pair of the family")
        verdict: Verdict = self._verdicts.item(self._position[first], self._position[second])
        return verdict

    def pair(self, first: str, second: str) -> Pair:
        """Compare two methods.

        Parameters
        ----------
        first, second : str
            Their names, which must be a pair of the family.

        Returns
        -------
        Pair
            The mean `difference` of first less second, its interval from `low` to `high`, and the
            `verdict` on the first.
        """
        verdict = self.verdict(first, second)
        at = self._position[first], self._position[second]
        needed = self._repeats_needed(at) if verdict == "undecided" else np.nan
        mean, low, high = (float(table[at]) for table in (self._mean, self._low, self._high))
        return Pair(first, second, mean, low, high, verdict, self.rules.margin, needed)

    def _repeats_needed(self, at: tuple[int, int]) -> float:
        """The repeats in all that would settle a pair, if its differences kept their shape.

        Infinite if no number would, and NaN if the spread is unknown.
        """
        if not self.rules.repeatable:
            return np.inf
        if np.isnan(self._spread[at]):
            return np.nan
        counts = np.ceil((self._count[at] + 1) * GROWTH)
        ends = self._ends(self._mean[at], self._spread[at], self._skew[at], counts)
        settled = self._judge(*ends) != "undecided"
        # Without overlap the interval shrinks to 0, so some number of repeats always settles it.
        if_none_settles = np.inf if self.rules.overlap else counts[-1]
        return float(counts[settled].min(initial=if_none_settles))

    def pairs(self) -> list[Pair]:
        """Compare the two methods of every pair of the family, as `pair` does.

        Returns
        -------
        list of Pair
        """
        return [self.pair(first, second) for first, second in self.family]

    def standing(self, among: Sequence[str] | None = None) -> Standing:
        """Rank the methods, and judge each against the best of those that were tested most.

        The leader is the one whose worst difference is best, and the first listed of any that
        tie. Where no score is missing, that is the one with the best mean.

        Parameters
        ----------
        among : sequence of str, optional
            The methods to rank. By default it is all of them.

        Returns
        -------
        Standing
            The `leader`, the methods that are `level` with it, those `behind`, and the `ranks`.
        """
        ranks = self._ranks(self.methods if among is None else among)
        rivals = {label: [each for each in ranks if self.tests(label, each)] for label in ranks}
        anchor = max(ranks, key=lambda label: len(rivals[label]))
        pairs = {label: self.pair(label, anchor) for label in rivals[anchor]}
        return Standing(ranks, anchor, pairs)

    def _ranks(self, among: Sequence[str]) -> dict[str, float]:
        """Every method's rank, the leader first.

        The others go by their gain over a yardstick, which is the best of the methods with the most
        repeats. So a leader's missing repeats cannot change their order.
        """
        field = [self._position[label] for label in among]
        gains = self._rounded(self._mean[np.ix_(field, field)] * self.rules.sign)
        worst_gain = pd.DataFrame(gains).min(axis=1).fillna(-np.inf)
        leader = int(worst_gain.argmax())

        repeats = self._count[field, field]
        merits = pd.Series(self._score[field] * self.rules.sign)
        eligible_merits = merits.where(repeats == repeats.max()).fillna(-np.inf)
        yardstick = int(eligible_merits.argmax())

        order = pd.Series(gains[:, yardstick])
        order[gains[leader] == 0] = np.inf  # those that tie with the leader
        order[leader] = np.inf
        ranks = order.rank(ascending=False, na_option="bottom").to_numpy()
        best_first = dict.fromkeys([leader, *np.argsort(ranks, kind="stable")])
        return {among[i]: float(ranks[i]) for i in best_first}

    @property
    def open(self) -> bool:
        """Whether more repeats could settle a verdict against the anchor of the standing."""
        pairs = self.standing().pairs.values()
        return any(pair.verdict == "undecided" and pair.repeats_needed != np.inf for pair in pairs)
