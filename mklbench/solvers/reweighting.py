"""A non-convex penalty, as a sequence of convex ones that lie above it."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.objective.penalty import NonConvex
from mklbench.objective.problem import Checkpoint, Problem, Solution, Status
from mklbench.solvers.base import Solver, Stop

MAX_REWEIGHTINGS = 500
# Where a penalty is flat, this share of lam stays as its slope. Unpenalised kernels may separate
# the classes or interpolate, and then there is no minimiser, or no dual point to certify one.
LEAST_SLOPE = 1e-4
# The objective can fall very slowly on the way to a quite different fit, so the slopes must have
# settled too, to within this share. Else tuning would judge a fit that the final one runs past.
SETTLED = 0.03
FREED = 0.1  # a kernel that has only this share of its first slope left is as good as unpenalised


@dataclass(frozen=True, eq=False)
class Reweighted(Solution):
    """A stationary point of a non-convex penalty."""

    convex: Solution = field(kw_only=True)  # where the next lam's sequence had best begin
    unpenalised: int = field(kw_only=True)  # the coefficients of the kernels that it has freed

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
    """Go from the convex fit to one that is optimal for its own tangent, within the tolerance."""
    began, lams = time.perf_counter(), problem.spectra.each(lam)
    start = start.convex if isinstance(start, Reweighted) else start
    loose = replace(stop, settle_support=False)  # only the last fit's support matters
    solution = convex = solver.solve(problem, penalty, lam, loose, start)

    def objective(at: Solution) -> float:
        return problem.risk(problem.predict(at.v, at.b)) + penalty.value(
            lams, problem.spectra, at.v
        )

    used, trace, now, saved = lams, list(solution.trace), objective(solution), np.inf
    stationary, settled = False, not stop.settle_support
    for _ in range(MAX_REWEIGHTINGS if solution.status == "ok" else 0):
        slopes = _slopes(penalty, lams, problem, solution.v)
        change = np.abs(slopes / used - 1).max()
        close = not change or (saved <= stop.tol * now and change <= SETTLED)
        if stationary := close and settled:
            break
        used, spent, settled = slopes, time.perf_counter() - began, close or stop == loose
        left = None if stop.seconds is None else stop.seconds - spent
        own = replace(stop if close else loose, seconds=left)
        solution = solver.solve(problem, penalty, slopes, own, solution)
        steps = trace[-1].iteration if trace else 0
        trace += [Checkpoint(steps + i, spent + seconds, gap) for i, seconds, gap in solution.trace]
        saved = now - (now := objective(solution))
        if solution.status != "ok" or (left is not None and left <= 0):
            break
    v, b, alpha, gap = solution.v, solution.b, solution.alpha, solution.gap
    status: Status = "stationary" if stationary else "unconverged"
    full = np.minimum(lams, _slopes(penalty, lams, problem, np.zeros_like(v)))
    count = int(problem.spectra.ranks[used < FREED * full].sum())
    return Reweighted(v, b, alpha, now, gap, status, trace, convex=convex, unpenalised=count)


def _slopes(penalty: NonConvex, lams: Array, problem: Problem, v: Array) -> Array:
    slopes = problem.spectra.each(penalty.tangent(lams, problem.spectra, v))
    if not (slopes >= -1e-12 * lams).all():
        raise InputError(f"`tangent` of {penalty.name} is negative or not a number")
    return np.asarray(np.maximum(slopes, LEAST_SLOPE * lams))
