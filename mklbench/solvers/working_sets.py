"""Which kernels and rows are worth solving for. A wrong guess costs time, never correctness."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms


def more_kernels(terms: Terms, kernels: Array, scores: Array, n: int) -> Array:
    """Admit those of highest score, until a step costs about twice as much."""
    ranks, scores = terms.spectra.ranks, np.where(kernels, 0, scores)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0.7)]
    # Below some size the fixed costs of a step outweigh its linear algebra.
    budget = max(ranks @ kernels, min(2 * n, 8000 / np.sqrt(n)))
    grown: Array = kernels | np.isinf(scores) | (terms.flat_at_zero & (ranks > 0))
    grown[order[: max(np.searchsorted(np.cumsum(ranks[order]), budget), 10)]] = True
    return grown


def near_rows(problem: Problem, f: Array, alpha: Array) -> Array:
    """All but the rows that lie well inside a region of zero loss, such as beyond the margin."""
    low, high = problem.domain
    if not ((low == 0) | (high == 0)).all():
        return np.ones(len(f), dtype=bool)
    edge = problem.loss.dual_derivatives(problem.y, np.zeros(len(f)))[0]
    clearance = np.where(low == 0, f - edge, edge - f) / problem.scale
    support = np.count_nonzero(np.abs(alpha) >= clearance * np.abs(alpha).max())
    if (count := 2 * support + 30) > 0.75 * len(f):
        return np.ones(len(f), dtype=bool)
    return np.asarray(clearance <= np.partition(clearance, count)[count])
