"""Solving for any penalty: choosing the solver, and running it."""

import math
from collections.abc import Sequence

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.solvers.base import Solver, Stop
from mklbench.solvers.reweighting import reweigh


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
    if isinstance(penalty, NonConvex):
        solution = reweigh(solver, problem, penalty, lam, stop, start)
    else:
        solution = solver.solve(problem, penalty, lam, stop, start)
    if not math.isfinite(solution.objective + solution.v.sum() + sum(solution.b)):
        raise FloatingPointError("the fit is not finite")
    return solution
