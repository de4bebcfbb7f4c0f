"""The interface of a penalty plugin, with what its methods are given and what they return."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from mklbench.core.arrays import Array
from mklbench.core.settings import Dimensioned
from mklbench.data.dataset import Schema
from mklbench.data.targets import Task
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Components, Expression
from mklbench.objective.problem import Problem
from mklbench.objective.recognition import recognised
from mklbench.objective.regulariser import Regulariser
from mklbench.objective.theory import Regime, Theory


class Penalty(Dimensioned):
    """The Omega in `mean loss + lam * Omega(f)`, where f = b + f_1 + ... + f_M.

    Each component f_m belongs to one kernel. A subclass needs only `name` and `formula`, from which
    the solver and the grid of lam follow. Its annotated attributes are its parameters, and the
    first line of its docstring describes it in listings and reports.

    Parameters
    ----------
    target_scale : float, default=1.0
        The objective is that of the target divided by this. Tuning sets it where the result would
        otherwise depend on the target's units.

    Attributes
    ----------
    name : str
        What users call it, as in `name:parameter=value`.
    display_name : str
        What reports call it, if not `name`. A subclass does not inherit it.
    source : str
        The paper that it comes from.
    colour : str
        Its colour in every figure, as `#rrggbb`.
    baseline : bool
        Whether it is shown apart from the penalties, for context, and left out of `all`.
    by_default : bool
        Whether a baseline is in every comparison.
    grid : dict
        The values that tuning tries for each parameter that the user has not set.
    depth : float
        Scales the number of decades that the grid of lam covers.
    lam_follows_noise : bool
        Whether an inner fold, which has fewer rows, takes a larger lam than the final fit.
    in_target_units : tuple of str
        The parameters that are measured in the units of the target.

    Examples
    --------
    >>> class Empirical(Penalty):
    ...     name = "empirical"
    ...
    ...     def formula(self, f):
    ...         return f.empirical
    """

    display_name: ClassVar[str] = ""
    source: ClassVar[str] = ""
    colour: ClassVar[str] = ""
    baseline: ClassVar[bool] = False
    by_default: ClassVar[bool] = False
    grid: ClassVar[dict[str, Sequence[Any]]] = {}
    depth: ClassVar[float] = 1.0
    lam_follows_noise: ClassVar[bool] = True

    target_scale: float = Field(default=1.0, gt=0)

    @abstractmethod
    def formula(self, f: Components) -> Expression:
        """Write Omega in cvxpy.

        Parameters
        ----------
        f : Components
            The components, whose norms are `f.rkhs` and `f.empirical`.

        Returns
        -------
        Expression
            A convex scalar, or M terms to be summed, which allows a lam for each kernel.
        """

    def constraints(self, f: Components) -> list[Expression]:
        """List the constraints on the components. By default there are none.

        Parameters
        ----------
        f : Components
            The same object that `formula` is given.

        Returns
        -------
        list
            cvxpy constraints, such as `[f.rkhs <= 1]`.
        """
        return []

    def regulariser(self, spectra: Spectra) -> Regulariser | None:
        """Give Omega as a function of arrays, which the fast solvers need.

        By default it is the `Terms` that can be read off `formula`, if any can.

        Parameters
        ----------
        spectra : Spectra
            How the coefficients divide among the kernels.

        Returns
        -------
        Regulariser or None
            `Terms` for the native solver, or any other `Regulariser` for `admm`. None leaves the
            fit to the solvers that need only the formula.
        """
        return recognised(self, spectra)

    def adapt(self, rows: "Rows") -> "Adapted":
        """Learn from the training rows what to fit on them.

        It runs again in each inner fold, and for each class against the rest.

        Parameters
        ----------
        rows : Rows
            The rows that are about to be fitted, on which it can run pilot fits.

        Returns
        -------
        Adapted
            The penalty to fit, and a scale for each kernel.
        """
        return Adapted(self)

    @property
    def adapts(self) -> bool:
        """Whether the class has an `adapt` of its own."""
        return type(self).adapt is not Penalty.adapt

    def lam_max(self, null: "NullFit") -> float | None:
        """Give the lam above which no kernel is selected.

        Parameters
        ----------
        null : NullFit
            The best fit without kernels.

        Returns
        -------
        float or None
            None, the default, leaves the framework to derive it.
        """
        return None

    def space(self, kernels: tuple[Kernel, ...], schema: Schema) -> tuple[Kernel, ...]:
        """Choose the kernels to fit. By default they are the dictionary's.

        Parameters
        ----------
        kernels : tuple of Kernel
            The dictionary's kernels.
        schema : Schema
            The data's columns.

        Returns
        -------
        tuple of Kernel

        Raises
        ------
        UnsupportedError
            If the penalty cannot take this data.
        """
        return kernels

    def variants(self, kernels: tuple[Kernel, ...]) -> list[Self]:
        """List the settings among which tuning chooses. By default they come from `grid`.

        Parameters
        ----------
        kernels : tuple of Kernel
            The dictionary's kernels.

        Returns
        -------
        list of Penalty
            A copy of this penalty for each setting.
        """
        tuned = {key: values for key, values in self.grid.items() if key not in self.given}
        return [self.but(**dict(zip(tuned, values))) for values in product(*tuned.values())]

    def theory(self, regime: Regime) -> Theory | None:
        """Give the paper's schedule for lam, and the rate that it claims.

        Parameters
        ----------
        regime : Regime
            The sizes and constants that a schedule may depend on.

        Returns
        -------
        Theory or None
            With None, the default, learning curves tune lam.
        """
        return None

    def kernel_weights(self, norms: Array) -> Array | None:
        """Give the weights d of the single kernel `sum_m d_m K_m` that has the same fit.

        Parameters
        ----------
        norms : ndarray of shape (M,)
            The fitted RKHS norms.

        Returns
        -------
        ndarray of shape (M,) or None
            None, the default, if the penalty has no such form.
        """
        return None


class NonConvex(Penalty):
    """A penalty that is a concave function of the M terms of `formula`.

    It is minimised by fitting those terms again and again, each weighted by its slope in `tangent`.
    """

    # Where it turns flat depends on lam alone. The folds must show that cliff where the final fit
    # would meet it.
    lam_follows_noise = False

    @abstractmethod
    def value(self, lam: Array, spectra: Spectra, v: Array) -> float:
        """Evaluate the whole penalty, lam included.

        Parameters
        ----------
        lam : ndarray of shape (M,)
            Each kernel's lam.
        spectra : Spectra
            How the coefficients divide among the kernels.
        v : ndarray of shape (R,)
            The coefficients.

        Returns
        -------
        float
        """

    @abstractmethod
    def tangent(self, lam: Array, spectra: Spectra, v: Array) -> Array:
        """Give the slope of `value` in each term of `formula`, at v.

        Parameters
        ----------
        lam, spectra, v
            As for `value`.

        Returns
        -------
        ndarray of shape (M,)
            No slope is negative.
        """


class Baseline(Penalty):
    """A penalty whose `baseline` is true, so that it is shown apart from the others."""

    baseline = True


@dataclass(frozen=True, eq=False)
class NullFit:
    """The best fit without kernels, where every path of lam begins.

    Attributes
    ----------
    spectra : Spectra
        How the coefficients divide among the kernels.
    u : ndarray of shape (R,)
        Minus the gradient of the risk in the coefficients v.
    risk : float
        The mean loss.
    slope : float
        The root mean square of the loss's derivative.
    """

    spectra: Spectra
    u: Array
    risk: float
    slope: float


@dataclass(frozen=True, eq=False)
class Pilot:
    """A first fit, from which `Penalty.adapt` learns.

    Attributes
    ----------
    spectra : Spectra
        How the coefficients divide among the kernels.
    v : ndarray of shape (R,)
        The fitted coefficients.
    unexplained : float
        Its risk, as a share of the risk without kernels.
    """

    spectra: Spectra
    v: Array
    unexplained: float

    @property
    def rkhs(self) -> Array:
        """The M fitted RKHS norms, |f_m|_K."""
        return self.spectra.norms(self.v)

    @property
    def empirical(self) -> Array:
        """The M fitted empirical norms, |f_m|_n."""
        return self.spectra.empirical_norms(self.v)


class Rows(ABC):
    """The training rows that `Penalty.adapt` may learn from. No held-out row is among them.

    Attributes
    ----------
    task : str
        "classification", "regression" or "survival".
    y : ndarray of shape (n,)
        The targets. One class against the rest is +1 against -1. For survival, and for counts with
        an exposure, they are residuals that rise with the output.
    weights : ndarray of shape (n,)
        The rows' weights, which sum to 1.
    factors : ndarray of shape (R, n)
        With `F = factors[spectra.block(m)]`, kernel m on these rows is `F.T @ F`.
    spectra : Spectra
        How the factors divide among the kernels.
    """

    def __init__(self, problem: Problem) -> None:
        self.task: Task = problem.loss.task
        self.y = problem.y
        self.weights = problem.weights
        self.factors = np.asarray(problem.factors, float)
        self.spectra = problem.spectra

    @abstractmethod
    def pilot(self, penalty: Penalty | str, lam: float | None = None, loss: str = "") -> Pilot:
        """Fit any penalty on these rows.

        Parameters
        ----------
        penalty : Penalty or str
            The penalty, or its name.
        lam : float, optional
            Without it, the penalty is tuned by cross-validation within these rows.
        loss : str, optional
            The name of a loss to use in place of the model's.

        Returns
        -------
        Pilot
        """

    @abstractmethod
    def lam_max(self, penalty: Penalty | str) -> float:
        """Find the lam at which a penalty's path begins on these rows.

        Parameters
        ----------
        penalty : Penalty or str
            The penalty, or its name.

        Returns
        -------
        float
        """


@dataclass(frozen=True, eq=False)
class Adapted:
    """What `Penalty.adapt` has chosen to fit.

    Parameters
    ----------
    penalty : Penalty
        It is applied to the components f_m / scales_m.
    scales : ndarray of shape (M,), optional
        A scale of 0 leaves its kernel out. By default all are 1.
    """

    penalty: Penalty
    scales: Array | None = None
