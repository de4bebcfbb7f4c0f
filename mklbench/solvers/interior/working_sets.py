"""Which kernels and rows are worth solving for. A wrong guess costs time, never correctness."""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior.method import Subset

NEAR_ENTERING = 0.7  # the score from which a kernel is admitted
WORTH_SHRINKING = 0.7  # the share of the rows that may stay, for a new layout to pay
LEAST_ADMITTED = 10  # kernels that may join at once, whatever their ranks
SMALL_STEP = 8000  # a step on up to this many coefficients, over sqrt(n), has mostly fixed costs
SPARE_ROWS = 30  # kept beyond twice the rows that have a sizeable alpha
NEARLY_ALL = 0.75  # the share of the rows above which all are kept


class WorkingSet(NamedTuple):
    """The kernels and rows that the interior point solves for, and what it has tried without."""

    kernels: Array  # (M,) booleans
    rows: Array  # (n,) booleans
    dismissed: Array  # (M,) each kernel is dismissed only once, so that it cannot cycle
    may_lose_rows: bool = True  # until a row that was left out has mattered

    @classmethod
    def around(cls, problem: Problem, v: Array, f: Array, alpha: Array) -> "WorkingSet":
        """The kernels that are in use at a point, and the rows that matter there."""
        kernels = problem.spectra.norms(v) > 0
        return cls(kernels, near_rows(problem, f, alpha), np.zeros_like(kernels))

    @property
    def subset(self) -> Subset:
        return Subset(self.kernels, self.rows)

    def grown(
        self, problem: Problem, terms: Terms, scores: Array, f: Array, alpha: Array
    ) -> "WorkingSet":
        """Add the kernels of highest score, and the rows that matter now."""
        kernels = more_kernels(terms, self.kernels, scores, len(f))
        rows = self.rows if self.rows.all() else self.rows | near_rows(problem, f, alpha)
        return self._replace(kernels=kernels, rows=rows)

    def shrunk(self, problem: Problem, zero: Array, f: Array, alpha: Array) -> "WorkingSet | None":
        """Drop the `zero` kernels and the far rows, or return None if that saves too little."""
        leaving = zero & ~self.dismissed
        rows = self.rows & near_rows(problem, f, alpha) if self.may_lose_rows else self.rows
        if not leaving.any() and rows.sum() >= WORTH_SHRINKING * self.rows.sum():
            return None
        dismissed = self.dismissed | leaving
        return self._replace(kernels=self.kernels & ~leaving, rows=rows, dismissed=dismissed)


def more_kernels(terms: Terms, kernels: Array, scores: Array, n: int) -> Array:
    """Add to `kernels` the others of highest score, until a step costs about twice as much."""
    ranks = terms.spectra.ranks
    scores = np.where(kernels, 0, scores)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > NEAR_ENTERING)]
    budget = max(ranks @ kernels, min(2 * n, SMALL_STEP / np.sqrt(n)))  # of coefficients
    # A kernel that cannot be zero joins whatever it costs.
    grown: Array = kernels | np.isinf(scores) | (terms.flat_at_zero & (ranks > 0))
    affordable = ranks[order].cumsum().searchsorted(budget)
    grown[order[: max(affordable, LEAST_ADMITTED)]] = True
    return grown


def near_rows(problem: Problem, f: Array, alpha: Array) -> Array:
    """Mark all rows but those well inside a region of zero loss, such as beyond the margin."""
    low, high = problem.domain
    if not ((low == 0) | (high == 0)).all():  # the loss has no such region
        return np.ones(len(f), dtype=bool)
    # The loss is zero on one side of `edge`, and `clearance` is how far f lies on that side.
    edge = problem.loss.dual_derivatives(problem.y, np.zeros(len(f)))[0]
    clearance = np.copysign(1 / problem.scale, low + high) * (f + problem.offset - edge)
    sizes = np.abs(alpha)
    # A row's alpha is sizeable if, as a share of the greatest, it is at least its clearance.
    n_sizeable = np.count_nonzero(sizes >= clearance * sizes.max())
    count = 2 * n_sizeable + SPARE_ROWS  # of the rows to keep, which are those of least clearance
    if count > NEARLY_ALL * len(f):
        return np.ones(len(f), dtype=bool)
    return np.asarray(clearance <= np.partition(clearance, count)[count])
