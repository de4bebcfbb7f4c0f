"""The loops of a step in the weights d, over each kernel's coefficients.

Kernel m has the norm |D v|, with D^2 in `squares`, and its coefficients have the variances
d / (D^2 + ridge d). The factors seldom fit in the cache, so each pass over them does all it can.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine
from mklbench.core.loops import add, dot, span

NEAR_ENTERING = 0.95  # the score from which a kernel takes part in a step
LEAST_ROOM = 30  # so many may join at once, or as many as are in use
ENTRY_ROUNDS = 3  # of the search for the direction in which a kernel with two norms would enter
VANISHING = 1e-300  # the ratio of a second norm that is not there


@compiled
def variances(starts: Array, d: Array, squares: Array, ridge: Array) -> Array:
    """Each coefficient's variance in the ridge regression at the weights d."""
    out = np.empty_like(squares)
    for m in range(len(d)):
        for j in span(starts, m):
            out[j] = d[m] / (squares[j] + ridge[m] * d[m])
    return out


@subroutine
def _touch(squares: Array, v: Array, weights: Array, slope: float) -> None:
    """Set `squares` so that |D v| lies above |weights v| + slope |v|, and touches it at v.

    For any ratio r > 0, (a + b)^2 <= (1 + r) (a^2 + b^2 / r), with equality at r = b / a.
    """
    first = second = 0.0
    for j in range(len(v)):
        first += (weights[j] * v[j]) ** 2
        second += (slope * v[j]) ** 2
    if first * second > 0:
        ratio = np.sqrt(second / first)
    elif slope:  # v is zero, where any ratio touches
        ratio = 1.0
    else:
        ratio = VANISHING
    for j in range(len(v)):
        squares[j] = (1 + ratio) * (weights[j] ** 2 + slope**2 / ratio)


@compiled
def touching(starts: Array, v: Array, weights: Array, slope: Array) -> Array:
    """The D^2 of one norm for each kernel that stands in for its two norms at v."""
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
    """Finish a ridge's fit, and differentiate it in each weight. Returns the fields of `Swept`.

    `ridged` is (direct, pulled, beta) of a `RidgeSolution`, and `at` is (d, squares, watched).
    `terms` is (ridge, kinked, weights, slope), with no weights unless there are two norms. A kernel
    at zero takes part in the step if it is watched, and its score is above `entering`.
    """
    direct, pulled, beta = ridged
    d, squares, watched = at
    ridge, kinked, weights, slope = terms
    two_norms = len(weights) > 0
    v, u, rates = direct.copy(), np.empty_like(direct), direct.copy()
    next_squares = squares.copy()
    scores, bends = np.zeros_like(d), np.zeros_like(d)
    f = np.zeros_like(beta)
    working = np.empty(len(d), np.int64)
    shifts = np.empty((len(d) + 1, len(beta)))
    count = 0  # of working kernels
    for m in range(len(d)):
        in_use = d[m] != 0
        if not (in_use or watched[m]):
            continue
        # This kernel's share of each array.
        block = slice(starts[m], starts[m + 1])
        own_factors, own_v, variance = factors[block], v[block], pulled[block]
        square, pull, rate = next_squares[block], u[block], rates[block]
        shift = shifts[count]
        added = ridge[m] * d[m]  # to D^2, by the penalty's own ridge
        for i in range(len(shift)):
            shift[i] = 0
        for j in range(len(own_factors)):
            factor = own_factors[j]
            pull[j] = dot(factor, beta)
            rate[j] = growth = square[j] * pull[j] / (square[j] + added) ** 2
            if in_use:
                own_v[j] = size = own_v[j] + variance[j] * pull[j]
                for i in range(len(factor)):
                    f[i] += size * factor[i]
                    shift[i] += growth * factor[i]
        if two_norms and not in_use:
            # It would enter along u / D^2, and D itself depends on that direction.
            for _ in range(ENTRY_ROUNDS):
                _touch(square, rate, weights[block], slope[m])
                for j in range(len(own_factors)):
                    rate[j] = pull[j] / square[j]
        if kinked[m]:  # it has a norm, and so a score
            scores[m] = np.sqrt(dot(rate, pull))
            bend = 0.0
            if ridge[m]:
                for j in range(len(own_factors)):
                    bend += rate[j] * pull[j] / (square[j] + added)
            bends[m] = bend * ridge[m]
        if two_norms and in_use:
            _touch(square, own_v, weights[block], slope[m])
        if scores[m] > (0 if in_use else entering):
            if not in_use:  # its shift was put off until it was known to be needed
                for j in range(len(own_factors)):
                    add(shift, rate[j], own_factors[j])
            working[count] = m
            count += 1
    return v, f, rates, next_squares, scores, bends, working[:count], shifts[: count + 1]


def admitted(d: Array, scores: Array) -> Array:
    """Mark the kernels that may take part in a step.

    They are those in use, and a limited number of those at zero whose scores are highest.
    """
    at_zero = d == 0
    kept = scores > np.where(at_zero, NEAR_ENTERING, 0)
    waiting = (kept & at_zero).nonzero()[0]
    room = max(LEAST_ROOM, int(np.count_nonzero(d)))
    if len(waiting) > room:
        best_first = waiting[np.argsort(-scores[waiting], kind="stable")]
        kept[best_first[room:]] = False
    return np.asarray(kept)


@compiled
def moved(
    factors: Array,
    starts: Array,
    v: Array,
    undone: tuple[Array, Array, Array],
    step: tuple[Array, Array, Array],
) -> tuple[Array, Array]:
    """Take a step in the weights to first order. Returns the new v, and v @ factors.

    `step` is its (rates, moves, d), and `undone` the (direct, pulled, beta) of the `RidgeSolution`
    for its shift in f, which the ridge takes back.
    """
    direct, pulled, beta = undone
    rates, moves, d = step
    new, f = np.zeros_like(v), np.zeros_like(beta)
    for m in range(len(d)):
        if not d[m]:
            continue
        for j in span(starts, m):
            lost = direct[j] + pulled[j] * dot(factors[j], beta) if pulled[j] else direct[j]
            new[j] = v[j] - lost + rates[j] * moves[m]
            add(f, new[j], factors[j])
    return new, f


@compiled
def combine(factors: Array, starts: Array, kernels: Array, x: Array) -> Array:
    """The (k, n) outputs x_m @ factors_m of each of these k kernels."""
    sums = np.zeros((len(kernels), factors.shape[1]))
    for k in range(len(kernels)):
        for j in span(starts, kernels[k]):
            add(sums[k], x[j], factors[j])
    return sums
