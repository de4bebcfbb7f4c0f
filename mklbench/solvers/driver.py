"""Solving for any penalty: choosing the solver, and reweighting."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.objective.problem import Checkpoint, Problem, Solution
from mklbench.solvers.base import Solver, Stop

MAX_REWEIGHTINGS = 200


def choose(solvers: Sequence[Solver], problem: Problem, penalty: Penalty) -> Solver:
    for solver in sorted(solvers, key=lambda solver: -solver.priority):
        if (reason := solver.refusal(problem, penalty)) is None:
            return solver
    raise UnsupportedError(f"the {solver.name} solver cannot fit {penalty.name}: {reason}")


def solve(
    solver: Solver,
    problem: Problem,
    penalty: Penalty,
    lam: float | Array,
    stop: Stop,
    start: Solution | None = None,
) -> Solution:
    began = time.perf_counter()
    solution = solver.solve(problem, penalty, lam, stop, start)
    if isinstance(penalty, NonConvex):
        solution = _reweigh(solver, problem, penalty, lam, stop, solution, began)
    if not np.isfinite([solution.objective, solution.v.sum(), solution.b.sum()]).all():
        raise FloatingPointError("the fit is not finite")
    return solution


def _reweigh(
    solver: Solver,
    problem: Problem,
    penalty: NonConvex,
    lam: float | Array,
    stop: Stop,
    solution: Solution,
    began: float,
) -> Solution:
    """Go from the convex fit to one that is optimal for its own tangent, within the tolerance."""
    lams, trace = problem.spectra.each(lam), list(solution.trace)
    used, stationary = lams, False
    for _ in range(MAX_REWEIGHTINGS):
        tangent, spent = (
            penalty.tangent(lams, problem.spectra, solution.v),
            time.perf_counter() - began,
        )
        stationary = solution.status == "ok" and np.array_equal(tangent, used)
        if stationary or solution.status != "ok":
            break
        before, used = _objective(problem, penalty, lams, solution), tangent
        left = None if stop.seconds is None else stop.seconds - spent
        solution = solver.solve(problem, penalty, tangent, replace(stop, seconds=left), solution)
        steps = trace[-1].iteration if trace else 0
        trace += [Checkpoint(steps + i, spent + seconds, gap) for i, seconds, gap in solution.trace]
        if before - _objective(problem, penalty, lams, solution) <= stop.tol * before:
            stationary = solution.status == "ok"
            break
    return replace(
        solution,
        objective=_objective(problem, penalty, lams, solution),
        status="stationary" if stationary else "unconverged",
        trace=trace,
    )


def _objective(problem: Problem, penalty: NonConvex, lams: Array, solution: Solution) -> float:
    risk = problem.risk(problem.predict(solution.v, solution.b))
    return risk + penalty.value(lams, problem.spectra, solution.v)
