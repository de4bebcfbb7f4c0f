"""How a null model's target varies about its fitted effects, if it is no plain number."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mklbench.core.arrays import Array
from mklbench.objective.risk_sets import RiskSets

LEAST_WEIGHT = 1e-6


class Working(NamedTuple):
    """A step of Newton's method, as a weighted regression."""

    mean: Array  # (n,) what is expected of the target
    response: Array
    weights: Array


class Family(ABC):
    """A distribution of targets that are 0 or 1, given the sum of the effects."""

    least_dispersion: float  # the share of its variance that a flexible fit is taken to leave
    longest_step = np.inf  # by which one step may change a fitted value

    @abstractmethod
    def moments(self, total: Array) -> tuple[Array, Array]:
        """Each target's mean and variance."""

    @abstractmethod
    def noise(self, totals: Array, y: Array, count: int, rng: np.random.Generator) -> Array:
        """(outputs, count, n) Pearson residuals of new targets like the (outputs, n) `y`."""

    def working(self, y: Array, total: Array) -> Working:
        """The regression whose solution is the next estimate of `total`."""
        mean, variance = self.moments(total)
        weights = np.maximum(variance, LEAST_WEIGHT)
        return Working(mean, total + (y - mean) / weights, weights)


class Binomial(Family):
    """Classes, each with its log-odds against the rest. New ones keep their sizes."""

    least_dispersion = 0.05

    def moments(self, total: Array) -> tuple[Array, Array]:
        chances = expit(total)
        return chances, chances * (1 - chances)

    def noise(self, totals: Array, y: Array, count: int, rng: np.random.Generator) -> Array:
        chances = expit(totals)
        if len(chances) == 1:
            chances = np.vstack([chances, 1 - chances])
        chances = np.clip(chances / chances.sum(axis=0), 1e-12, 1 - 1e-12)
        sizes = y.sum(axis=1).astype(int)
        drawn = _draw_classes(chances, sizes, count, rng)
        expected = chances[: len(sizes), None]
        return np.asarray((drawn - expected) / np.sqrt(expected * (1 - expected)))


class Hazards(Family):
    """Events under Cox's model, whose residuals are the martingale residuals.

    New events are drawn within the observed risk sets. So whatever decides who is still followed
    at each time, a view included, is the same in every draw.
    """

    least_dispersion = 1.0
    longest_step = 2.0  # an exponential overshoots

    def __init__(self, times_and_events: Array) -> None:
        self._risk_sets = RiskSets(times_and_events, np.ones(len(times_and_events)))

    def moments(self, total: Array) -> tuple[Array, Array]:
        expected = self._risk_sets.events - self._risk_sets.at_outputs(total).pull
        return expected, expected

    def noise(self, totals: Array, y: Array, count: int, rng: np.random.Generator) -> Array:
        risk_sets, log_hazards = self._risk_sets, totals[0]
        expected, _ = self.moments(log_hazards)
        # A risk set is a beginning of `order`, which runs from the latest time to the earliest.
        at_risk = np.cumsum(np.exp(log_hazards - log_hazards.max())[risk_sets.order])
        ends = risk_sets.ends[risk_sets.events[risk_sets.order] > 0]
        lots = rng.random((count, len(ends))) * at_risk[ends]
        chosen = risk_sets.order[np.searchsorted(at_risk, lots)]
        cells = chosen + len(expected) * np.arange(count)[:, None]
        drawn = np.bincount(cells.ravel(), minlength=count * len(expected)).reshape(count, -1)
        return np.asarray((drawn - expected) / np.sqrt(np.maximum(expected, LEAST_WEIGHT)))[None]


def _draw_classes(chances: Array, sizes: Array, count: int, rng: np.random.Generator) -> Array:
    """(len(sizes), count, observations) Draw the members of each class k, `sizes[k]` of them.

    Each observation draws a uniform u. Of those not yet taken, a class takes the ones with the
    smallest u / (1 - u) over their odds of being in it. That is Pareto sampling (Rosen 1997), and
    with equal chances it is a permutation.
    """
    drawn = np.zeros((len(sizes), count, chances.shape[1]), dtype=bool)
    taken = np.zeros(drawn.shape[1:], dtype=bool)
    for k in np.flatnonzero(sizes):
        odds = chances[k] / np.maximum(chances[k + 1 :].sum(axis=0), 1e-12)
        lots = rng.random(taken.shape)
        order = lots / ((1 - lots) * odds)
        order[taken] = np.inf
        last = np.partition(order, sizes[k] - 1, axis=1)[:, [sizes[k] - 1]]
        drawn[k] = order <= last
        taken |= drawn[k]
    return drawn
