"""One step: Mehrotra's predictor and corrector, and Gondzio's corrector if a few rows block them.

The predictor aims every product of a slack and its price at zero. How far it gets sets the product
that the corrector aims at. All three solve the same factored system.

The step is compiled as a whole, since on a small problem calls from Python cost more than the
arithmetic.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled, subroutine
from mklbench.solvers.interior import cones, newton, pairs
from mklbench.solvers.interior.cones import ScaledCones
from mklbench.solvers.interior.newton import System, plus
from mklbench.solvers.interior.pairs import Bounds, Pairs

TO_BOUNDARY = 0.99  # the share of the way to the nearest boundary that a step goes
LOSS_SHARE = 0.8  # of the complementarity, however many rows and kernels there are
LONG, FURTHER = 0.8, 0.3  # a shorter step is corrected, with the aim of going this much further
LEAST_LEFT = 1e-3  # the predictor counts as leaving at least this share of the complementarity
# A predictor that is blocked early says little about the second-order term, which is trusted by
# this multiple of its length, up to 1.
TRUST_PER_LENGTH = 3


class Linearised(NamedTuple):
    """The optimality conditions at the present iterate."""

    system: System
    bounds: Bounds  # of alpha
    cones: ScaledCones
    caps: Bounds  # of the cones' heads
    residual: Array  # (n,) of f
    row_weights: Array  # (n,)
    pull: Array  # (R + k,) on v and b
    refine: bool  # whether to solve twice, for the accuracy that the last steps need
    two_lengths: bool  # whether no equation ties v to alpha, so that their steps may differ


class Move(NamedTuple):
    """A solution of the Newton system."""

    x: Array  # v, then b
    beta: Array  # alpha times the rows' weights
    t: Array  # the cones' heads


class Direction(NamedTuple):
    """A step in every variable, and how far it can go before a slack or a price reaches zero."""

    x: Array
    alpha: Array
    bounds: Pairs
    cones: Pairs
    caps: Pairs
    primal: float  # the greatest length for x, the penalty's slacks and the loss's prices
    dual: float  # and for the rest
    rows_block: bool  # whether it is the loss's bounds that keep the step short


@subroutine
def _solve(at: Linearised, r: Array, r_t: Array, rho: Array) -> Move:
    """Solve for the residuals r of the coefficients, r_t of the heads and rho of the rows."""
    x, beta = newton.solve(at.system, cones.eliminated(at.cones, r, r_t), rho, at.refine)
    return Move(x, beta, cones.head_step(at.cones, x, r_t))


@subroutine
def _direction(
    at: Linearised, coupled: Move, bound_aims: Array, cone_aims: Array, cap_aims: Array
) -> Direction:
    """The Newton step that takes each price towards its aim.

    `coupled` is the system's response to a coupling's rank-one term, if there is one.
    """
    bounds, caps, scaled = at.bounds, at.caps, at.cones
    r, r_t = cones.residuals(scaled, at.pull, cone_aims)
    r_t = pairs.gathered(r_t, caps.rows, cap_aims, caps.signs)
    rho = pairs.gathered(at.residual, bounds.rows, bound_aims, bounds.signs)
    x, alpha, t = _solve(at, r, r_t, rho)  # alpha is still times the rows' weights
    if len(scaled.right):  # by the Sherman-Morrison formula
        size = (scaled.right @ t) / (1 - scaled.right @ coupled.t)
        x, t = plus(x, size, coupled.x), plus(t, size, coupled.t)
        alpha = plus(alpha, size, coupled.beta)
    for i in range(len(alpha)):
        alpha[i] /= at.row_weights[i]
    bound_step = pairs.step(bounds, alpha, bound_aims)
    cone_step = cones.step(scaled, x, t, cone_aims)
    cap_step = pairs.step(caps, t, cap_aims)
    # From here on, each number is the reciprocal of a greatest length. The loss's bounds are on
    # alpha, so their slacks are dual and their prices primal.
    row_slacks = pairs.reach(bounds.at.slack, bound_step.slack)
    row_prices = pairs.reach(bounds.at.price, bound_step.price)
    primal = max(row_prices, pairs.reach(caps.at.slack, cap_step.slack))
    primal = max(primal, cones.reach(scaled.at.slack, cone_step.slack, scaled.starts))
    dual = max(row_slacks, pairs.reach(caps.at.price, cap_step.price))
    dual = max(dual, cones.reach(scaled.at.price, cone_step.price, scaled.starts))
    rows_block = max(row_slacks, row_prices) >= max(primal, dual, 1 / LONG)
    if not at.two_lengths:
        primal = dual = max(primal, dual)
    return Direction(x, alpha, bound_step, cone_step, cap_step, 1 / primal, 1 / dual, rows_block)


@subroutine
def _complementarity(at: Linearised, way: Direction, primal: float, dual: float) -> float:
    """The sum of all products of slacks and prices, after going these lengths along `way`."""
    total = pairs.products(at.bounds.at, way.bounds, dual, primal, at.bounds.weights)
    total += pairs.products(at.caps.at, way.caps, primal, dual, at.caps.weights)
    ones = np.ones(len(way.cones.slack))
    return total + pairs.products(at.cones.at, way.cones, primal, dual, ones)


@compiled
def take(
    at: Linearised, complementarity: float, bound_weight: float
) -> tuple[Array, Array, float, float, float]:
    """Take one step, moving the slacks and prices in place.

    `bound_weight` is the total weight of the loss's bounds. Returns the directions of x and alpha,
    their two lengths, and the new complementarity.
    """
    bounds, scaled, caps = at.bounds, at.cones, at.caps
    n_cones_and_caps = len(scaled.eta) + len(caps.rows)
    coupled = Move(at.pull, at.residual, scaled.left)  # of the right type, and not read
    if len(scaled.left):
        coupled = _solve(at, np.zeros_like(at.pull), scaled.left, np.zeros_like(at.residual))

    # The predictor.
    bound_aims = np.zeros_like(bounds.signs)
    cone_aims = np.zeros_like(scaled.w)
    cap_aims = np.zeros_like(caps.signs)
    way = _direction(at, coupled, bound_aims, cone_aims, cap_aims)

    # Mehrotra's corrector aims at the cube of the share that the predictor would leave.
    if bound_weight or n_cones_and_caps:
        primal, dual = min(way.primal, 1.0), min(way.dual, 1.0)
        share_left = _complementarity(at, way, primal, dual) / complementarity
        target = complementarity * min(max(share_left, LEAST_LEFT), 1.0) ** 3
        # The target is divided between the loss's bounds and the penalty's cones and caps.
        by_row = target * (LOSS_SHARE if n_cones_and_caps else 1) / bound_weight
        by_cone = target * (1 - LOSS_SHARE if bound_weight else 1) / n_cones_and_caps
        trust = min(1.0, TRUST_PER_LENGTH * min(primal, dual))
        bound_aims = pairs.aim(bounds.at, way.bounds, trust, by_row)
        cone_aims = cones.aim(scaled, way.cones, trust, by_cone)
        cap_aims = pairs.aim(caps.at, way.caps, trust, by_cone)
        way = _direction(at, coupled, bound_aims, cone_aims, cap_aims)

    # Gondzio's corrector is kept only if it goes further.
    if way.rows_block:
        primal, dual = min(way.primal + FURTHER, 1.0), min(way.dual + FURTHER, 1.0)
        pairs.recentre(bounds.at, way.bounds, dual, primal, by_row, bound_aims)
        corrected = _direction(at, coupled, bound_aims, cone_aims, cap_aims)
        lengths = min(way.primal, 1.0) + min(way.dual, 1.0)
        if min(corrected.primal, 1.0) + min(corrected.dual, 1.0) > lengths:
            way = corrected

    primal, dual = min(TO_BOUNDARY * way.primal, 1.0), min(TO_BOUNDARY * way.dual, 1.0)
    after = _complementarity(at, way, primal, dual)
    _advance(bounds.at, way.bounds, dual, primal)
    _advance(scaled.at, way.cones, primal, dual)
    _advance(caps.at, way.caps, primal, dual)
    return way.x, way.alpha, primal, dual, after


@subroutine
def _advance(at: Pairs, step: Pairs, slack_length: float, price_length: float) -> None:
    """Move the slacks and prices along `step`, in place."""
    for k in range(len(at.slack)):
        at.slack[k] += slack_length * step.slack[k]
        at.price[k] += price_length * step.price[k]
