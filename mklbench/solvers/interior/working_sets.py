"""Which kernels and rows are worth solving for. A wrong guess costs time, never correctness."""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior.method import Subset

NEAR_ENTERING = 0.7  # the score from which a kernel is admitted
WORTH_SHRINKING = 0.7  # the share of the rows that may stay, for a new layout to pay


class WorkingSet(NamedTuple):
    kernels: Array  # (M,) booleans
    rows: Array  # (n,) booleans
    dismissed: Array  # (M,) each kernel is dismissed only once, so that it cannot cycle
    may_lose_rows: bool = True  # until a row that was left out has mattered

    @classmethod
    def around(cls, problem: Problem, v: Array, f: Array, alpha: Array) -> "WorkingSet":
        kernels = problem.spectra.norms(v) > 0
        return cls(kernels, near_rows(problem, f, alpha), np.zeros_like(kernels))

    @property
    def subset(self) -> Subset:
        return Subset(self.kernels, self.rows)

    def grown(
        self, problem: Problem, terms: Terms, scores: Array, f: Array, alpha: Array
    ) -> "WorkingSet":
        kernels = more_kernels(terms, self.kernels, scores, len(f))
        rows = self.rows if self.rows.all() else self.rows | near_rows(problem, f, alpha)
        return self._replace(kernels=kernels, rows=rows)

    def shrunk(self, problem: Problem, zero: Array, f: Array, alpha: Array) -> "WorkingSet | None":
        """Without the `zero` kernels and the far rows, if that saves enough."""
        leaving = zero & ~self.dismissed
        rows = self.rows & near_rows(problem, f, alpha) if self.may_lose_rows else self.rows
        if not leaving.any() and rows.sum() >= WORTH_SHRINKING * self.rows.sum():
            return None
        dismissed = self.dismissed | leaving
        return self._replace(kernels=self.kernels & ~leaving, rows=rows, dismissed=dismissed)


def more_kernels(terms: Terms, kernels: Array, scores: Array, n: int) -> Array:
    """Admit those of highest score, until a step costs about twice as much."""
    ranks, scores = terms.spectra.ranks, np.where(kernels, 0, scores)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > NEAR_ENTERING)]
    # Below some size the fixed costs of a step outweigh its linear algebra.
    budget = max(ranks @ kernels, min(2 * n, 8000 / np.sqrt(n)))
    grown: Array = kernels | np.isinf(scores) | (terms.flat_at_zero & (ranks > 0))
    grown[order[: max(ranks[order].cumsum().searchsorted(budget), 10)]] = True
    return grown


def near_rows(problem: Problem, f: Array, alpha: Array) -> Array:
    """All but the rows that lie well inside a region of zero loss, such as beyond the margin."""
    low, high = problem.domain
    if not ((low == 0) | (high == 0)).all():
        return np.ones(len(f), dtype=bool)
    edge = problem.loss.dual_derivatives(problem.y, np.zeros(len(f)))[0]
    clearance, sizes = np.copysign(1 / problem.scale, low + high) * (f - edge), np.abs(alpha)
    support = np.count_nonzero(sizes >= clearance * sizes.max())
    if (count := 2 * support + 30) > 0.75 * len(f):
        return np.ones(len(f), dtype=bool)
    return np.asarray(clearance <= np.partition(clearance, count)[count])
