"""The arithmetic of second-order cones {(t, x): |x| <= t} under Nesterov-Todd scaling.

A cone's slack s and its price z both lie in the cone. The scaling is the matrix W with W^2 z = s.
It takes both to one point, W z = W^-1 s, at which a step treats them alike.

Many cones share one flat vector. Cone j lies from a = starts[j] up to b = starts[j + 1]. Its head t
is at a, and its tail x follows.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine
from mklbench.solvers.interior.pairs import Pairs


class ScaledCones(NamedTuple):
    """The cones s = (t, scales v) with their prices z, linearised with the heads t eliminated.

    The heads' equation is  z_0 + dz_0 = cost + bend dt - left right.dt.
    """

    at: Pairs
    starts: Array
    first: Array  # each cone's first coefficient in v
    scales: Array
    w: Array  # with eta, the scaling W; see `scaling`
    eta: Array
    y: Array  # scales w / eta^2
    compliance: Array  # a head's step for each unit of its residual
    cost: Array  # the penalty's slope in each head
    left: Array  # empty without a coupling's rank-one term
    right: Array


@subroutine
def _inner(x: Array, y: Array, a: int, b: int) -> float:
    """The inner product of the tails of x and y, in the cone that lies from a up to b."""
    total = 0.0
    for i in range(a + 1, b):
        total += x[i] * y[i]
    return total


@subroutine
def _determinant(x: Array, a: int, b: int) -> float:
    """t^2 - |x|^2, which is positive inside the cone."""
    tail = np.sqrt(_inner(x, x, a, b))
    return float((x[a] - tail) * (x[a] + tail))


@compiled
def scaling(s: Array, z: Array, starts: Array) -> tuple[Array, Array]:
    """Find the scaling as (w, eta), where W^2 = eta^2 (2 w w' - J) and J = diag(1, -1, ...)."""
    w, eta = np.empty_like(s), np.empty(len(starts) - 1)
    for j in range(len(eta)):
        a, b = starts[j], starts[j + 1]
        primal, dual = np.sqrt(_determinant(s, a, b)), np.sqrt(_determinant(z, a, b))
        norm = np.sqrt(2 + 2 * (s[a] * z[a] + _inner(s, z, a, b)) / (primal * dual))
        for i in range(a + 1, b):
            w[i] = s[i] / (primal * norm) - z[i] / (dual * norm)
        w[a] = np.sqrt(1 + _inner(w, w, a, b))
        eta[j] = np.sqrt(primal / dual)
    return w, eta


@subroutine
def _apply(w: Array, eta: Array, x: Array, power: float, starts: Array) -> Array:
    """Multiply x by W if `power` is 1, or by its inverse if it is -1."""
    out = np.empty_like(x)
    for j in range(len(eta)):
        a, b = starts[j], starts[j + 1]
        size = eta[j] if power > 0 else 1 / eta[j]
        along = _inner(w, x, a, b)
        out[a] = size * (w[a] * x[a] + power * along)
        shift = power * x[a] + along / (1 + w[a])
        for i in range(a + 1, b):
            out[i] = size * (x[i] + shift * w[i])
    return out


@subroutine
def aim(scaled: ScaledCones, step: Pairs, trust: float, product: float) -> Array:
    """The prices whose products with the slacks are `product`, to second order along `step`.

    The second-order term counts by the share `trust`. This is `pairs.aim` for cones.
    """
    w, eta, starts = scaled.w, scaled.eta, scaled.starts
    z = scaled.at.price
    ds, dz = step
    point = _apply(w, eta, z, 1.0, starts)
    left, right = _apply(w, eta, ds, -1.0, starts), _apply(w, eta, dz, 1.0, starts)
    out = np.empty_like(z)
    for j in range(len(eta)):
        a, b = starts[j], starts[j + 1]
        # Solve point o out = product e - left o right, where o is the Jordan product.
        head = product - trust * (left[a] * right[a] + _inner(left, right, a, b))
        for i in range(a + 1, b):
            out[i] = -trust * (left[a] * right[i] + right[a] * left[i])
        out[a] = (point[a] * head - _inner(point, out, a, b)) / _determinant(point, a, b)
        for i in range(a + 1, b):
            out[i] = (out[i] - out[a] * point[i]) / point[a]
    return _apply(w, eta, out, -1.0, starts)


@subroutine
def reach(x: Array, dx: Array, starts: Array) -> float:
    """The reciprocal of the longest step along dx that keeps x in every cone.

    Each cone is mapped onto itself so that x goes to (root, 0), and dx to (head, tail). A step of
    length l then stays inside as long as l (|tail| - head) <= root.
    """
    fastest_fall = 0.0
    for j in range(len(starts) - 1):
        a, b = starts[j], starts[j + 1]
        root = np.sqrt(_determinant(x, a, b))
        head = (x[a] * dx[a] - _inner(x, dx, a, b)) / root
        shift = (head + dx[a]) / (x[a] + root)
        tail = 0.0
        for i in range(a + 1, b):
            tail += (dx[i] - shift * x[i]) ** 2
        fastest_fall = max(fastest_fall, (np.sqrt(tail) - head) / root)
    return fastest_fall


@compiled
def eliminate(
    w: Array, eta: Array, bend: Array, scales: Array, starts: Array, first: Array, ridge: Array
) -> tuple[Array, Array, Array, Array]:
    """Eliminate the heads from the Newton system.

    Returns the y and compliance of `ScaledCones`, and the diagonal and kappa of the `Curvature`.
    """
    y, diagonal = np.empty_like(w), ridge.copy()
    compliance, kappa = np.empty_like(eta), np.empty_like(eta)
    for j in range(len(eta)):
        a = starts[j]
        square = eta[j] ** 2
        compliance[j] = square / (2 * w[a] ** 2 - 1 + bend[j] * square)
        kappa[j] = 2 * (bend[j] * square - 1) * compliance[j]
        y[a] = 0.0
        for i in range(a + 1, starts[j + 1]):
            y[i] = scales[i] / square * w[i]
            diagonal[first[j] + i - a - 1] += scales[i] ** 2 / square
    return y, compliance, diagonal, kappa


@subroutine
def residuals(scaled: ScaledCones, pull: Array, aims: Array) -> tuple[Array, Array]:
    """The residuals of the coefficients' equations and of the heads', at the prices `aims`."""
    r, r_t = pull.copy(), np.empty_like(scaled.cost)
    for j in range(len(r_t)):
        a = scaled.starts[j]
        r_t[j] = aims[a] - scaled.cost[j]
        cone_r = r[scaled.first[j] :]
        for i in range(scaled.starts[j + 1] - a - 1):
            cone_r[i] += scaled.scales[a + 1 + i] * aims[a + 1 + i]
    return r, r_t


@subroutine
def eliminated(scaled: ScaledCones, r: Array, r_t: Array) -> Array:
    """Add to the coefficients' residuals r what the heads' residuals r_t pass on, and return r."""
    for j in range(len(r_t)):
        a = scaled.starts[j]
        cone_r = r[scaled.first[j] :]
        size = 2 * scaled.w[a] * scaled.compliance[j] * r_t[j]
        for i in range(scaled.starts[j + 1] - a - 1):
            cone_r[i] += size * scaled.y[a + 1 + i]
    return r


@subroutine
def head_step(scaled: ScaledCones, dv: Array, r_t: Array) -> Array:
    """The step dt of the eliminated heads, given the step dv of the coefficients."""
    dt = np.empty_like(r_t)
    for j in range(len(r_t)):
        a = scaled.starts[j]
        cone_dv = dv[scaled.first[j] :]
        along = 0.0
        for i in range(scaled.starts[j + 1] - a - 1):
            along += scaled.y[a + 1 + i] * cone_dv[i]
        dt[j] = scaled.compliance[j] * (r_t[j] + 2 * scaled.w[a] * along)
    return dt


@subroutine
def step(scaled: ScaledCones, dv: Array, dt: Array, aims: Array) -> Pairs:
    """The step (ds, dz) towards the prices `aims`. At a fixed product, z falls by W^-2 ds."""
    w, z = scaled.w, scaled.at.price
    ds, dz = np.empty_like(aims), np.empty_like(aims)
    for j in range(len(dt)):
        a, b = scaled.starts[j], scaled.starts[j + 1]
        cone_dv = dv[scaled.first[j] :]
        ds[a] = dt[j]
        for i in range(b - a - 1):
            ds[a + 1 + i] = scaled.scales[a + 1 + i] * cone_dv[i]
        along = 2 * (w[a] * ds[a] - _inner(w, ds, a, b))
        size = 1 / scaled.eta[j] ** 2
        dz[a] = aims[a] - z[a] - size * (along * w[a] - ds[a])
        for i in range(a + 1, b):
            dz[i] = aims[i] - z[i] - size * (ds[i] - along * w[i])
    return Pairs(ds, dz)
