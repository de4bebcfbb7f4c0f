"""Finds the variances of greatest marginal likelihood, by Newton's method in their logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mklbench import Array
from mklbench_penalties.evidence.posteriors import Posterior
from mklbench_penalties.evidence.priors import Prior

MOST_STEPS = 1000  # most searches take 25, but hundreds where a narrow kernel can pass for noise
MOST_DIRECTIONS = 200  # of the conjugate gradients that find one step
LONGEST_STEP = 2.0  # in the logarithm of any variance
# A step is Newton's times a gain. These limit the gain, and the factor by which it changes.
GAINS, GAIN_CHANGES = (0.01, 2.5), (0.25, 1.5)
# Of an effect's variance over the noise's. Beyond the greatest, rounding would take over.
LOG_LIMITS = np.log(1e-14), np.log(1e7)
DAMPING = 1e-9  # keeps a step finite where the rows say nothing of an effect
NEGLIGIBLE = 0.01  # the least effects are dropped while their degrees of freedom add up to less


@dataclass(frozen=True, eq=False)
class Point:
    """One setting of the variances, which all outputs share, and their posteriors there."""

    logs: Array  # (M,) of each effect's variance on the rows
    prior: Prior
    posteriors: Sequence[Posterior]

    @property
    def cost(self) -> float:
        """Minus the log of the likelihood times the pooling's prior, up to a constant."""
        of_prior = self.logs @ self.prior.pulls(self.logs) / 2
        return float(of_prior + sum(posterior.cost for posterior in self.posteriors))

    @cached_property
    def slopes(self) -> Array:
        """(M,) The gradient of minus the log of the marginal likelihood times the prior."""
        return np.asarray(self.prior.slopes(self.logs) + self._likelihood_slopes)

    @cached_property
    def _likelihood_slopes(self) -> Array:
        return np.asarray(sum(posterior.slopes for posterior in self.posteriors))

    def moved(self, step: Array) -> "Point":
        """The point that lies a step away, within the limits."""
        logs = np.clip(self.logs + step, *LOG_LIMITS)
        growth = np.exp(logs - self.logs)
        variances = self.posteriors[0].variances * growth
        return replace(self, logs=logs, posteriors=[p.moved(variances) for p in self.posteriors])

    def newton_step(self) -> Array:
        """(M,) The step under the average information. A variance at its limit stays there."""
        low, high = LOG_LIMITS
        is_held = np.where(self.slopes > 0, self.logs <= low, self.logs >= high)
        moves = np.where(is_held, 0.0, 1.0)
        # Taking logarithms adds the slopes to the curvature. Negative ones could make it singular.
        diagonal = np.maximum(self._likelihood_slopes, 0) + self.prior.bends(self.logs) + DAMPING

        def curvature(direction: Array) -> Array:
            direction = moves * direction
            information = sum(posterior.information(direction) for posterior in self.posteriors)
            return np.asarray(
                moves * (information + self.prior.pulls(direction) + diagonal * direction)
            )

        own = diagonal + self.prior.pooling + sum(p.own_information for p in self.posteriors)
        shape = len(moves), len(moves)
        # Conjugate gradients never form the matrix, which thousands of kernels would make large.
        step, _ = cg(
            LinearOperator(shape, curvature, dtype=float),
            -moves * self.slopes,
            rtol=1e-4,
            maxiter=MOST_DIRECTIONS,
            M=LinearOperator(shape, lambda residual: residual / own, dtype=float),
        )
        return np.asarray(step)

    def pruned(self) -> list[Posterior]:
        """The posteriors, with exact zeros for the variances that the search was closing."""
        degrees = np.sum([posterior.degrees for posterior in self.posteriors], axis=0)
        order = np.argsort(degrees)
        negligible = order[degrees[order].cumsum() < NEGLIGIBLE]
        if not len(negligible):
            return list(self.posteriors)
        variances = self.posteriors[0].variances.copy()
        variances[negligible] = 0
        return [posterior.moved(variances) for posterior in self.posteriors]


def search(point: Point) -> tuple[Point, bool]:
    """Go downhill from a point. Return the last one, and whether it is the optimum.

    The likelihood of classes is approximated anew at each step, so its values cannot judge one.
    The slope that is left at a step's end does, and sets the length of the next.
    """
    tolerance = sum(posterior.tolerance for posterior in point.posteriors)
    gain = 1.0
    for _ in range(MOST_STEPS):
        newton = point.newton_step()
        promised = -point.slopes @ newton / 2
        if promised + sum(posterior.unsettled for posterior in point.posteriors) < tolerance:
            return point, True
        step = _shortened(gain * newton, point.slopes)
        slope_before = point.slopes @ step
        point = point.moved(step)
        left = point.slopes @ step / slope_before if slope_before else 0.0
        # Were the slope linear along the step, 1 / (1 - left) of it would have reached the bottom.
        change = 1 / (1 - left) if left < 1 else np.inf
        gain = float(np.clip(gain * np.clip(change, *GAIN_CHANGES), *GAINS))
    return point, False


def settled(posterior: Posterior) -> Posterior:
    """The posterior at the same variances, with the best approximation of its likelihood."""
    for _ in range(MOST_STEPS):
        if posterior.unsettled < posterior.tolerance:
            break
        posterior = posterior.moved(posterior.variances)
    return posterior


def _shortened(step: Array, slopes: Array) -> Array:
    """Cut each entry to the longest allowed or, if that would lead uphill, scale them all."""
    cut = np.clip(step, -LONGEST_STEP, LONGEST_STEP)
    if slopes @ cut < 0:
        return cut
    return np.asarray(step * LONGEST_STEP / np.abs(step).max(initial=LONGEST_STEP))
