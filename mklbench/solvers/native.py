"""The default solver: an interior point on a growing working set of kernels.

The gap is always that of the whole problem, at an iterate whose unused kernels are exactly zero.
"""

from contextlib import suppress

import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.losses import Hinge
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.terms import Terms
from mklbench.solvers import working_sets
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.interior import InteriorPoint, Point, Subset

MAX_STEPS, MAX_SETBACKS = 500, 6
# The relative gap at which the interior point begins. Starting closer to the boundary costs more
# steps than it saves, even from a neighbouring solution.
START_GAP = 0.45
# A kernel is in or out beyond doubt when its size and its slack differ by this factor.
CLEAR = 30


class Native(Solver):
    """Interior point with working sets, for penalties that give Terms"""

    name = "native"
    priority = 30

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        if isinstance(penalty.regulariser(problem.spectra), Terms):
            return None
        return "its regulariser method does not return Terms"

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        terms = penalty.regulariser(problem.spectra)
        assert isinstance(terms, Terms)
        return minimise(problem, terms.scaled(lam), stop, start)


def fit_without_kernels(problem: Problem) -> Point:
    v, nothing = np.zeros(len(problem.factors)), np.zeros(len(problem.spectra), dtype=bool)
    f = problem.baseline @ problem.free
    if problem.risk(f) <= problem.rounding:
        return Point(v, problem.baseline, np.zeros(len(f)))
    # A secant stands in for the loss's derivative, which need not exist.
    shift = 1e-3 * problem.scale
    below, above = (problem.loss.value(problem.y, f + h) for h in (-shift, shift))
    start = Point(v, problem.baseline, (below - above) / (2 * shift))
    method = InteriorPoint(
        problem,
        Terms(problem.spectra),
        Subset(nothing, np.ones(len(f), dtype=bool)),
        start,
        START_GAP,
    )
    with suppress(np.linalg.LinAlgError):  # any feasible dual point is a valid start
        for _ in range(50):
            method.step()
            if method.remaining(method.objective) <= 1e-11:
                break
    return method.point._replace(alpha=problem.feasible(method.point.alpha))


def minimise(problem: Problem, terms: Terms, stop: Stop, start: Solution | None = None) -> Solution:
    point = fit_without_kernels(problem) if start is None else Point(start.v, start.b, start.alpha)
    search = _Search(problem, terms, stop, point._replace(v=terms.project(point.v)))
    with np.errstate(all="ignore"):  # a step that overflows raises LinAlgError
        while not search.finished:
            search.descend()
    return search.progress.solution()


class _Search:
    def __init__(self, problem: Problem, terms: Terms, stop: Stop, point: Point) -> None:
        self.problem, self.terms, self.stop = problem, terms, stop
        self.progress = Progress(problem, stop)
        self.steps, self.setbacks, self.gap = 0, 0, START_GAP
        self.kernels = problem.spectra.norms(point.v) > 0
        self.dismissed = np.zeros_like(self.kernels)  # each only once, so that it cannot cycle
        self._price(point, problem.predict(point.v, point.b))
        self.rows, self.may_shrink = working_sets.near_rows(problem, self.f, self.alpha), True
        objective = problem.risk(self.f) + terms.value(point.v)
        self.progress.record(0, point.v, point.b, self.alpha, objective, self.bound)
        nothing_to_add = not self.kernels.any() and self.scores.max() <= 1 + 1e-9
        self.settled = nothing_to_add or objective <= problem.rounding

    @property
    def finished(self) -> bool:
        if self.progress.converged and (self.settled or not self.stop.settle_support):
            return True
        return self.progress.late or self.steps >= MAX_STEPS or self.setbacks > MAX_SETBACKS

    def _price(self, point: Point, f: Array) -> None:
        """Make the dual point feasible, and score each kernel: above 1, it should grow."""
        problem, terms = self.problem, self.terms
        self.point, self.f, self.alpha = point, f, problem.feasible(point.alpha)
        self.u = problem.correlations(self.alpha)
        self.bound = problem.lower_bound(terms, self.alpha, self.u)
        self.scores = terms.dual_norms(self.u, terms.slopes(problem.spectra.norms(point.v)))

    def descend(self) -> None:
        """Grow the working sets, and run the interior point until they hold it back."""
        problem, terms = self.problem, self.terms
        self.kernels = working_sets.more_kernels(terms, self.kernels, self.scores, len(self.f))
        self.rows = self.rows | working_sets.near_rows(problem, self.f, self.alpha)
        # Shrinking alpha makes the start dual feasible, which saves steps.
        excess = self.scores[self.kernels].max(initial=1)
        if terms.radius or terms.ridge.any() or excess > 1e8:
            excess = 1
        start = self.point._replace(alpha=self.point.alpha / excess)
        subset, other_form = Subset(self.kernels, self.rows), self.setbacks % 2 == 1
        method = InteriorPoint(problem, terms, subset, start, self.gap, other_form)
        next_check = 0.1
        while True:
            self.steps += 1
            try:
                method.step(refine=next_check < 1e-5)
            except np.linalg.LinAlgError:
                return self._start_over(Point(*self.progress.best))
            remaining = method.remaining(min(self.progress.objective, method.objective))
            stuck = method.stalls > 3 or remaining < 1e-15
            if remaining > max(next_check, self.stop.tol) and not (self.finished or stuck):
                continue
            next_check = remaining / 10
            held_back = self._check(method)
            self.settled &= remaining < 10 * self.stop.tol
            self.settled |= remaining < max(1e-5 * self.stop.tol, 1e-12)
            if self.finished or held_back:
                return None
            if stuck:
                return self._start_over(self.point)

    def _start_over(self, point: Point) -> None:
        self.setbacks += 1
        self.gap, self.settled = START_GAP, self.progress.converged
        self._price(point, self.problem.predict(point.v, point.b))

    def _check(self, method: InteriorPoint) -> bool:
        """Record the iterate with exact zeros. True if what is left out causes most of its gap."""
        problem, terms, spectra = self.problem, self.terms, self.problem.spectra
        self._price(method.point, method.predict(method.penalty.v))
        v, losses = self.point.v, problem.weights * problem.loss.value(problem.y, self.f)
        objective = raw = float(losses.sum()) + terms.value(v)
        # At the optimum each kernel has either no size or no slack.
        share = spectra.sums(self.u * v) / raw
        size = np.maximum(spectra.empirical_norms(v) / problem.scale, share)
        slack = np.where(terms.flat_at_zero, -np.inf, 1 - self.scores)
        if terms.coupling and (small := self.kernels & (size < CLEAR * slack)).any():
            # What counts is the slope at zero, which can be far below that at a small norm.
            slopes = terms.slopes(spectra.norms(v) * ~small)
            slack[small] = 1 - terms.dual_norms(self.u, slopes)[small]
        zero = self.kernels & (CLEAR * size < slack)
        if zero.any():
            v = v * ~zero[spectra.owner]
            objective = problem.risk(method.predict(v[method.columns])) + terms.value(v)
        self.progress.record(self.steps, v, self.point.b, self.alpha, objective, self.bound)

        missing, neglected = (self.scores[~self.kernels] > 1).any(), losses[~self.rows].sum()
        doubtful = (self.kernels & ~zero & (size < CLEAR * slack)).any()
        self.settled = not (missing or neglected or doubtful) and self.progress.best[0] is v
        gap = problem.gap(raw, self.bound)
        if missing or neglected:
            bound = problem.lower_bound(terms, self.alpha, self.u * method.columns)
            own = problem.gap(raw - neglected, bound)
            self.gap = float(np.clip(gap, 0.1 if terms.coupling else 1e-4, START_GAP))
            self.may_shrink &= not neglected
            return gap > 2 * own or own < self.stop.tol
        if not self.finished:
            # Where zeroing is what spoils the fit, the others must be refitted without these.
            spoilt = gap < 1e-2 and problem.gap(objective, self.bound) > 3 * gap
            self._shrink(method, zero & ~self.dismissed & spoilt, gap)
        return False

    def _shrink(self, method: InteriorPoint, dismissed: Array, gap: float) -> None:
        rows = self.rows
        if self.may_shrink and gap < 1e-2:
            rows = rows & working_sets.near_rows(self.problem, self.f, self.alpha)
        if dismissed.any() or rows.sum() < 0.7 * self.rows.sum():
            self.dismissed |= dismissed
            self.kernels, self.rows = self.kernels & ~dismissed, rows
            method.restrict(Subset(self.kernels, self.rows))


def warm_up() -> None:
    """Load or compile every compiled loop, by solving a wide and a tall problem."""
    spectra = Spectra(np.ones(120), np.array([60, 60]))
    terms = Terms(spectra, weights=np.full(120, 0.03), slope=0.03, radius=10)
    for n in (110, 130):
        factors, y = np.random.default_rng(0).normal(size=(120, n)), np.resize([1.0, -1.0], n)
        problem = Problem(factors, spectra, np.ones((1, n)), y, np.full(n, 1 / n), Hinge())
        minimise(problem, terms, Stop())
