"""One output's posterior at given variances, with its marginal likelihood and that one's slopes.

Slopes are those of minus the log of the restricted marginal likelihood, in the logarithms of the
variances.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import log_ndtr, logsumexp

from mklbench import Array
from mklbench_penalties.evidence.effects import Effects, Projector

ROUNDING = 1e-13  # of the target, as a share of its size
# The logistic function is within 0.0004 of this mixture of normal distribution functions, whose
# integrals against a normal density are known. They were fitted to it by least squares.
PROBIT_SHARES = np.array([[0.3815], [0.5231], [0.0954]])
PROBIT_SLOPES = np.array([[0.8342], [0.5241], [0.3378]])
LEAST_PRECISION = 1e-6  # of a row's stand-in
UPDATE = 0.8  # the stand-ins move this part of the way in a step, since they all move at once


@dataclass(frozen=True, eq=False)
class Posterior(ABC):
    """The posterior of a function that is observed with normal noise of known precisions."""

    effects: Effects
    observed: Array  # (n,)
    precisions: Array  # (n,)
    variances: Array  # (M,)

    noise: ClassVar[float] = 1.0  # the variance of a row's noise, as a multiple of `unit`
    tolerance: ClassVar[float] = 1e-4  # a gain in the log likelihood that is not worth a step

    def moved(self, variances: Array) -> Self:
        """The posterior at other variances, with any approximation of the likelihood improved."""
        return replace(self, variances=variances)

    @property
    def unsettled(self) -> float:
        """How far that approximation still is from its best, as a change in the log likelihood."""
        return 0.0

    @property
    def unit(self) -> float:
        """The variances, and those of the noise, are multiples of this."""
        return 1.0

    @property
    def n_contrasts(self) -> int:
        """The number of rows, less one for each fixed effect."""
        return max(len(self.observed) - len(self.effects.free), 1)

    @cached_property
    def projector(self) -> Projector:
        """The matrix P."""
        return self.effects.projector(self.variances, self.precisions)

    @cached_property
    def _centred(self) -> Array:
        """The observations less a fit of the fixed effects. P ignores that, but for rounding."""
        free, roots = self.effects.free, np.sqrt(self.precisions)
        fit, *_ = np.linalg.lstsq((free * roots).T, self.observed * roots)
        return np.asarray(self.observed - fit @ free)

    @cached_property
    def alpha(self) -> Array:
        """(n,) The mean of f is sum_m theta_m K_m alpha, plus the fixed effects."""
        return self.projector(self._centred[:, None])[:, 0]

    @property
    @abstractmethod
    def cost(self) -> float:
        """Minus the log of a likelihood, by which to compare sets of factors on the same rows."""

    @cached_property
    def left_out(self) -> tuple[Array, Array]:
        """The mean and the variance of each row's f, given only the other rows."""
        total = 1 / np.maximum(self.projector.diagonal(), ROUNDING * self.precisions)
        return self.observed - self.alpha * total, np.maximum(total - 1 / self.precisions, 0)

    def without_own_group(self, groups: Array) -> Array:
        """(n,) The mean of each row's f, given only the rows of the other groups."""
        means = np.empty(len(groups))
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            errors, *_ = np.linalg.lstsq(self.projector.block(rows), self.alpha[rows])
            means[rows] = self.observed[rows] - errors
        return means

    @cached_property
    def coefficients(self) -> Array:
        """(R,) The mean of those of the factors."""
        return np.asarray(self.variances[self.effects.owner] * (self.effects.factors @ self.alpha))

    @cached_property
    def components(self) -> Array:
        """(n, M) Each effect's part of the mean of f."""
        return self.effects.components(self.coefficients)

    @property
    def fixed(self) -> Array:
        """(k,) The coefficients of the fixed effects."""
        f = self.observed - self.alpha / self.precisions
        return np.asarray(np.linalg.lstsq(self.effects.free.T, f - self.components.sum(axis=1))[0])

    @cached_property
    def degrees(self) -> Array:
        """(M,) Each effect's degrees of freedom."""
        return self.projector.degrees()

    @cached_property
    def fits(self) -> Array:
        """(M,) Each effect's squared norm over its variance. At the optimum it is `degrees`."""
        return np.asarray(self.alpha @ self.components / self.unit)

    @property
    def slopes(self) -> Array:
        """(M,) The gradient of the cost."""
        return np.asarray((self.degrees - self.fits) / 2)

    @cached_property
    def _projected(self) -> Array:
        return self.projector(self.components)

    def information(self, direction: Array) -> Array:
        """(M,) Multiply by the average information (Gilmour, Thompson and Cullis 1995)."""
        return np.asarray((self._projected @ direction) @ self.components / (2 * self.unit))

    @property
    def own_information(self) -> Array:
        """(M,) The diagonal of that, or a little more."""
        return np.asarray(np.sum(self._projected * self.components, axis=0) / (2 * self.unit))


class Normal(Posterior):
    """The posterior of a regression. The noise's variance is the unit, and takes its best value."""

    @classmethod
    def start(cls, effects: Effects, y: Array, weights: Array, variances: Array) -> Self:
        """The posterior of a target whose rows have these weights, with a mean of 1."""
        return cls(effects, y, weights, variances)

    @cached_property
    def unit(self) -> float:
        rounding = (ROUNDING * (np.abs(self.observed).max() or 1)) ** 2
        return max(float(self._centred @ self.alpha), 0) / self.n_contrasts + float(rounding)

    @property
    def cost(self) -> float:
        return float(self.projector.log_determinant + self.n_contrasts * np.log(self.unit)) / 2

    def information(self, direction: Array) -> Array:
        # The noise adapts to each setting, which takes away some of the information.
        through_noise = self.fits * (self.fits @ direction) / (2 * self.n_contrasts)
        return np.asarray(super().information(direction) - through_noise)


@dataclass(frozen=True, eq=False)
class Logistic(Posterior):
    """The posterior of the log-odds of classes -1 and +1, by expectation propagation (Minka 2001).

    Each label has a *stand-in*: a normal observation that gives the row's f the same mean and
    variance as the label does. Once they agree, the slopes are those of the labels' evidence.
    """

    labels: Array
    weights: Array

    noise = np.pi**2 / 3  # that of the logistic distribution
    tolerance = 1e-2  # the last steps only stretch the log-odds, which calibration undoes

    @classmethod
    def start(cls, effects: Effects, y: Array, weights: Array, variances: Array) -> Self:
        """The first approximation, which expands the likelihood about f = 0."""
        return cls(effects, 2 * y, weights / 4, variances, y, weights)

    @property
    def cost(self) -> float:
        """The log loss of each row's label, given the other rows."""
        mean, variance = self.left_out
        log_chances, _, _ = _log_chances(self.labels * mean, variance)
        return -float(self.weights @ log_chances)

    @cached_property
    def _matched(self) -> tuple[Array, Array]:
        """The stand-ins that match the labels, given the other rows' present ones."""
        mean, variance = self.left_out
        _, slope, curvature = _log_chances(self.labels * mean, variance)
        curvature = np.maximum(curvature, LEAST_PRECISION / (1 + LEAST_PRECISION * variance))
        precisions = curvature / np.maximum(1 - variance * curvature, ROUNDING)
        return mean + self.labels * slope / curvature, self.weights * precisions

    def moved(self, variances: Array) -> Self:
        observed, precisions = self._matched
        old, new = (1 - UPDATE) * self.precisions, UPDATE * precisions
        blend = (old * self.observed + new * observed) / (old + new)
        return replace(self, observed=blend, precisions=old + new, variances=variances)

    @property
    def unsettled(self) -> float:
        mean, variance = self.left_out
        observed, precisions = self._matched
        f = self.observed - self.alpha / self.precisions
        matched_f = mean + (observed - mean) * variance / (variance + 1 / precisions)
        return float(precisions @ (matched_f - f) ** 2 / 2)


def _log_chances(margin: Array, variance: Array) -> tuple[Array, Array, Array]:
    """log E logistic(N(margin, variance)), its slope in the margin, and minus its curvature."""
    slopes = PROBIT_SLOPES / np.sqrt(1 + PROBIT_SLOPES**2 * variance)
    z = slopes * margin
    log_chance = logsumexp(log_ndtr(z), axis=0, b=PROBIT_SHARES)
    densities = PROBIT_SHARES * slopes * np.exp(-(z**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
    slope = densities.sum(axis=0)
    return log_chance, slope, slope**2 + (densities * slopes * z).sum(axis=0)
