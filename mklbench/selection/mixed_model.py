"""A linear, logistic or Cox model with fixed effects, and a variance for each other term.

The variances maximise the restricted likelihood, by MacKay's fixed point. For classes and events
that is the likelihood of the working response, as in penalised quasi-likelihood (Breslow and
Clayton 1993).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array
from mklbench.selection.families import Family

ROUNDS = 30  # the most steps of a fit
SETTLED = 0.03  # a fit ends once no fitted value moves by this many standard deviations of noise
# A variance this large is no constraint, and still keeps classes that are separated at finite odds.
LARGEST_VARIANCE = 100.0
LEAST_NOISE = 1e-4  # of a target of variance 1


class MixedFit(NamedTuple):
    """A fit. Near it, `response` is the effects plus noise whose variances are 1 / `weights`."""

    mean: Array  # (n,) the fitted values or probabilities
    weights: Array  # (n,)
    response: Array  # (n,)
    total: Array  # (n,) the sum of the effects: the fitted values, or the log-odds
    random: list[Array]  # the terms, each times the root of its variance


def fit_mixed(y: Array, fixed: Array, terms: Sequence[Array], family: Family | None) -> MixedFit:
    """Fit y on the fixed effects, which are orthonormal rows, and on the random terms.

    Each term is a factor, (rank, n), of a kernel of trace n.
    """
    effects = _Effects(fixed, terms)
    if family is None:
        noise = effects.fit_with_noise(y, np.ones(len(y)), LEAST_NOISE, np.inf)
        return MixedFit(
            effects.fitted, np.full(len(y), 1 / noise), y, effects.fitted, effects.random
        )
    for _ in range(ROUNDS):
        before = effects.fitted
        _, response, weights = family.working(y, before)
        change = effects.step(response, weights)
        effects.shorten(before, family.longest_step)
        if change < SETTLED:
            break
    total = effects.fitted
    mean, response, weights = family.working(y, total)
    # A flexible fit draws the chances towards the labels, and leaves less noise than they imply.
    noise = 1.0
    if terms and family.least_dispersion < 1:
        noise = effects.fit_with_noise(response, weights, family.least_dispersion, 1.0)
    return MixedFit(mean, weights / noise, response, total, effects.random)


class _Effects:
    """The fitted values and the terms' variances, which each step improves."""

    def __init__(self, fixed: Array, terms: Sequence[Array]) -> None:
        n = fixed.shape[1]
        parts = [np.sqrt(n) * fixed, *terms]
        self._design = np.vstack(parts)
        # For each row of the design, its part: 0 for the fixed effects, and then the terms.
        self._owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        self._variances = np.append(LARGEST_VARIANCE, np.ones(len(terms)))
        self.fitted, self._leverages = np.zeros(n), np.zeros(n)

    @property
    def _scaled(self) -> Array:
        """(R, n) The design, scaled so that every coefficient has a prior variance of 1."""
        return np.asarray(self._design * np.sqrt(self._variances[self._owner])[:, None])

    @property
    def random(self) -> list[Array]:
        """The terms, each times the root of its variance."""
        scaled = self._scaled
        return [scaled[self._owner == term] for term in range(1, len(self._variances))]

    def step(self, response: Array, weights: Array) -> float:
        """Refit the effects, and then their variances.

        Returns the greatest change of a fitted value, in standard deviations of its noise.
        """
        scaled = self._scaled
        roots = np.sqrt(weights)
        design = scaled * roots
        smoother = _ridge(design)
        coefficients = smoother @ (response * roots)
        shares = smoother * design  # (R, n) of the degrees of freedom, by coefficient and by row
        before = self.fitted
        self.fitted = coefficients @ scaled
        self._leverages = shares.sum(axis=0)

        # MacKay's update: a term's variance is its sum of squares over its degrees of freedom.
        squares = self._variances * np.bincount(self._owner, coefficients**2)
        freedom = np.bincount(self._owner, shares.sum(axis=1))
        estimates = squares / np.maximum(freedom, 1e-12)
        self._variances[1:] = np.clip(estimates[1:], 1e-8, LARGEST_VARIANCE)
        return float(np.max(np.abs(self.fitted - before) * roots))

    def shorten(self, before: Array, longest: float) -> None:
        """Go only so far from the fitted values `before` that none moves by over `longest`."""
        moved = np.abs(self.fitted - before).max()
        if moved > longest:
            self.fitted = before + (self.fitted - before) * longest / moved

    def fit_with_noise(self, response: Array, weights: Array, least: float, most: float) -> float:
        """Fit the effects and the noise in turns.

        A row's noise has the variance s / weight. Returns s, kept between `least` and `most`.
        """
        noise = 1.0
        for _ in range(ROUNDS):
            change = self.step(response, weights / noise)
            # A row of little weight seldom errs, so it says little of the noise.
            squares = np.sum((weights * (response - self.fitted)) ** 2)
            expected = max(float(weights @ (1 - self._leverages)), 1e-12)
            before = noise
            noise = float(np.clip(squares / expected, least, most))
            if max(change, abs(np.log(noise / before))) < SETTLED:
                break
        return noise


def _ridge(design: Array) -> Array:
    """(R, n) The map from a response to its coefficients under a ridge of 1."""
    rank, n = design.shape
    if rank <= n:
        return np.asarray(_inverse(design @ design.T) @ design)
    return np.asarray(design @ _inverse(design.T @ design))


def _inverse(gram: Array) -> Array:
    """The inverse of `gram` plus the identity."""
    lower = np.linalg.cholesky(gram + np.eye(len(gram)))
    root = lapack.dtrtri(lower, lower=1)[0]
    return np.asarray(root.T @ root)
