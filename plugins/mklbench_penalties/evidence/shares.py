"""The shares of the variance, with their intervals.

The variance of a Gram matrix is its weight, as REML reports it. So is a linear kernel's, if all are
linear. That of any other kernel, a *curve*, is its component's expected mean square on the rows.
Its weight would mislead: a smooth kernel needs a huge one for a wiggle that explains little.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri

from mklbench import Array, Kernel, Linear, Share, VarianceShares
from mklbench_penalties.evidence.posteriors import Posterior
from mklbench_penalties.evidence.precision import TAIL, Margins, weight_margins

MOST_KERNELS = 300  # of more, the like kernels of each view are judged together, as one *pool*
TINY = 1e-300


def variance_shares(
    kernels: Sequence[Kernel], scales: Array, posteriors: Sequence[Posterior]
) -> VarianceShares:
    """Divide the variance among the kernels. Any further effect, as of subjects, counts as noise.

    (effects,) `scales` are the multiples of the effects' kernels that have variance 1 on the rows.
    """
    division = _Division(kernels, scales, posteriors)
    by_kernel = {kernel.name: division.share([m]) for m, kernel in enumerate(kernels)}
    views: dict[str, list[int]] = {}
    for m, kernel in enumerate(kernels):
        if kernel.view:
            views.setdefault(kernel.view, []).append(m)
    by_view = {view: division.share(members) for view, members in views.items()}
    signal = division.share(list(range(len(kernels))))
    noise = Share(1 - signal.value, 1 - signal.high, 1 - signal.low)
    return VarianceShares(by_kernel, by_view, noise)


def _are_curves(kernels: Sequence[Kernel], ranks: Array) -> Array:
    """(effects,) Mark the curves. At rank 1 both variances are one, and a curve's is surer."""
    is_curve = np.zeros(len(ranks), dtype=bool)
    computed = [m for m, kernel in enumerate(kernels) if kernel.function]
    are_linear = all(isinstance(kernels[m].function, Linear) for m in computed)
    is_curve[computed] = ranks[computed] == 1 if are_linear else True
    return is_curve


def _pools(kernels: Sequence[Kernel], is_curve: Array) -> Array:
    """(effects,) Number the sets of effects whose weights are judged together."""
    keys: list[object] = list(range(len(is_curve)))
    if len(kernels) > MOST_KERNELS:
        for m, kernel in enumerate(kernels):
            keys[m] = kernel.view, len(kernel.columns) == 1, bool(is_curve[m])
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _skewed_margins(means: Array, variances: Array) -> Array:
    """(2, pools) The margins down and up of scaled chi-squareds with these means and variances."""
    has_doubt = variances > 0
    degrees = np.divide(2 * means**2, variances, np.ones(len(means)), where=has_doubt)
    ends = means * chdtri(degrees, [[1 - TAIL], [TAIL]]) / degrees
    return np.where(has_doubt, np.abs(ends - means), 0)


def _mean_square_together(posterior: Posterior, is_curve: Array) -> float:
    """The expected mean square of the sum of the curves, in the posterior's unit."""
    leverages = 1 - posterior.projector.diagonal() / posterior.precisions
    # The posterior variance of all of f is divided by the degrees of freedom.
    degrees = posterior.degrees
    part = degrees[is_curve].sum() / (degrees.sum() + len(posterior.effects.free) or 1)
    spread = part * np.mean(leverages / posterior.precisions)
    return float(posterior.components[:, is_curve].sum(axis=1).var() / posterior.unit + spread)


class _Directions:
    """What one output's rows say of each factor's coefficient, were the others' priors fixed."""

    def __init__(self, posterior: Posterior) -> None:
        self.effects = effects = posterior.effects
        projected = posterior.projector(effects.factors.T)
        precisions = np.maximum(np.einsum("ij,ji->i", effects.factors, projected), TINY)
        self.sizes = effects.factors.var(axis=1)
        # A coefficient's estimate without its own prior, and the variance of that.
        self.estimates = effects.factors @ posterior.alpha / np.sqrt(posterior.unit) / precisions
        self.errors = np.maximum(1 / precisions - posterior.variances[effects.owner], TINY)

    def mean_squares(self, variances: Array) -> Array:
        """(2, effects) The mean and variance of each component's mean square, at any weights."""
        prior = variances[self.effects.owner]
        believed = prior / (prior + self.errors)
        squares = self.sizes * (believed * self.estimates) ** 2
        spreads = self.sizes * believed * self.errors
        moments = squares + spreads, 4 * squares * spreads + 2 * spreads**2
        return np.array([self.effects.sums(moment) for moment in moments])


class _Division:
    """The effects' variances on the rows, in the posteriors' unit, and their pools' margins."""

    def __init__(
        self, kernels: Sequence[Kernel], scales: Array, posteriors: Sequence[Posterior]
    ) -> None:
        first = posteriors[0]
        self.noise = first.noise
        self._is_curve = _are_curves(kernels, first.effects.ranks)
        self._pool_of = pool_of = _pools(kernels, self._is_curve)
        self._scales = scales
        self._directions = [_Directions(p) for p in posteriors] if self._is_curve.any() else []
        self._intervals: dict[bytes, tuple[float, float]] = {}

        weights = first.variances / np.where(scales > 0, scales, 1)
        pooled = np.bincount(pool_of, weights)
        # A pool is one kernel of variance 1: its members' fitted blend, or else their mean.
        blend = np.where(pooled[pool_of] > 0, weights, 1.0)
        blend /= np.bincount(pool_of, blend)[pool_of]
        down, up, correlations = weight_margins(posteriors, pool_of, scales * blend, pooled)

        # Curves overlap, so their mean squares are scaled to add up to that of their sum.
        self._overlap = 1.0
        apart = self._variances(weights)[0][self._is_curve].sum()
        if apart > 0:
            together = [_mean_square_together(each, self._is_curve) for each in posteriors]
            self._overlap = float(np.mean(together) / apart)
        self.variances, doubts = self._variances(weights)
        self._pooled = np.bincount(pool_of, self.variances)
        low, _ = self._variances(blend * (pooled - down)[pool_of])
        high, _ = self._variances(blend * (pooled + up)[pool_of])
        # Even at known weights a curve's mean square is in doubt, and so is the noise beside it.
        doubts += np.where(self._is_curve, 2 * self.variances**2 / first.n_contrasts, 0)
        given_weights = _skewed_margins(self._pooled, np.bincount(pool_of, doubts))
        down, up = np.hypot(
            [np.bincount(pool_of, end) - self._pooled for end in (low, high)], given_weights
        )
        self._margins = Margins(down, up, correlations)

    def _variances(self, weights: Array) -> tuple[Array, Array]:
        """Each effect's variance at these weights, and the variance of that."""
        if not self._directions:
            return weights, np.zeros(len(weights))
        multiples = np.maximum(weights, 0) * self._scales
        means, doubts = np.mean([each.mean_squares(multiples) for each in self._directions], axis=0)
        means *= self._overlap
        doubts *= self._overlap**2 / len(self._directions)
        # A margin may reach below zero, and by how much matters when margins are put together.
        is_measured = self._is_curve & (weights > 0)
        return np.where(is_measured, means, weights), np.where(is_measured, doubts, 0)

    def share(self, members: list[int]) -> Share:
        """The share of some effects. A part of a pool may have from none to all of the pool's."""
        value = float(self.variances[members].sum() / (self._pooled.sum() + self.noise))
        chosen = np.zeros(len(self._pooled), dtype=bool)
        chosen[self._pool_of[members]] = True
        key = chosen.tobytes()
        if key not in self._intervals:
            self._intervals[key] = self._interval(chosen)
        low, high = self._intervals[key]
        is_part = chosen[self._pool_of].sum() > len(members)
        return Share(value, 0.0 if is_part else min(low, value), max(high, value))

    def _interval(self, chosen: Array) -> tuple[float, float]:
        """The interval of the share of the pools that are marked, by Fieller's argument.

        A share s is too low if (1 - s) own - s rest is positive by more than its margin. That is
        put together from the pools' own margins, as in Zou and Donner's MOVER.
        """
        down, up, correlations = self._margins
        own = self._pooled[chosen].sum()
        rest = self._pooled[~chosen].sum() + self.noise
        estimate = own / (own + rest)

        def excess(share: float, margins: Array) -> float:
            terms = margins * np.where(chosen, 1 - share, -share)
            margin = np.sqrt(max(terms @ correlations @ terms, 0))
            return float(abs((1 - share) * own - share * rest) - margin)

        def end(limit: float, margins: Array) -> float:
            if excess(limit, margins) <= 0:
                return limit
            if excess(estimate, margins) >= 0:
                return float(estimate)
            return float(brentq(excess, limit, estimate, args=(margins,), xtol=1e-9))

        # No other pool can fall below zero to make room.
        falls = np.minimum(down, self._pooled)
        return end(0.0, np.where(chosen, down, up)), end(1.0, np.where(chosen, up, falls))
