"""The family of penalties that the native solver handles."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.kernels.spectra import Spectra
from mklbench.objective import ellipsoids
from mklbench.objective.regulariser import Regulariser

RADIUS_ROUNDING = 1e-12  # a norm may pass the radius by this share


class Coupling(ABC):
    """A function g(t) of the M RKHS norms, which may tie the kernels together within `Terms`.

    It must be convex, increasing, smooth for t > 0, and grow faster than any linear function.
    """

    @abstractmethod
    def value(self, t: Array) -> float:
        """Evaluate g.

        Parameters
        ----------
        t : ndarray of shape (M,)
            The RKHS norms.

        Returns
        -------
        float
        """

    @abstractmethod
    def gradient(self, t: Array) -> Array:
        """Differentiate g.

        Parameters
        ----------
        t : ndarray of shape (M,)
            The RKHS norms.

        Returns
        -------
        ndarray of shape (M,)
        """

    @abstractmethod
    def hessian(self, t: Array) -> tuple[Array, float, Array]:
        """Give the Hessian of g, as the matrix `diag(d) + c e e'`.

        Parameters
        ----------
        t : ndarray of shape (M,)
            The RKHS norms. The entries of the result where t = 0 are ignored.

        Returns
        -------
        d : ndarray of shape (M,)
        c : float
        e : ndarray of shape (M,)
        """

    @abstractmethod
    def conjugate(self, s: Array) -> float:
        """Find the maximum of `s.t - g(t)` over t >= 0.

        Parameters
        ----------
        s : ndarray of shape (M,)
            No entry is negative.

        Returns
        -------
        float
        """

    def prox(self, t: Array, step: float) -> Array:
        """Find the x >= 0 that minimises `step g(x) + |x - t|^2 / 2`. Only `admm` needs it.

        Parameters
        ----------
        t : ndarray of shape (M,)
            The norms to stay near.
        step : float
            A positive multiple of g.

        Returns
        -------
        ndarray of shape (M,)
        """
        raise UnsupportedError(f"the first-order solver needs {type(self).__name__}.prox")


@compiled
def ratios(above: Array, below: Array) -> Array:
    """Divide entry by entry, such that 0 / 0 is 0 and any other x / 0 is infinite."""
    out = np.zeros_like(above)
    for i in range(len(out)):
        if above[i]:
            out[i] = above[i] / below[i]
    return out


@compiled
def _separable(v: Array, starts: Array, weights: Array, slope: Array, ridge: Array) -> float:
    """The value of `Terms` without the coupling. `weights` is empty if there are none."""
    total = 0.0
    for m in range(len(slope)):
        block = slice(starts[m], starts[m + 1])
        v_m, scales = v[block], weights[block]
        plain = weighted = 0.0  # the two squared norms
        for j in range(len(v_m)):
            plain += v_m[j] ** 2
        for j in range(len(scales)):
            weighted += (scales[j] * v_m[j]) ** 2
        total += np.sqrt(weighted) + slope[m] * np.sqrt(plain) + ridge[m] * plain
    return total


class Terms(Regulariser):
    """A penalty of the family that the native solver fits.

    With the RKHS norms t_m = |v_m|, each at most `radius`, it is

        sum_m ( |weights_m v_m| + slope_m t_m + ridge_m t_m^2 ) + strength coupling(t)

    Parameters
    ----------
    spectra : Spectra
        How the coefficients divide among the kernels.
    weights : ndarray of shape (R,), optional
        A positive weight for each coefficient. `sqrt(spectra.mu)` gives the empirical norm.
    slope, ridge : float or ndarray of shape (M,), default=0
        The multiples of each RKHS norm, and of its square.
    radius : float, optional
        The greatest RKHS norm that any kernel may have.
    coupling : Coupling, optional
        A smooth function of all the RKHS norms. It cannot be combined with `ridge` or `radius`.
    strength : float, default=1
        The multiple of the coupling.
    """

    def __init__(
        self,
        spectra: Spectra,
        *,
        weights: Array | None = None,
        slope: float | Array = 0.0,
        ridge: float | Array = 0.0,
        radius: float | None = None,
        coupling: Coupling | None = None,
        strength: float = 1.0,
    ) -> None:
        self.spectra = spectra
        self.weights = None if weights is None else np.asarray(weights, dtype=float)
        self.slope = spectra.each(slope)
        self.ridge = spectra.each(ridge)
        self.radius = radius
        self.coupling = coupling
        self.strength = strength
        if self.weights is not None and (
            self.weights.shape != spectra.mu.shape or not (self.weights > 0).all()
        ):
            raise InputError("weights needs one positive number for each entry of spectra.mu")
        if not ((self.slope >= 0).all() and (self.ridge >= 0).all()):
            raise InputError("slope and ridge cannot be negative")
        if radius is not None and not radius > 0:
            raise InputError(f"radius must be positive, got {radius}")
        if coupling and (radius or self.ridge.any()):
            raise UnsupportedError("a coupling cannot be combined with a ridge or a radius")

    @property
    def two_norms(self) -> bool:
        """Whether it adds a weighted norm and the RKHS norm."""
        return self.weights is not None and bool(np.count_nonzero(self.slope))

    def scaled(self, lam: float | Array) -> "Terms":
        new = copy(self)
        lam_by_coefficient = lam
        if isinstance(lam, float) or not np.ndim(lam):  # the first test is much the faster
            new.strength = self.strength * float(lam)
        elif self.coupling:
            raise UnsupportedError("this penalty takes one lam, not one for each kernel")
        else:
            lam_by_coefficient = self.spectra.spread(lam)
        if self.weights is not None:
            new.weights = self.weights * lam_by_coefficient
        new.slope = self.slope * lam
        new.ridge = self.ridge * lam
        return new

    def among(self, kept: Array) -> "Terms":
        """Restrict a penalty that has no coupling to some of its kernels.

        Parameters
        ----------
        kept : ndarray of int
            The positions of the kernels to keep.

        Returns
        -------
        Terms
            Its `spectra` have only those.
        """
        own = self.spectra.positions(kept)
        return Terms(
            Spectra(self.spectra.mu[own], self.spectra.ranks[kept]),
            weights=None if self.weights is None else self.weights[own],
            slope=self.slope[kept],
            ridge=self.ridge[kept],
            radius=self.radius,
        )

    def value(self, v: Array) -> float:
        spectra = self.spectra
        v = spectra.coefficients(v)
        if self.radius and spectra.norms(v).max() > self.radius * (1 + RADIUS_ROUNDING):
            return np.inf
        weights = v[:0] if self.weights is None else self.weights
        total = _separable(v, spectra.starts, weights, self.slope, self.ridge)
        if self.coupling:
            total += self.strength * float(self.coupling.value(spectra.norms(v)))
        return total

    def prox(self, v: Array, step: float) -> Array:
        # The weighted norm can go first. The other terms only rescale blocks, which leaves its
        # subgradient alone.
        v = self._weighted_prox(v, step)
        t = np.maximum(self.spectra.norms(v) - step * self.slope, 0) / (1 + 2 * step * self.ridge)
        if self.coupling:
            t = self.coupling.prox(t, step * self.strength)
        return self.spectra.rescale(v, np.minimum(t, self.radius or np.inf))

    def project(self, v: Array) -> Array:
        if self.radius is None:
            return v
        return self.spectra.rescale(v, np.minimum(self.spectra.norms(v), self.radius))

    def conjugate(self, u: Array) -> float:
        # The two norms absorb what lies in their dual balls, and the curved terms meet the excess.
        excess = np.maximum(self.spectra.norms(self._weighted_prox(u, 1.0)) - self.slope, 0)
        if self.coupling:
            return self.strength * self.coupling.conjugate(excess / self.strength)
        # This t maximises (excess - ridge t) t. It is infinite if no ridge or radius holds it back.
        t = np.minimum(ratios(excess, 2 * self.ridge), self.radius or np.inf)
        return float(t.dot(excess - self.ridge * t)) if t.max() < np.inf else np.inf

    def feasible_multiples(self, u: Array) -> list[tuple[float, float]]:
        # Shrunk into the dual balls, u has the conjugate 0. Curved terms may also take it whole.
        pairs = [(1 / max(1.0, self.dual_norms(u, exact_from=1).max()), 0.0)]
        if self.coupling or self.radius or np.count_nonzero(self.ridge):
            pairs.append((1.0, self.conjugate(u)))
        return pairs

    def slopes(self, t: Array) -> Array:
        """The M derivatives, in the norms t, of the slope term and the coupling together."""
        if self.coupling is None:
            return self.slope
        return np.asarray(self.slope + self.strength * self.coupling.gradient(t))

    @cached_property
    def flat_at_zero(self) -> Array:
        """A mask of the kernels that are never left out, as the penalty has no kink at zero."""
        # Each slope is taken where that kernel is zero and some others are not. Two points do for
        # all kernels: one with the even kernels at zero, and one with the odd.
        even = np.arange(len(self.spectra)) % 2 == 0
        evens_at_zero, odds_at_zero = np.where(even, 0.0, 1.0), np.where(even, 1.0, 0.0)
        slopes = np.where(even, self.slopes(evens_at_zero), self.slopes(odds_at_zero))
        return np.asarray((slopes == 0) & (self.weights is None))

    def dual_norms(self, u: Array, slopes: Array | None = None, exact_from: float = 0) -> Array:
        """Measure the correlations u in each kernel's dual norm.

        A kernel can be zero at the optimum only if its dual norm is at most 1.

        Parameters
        ----------
        u : ndarray of shape (R,)
            The correlations of the factors with a dual point.
        slopes : ndarray of shape (M,), optional
            The multiples of the RKHS norms, in place of `slope`.
        exact_from : float, default=0
            Below this, an upper bound may stand in for a dual norm, which is quicker.

        Returns
        -------
        ndarray of shape (M,)
        """
        slopes = self.slope if slopes is None else slopes
        if self.weights is not None:
            return ellipsoids.gauges(
                u, self.weights, slopes, self.spectra.starts, float(exact_from)
            )
        return ratios(self.spectra.norms(u), slopes)

    def _weighted_prox(self, u: Array, step: float) -> Array:
        """The prox of the weighted norm alone."""
        if self.weights is None:
            return u
        return ellipsoids.residuals(u, step * self.weights, self.spectra.starts)
