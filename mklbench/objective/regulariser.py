"""A convex penalty as a function of arrays, which is what a solver needs beyond the formula."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError

VANISHING_STEP = 1e-300  # at which the prox is the projection on the constraints
BISECTIONS = 45  # they find the edge of the conjugate's domain to about 1e-14


class Regulariser(ABC):
    """A penalty Omega as a function of the coefficients v, for `Penalty.regulariser` to return.

    It must be convex, and least (0) at v = 0. A subclass gives `value`, `prox` and `conjugate`, and
    is then fitted and certified by the `admm` solver.
    """

    @abstractmethod
    def value(self, v: Array) -> float:
        """Evaluate Omega.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The coefficients.

        Returns
        -------
        float
            It is infinite if v breaks a constraint.
        """

    @abstractmethod
    def prox(self, v: Array, step: float) -> Array:
        """Find the x that minimises `step Omega(x) + |x - v|^2 / 2`.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The point to stay near.
        step : float
            A positive multiple of Omega.

        Returns
        -------
        ndarray of shape (R,)
        """

    @abstractmethod
    def conjugate(self, u: Array) -> float:
        """Evaluate the convex conjugate, which is the maximum of `u.v - Omega(v)` over v.

        Parameters
        ----------
        u : ndarray of shape (R,)
            The correlations of the factors with a dual point.

        Returns
        -------
        float
            For a norm it is 0 in the dual unit ball, and `np.inf` outside.
        """

    def project(self, v: Array) -> Array:
        """Find the nearest coefficients that meet the constraints, if there are any.

        Parameters
        ----------
        v : ndarray of shape (R,)
            Any coefficients.

        Returns
        -------
        ndarray of shape (R,)
        """
        return v if np.isfinite(self.value(v)) else self.prox(v, VANISHING_STEP)

    def scaled(self, lam: float | Array) -> "Regulariser":
        """Multiply Omega by lam.

        Parameters
        ----------
        lam : float or ndarray of shape (M,)
            Only `Terms` can take one for each kernel.

        Returns
        -------
        Regulariser
        """
        if np.ndim(lam):
            raise UnsupportedError("this penalty takes one lam, not one for each kernel")
        return _Scaled(self, float(lam))

    def feasible_multiples(self, u: Array) -> list[tuple[float, float]]:
        """Shrink u until its conjugate is finite, so that it gives a lower bound on the optimum.

        Parameters
        ----------
        u : ndarray of shape (R,)
            The correlations of the factors with a dual point.

        Returns
        -------
        list of (float, float)
            Pairs `(c, conjugate(c u))` with 0 <= c <= 1. The best of their bounds is used.
        """
        conjugate = self.conjugate(u)
        if np.isfinite(conjugate):
            return [(1.0, conjugate)]
        inside, outside = 0.0, 1.0
        at_inside = 0.0
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            at_middle = self.conjugate(middle * u)
            if np.isfinite(at_middle):
                inside, at_inside = middle, at_middle
            else:
                outside = middle
        return [(inside, at_inside)]


@dataclass(frozen=True)
class _Scaled(Regulariser):
    """Any regulariser, multiplied by lam."""

    omega: Regulariser
    lam: float

    def value(self, v: Array) -> float:
        return self.lam * self.omega.value(v)

    def prox(self, v: Array, step: float) -> Array:
        return self.omega.prox(v, self.lam * step)

    def conjugate(self, u: Array) -> float:
        return self.lam * self.omega.conjugate(u / self.lam)
