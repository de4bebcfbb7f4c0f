"""Traces a formula with one variable in place of each kind of norm, to lay bare its structure.

The result is a small cvxpy expression in M-vectors of norms, rather than in all the coefficients.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

import cvxpy as cp

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Components, Expression, HasFormula

T = TypeVar("T")
REMEMBERED = 32  # readings for each set of factors


class TracedNorm(NamedTuple):
    """One kind of norm, |weights_m v_m|, and the variable that stands for it."""

    variable: Expression  # (M,)
    weights: Array  # (R,)


class _StandIns(Components):
    """Components that hand a formula a plain variable for each kind of norm that it asks for."""

    def __init__(self, spectra: Spectra) -> None:
        super().__init__(spectra)
        self.norms: list[TracedNorm] = []

    def weighted(self, weights: Array) -> Expression:
        """Give the variable that stands for this norm, which is the same for equal weights."""
        weights = abs(weights + 0 * self.spectra.mu)  # one number may stand for all
        for norm in self.norms:
            if (norm.weights == weights).all():
                return norm.variable
        variable = cp.Variable(len(self), nonneg=True)
        self.norms.append(TracedNorm(variable, weights))
        return variable


class Trace:
    """A penalty's formula and constraints, as expressions in the variables of `norms`."""

    def __init__(self, penalty: HasFormula, spectra: Spectra) -> None:
        f = _StandIns(spectra)
        self.formula = penalty.formula(f)
        self.constraints = list(penalty.constraints(f))
        trees = (self.formula, *self.constraints)
        used_ids = {variable.id for tree in trees for variable in tree.variables()}
        self.uses_coefficients = f.v.id in used_ids
        self.norms = {norm.variable.id: norm for norm in f.norms if norm.variable.id in used_ids}

    def is_increasing(self) -> bool:
        """Whether cvxpy can prove the formula convex and increasing in the norms.

        That is so if it stays convex when each norm is replaced by a convex function.
        """
        convex = {id(t): cp.abs(cp.Variable(t.shape)) for t, _ in self.norms.values()}
        if not self.formula.tree_copy(convex).is_convex():
            return False
        return all(constraint.tree_copy(convex).is_dcp() for constraint in self.constraints)


_readings: WeakKeyDictionary[Spectra, dict[object, tuple[object, object]]] = WeakKeyDictionary()


def remembered(read: Callable[[Trace, Spectra], T], penalty: HasFormula, spectra: Spectra) -> T:
    """Return what `read` makes of the penalty's trace, cached since a path asks at every lam.

    What `read` returns must not hold `spectra`, which could then never be freed.
    """
    known = _readings.setdefault(spectra, {})
    key = read, id(penalty)
    if key not in known:
        if len(known) >= REMEMBERED:
            oldest = next(iter(known))
            del known[oldest]
        # The penalty is held, so that no other object takes its id.
        known[key] = penalty, read(Trace(penalty, spectra), spectra)
    return cast(T, known[key][1])
