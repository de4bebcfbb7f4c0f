"""Fits a loss that is not a sum over rows, by a method that takes only such sums.

Each step hands the method the risk's expansion, which is a squared loss on other rows. The
certificate is that of the problem itself.
"""

from collections.abc import Callable

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.losses import Squared
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.regulariser import Regulariser
from mklbench.solvers.base import Progress, Stop
from mklbench.solvers.expansion import Expansion, line_search

MAX_STEPS = 50
# A step is solved to this share of the gap that is left, and at best to this share of `tol`.
GAP_SHARE, TOL_SHARE = 1e-3, 0.1

Method = Callable[[Problem, Stop, Solution], Solution]


def by_least_squares(
    method: Method, omega: Regulariser, progress: Progress, v: Array, b: Array
) -> None:
    """Take Newton steps from v and b, and leave the result in `progress`.

    `method` minimises a problem's risk plus `omega`, from a start.
    """
    problem, stop = progress.problem, progress.stop
    steps = progress.steps
    f = problem.predict(v, b)
    objective = problem.risk(f) + omega.value(v)
    alpha = problem.feasible(problem.derivatives(f).alpha)
    bound = problem.lower_bound(omega, alpha, problem.correlations(alpha))
    progress.record(steps, v, b, alpha, objective, bound)
    settled = not v.any()
    for _ in range(MAX_STEPS):
        if progress.late or (progress.converged and (settled or not stop.settle_support)):
            return
        model = Expansion(problem, f)
        posed, roots = _posed(problem, model)
        start = _as_start(posed, omega, v, b)
        tol = max(GAP_SHARE * progress.gap, TOL_SHARE * stop.tol)
        tol *= min(objective / start.objective, 1)  # the two objectives differ by a constant
        fit = method(posed, Stop(tol, progress.seconds_left, stop.settle_support), start)

        aim = problem.predict(fit.v, fit.b)
        length, _ = line_search(problem, f, objective, aim, omega.value(fit.v))
        settled = length == 1 and np.array_equal(fit.v != 0, v != 0)
        v = (1 - length) * v + length * fit.v
        b = (1 - length) * b + length * fit.b
        f = problem.predict(v, b)
        objective = problem.risk(f) + omega.value(v)

        pull = model.contrasts.to_rows(roots * posed.weights * fit.alpha)
        alpha = problem.feasible(pull / problem.weights)
        bound = problem.lower_bound(omega, alpha, problem.correlations(alpha))
        steps += max(fit.trace[-1].iteration, 1)
        progress.record(steps, v, b, alpha, objective, bound)
        if not length:
            return


def _posed(problem: Problem, model: Expansion) -> tuple[Problem, Array]:
    """The expansion as a problem with equal weights, and the (n,) factors that scale its rows."""
    n = len(model.curvature)
    roots = np.sqrt(n * model.curvature / 2)
    factors, free, y = (
        roots * model.contrasts.of(x) for x in (problem.factors, problem.free, model.target)
    )
    return Problem(factors, problem.spectra, free, y, np.full(n, 1 / n), Squared()), roots


def _as_start(posed: Problem, omega: Regulariser, v: Array, b: Array) -> Solution:
    """The coefficients v and b, with their dual point and objective in the posed problem."""
    f = posed.predict(v, b)
    objective = posed.risk(f) + omega.value(v)
    return Solution(v, b, posed.derivatives(f).alpha, objective, np.inf, "unconverged")
