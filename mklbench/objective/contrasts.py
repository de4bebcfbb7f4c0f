"""A change of the rows, under which a risk's Hessian is diagonal.

With that matrix T, the Hessian in f is T' diag(curvature) T. So a Newton step is a weighted least
squares on the rows T f, even if the loss is not a sum over rows.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled


class Contrasts:
    """The identity, which serves a loss that is a sum over rows."""

    def of(self, x: Array) -> Array:
        """T x, for (n,) outputs or for each of (k, n)."""
        return x

    def undone(self, z: Array) -> Array:
        """The (n,) outputs x for which T x = z."""
        return z

    def to_rows(self, g: Array) -> Array:
        """T' g, which turns an (n,) gradient in the contrasts into one in the outputs."""
        return g

    def from_rows(self, a: Array) -> Array:
        """The (n,) gradient g for which T' g = a."""
        return a


PLAIN = Contrasts()


class Running(Contrasts):
    """Each row less a running mean of the rows before it in `order`.

    The i-th row in that order enters the mean with the weight shares[i].
    """

    def __init__(self, order: Array, shares: Array) -> None:
        self.order, self.shares = order, shares

    def of(self, x: Array) -> Array:
        rows = np.ascontiguousarray(x, float).reshape(-1, len(self.order))
        return _less_mean(rows, self.order, self.shares).reshape(x.shape)

    def undone(self, z: Array) -> Array:
        x = np.empty(len(z))
        ordered = z[self.order]
        moves = self.shares * ordered  # of the mean
        x[self.order] = ordered + moves.cumsum() - moves
        return x

    def to_rows(self, g: Array) -> Array:
        return _with_tails(g, self.order, self.shares, True)

    def from_rows(self, a: Array) -> Array:
        return _with_tails(a, self.order, self.shares, False)


@compiled
def _less_mean(rows: Array, order: Array, shares: Array) -> Array:
    """Subtract the running mean along each of the (k, n) rows."""
    out = np.empty_like(rows)
    for k in range(len(rows)):
        source, target = rows[k], out[k]
        for i in range(len(order)):  # a copy in order brings the row into the cache
            target[i] = source[i]
        mean = 0.0
        for i in range(len(order)):
            x = target[order[i]]
            target[order[i]] = x - mean
            mean = (1 - shares[i]) * mean + shares[i] * x
    return out


@compiled
def _with_tails(x: Array, order: Array, shares: Array, to_rows: bool) -> Array:
    """Convert a gradient either way, by  g_i = a_i + shares_i (the sum of the later a)."""
    out = np.empty_like(x)
    tail = 0.0
    for i in range(len(order) - 1, -1, -1):
        at = order[i]
        if to_rows:
            out[at] = x[at] - shares[i] * tail
            tail += out[at]
        else:
            out[at] = x[at] + shares[i] * tail
            tail += x[at]
    return out
