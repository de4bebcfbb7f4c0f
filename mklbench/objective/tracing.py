"""A formula as a function of M-vectors of norms, in place of all the coefficients."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast
from weakref import WeakKeyDictionary

import cvxpy as cp

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Components, Expression

if TYPE_CHECKING:
    from mklbench.objective.penalty import Penalty

T = TypeVar("T")
REMEMBERED = 32  # findings for each set of factors


class _StandIns(Components):
    """Each kind of norm is one variable."""

    def __init__(self, spectra: Spectra) -> None:
        super().__init__(spectra)
        self.kinds: list[tuple[Expression, Array]] = []

    def weighted(self, weights: Array) -> Expression:
        weights = abs(weights + 0 * self.spectra.mu)
        for variable, known in self.kinds:
            if (known == weights).all():
                return variable
        self.kinds.append((cp.Variable(len(self), nonneg=True), weights))
        return self.kinds[-1][0]


class Trace:
    def __init__(self, penalty: "Penalty", spectra: Spectra) -> None:
        f = _StandIns(spectra)
        self.formula, self.constraints = penalty.formula(f), list(penalty.constraints(f))
        parts = (self.formula, *self.constraints)
        used = {variable.id for part in parts for variable in part.variables()}
        self.uses_coefficients = f.v.id in used
        # By its variable's id: a kind of norm, and its weights (R,)
        self.norms = {t.id: (t, weights) for t, weights in f.kinds if t.id in used}

    def is_increasing(self) -> bool:
        """And convex, by cvxpy's rules: it stays so when the norms are convex functions."""
        convex = {id(t): cp.abs(cp.Variable(t.shape)) for t, _ in self.norms.values()}
        return bool(self.formula.tree_copy(convex).is_convex()) and all(
            constraint.tree_copy(convex).is_dcp() for constraint in self.constraints
        )


_findings: WeakKeyDictionary[Spectra, dict[object, tuple[object, object]]] = WeakKeyDictionary()


def remembered(read: Callable[[Trace, Spectra], T], penalty: "Penalty", spectra: Spectra) -> T:
    """A path asks at every lam. What `read` returns must not hold `spectra`, or that never dies."""
    known = _findings.setdefault(spectra, {})
    if (key := (read, id(penalty))) not in known:
        if len(known) >= REMEMBERED:
            del known[next(iter(known))]
        known[key] = penalty, read(Trace(penalty, spectra), spectra)
    return cast(T, known[key][1])
