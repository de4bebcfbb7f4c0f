"""The loss as Newton's method sees it: itself if it is smooth, and else within a barrier."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import PiecewiseQuadratic
from mklbench.objective.problem import Problem

FIRST_RHO = 0.9
STAY = 0.05  # the share of its distance to a bound that a step leaves


def can_be_smoothed(problem: Problem) -> bool:
    linear = isinstance(problem.loss, PiecewiseQuadratic) and not problem.loss.curvature
    return problem.has_derivatives or (linear and bool(np.isfinite(problem.domain).all()))


class Smoothed:
    """max over alpha of alpha (y - f) + width log(1 - rho^2), with the domain at |rho| <= 1.

    Its minimiser has a duality gap of about `width`. A width of 0 stands for a smooth loss.
    """

    def __init__(self, problem: Problem, width: float, alpha: Array) -> None:
        """`alpha` is an estimate of the dual point."""
        self.problem, self.width = problem, 0.0 if problem.has_derivatives else width
        if self.width:
            low, high = problem.domain
            self.centre, self.half = (high + low) / 2, (high - low) / 2
            self.rho = np.clip((alpha - self.centre) / self.half, -FIRST_RHO, FIRST_RHO)

    def follow(self, alpha: Array) -> None:
        """Move the estimate towards `alpha`, but in no row all the way to a bound."""
        if self.width:
            limits = (side + STAY * (self.rho - side) for side in (-1, 1))
            self.rho = np.clip((alpha - self.centre) / self.half, *limits)

    def _position(self, f: Array) -> tuple[Array, Array]:
        z = self.half * (self.problem.y - f) / self.width
        return z, np.sqrt(1 + z * z)

    def risk(self, f: Array) -> float:
        if not self.width:
            return self.problem.risk(f)
        _, root = self._position(f)
        values = self.centre * (self.problem.y - f) + self.width * (root - np.log1p(root))
        return float(self.problem.weights @ values)

    def derivatives(self, f: Array) -> tuple[Array, Array]:
        """As `Loss.derivatives`, but the second is primal-dual (Chan, Golub and Mulet 1999).

        The true one holds only within `width` of f, which would take three times the steps.
        """
        if smooth := self.problem.loss.derivatives(self.problem.y, f):
            return smooth
        z, root = self._position(f)
        second = self.half**2 / self.width * (1 - self.rho * z / root) / (1 + root)
        return self.centre + self.half * z / (1 + root), second
