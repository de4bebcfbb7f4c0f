"""The risk to second order, as the weighted least squares that a Newton step solves."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.objective.problem import Derivatives, Problem

HALVINGS = 30  # of a step, before the line search gives up
ROUNDING = 1e-9  # a step may raise the objective by this share
LEAST_CURVATURE = 1e-9  # of a row's loss, as a share of the greatest


@compiled
def _curvature(second: Array, weights: Array) -> Array:
    """Weight the second derivatives, and keep them clear of zero."""
    greatest = 0.0
    for x in second:
        greatest = max(greatest, x)
    least = LEAST_CURVATURE * greatest if greatest else LEAST_CURVATURE
    curvature = np.empty_like(weights)
    for i in range(len(weights)):
        curvature[i] = weights[i] * max(second[i], least)
    return curvature


class Expansion:
    """The sum of  curvature * contrasts.of(target - f)^2 / 2,  which is the risk near `about`.

    They differ by a constant. `derivatives` may stand in for those of the problem.
    """

    def __init__(
        self, problem: Problem, about: Array, derivatives: Derivatives | None = None
    ) -> None:
        alpha, second, self.contrasts = derivatives or problem.derivatives(about)
        self.about = about
        self.pull = problem.weights * alpha  # minus the gradient
        self.curvature = _curvature(second, problem.weights)
        self.target = about + self.misfit(self.pull)

    def misfit(self, pull: Array) -> Array:
        """The target less the outputs at which minus the gradient is `pull`."""
        contrasts = self.contrasts
        return contrasts.undone(contrasts.from_rows(pull) / self.curvature)


def line_search(
    problem: Problem, f: Array, objective: float, aim: Array, aim_penalty: float
) -> tuple[float, float]:
    """Find the share of the way from `f` to `aim` that does not raise the objective. It may be 0.

    Returns it, and an upper bound on the objective there. The bound holds because the penalty is
    convex, so on the way it lies below the line between its ends.
    """
    penalty = objective - problem.risk(f)
    for length in 0.5 ** np.arange(HALVINGS):
        with np.errstate(over="ignore"):
            risk = problem.risk(f + length * (aim - f))
        bound = risk + penalty + length * (aim_penalty - penalty)
        if bound <= objective * (1 + ROUNDING):
            return length, bound
    return 0.0, objective
