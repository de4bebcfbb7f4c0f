"""The risk to second order, for Newton steps that cvxpy takes.

Clarabel solves a quadratic accurately at any scale, which it cannot do with the cones of exp(f).
"""

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.formula import Expression
from mklbench.objective.problem import Problem

HALVINGS = 30  # of a step, before the line search gives up
ROUNDING = 1e-9  # a step may raise the objective by this share
LEAST_CURVATURE = 1e-100  # so that it can be divided by


class Expansion:
    """The quadratic that matches the risk at `about`. The loss must have `derivatives`."""

    def __init__(self, problem: Problem, about: Array) -> None:
        derivatives = problem.loss.derivatives(problem.y, about)
        assert derivatives is not None
        self.problem, self.about = problem, about
        self.risk = problem.risk(about)
        self.alpha, second = derivatives
        self.second = np.maximum(second, LEAST_CURVATURE)

    def formula(self, f: Expression) -> Expression:
        """The quadratic at the n predictions `f`."""
        weights = self.problem.weights
        move = f - self.about
        bend = cp.sum_squares(cp.multiply(np.sqrt(weights * self.second / 2), move))
        return self.risk - (weights * self.alpha) @ move + bend

    def dual_error(self, alpha: Array) -> float:
        """How far the quadratic's dual at alpha, and so its lower bound, can be from the risk's.

        It is infinite if alpha lies outside the loss's domain.
        """
        problem = self.problem
        low, high = problem.domain
        if np.any((alpha < low) | (alpha > high)):
            return np.inf
        at_centre = problem.loss.value(problem.y, self.about) + alpha * self.about
        quadratic_dual = at_centre - (alpha - self.alpha) ** 2 / (2 * self.second)
        return float(problem.weights @ np.abs(quadratic_dual - problem.loss.dual(problem.y, alpha)))


def line_search(
    problem: Problem, f: Array, objective: float, aim: Array, aim_penalty: float
) -> tuple[Array, float]:
    """Find outputs between `f` and `aim` that do not raise the objective, or else stay at `f`.

    Returns those outputs, and an upper bound on the objective there. The bound holds because the
    penalty is convex, so on the way it lies below the line between its ends.
    """
    penalty = objective - problem.risk(f)
    for length in 0.5 ** np.arange(HALVINGS):
        moved = f + length * (aim - f)
        with np.errstate(over="ignore"):
            bound = problem.risk(moved) + penalty + length * (aim_penalty - penalty)
        if bound <= objective * (1 + ROUNDING):
            return moved, bound
    return f, objective
