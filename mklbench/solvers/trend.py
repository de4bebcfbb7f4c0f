"""Guesses the next fit of a path, by going on from the last two in a line in log(lam).

That saves about one Newton step in three.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.loops import span
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Solution

SAME_LAM = 1e-9  # two fits whose log(lam) differ by less show no trend


class Coefficients(NamedTuple):
    """A fit's coefficients, or their rates of change."""

    v: Array
    b: Array


@dataclass(frozen=True, eq=False)
class OnPath(Solution):
    """A solution that knows its lam, and where its path is heading."""

    lam: float = field(kw_only=True)
    trend: Coefficients | None = field(kw_only=True)  # as the logarithm of lam rises by 1

    def bare(self) -> Solution:
        """Make a start for another penalty, with the trend but without lam.

        That penalty's path heads the same way, but its lam is on another scale.
        """
        return OnPath(**vars(super().bare()), lam=np.nan, trend=self.trend)


def on_path(fit: Solution, lam: float, start: Solution | None) -> OnPath:
    """Mark a fit with its lam, and with the trend from `start`, which is the fit before it."""
    trend = None
    if isinstance(start, OnPath):
        trend = start.trend
        change = math.log(lam / start.lam)
        if abs(change) > SAME_LAM:
            trend = Coefficients((fit.v - start.v) / change, (fit.b - start.b) / change)
    return OnPath(**vars(fit), lam=lam, trend=trend)


def ahead(
    spectra: Spectra, start: Solution | None, lam: float, flat: bool = False
) -> Coefficients | None:
    """Follow the trend of `start` as far as `lam`. Returns None if it has no trend, or no lam.

    A kernel that would pass through zero stops there. If the penalty is `flat` at zero, so that no
    kernel should be zero, it stays where it was.
    """
    if not (isinstance(start, OnPath) and start.trend and start.lam > 0):
        return None
    change = math.log(lam / start.lam)
    if start.v.ndim == 1:
        v = _extended(start.v, start.trend.v, change, spectra.starts, flat)
    else:  # a kernel's coefficients for all T targets are one block
        starts = spectra.starts * len(start.v)
        joined = _extended(start.v.ravel("F"), start.trend.v.ravel("F"), change, starts, flat)
        v = joined.reshape(start.v.shape, order="F")
    return Coefficients(v, start.b + change * start.trend.b)


@compiled
def _extended(v: Array, trend: Array, change: float, starts: Array, flat: bool) -> Array:
    """Compute v + change * trend, kernel by kernel.

    A kernel that this would turn by a right angle or more is zeroed, or left as it is if `flat`.
    """
    new = np.empty_like(v)
    kept_if_turned = 1.0 if flat else 0.0
    for m in range(len(starts) - 1):
        along = 0.0
        for j in span(starts, m):
            along += v[j] * (v[j] + change * trend[j])
        for j in span(starts, m):
            new[j] = v[j] + change * trend[j] if along > 0 else kept_if_turned * v[j]
    return new
