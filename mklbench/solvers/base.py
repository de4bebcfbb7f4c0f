"""The interface that every solver implements."""

import time
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.settings import Named
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Checkpoint, Problem, Solution, Status

# A bound may pass the objective by the fit's tolerance, held within this range, before the
# certificate is called false.
LEAST_BOUND_SLACK, MOST_BOUND_SLACK = 1e-7, 1e-4


@dataclass(frozen=True)
class Stop:
    """When a solver stops.

    Parameters
    ----------
    tol : float, default=1e-6
        The relative gap at which a fit has converged.
    seconds : float, optional
        After so long the solver returns its best iterate so far.
    settle_support : bool, default=True
        Whether to go on until it is clear which kernels are zero. Tuning needs only predictions.
    """

    tol: float = 1e-6
    seconds: float | None = None
    settle_support: bool = True


@dataclass(frozen=True, eq=False)
class Substituted(Solution):
    """A solution that was found in other variables, in which the next fit of the path begins."""

    inner: Solution = field(kw_only=True)  # the same fit, in those variables


class Solver(Named):
    """An algorithm for a convex penalty. A subclass gives `name` and `solve`.

    Attributes
    ----------
    name : str
        What users call it.
    priority : int
        `auto` takes the solver of highest positive priority that accepts the penalty.
    slow : bool
        Whether a report should say so when `auto` falls back on this solver.
    kinds : tuple of type
        The classes of problem that it takes. By default the loss must be a sum over rows, and the
        target a single one.
    """

    priority: ClassVar[int] = 0
    slow: ClassVar[bool] = False
    kinds: ClassVar[tuple[type[Problem], ...]] = (Problem,)

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        """Say why this solver cannot take a problem, if it cannot.

        Parameters
        ----------
        problem : Problem
            The data and the loss.
        penalty : Penalty
            The penalty.

        Returns
        -------
        str or None
            The reason, as a clause for an error message. None accepts the problem.
        """
        return None

    @abstractmethod
    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        """Minimise the risk plus lam times the penalty.

        Parameters
        ----------
        problem : Problem
            The data and the loss.
        penalty : Penalty
            One that `refusal` has accepted.
        lam : float or ndarray of shape (M,)
            One for all kernels, or one for each.
        stop : Stop
            The tolerance and the time limit.
        start : Solution, optional
            The solution of a nearby problem, which may be ignored.

        Returns
        -------
        Solution
            As `Progress.solution` gives it.
        """


class Progress:
    """Keeps a solver's clock, its best iterate and its best lower bound, and judges the status.

    A solver makes one as it starts, calls `record` until `converged` or `late`, and returns
    `solution()`.

    Parameters
    ----------
    problem : Problem
        What is being solved.
    stop : Stop
        The tolerance and the time limit.

    Attributes
    ----------
    best : (v, b, alpha)
        The best iterate, once one has been recorded.
    objective, bound, gap : float
        Its objective, the greatest lower bound so far, and their relative gap.
    trace : list of (iteration, seconds, gap)
        One entry for each call of `record`.
    """

    def __init__(self, problem: Problem, stop: Stop) -> None:
        self.problem, self.stop = problem, stop
        self.began = time.perf_counter()
        self.objective = np.inf
        self.bound = 0.0
        self.gap = np.inf
        self.trace: list[Checkpoint] = []
        self._bound_slack = min(max(stop.tol, LEAST_BOUND_SLACK), MOST_BOUND_SLACK)

    @property
    def seconds(self) -> float:
        """The time since the solver began."""
        return time.perf_counter() - self.began

    @property
    def seconds_left(self) -> float | None:
        """The time until the limit, or None if there is none."""
        return None if self.stop.seconds is None else max(self.stop.seconds - self.seconds, 0)

    @property
    def steps(self) -> int:
        """The number of steps at the last `record`, or 0 before the first."""
        return self.trace[-1].iteration if self.trace else 0

    @property
    def late(self) -> bool:
        """Whether the time limit has passed."""
        return self.stop.seconds is not None and self.seconds >= self.stop.seconds

    @property
    def converged(self) -> bool:
        """Whether the gap meets the tolerance."""
        return self.gap <= self.stop.tol

    def record(
        self, iteration: int, v: Array, b: Array, alpha: Array, objective: float, bound: float
    ) -> bool:
        """Offer an iterate and a lower bound. The best of each is kept.

        Parameters
        ----------
        iteration : int
            The number of steps so far.
        v, b, alpha : ndarray
            The kernels' coefficients, the unpenalised ones, and a feasible dual point.
        objective : float
            The risk plus lam Omega, at v and b.
        bound : float
            A lower bound on the optimum, as from `Problem.lower_bound`.

        Returns
        -------
        bool
            Whether this is now the best iterate.
        """
        if bound > self.bound:
            self.bound = bound
        least_objective = min(objective, self.objective)
        self.problem.check_bound(least_objective, self.bound, alpha, self._bound_slack)
        # Among iterates within the tolerance the latest is best: its support is the surest.
        is_best = (
            not self.trace
            or objective <= self.objective
            or self.problem.gap(objective, self.bound) <= self.stop.tol
        )
        if is_best:
            self.objective = objective
            self.best = v, b, alpha
        self.gap = self.problem.gap(self.objective, self.bound)
        self.trace.append(Checkpoint(iteration, self.seconds, self.gap))
        return is_best

    def improve(self, v: Array, b: Array, objective: float) -> None:
        """Offer other coefficients for the last iteration, which are kept if they are better.

        Parameters
        ----------
        v, b, objective
            As for `record`.
        """
        if objective < self.objective:
            iteration = self.trace.pop().iteration
            _, _, alpha = self.best
            self.record(iteration, v, b, alpha, objective, self.bound)

    def solution(self) -> Solution:
        """Give the best iterate, which is "ok" only if its gap meets the tolerance.

        Returns
        -------
        Solution
        """
        status: Status = "ok" if self.converged else "unconverged"
        return Solution(*self.best, self.objective, self.gap, status, self.trace)
