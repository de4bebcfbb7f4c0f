"""The shares of the variance, with intervals from the expected information of the variances.

An interval is made for the *odds* of some kernels: their variance over all the rest. A variance is
estimated about as a scaled chi-squared is, which is far from normal for a kernel of low rank. So
the error that it would have alone gets that shape, and only the rest of its error is normal.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, ndtri

from mklbench import Array, Kernel, Share, VarianceShares
from mklbench_penalties.evidence.posteriors import Posterior
from mklbench_penalties.evidence.priors import families_of

TAIL = 0.025  # on each side of an interval
MOST_KERNELS = 300  # of more, those of one family in one view are taken together
# Where the rows cannot tell effects apart, each is still known to be no more than all the variance.
WIDEST = 1.0  # the standard deviation that stands for that, as a share of it


def variance_shares(
    kernels: Sequence[Kernel], scales: Array, posteriors: Sequence[Posterior]
) -> VarianceShares:
    """Divide the variance among the kernels. Any further effect, as of subjects, counts as noise.

    (M,) `scales` are the multiples of the effects' kernels that have variance 1 on the rows.
    """
    n_kernels = len(kernels)
    variances = posteriors[0].variances / np.where(scales > 0, scales, 1)
    shares = variances / (variances.sum() + posteriors[0].noise)
    pool_of = _pools(kernels, len(scales))
    estimates = _Estimates(pool_of, variances, scales, posteriors)

    def share_of(members: Sequence[int]) -> Share:
        value = float(shares[list(members)].sum())
        chosen = np.isin(np.arange(pool_of.max() + 1), pool_of[list(members)])
        low, high = estimates.interval(chosen)
        return Share(value, min(low, value), max(high, value))

    # A kernel that is pooled with others may hold anything from none to all of the pool's share.
    pool_shares = {pool: share_of([m]) for m, pool in _first_members(pool_of[:n_kernels])}
    is_alone = np.bincount(pool_of) == 1
    by_kernel = {}
    views: dict[str, list[int]] = {}
    for m, (kernel, pool) in enumerate(zip(kernels, pool_of)):
        _, low, high = pool_shares[pool]
        value = float(shares[m])
        by_kernel[kernel.name] = Share(value, low if is_alone[pool] else 0.0, max(high, value))
        if kernel.view:
            views.setdefault(kernel.view, []).append(m)
    signal = share_of(range(n_kernels))
    noise = Share(1 - signal.value, 1 - signal.high, 1 - signal.low)
    return VarianceShares(by_kernel, {view: share_of(own) for view, own in views.items()}, noise)


def _first_members(pool_of: Array) -> list[tuple[int, int]]:
    """The first kernel of each pool, with that pool."""
    pools, firsts = np.unique(pool_of, return_index=True)
    return list(zip(firsts.tolist(), pools.tolist()))


def _pools(kernels: Sequence[Kernel], n_effects: int) -> Array:
    """(effects,) Number the sets of effects whose variances are judged together."""
    if len(kernels) <= MOST_KERNELS:
        return np.arange(n_effects)
    numbers: dict[tuple[str, int], int] = {}
    keys = zip((kernel.view for kernel in kernels), families_of(kernels))
    of_kernels = [numbers.setdefault(key, len(numbers)) for key in keys]
    return np.array([*of_kernels, *range(len(numbers), len(numbers) + n_effects - len(kernels))])


class _Estimates:
    """The pools' variances, and how well the rows determine them."""

    def __init__(
        self, pool_of: Array, variances: Array, scales: Array, posteriors: Sequence[Posterior]
    ) -> None:
        self.variances = np.bincount(pool_of, variances)
        self.total = self.variances.sum() + posteriors[0].noise
        # Each pool is one kernel of variance 1: its members' fitted blend, or else their mean.
        blend = np.where(self.variances[pool_of] > 0, variances, 1.0)
        multiples = scales * blend / np.bincount(pool_of, blend)[pool_of]
        n_pools = len(self.variances)
        self.traces, scores = np.zeros((2, n_pools))
        self.products, information = np.zeros((2, n_pools, n_pools))
        for posterior in posteriors:
            traces, products, fits = _moments(posterior, pool_of, multiples)
            self.traces += traces
            self.products += products
            scores += (fits - traces) / 2
            # The noise takes this part away. Classes lose as much, since they show no scale.
            information += (products - np.outer(traces, traces) / posterior.n_contrasts) / 2
        self.covariance = np.linalg.inv(information + np.eye(n_pools) / (WIDEST * self.total) ** 2)
        # One step of Fisher's scoring undoes the prior and the bound at zero, which both bias.
        self.corrections = self.covariance @ scores

    def interval(self, chosen: Array) -> tuple[float, float]:
        """The interval of the share of the pools that are marked in `chosen`."""
        own = self.variances[chosen].sum()
        rest = self.total - own
        blend = np.where(chosen, self.variances / own if own else 1 / chosen.sum(), 0)
        trace, product = blend @ self.traces, blend @ self.products @ blend
        if product * self.total**2 < 1e-9:  # the kernels are constant, or repeat the covariates
            return 0.0, 0.0
        gradient = np.where(chosen, 1 / rest, -own / rest**2)
        odds = max(own / rest + gradient @ self.corrections, 0)
        error = gradient @ self.covariance @ gradient
        alone = min(2 / product / rest**2, error)
        degrees = trace**2 / product  # Satterthwaite's
        stretches = degrees / chdtri(degrees, [TAIL, 1 - TAIL]) - 1
        margins = np.sqrt(alone * degrees / 2 * stretches**2 + (error - alone) * ndtri(TAIL) ** 2)
        low, high = max(odds - margins[0], 0), odds + margins[1]
        return float(low / (1 + low)), float(high / (1 + high))


def _moments(posterior: Posterior, pool_of: Array, multiples: Array) -> tuple[Array, Array, Array]:
    """For the pools' kernels K: tr(P K_a), tr(P K_a P K_b), and alpha' K_a alpha in the unit."""
    effects = posterior.effects
    blocks = []
    for pool in range(pool_of.max() + 1):
        rows = np.flatnonzero(pool_of[effects.owner] == pool)
        block = effects.factors[rows] * np.sqrt(multiples[effects.owner[rows]])[:, None]
        has_spare_rows = len(block) > block.shape[1]
        blocks.append(np.linalg.qr(block, mode="r") if has_spare_rows else block)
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
