"""The reference solver, which hands the penalty's own formula to Clarabel through cvxpy.

It takes any convex formula and shares no algorithm with the others, so they are checked against it.
"""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.contrasts import PLAIN
from mklbench.objective.cox import CoxProblem
from mklbench.objective.formula import Components, Expression
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.expansion import Expansion, line_search
from mklbench.solvers.null import fit_without_kernels

NEWTON_STEPS = 30
# Clarabel's tolerances are not our gap, so it is asked for more, and again if that falls short.
# Each attempt has a multiple of the tolerance, and the share of the way to a boundary that it goes.
ATTEMPTS = ((1e-3, 0.99), (1e-6, 0.8))
SUPPORT_TOL = 1e-6  # the loosest tolerance at which the support can be told
TIGHTEST_TOL = 1e-13
# The sizes, as shares of that of f, below which components may be set to zero. The first is taken
# that raises the objective by no more than a share of the tolerance.
ZERO_CUTS, ZEROING_COST = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 0), 1e-2


def penalised(penalty: Penalty, f: Components, lam: float | Array) -> Expression:
    """Write lam Omega(f) as a scalar expression."""
    omega = penalty.formula(f)
    if np.ndim(lam) and omega.shape != (len(f),):
        raise UnsupportedError(f"{penalty.name} takes one lam, not one for each kernel")
    return cp.sum(cp.multiply(f.spectra.each(lam) if np.ndim(lam) else lam, omega))


class ConeResult(NamedTuple):
    """What Clarabel reports beyond the values that it leaves in the programme."""

    iterations: int
    doubt: float  # how far the optimum may lie below the programme's value


def run_clarabel(program: Any, **settings: Any) -> ConeResult:
    """Solve a cvxpy problem in place, and measure how far its value can be trusted."""
    settings["max_threads"] = 1  # it has its own threads, which no limit on BLAS reaches
    data, chain, inverse = program.get_problem_data(cp.CLARABEL, solver_opts=settings)
    raw = chain.solve_via_data(program, data, solver_opts=settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # inaccuracy shows in the gap
        program.unpack_results(raw, chain, inverse)
    if str(raw.status) not in ("Solved", "AlmostSolved"):
        return ConeResult(raw.iterations, np.inf)
    # The dual point z is not quite feasible, so its objective may be too high by |residual . x|.
    x, z = np.array(raw.x), np.array(raw.z)
    residual = data["c"] + data["A"].T @ z + (data["P"] @ x if "P" in data else 0)
    doubt = abs(raw.obj_val - raw.obj_val_dual) + np.abs(residual * x).sum()
    return ConeResult(raw.iterations, doubt)


class Reference(Solver):
    """cvxpy with Clarabel, for any convex formula; slow"""

    name = "cvxpy"
    priority = 10
    slow = True
    kinds = (Problem, CoxProblem)

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        """Run Clarabel, and go on by Newton steps if the loss has a link, or has no formula."""
        progress = Progress(problem, stop)
        null = fit_without_kernels(problem)
        null_risk = problem.risk(problem.predict(null.v, null.b))
        # The fit without kernels is optimal if it is perfect, or if there are no coefficients.
        trivial = null_risk <= problem.rounding or not len(null.v)
        bound = problem.dual(null.alpha) if trivial else 0
        progress.record(0, null.v, null.b, null.alpha, null_risk, bound)
        if trivial:
            return progress.solution()
        has_formula = problem.loss.formula(problem.y, cp.Variable(len(problem.y))) is not None
        if has_formula:
            _by_formula(Program(problem, penalty, lam, null_risk), progress)
        if problem.has_derivatives and (problem.has_link or not has_formula):
            _finish_by_newton(problem, penalty, lam, progress)
        return progress.solution()


def _by_formula(program: "Program", progress: Progress) -> None:
    """Solve the programme, and again more tightly if that falls short."""
    stop = progress.stop
    needed_tol = min(stop.tol, SUPPORT_TOL if stop.settle_support else 1)
    for tighter, step in ATTEMPTS:
        if progress.converged or progress.late:
            break
        tol = max(needed_tol * tighter, TIGHTEST_TOL)
        try:
            raw = program.run(tol, max_step_fraction=step, time_limit=_seconds_left(progress))
        except cp.SolverError:
            continue
        program.record(raw, progress)


def _finish_by_newton(
    problem: Problem, penalty: Penalty, lam: float | Array, progress: Progress
) -> None:
    """Solve a sequence of programmes with a quadratic in place of the loss.

    Clarabel cannot scale the cones of exp(f), so it falls short where that is large.
    """
    v, b, _ = progress.best
    f = problem.predict(v, b)
    objective = progress.objective
    tighter, _ = ATTEMPTS[0]
    tol = max(min(progress.stop.tol, SUPPORT_TOL) * tighter, TIGHTEST_TOL)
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
        length, objective = line_search(problem, f, objective, aim, aim_penalty)
        f = f + length * (aim - f)


def _seconds_left(progress: Progress) -> float:
    """The time until the solver's limit, which is infinite if it has none."""
    left = progress.seconds_left
    return np.inf if left is None else left


class Program:
    """The problem in cvxpy, with the objective divided by `objective_scale`.

    An `expansion` stands in for the risk. Objectives and bounds are still those of the problem.
    """

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        objective_scale: float,
        expansion: Expansion | None = None,
    ) -> None:
        self.problem, self.expansion = problem, expansion
        self.objective_scale = objective_scale
        omega = penalty.regulariser(problem.spectra)
        self.omega = None if omega is None else omega.scaled(lam)
        self.f = Components(problem.spectra)
        predictions = cp.Variable(len(problem.y))
        self.b = cp.Variable(len(problem.free)) if len(problem.free) else None
        # With an expansion, the programme's predictions are the contrasts of f.
        self.contrasts = expansion.contrasts if expansion else PLAIN
        factors, free = self.contrasts.of(problem.factors), self.contrasts.of(problem.free)
        fitted = factors.T @ self.f.v + (0 if self.b is None else free.T @ self.b)
        self.tie = predictions == fitted  # its multipliers are the dual point
        self.penalty = penalised(penalty, self.f, lam)
        if expansion:
            move = predictions - self.contrasts.of(expansion.about)
            fall = self.contrasts.from_rows(expansion.pull) @ move
            bend = cp.sum_squares(cp.multiply(np.sqrt(expansion.curvature / 2), move))
            risk = problem.risk(expansion.about) - fall + bend
        else:
            losses = problem.loss.formula(problem.y, predictions + problem.offset)
            risk = problem.weights @ losses - problem.floor
        constraints = [self.tie, *penalty.constraints(self.f)]
        self.program = cp.Problem(cp.Minimize((risk + self.penalty) / objective_scale), constraints)

    def run(self, tol: float, **settings: Any) -> ConeResult:
        """Solve it to Clarabel's tolerance `tol`."""
        return run_clarabel(
            self.program, tol_gap_rel=tol, tol_gap_abs=tol, tol_feas=tol, **settings
        )

    @property
    def coefficients(self) -> tuple[Array, Array]:
        """The coefficients v and b, once it has run."""
        return self.f.v.value, np.empty(0) if self.b is None else self.b.value

    def record(self, raw: ConeResult, progress: Progress) -> None:
        """Give `progress` the last run's fit, with exact zeros, and its lower bound."""
        problem = self.problem
        if self.f.v.value is None:
            return
        v, b = self.coefficients
        pull = self.contrasts.to_rows(self.tie.dual_value * self.objective_scale)
        alpha = problem.feasible(pull / problem.weights)
        if self.omega is not None:
            v = self.omega.project(v)
            bound = problem.lower_bound(self.omega, alpha, problem.correlations(alpha))
        else:  # a formula has no conjugate, so only Clarabel's dual objective bounds it
            bound = (self.program.solution.opt_val - raw.doubt) * self.objective_scale
            if self.expansion:
                bound -= self._dual_error(self.expansion, pull, alpha)
        v, objective = self._with_zeros(v, b, progress.stop.tol)
        steps = progress.trace[-1].iteration + raw.iterations
        progress.record(steps, v, b, alpha, objective, bound)

    def _dual_error(self, expansion: Expansion, pull: Array, alpha: Array) -> float:
        """How far the risk's dual at the feasible alpha can be from the expansion's at `pull`.

        What separates those two dual points is charged as Clarabel's own residual is.
        """
        problem, about = self.problem, expansion.about
        change = pull - expansion.pull
        quadratic_dual = problem.risk(about) + pull @ about - change @ expansion.misfit(change) / 2
        residual = (pull - problem.weights * alpha) * problem.predict(*self.coefficients)
        return float(abs(quadratic_dual - problem.dual(alpha)) + np.abs(residual).sum())

    def _with_zeros(self, v: Array, b: Array, tol: float) -> tuple[Array, float]:
        """Set small components to zero, as many as can go without a marked rise in the objective.

        An interior point has no exact zeros of its own. Returns the new v and its objective.
        """
        spectra = self.problem.spectra
        allowed = self._objective(v, b) * (1 + ZEROING_COST * tol)
        sizes = spectra.empirical_norms(v) / self.problem.scale
        for cut in ZERO_CUTS:
            sparse = v * (sizes > cut)[spectra.owner]
            objective = self._objective(sparse, b)
            if objective <= allowed:
                break
        return sparse, objective

    def _objective(self, v: Array, b: Array) -> float:
        """The risk plus lam Omega at v and b. It overwrites the value of the programme's v."""
        self.f.v.value = v
        penalty = self.penalty.value if self.omega is None else self.omega.value(v)
        return self.problem.risk(self.problem.predict(v, b)) + float(penalty)
