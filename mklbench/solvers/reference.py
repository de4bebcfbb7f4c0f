"""The reference solver: the penalty's own formula, handed to Clarabel through cvxpy."""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.formula import Components, Expression
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.expansion import Expansion, line_search
from mklbench.solvers.null import fit_without_kernels

NEWTON_STEPS = 30


def penalised(penalty: Penalty, f: Components, lam: float | Array) -> Expression:
    """lam Omega(f)"""
    omega = penalty.formula(f)
    if np.ndim(lam) and omega.shape != (len(f),):
        raise UnsupportedError(f"{penalty.name} takes one lam, not one for each kernel")
    return cp.sum(cp.multiply(f.spectra.each(lam) if np.ndim(lam) else lam, omega))


class ConeResult(NamedTuple):
    iterations: int
    doubt: float  # how far the optimum may lie below the programme's value


def run_clarabel(program: Any, **settings: Any) -> ConeResult:
    """Solve in place."""
    settings["max_threads"] = 1  # it has its own threads, which no limit on BLAS reaches
    data, chain, inverse = program.get_problem_data(cp.CLARABEL, solver_opts=settings)
    raw = chain.solve_via_data(program, data, solver_opts=settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # inaccuracy shows in the gap
        program.unpack_results(raw, chain, inverse)
    if str(raw.status) not in ("Solved", "AlmostSolved"):
        return ConeResult(raw.iterations, np.inf)
    # The dual point is not quite feasible, and its objective may be too high by this much.
    x, z = np.array(raw.x), np.array(raw.z)
    residual = data["c"] + data["A"].T @ z + (data["P"] @ x if "P" in data else 0)
    return ConeResult(
        raw.iterations, abs(raw.obj_val - raw.obj_val_dual) + np.abs(residual * x).sum()
    )


class Reference(Solver):
    """cvxpy with Clarabel, for any convex formula; slow"""

    name = "cvxpy"
    priority = 10
    slow = True

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        progress = Progress(problem, stop)
        null = fit_without_kernels(problem)
        unit = problem.risk(problem.predict(null.v, null.b))
        trivial = unit <= problem.rounding or not len(null.v)
        bound = problem.dual(null.alpha) if trivial else 0
        progress.record(0, null.v, null.b, null.alpha, unit, bound)
        if trivial:
            return progress.solution()
        program = Program(problem, penalty, lam, unit)
        # Clarabel's tolerances are not our gap, so ask for more, and again if that falls short.
        for tighter, step in ((1e-3, 0.99), (1e-6, 0.8)):
            if progress.converged or progress.late:
                break
            tol = max(min(stop.tol, 1e-6 if stop.settle_support else 1) * tighter, 1e-13)
            try:
                raw = program.run(tol, max_step_fraction=step, time_limit=_seconds_left(progress))
            except cp.SolverError:
                continue
            program.record(raw, progress)
        if problem.has_link and problem.has_derivatives:
            _finish_by_newton(problem, penalty, lam, progress)
        return progress.solution()


def _finish_by_newton(
    problem: Problem, penalty: Penalty, lam: float | Array, progress: Progress
) -> None:
    """Solve a sequence of programmes with a quadratic in place of the loss.

    Clarabel cannot scale the cones of exp(f), so it falls short where that is large.
    """
    v, b, _ = progress.best
    f, objective = problem.predict(v, b), progress.objective
    tol = max(min(progress.stop.tol, 1e-6) * 1e-3, 1e-13)
    for _ in range(NEWTON_STEPS):
        if progress.converged or progress.late:
            return
        program = Program(problem, penalty, lam, objective, Expansion(problem, f))
        try:
            raw = program.run(tol, time_limit=_seconds_left(progress))
        except cp.SolverError:
            return
        if program.f.v.value is None:
            return
        aim = problem.predict(*program.coefficients)
        aim_penalty = float(program.penalty.value)
        program.record(raw, progress)
        f, objective = line_search(problem, f, objective, aim, aim_penalty)


def _seconds_left(progress: Progress) -> float:
    allowed = progress.stop.seconds
    return np.inf if allowed is None else allowed - progress.seconds


class Program:
    """The problem in cvxpy, with the objective in units of `unit`.

    An `expansion` stands in for the risk. Objectives and bounds are still those of the problem.
    """

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        unit: float,
        expansion: Expansion | None = None,
    ) -> None:
        self.problem, self.unit, self.expansion = problem, unit, expansion
        omega = penalty.regulariser(problem.spectra)
        self.omega = None if omega is None else omega.scaled(lam)
        self.f, predictions = Components(problem.spectra), cp.Variable(len(problem.y))
        self.b = cp.Variable(len(problem.free)) if len(problem.free) else None
        fitted = problem.factors.T @ self.f.v + (0 if self.b is None else problem.free.T @ self.b)
        self.link = predictions == fitted
        self.penalty = penalised(penalty, self.f, lam)
        if expansion:
            risk = expansion.formula(predictions)
        else:
            risk = problem.weights @ problem.loss.formula(problem.y, predictions) - problem.floor
        constraints = [self.link, *penalty.constraints(self.f)]
        self.program = cp.Problem(cp.Minimize((risk + self.penalty) / unit), constraints)

    def run(self, tol: float, **settings: Any) -> ConeResult:
        return run_clarabel(
            self.program, tol_gap_rel=tol, tol_gap_abs=tol, tol_feas=tol, **settings
        )

    @property
    def coefficients(self) -> tuple[Array, Array]:
        """v and b, once it has run."""
        return self.f.v.value, np.empty(0) if self.b is None else self.b.value

    def record(self, raw: ConeResult, progress: Progress) -> None:
        problem, spectra = self.problem, self.problem.spectra
        if self.f.v.value is None:
            return
        v, b = self.coefficients
        multipliers = self.link.dual_value * self.unit / problem.weights
        alpha = problem.feasible(multipliers)
        if self.omega is not None:
            v = self.omega.project(v)
            bound = problem.lower_bound(self.omega, alpha, problem.correlations(alpha))
        else:  # a formula has no conjugate, so only Clarabel's dual objective bounds it
            bound = (self.program.solution.opt_val - raw.doubt) * self.unit
            if self.expansion:
                bound -= self.expansion.dual_error(multipliers)
        # An interior point has no exact zeros. Drop the most that the objective does not miss.
        allowed = self._objective(v, b) * (1 + 1e-2 * progress.stop.tol)
        sizes = spectra.empirical_norms(v) / problem.scale
        for cut in (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 0):
            sparse = v * (sizes > cut)[spectra.owner]
            if (objective := self._objective(sparse, b)) <= allowed:
                break
        steps = progress.trace[-1].iteration + raw.iterations
        progress.record(steps, sparse, b, alpha, objective, bound)

    def _objective(self, v: Array, b: Array) -> float:
        self.f.v.value = v
        penalty = self.penalty.value if self.omega is None else self.omega.value(v)
        return self.problem.risk(self.problem.predict(v, b)) + float(penalty)
