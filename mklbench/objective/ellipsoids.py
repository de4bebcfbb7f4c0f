"""Distances to the ellipsoids {D a : |a| <= 1}, which are the dual balls of the norms |D v|.

D is diagonal, with the entries `axes`. Block m, which is one kernel's, lies from starts[m] up to
starts[m + 1]. Each block needs its own scalar root, which is a loop, so these are compiled.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.loops import span

MAX_NEWTON_STEPS = 100
MULTIPLIER_TOL, GAUGE_TOL = 1e-15, 1e-14  # relative errors


@compiled
def _multiplier(u: Array, axes: Array, size: float) -> float:
    """Find the Lagrange multiplier of projecting u on the ellipsoid, enlarged `size` times.

    It is the tau >= 0 at which |D u / (D^2 + tau)| = size, or 0 if u lies inside.
    """
    tau = 0.0
    for _ in range(MAX_NEWTON_STEPS):
        square = slope = 0.0
        for i in range(len(u)):
            inverse = 1 / (axes[i] ** 2 + tau)
            term = (axes[i] * u[i] * inverse) ** 2
            square += term
            slope += term * inverse
        excess = np.sqrt(square) / size - 1
        if not excess > MULTIPLIER_TOL:
            break
        # The reciprocal of the norm is concave in tau, so Newton rises to the root.
        tau += excess * square / slope
    return tau


@compiled
def residuals(u: Array, axes: Array, starts: Array) -> Array:
    """Subtract from u its projection on each block's ellipsoid, which gives the prox of |D v|."""
    out = np.empty_like(u)
    for m in range(len(starts) - 1):
        a, b = starts[m], starts[m + 1]
        tau = _multiplier(u[a:b], axes[a:b], 1.0)
        for i in range(a, b):
            out[i] = u[i] * tau / (axes[i] ** 2 + tau)
    return out


@compiled
def gauges(u: Array, axes: Array, margins: Array, starts: Array, exact_from: float) -> Array:
    """Find for each block the least s that brings u / s within `margins` of its ellipsoid.

    That s is the size of u in the dual of the norm |D v| + margin |v|. Below `exact_from`, an
    upper bound may stand in for it.
    """
    out = np.zeros(len(margins))
    for m in range(len(margins)):
        size = 0.0
        for i in span(starts, m):
            size += (u[i] / (axes[i] + margins[m])) ** 2
        size = np.sqrt(size)  # exact without a margin, and never too small
        if not (size > exact_from and margins[m] > 0):
            out[m] = size
            continue
        # Newton's method on: the distance from u to size times the ellipsoid = size * margin.
        a, b = starts[m], starts[m + 1]
        for _ in range(MAX_NEWTON_STEPS):
            tau = _multiplier(u[a:b], axes[a:b], size)
            square = weighted = 0.0
            for i in range(a, b):
                direction = u[i] / (axes[i] ** 2 + tau)
                square += direction**2
                weighted += (axes[i] * direction) ** 2
            distance = tau * np.sqrt(square)
            step = (distance - size * margins[m]) / (np.sqrt(weighted / square) + margins[m])
            size += step
            if abs(step) <= GAUGE_TOL * size:
                break
        out[m] = size
    return out
