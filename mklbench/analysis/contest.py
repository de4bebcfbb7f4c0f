"""Verdicts on methods that were scored on the same splits: for each pair, and for the field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mklbench.analysis.statistics import LEVEL
from mklbench.core.arrays import Array

Verdict = Literal["ahead", "behind", "equivalent", "undecided"]


@dataclass(frozen=True)
class Rules:
    margin: float  # a smaller difference does not matter
    sign: int = 1  # the factor that makes more better
    overlap: float = 0.0  # as in `statistics.standard_error`
    step: float = 0.0  # of a score that moves in steps, such as accuracy
    span: float = np.inf  # of a bounded score
    looks: int = 1  # the times that the study may look at its verdicts; they share the error rate
    repeatable: bool = True  # whether further repeats are further observations

    @property
    def tail(self) -> float:
        return LEVEL / self.looks / 2

    def half_width(self, spread: Array, count: Array, share: float = 1.0) -> Array:
        """At a share of the error rate. The spread is at least that of one step each way."""
        count = np.maximum(count, 2)
        spread = np.maximum(spread, self.step * np.sqrt(2 / count))
        error = spread * np.sqrt(1 / count + self.overlap)
        return np.asarray(stdtrit(count - 1, 1 - share * self.tail) * error)


class Pair(NamedTuple):
    """The difference is the first's score less the second's, and the verdict is on the first."""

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
    leader: str
    level: list[str]  # the others that cannot be ruled out as best
    behind: list[str]

    @property
    def winner(self) -> str | None:
        return self.leader if self.behind and not self.level else None


class Contest:
    """`scores` has a column for each method. A pair is compared on the rows that both have."""

    def __init__(self, scores: pd.DataFrame, rules: Rules) -> None:
        self.rules, self._at = rules, {label: i for i, label in enumerate(scores.columns)}
        values = scores.to_numpy(float)
        each = values[:, :, None] - values[:, None, :]
        self._count = count = np.isfinite(each).sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            self._mean = np.nansum(each, axis=0) / count
            spread = np.sqrt(np.nansum((each - self._mean) ** 2, axis=0) / (count - 1))
            # A few equal differences do not show that there is no spread. If the step of the
            # score is unknown, only their signs count.
            by_chance = (spread < 1e-9 * np.abs(self._mean)) & (0.5**count > rules.tail)
            self._spread = np.where((by_chance & (not rules.step)) | (count < 2), np.nan, spread)
        self._half = rules.half_width(self._spread, count)

    @property
    def methods(self) -> list[str]:
        return list(self._at)

    def pair(self, first: str, second: str) -> Pair:
        at, rules = (self._at[first], self._at[second]), self.rules
        mean, half, needed = float(self._mean[at]), float(self._half[at]), np.nan
        verdict: Verdict
        if abs(mean) > half:
            verdict = "ahead" if mean * rules.sign > 0 else "behind"
        elif abs(mean) + half <= rules.margin:
            verdict = "equivalent"
        else:
            verdict, needed = "undecided", self._needed(at)
        low, high = np.clip([mean - half, mean + half], -rules.span, rules.span)
        return Pair(first, second, mean, low, high, verdict, rules.margin, needed)

    def _needed(self, at: tuple[int, int]) -> float:
        """If the difference and its spread stayed as they are."""
        rules, size, spread = self.rules, abs(self._mean[at]), self._spread[at]
        if not rules.repeatable:
            return np.inf
        if np.isnan(spread):
            return np.nan
        counts = np.ceil((self._count[at] + 1) * 1.1 ** np.arange(100))
        # The interval must shrink until it leaves out 0, or lies within the margin.
        settled = rules.half_width(spread, counts) < max(size, rules.margin - size)
        # Without overlap, enough repeats always do.
        return float(counts[settled].min(initial=np.inf if rules.overlap else counts[-1]))

    def pairs(self) -> list[Pair]:
        labels = self.methods
        return [self.pair(a, b) for i, a in enumerate(labels) for b in labels[i + 1 :]]

    def standing(self, among: Sequence[str]) -> Standing:
        """The leader is the one whose worst difference is best. Where no unit is missing, that is
        the one with the best mean; otherwise means are over different splits.

        It wins if it is ahead of each other method, which takes no adjustment (Hung and Fithian,
        Rank verification for exponential families). Short of that, a method is ruled out as best
        if any other is ahead of it, after Bonferroni's adjustment for their number.
        """
        at = [self._at[label] for label in among]
        gains = self._mean[np.ix_(at, at)] * self.rules.sign
        worst = np.where(np.isnan(gains), np.inf, gains).min(axis=1)
        first, *others = np.argsort(-worst, kind="stable")
        beaten = gains[first] > self._half[at[first], at]
        if not beaten[others].all():
            wider = self.rules.half_width(self._spread, self._count, min(1, 2 / len(others)))
            beaten = (gains > wider[np.ix_(at, at)]).any(axis=0)
        return Standing(
            among[first],
            [among[i] for i in others if not beaten[i]],
            [among[i] for i in others if beaten[i]],
        )

    def open(self, among: Sequence[str]) -> bool:
        """Whether more repeats could settle a verdict between the leader of these and any other."""
        leader = self.standing(among).leader
        pairs = (self.pair(leader, other) for other in self._at if other != leader)
        return any(p.verdict == "undecided" and p.repeats_needed != np.inf for p in pairs)
