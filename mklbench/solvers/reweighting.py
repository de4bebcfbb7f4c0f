"""Fits a non-convex penalty by a sequence of convex ones that lie above it.

The penalty is concave in the terms of its formula, so its tangent at the present fit lies above it.
That tangent is the formula with a lam for each kernel, and fitting it lowers the objective.
"""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.objective.penalty import NonConvex
from mklbench.objective.problem import Checkpoint, Problem, Solution, Status, pooled
from mklbench.solvers.base import Solver, Stop

MAX_REWEIGHTINGS = 500
# Where a penalty is flat, this share of lam stays as its slope. Unpenalised kernels may separate
# the classes or interpolate, and then there is no minimiser, or no dual point to certify one.
LEAST_SLOPE = 1e-4
# The objective can fall very slowly on the way to a quite different fit, so the slopes must have
# settled too, to within this share. Else tuning would judge a fit that the final one runs past.
SETTLED = 0.03
FREED = 0.1  # a kernel that has only this share of its first slope left is as good as unpenalised
ROUNDING = 1e-12  # a slope may be negative by this share of lam


@dataclass(frozen=True, eq=False)
class Reweighted(Solution):
    """A stationary point of a non-convex penalty."""

    convex: Solution = field(kw_only=True)  # where the next lam's sequence had best begin
    unpenalised: int = field(kw_only=True)  # how many coefficients the freed kernels have

    def bare(self) -> Solution:
        return self.convex.bare()


def reweigh(
    solver: Solver,
    problem: Problem,
    penalty: NonConvex,
    lam: float | Array,
    stop: Stop,
    start: Solution | None,
) -> Solution:
    """Fit the convex formula, and refit it with the slopes at each fit until they settle.

    The result is "stationary" if it is optimal for its own tangent, within the tolerance.
    """
    began = time.perf_counter()
    lams = problem.spectra.each(lam)
    if isinstance(start, Reweighted):
        start = start.convex
    loose = replace(stop, settle_support=False)  # only the last fit's support matters
    solution = convex = solver.solve(problem, penalty, lam, loose, start)

    used_slopes = lams  # of the latest fit
    trace = list(solution.trace)
    objective = _objective(penalty, lams, problem, solution)
    saved = np.inf  # by the latest fit
    support_settled = not stop.settle_support
    stationary = False
    for _ in range(MAX_REWEIGHTINGS):
        if solution.status != "ok":
            break
        slopes = _slopes(penalty, lams, problem, pooled(solution.v))
        change = np.abs(slopes / used_slopes - 1).max()
        hardly_moving = saved <= stop.tol * objective and change <= SETTLED
        close = not change or hardly_moving  # to a stationary point
        if close and support_settled:
            stationary = True
            break
        spent = time.perf_counter() - began
        seconds_left = None if stop.seconds is None else stop.seconds - spent
        next_stop = replace(stop if close else loose, seconds=seconds_left)
        solution = solver.solve(problem, penalty, slopes, next_stop, solution)
        used_slopes = slopes
        support_settled = close or not stop.settle_support
        steps = trace[-1].iteration if trace else 0
        trace += [Checkpoint(steps + i, spent + seconds, gap) for i, seconds, gap in solution.trace]
        before = objective
        objective = _objective(penalty, lams, problem, solution)
        saved = before - objective
        if seconds_left is not None and seconds_left <= 0:
            break
    v, b, alpha, gap = solution.v, solution.b, solution.alpha, solution.gap
    status: Status = "stationary" if stationary else "unconverged"
    first_slopes = np.minimum(lams, _slopes(penalty, lams, problem, np.zeros(v.shape[-1])))
    is_freed = used_slopes < FREED * first_slopes
    freed = int(problem.spectra.ranks[is_freed].sum())
    return Reweighted(v, b, alpha, objective, gap, status, trace, convex=convex, unpenalised=freed)


def _objective(penalty: NonConvex, lams: Array, problem: Problem, at: Solution) -> float:
    """The risk plus the non-convex penalty itself."""
    risk = problem.risk(problem.predict(at.v, at.b))
    return risk + penalty.value(lams, problem.spectra, pooled(at.v))


def _slopes(penalty: NonConvex, lams: Array, problem: Problem, v: Array) -> Array:
    """The M lams of the convex penalty that touches this one at v."""
    slopes = problem.spectra.each(penalty.tangent(lams, problem.spectra, v))
    if not (slopes >= -ROUNDING * lams).all():
        raise InputError(f"`tangent` of {penalty.name} is negative or not a number")
    return np.asarray(np.maximum(slopes, LEAST_SLOPE * lams))
