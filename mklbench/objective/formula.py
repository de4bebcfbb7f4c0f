"""The components' norms as cvxpy expressions, in which penalties write their formulas."""

from functools import cached_property
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra

Expression = Any  # a cvxpy expression or constraint; cvxpy has no type annotations


class Components:
    """The components f_1, ..., f_M of a model, as the unknowns of a cvxpy formula.

    `len(f)` is M, and each kind of norm is a vector of M expressions.

    Parameters
    ----------
    spectra : Spectra
        How the coefficients divide among the kernels.

    Attributes
    ----------
    v : cvxpy.Variable of shape (R,)
        The coefficients of all kernels. A formula that uses them directly is slow to fit.
    """

    def __init__(self, spectra: Spectra) -> None:
        self.spectra = spectra
        self.v = cp.Variable(len(spectra.mu))
        self._variables: dict[str, Expression] = {}

    def __len__(self) -> int:
        return len(self.spectra)

    @cached_property
    def rkhs(self) -> Expression:
        """The M RKHS norms, |f_m|_K."""
        return self.weighted(np.ones(len(self.spectra.mu)))

    @cached_property
    def empirical(self) -> Expression:
        """The M empirical norms |f_m|_n, each the root mean square of f_m on the training rows."""
        return self.weighted(np.sqrt(self.spectra.mu))

    def variable(self, name: str, shape: int | tuple[int, ...], **attributes: Any) -> Expression:
        """Get a further variable, which is minimised over too.

        Parameters
        ----------
        name : str
            `formula` and `constraints` get the same variable by the same name.
        shape : int or tuple of int
            A scalar has the shape `()`.
        **attributes
            For `cvxpy.Variable`, such as `nonneg=True`. Give them in every call.

        Returns
        -------
        cvxpy.Variable
        """
        return self._variables.setdefault(name, cp.Variable(shape, **attributes))

    def weighted(self, weights: Array) -> Expression:
        """Build the M weighted norms |weights_m v_m|.

        Parameters
        ----------
        weights : ndarray of shape (R,)
            One weight for each entry of `spectra.mu`.

        Returns
        -------
        Expression of shape (M,)
        """
        scaled = cp.multiply(weights, self.v)
        if (self.spectra.ranks == 1).all():
            return cp.abs(scaled)
        return cp.hstack(
            [
                cp.norm(scaled[self.spectra.block(m)]) if rank else 0.0
                for m, rank in enumerate(self.spectra.ranks)
            ]
        )


class HasFormula(Protocol):
    """The part of a penalty that is written in cvxpy, which is all that tracing reads."""

    def formula(self, f: Components) -> Expression: ...

    def constraints(self, f: Components) -> list[Expression]: ...
