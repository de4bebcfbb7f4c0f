"""A convex penalty in numbers: what a solver needs beyond the formula."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError


class Regulariser(ABC):
    """Omega as a function of the coefficients v. It is convex, and least (0) at v = 0."""

    @abstractmethod
    def value(self, v: Array) -> float: ...

    @abstractmethod
    def prox(self, v: Array, step: float) -> Array:
        """The x that minimises step Omega(x) + |x - v|^2 / 2."""

    @abstractmethod
    def conjugate(self, u: Array) -> float:
        """The maximum of u.v - Omega(v). For a norm: 0 in the dual unit ball, else np.inf."""

    def project(self, v: Array) -> Array:
        """The nearest v that meets the constraints, if there are any."""
        return v if np.isfinite(self.value(v)) else self.prox(v, 1e-300)

    def scaled(self, lam: float | Array) -> "Regulariser":
        if np.ndim(lam):
            raise UnsupportedError("this penalty takes one lam, not one for each kernel")
        return _Scaled(self, float(lam))

    def feasible_multiples(self, u: Array) -> list[tuple[float, float]]:
        """Pairs (c, conjugate(c u)) with 0 <= c <= 1. Each gives a lower bound on the optimum."""
        if np.isfinite(value := self.conjugate(u)):
            return [(1.0, value)]
        inside, outside, value = 0.0, 1.0, 0.0
        for _ in range(45):
            middle = (inside + outside) / 2
            if np.isfinite(trial := self.conjugate(middle * u)):
                inside, value = middle, trial
            else:
                outside = middle
        return [(inside, value)]


@dataclass(frozen=True)
class _Scaled(Regulariser):
    omega: Regulariser
    lam: float

    def value(self, v: Array) -> float:
        return self.lam * self.omega.value(v)

    def prox(self, v: Array, step: float) -> Array:
        return self.omega.prox(v, self.lam * step)

    def conjugate(self, u: Array) -> float:
        return self.lam * self.omega.conjugate(u / self.lam)
