"""Fits a smooth loss by Newton steps, each of which is a problem under the squared loss.

That serves a loss that is not a sum over rows, for methods that take only such sums. And it serves
a tall problem, since any number of rows under the squared loss reduce to one for each coefficient.
The certificate is that of the problem itself.
"""

from collections.abc import Callable

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.cox import CoxProblem
from mklbench.objective.losses import Squared
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.regulariser import Regulariser
from mklbench.objective.tall import TallProblem
from mklbench.solvers.base import Progress, Stop
from mklbench.solvers.expansion import Expansion, line_search
from mklbench.solvers.fewer_rows import InFewerRows

BY_LEAST_SQUARES = CoxProblem, TallProblem
MAX_STEPS, MAX_STALLS = 50, 3
SLOW_STEP = 0.4  # a step is slow if it leaves this share of the gap
MOST_CARE = 1e-3
GAP_SHARE = 1e-3  # of the gap that is left, to which a step with an exact Hessian is solved
TOL_SHARE = 0.3  # of `tol`, beyond which no step is solved

Method = Callable[[Problem, Stop, Solution], Solution]


class _InContrasts:
    """The risk near the outputs f, as a problem with equal weights on their contrasts."""

    gap_share = GAP_SHARE

    def __init__(self, problem: Problem, f: Array) -> None:
        model = Expansion(problem, f)
        n = len(model.curvature)
        self._contrasts = model.contrasts
        self._roots = np.sqrt(n * model.curvature / 2)
        factors, free, y = (
            self._roots * model.contrasts.of(x)
            for x in (problem.factors, problem.free, model.target)
        )
        self.posed = Problem(factors, problem.spectra, free, y, np.full(n, 1 / n), Squared())

    def pull(self, fit: Solution) -> Array:
        """Carry a fit's dual point back to the original rows, times their weights."""
        return self._contrasts.to_rows(self._roots * self.posed.weights * fit.alpha)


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
    was_slow = False  # the last step
    care = 1.0  # the share of its usual tolerance to which a step is solved
    stalls = 0  # steps in a row that went nowhere
    for _ in range(MAX_STEPS):
        if progress.late or (progress.converged and (settled or not stop.settle_support)):
            return
        gap = progress.gap
        step: InFewerRows | _InContrasts
        if isinstance(problem, TallProblem):
            step = InFewerRows(problem, v, b, f, was_slow)
        else:
            step = _InContrasts(problem, f)
        start = _as_start(step.posed, omega, v, b)
        tol = care * max(step.gap_share * gap, TOL_SHARE * stop.tol)
        tol *= min(objective / start.objective, 1)  # the two objectives differ by a constant
        settles = stop.settle_support and tol <= stop.tol
        fit = method(step.posed, Stop(tol, progress.seconds_left, settles), start)

        aim = problem.predict(fit.v, fit.b)
        length, _ = line_search(problem, f, objective, aim, omega.value(fit.v))
        settled = settles and length == 1 and np.array_equal(fit.v != 0, v != 0)
        v = (1 - length) * v + length * fit.v
        b = (1 - length) * b + length * fit.b
        f = (1 - length) * f + length * aim
        objective = problem.risk(f) + omega.value(v)

        alpha = problem.feasible(step.pull(fit) / problem.weights)
        bound = problem.lower_bound(omega, alpha, problem.correlations(alpha))
        steps += max(fit.trace[-1].iteration, 1)
        progress.record(steps, v, b, alpha, objective, bound)
        stalls = 0 if length else stalls + 1
        if stalls == MAX_STALLS:
            return
        was_slow = progress.gap > SLOW_STEP * gap and not progress.converged
        care = max(care / 10, MOST_CARE) if was_slow else min(10 * care, 1)


def _as_start(posed: Problem, omega: Regulariser, v: Array, b: Array) -> Solution:
    """The coefficients v and b, with their dual point and objective in the posed problem."""
    f = posed.predict(v, b)
    objective = posed.risk(f) + omega.value(v)
    return Solution(v, b, posed.derivatives(f).alpha, objective, np.inf, "unconverged")
