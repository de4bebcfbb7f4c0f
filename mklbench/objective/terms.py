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


class Coupling(ABC):
    """A convex, increasing g(t) of the M RKHS norms: smooth for t > 0, and superlinear."""

    @abstractmethod
    def value(self, t: Array) -> float: ...

    @abstractmethod
    def gradient(self, t: Array) -> Array: ...

    @abstractmethod
    def hessian(self, t: Array) -> tuple[Array, float, Array]:
        """(d, c, e), for the matrix diag(d) + c e e'. Entries where t = 0 are ignored."""

    @abstractmethod
    def conjugate(self, s: Array) -> float:
        """The maximum of s.t - g(t) over t >= 0, for s >= 0."""

    def prox(self, t: Array, step: float) -> Array:
        """The x >= 0 that minimises step g(x) + |x - t|^2 / 2."""
        raise UnsupportedError(f"the first-order solver needs {type(self).__name__}.prox")


@compiled
def ratios(above: Array, below: Array) -> Array:
    """0 / 0 is 0, and x / 0 is infinite."""
    out = np.zeros_like(above)
    for i in range(len(out)):
        if above[i]:
            out[i] = above[i] / below[i]
    return out


@compiled
def _separable(v: Array, starts: Array, weights: Array, slope: Array, ridge: Array) -> float:
    total = 0.0
    for m in range(len(slope)):
        block, plain, weighted = slice(starts[m], starts[m + 1]), 0.0, 0.0
        own, scales = v[block], weights[block]
        for j in range(len(own)):
            plain += own[j] ** 2
        for j in range(len(scales)):
            weighted += (scales[j] * own[j]) ** 2
        total += np.sqrt(weighted) + slope[m] * np.sqrt(plain) + ridge[m] * plain
    return total


class Terms(Regulariser):
    """sum_m ( |weights_m v_m| + slope_m t_m + ridge_m t_m^2 ) + strength coupling(t)

    where t_m = |v_m| is at most `radius`. `weights` has one positive entry for each coefficient;
    `slope` and `ridge` are one number, or one for each kernel.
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
        self.slope, self.ridge = spectra.each(slope), spectra.each(ridge)
        self.radius, self.coupling, self.strength = radius, coupling, strength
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
        return self.weights is not None and bool(np.count_nonzero(self.slope))

    def scaled(self, lam: float | Array) -> "Terms":
        new, spread = copy(self), lam
        if isinstance(lam, float) or not np.ndim(lam):
            new.strength = self.strength * float(lam)
        elif self.coupling:
            raise UnsupportedError("this penalty takes one lam, not one for each kernel")
        else:
            spread = self.spectra.spread(lam)
        if self.weights is not None:
            new.weights = self.weights * spread
        new.slope, new.ridge = self.slope * lam, self.ridge * lam
        return new

    def value(self, v: Array) -> float:
        spectra, v = self.spectra, self.spectra.coefficients(v)
        if self.radius and spectra.norms(v).max() > self.radius * (1 + 1e-12):
            return np.inf
        weights = v[:0] if self.weights is None else self.weights
        total = _separable(v, spectra.starts, weights, self.slope, self.ridge)
        if self.coupling:
            total += self.strength * float(self.coupling.value(spectra.norms(v)))
        return total

    def prox(self, v: Array, step: float) -> Array:
        # The remaining terms only rescale blocks, which leaves the subgradient of |D v| alone.
        v = self._outside(v, step)
        t = np.maximum(self.spectra.norms(v) - step * self.slope, 0) / (1 + 2 * step * self.ridge)
        if self.coupling:
            t = self.coupling.prox(t, step * self.strength)
        return self.spectra.rescale(v, np.minimum(t, self.radius or np.inf))

    def project(self, v: Array) -> Array:
        if self.radius is None:
            return v
        return self.spectra.rescale(v, np.minimum(self.spectra.norms(v), self.radius))

    def conjugate(self, u: Array) -> float:
        excess = np.maximum(self.spectra.norms(self._outside(u, 1.0)) - self.slope, 0)
        if self.coupling:
            return self.strength * self.coupling.conjugate(excess / self.strength)
        t = np.minimum(ratios(excess, 2 * self.ridge), self.radius or np.inf)
        return float(t.dot(excess - self.ridge * t)) if t.max() < np.inf else np.inf

    def feasible_multiples(self, u: Array) -> list[tuple[float, float]]:
        pairs = [(1 / max(1.0, self.dual_norms(u).max()), 0.0)]
        if self.coupling or self.radius or np.count_nonzero(self.ridge):
            pairs.append((1.0, self.conjugate(u)))
        return pairs

    def slopes(self, t: Array) -> Array:
        """(M,) The derivative, in the norms t, of the slope term and the coupling."""
        if self.coupling is None:
            return self.slope
        return np.asarray(self.slope + self.strength * self.coupling.gradient(t))

    @cached_property
    def flat_at_zero(self) -> Array:
        """(M,) The kernels that are never left out, as the penalty has no kink there."""
        even = np.arange(len(self.spectra)) % 2 == 0
        slopes = np.where(even, self.slopes(1.0 * ~even), self.slopes(1.0 * even))
        return np.asarray((slopes == 0) & (self.weights is None))

    def dual_norms(self, u: Array, slopes: Array | None = None) -> Array:
        """(M,) A kernel can be zero at the optimum only if its dual norm is at most 1."""
        slopes = self.slope if slopes is None else slopes
        if self.weights is not None:
            return ellipsoids.gauges(u, self.weights, slopes, self.spectra.starts)
        return ratios(self.spectra.norms(u), slopes)

    def _outside(self, u: Array, step: float) -> Array:
        if self.weights is None:
            return u
        return ellipsoids.residuals(u, step * self.weights, self.spectra.starts)
