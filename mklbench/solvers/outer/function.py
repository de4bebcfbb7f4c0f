"""The interface of an outer function g(t), where t holds one norm of each kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array

INDISTINCT = 0.03  # a norm counts as zero below this multiple of a solve's error in the norms


class Quadratic(NamedTuple):
    """A model of the risk, t.hessian.t / 2 - pull.t, in which only the working kernels move."""

    working: Array  # (k,) positions
    hessian: Array  # (k, k)
    pull: Array  # (M,)
    near: Array  # (M,) the present norms
    objective: float  # the size of the objective
    tol: float  # the share of it that matters

    def cleared(self, t: Array, tol: float) -> Array:
        """Zero those of the k working norms that a solve to `tol` cannot tell from zero."""
        sizes = t * np.sqrt(self.hessian.diagonal() / self.objective)
        return np.asarray(t * (sizes > INDISTINCT * np.sqrt(tol)))


class Minimum(NamedTuple):
    """The minimiser of a `Quadratic` plus lam g, with what a certificate needs."""

    t: Array  # (M,) with exact zeros
    value: float  # at least g(t)
    slopes: Array  # (M,) a subgradient of lam g there
    # Maps the dual norms s to a pair: a multiple c <= 1, and an upper bound on the conjugate of
    # lam g at c s.
    feasible: Callable[[Array], tuple[float, float]]
    rough: bool = False  # whether that multiple may be well below the greatest


class Groups(NamedTuple):
    """The outer function g(t) = slopes.t + sum over groups j of |weights_j t[kernels_j]|.

    An *entry* is one kernel's place in one group, and each group's entries lie together.

    If they are `latent`, each entry has a variable of its own in place of t, a kernel's variables
    add up to its t, and g is the least such sum.
    """

    starts: Array  # (G + 1,) of each group's entries
    kernels: Array  # of each entry
    weights: Array  # of each entry
    slopes: Array  # (M,)
    latent: bool


class Outer(ABC):
    """A convex, increasing function g of the M norms, with a method for the small problem."""

    latent: Groups | None = None  # set if g is a norm of latent groups, for the native solver
    homogeneous: bool = True  # whether g(c t) = c g(t)

    @abstractmethod
    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """Minimise the model plus lam g over t >= 0. Raises LinAlgError if it cannot."""

    @abstractmethod
    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        """Find the least g(t) with s.t >= gain, and its derivative in the gain."""
