"""The components' norms as cvxpy expressions, in which penalties write their formulas."""

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra

Expression = Any  # cvxpy has no type annotations


class Components:
    """f_1, ..., f_M. Each norm is a vector of M expressions."""

    def __init__(self, spectra: Spectra) -> None:
        self.spectra = spectra
        self.v = cp.Variable(len(spectra.mu))
        self._own: dict[str, Expression] = {}

    def __len__(self) -> int:
        return len(self.spectra)

    @cached_property
    def rkhs(self) -> Expression:
        """|f_m|_K"""
        return self.weighted(np.ones(len(self.spectra.mu)))

    @cached_property
    def empirical(self) -> Expression:
        """|f_m|_n"""
        return self.weighted(np.sqrt(self.spectra.mu))

    def variable(self, name: str, shape: int | tuple[int, ...], **attributes: Any) -> Expression:
        """A variable that is minimised over too. `formula` and `constraints` share it by name."""
        return self._own.setdefault(name, cp.Variable(shape, **attributes))

    def weighted(self, weights: Array) -> Expression:
        """|weights_m v_m|, with one weight for each entry of `spectra.mu`."""
        scaled = cp.multiply(weights, self.v)
        if (self.spectra.ranks == 1).all():
            return cp.abs(scaled)
        return cp.hstack(
            [
                cp.norm(scaled[self.spectra.block(m)]) if rank else 0.0
                for m, rank in enumerate(self.spectra.ranks)
            ]
        )
