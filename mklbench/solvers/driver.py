"""Solving for any penalty: choosing the solver, reweighting, and where the lam path lies."""

import time
from collections.abc import Sequence
from dataclasses import replace

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.formula import Components
from mklbench.objective.penalty import NonConvex, NullFit, Penalty
from mklbench.objective.problem import Checkpoint, Problem, Solution
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Solver, Stop
from mklbench.solvers.native import fit_without_kernels
from mklbench.solvers.reference import penalised, run_clarabel

MAX_REWEIGHTINGS = 200
# A penalty that never selects nothing starts its path where the risk has fallen by this share.
FIRST_GAIN = 0.1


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


def null_fit(problem: Problem) -> NullFit:
    v, b, alpha = fit_without_kernels(problem)
    risk, slope = problem.risk(problem.predict(v, b)), float(np.sqrt(problem.weights @ alpha**2))
    return NullFit(problem.spectra, problem.correlations(alpha), risk, slope)


def path_start(penalty: Penalty, null: NullFit) -> tuple[float, float]:
    """(the largest useful lam, Omega's degree there: 1 for a norm, 2 for a squared norm)"""
    if not null.u.any():
        return 1.0, 1.0
    if (lam := penalty.lam_max(null)) is not None:
        return lam, 1.0
    gain, omega = FIRST_GAIN * null.risk, penalty.regulariser(null.spectra)
    if isinstance(omega, Terms) and np.isfinite(top := float(omega.dual_norms(null.u).max())):
        return top, 1.0
    # The linearised problem gains lam conjugate(u / lam), which for a squared norm is c / lam.
    conjugate = omega.conjugate(null.u) if omega else 0.0
    if omega and 0 < conjugate < np.inf and abs(omega.conjugate(2 * null.u) / conjugate - 4) < 1e-6:
        return 2 * conjugate / gain, 2.0
    # In general: the rate at which Omega must grow to buy that gain.
    f = Components(null.spectra)
    size = gain / np.linalg.norm(null.u)
    cost, demand = penalised(penalty, f, 1.0), null.u @ f.v >= gain
    f.v.value = size * null.u / np.linalg.norm(null.u)
    unit = float(cost.value)
    run_clarabel(cp.Problem(cp.Minimize(cost / unit), [demand]))
    slope = float(demand.dual_value) * unit
    return 1 / slope, float(np.clip(slope * gain / cost.value, 1, 2))


def lam_grid(penalty: Penalty, nulls: Sequence[NullFit], n: int, count: int) -> Array:
    """`count` values from near the path's start. More rows can use a smaller lam."""
    top, degree = max(path_start(penalty, null) for null in nulls)
    depth = min(0.25 / n, 0.005)
    return np.asarray(
        top * np.geomspace(0.7, depth ** (penalty.depth * (0.4 + 0.6 * degree)), count)
    )
