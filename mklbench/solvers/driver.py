"""Chooses the solver for a penalty, and runs it whether the penalty is convex or not."""

import math
from collections.abc import Sequence

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.tall import TallProblem, in_double
from mklbench.solvers.base import Solver, Stop
from mklbench.solvers.reweighting import reweigh


def choose(solvers: Sequence[Solver], problem: Problem, penalty: Penalty) -> Solver:
    """Pick the solver of highest priority that accepts the problem.

    If none does, raise UnsupportedError with the reason that the last one gave.
    """
    kind = Problem if isinstance(problem, TallProblem) else type(problem)
    suited = [solver for solver in solvers if kind in solver.kinds]
    if not suited:
        raise UnsupportedError(f"the {solvers[-1].name} solver cannot fit {problem.kind}")
    for solver in sorted(suited, key=lambda solver: -solver.priority):
        reason = solver.refusal(problem, penalty)
        if reason is None:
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
    """Fit the penalty at one lam, by reweighting if it is not convex."""
    if type(problem) not in solver.kinds:
        problem = in_double(problem)
    if isinstance(penalty, NonConvex):
        solution = reweigh(solver, problem, penalty, lam, stop, start)
    else:
        solution = solver.solve(problem, penalty, lam, stop, start)
    # A sum is finite only if all its terms are.
    if not math.isfinite(solution.objective + solution.v.sum() + solution.b.sum()):
        raise FloatingPointError("the fit is not finite")
    return solution
