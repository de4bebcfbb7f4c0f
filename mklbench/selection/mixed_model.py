"""A linear or logistic model with fixed effects, and a variance of its own for each other term.

The variances maximise the restricted likelihood, by MacKay's fixed point. For classes that is the
likelihood of the working response, as in penalised quasi-likelihood (Breslow and Clayton 1993).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from mklbench.core.arrays import Array

ROUNDS = 30
SETTLED = 0.03  # the greatest change of a fitted value, in standard deviations of its noise
# A variance this large is no constraint, and still keeps classes that are separated at finite odds.
LARGEST_VARIANCE = 100.0
LEAST_NOISE = 1e-4  # of a target of variance 1


class MixedFit(NamedTuple):
    """Near the fit, `response` is the effects plus noise whose variances are 1 / `weights`."""

    mean: Array  # (n,) the fitted values or probabilities
    weights: Array  # (n,)
    response: Array  # (n,)
    random: Array  # (R, n) the terms, each times the root of its variance


def fit_mixed(y: Array, fixed: Array, terms: Sequence[Array], logistic: bool) -> MixedFit:
    """`fixed` has orthonormal rows. Each term is a factor, (rank, n), of a kernel of trace n."""
    parts = [np.sqrt(len(y)) * fixed, *terms]
    design = np.vstack(parts)
    ranks = np.array([len(part) for part in parts])
    owner = np.repeat(np.arange(len(parts)), ranks)
    variances = np.append(LARGEST_VARIANCE, np.ones(len(terms)))
    effects, noise = np.zeros(len(y)), 0.5

    for _ in range(ROUNDS):
        if logistic:
            weights, response = _working_response(y, effects)
        else:
            weights, response = np.full(len(y), 1 / noise), y
        scaled = design * np.sqrt(variances[owner])[:, None]
        coefficients, freedom = _ridge(scaled * np.sqrt(weights), response * np.sqrt(weights))
        before, effects = effects, coefficients @ scaled

        squares = variances * np.bincount(owner, coefficients**2)
        estimates = squares / np.maximum(np.bincount(owner, freedom), 1e-12)
        variances[1:] = np.clip(estimates[1:], 1e-8, LARGEST_VARIANCE)
        if not logistic:
            left = max(len(y) - freedom.sum(), 1)
            noise = max(np.sum((y - effects) ** 2) / left, LEAST_NOISE)
        if np.max(np.abs(effects - before) * np.sqrt(weights)) < SETTLED:
            break

    random = scaled[len(fixed) :]
    if logistic:
        return MixedFit(expit(effects), *_working_response(y, effects), random)
    return MixedFit(effects, weights, y, random)


def _working_response(y: Array, log_odds: Array) -> tuple[Array, Array]:
    """The weights and the response of a step of Newton's method."""
    chances = expit(log_odds)
    weights = np.maximum(chances * (1 - chances), 1e-6)
    return weights, log_odds + (y - chances) / weights


def _ridge(design: Array, response: Array) -> tuple[Array, Array]:
    """The coefficients under a ridge of 1, and the degrees of freedom that each one takes."""
    rank, n = design.shape
    if rank <= n:
        root = _inverse_root(design @ design.T)
        return root.T @ (root @ (design @ response)), 1 - np.sum(root**2, axis=0)
    root = _inverse_root(design.T @ design)
    halfway = design @ root.T
    return halfway @ (root @ response), np.sum(halfway**2, axis=1)


def _inverse_root(gram: Array) -> Array:
    """R such that R'R is the inverse of `gram` plus the identity."""
    lower = np.linalg.cholesky(gram + np.eye(len(gram)))
    return np.asarray(lapack.dtrtri(lower, lower=1)[0])
