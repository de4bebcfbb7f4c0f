"""The arithmetic of simple inequalities, each a slack that stays positive together with its price.

A price is the inequality's Lagrange multiplier. The loss's bounds and the radius's caps are of this
kind. `slack_length` and `price_length` are how far the two go along a step.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine

SPREAD = 10.0  # the factor by which a centred product may differ from the mean
BLOCK = 64  # the entries that `reach` screens at once


class Pairs(NamedTuple):
    """Slacks and their multipliers, or a step in them."""

    slack: Array
    price: Array


class Bounds(NamedTuple):
    """Inequalities on a vector x. Bound k limits signs[k] x[rows[k]] from below."""

    at: Pairs
    rows: Array
    signs: Array
    weights: Array  # of its product in the complementarity

    def stiffened(self, base: Array) -> Array:
        """Add each bound's curvature, price / slack, to its entry of `base`."""
        return gathered(base, self.rows, self.at.price, 1 / self.at.slack)


@compiled
def gathered(base: Array, rows: Array, values: Array, scales: Array) -> Array:
    """Copy `base`, and add scales[k] values[k] to the entry rows[k] for each k."""
    out = base.copy()
    for k in range(len(rows)):
        out[rows[k]] += scales[k] * values[k]
    return out


@subroutine
def products(
    at: Pairs, step: Pairs, slack_length: float, price_length: float, weights: Array
) -> float:
    """The complementarity, which is the weighted sum of slack times price, after the step."""
    total = 0.0
    for k in range(len(weights)):
        slack = at.slack[k] + slack_length * step.slack[k]
        total += weights[k] * slack * (at.price[k] + price_length * step.price[k])
    return total


@subroutine
def aim(at: Pairs, step: Pairs, trust: float, target: float) -> Array:
    """The prices whose products with the slacks are `target`, to second order along `step`.

    The second-order term counts by the share `trust`.
    """
    out = np.empty_like(at.slack)
    for k in range(len(out)):
        out[k] = (target - trust * step.slack[k] * step.price[k]) / at.slack[k]
    return out


@subroutine
def recentre(
    at: Pairs, step: Pairs, slack_length: float, price_length: float, target: float, aims: Array
) -> None:
    """Correct the prices `aims` in place, to bring each slack times price near `target`.

    The products are taken after the step. Those within a factor SPREAD of `target` are left alone.
    """
    for k in range(len(aims)):
        slack = at.slack[k] + slack_length * step.slack[k]
        product = slack * (at.price[k] + price_length * step.price[k])
        wanted = min(max(product, target / SPREAD), target * SPREAD)
        # The fall is limited, or one huge product would dominate the correction.
        change = max(wanted - product, -target * SPREAD)
        aims[k] += change / at.slack[k]


@subroutine
def step(bounds: Bounds, dx: Array, aims: Array) -> Pairs:
    """The step of the slacks and prices towards the prices `aims`, as x moves by dx."""
    at = bounds.at
    slack, price = np.empty_like(aims), np.empty_like(aims)
    for k in range(len(aims)):
        slack[k] = bounds.signs[k] * dx[bounds.rows[k]]
    for k in range(len(aims)):
        # Newton's step for: new slack * new price = present slack * aim.
        price[k] = aims[k] - at.price[k] * (1 + slack[k] / at.slack[k])
    return Pairs(slack, price)


@subroutine
def reach(x: Array, dx: Array) -> float:
    """The reciprocal of the longest step along dx that keeps x positive."""
    fastest_fall = 0.0  # the greatest -dx / x so far
    for first in range(0, len(x), BLOCK):
        values, changes = x[first : first + BLOCK], dx[first : first + BLOCK]
        # A count vectorises and a running maximum does not, so most blocks are only counted.
        n_faster = 0
        for k in range(len(values)):
            n_faster += 1 if -changes[k] > fastest_fall * values[k] else 0
        if not n_faster:
            continue
        for k in range(len(values)):
            if -changes[k] > fastest_fall * values[k]:
                fastest_fall = -changes[k] / values[k]
    return fastest_fall
