"""Newton's method on one weight for each kernel.

A norm |D v| is the least of |D v|^2 / (2 d) + d / 2 over d >= 0. For fixed weights d the fit is a
ridge regression, and what is left is a smooth convex function of M numbers. Its bounds give exact
zeros, and from a neighbouring lam it needs two or three steps, where an interior point needs seven.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.loops import add
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress
from mklbench.solvers.smooth import weights
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge, Solved, ridge_system

MAX_STEPS, MAX_RETREATS = 40, 8
ROUNDING = 1e-9  # a step may raise the objective by this share
HALVINGS = 7  # of a step that raised it by more
STEEP, STRETCH = 0.9, 1.3  # after a fall to this share of the objective, try this multiple of f
# The certificate costs a third of a step, so it waits until the squared error is this many
# tolerances.
WORTH_CERTIFYING = 30
WORTH_POLISHING = 10  # the gap, in tolerances, that it may close
EXACT_GAP = 1e-13
SETTLED = 1e-5  # the error in the optimality conditions at which the support is final
STEADY = 0.05  # of a weight
WATCHED = 0.75  # of the score for entering


class Primal(NamedTuple):
    v: Array
    f: Array
    objective: float


class Guess(NamedTuple):
    d: Array  # (M,)
    f: Array  # (n,) where the loss is expanded
    squares: Array  # (R,) the diagonal of D^2


class Swept(NamedTuple):
    """A ridge's fit, and how it answers to the weights. u is factors @ beta."""

    v: Array
    f: Array
    rates: Array  # (R,) how fast v grows with its kernel's weight, at fixed u
    squares: Array  # for the next fit
    scores: Array  # (M,) |u / D|, which is 1 if the weight is right
    bends: Array  # (M,) the curvature that the penalty's own ridge adds
    working: Array  # (k,) the kernels that take part in the step
    # (k + 1, n) How fast f grows with their weights, at fixed u. The last row is what rounding has
    # left of the ridge's equations, which the step makes up for.
    shifts: Array

    def only(self, kept: Array) -> "Swept":
        if kept.all():
            return self
        return self._replace(working=self.working[kept], shifts=self.shifts[np.append(kept, True)])


class Step(NamedTuple):
    d: Array  # (M,) the new weights
    moves: Array  # (M,) v would move by these times the rates, if beta stayed as it is
    shift: Array  # (n,) and f by this
    error: float  # in the optimality conditions before the step, relative to the prices


@compiled
def _newton_step(
    resistance: Array, shifts: Array, working: Array, scores: Array, bends: Array, old: Array
) -> tuple[Array, Array, Array, float]:
    """For 1 / score = 1, which is linear in the weight of a single kernel. The step is longer than
    the plain one by about the score, and moves f no further.
    """
    k, top, error = len(working), 1.0, 0.0
    hessian, start, gradient = np.empty((k, k)), np.empty(k), np.empty(k)
    for i, m in enumerate(working):
        score = scores[m] + resistance[k, i] / scores[m]
        top, error = max(top, score), max(error, abs(score - 1) if old[m] else score - 1)
        start[i], gradient[i] = old[m], score**2 * (1 - score)
        for j in range(k):
            hessian[i, j] = resistance[i, j]
        hessian[i, i] += bends[m]
    new = minimise_on_orthant(hessian, start, gradient)
    d, moves, shift = np.zeros_like(old), np.zeros_like(old), np.zeros_like(shifts[k])
    for i in range(k + 1):
        size = (new[i] - start[i]) / top if i < k else -1.0
        if i < k:
            d[working[i]], moves[working[i]] = new[i], size
        add(shift, size, shifts[i])
    return d, moves, shift, error


class WeightNewton:
    entering = weights.NEAR_ENTERING

    def __init__(self, problem: Problem, terms: Terms, progress: Progress) -> None:
        self.problem, self.terms, self.progress = problem, terms, progress
        self.spectra, self.ridge = problem.spectra, 2 * terms.ridge
        self.kinked = (terms.slope > 0) | (terms.weights is not None or bool(terms.coupling))
        self.smooth = None if self.kinked.all() else ~self.kinked
        paired = terms.weights if terms.weights is not None and terms.two_norms else np.empty(0)
        self.parts = self.ridge, self.kinked, paired, terms.slope  # as `sweep` takes them
        self.zeros = np.zeros(len(problem.y))
        self.watched = self.kinked  # the kernels at zero that a step looks at

    def run(self, v: Array, f: Array) -> bool:
        """Whether it converged, or ran out of time. Either way `progress` has the best iterate."""
        best, progress, stop = self._primal(v, f), self.progress, self.progress.stop
        guess, retreats, length, error = self._guess_at(best), 0, 1.0, 1.0
        for count in range(1, MAX_STEPS + 1):
            # A step makes up for an inexact solve. What it leaves must be less than its own error.
            slack = max(stop.tol**0.5, min(error**2, 0.1)) / 10
            system, target, curvature = self._system(guess, slack)
            fitted = system.solve(target)
            swept = self._sweep(system, fitted, guess)
            new = self._primal(swept.v, swept.f)
            if not new.objective <= best.objective * (1 + ROUNDING + stop.tol / 100):
                if (retreats := retreats + 1) > MAX_RETREATS:
                    break
                best = self._between(best, new)
                guess, length, error = self._guess_at(best), length / 2, 0.0
                continue
            if new.objective < STEEP * best.objective and (longer := self._stretched(new)):
                best, guess = longer, self._guess_at(longer)
                continue
            np.subtract(target - swept.f, fitted.beta / curvature, swept.shifts[-1])
            best, step = new, self._step(system, guess, swept)
            undone = system.solve(step.shift)
            # The dual point after the step has an error of second order, as the objective has.
            beta = fitted.beta - undone.beta
            if step.error**2 < WORTH_CERTIFYING * stop.tol or progress.late or stop.settle_support:
                self._certify(count, new, fitted.b, beta)
                if progress.gap < WORTH_POLISHING * stop.tol:
                    self._polish(system, swept, step, fitted.b, undone)
                if progress.late or (progress.converged and self._is_settled(guess, step)):
                    return True
            # The certificate looks at every kernel, and so does each step once that has failed.
            narrow = not progress.trace
            self.watched = swept.scores >= WATCHED * self.entering if narrow else self.kinked
            d, f = step.d, target - beta / curvature
            if length < 1:
                d, f = guess.d + length * (d - guess.d), new.f + length * (f - new.f)
            guess, length, error = Guess(d, f, swept.squares), min(2 * length, 1), step.error
        return False

    def _primal(self, v: Array, f: Array) -> Primal:
        return Primal(v, f, self.problem.risk(f) + self.terms.value(v))

    def _guess_at(self, point: Primal) -> Guess:
        """The ridge that touches the penalty at this point, so that its fit points downhill."""
        terms, spectra = self.terms, self.spectra
        if terms.weights is None:
            squares = (terms.slope**2).repeat(spectra.ranks)
        elif terms.two_norms:
            squares = weights.touching(spectra.starts, point.v, terms.weights, terms.slope)
        else:
            squares = terms.weights**2
        return Guess(self._held(spectra.norms(np.sqrt(squares) * point.v)), point.f, squares)

    def _held(self, d: Array) -> Array:
        """A kernel with only a ridge keeps the weight 1."""
        if self.smooth is not None:
            d[self.smooth] = 1
        return d

    def _between(self, best: Primal, worse: Primal) -> Primal:
        for share in 0.5 ** np.arange(1, HALVINGS + 1):
            v, f = (a + share * (b - a) for a, b in ((best.v, worse.v), (best.f, worse.f)))
            if (point := self._primal(v, f)).objective < best.objective:
                return point
        return best

    def _stretched(self, point: Primal) -> Primal | None:
        """Where classes are separated, f must grow many times over, and a step only adds to it."""
        longer = self._primal(STRETCH * point.v, STRETCH * point.f)
        if longer.objective < STEEP * point.objective:
            return self._stretched(longer) or longer
        return None

    def _system(self, guess: Guess, slack: float) -> tuple[Ridge, Array, Array]:
        problem = self.problem
        derivatives = problem.loss.derivatives(problem.y, guess.f)
        assert derivatives is not None
        alpha, second = (each + self.zeros for each in derivatives)  # one number may stand for all
        curvature, target = weights.expanded(guess.f, alpha, second, problem.weights)
        variances = weights.variances(self.spectra.starts, guess.d, guess.squares, self.ridge)
        return ridge_system(problem, variances, curvature, slack), target, curvature

    def _sweep(self, system: Ridge, fitted: Solved, guess: Guess) -> Swept:
        problem, ridged = self.problem, (fitted.own, system.pulled, fitted.beta)
        at, starts = (guess.d, guess.squares, self.watched), self.spectra.starts
        v, f, *rest = weights.sweep(problem.factors, starts, ridged, at, self.parts, self.entering)
        return Swept(v, f + fitted.b.dot(problem.free), *rest)

    def _step(self, system: Ridge, guess: Guess, swept: Swept) -> Step:
        if not len(swept.working):  # as under a pure ridge, no weight can move
            return Step(self._held(0 * guess.d), 0 * guess.d, -swept.shifts[0], 0.0)
        if len(swept.working) > weights.LEAST_ROOM:
            swept = swept.only(weights.admitted(guess.d, swept.scores)[swept.working])
        resistance = system.resistance(swept.shifts)
        d, moves, shift, error = _newton_step(
            resistance, swept.shifts, swept.working, swept.scores, swept.bends, guess.d
        )
        return Step(self._held(d), moves, shift, error)

    def _certify(self, count: int, at: Primal, b: Array, beta: Array) -> None:
        problem = self.problem
        alpha = problem.feasible(beta / problem.weights)
        bound = problem.lower_bound(self.terms, alpha, problem.correlations(alpha))
        self.progress.record(count, at.v, b, alpha, at.objective, bound)

    def _is_settled(self, guess: Guess, step: Step) -> bool:
        stop, error = self.progress.stop, step.error
        if not stop.settle_support or self.progress.gap < EXACT_GAP:
            return True
        # Newton's step squares the error, so a step that hardly moves any weight shows what the
        # next would find.
        if (np.abs(step.d - guess.d) <= STEADY * guess.d).all():
            error **= 2
        return error < min(SETTLED, stop.tol)

    def _polish(self, system: Ridge, swept: Swept, step: Step, b: Array, undone: Solved) -> None:
        """Take the last step to first order, which needs no new factorisation.

        A gap of g leaves errors of sqrt(g) in f, which would sway a choice between close lams.
        """
        problem, b = self.problem, b - undone.b
        ridged, change = (undone.own, system.pulled, undone.beta), (swept.rates, step.moves, step.d)
        v, f = weights.moved(problem.factors, self.spectra.starts, swept.v, ridged, change)
        self.progress.improve(v, b, self._primal(v, f + b.dot(problem.free)).objective)
