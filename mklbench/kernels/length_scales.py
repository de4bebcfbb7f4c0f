"""Learns a Matern kernel's length scales by the marginal likelihood of a Gaussian process.

The rows are cut into small parts that count as independent, so the cost stops growing with them.
A *rate* is one over a length scale. One length scale for all features is learnt first. One for each
is kept only if it predicts left-out rows better by more than so many parameters would by chance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize

from mklbench.core.arrays import Array
from mklbench.kernels.learning import Labelled

MOST_ROWS, PART_ROWS = 1200, 300
# The standard deviations of the normal priors: of the log rates about their mean, of that mean
# about the log of 1 / sqrt(features), of a warp about a half, and of the log variances about 0.
RATE_SPREAD, MEAN_RATE_SPREAD, WARP_SPREAD, VARIANCE_SPREAD = 1.0, 1.5, 0.3, 3.0
LOG_RATE_LIMITS, WARP_LIMITS, LOG_VARIANCE_LIMITS = (-9.0, 4.0), (0.0, 1.0), (-6.0, 13.0)
# The most evaluations, and the share of the cost that a step must save: for one scale, and many.
SHARED_SEARCH, OWN_SEARCH = {"maxfun": 10, "ftol": 1e-3}, {"maxfun": 30, "ftol": 1e-4}
PRICE = 2.0  # of a feature's own rate and warp, in the left-out rows' log likelihood, as in AIC
ROWS_PER_FEATURE = 2  # with fewer, no fit could pay that price
LITTLE = 0.1  # of the target's variance, within subjects
TINY = 1e-12  # beside a variance of 1


class Scales(NamedTuple):
    """Feature j enters the distance as rates[j] * (x + warps[j] * (its ranks - x))."""

    rates: Array
    warps: Array


def distances(x: Array, z: Array) -> Array:
    """(n, m) The Euclidean distances between two sets of rows."""
    squared = (-2 * x) @ z.T
    squared += (x * x).sum(axis=1)[:, None]
    squared += (z * z).sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(squared, 0, out=squared), out=squared))


def learn_scales(rows: Labelled, ranks: Array) -> Scales:
    """Learn from the rows, given (n, d) `ranks`: each feature's, with its mean and its spread."""
    n_features = rows.x.shape[1]
    parts = _parts(rows, ranks)
    # The parameters are the log rates, the warps, and the log variances of signal and subjects.
    counts = [n_features, n_features, 1, 1]
    limits = np.array([LOG_RATE_LIMITS, WARP_LIMITS, LOG_VARIANCE_LIMITS, LOG_VARIANCE_LIMITS])

    def cost(parameters: Array) -> tuple[float, Array]:
        terms = [_prior(parameters), *(_PartFit(part, parameters).cost() for part in parts)]
        return sum(value for value, _ in terms), np.sum([slopes for _, slopes in terms], axis=0)

    def shared_cost(shared: Array) -> tuple[float, Array]:
        value, slopes = cost(np.repeat(shared, counts))
        return value, np.add.reduceat(slopes, np.cumsum([0, *counts[:-1]]))

    start = np.array([_usual_log_rate(n_features), 0.5, 0.0, 0.0])
    chosen = np.repeat(_minimum(shared_cost, start, limits, SHARED_SEARCH), counts)
    if n_features > 1 and sum(len(part.x) for part in parts) >= ROWS_PER_FEATURE * n_features:
        own = _minimum(cost, chosen, np.repeat(limits, counts, axis=0), OWN_SEARCH)
        gain = _left_out_cost(parts, chosen) - _left_out_cost(parts, own)
        if gain > PRICE * n_features:
            chosen = own
    log_rates, warps, _ = _split(chosen)
    return Scales(np.exp(log_rates), warps)


def _minimum(
    cost: Callable[[Array], tuple[float, Array]],
    start: Array,
    limits: Array,
    options: dict[str, float],
) -> Array:
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)
    return np.asarray(found.x)


def _split(parameters: Array) -> tuple[Array, Array, Array]:
    """The log rates, the warps, and the two log variances."""
    log_rates, warps = np.split(parameters[:-2], 2)
    return log_rates, warps, parameters[-2:]


def _usual_log_rate(n_features: int) -> float:
    """The log rate at which two standardised rows lie about one length scale apart."""
    return -float(np.log(n_features)) / 2


def _prior(parameters: Array) -> tuple[float, Array]:
    """Minus the log of the prior's density, and its gradient."""
    log_rates, warps, log_variances = _split(parameters)
    mean = log_rates.mean()
    of_rates = (log_rates - mean) / RATE_SPREAD
    of_mean = (mean - _usual_log_rate(len(log_rates))) / MEAN_RATE_SPREAD
    of_warps = (warps - 0.5) / WARP_SPREAD
    of_variances = log_variances / VARIANCE_SPREAD
    deviations = np.concatenate([of_rates, [of_mean], of_warps, of_variances])
    rate_slopes = of_rates / RATE_SPREAD + of_mean / MEAN_RATE_SPREAD / len(log_rates)
    slopes = np.concatenate([rate_slopes, of_warps / WARP_SPREAD, of_variances / VARIANCE_SPREAD])
    return float(deviations @ deviations / 2), slopes


class _Part(NamedTuple):
    """Some of the rows."""

    x: Array
    to_ranks: Array  # the ranks less x
    y: Array  # (rows, outputs)
    weights: Array
    same_subject: Array | None  # (rows, rows), or None if no subject is repeated


def _parts(rows: Labelled, ranks: Array) -> list[_Part]:
    """Cut the rows, or a sample of them, into random parts that keep a subject's rows together."""
    rng = np.random.default_rng(0)
    _, firsts, subjects = np.unique(rows.subjects, return_index=True, return_inverse=True)
    # If the target belongs to the subjects, their effect would take all of it. One row each serves.
    within = np.mean((rows.y - rows.y[firsts[subjects]]) ** 2) / 2
    usable = firsts if within < LITTLE * rows.y.var() else np.arange(len(subjects))
    sample = rng.permutation(usable)[:MOST_ROWS]
    places = rng.permutation(subjects.max() + 1)[subjects[sample]]
    sample = sample[np.argsort(places, kind="stable")]
    y = rows.y / (rows.y.std() or 1)
    weights = rows.weights / rows.weights.mean()
    parts = []
    for part in np.array_split(sample, ceil(len(sample) / PART_ROWS)):
        same = subjects[part, None] == subjects[part]
        repeated = same.astype(float) if same.sum() > len(part) else None
        x = rows.x[part]
        parts.append(_Part(x, ranks[part] - x, y[part], weights[part], repeated))
    return parts


@dataclass(eq=False)
class _PartFit:
    """A Gaussian process on one part. Each output's noise takes its best variance."""

    part: _Part
    parameters: Array

    def __post_init__(self) -> None:
        part = self.part
        log_rates, warps, log_variances = _split(self.parameters)
        self.rates = np.exp(log_rates)
        self.signal, self.of_subjects = np.exp(log_variances)
        self.z = (part.x + warps * part.to_ranks) * self.rates
        apart = distances(self.z, self.z)
        self.decay = np.exp(-apart)
        self.kernel = (1 + apart) * self.decay
        covariance = self.signal * self.kernel
        if part.same_subject is not None:
            covariance += self.of_subjects * part.same_subject
        covariance[np.diag_indices_from(covariance)] += 1 / part.weights
        self.lower = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)

    @cached_property
    def inverse(self) -> Array:
        """That of the covariance."""
        triangle, _ = lapack.dpotri(self.lower, lower=True)
        inverse: Array = triangle + triangle.T
        inverse[np.diag_indices_from(inverse)] /= 2
        return inverse

    def cost(self) -> tuple[float, Array]:
        """Minus the log of the marginal likelihood, and its gradient in the parameters."""
        part = self.part
        n_rows, n_outputs = part.y.shape
        alpha = self.inverse @ part.y
        noises = (alpha * part.y).mean(axis=0) + TINY
        value = n_outputs * np.log(self.lower.diagonal()).sum() + n_rows * np.log(noises).sum() / 2

        # Twice the gradient in the covariance.
        by_cell = n_outputs * self.inverse - (alpha / noises) @ alpha.T
        by_variance = np.array([self.signal * np.vdot(by_cell, self.kernel) / 2, 0.0])
        if part.same_subject is not None:
            by_variance[1] = self.of_subjects * np.vdot(by_cell, part.same_subject) / 2
        # The kernel's slope in the squared distance is minus half of `decay`.
        by_cell *= self.decay
        by_z = self.signal * (by_cell @ self.z - by_cell.sum(axis=1)[:, None] * self.z)
        by_rate = (by_z * self.z).sum(axis=0)
        by_warp = (by_z * part.to_ranks).sum(axis=0) * self.rates
        return float(value), np.concatenate([by_rate, by_warp, by_variance])

    def left_out_errors(self) -> Array:
        """(rows,) Each row's weighted squared error, when the others predict it."""
        errors = self.inverse @ self.part.y / self.inverse.diagonal()[:, None]
        return np.asarray(self.part.weights * (errors**2).sum(axis=1))


def _left_out_cost(parts: list[_Part], parameters: Array) -> float:
    """Minus the log likelihood of the left-out errors, were they normal with one variance.

    The marginal likelihood itself would not do: on classes it gains from being sure of easy rows.
    """
    errors = np.concatenate([_PartFit(part, parameters).left_out_errors() for part in parts])
    return len(errors) * float(np.log(errors.mean() + TINY)) / 2
