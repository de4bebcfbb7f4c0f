"""Second-order cones {(t, x): |x| <= t} under Nesterov-Todd scaling.

Many cones share one flat vector. Cone j lies from starts[j] up to starts[j + 1], t first.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part
from mklbench.solvers.interior.pairs import Pairs


class Scaled(NamedTuple):
    """The cones s = (t, scales v) with their duals z, linearised with the heads t eliminated.

    The heads' equation is  z_0 + dz_0 = cost + bend dt - left right.dt.
    """

    at: Pairs
    starts: Array
    first: Array  # each cone's first coefficient
    scales: Array
    w: Array
    eta: Array
    y: Array  # scales w / eta^2
    compliance: Array  # a head's step for each unit of its residual
    cost: Array
    left: Array  # empty without a coupling's rank-one term
    right: Array


@part
def _inner(x: Array, y: Array, a: int, b: int) -> float:
    """The inner product of the two tails."""
    total = 0.0
    for i in range(a + 1, b):
        total += x[i] * y[i]
    return total


@part
def _determinant(x: Array, a: int, b: int) -> float:
    tail = np.sqrt(_inner(x, x, a, b))
    return float((x[a] - tail) * (x[a] + tail))


@compiled
def scaling(s: Array, z: Array, starts: Array) -> tuple[Array, Array]:
    """(w, eta), for the W with W^2 z = s. W^2 = eta^2 (2 w w' - J), and J = diag(1, -1, ...)."""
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


@part
def _apply(w: Array, eta: Array, x: Array, power: float, starts: Array) -> Array:
    """W x for power 1, and its inverse for -1."""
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


@part
def aim(scaled: Scaled, step: Pairs, trust: float, mu: float) -> Array:
    """The z that meets s at the product mu, allowing for the second-order term of `step`."""
    w, eta, starts, z, (ds, dz) = scaled.w, scaled.eta, scaled.starts, scaled.at.price, step
    point = _apply(w, eta, z, 1.0, starts)
    left, right = _apply(w, eta, ds, -1.0, starts), _apply(w, eta, dz, 1.0, starts)
    out = np.empty_like(z)
    for j in range(len(eta)):
        a, b = starts[j], starts[j + 1]
        # Solve point o out = mu e - left o right, where o is the Jordan product.
        head = mu - trust * (left[a] * right[a] + _inner(left, right, a, b))
        for i in range(a + 1, b):
            out[i] = -trust * (left[a] * right[i] + right[a] * left[i])
        out[a] = (point[a] * head - _inner(point, out, a, b)) / _determinant(point, a, b)
        for i in range(a + 1, b):
            out[i] = (out[i] - out[a] * point[i]) / point[a]
    return _apply(w, eta, out, -1.0, starts)


@part
def reach(x: Array, dx: Array, starts: Array) -> float:
    """The reciprocal of the longest step along dx that stays in every cone."""
    found = 0.0
    for j in range(len(starts) - 1):
        a, b = starts[j], starts[j + 1]
        root = np.sqrt(_determinant(x, a, b))
        head = (x[a] * dx[a] - _inner(x, dx, a, b)) / root
        shift = (head + dx[a]) / (x[a] + root)
        tail = 0.0
        for i in range(a + 1, b):
            tail += (dx[i] - shift * x[i]) ** 2
        found = max(found, (np.sqrt(tail) - head) / root)
    return found


@compiled
def eliminate(
    w: Array, eta: Array, bend: Array, scales: Array, starts: Array, first: Array, ridge: Array
) -> tuple[Array, Array, Array, Array]:
    """y and the compliance, and the diagonal and kappa of the `Curvature` that the heads leave."""
    y, diagonal = np.empty_like(w), ridge.copy()
    compliance, kappa = np.empty_like(eta), np.empty_like(eta)
    for j in range(len(eta)):
        a, square = starts[j], eta[j] ** 2
        compliance[j] = square / (2 * w[a] ** 2 - 1 + bend[j] * square)
        kappa[j], y[a] = 2 * (bend[j] * square - 1) * compliance[j], 0.0
        for i in range(a + 1, starts[j + 1]):
            y[i] = scales[i] / square * w[i]
            diagonal[first[j] + i - a - 1] += scales[i] ** 2 / square
    return y, compliance, diagonal, kappa


@part
def residuals(scaled: Scaled, pull: Array, aims: Array) -> tuple[Array, Array]:
    """Of the coefficients' equations and the heads', with the duals that are aimed at."""
    r, r_t = pull.copy(), np.empty_like(scaled.cost)
    for j in range(len(r_t)):
        a = scaled.starts[j]
        r_t[j], own = aims[a] - scaled.cost[j], r[scaled.first[j] :]
        for i in range(scaled.starts[j + 1] - a - 1):
            own[i] += scaled.scales[a + 1 + i] * aims[a + 1 + i]
    return r, r_t


@part
def eliminated(scaled: Scaled, r: Array, r_t: Array) -> Array:
    """`r`, changed in place by what the heads' residuals add to it."""
    for j in range(len(r_t)):
        a, own = scaled.starts[j], r[scaled.first[j] :]
        size = 2 * scaled.w[a] * scaled.compliance[j] * r_t[j]
        for i in range(scaled.starts[j + 1] - a - 1):
            own[i] += size * scaled.y[a + 1 + i]
    return r


@part
def head_step(scaled: Scaled, dv: Array, r_t: Array) -> Array:
    dt = np.empty_like(r_t)
    for j in range(len(r_t)):
        a, own, along = scaled.starts[j], dv[scaled.first[j] :], 0.0
        for i in range(scaled.starts[j + 1] - a - 1):
            along += scaled.y[a + 1 + i] * own[i]
        dt[j] = scaled.compliance[j] * (r_t[j] + 2 * scaled.w[a] * along)
    return dt


@part
def step(scaled: Scaled, dv: Array, dt: Array, aims: Array) -> Pairs:
    """Towards the duals `aims`. With their product fixed, z falls by W^-2 ds."""
    w, z, ds, dz = scaled.w, scaled.at.price, np.empty_like(aims), np.empty_like(aims)
    for j in range(len(dt)):
        a, b, own = scaled.starts[j], scaled.starts[j + 1], dv[scaled.first[j] :]
        ds[a] = dt[j]
        for i in range(b - a - 1):
            ds[a + 1 + i] = scaled.scales[a + 1 + i] * own[i]
        along, size = 2 * (w[a] * ds[a] - _inner(w, ds, a, b)), 1 / scaled.eta[j] ** 2
        dz[a] = aims[a] - z[a] - size * (along * w[a] - ds[a])
        for i in range(a + 1, b):
            dz[i] = aims[i] - z[i] - size * (ds[i] - along * w[i])
    return Pairs(ds, dz)
