"""The loss as Newton's method sees it: itself if it is smooth, and else with its kink rounded.

A piecewise linear loss is the maximum of alpha (y - f) over an interval of alpha. A barrier at the
ends of that interval rounds the kink, by a width that narrows as the gap falls.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import PiecewiseQuadratic
from mklbench.objective.problem import Derivatives, Problem

FIRST_RHO = 0.9  # the first estimate of rho lies at most this far from 0
STAY = 0.05  # the share of its distance to a bound that a step leaves


def can_be_smoothed(problem: Problem) -> bool:
    """Whether the loss has derivatives, or is piecewise linear with finite slopes."""
    linear = isinstance(problem.loss, PiecewiseQuadratic) and not problem.loss.curvature
    return problem.has_derivatives or (linear and bool(np.isfinite(problem.domain).all()))


class Smoothed:
    """The loss that is the maximum over alpha of  alpha (y - f) + width log(1 - rho^2).

    Here alpha = centre + half rho, so that rho runs from -1 to 1 over the domain. The minimiser has
    a duality gap of about `width`. A width of 0 stands for a smooth loss, which is left as it is.
    """

    def __init__(self, problem: Problem, width: float, alpha: Array) -> None:
        """Begin with `alpha` as the estimate of the dual point."""
        self.problem = problem
        self.width = 0.0 if problem.has_derivatives else width
        if self.width:
            self.y = problem.y - problem.offset
            low, high = problem.domain
            self.centre, self.half = (high + low) / 2, (high - low) / 2
            self.rho = np.clip((alpha - self.centre) / self.half, -FIRST_RHO, FIRST_RHO)

    def follow(self, alpha: Array) -> None:
        """Move the estimate towards `alpha`, but in no row all the way to a bound."""
        if self.width:
            lowest = -1 + STAY * (self.rho + 1)
            highest = 1 + STAY * (self.rho - 1)
            self.rho = np.clip((alpha - self.centre) / self.half, lowest, highest)

    def _position(self, f: Array) -> tuple[Array, Array]:
        """The residuals z in widths, and sqrt(1 + z^2). The best rho is z / (1 + that root)."""
        z = self.half * (self.y - f) / self.width
        return z, np.sqrt(1 + z * z)

    def risk(self, f: Array) -> float:
        """The mean of the smoothed loss."""
        if not self.width:
            return self.problem.risk(f)
        _, root = self._position(f)
        values = self.centre * (self.y - f) + self.width * (root - np.log1p(root))
        return float(self.problem.weights @ values)

    def derivatives(self, f: Array) -> Derivatives:
        """Give minus the smoothed loss's slope, and its curvature, as `Problem.derivatives` does.

        The curvature is primal-dual (Chan, Golub and Mulet 1999): it uses the estimate of rho. The
        true one holds only within `width` of f, which would take three times the steps.
        """
        if not self.width:
            return self.problem.derivatives(f)
        z, root = self._position(f)
        second = self.half**2 / self.width * (1 - self.rho * z / root) / (1 + root)
        return Derivatives(self.centre + self.half * z / (1 + root), second)
