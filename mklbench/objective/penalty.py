"""What a penalty plugin is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self

from pydantic import Field

from mklbench.core.arrays import Array
from mklbench.core.settings import Dimensioned
from mklbench.data.dataset import Schema
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.spectra import Spectra
from mklbench.objective.adaptation import Adapted, Rows
from mklbench.objective.formula import Components, Expression
from mklbench.objective.recognition import recognised
from mklbench.objective.regulariser import Regulariser
from mklbench.objective.theory import Regime, Theory


@dataclass(frozen=True, eq=False)
class NullFit:
    """The best fit without kernels, where every path begins."""

    spectra: Spectra
    u: Array  # (R,) minus the gradient of the risk in v
    risk: float
    slope: float  # the root mean square of the loss's derivative


class Penalty(Dimensioned):
    """Omega(f). Only `name` and `formula` are required."""

    display_name: ClassVar[str] = ""  # in reports, if not the name; a subclass does not inherit it
    source: ClassVar[str] = ""
    colour: ClassVar[str] = ""  # #rrggbb, in every figure and dashboard
    baseline: ClassVar[bool] = False
    by_default: ClassVar[bool] = False
    # The values that tuning tries for each parameter that the user has not fixed.
    grid: ClassVar[dict[str, Sequence[Any]]] = {}
    depth: ClassVar[float] = 1.0  # scales the number of decades that the grid of lam covers
    lam_follows_noise: ClassVar[bool] = True  # so an inner fold, with fewer rows, takes a larger

    # The objective is that of the target divided by this. Tuning sets it where units would matter.
    target_scale: float = Field(default=1.0, gt=0)

    @abstractmethod
    def formula(self, f: Components) -> Expression:
        """Omega in cvxpy: a scalar, or M terms to be summed, which allows a lam for each."""

    def constraints(self, f: Components) -> list[Expression]:
        return []

    def regulariser(self, spectra: Spectra) -> Regulariser | None:
        """Omega in numbers: `Terms` for the native solver, or any other for the first-order one.

        By default, the `Terms` that can be read off the formula.
        """
        return recognised(self, spectra)

    def adapt(self, rows: Rows) -> Adapted:
        """What to fit on these rows. It runs again in each inner fold, and for each class."""
        return Adapted(self)

    @property
    def adapts(self) -> bool:
        return type(self).adapt is not Penalty.adapt

    def lam_max(self, null: NullFit) -> float | None:
        """The lam above which nothing is selected. None leaves it to the framework."""
        return None

    def space(self, kernels: tuple[Kernel, ...], schema: Schema) -> tuple[Kernel, ...]:
        """The kernels to fit, given the dictionary. Raise UnsupportedError to skip the data."""
        return kernels

    def variants(self, kernels: tuple[Kernel, ...]) -> list[Self]:
        """The settings among which tuning chooses."""
        free = {key: values for key, values in self.grid.items() if key not in self.given}
        return [self.but(**dict(zip(free, values))) for values in product(*free.values())]

    def theory(self, regime: Regime) -> Theory | None:
        """The paper's schedule for lam, and the rate that it claims."""
        return None

    def kernel_weights(self, norms: Array) -> Array | None:
        """The weights of the equivalent single kernel, from the fitted RKHS norms."""
        return None


class NonConvex(Penalty):
    """A concave function of the terms of `formula`, minimised by reweighting those terms."""

    # Where it turns flat depends on lam alone. The folds must show that cliff where the final fit
    # would meet it.
    lam_follows_noise = False

    @abstractmethod
    def value(self, lam: Array, spectra: Spectra, v: Array) -> float:
        """The whole penalty, `lam` (M,) included."""

    @abstractmethod
    def tangent(self, lam: Array, spectra: Spectra, v: Array) -> Array:
        """(M,) Its positive slope in each term at v."""


class Baseline(Penalty):
    """A penalty whose `baseline` is true, so that it is shown apart from the others."""

    baseline = True
