"""Breslow's partial likelihood, with its derivatives and its dual, each in one pass over the rows.

The rows are taken from the latest time to the earliest, so that a risk set is a row and all those
before it. Each row has three numbers:

    share      its hazard, over the total hazard of itself and the rows before it
    mass       the weight of the events that the model deals out among itself and those rows
    expected   share * mass, the weight of events that it gets

So the likelihood is a chain of binary choices, between a row and all before it. The Hessian is
diagonal in the contrasts of those choices, and the dual is the sum of their entropies.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.errors import InputError
from mklbench.objective.contrasts import Running


class Choices(NamedTuple):
    """The risk to second order. The arrays are in the rows' own order, and include the weights."""

    pull: Array  # minus the gradient in f: the events observed less those expected
    curvature: Array  # of each contrast
    contrasts: Running


class BaselineHazard(NamedTuple):
    """Breslow's estimate of the cumulative hazard at f = 0, a step function of time."""

    times: Array  # at which events were seen, rising
    log_cumulative: Array  # its logarithm from each of those times on

    def survival(self, f: Array, times: Array) -> Array:
        """(n, len(times)) The chance of outliving each time, for the (n,) log hazards f."""
        steps = np.searchsorted(self.times, times, side="right")
        log_baseline = np.append(-np.inf, self.log_cumulative)[steps]
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(-np.exp(f[:, None] + log_baseline)))


class RiskSets:
    """Censored times, sorted once. `y` is (n, 2): each row's time, and 1 if it ended in the event.

    A row is at risk up to and including its time. The weights must be positive. Each event's loss
    is minus the logarithm of its row's part of the weighted hazard of all who were then at risk.
    """

    def __init__(self, y: Array, weights: Array) -> None:
        if y.ndim != 2 or y.shape[1] != 2:
            raise InputError("Cox's loss needs a time and an event for each row")
        times, events = np.asarray(y, float).T
        if not (np.isfinite(times).all() and np.isin(events, (0, 1)).all()):
            raise InputError("Cox's loss needs finite times, and events that are 0 or 1")
        if not (weights > 0).all():
            raise InputError("Cox's loss needs positive weights; leave out the rows without any")
        self.order = np.argsort(-times, kind="stable")
        self.log_weights = np.log(weights)
        self.events = events * weights
        self.times = times[self.order]
        # The risk set of tied rows ends at the last of them, where their events are pooled.
        self.ends = np.searchsorted(-self.times, -self.times, side="right") - 1
        self.pooled = np.bincount(self.ends, self.events[self.order], len(times)).astype(float)

    def losses(self, f: Array) -> Array:
        """(n,) Each row's loss, which is 0 if it was censored."""
        logs = f + self.log_weights
        _, log_totals = _accumulate(logs, self.order, self.pooled)
        at_risk = np.empty(len(f))
        at_risk[self.order] = log_totals[self.ends]
        return np.where(self.events > 0, at_risk - logs, 0.0)

    def risk(self, f: Array) -> float:
        """The weighted sum of `losses`."""
        logs = f + self.log_weights
        _, log_totals = _accumulate(logs, self.order, self.pooled)
        return float(self.pooled.dot(log_totals) - self.events.dot(logs))

    def at_outputs(self, f: Array) -> Choices:
        """Differentiate the risk at f."""
        shares, _ = _accumulate(f + self.log_weights, self.order, self.pooled)
        return self._choices(shares)

    def at_pull(self, pull: Array) -> Choices:
        """Differentiate the risk where minus its gradient is `pull`, or near it if it never is."""
        shares, _ = _shares_of(self.events - pull, self.order, self.pooled)
        return self._choices(shares)

    def dual(self, pull: Array) -> float:
        """The least of risk(f) + pull . f, for a multiple in [0, 1] of some `Choices.pull`."""
        shares, masses = _shares_of(self.events - pull, self.order, self.pooled)
        return float(masses.dot(entr(shares) + entr(1 - shares)) - pull.dot(self.log_weights))

    def baseline_hazard(self, f: Array) -> BaselineHazard:
        """Breslow's estimate, given these rows' fitted log hazards f."""
        _, log_totals = _accumulate(f + self.log_weights, self.order, self.pooled)
        rising = np.flatnonzero(self.pooled)[::-1]
        log_jumps = np.log(self.pooled[rising]) - log_totals[rising]
        return BaselineHazard(self.times[rising], np.logaddexp.accumulate(log_jumps))

    def _choices(self, shares: Array) -> Choices:
        expected, curvature = _deal(shares, self.order, self.pooled)
        return Choices(self.events - expected, curvature, Running(self.order, shares))


@compiled
def _accumulate(logs: Array, order: Array, pooled: Array) -> tuple[Array, Array]:
    """Add up exp(logs) in order, with no overflow.

    Returns each row's share, and the logarithm of the total wherever events are pooled.
    """
    shares, log_totals = np.empty(len(order)), np.zeros(len(order))
    top, total = -np.inf, 0.0  # the sum so far is exp(top) * total
    for i in range(len(order)):
        log = logs[order[i]]
        if log > top:
            total *= np.exp(top - log)
            top = log
        hazard = np.exp(log - top)
        total += hazard
        shares[i] = hazard / total
        if pooled[i]:
            log_totals[i] = top + np.log(total)
    return shares, log_totals


@compiled
def _deal(shares: Array, order: Array, pooled: Array) -> tuple[Array, Array]:
    """Deal out the events by the shares. Returns what each row gets, and its choice's variance."""
    expected, variances = np.empty(len(order)), np.empty(len(order))
    mass = 0.0
    for i in range(len(order) - 1, -1, -1):
        mass += pooled[i]
        expected[order[i]] = shares[i] * mass
        mass *= 1 - shares[i]
        variances[order[i]] = shares[i] * mass
    return expected, variances


@compiled
def _shares_of(expected: Array, order: Array, pooled: Array) -> tuple[Array, Array]:
    """Invert `_deal`, as far as shares within [0, 1] can. Returns the shares and the masses."""
    shares, masses = np.zeros(len(order)), np.empty(len(order))
    mass = 0.0
    for i in range(len(order) - 1, -1, -1):
        mass += pooled[i]
        masses[i] = mass
        if mass > 0:
            shares[i] = min(max(expected[order[i]] / mass, 0.0), 1.0)
        mass *= 1 - shares[i]
    shares[0] = 1.0  # the first row has none before it
    return shares, masses
