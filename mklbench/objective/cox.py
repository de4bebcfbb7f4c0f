"""Cox's loss for censored times, and its problem. The loss is not a sum over rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.losses import Loss
from mklbench.objective.problem import TARGET_ROUNDING, Derivatives, Problem
from mklbench.objective.risk_sets import Choices, RiskSets

BALANCING_ROUNDS = 30  # of the search for a dual point that is orthogonal to the free rows
BALANCED = 1e-12  # a product that is this share of its greatest possible size is zero
IN_SPAN = 1e-8  # the free rows hold a constant if they fit it this closely


class Cox(Loss):
    """Minus Breslow's log partial likelihood, with f the log of the relative hazard"""

    name = "cox"
    task = "survival"

    def value(self, y: Array, f: Array) -> Array:
        """Each event's loss among these rows, and 0 if censored. `y` is as for `RiskSets`."""
        return RiskSets(y, np.ones(len(y))).losses(f)

    def least(self, y: Array) -> Array:
        return np.zeros(len(y))

    def is_smooth(self, y: Array) -> bool:
        return True

    def has_link(self, y: Array) -> bool:
        return True

    def formula(self, y: Array, f: Any) -> Any:
        return None

    def domain(self, y: Array) -> NoReturn:
        raise UnsupportedError("the cox loss is not a sum over rows, so it needs a CoxProblem")

    def dual(self, y: Array, alpha: Array) -> NoReturn:
        self.domain(y)

    def dual_derivatives(self, y: Array, alpha: Array) -> NoReturn:
        self.domain(y)


@dataclass(frozen=True, eq=False)
class CoxProblem(Problem):
    """A problem under Cox's loss, whose y is (n, 2): the times, and 1 for each event.

    A constant added to f changes nothing. So `free` needs no intercept, and one that it has keeps
    an arbitrary value, which the baseline hazard makes up for.
    """

    kind = "Cox's loss"
    floor = 0.0
    has_link = True
    has_derivatives = True
    scale = 1.0

    @cached_property
    def risk_sets(self) -> RiskSets:
        """The sorted rows."""
        return RiskSets(self.y, self.weights)

    @cached_property
    def first_b(self) -> Array:
        return np.zeros(len(self.free))

    @cached_property
    def rounding(self) -> float:
        return TARGET_ROUNDING * float(self.risk_sets.events.sum())

    def risk(self, f: Array) -> float:
        return self.risk_sets.risk(f + self.offset)

    def derivatives(self, f: Array) -> Derivatives:
        pull, curvature, contrasts = self.risk_sets.at_outputs(f + self.offset)
        if self._has_intercept:
            # Only the first contrast sees a constant, so curvature there holds just the intercept.
            curvature[contrasts.order[0]] = curvature.max()
        return Derivatives(pull / self.weights, curvature / self.weights, contrasts)

    def dual(self, alpha: Array) -> float:
        pull = self.weights * alpha
        return self.risk_sets.dual(pull) - float(np.sum(pull * self.offset))

    def feasible(self, alpha: Array) -> Array:
        """Take Newton steps in b from where the gradient is alpha, until b is stationary."""
        pull = self.weights * alpha
        for _ in range(BALANCING_ROUNDS):
            choices = self.risk_sets.at_pull(pull)
            imbalance = self._varying_free.dot(choices.pull)
            if np.abs(imbalance).max(initial=0) <= BALANCED * np.abs(choices.pull).sum():
                return np.asarray(choices.pull / self.weights)
            if not np.isfinite(imbalance).all():
                break
            pull = self._balanced(choices, imbalance)
        return np.zeros(len(alpha))  # which is always feasible

    def _balanced(self, choices: Choices, imbalance: Array) -> Array:
        """The pull after one Newton step in b, to first order."""
        pull, curvature, contrasts = choices
        free = contrasts.of(self._varying_free)
        bent = free * curvature
        step = np.linalg.lstsq(bent.dot(free.T), imbalance)[0]
        return np.asarray(pull - contrasts.to_rows(step.dot(bent)))

    def _dual_terms(self, alpha: Array) -> Array:
        return alpha

    @cached_property
    def _varying_free(self) -> Array:
        """The free rows that are not constant, each scaled to run from 0 to 1."""
        varying = self.free[np.ptp(self.free, axis=1) > 0]
        lifted = varying - varying.min(axis=1, keepdims=True)
        return np.asarray(lifted / lifted.max(axis=1, keepdims=True))

    @cached_property
    def _has_intercept(self) -> bool:
        ones = np.ones(len(self.weights))
        fitted = np.linalg.lstsq(self.free.T, ones)[0].dot(self.free)
        return bool(np.abs(fitted - ones).max() < IN_SPAN)
