"""The outer function g of a penalty g(t), where t holds one norm of each kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array


class Quadratic(NamedTuple):
    """A model of the risk, t.hessian.t / 2 - pull.t, in which only the working kernels move."""

    working: Array  # (k,) positions
    hessian: Array  # (k, k)
    pull: Array  # (M,)
    near: Array  # (M,) the present norms
    objective: float  # the size of the objective
    tol: float  # the share of it that matters

    def cleared(self, t: Array, tol: float) -> Array:
        """(k,) Without the norms that a solve to `tol` cannot tell from zero."""
        sizes = t * np.sqrt(self.hessian.diagonal() / self.objective)
        return np.asarray(t * (sizes > 0.03 * np.sqrt(tol)))


class Minimum(NamedTuple):
    t: Array  # (M,) with exact zeros
    value: float  # at least g(t)
    slopes: Array  # (M,) a subgradient of lam g there
    # From the dual norms s, a multiple c <= 1 and a number that the conjugate of lam g at c s
    # does not exceed.
    feasible: Callable[[Array], tuple[float, float]]
    rough: bool = False  # that multiple may be well below the greatest


class Groups(NamedTuple):
    """g(t) = slopes.t + sum_g |weights_g t[kernels_g]|

    If they are `latent`, each entry has a variable of its own in place of t, a kernel's variables
    add up to its t, and g is the least such sum.
    """

    starts: Array  # (G + 1,) of each group's entries
    kernels: Array  # of each entry
    weights: Array  # of each entry
    slopes: Array  # (M,)
    latent: bool


class Outer(ABC):
    latent: Groups | None = None  # if g is their norm, which the native solver can take
    homogeneous: bool = True  # g(c t) = c g(t)

    @abstractmethod
    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """The model plus lam g, over t >= 0. Raises LinAlgError if it cannot."""

    @abstractmethod
    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        """The least g(t) with s.t >= gain, and its derivative in the gain."""
