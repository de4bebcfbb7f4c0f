"""Second-order cones {(t, x): |x| <= t} under Nesterov-Todd scaling.

Many cones share one flat vector. Cone j lies from starts[j] up to starts[j + 1], t first.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.solvers.interior.pairs import Pairs


@compiled
def _inner(x: Array, y: Array, a: int, b: int) -> float:
    """The inner product of the two tails."""
    total = 0.0
    for i in range(a + 1, b):
        total += x[i] * y[i]
    return total


@compiled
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


@compiled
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


@compiled
def aim(w: Array, eta: Array, z: Array, ds: Array, dz: Array, mu: float, starts: Array) -> Array:
    """The z that meets s at the product mu, allowing for the second-order term of (ds, dz)."""
    point = _apply(w, eta, z, 1.0, starts)
    left, right = _apply(w, eta, ds, -1.0, starts), _apply(w, eta, dz, 1.0, starts)
    out = np.empty_like(z)
    for j in range(len(eta)):
        a, b = starts[j], starts[j + 1]
        # Solve point o out = mu e - left o right, where o is the Jordan product.
        head = mu - left[a] * right[a] - _inner(left, right, a, b)
        for i in range(a + 1, b):
            out[i] = -left[a] * right[i] - right[a] * left[i]
        out[a] = (point[a] * head - _inner(point, out, a, b)) / _determinant(point, a, b)
        for i in range(a + 1, b):
            out[i] = (out[i] - out[a] * point[i]) / point[a]
    return _apply(w, eta, out, -1.0, starts)


@compiled
def _reach(x: Array, dx: Array, starts: Array) -> float:
    """The reciprocal of the longest step along dx that stays in every cone."""
    reach = 0.0
    for j in range(len(starts) - 1):
        a, b = starts[j], starts[j + 1]
        root = np.sqrt(_determinant(x, a, b))
        head = (x[a] * dx[a] - _inner(x, dx, a, b)) / root
        shift = (head + dx[a]) / (x[a] + root)
        tail = 0.0
        for i in range(a + 1, b):
            tail += (dx[i] - shift * x[i]) ** 2
        reach = max(reach, (np.sqrt(tail) - head) / root)
    return reach


@compiled
def step(
    at: Pairs, w: Array, eta: Array, ds: Array, aims: Array, starts: Array
) -> tuple[Pairs, float]:
    """Towards the duals `aims` as s moves by ds, and the reciprocal of its greatest length."""
    dz = np.empty_like(ds)
    for j in range(len(eta)):
        a, b = starts[j], starts[j + 1]
        # With their product fixed, z falls by W^-2 ds.
        along, size = 2 * (w[a] * ds[a] - _inner(w, ds, a, b)), 1 / eta[j] ** 2
        dz[a] = aims[a] - at.price[a] - size * (along * w[a] - ds[a])
        for i in range(a + 1, b):
            dz[i] = aims[i] - at.price[i] - size * (ds[i] - along * w[i])
    return Pairs(ds, dz), max(_reach(at.slack, ds, starts), _reach(at.price, dz, starts))


@compiled
def tails(w: Array, eta: Array, scales: Array, starts: Array) -> tuple[Array, Array]:
    """scales / eta^2, times w and times scales."""
    y, diagonal = np.empty_like(w), np.empty_like(w)
    for j in range(len(eta)):
        for i in range(starts[j], starts[j + 1]):
            size = scales[i] / eta[j] ** 2
            y[i], diagonal[i] = size * w[i], size * scales[i]
    return y, diagonal


@compiled
def add_tails(
    base: Array, y: Array, gains: Array, r_t: Array, starts: Array, first: Array
) -> Array:
    """`base`, with each tail of y times gains r_t added from the coefficient first[j] on."""
    out = base.copy()
    for j in range(len(gains)):
        source, target = y[starts[j] + 1 : starts[j + 1]], out[first[j] :]
        for i in range(len(source)):
            target[i] += gains[j] * r_t[j] * source[i]
    return out


@compiled
def along_tails(
    base: Array, y: Array, gains: Array, x: Array, starts: Array, first: Array
) -> Array:
    """The transpose: `base`, with gains times each tail's product with its coefficients in x."""
    out = base.copy()
    for j in range(len(first)):
        source, own, total = y[starts[j] + 1 : starts[j + 1]], x[first[j] :], 0.0
        for i in range(len(source)):
            total += source[i] * own[i]
        out[j] += gains[j] * total
    return out
