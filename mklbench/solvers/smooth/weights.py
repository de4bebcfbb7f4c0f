"""The loops of a step in the weights d, over each kernel's coefficients.

Kernel m has the norm |D v|, with D^2 in `squares`, and its coefficients have the variances
d / (D^2 + ridge d).
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled

NEAR_ENTERING = 0.95  # the score from which a kernel takes part in a step
LEAST_ROOM = 30  # so many may join at once, or as many as are in use


@compiled
def variances(starts: Array, d: Array, squares: Array, ridge: Array) -> Array:
    out = np.empty_like(squares)
    for m in range(len(d)):
        for j in range(starts[m], starts[m + 1]):
            out[j] = d[m] / (squares[j] + ridge[m] * d[m])
    return out


@compiled
def touching(starts: Array, v: Array, weights: Array, slope: Array) -> Array:
    """D^2 for the one norm that lies above |weights v| + slope |v|, and touches it at v."""
    out = np.empty_like(v)
    for m in range(len(slope)):
        first = second = 0.0
        for j in range(starts[m], starts[m + 1]):
            first += (weights[j] * v[j]) ** 2
            second += (slope[m] * v[j]) ** 2
        ratio = np.sqrt(second / first) if first * second > 0 else 1.0 if slope[m] else 1e-300
        for j in range(starts[m], starts[m + 1]):
            out[j] = (1 + ratio) * (weights[j] ** 2 + slope[m] ** 2 / ratio)
    return out


@compiled
def pulls(
    u: Array, starts: Array, d: Array, squares: Array, ridge: Array, kinked: Array
) -> tuple[Array, Array, Array, float]:
    """How fast v grows with its kernel's weight at fixed u (R,); the ratio of each kernel's pull to
    its price, which is 1 if its weight is right (M,); the curvature that a ridge adds (M,); and
    the greatest error of a ratio.
    """
    rates, scores, bends, error = np.empty_like(u), np.zeros_like(d), np.zeros_like(d), 0.0
    for m in range(len(d)):
        block, added, score, bend = slice(starts[m], starts[m + 1]), ridge[m] * d[m], 0.0, 0.0
        own, square, pull = rates[block], squares[block], u[block]
        for j in range(len(own)):
            own[j] = square[j] * pull[j] / (square[j] + added) ** 2
        for j in range(len(own)):
            score += own[j] * pull[j]
            bend += own[j] * pull[j] / (square[j] + added)
        if kinked[m]:
            scores[m], bends[m] = np.sqrt(score), bend * ridge[m]
            error = max(error, abs(scores[m] - 1) if d[m] else scores[m] - 1)
    return rates, scores, bends, error


def working_kernels(d: Array, scores: Array) -> Array:
    """Those in use, and the nearest to entering."""
    working = (scores > NEAR_ENTERING * (d == 0)).nonzero()[0]
    if len(working) > LEAST_ROOM:
        used, waiting = np.count_nonzero(d), working[d[working] == 0]
        order = np.argsort(-scores[waiting], kind="stable")
        working = np.setdiff1d(working, waiting[order[max(LEAST_ROOM, used) :]], True)
    return np.asarray(working)


@compiled
def combine(
    factors: Array, starts: Array, kernels: Array, x: Array, v: Array
) -> tuple[Array, Array]:
    """x_m @ factors_m for these kernels (k, n), and in the same pass v @ factors (n,)."""
    sums, f, k = np.zeros((len(kernels), factors.shape[1])), np.zeros(factors.shape[1]), 0
    for m in range(len(starts) - 1):
        listed = k < len(kernels) and kernels[k] == m
        for j in range(starts[m], starts[m + 1]):
            source, size, own = factors[j], x[j], v[j]
            if listed:
                total = sums[k]
                for i in range(len(f)):
                    total[i] += size * source[i]
            if own:
                for i in range(len(f)):
                    f[i] += own * source[i]
        k += listed
    return sums, f
