"""Distances to the ellipsoids {D a : |a| <= 1}, which are the dual balls of the norms |D v|.

Each block needs its own scalar root, which is a loop, so these are compiled.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled


@compiled
def _multiplier(u: Array, axes: Array, size: float) -> float:
    """The tau >= 0 at which |D u / (D^2 + tau)| = size, or 0 if u is inside size times D."""
    tau = 0.0
    for _ in range(100):
        square = slope = 0.0
        for i in range(len(u)):
            inverse = 1 / (axes[i] ** 2 + tau)
            term = (axes[i] * u[i] * inverse) ** 2
            square += term
            slope += term * inverse
        excess = np.sqrt(square) / size - 1
        if not excess > 1e-15:
            break
        # The reciprocal of the norm is concave in tau, so Newton rises to the root.
        tau += excess * square / slope
    return tau


@compiled
def residuals(u: Array, axes: Array, starts: Array) -> Array:
    """u less its projection on each block's ellipsoid. This is also the prox of |D v|."""
    out = np.empty_like(u)
    for m in range(len(starts) - 1):
        a, b = starts[m], starts[m + 1]
        tau = _multiplier(u[a:b], axes[a:b], 1.0)
        for i in range(a, b):
            out[i] = u[i] * tau / (axes[i] ** 2 + tau)
    return out


@compiled
def gauges(u: Array, axes: Array, margins: Array, starts: Array) -> Array:
    """For each block, the least s that brings u / s within `margins` of its ellipsoid."""
    out = np.zeros(len(margins))
    for m in range(len(margins)):
        a, b = starts[m], starts[m + 1]
        size = 0.0
        for i in range(a, b):
            size += (u[i] / (axes[i] + margins[m])) ** 2
        size = np.sqrt(size)  # exact without a margin, and never too small
        for _ in range(100 if size > 0 and margins[m] > 0 else 0):
            tau = _multiplier(u[a:b], axes[a:b], size)
            square = weighted = 0.0
            for i in range(a, b):
                direction = u[i] / (axes[i] ** 2 + tau)
                square += direction**2
                weighted += (axes[i] * direction) ** 2
            step = (tau * np.sqrt(square) - size * margins[m]) / (
                np.sqrt(weighted / square) + margins[m]
            )
            size += step
            if abs(step) <= 1e-14 * size:
                break
        out[m] = size
    return out
