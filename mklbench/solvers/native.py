"""The default solver: an interior point on a growing working set of kernels.

The gap is always that of the whole problem, at an iterate whose unused kernels are exactly zero.
"""

from contextlib import suppress

import numpy as np

from mklbench.data import Array
from mklbench.losses import Hinge
from mklbench.penalty import Penalty
from mklbench.problem import Problem, Solution
from mklbench.solvers.base import Progress, Solver, Stop
from mklbench.solvers.interior import InteriorPoint, Point
from mklbench.spectra import Spectra
from mklbench.terms import Terms

MAX_STEPS, MAX_SETBACKS = 500, 6
# The relative gap at which the interior point begins. Starting closer to the boundary costs more
# steps than it saves, even from a neighbouring solution.
START_GAP = 0.3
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
    method = InteriorPoint(problem, Terms(problem.spectra), nothing, start, START_GAP)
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
            search.grow()
            search.descend()
    return search.progress.solution()


class _Search:
    def __init__(self, problem: Problem, terms: Terms, stop: Stop, point: Point) -> None:
        self.problem, self.terms, self.stop = problem, terms, stop
        self.progress = Progress(problem, stop)
        self.steps, self.setbacks, self.gap, self.point = 0, 0, START_GAP, point
        self.working = problem.spectra.norms(point.v) > 0
        self.dismissed = np.zeros_like(self.working)  # each only once, so that it cannot cycle
        self._price()
        objective = problem.risk(problem.predict(point.v, point.b)) + terms.value(point.v)
        self.progress.record(0, point.v, point.b, self.alpha, objective, self.bound)
        self.settled = objective <= problem.rounding or (
            not self.working.any() and self.scores.max() <= 1 + 1e-9
        )

    @property
    def finished(self) -> bool:
        done = self.progress.converged and (self.settled or not self.stop.settle_support)
        return done or self.progress.late or self.steps >= MAX_STEPS or self.setbacks > MAX_SETBACKS

    def _price(self) -> None:
        """Make the dual point feasible, and score each kernel: above 1, it should grow."""
        problem, terms = self.problem, self.terms
        self.alpha = problem.feasible(self.point.alpha)
        self.u = problem.correlations(self.alpha)
        self.bound = problem.lower_bound(terms, self.alpha, self.u)
        self.scores = terms.dual_norms(self.u, terms.slopes(problem.spectra.norms(self.point.v)))

    def grow(self) -> None:
        """Admit the most promising kernels, until a step costs about twice as much."""
        ranks, n = self.problem.spectra.ranks, len(self.problem.y)
        scores = np.where(self.working, 0, self.scores)
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0.8)]
        # Below some size the fixed costs of a step outweigh its linear algebra.
        budget = max(ranks @ self.working, min(2 * n, 8000 / np.sqrt(n)))
        count = max(np.searchsorted(np.cumsum(ranks[order]), budget), 10)
        self.working[order[:count]] = True
        self.working |= np.isinf(scores) | (self.terms.flat_at_zero & (ranks > 0))

    def descend(self) -> None:
        """Run the interior point until the fit is done or the working set holds it back."""
        # Shrinking alpha makes the start dual feasible, which saves steps.
        excess = self.scores[self.working].max(initial=1)
        if self.terms.radius or self.terms.ridge.any() or excess > 1e8:
            excess = 1
        start = self.point._replace(alpha=self.point.alpha / excess)
        method = InteriorPoint(
            self.problem, self.terms, self.working, start, self.gap, self.setbacks % 2 == 1
        )
        next_check = 0.1
        while True:
            self.steps += 1
            try:
                method.step(refine=next_check < 1e-4)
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
                return
            if stuck:
                return self._start_over(self.point)

    def _start_over(self, point: Point) -> None:
        self.setbacks += 1
        self.point, self.gap, self.settled = point, START_GAP, self.progress.converged
        self._price()

    def _check(self, method: InteriorPoint) -> bool:
        """Record the iterate with exact zeros. True if kernels outside cause most of its gap."""
        problem, terms, spectra = self.problem, self.terms, self.problem.spectra
        self.point = method.point
        self._price()
        v = self.point.v
        objective = raw = problem.risk(method.predict(v[method.columns])) + terms.value(v)
        # At the optimum each kernel has either no size or no slack.
        size = np.maximum(
            spectra.empirical_norms(v) / problem.scale, spectra.sums(self.u * v) / raw
        )
        slack = np.where(self.terms.flat_at_zero, -np.inf, 1 - self.scores)
        out = self.working & (CLEAR * size < slack)
        if out.any():
            v = v * ~out[spectra.owner]
            objective = problem.risk(method.predict(v[method.columns])) + terms.value(v)
        self.progress.record(self.steps, v, self.point.b, self.alpha, objective, self.bound)
        missing = (self.scores[~self.working] > 1).any()
        doubtful = (self.working & ~out & (size < CLEAR * slack)).any()
        self.settled = not (missing or doubtful) and self.progress.best[0] is v
        gap = problem.gap(raw, self.bound)
        if missing:
            own = problem.gap(raw, problem.lower_bound(terms, self.alpha, self.u * method.columns))
            self.gap = float(np.clip(gap, 1e-4, START_GAP))
            return gap > 2 * own or own < self.stop.tol
        # Where zeroing is what spoils the fit, the other kernels must be refitted without these.
        out &= ~self.dismissed
        if gap < 1e-2 and problem.gap(objective, self.bound) > 3 * gap and out.any():
            self.dismissed |= out
            self.working &= ~out
            method.restrict(self.working)
        return False


def warm_up() -> None:
    """Load or compile every compiled loop, by solving two tiny problems."""
    rng = np.random.default_rng(0)
    for n in (4, 12):
        spectra, y = Spectra(np.ones(6), np.array([3, 3])), np.resize([1.0, -1.0], n)
        problem = Problem(
            rng.normal(size=(6, n)), spectra, np.ones((1, n)), y, np.full(n, 1 / n), Hinge()
        )
        minimise(
            problem, Terms(spectra, weights=np.full(6, 1e-3), slope=1e-3, radius=10), Stop(1e-2)
        )
