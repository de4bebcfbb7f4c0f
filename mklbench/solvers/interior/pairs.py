"""Slacks that stay positive, each with its price. Bound k limits signs[k] x[rows[k]] from below."""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled

SPREAD = 10.0


class Pairs(NamedTuple):
    """Slacks and their multipliers, or a step in them."""

    slack: Array
    price: Array


@compiled
def gathered(base: Array, rows: Array, values: Array, scales: Array) -> Array:
    """`base`, with scales[k] values[k] added to the entry rows[k]."""
    out = base.copy()
    for k in range(len(rows)):
        out[rows[k]] += scales[k] * values[k]
    return out


@compiled
def products(at: Pairs, step: Pairs, length: float, weights: Array) -> float:
    """The complementarity after `length` of the step."""
    total = 0.0
    for k in range(len(weights)):
        slack, price = at.slack[k] + length * step.slack[k], at.price[k] + length * step.price[k]
        total += weights[k] * slack * price
    return total


@compiled
def advance(at: Pairs, step: Pairs, length: float, weights: Array) -> float:
    """Move in place, and return the new complementarity."""
    for k in range(len(weights)):
        at.slack[k] += length * step.slack[k]
        at.price[k] += length * step.price[k]
    return products(at, step, 0.0, weights)


@compiled
def aim(at: Pairs, step: Pairs, trust: float, mu: float) -> Array:
    """The prices that meet the slacks at the product mu, to second order along `step`."""
    out = np.empty_like(at.slack)
    for k in range(len(out)):
        out[k] = (mu - trust * step.slack[k] * step.price[k]) / at.slack[k]
    return out


@compiled
def recentre(at: Pairs, step: Pairs, length: float, mu: float, aims: Array) -> None:
    """Change `aims` so that after `length` of the step no product would lie far from mu."""
    for k in range(len(aims)):
        product = (at.slack[k] + length * step.slack[k]) * (at.price[k] + length * step.price[k])
        wanted = min(max(product, mu / SPREAD), mu * SPREAD)
        aims[k] += max(wanted - product, -mu * SPREAD) / at.slack[k]


@compiled
def step(at: Pairs, rows: Array, signs: Array, dx: Array, aims: Array) -> tuple[Pairs, float]:
    """Towards the prices `aims` as x moves by dx, and the reciprocal of its greatest length."""
    slack, price, reach = np.empty_like(aims), np.empty_like(aims), 0.0
    for k in range(len(rows)):
        slack[k] = signs[k] * dx[rows[k]]
    shrinking = np.empty_like(aims)
    for k in range(len(rows)):
        share = slack[k] / at.slack[k]
        price[k] = aims[k] - at.price[k] * (1 + share)
        shrinking[k] = max(-share, -price[k] / at.price[k])
    for k in range(len(rows)):
        reach = shrinking[k] if shrinking[k] > reach else reach
    return Pairs(slack, price), reach
