"""The outer function g of a penalty g(t), where t holds one norm of each kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from mklbench.core.arrays import Array


class Quadratic(NamedTuple):
    """A model of the risk, t.hessian.t / 2 - pull.t, in which only the working kernels move."""

    working: Array  # (k,) positions
    hessian: Array  # (k, k)
    pull: Array  # (M,)
    near: Array  # (M,) the present norms
    objective: float  # the size of the objective
    tol: float  # the share of it that matters


class Minimum(NamedTuple):
    t: Array  # (M,) with exact zeros
    value: float  # at least g(t)
    slopes: Array  # (M,) a subgradient of lam g there
    # From the dual norms s, a multiple c <= 1 and a number that the conjugate of lam g at c s
    # does not exceed.
    feasible: Callable[[Array], tuple[float, float]]


class Outer(ABC):
    homogeneous: bool  # g(c t) = c g(t)

    @abstractmethod
    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """The model plus lam g, over t >= 0. Raises LinAlgError if it cannot."""

    @abstractmethod
    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        """The least g(t) with s.t >= gain, and its derivative in the gain."""
