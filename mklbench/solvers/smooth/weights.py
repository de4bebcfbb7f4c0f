"""The loops of a step in the weights d, over each kernel's coefficients.

Kernel m has the norm |D v|, with D^2 in `squares`, and its coefficients have the variances
d / (D^2 + ridge d). The factors seldom fit in the cache, so each pass over them does all it can.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part
from mklbench.core.loops import add, dot

NEAR_ENTERING = 0.95  # the score from which a kernel takes part in a step
LEAST_ROOM = 30  # so many may join at once, or as many as are in use
LEAST_CURVATURE = 1e-9  # of a row's loss, as a share of the greatest


@compiled
def expanded(f: Array, alpha: Array, second: Array, weights: Array) -> tuple[Array, Array]:
    """The curvature and the target of the least squares that match the risk at f."""
    curvature, target, least = np.empty_like(f), np.empty_like(f), 0.0
    for x in second:
        least = max(least, LEAST_CURVATURE * x)
    for i in range(len(f)):
        bend = max(second[i], least)
        curvature[i], target[i] = weights[i] * bend, f[i] + alpha[i] / bend
    return curvature, target


@compiled
def variances(starts: Array, d: Array, squares: Array, ridge: Array) -> Array:
    out = np.empty_like(squares)
    for m in range(len(d)):
        for j in range(starts[m], starts[m + 1]):
            out[j] = d[m] / (squares[j] + ridge[m] * d[m])
    return out


@part
def _touch(squares: Array, v: Array, weights: Array, slope: float) -> None:
    """D^2 for the one norm that lies above |weights v| + slope |v|, and touches it at v."""
    first = second = 0.0
    for j in range(len(v)):
        first += (weights[j] * v[j]) ** 2
        second += (slope * v[j]) ** 2
    ratio = np.sqrt(second / first) if first * second > 0 else 1.0 if slope else 1e-300
    for j in range(len(v)):
        squares[j] = (1 + ratio) * (weights[j] ** 2 + slope**2 / ratio)


@compiled
def touching(starts: Array, v: Array, weights: Array, slope: Array) -> Array:
    out = np.empty_like(v)
    for m in range(len(slope)):
        block = slice(starts[m], starts[m + 1])
        _touch(out[block], v[block], weights[block], slope[m])
    return out


@compiled
def sweep(
    factors: Array,
    starts: Array,
    ridged: tuple[Array, Array, Array],
    at: tuple[Array, Array, Array],
    terms: tuple[Array, Array, Array, Array],
    entering: float,
) -> tuple[Array, Array, Array, Array, Array, Array, Array, Array]:
    """The fields of `Swept`, for the ridge's (own, pulled, beta) at (d, squares, watched).

    `terms` are (ridge, kinked, weights, slope), and the weights are empty unless there are two
    norms. A kernel at zero works if it is watched, and its score is above `entering`.
    """
    (given, pulled, beta), (d, squares, watched), (ridge, kinked, weights, slope) = (
        ridged,
        at,
        terms,
    )
    v, u, rates, following = given.copy(), np.empty_like(given), given.copy(), squares.copy()
    scores, bends, working = np.zeros_like(d), np.zeros_like(d), np.empty(len(d), np.int64)
    f, shifts, count = np.zeros_like(beta), np.empty((len(d) + 1, len(beta))), 0
    for m in range(len(d)):
        if not (d[m] or watched[m]):
            continue
        block, added, shift = slice(starts[m], starts[m + 1]), ridge[m] * d[m], shifts[count]
        rows, square, pull, rate = factors[block], following[block], u[block], rates[block]
        own, variance = v[block], pulled[block]
        for i in range(len(shift)):
            shift[i] = 0
        for j in range(len(rows)):
            row = rows[j]
            pull[j] = dot(row, beta)
            rate[j] = growth = square[j] * pull[j] / (square[j] + added) ** 2
            if d[m]:
                own[j] = size = own[j] + variance[j] * pull[j]
                for i in range(len(row)):
                    f[i] += size * row[i]
                    shift[i] += growth * row[i]
        # With two norms, a kernel that is zero would enter along u / D^2.
        for _ in range(3 if len(weights) and not d[m] else 0):
            _touch(square, rate, weights[block], slope[m])
            for j in range(len(rows)):
                rate[j] = pull[j] / square[j]
        if kinked[m]:
            scores[m], bend = np.sqrt(dot(rate, pull)), 0.0
            for j in range(len(rows) if ridge[m] else 0):
                bend += rate[j] * pull[j] / (square[j] + added)
            bends[m] = bend * ridge[m]
        if len(weights) and d[m]:
            _touch(square, own, weights[block], slope[m])
        if scores[m] > (0 if d[m] else entering):
            for j in range(0 if d[m] else len(rows)):
                add(shift, rate[j], rows[j])
            working[count], count = m, count + 1
    return v, f, rates, following, scores, bends, working[:count], shifts[: count + 1]


def admitted(d: Array, scores: Array) -> Array:
    """(k,) Whether each kernel is in use, or among the nearest to entering."""
    kept = scores > NEAR_ENTERING * (d == 0)
    waiting = (kept & (d == 0)).nonzero()[0]
    if len(waiting) > (room := max(LEAST_ROOM, int(np.count_nonzero(d)))):
        kept[waiting[np.argsort(-scores[waiting], kind="stable")[room:]]] = False
    return np.asarray(kept)


@compiled
def moved(
    factors: Array,
    starts: Array,
    v: Array,
    undone: tuple[Array, Array, Array],
    step: tuple[Array, Array, Array],
) -> tuple[Array, Array]:
    """v and v @ factors, less a ridge's (own, pulled, beta), after a step's (rates, moves, d)."""
    (own, pulled, beta), (rates, moves, d) = undone, step
    new, f = np.zeros_like(v), np.zeros_like(beta)
    for m in range(len(d)):
        for j in range(starts[m], starts[m + 1] if d[m] else 0):
            lost = own[j] + pulled[j] * dot(factors[j], beta) if pulled[j] else own[j]
            new[j] = v[j] - lost + rates[j] * moves[m]
            add(f, new[j], factors[j])
    return new, f


@compiled
def combine(factors: Array, starts: Array, kernels: Array, x: Array) -> Array:
    """(k, n) x_m @ factors_m for these kernels."""
    sums = np.zeros((len(kernels), factors.shape[1]))
    for k in range(len(kernels)):
        for j in range(starts[kernels[k]], starts[kernels[k] + 1]):
            add(sums[k], x[j], factors[j])
    return sums
