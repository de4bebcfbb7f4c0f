"""Where a path is heading. Going on from the last two fits saves about one step in three."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.kernels.spectra import Spectra
from mklbench.objective.problem import Solution


class Coefficients(NamedTuple):
    v: Array
    b: Array


@dataclass(frozen=True, eq=False)
class OnPath(Solution):
    lam: float = field(kw_only=True)
    trend: Coefficients | None = field(kw_only=True)  # as the logarithm of lam rises by 1

    def bare(self) -> Solution:
        """Another penalty's path heads much the same way, but on its own scale of lam."""
        return OnPath(**vars(super().bare()), lam=np.nan, trend=self.trend)


def on_path(found: Solution, lam: float, start: Solution | None) -> OnPath:
    trend = start.trend if isinstance(start, OnPath) else None
    if isinstance(start, OnPath) and abs(change := math.log(lam / start.lam)) > 1e-9:
        trend = Coefficients((found.v - start.v) / change, (found.b - start.b) / change)
    return OnPath(**vars(found), lam=lam, trend=trend)


def ahead(
    spectra: Spectra, start: Solution | None, lam: float, flat: bool = False
) -> Coefficients | None:
    """A kernel that would pass through zero stops there, or stays if the penalty is `flat`."""
    if not (isinstance(start, OnPath) and start.trend and start.lam > 0):
        return None
    change = math.log(lam / start.lam)
    v = _extended(start.v, start.trend.v, change, spectra.starts, flat)
    return Coefficients(v, start.b + change * start.trend.b)


@compiled
def _extended(v: Array, trend: Array, change: float, starts: Array, flat: bool) -> Array:
    new = np.empty_like(v)
    for m in range(len(starts) - 1):
        along = 0.0
        for j in range(starts[m], starts[m + 1]):
            along += v[j] * (v[j] + change * trend[j])
        for j in range(starts[m], starts[m + 1]):
            new[j] = v[j] + change * trend[j] if along > 0 else flat * v[j]
    return new
