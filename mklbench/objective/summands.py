"""Splits a cvxpy expression into its summands, by pushing coefficients through its linear atoms."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum

from mklbench.core.arrays import Array
from mklbench.objective.formula import Expression


class UnrecognisedError(Exception):
    """The formula does not have the form that is being looked for."""


def summands(node: Expression, c: Array) -> Iterator[tuple[Expression, Array]]:
    """Yield pairs (summand, coefficients) whose weighted sums add up to sum(c * node).

    Each summand is a variable or a non-linear atom. A nonzero constant raises UnrecognisedError.
    """
    if node.is_constant():
        if np.any(c * _dense(node.value)):
            raise UnrecognisedError
    elif isinstance(node, cp.Variable) or not node.is_atom_affine():
        yield node, c
    elif isinstance(node, AddExpression):
        for arg in node.args:
            sources = np.broadcast_to(positions(arg), c.shape)
            yield from summands(arg, _gathered(c, sources, arg))
    else:
        for which, arg in enumerate(node.args):
            if not arg.is_constant():
                yield from summands(arg, _pulled_back(node, which, c))


def positions(node: Expression) -> Array:
    """The numbers 0, 1, 2, ... in the shape of the node."""
    return np.arange(node.size).reshape(node.shape)


def _dense(value: Any) -> Array:
    """A cvxpy value, which may be a sparse matrix, as an array of floats."""
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value, dtype=float)


def _gathered(c: Array, sources: Array, arg: Expression) -> Array:
    """Add up the coefficients `c` by the position in `arg` that each entry was copied from."""
    return np.bincount(np.ravel(sources).astype(int), c.ravel(), arg.size).reshape(arg.shape)


def _pulled_back(node: Expression, which: int, c: Array) -> Array:
    """The coefficients of argument `which` of a linear atom, given those, `c`, of its result.

    They are the p for which sum(c * node) = sum(p * argument), with other variables at zero.
    """
    arg = node.args[which]
    if isinstance(node, index | special_index | Promote):  # these only copy entries
        return _gathered(c, node.numeric([positions(arg)]), arg)
    if isinstance(node, Sum) and not node.shape:
        return np.full(arg.shape, c)
    if not node.is_dcp():
        raise UnrecognisedError
    # The atom's arguments, with zeros for those that are not constant.
    values = [_dense(x.value) if x.is_constant() else np.zeros(x.shape) for x in node.args]
    if isinstance(node, cp.multiply) and arg.shape == node.shape:
        return np.asarray(c * values[1 - which])
    if np.any(node.numeric(values)):  # it adds a constant
        raise UnrecognisedError
    # Any other linear atom is probed, with one entry of the argument at 1 and the rest at 0.
    pulled = np.zeros(arg.shape)
    probe = values[which]
    for entry in np.ndindex(arg.shape):
        probe[entry] = 1
        pulled[entry] = np.vdot(c, _dense(node.numeric(values)))
        probe[entry] = 0
    return pulled
