"""Reads `Terms` off a formula, so that a penalty with only a formula runs on the native solver.

The traced formula is split into powers of the norms, each with a coefficient for every kernel. Each
power must then fill one argument of `Terms`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from cvxpy.constraints import Inequality

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Expression, HasFormula
from mklbench.objective.summands import UnrecognisedError, positions, summands
from mklbench.objective.terms import Coupling, Terms
from mklbench.objective.tracing import Trace, remembered

ROUNDING = 1e-12  # the relative difference within which two coefficients are the same


@dataclass(frozen=True, eq=False)
class Powers(Coupling):
    """The coupling sum_m c_m t_m^p, for p > 1."""

    c: Array
    p: float

    def value(self, t: Array) -> float:
        return float(self.c @ t**self.p)

    def gradient(self, t: Array) -> Array:
        return np.asarray(self.p * self.c * t ** (self.p - 1))

    def hessian(self, t: Array) -> tuple[Array, float, Array]:
        return self.p * (self.p - 1) * self.c * t ** (self.p - 2), 0.0, t

    def conjugate(self, s: Array) -> float:
        return float((1 - 1 / self.p) * s @ (s / (self.p * self.c)) ** (1 / (self.p - 1)))


def recognised(penalty: HasFormula, spectra: Spectra) -> Terms | None:
    """The `Terms` that equal the penalty's formula, or None if it is not of that family."""
    terms = remembered(_read, penalty, spectra)
    if terms is None:
        return None
    return terms.scaled(1.0)  # a copy, which the caller may change


def _read(trace: Trace, spectra: Spectra) -> Terms | None:
    """The `Terms` that equal the traced formula, or None if there are none."""
    try:
        arguments = _arguments(trace, spectra)
    except UnrecognisedError:
        return None
    return Terms(replace(spectra), **arguments)  # a copy, so that the original can be freed


def _arguments(trace: Trace, spectra: Spectra) -> dict[str, Any]:
    """The keyword arguments of the `Terms` that equal the formula.

    This and the functions below raise UnrecognisedError if the formula has another form.
    """
    powers = _coefficients(trace, np.ones(trace.formula.shape))
    if trace.formula.shape == (len(spectra),):
        _require_one_kernel_per_term(trace, powers)
    radius = _radius(trace)
    arguments: dict[str, Any] = {"radius": radius}
    penalised = spectra.ranks == 0  # a kernel without coefficients needs no penalty
    for (norm_id, power), c in powers.items():
        if not (c >= 0).all():
            raise UnrecognisedError
        if not c.any():
            continue
        name, value = _as_argument(trace.norms[norm_id].weights, power, c, spectra)
        if name in arguments:
            raise UnrecognisedError
        arguments[name] = value
        penalised = penalised | (c > 0)
    if not penalised.all() or radius == 0:
        raise UnrecognisedError
    if "coupling" in arguments and ("ridge" in arguments or radius):  # `Terms` forbids that
        raise UnrecognisedError
    return arguments


def _as_argument(
    weights: Array, power: float, c: Array, spectra: Spectra
) -> tuple[str, Array | Coupling]:
    """The name and value of the argument of `Terms` for sum_m c_m |weights_m v_m|^power."""
    is_rkhs = (weights == 1).all()
    covers_all_kernels = ((c > 0) | (spectra.ranks == 0)).all()
    if is_rkhs and power == 1:
        return "slope", c
    if is_rkhs and power == 2:
        return "ridge", c
    if is_rkhs and covers_all_kernels:
        return "coupling", Powers(np.where(c > 0, c, 1), power)
    if power == 1 and covers_all_kernels and weights.all():
        return "weights", weights * spectra.spread(c)
    raise UnrecognisedError


def _require_one_kernel_per_term(trace: Trace, powers: dict[tuple[int, float], Array]) -> None:
    """Require that term m depends on kernel m alone, so that each gets its own lam."""
    marks = _marks(trace.formula)
    marked = _coefficients(trace, marks)
    if not all(_same(marked[key], marks * c) for key, c in powers.items()):
        raise UnrecognisedError


def _radius(trace: Trace) -> float | None:
    """The least r among the constraints, or None if there are none.

    All of them must have the form `f.rkhs <= r`.
    """
    radii = []
    for constraint in trace.constraints:
        if not isinstance(constraint, Inequality) or not constraint.args[1].is_constant():
            raise UnrecognisedError
        bounded, limit = constraint.args
        variable, multiples = _as_multiple(bounded)
        if variable.id not in trace.norms or not bounded.is_nonneg():
            raise UnrecognisedError
        is_rkhs = (trace.norms[variable.id].weights == 1).all() and (multiples == 1).all()
        limits = np.unique(limit.value)
        if not is_rkhs or len(limits) > 1:
            raise UnrecognisedError
        radii.append(float(limits[0]))
    return min(radii, default=None)


def _coefficients(trace: Trace, c: Array) -> dict[tuple[int, float], Array]:
    """Write sum(c * formula) as a sum of powers of the norms.

    Returns each power's (M,) coefficients, under the key (id of the norm's variable, exponent).
    """
    totals: dict[tuple[int, float], Array] = {}
    for summand, summand_c in summands(trace.formula, c):
        for variable, power, coefficients in _powers(summand, summand_c):
            if variable.id not in trace.norms:
                raise UnrecognisedError
            key = variable.id, power
            totals[key] = totals.get(key, 0) + coefficients
    return totals


def _powers(summand: Expression, c: Array) -> Iterator[tuple[Expression, float, Array]]:
    """Yield the triples (variable, power, coefficients) that make up sum(c * summand)."""
    if isinstance(summand, cp.Variable):
        yield summand, 1.0, c
        return
    base = summand.args[0]
    is_scalar = not summand.shape
    if isinstance(summand, Power) and float(summand.p.value) > 1:
        yield _power_of(base, float(summand.p.value), c)
    elif isinstance(summand, cp.quad_over_lin) and summand.args[1].is_constant() and is_scalar:
        # A sum of squares over a constant, which is how cvxpy writes `sum_squares`.
        yield _power_of(base, 2.0, np.full(base.shape, c / summand.args[1].value))
    elif isinstance(summand, cp.norm1) and is_scalar and base.is_nonneg():
        # No entry is negative, so this norm is a plain sum.
        for inner, inner_c in summands(base, np.full(base.shape, c)):
            yield from _powers(inner, inner_c)
    else:
        raise UnrecognisedError


def _power_of(base: Expression, power: float, c: Array) -> tuple[Expression, float, Array]:
    """The triple for sum(c * base^power), where `base` is a multiple of a variable."""
    variable, multiples = _as_multiple(base)
    return variable, power, c * multiples**power


def _as_multiple(node: Expression) -> tuple[Expression, Array]:
    """Read a node as `multiples * variable`, entry by entry. Returns (variable, |multiples|)."""
    plain = list(summands(node, np.ones(node.shape)))
    if len(plain) != 1:
        raise UnrecognisedError
    variable, multiples = plain[0]
    if not isinstance(variable, cp.Variable) or variable.shape != node.shape:
        raise UnrecognisedError
    marks = _marks(node)
    [(_, marked)] = summands(node, marks)
    if not _same(marked, marks * multiples):
        raise UnrecognisedError
    return variable, np.abs(multiples)


def _marks(node: Expression) -> Array:
    """A distinct number between 1 and 3 for each entry of the node.

    They tell whether entry m depends on kernel m alone. If it does, then weighting the entries by
    their marks multiplies kernel m's coefficient by mark m.
    """
    return np.asarray(2 + np.sin(1.0 + positions(node)))


def _same(a: Array, b: Array) -> bool:
    """Whether two arrays are equal but for rounding."""
    return bool((np.abs(a - b) <= ROUNDING * np.abs(b)).all())
