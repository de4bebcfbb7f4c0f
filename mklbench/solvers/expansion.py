"""The risk to second order, for Newton steps that cvxpy takes."""

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.formula import Expression
from mklbench.objective.problem import Problem

HALVINGS = 30


class Expansion:
    """The quadratic that matches the risk at `about`. The loss must have `derivatives`."""

    def __init__(self, problem: Problem, about: Array) -> None:
        derivatives = problem.loss.derivatives(problem.y, about)
        assert derivatives is not None
        self.problem, self.about, self.risk = problem, about, problem.risk(about)
        self.alpha, self.second = derivatives[0], np.maximum(derivatives[1], 1e-100)

    def formula(self, f: Expression) -> Expression:
        """The quadratic at the n predictions `f`."""
        weights, move = self.problem.weights, f - self.about
        bend = cp.sum_squares(cp.multiply(np.sqrt(weights * self.second / 2), move))
        return self.risk - (weights * self.alpha) @ move + bend

    def dual_error(self, alpha: Array) -> float:
        """How far the quadratic's dual, and so its lower bound, can be from the risk's."""
        problem, (low, high) = self.problem, self.problem.domain
        if np.any((alpha < low) | (alpha > high)):
            return np.inf
        at_centre = problem.loss.value(problem.y, self.about) + alpha * self.about
        own = at_centre - (alpha - self.alpha) ** 2 / (2 * self.second)
        return float(problem.weights @ np.abs(own - problem.loss.dual(problem.y, alpha)))


def line_search(
    problem: Problem, f: Array, objective: float, aim: Array, aim_penalty: float
) -> tuple[Array, float]:
    """Predictions on the way from `f` to `aim` with a lower objective, and a bound on that.

    The penalty is convex, so on the way it lies below the line between its ends.
    """
    penalty = objective - problem.risk(f)
    for length in 0.5 ** np.arange(HALVINGS):
        moved = f + length * (aim - f)
        with np.errstate(over="ignore"):
            bound = problem.risk(moved) + penalty + length * (aim_penalty - penalty)
        if bound <= objective * (1 + 1e-9):
            return moved, bound
    return f, objective
