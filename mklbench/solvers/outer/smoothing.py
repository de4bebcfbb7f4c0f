"""The loss as Newton's method sees it: itself if it is smooth, and else within a barrier."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import PiecewiseQuadratic
from mklbench.objective.problem import Problem


def has_derivatives(problem: Problem) -> bool:
    return problem.loss.derivatives(problem.y[:1], problem.y[:1]) is not None


def can_be_smoothed(problem: Problem) -> bool:
    linear = isinstance(problem.loss, PiecewiseQuadratic) and not problem.loss.curvature
    return has_derivatives(problem) or (linear and bool(np.isfinite(problem.domain).all()))


class Smoothed:
    """max over alpha of alpha (y - f) + width log(1 - rho^2), with the domain at |rho| <= 1.

    Its minimiser has a duality gap of about `width`. A width of 0 stands for a smooth loss.
    """

    def __init__(self, problem: Problem, width: float) -> None:
        self.problem, self.width = problem, 0.0 if has_derivatives(problem) else width

    def _position(self, f: Array) -> tuple[Array, Array, Array, Array]:
        """alpha, rho, 1 - rho^2 and the domain's half width"""
        low, high = self.problem.domain
        half = (high - low) / 2
        z = half * (self.problem.y - f) / self.width
        room = 2 / (1 + np.hypot(1, z))
        return low + half * (1 + z * room / 2), z * room / 2, room, half

    def risk(self, f: Array) -> float:
        if not self.width:
            return self.problem.risk(f)
        alpha, _, room, _ = self._position(f)
        values = alpha * (self.problem.y - f) + self.width * np.log(room)
        return float(self.problem.weights @ values)

    def derivatives(self, f: Array) -> tuple[Array, Array]:
        """As `Loss.derivatives`."""
        if smooth := self.problem.loss.derivatives(self.problem.y, f):
            return smooth
        alpha, rho, room, half = self._position(f)
        return alpha, (half * room) ** 2 / (2 * self.width * (1 + rho**2))
