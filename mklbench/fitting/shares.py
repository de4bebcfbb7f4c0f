"""The shares of a target's variance that a method puts down to kernels, views and noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Share(NamedTuple):
    """A share of the variance, with its 95% interval.

    Attributes
    ----------
    value, low, high : float
        All lie between 0 and 1.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class VarianceShares:
    """How the variance that the covariates leave divides among the kernels and the noise.

    Attributes
    ----------
    kernels : mapping of str to Share
        By name, in the order of the dictionary. With the noise they add up to 1.
    views : mapping of str to Share
        For each view, group or Gram matrix, the share of all its kernels together.
    noise : Share
    """

    kernels: Mapping[str, Share]
    views: Mapping[str, Share]
    noise: Share
