"""Slacks that stay positive, each with its price."""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part

SPREAD = 10.0  # the factor by which a centred product may differ from the mean
BLOCK = 64  # a count over so many vectorises, and a running maximum does not


class Pairs(NamedTuple):
    """Slacks and their multipliers, or a step in them."""

    slack: Array
    price: Array


class Bounds(NamedTuple):
    """Bound k limits signs[k] x[rows[k]] from below."""

    at: Pairs
    rows: Array
    signs: Array
    weights: Array  # of its product in the complementarity

    def stiffened(self, base: Array) -> Array:
        return gathered(base, self.rows, self.at.price, 1 / self.at.slack)


@compiled
def gathered(base: Array, rows: Array, values: Array, scales: Array) -> Array:
    """`base`, with scales[k] values[k] added to the entry rows[k]."""
    out = base.copy()
    for k in range(len(rows)):
        out[rows[k]] += scales[k] * values[k]
    return out


@part
def products(at: Pairs, step: Pairs, slacks: float, prices: float, weights: Array) -> float:
    """The complementarity after these lengths of the step."""
    total = 0.0
    for k in range(len(weights)):
        slack = at.slack[k] + slacks * step.slack[k]
        total += weights[k] * slack * (at.price[k] + prices * step.price[k])
    return total


@part
def aim(at: Pairs, step: Pairs, trust: float, mu: float) -> Array:
    """The prices that meet the slacks at the product mu, to second order along `step`."""
    out = np.empty_like(at.slack)
    for k in range(len(out)):
        out[k] = (mu - trust * step.slack[k] * step.price[k]) / at.slack[k]
    return out


@part
def recentre(at: Pairs, step: Pairs, slacks: float, prices: float, mu: float, aims: Array) -> None:
    """Change `aims` so that after these lengths no product would lie far from mu."""
    for k in range(len(aims)):
        product = (at.slack[k] + slacks * step.slack[k]) * (at.price[k] + prices * step.price[k])
        wanted = min(max(product, mu / SPREAD), mu * SPREAD)
        aims[k] += max(wanted - product, -mu * SPREAD) / at.slack[k]


@part
def step(bounds: Bounds, dx: Array, aims: Array) -> Pairs:
    """Towards the prices `aims`, as x moves by dx."""
    at, slack, price = bounds.at, np.empty_like(aims), np.empty_like(aims)
    for k in range(len(aims)):
        slack[k] = bounds.signs[k] * dx[bounds.rows[k]]
    for k in range(len(aims)):
        price[k] = aims[k] - at.price[k] * (1 + slack[k] / at.slack[k])
    return Pairs(slack, price)


@part
def reach(x: Array, dx: Array) -> float:
    """The reciprocal of the longest step along dx that keeps x positive."""
    found = 0.0
    for first in range(0, len(x), BLOCK):
        own, step, longer = x[first : first + BLOCK], dx[first : first + BLOCK], 0
        for k in range(len(own)):
            longer += -step[k] > found * own[k]
        for k in range(len(own) if longer else 0):
            if -step[k] > found * own[k]:
                found = -step[k] / own[k]
    return found
