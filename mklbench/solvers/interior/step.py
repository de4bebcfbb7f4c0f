"""One step: Mehrotra's predictor and corrector, and Gondzio's corrector if a few rows block them.

It is compiled as a whole, since on a small problem calls from Python cost more than the arithmetic.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, part
from mklbench.solvers.interior import cones, newton, pairs
from mklbench.solvers.interior.cones import Scaled
from mklbench.solvers.interior.newton import System, plus
from mklbench.solvers.interior.pairs import Bounds, Pairs

TO_BOUNDARY = 0.99
LOSS_SHARE = 0.8  # of the complementarity, however many rows and kernels there are
LONG, FURTHER = 0.8, 0.3  # a shorter step is corrected, with the aim of going this much further


class Linearised(NamedTuple):
    """The optimality conditions at the present iterate."""

    system: System
    bounds: Bounds  # of alpha
    cones: Scaled
    caps: Bounds  # of the cones' heads
    residual: Array  # (n,) of f
    row_weights: Array  # (n,)
    pull: Array  # (R + k,) on v and b
    refine: bool  # whether to solve twice, for the accuracy that the last steps need
    linear: bool  # no equation ties v to alpha, so their steps may differ in length


class Move(NamedTuple):
    x: Array  # v, then b
    beta: Array
    t: Array  # the cones' heads


class Direction(NamedTuple):
    x: Array
    alpha: Array
    bounds: Pairs
    cones: Pairs
    caps: Pairs
    primal: float  # the greatest length for x, the penalty's slacks and the loss's prices
    dual: float  # and for the rest
    rows_block: bool


@part
def _solve(at: Linearised, r: Array, r_t: Array, rho: Array) -> Move:
    x, beta = newton.solve(at.system, cones.eliminated(at.cones, r, r_t), rho, at.refine)
    return Move(x, beta, cones.head_step(at.cones, x, r_t))


@part
def _direction(
    at: Linearised, coupled: Move, bound_aims: Array, cone_aims: Array, cap_aims: Array
) -> Direction:
    """The Newton step that takes each multiplier towards its aim."""
    bounds, caps, scaled = at.bounds, at.caps, at.cones
    r, r_t = cones.residuals(scaled, at.pull, cone_aims)
    r_t = pairs.gathered(r_t, caps.rows, cap_aims, caps.signs)
    rho = pairs.gathered(at.residual, bounds.rows, bound_aims, bounds.signs)
    x, alpha, t = _solve(at, r, r_t, rho)
    if len(scaled.right):  # by the Sherman-Morrison formula
        size = (scaled.right @ t) / (1 - scaled.right @ coupled.t)
        x, t = plus(x, size, coupled.x), plus(t, size, coupled.t)
        alpha = plus(alpha, size, coupled.beta)
    for i in range(len(alpha)):
        alpha[i] /= at.row_weights[i]
    own, cone = pairs.step(bounds, alpha, bound_aims), cones.step(scaled, x, t, cone_aims)
    cap = pairs.step(caps, t, cap_aims)
    slacks, prices = (
        pairs.reach(bounds.at.slack, own.slack),
        pairs.reach(bounds.at.price, own.price),
    )
    primal = max(prices, pairs.reach(caps.at.slack, cap.slack))
    primal = max(primal, cones.reach(scaled.at.slack, cone.slack, scaled.starts))
    dual = max(slacks, pairs.reach(caps.at.price, cap.price))
    dual = max(dual, cones.reach(scaled.at.price, cone.price, scaled.starts))
    rows_block = max(slacks, prices) >= max(primal, dual, 1 / LONG)
    if not at.linear:
        primal = dual = max(primal, dual)
    return Direction(x, alpha, own, cone, cap, 1 / primal, 1 / dual, rows_block)


@part
def _complementarity(at: Linearised, way: Direction, primal: float, dual: float) -> float:
    total = pairs.products(at.bounds.at, way.bounds, dual, primal, at.bounds.weights)
    total += pairs.products(at.caps.at, way.caps, primal, dual, at.caps.weights)
    ones = np.ones(len(way.cones.slack))
    return total + pairs.products(at.cones.at, way.cones, primal, dual, ones)


@compiled
def take(at: Linearised, now: float, rows: float) -> tuple[Array, Array, float, float, float]:
    """From the complementarity `now`, with `rows` as the total weight of the loss's bounds.

    The pairs move in place. It returns the directions of x and alpha, their lengths, and the new
    complementarity.
    """
    bounds, scaled, caps = at.bounds, at.cones, at.caps
    coupled = Move(at.pull, at.residual, scaled.left)
    if len(scaled.left):
        coupled = _solve(at, np.zeros_like(at.pull), scaled.left, np.zeros_like(at.residual))
    bound_aims, cone_aims = np.zeros_like(bounds.signs), np.zeros_like(scaled.w)
    cap_aims, count = np.zeros_like(caps.signs), len(scaled.eta) + len(caps.rows)
    way = _direction(at, coupled, bound_aims, cone_aims, cap_aims)
    if rows or count:
        primal, dual = min(way.primal, 1.0), min(way.dual, 1.0)
        share = now * min(max(_complementarity(at, way, primal, dual) / now, 1e-3), 1.0) ** 3
        by_row = share * (LOSS_SHARE if count else 1) / rows
        by_cone = share * (1 - LOSS_SHARE if rows else 1) / count
        # A predictor that is blocked early says little about the second-order term.
        trust = min(1.0, 3 * min(primal, dual))
        bound_aims = pairs.aim(bounds.at, way.bounds, trust, by_row)
        cone_aims = cones.aim(scaled, way.cones, trust, by_cone)
        cap_aims = pairs.aim(caps.at, way.caps, trust, by_cone)
        way = _direction(at, coupled, bound_aims, cone_aims, cap_aims)
    if way.rows_block:
        primal, dual = min(way.primal + FURTHER, 1.0), min(way.dual + FURTHER, 1.0)
        pairs.recentre(bounds.at, way.bounds, dual, primal, by_row, bound_aims)
        other = _direction(at, coupled, bound_aims, cone_aims, cap_aims)
        if min(other.primal, 1.0) + min(other.dual, 1.0) > min(way.primal, 1.0) + min(
            way.dual, 1.0
        ):
            way = other
    primal, dual = min(TO_BOUNDARY * way.primal, 1.0), min(TO_BOUNDARY * way.dual, 1.0)
    after = _complementarity(at, way, primal, dual)
    _advance(bounds.at, way.bounds, dual, primal)
    _advance(scaled.at, way.cones, primal, dual)
    _advance(caps.at, way.caps, primal, dual)
    return way.x, way.alpha, primal, dual, after


@part
def _advance(at: Pairs, step: Pairs, slacks: float, prices: float) -> None:
    for k in range(len(at.slack)):
        at.slack[k] += slacks * step.slack[k]
        at.price[k] += prices * step.price[k]
