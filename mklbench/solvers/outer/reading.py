"""Finds the outer function of a penalty's formula, and the fastest method that minimises it.

The outer function gives the penalty in terms of the kernels' norms t.
"""

import pickle
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Expression
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.objective.summands import UnrecognisedError, summands
from mklbench.objective.tracing import Trace, remembered
from mklbench.solvers.outer.cones import Cones
from mklbench.solvers.outer.function import Outer
from mklbench.solvers.outer.groups import as_latent, groups_of
from mklbench.solvers.outer.latent import MOST_COPIES
from mklbench.solvers.outer.norm_sum import NormSum
from mklbench.solvers.outer.sorted_sum import SortedSum


class Composite(NamedTuple):
    """A penalty Omega(v) = outer(t), with the norms t_m = |weights_m v_m|."""

    outer: Outer
    weights: Array  # (R,)


def composite(penalty: Penalty, spectra: Spectra) -> Composite | None:
    """Read the penalty as a convex, increasing function of one kind of norm, if it is one."""
    return None if isinstance(penalty, NonConvex) else remembered(_read, penalty, spectra)


# The folds have their own factors, but mostly the same outer function.
_compiled: WeakValueDictionary[bytes, Outer] = WeakValueDictionary()


def _read(trace: Trace, spectra: Spectra) -> Composite | None:
    """Read a traced formula as a sorted sum if it is one, and else as a cone programme.

    Return None unless it is an increasing function of one kind of norm, with no weight of zero.
    """
    if trace.uses_coefficients or len(trace.norms) != 1:
        return None
    [(t, weights)] = trace.norms.values()
    if not weights.all():
        return None
    with suppress(UnrecognisedError):
        return Composite(SortedSum(_sorted_weights(trace, t)), weights)

    # Formulas with equal outlines share one compiled programme. In all of them t is variable 0.
    numbers = {t.id: 0}
    outlines = [_outline(tree, numbers) for tree in (trace.formula, *trace.constraints)]
    key = pickle.dumps(outlines)
    outer = _compiled.get(key)
    if outer is None:
        if not trace.is_increasing():
            return None
        outer = _compiled[key] = _fastest(Cones(t, trace.formula, trace.constraints))
    return Composite(outer, weights)


def _fastest(cones: Cones) -> Outer:
    """Give the cone programme a faster method, if it is a sum of the norms of groups."""
    groups = groups_of(cones)
    if groups is None:
        return cones
    latent = as_latent(groups)
    if latent and len(latent.kernels) <= MOST_COPIES * len(latent.slopes):
        cones.latent = latent  # which lets the native solver take the penalty
    elif NormSum.takes(groups):
        return NormSum(groups, cones)
    return cones


def _outline(node: Any, numbers: dict[int, int]) -> object:
    """Describe a cvxpy tree by plain values, with its variables numbered as they are met.

    Trees that differ only in the identity of their variables then have equal outlines.
    """
    if isinstance(node, cp.Variable):
        return numbers.setdefault(node.id, len(numbers)), node.shape, node.attributes
    if isinstance(node, cp.Constant | cp.Parameter):
        return node.value
    if isinstance(node, list):
        return [_outline(item, numbers) for item in node]
    if not isinstance(node, cp.Expression | cp.Constraint):
        return node
    data = node.get_data() or []
    if isinstance(node, cp.Constraint):
        data = data[:-1]  # the last is its id
    return type(node).__name__, _outline([*node.args, *data], numbers)


def _sorted_weights(trace: Trace, t: Expression) -> Array:
    """The weights w for which the formula is sum_k w_k (the k-th largest of t).

    Raise UnrecognisedError unless it is a sum of `dotsort`, `sum_largest`, `max` and `sum` of t.
    """
    total = np.zeros(t.size)
    for summand, multiples in summands(trace.formula, np.ones(trace.formula.shape)):
        if summand is t and np.ptp(multiples) == 0:
            weights = np.ones(t.size)
        elif isinstance(summand, cp.dotsort) and summand.args[0] is t:
            weights = np.ravel(summand.args[1].value)
        elif isinstance(summand, cp.sum_largest | cp.max) and summand.args[0] is t:
            n_largest = getattr(summand, "k", 1)  # 1 for `max`; it may be a fraction
            weights = np.clip(n_largest - np.arange(t.size), 0, 1)
        else:
            raise UnrecognisedError
        weights = np.max(multiples) * weights
        if weights.min() < 0:
            raise UnrecognisedError
        total[: len(weights)] += np.sort(weights)[::-1]
    if trace.constraints or not total.any():
        raise UnrecognisedError
    return total
