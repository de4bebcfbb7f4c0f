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


@dataclass(frozen=True)
class Stop:
    """Stop at the relative gap `tol`, or after `seconds` with the best iterate so far."""

    tol: float = 1e-6
    seconds: float | None = None
    # Go on until it is clear which kernels are zero. Tuning needs only the predictions.
    settle_support: bool = True


@dataclass(frozen=True, eq=False)
class Substituted(Solution):
    """Found in other variables, in which the next fit of the path begins."""

    own: Solution = field(kw_only=True)


class Solver(Named):
    # `auto` takes the solver of highest positive priority that accepts the penalty.
    priority: ClassVar[int] = 0
    slow: ClassVar[bool] = False  # a report says so when `auto` falls back on it

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        """Why this solver cannot take the problem, if it cannot."""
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
        """`start` is the solution of a nearby problem, and may be ignored."""


class Progress:
    """Keeps a solver's clock, its best iterate and its best lower bound, and judges the status."""

    def __init__(self, problem: Problem, stop: Stop) -> None:
        self.problem, self.stop = problem, stop
        self.began = time.perf_counter()
        self.objective, self.bound, self.gap = np.inf, 0.0, np.inf
        self.trace: list[Checkpoint] = []

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def late(self) -> bool:
        return self.stop.seconds is not None and self.seconds >= self.stop.seconds

    @property
    def converged(self) -> bool:
        return self.gap <= self.stop.tol

    def record(
        self, iteration: int, v: Array, b: Array, alpha: Array, objective: float, bound: float
    ) -> bool:
        """Whether this is now the best iterate."""
        if bound > self.bound:
            self.bound = bound
        least = min(objective, self.objective)
        self.problem.check_bound(least, self.bound, alpha, min(max(self.stop.tol, 1e-7), 1e-4))
        # Among iterates within the tolerance the latest is best: its support is the surest.
        if kept := (
            not self.trace
            or objective <= self.objective
            or self.problem.gap(objective, self.bound) <= self.stop.tol
        ):
            self.objective, self.best = objective, (v, b, alpha)
        self.gap = self.problem.gap(self.objective, self.bound)
        self.trace.append(Checkpoint(iteration, self.seconds, self.gap))
        return kept

    def improve(self, v: Array, b: Array, objective: float) -> None:
        """Offer other coefficients for the last iteration."""
        if objective < self.objective:
            self.record(self.trace.pop().iteration, v, b, self.best[2], objective, self.bound)

    def solution(self) -> Solution:
        status: Status = "ok" if self.converged else "unconverged"
        return Solution(*self.best, self.objective, self.gap, status, self.trace)
