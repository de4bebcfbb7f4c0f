"""Reading `Terms` off a formula's expression tree, so that the formula alone is fast."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.elementwise.power import Power
from cvxpy.constraints import Inequality

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Expression
from mklbench.objective.terms import Coupling, Terms
from mklbench.objective.tracing import Trace, remembered

if TYPE_CHECKING:
    from mklbench.objective.penalty import Penalty


class OutsideError(Exception):
    """The formula is not of the family."""


@dataclass(frozen=True, eq=False)
class Powers(Coupling):
    """sum_m c_m t_m^p, for p > 1"""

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


def recognised(penalty: "Penalty", spectra: Spectra) -> Terms | None:
    found = remembered(_read, penalty, spectra)
    return found and found.scaled(1.0)  # a copy, which the caller may change


def summands(node: Expression, c: Array) -> Iterator[tuple[Expression, Array]]:
    """sum(c * node), as sum(c * part) over parts that are variables or are not linear."""
    if node.is_constant():
        if np.any(c * _dense(node.value)):
            raise OutsideError
    elif isinstance(node, cp.Variable) or not node.is_atom_affine():
        yield node, c
    elif isinstance(node, AddExpression):
        for arg in node.args:
            yield from summands(arg, _gathered(c, np.broadcast_to(_places(arg), c.shape), arg))
    else:
        for position, arg in enumerate(node.args):
            if not arg.is_constant():
                yield from summands(arg, _pulled_back(node, position, c))


def _dense(value: Any) -> Array:
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value, dtype=float)


def _places(node: Expression) -> Array:
    return np.arange(node.size).reshape(node.shape)


def _gathered(c: Array, places: Array, arg: Expression) -> Array:
    return np.bincount(np.ravel(places).astype(int), c.ravel(), arg.size).reshape(arg.shape)


def _pulled_back(node: Expression, position: int, c: Array) -> Array:
    """The coefficients of one argument of a linear atom, given those of its result."""
    arg = node.args[position]
    if isinstance(node, index | special_index | Promote):
        return _gathered(c, node.numeric([_places(arg)]), arg)
    if isinstance(node, Sum) and not node.shape:
        return np.full(arg.shape, c)
    if not node.is_dcp():
        raise OutsideError
    values = [_dense(x.value) if x.is_constant() else np.zeros(x.shape) for x in node.args]
    if isinstance(node, cp.multiply) and arg.shape == node.shape:
        return np.asarray(c * values[1 - position])
    if np.any(node.numeric(values)):
        raise OutsideError
    pulled, probe = np.zeros(arg.shape), values[position]
    for place in np.ndindex(arg.shape):
        probe[place] = 1
        pulled[place] = np.vdot(c, _dense(node.numeric(values)))
        probe[place] = 0
    return pulled


def _coefficients(trace: Trace, c: Array) -> dict[tuple[int, float], Array]:
    """(M,) for each kind of norm and each power of it."""
    found: dict[tuple[int, float], Array] = {}
    for part, own in summands(trace.formula, c):
        for variable, power, coefficients in _powers(part, own):
            if variable.id not in trace.norms:
                raise OutsideError
            found[variable.id, power] = found.get((variable.id, power), 0) + coefficients
    return found


def _powers(part: Expression, c: Array) -> Iterator[tuple[Expression, float, Array]]:
    if isinstance(part, cp.Variable):
        yield part, 1.0, c
        return
    base = part.args[0]
    if isinstance(part, Power) and (power := float(part.p.value)) > 1:
        pass
    elif isinstance(part, cp.quad_over_lin) and part.args[1].is_constant() and not part.shape:
        power, c = 2.0, np.full(base.shape, c / part.args[1].value)
    elif isinstance(part, cp.norm1) and not part.shape and base.is_nonneg():
        for inner, own in summands(base, np.full(base.shape, c)):
            yield from _powers(inner, own)
        return
    else:
        raise OutsideError
    variable, factors = _multiple(base)
    yield variable, power, c * factors**power


def _multiple(node: Expression) -> tuple[Expression, Array]:
    """The variable and the (M,) factors, of a node that is their product."""
    marks = _marks(node)
    plain, marked = (list(summands(node, c)) for c in (np.ones(node.shape), marks))
    if len(plain) != 1 or not isinstance(variable := plain[0][0], cp.Variable):
        raise OutsideError
    if variable.shape != node.shape or not _same(marked[0][1], marks * plain[0][1]):
        raise OutsideError
    return variable, np.abs(plain[0][1])


def _marks(node: Expression) -> Array:
    """Coefficients by which to tell whether entry m depends on kernel m alone."""
    return np.asarray(2 + np.sin(1.0 + _places(node)))


def _same(a: Array, b: Array) -> bool:
    return bool((np.abs(a - b) <= 1e-12 * np.abs(b)).all())


def _radius(trace: Trace) -> float | None:
    radii = []
    for constraint in trace.constraints:
        if not isinstance(constraint, Inequality) or not constraint.args[1].is_constant():
            raise OutsideError
        variable, factors = _multiple(constraint.args[0])
        limits = np.unique(constraint.args[1].value)
        if variable.id not in trace.norms or not constraint.args[0].is_nonneg():
            raise OutsideError
        if (trace.norms[variable.id][1] != 1).any() or (factors != 1).any() or len(limits) > 1:
            raise OutsideError
        radii.append(float(limits[0]))
    return min(radii, default=None)


def _read(trace: Trace, spectra: Spectra) -> Terms | None:
    try:  # on a copy of the spectra, which does not keep them alive
        return Terms(replace(spectra), **_arguments(trace, spectra))
    except OutsideError:
        return None


def _arguments(trace: Trace, spectra: Spectra) -> dict[str, Any]:
    found = _coefficients(trace, np.ones(trace.formula.shape))
    if trace.formula.shape == (len(spectra),):  # a lam for each term must be one for each kernel
        marked = _coefficients(trace, marks := _marks(trace.formula))
        if not all(_same(marked[key], marks * c) for key, c in found.items()):
            raise OutsideError
    arguments: dict[str, Any] = {"radius": _radius(trace)}
    penalised = spectra.ranks == 0
    value: Array | Coupling
    for (kind, power), c in found.items():
        weights, positive = trace.norms[kind][1], (c > 0) | (spectra.ranks == 0)
        if not (c >= 0).all():
            raise OutsideError
        if not c.any():
            continue
        if (weights == 1).all() and power in (1, 2):
            name, value = "slope" if power == 1 else "ridge", c
        elif (weights == 1).all() and positive.all():
            name, value = "coupling", Powers(np.where(c > 0, c, 1), power)
        elif power == 1 and positive.all() and weights.all():
            name, value = "weights", weights * spectra.spread(c)
        else:
            raise OutsideError
        if name in arguments:
            raise OutsideError
        arguments[name], penalised = value, penalised | positive
    bounded = "ridge" in arguments or arguments["radius"]
    if not penalised.all() or ("coupling" in arguments and bounded) or arguments["radius"] == 0:
        raise OutsideError
    return arguments
