"""The solver for formulas that are a function of one norm of each kernel."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.cox import CoxProblem
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.null import fit_without_kernels
from mklbench.solvers.outer.latent import solve_latent
from mklbench.solvers.outer.method import Iterate, OuterNewton
from mklbench.solvers.outer.reading import Composite, composite
from mklbench.solvers.outer.smoothing import can_be_smoothed
from mklbench.solvers.reference import Reference
from mklbench.solvers.trend import OnPath, ahead, on_path


@dataclass(frozen=True, eq=False)
class _Resumable(OnPath):
    """A solution with the iterate from which the same penalty's next lam can go on."""

    omega: Composite = field(kw_only=True)
    iterate: Iterate = field(kw_only=True)


class OnNorms(Solver):
    """Newton steps in the M norms, for any convex and increasing formula of them"""

    name = "norms"
    priority = 15  # below `admm`, since whoever writes a prox wants it used
    kinds = (Problem, CoxProblem)

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        if not can_be_smoothed(problem):
            return f"the {problem.loss.name} loss has no `derivatives`"
        if composite(penalty, problem.spectra) is None:
            return "its formula is not a convex, increasing function of one kind of norm"
        return None

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        """Solve by Newton steps. cvxpy takes over if they fail, or if each kernel has its lam."""
        omega = composite(penalty, problem.spectra)
        progress = Progress(problem, stop)
        assert omega is not None
        if not np.ndim(lam):
            groups = omega.outer.latent
            if groups:
                return solve_latent(problem, groups, omega.weights, float(lam), stop, start)
            solution = _by_newton(problem, omega, float(lam), progress, start)
            if solution:
                return solution
        stop = replace(stop, seconds=progress.seconds_left)
        return Reference().solve(problem, penalty, lam, stop)


def _by_newton(
    problem: Problem, omega: Composite, lam: float, progress: Progress, start: Solution | None
) -> Solution | None:
    """Run Newton's method. Returns None if it fails, or if the kernels have nothing to fit."""
    if isinstance(start, _Resumable) and start.omega.outer is omega.outer:
        at, alpha = start.iterate, start.alpha
    else:
        v, b, alpha = fit_without_kernels(problem)
        at = Iterate(v, b, t=problem.spectra.each(0.0), value=0.0, slopes=problem.spectra.each(1.0))
    unexplained = problem.risk(problem.predict(at.v, at.b)) > problem.rounding or at.t.any()
    if not (len(at.v) and unexplained):
        return None
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        guess = ahead(problem.spectra, start, lam)
        best = OuterNewton(problem, omega, lam, progress).run(at, alpha, guess)
        if best:
            solution = on_path(progress.solution(), lam, start)
            return _Resumable(**vars(solution), omega=omega, iterate=best)
    return None
