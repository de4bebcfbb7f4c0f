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

MAX_STEPS = 500
MAX_STALLS = 3  # short steps in a row, after which a run starts over; that is a setback
MAX_SETBACKS = 6

# The relative gap at which the interior point begins, unless its start has a smaller one. Starting
# closer to the boundary than that costs more steps than it saves.
START_GAP = 0.25
# The least gap at which it begins. A coupling moves every kernel's price.
RESUME_GAP, COUPLED_RESUME_GAP = 1e-4, 0.1
SHRINK_GAP = 1e-2  # below it the working set may lose kernels and rows
REFINE_GAP = 1e-5  # below it a step is solved twice
ROUNDING_GAP = 1e-15  # below it no step can help

# When the whole problem is certified.
FIRST_CHECK, CHECK_EVERY = 0.1, 10  # first at this gap, and then each time it falls by this factor
NEAR_END = 1000  # tolerances, within which a working set that will hold is checked only at the end
SCORE_DRIFT = 3  # a score may yet move by this multiple of the root of the gap

TIED = 1e-9  # a score this far above 1 is rounding
WILD = 1e8  # a score above this says nothing of the dual point's size
# Below a gap of TELLS tolerances, sizes and slacks that leave no doubt settle the support. Below
# MUST_TELL tolerances, or below a gap of TELLS_LEAST, it counts as settled in any case.
TELLS, MUST_TELL, TELLS_LEAST = 10, 1e-5, 1e-12
HELD_BACK = 2  # the working set is too small if the whole gap is this many times its own
SPOILT = 3  # zeroing has spoilt a fit if it multiplies the gap by this
CLEAR = 30  # a kernel is in or out beyond doubt when its size and its slack differ by this factor


class Certified(NamedTuple):
    """An iterate, with a feasible dual point near it, and that point's bound and scores."""

    point: Point
    f: Array
    alpha: Array  # the feasible dual point
    u: Array  # its correlations
    bound: float  # on the optimum of the whole problem
    scores: Array  # (M,) the dual norms of u; above 1, a kernel should grow


def certify(problem: Problem, terms: Terms, point: Point, f: Array | None = None) -> Certified:
    """Bound the whole problem from `point`, and score every kernel. `f` are its outputs."""
    alpha = problem.feasible(point.alpha)
    u = problem.correlations(alpha)
    scores = terms.dual_norms(u, terms.slopes(problem.spectra.norms(point.v)))
    f = problem.predict(point.v, point.b) if f is None else f
    return Certified(point, f, alpha, u, problem.lower_bound(terms, alpha, u), scores)


def zeros(
    problem: Problem, terms: Terms, at: Certified, kernels: Array, objective: float
) -> tuple[Array, Array]:
    """Give two masks: which of `kernels` are zero, and which are still in doubt.

    At the optimum a kernel has either no size or no slack, where its slack is 1 less its score. An
    interior point has some of both, so the much larger one decides.
    """
    spectra, v = problem.spectra, at.point.v
    share_of_objective = spectra.sums(at.u * v) / objective
    size = np.maximum(spectra.empirical_norms(v) / problem.scale, share_of_objective)
    slack = np.where(terms.flat_at_zero, -np.inf, 1 - at.scores)
    if terms.coupling:
        small = kernels & (size < CLEAR * slack)
        if small.any():
            # What counts is the slope at zero, which can be far below that at a small norm.
            slopes_at_zero = terms.slopes(spectra.norms(v) * ~small)
            slack[small] = 1 - terms.dual_norms(at.u, slopes_at_zero)[small]
    zero = kernels & (CLEAR * size < slack)
    doubtful = kernels & ~zero & (size < CLEAR * slack)
    return zero, doubtful


class Start(NamedTuple):
    """Where one run of the interior point begins."""

    at: Certified
    working: WorkingSet
    gap: float = START_GAP
    setbacks: int = 0  # so far


class Search:
    """Solves one problem by runs of the interior point, and leaves the result in `progress`."""

    def __init__(self, problem: Problem, terms: Terms, progress: Progress) -> None:
        self.problem, self.terms, self.progress = problem, terms, progress
        self.steps = progress.steps
        self.settled = False  # whether it is clear which kernels are zero

    def run(self, point: Point) -> None:
        """Search from `point`, until the problem is solved or the steps or the time run out."""
        problem = self.problem
        at = certify(problem, self.terms, point)
        objective = problem.risk(at.f) + self.terms.value(point.v)
        self.progress.record(self.steps, point.v, point.b, at.alpha, objective, at.bound)
        nothing_to_add = not point.v.any() and at.scores.max() <= 1 + TIED
        self.settled = nothing_to_add or objective <= problem.rounding
        working = WorkingSet.around(problem, point.v, at.f, at.alpha)
        start = Start(at, working, self._gap_to_begin_at(self.progress.gap))
        while not self.finished and start.setbacks <= MAX_SETBACKS:
            start = self._descend(start)

    @property
    def finished(self) -> bool:
        """Whether to stop, with success or without."""
        progress = self.progress
        if progress.converged and (self.settled or not progress.stop.settle_support):
            return True
        return progress.late or self.steps >= MAX_STEPS

    def _gap_to_begin_at(self, gap: float) -> float:
        """The gap at which a run begins, near a point whose own is `gap`."""
        least_gap = COUPLED_RESUME_GAP if self.terms.coupling else RESUME_GAP
        return float(np.clip(gap, least_gap, START_GAP))

    def _begin(self, start: Start, working: WorkingSet) -> InteriorPoint:
        """Set up a run on the working set."""
        terms, point = self.terms, start.at.point
        # Shrinking alpha makes the start dual feasible, which saves steps.
        excess = start.at.scores[working.kernels].max(initial=1)
        scores_may_pass_one = terms.radius or terms.ridge.any()  # even at the optimum
        if scores_may_pass_one or excess > WILD:
            excess = 1
        point = point._replace(alpha=point.alpha / excess)
        # The other form can cost a hundred times more, so it waits until rounding may be the cause.
        may_be_rounding = start.setbacks > 1 or self.progress.gap < REFINE_GAP
        other_form = may_be_rounding and start.setbacks % 2 == 1
        resumed = start.gap < START_GAP
        return InteriorPoint(
            self.problem, terms, working.subset, point, start.gap, other_form, resumed
        )

    def _descend(self, start: Start) -> Start:
        """Grow the working set, and take one run of the interior point on it.

        The run ends when the search is finished, the set proves too small, or the steps fail.
        Returns where the next run is to start.
        """
        at = start.at
        tol = self.progress.stop.tol
        working = start.working.grown(self.problem, self.terms, at.scores, at.f, at.alpha)
        method = self._begin(start, working)
        remaining = start.gap
        next_check = FIRST_CHECK
        while True:
            self.steps += 1
            try:
                method.step(refine=bool(remaining < REFINE_GAP))
            except np.linalg.LinAlgError:
                return self._start_over(Point(*self.progress.best), working, start.setbacks)
            remaining = method.remaining(min(self.progress.objective, method.objective))
            stuck = method.stalls > MAX_STALLS or remaining < ROUNDING_GAP
            too_soon_to_check = remaining > max(next_check, tol)
            if too_soon_to_check and not (self.finished or stuck):
                continue
            at = certify(self.problem, self.terms, method.point, method.predict(method.penalty.v))
            next_check = _next_check(at, working, remaining, tol)
            working, resume_gap = self._check(method, at, working)
            # `_check` has set `settled`, but its answer holds only near the end.
            support_is_clear = self.settled and remaining < TELLS * tol
            self.settled = support_is_clear or remaining < max(MUST_TELL * tol, TELLS_LEAST)
            if self.finished or resume_gap:
                return Start(at, working, resume_gap or start.gap, start.setbacks)
            if stuck:
                return self._start_over(at.point, working, start.setbacks)

    def _start_over(self, point: Point, working: WorkingSet, setbacks: int) -> Start:
        """Count a setback, and begin again well inside the boundary."""
        self.settled = self.progress.converged
        return Start(certify(self.problem, self.terms, point), working, START_GAP, setbacks + 1)

    def _check(
        self, method: InteriorPoint, at: Certified, working: WorkingSet
    ) -> tuple[WorkingSet, float | None]:
        """Record the iterate with exact zeros, and judge the working set.

        Returns the set to go on with and, if it must grow first, the gap at which to resume.
        """
        problem, terms, progress = self.problem, self.terms, self.progress
        v = at.point.v
        losses = problem.weights * problem.loss.excess(problem.y, at.f + problem.offset)
        objective = zeroed_objective = float(losses.sum()) + terms.value(v)
        zero, doubtful = zeros(problem, terms, at, working.kernels, objective)
        if zero.any():
            v = v * ~zero[problem.spectra.owner]
            zeroed_objective = problem.risk(method.predict(v[method.columns])) + terms.value(v)
        is_best = progress.record(self.steps, v, at.point.b, at.alpha, zeroed_objective, at.bound)

        lacks_kernels = (at.scores[~working.kernels] > 1).any()
        neglected_loss = losses[~working.rows].sum()
        self.settled = is_best and not (lacks_kernels or neglected_loss or doubtful.any())
        gap = problem.gap(objective, at.bound)
        if lacks_kernels or neglected_loss:
            if neglected_loss:
                working = working._replace(may_lose_rows=False)
            return working, self._resume_gap(method, at, gap, objective - neglected_loss)
        if not self.finished and gap < SHRINK_GAP:
            # Where zeroing is what spoils the fit, the others must be refitted without these.
            zeroed_gap = problem.gap(zeroed_objective, at.bound)
            spoilt = zeroed_gap > SPOILT * gap
            smaller = working.shrunk(problem, zero & spoilt, at.f, at.alpha)
            if smaller:
                method.restrict(smaller.subset, zeroed_gap if spoilt else 0.0)
                return smaller, None
        return working, None

    def _resume_gap(
        self, method: InteriorPoint, at: Certified, gap: float, working_objective: float
    ) -> float | None:
        """The gap at which to resume on a larger working set, or None to go on with this one.

        The set must grow if it is solved, or if what it leaves out causes most of `gap`.
        """
        problem = self.problem
        working_bound = problem.lower_bound(self.terms, at.alpha, at.u * method.columns)
        working_gap = problem.gap(working_objective, working_bound)
        if gap > HELD_BACK * working_gap or working_gap < self.progress.stop.tol:
            return self._gap_to_begin_at(gap)
        return None


def _next_check(at: Certified, working: WorkingSet, remaining: float, tol: float) -> float:
    """The gap at which the whole problem is next certified, now that `remaining` is left."""
    due = remaining / CHECK_EVERY
    # If no kernel outside the working set can still reach a score of 1, checks can be rarer.
    top_score_outside = at.scores[~working.kernels].max(initial=0)
    will_hold = top_score_outside < 1 - SCORE_DRIFT * np.sqrt(remaining)
    if will_hold and working.rows.all() and remaining > tol:
        return due / CHECK_EVERY if due > NEAR_END * tol else tol
    return due
