"""How well the rows determine the kernels' weights, from their expected information."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from mklbench import Array
from mklbench_penalties.evidence.posteriors import Posterior

TAIL = 0.025  # on each side of an interval
NORMAL_MARGIN = -ndtri(TAIL)
# Where the rows cannot tell effects apart, each is still known to be of the size of all together.
WIDEST = 3.0  # the standard deviation that stands for that, as a multiple of their total
UNSEEN = 1e-9  # information below this is the rounding left of a kernel that the covariates repeat


class Margins(NamedTuple):
    """How far below and above their estimates the 95% intervals of some quantities reach."""

    down: Array
    up: Array
    correlations: Array


def weight_margins(
    posteriors: Sequence[Posterior], pool_of: Array, multiples: Array, weights: Array
) -> Margins:
    """The margins of the `weights` of some pools, each the sum of its effects times `multiples`.

    A variance is estimated about as a scaled chi-squared is, which is far from normal for a kernel
    of low rank. So the error that it would have alone gets that shape, and only the rest is normal.
    """
    n_pools = len(weights)
    traces, scores, squares = np.zeros((3, n_pools))
    information = np.eye(n_pools) / (WIDEST * (weights.sum() + posteriors[0].noise)) ** 2
    for posterior in posteriors:
        own_traces, products, fits = _moments(posterior, pool_of, multiples)
        traces += own_traces
        squares += products.diagonal()
        scores += (fits - own_traces) / 2
        # The noise takes this part away. Classes lose as much, since they show no scale.
        information += (products - np.outer(own_traces, own_traces) / posterior.n_contrasts) / 2
    covariance = np.linalg.inv(information)
    errors = np.sqrt(covariance.diagonal())

    is_seen = traces * (weights.sum() + posteriors[0].noise) > UNSEEN
    traces, squares = np.where(is_seen, traces, 1), np.where(is_seen, squares, 1)
    degrees = traces**2 / squares  # Satterthwaite's
    alone = np.minimum(2 / squares, errors**2)
    stretches = degrees / chdtri(degrees, [[TAIL], [1 - TAIL]]) - 1
    down, up = np.sqrt(alone * degrees / 2 * stretches**2 + (errors**2 - alone) * NORMAL_MARGIN**2)
    # One step of Fisher's scoring shows how far the prior has moved each estimate.
    shift = np.maximum(covariance @ scores, -weights)
    down, up = np.where(is_seen, np.maximum([down - shift, up + shift], 0), 0)
    return Margins(down, up, covariance / np.outer(errors, errors))


def _moments(posterior: Posterior, pool_of: Array, multiples: Array) -> tuple[Array, Array, Array]:
    """For the pools' kernels K: tr(P K_a), tr(P K_a P K_b), and alpha' K_a alpha in the unit."""
    effects = posterior.effects
    blocks: list[Array] = []
    for pool in range(pool_of.max() + 1):
        rows = np.flatnonzero(pool_of[effects.owner] == pool)
        block = effects.factors[rows] * np.sqrt(multiples[effects.owner[rows]])[:, None]
        has_spare_rows = len(block) > block.shape[1]
        blocks.append(np.asarray(np.linalg.qr(block, mode="r")) if has_spare_rows else block)
    factors = np.vstack(blocks)
    owner = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    traces = np.zeros(len(blocks))
    products = np.zeros((len(blocks), len(blocks)))
    for pool, block in enumerate(blocks):
        crossed = factors @ posterior.projector(block.T)
        traces[pool] = np.trace(crossed[owner == pool])
        products[pool] = np.bincount(owner, np.sum(crossed**2, axis=1), len(blocks))
    fits = np.bincount(owner, (factors @ posterior.alpha) ** 2, len(blocks)) / posterior.unit
    return traces, products, fits
