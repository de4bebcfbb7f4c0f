"""Runs the interior point on a working set, and grows that set until the whole problem is solved.

The gap is always that of the whole problem, at an iterate whose unused kernels are exactly zero.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress
from mklbench.solvers.interior.method import InteriorPoint, Point
from mklbench.solvers.interior.working_sets import WorkingSet

MAX_STEPS, MAX_SETBACKS, MAX_STALLS = 500, 6, 3
# The relative gap at which the interior point begins. Starting closer to the boundary costs more
# steps than it saves, even from a neighbouring solution.
START_GAP = 0.25
# The least gap at which it resumes on a larger working set. A coupling moves every kernel's price.
RESUME_GAP, COUPLED_RESUME_GAP = 1e-4, 0.1
FIRST_CHECK, CHECK_EVERY = 0.1, 10  # the certificate is due each time the gap falls by this factor
REFINE_GAP = 1e-5  # below it a step is solved twice
SHRINK_GAP = 1e-2  # below it the working set may lose kernels and rows
ROUNDING_GAP = 1e-15
NEAR_END = 1000  # tolerances
TIED = 1e-9  # a score this far above 1 is rounding
WILD = 1e8  # a score above this says nothing of the dual point's size
# In multiples of the tolerance: the gap below which sizes and slacks tell the support, and the gap
# at which they must do. The latter is never below TELLS_LEAST.
TELLS, MUST_TELL, TELLS_LEAST = 10, 1e-5, 1e-12
HELD_BACK = 2  # the working set is too small if the whole gap is this many times its own
SPOILT = 3  # zeroing has spoilt a fit if it multiplies the gap by this
CLEAR = 30  # a kernel is in or out beyond doubt when its size and its slack differ by this factor


class Priced(NamedTuple):
    """An iterate, with the feasible dual point near it and all that follows from that."""

    point: Point
    f: Array
    alpha: Array
    u: Array
    bound: float
    scores: Array  # (M,) above 1, a kernel should grow


def price(problem: Problem, terms: Terms, point: Point, f: Array | None = None) -> Priced:
    alpha = problem.feasible(point.alpha)
    u = problem.correlations(alpha)
    scores = terms.dual_norms(u, terms.slopes(problem.spectra.norms(point.v)))
    f = problem.predict(point.v, point.b) if f is None else f
    return Priced(point, f, alpha, u, problem.lower_bound(terms, alpha, u), scores)


def zeros(
    problem: Problem, terms: Terms, at: Priced, kernels: Array, objective: float
) -> tuple[Array, Array]:
    """Which of `kernels` are zero, and which in doubt. An optimal one has no size or no slack."""
    spectra, v = problem.spectra, at.point.v
    share = spectra.sums(at.u * v) / objective
    size = np.maximum(spectra.empirical_norms(v) / problem.scale, share)
    slack = np.where(terms.flat_at_zero, -np.inf, 1 - at.scores)
    if terms.coupling and (small := kernels & (size < CLEAR * slack)).any():
        # What counts is the slope at zero, which can be far below that at a small norm.
        slack[small] = 1 - terms.dual_norms(at.u, terms.slopes(spectra.norms(v) * ~small))[small]
    zero = kernels & (CLEAR * size < slack)
    return zero, kernels & ~zero & (size < CLEAR * slack)


class Round(NamedTuple):
    """Where one run of the interior point begins."""

    at: Priced
    working: WorkingSet
    gap: float = START_GAP
    setbacks: int = 0


class Search:
    def __init__(self, problem: Problem, terms: Terms, progress: Progress) -> None:
        self.problem, self.terms, self.progress = problem, terms, progress
        self.steps = progress.trace[-1].iteration if progress.trace else 0
        self.settled = False  # it is clear which kernels are zero

    def run(self, point: Point) -> None:
        problem = self.problem
        at = price(problem, self.terms, point)
        objective = problem.risk(at.f) + self.terms.value(point.v)
        self.progress.record(self.steps, point.v, point.b, at.alpha, objective, at.bound)
        nothing_to_add = not point.v.any() and at.scores.max() <= 1 + TIED
        self.settled = nothing_to_add or objective <= problem.rounding
        turn = Round(at, WorkingSet.around(problem, point.v, at.f, at.alpha))
        while not self.finished and turn.setbacks <= MAX_SETBACKS:
            turn = self._descend(turn)

    @property
    def finished(self) -> bool:
        progress = self.progress
        if progress.converged and (self.settled or not progress.stop.settle_support):
            return True
        return progress.late or self.steps >= MAX_STEPS

    def _begin(self, turn: Round, working: WorkingSet) -> InteriorPoint:
        # Shrinking alpha makes the start dual feasible, which saves steps.
        terms, point = self.terms, turn.at.point
        excess = turn.at.scores[working.kernels].max(initial=1)
        if terms.radius or terms.ridge.any() or excess > WILD:
            excess = 1
        start, resumed = point._replace(alpha=point.alpha / excess), turn.gap < START_GAP
        # The other form can cost a hundred times more, so it waits until rounding may be the cause.
        rounding = turn.setbacks > 1 or self.progress.gap < REFINE_GAP
        other_form = rounding and turn.setbacks % 2 == 1
        return InteriorPoint(
            self.problem, terms, working.subset, start, turn.gap, other_form, resumed
        )

    def _descend(self, turn: Round) -> Round:
        """Grow the working set, and step until it holds the method back."""
        at, tol = turn.at, self.progress.stop.tol
        working = turn.working.grown(self.problem, self.terms, at.scores, at.f, at.alpha)
        method, next_check, remaining = self._begin(turn, working), FIRST_CHECK, turn.gap
        while True:
            self.steps += 1
            try:
                method.step(refine=bool(remaining < REFINE_GAP))
            except np.linalg.LinAlgError:
                return self._start_over(Point(*self.progress.best), working, turn.setbacks)
            remaining = method.remaining(min(self.progress.objective, method.objective))
            stuck = method.stalls > MAX_STALLS or remaining < ROUNDING_GAP
            if remaining > max(next_check, tol) and not (self.finished or stuck):
                continue
            at = price(self.problem, self.terms, method.point, method.predict(method.penalty.v))
            # A working set that will hold has nothing to tell before the end.
            holds = at.scores[~working.kernels].max(initial=0) < 1 - 3 * np.sqrt(remaining)
            next_check = remaining / CHECK_EVERY
            if holds and working.rows.all() and remaining > tol:
                next_check = next_check / CHECK_EVERY if next_check > NEAR_END * tol else tol
            working, resume_gap = self._check(method, at, working)
            told = self.settled and remaining < TELLS * tol
            self.settled = told or remaining < max(MUST_TELL * tol, TELLS_LEAST)
            if self.finished or resume_gap:
                return Round(at, working, resume_gap or turn.gap, turn.setbacks)
            if stuck:
                return self._start_over(at.point, working, turn.setbacks)

    def _start_over(self, point: Point, working: WorkingSet, setbacks: int) -> Round:
        self.settled = self.progress.converged
        return Round(price(self.problem, self.terms, point), working, START_GAP, setbacks + 1)

    def _check(
        self, method: InteriorPoint, at: Priced, working: WorkingSet
    ) -> tuple[WorkingSet, float | None]:
        """Record the iterate with exact zeros. If what is left out causes most of its gap, also
        give the gap at which to resume with more.
        """
        problem, terms, progress = self.problem, self.terms, self.progress
        v, losses = at.point.v, problem.weights * problem.loss.excess(problem.y, at.f)
        objective = raw = float(losses.sum()) + terms.value(v)
        zero, doubtful = zeros(problem, terms, at, working.kernels, raw)
        if zero.any():
            v = v * ~zero[problem.spectra.owner]
            objective = problem.risk(method.predict(v[method.columns])) + terms.value(v)
        kept = progress.record(self.steps, v, at.point.b, at.alpha, objective, at.bound)

        missing, neglected = (at.scores[~working.kernels] > 1).any(), losses[~working.rows].sum()
        self.settled = kept and not (missing or neglected or doubtful.any())
        gap = problem.gap(raw, at.bound)
        if missing or neglected:
            bound = problem.lower_bound(terms, at.alpha, at.u * method.columns)
            own = problem.gap(raw - neglected, bound)
            least = COUPLED_RESUME_GAP if terms.coupling else RESUME_GAP
            held_back = gap > HELD_BACK * own or own < progress.stop.tol
            working = working._replace(may_lose_rows=working.may_lose_rows and not neglected)
            return working, float(np.clip(gap, least, START_GAP)) if held_back else None
        if not self.finished and gap < SHRINK_GAP:
            # Where zeroing is what spoils the fit, the others must be refitted without these.
            spoilt = (zeroed := problem.gap(objective, at.bound)) > SPOILT * gap
            if smaller := working.shrunk(problem, zero & spoilt, at.f, at.alpha):
                method.restrict(smaller.subset, zeroed * spoilt)
                return smaller, None
        return working, None
