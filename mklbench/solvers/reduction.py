"""Rotates a problem of several complete targets into a smaller one with the same optimum.

The fit sees the targets only through Y'Y, so more targets than rows are never needed. And it sees
the rows only within the span of the factors, so more rows than coefficients are not needed either.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Solution
from mklbench.objective.shared import SharedProblem

# Rotating the rows pays if it leaves at most this share of them, and there are at most this many
# coefficients for each target.
FEW_ROWS, COEFFICIENTS_PER_TARGET = 0.5, 10


class Reduction(ABC):
    """A smaller problem, with the maps of solutions to it and back, which keep their gaps."""

    problem: SharedProblem

    @abstractmethod
    def inward(self, fit: Solution) -> Solution:
        """Express a solution of the original problem as one of the smaller."""

    @abstractmethod
    def outward(self, fit: Solution) -> Solution:
        """Express a solution of the smaller problem as one of the original."""


class FewerTargets(Reduction):
    """The targets, rotated into as many as there are rows."""

    def __init__(self, problem: SharedProblem) -> None:
        self.rotation, y = np.linalg.qr(problem.filled)
        self.problem = replace(problem, y=y, offset=0.0)

    def inward(self, fit: Solution) -> Solution:
        return _with(fit, *(self.rotation.T @ x for x in (fit.v, fit.b, fit.alpha)))

    def outward(self, fit: Solution) -> Solution:
        return _with(fit, *(self.rotation @ x for x in (fit.v, fit.b, fit.alpha)))


class FewerRows(Reduction):
    """The rows, rotated into one for each coefficient, and a last for what no fit can reach."""

    def __init__(self, problem: SharedProblem) -> None:
        size = len(problem.factors)
        count = size + len(problem.free) + 1
        self.roots = np.sqrt(count * problem.weights)  # so that the new rows have equal weights
        self.basis, upper = np.linalg.qr(
            (np.vstack([problem.factors, problem.free]) * self.roots).T
        )
        design = np.ascontiguousarray(np.pad(upper.T, ((0, 0), (0, 1))))

        y = problem.filled * self.roots
        within = y @ self.basis
        beyond = y - within @ self.basis.T
        lengths = np.linalg.norm(beyond, axis=1, keepdims=True)
        self.beyond = beyond / np.where(lengths > 0, lengths, 1)  # each target's last direction
        self.problem = replace(
            problem,
            factors=design[:size],
            free=design[size:],
            y=np.hstack([within, lengths]),
            weights=np.full(count, 1 / count),
            offset=0.0,
        )

    def inward(self, fit: Solution) -> Solution:
        alpha = fit.alpha * self.roots
        last = np.sum(alpha * self.beyond, axis=1, keepdims=True)
        return _with(fit, fit.v, fit.b, np.hstack([alpha @ self.basis, last]))

    def outward(self, fit: Solution) -> Solution:
        alpha = fit.alpha[:, :-1] @ self.basis.T + fit.alpha[:, -1:] * self.beyond
        return _with(fit, fit.v, fit.b, alpha / self.roots)


def _with(fit: Solution, v: Array, b: Array, alpha: Array) -> Solution:
    """The same fit in other variables, without what its path has kept in the old ones."""
    return Solution(v, b, alpha, fit.objective, fit.gap, fit.status, fit.trace)


_known: WeakKeyDictionary[SharedProblem, Reduction | None] = WeakKeyDictionary()


def reduction_of(problem: SharedProblem) -> Reduction | None:
    """The next rotation that pays, if any does. It is found once for each problem."""
    if problem not in _known:
        _known[problem] = _choose(problem)
    return _known[problem]


def _choose(problem: SharedProblem) -> Reduction | None:
    if not problem.observed.all():
        return None
    targets, n = problem.y.shape
    size = len(problem.factors) + len(problem.free)
    few_coefficients = 0 < size < min(FEW_ROWS * n, COEFFICIENTS_PER_TARGET * targets)
    if few_coefficients and problem.weights.all():
        return FewerRows(problem)
    return FewerTargets(problem) if targets > n else None
