"""Newton's method on one weight for each kernel.

A norm |D v| is the least of |D v|^2 / (2 d) + d / 2 over d >= 0. For fixed weights d the fit is a
ridge regression, and what is left is a smooth convex function of M numbers. Its bounds give exact
zeros, and from a neighbouring lam it needs two or three steps, where an interior point needs seven.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress
from mklbench.solvers.grams import diagonal_of
from mklbench.solvers.smooth import weights
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge, RidgeFit, ridge_system

MAX_STEPS, MAX_RETREATS = 40, 8
LEAST_CURVATURE = 1e-9  # of a row's loss, as a share of the greatest
ROUNDING = 1e-9  # a step may raise the objective by this share
HALVINGS = 7  # of a step that raised it by more
# The certificate costs a third of a step, so it waits until the squared error is this many
# tolerances.
WORTH_CERTIFYING = 30
EXACT_GAP = 1e-13
SETTLED = 1e-7  # the error in the optimality conditions at which the support is final
STEADY = 0.05  # of a weight


class Primal(NamedTuple):
    v: Array
    f: Array
    objective: float


class Guess(NamedTuple):
    d: Array  # (M,)
    f: Array  # (n,) where the loss is expanded
    squares: Array  # (R,) the diagonal of D^2


class Step(NamedTuple):
    f: Array  # (n,) of the kernels' part of the fit that it starts from
    d: Array  # (M,) the new weights
    shift: Array  # (n,) how far they would move f, if beta stayed as it is
    rates: Array  # (R,) v would move by these, times its kernel's entry of
    moves: Array  # (M,)
    squares: Array
    error: float  # in the optimality conditions before the step, relative to the prices


class WeightNewton:
    def __init__(self, problem: Problem, terms: Terms, progress: Progress) -> None:
        self.problem, self.terms, self.progress = problem, terms, progress
        self.spectra, self.ridge = problem.spectra, 2 * terms.ridge
        self.kinked = (terms.slope > 0) | (terms.weights is not None)
        self.two_norms = terms.weights is not None and terms.slope.any()

    def _squares(self, v: Array) -> Array:
        terms = self.terms
        if terms.weights is None:
            return self.spectra.spread(terms.slope**2)
        if not self.two_norms:
            return np.asarray(terms.weights**2)
        return weights.touching(self.spectra.starts, v, terms.weights, terms.slope)

    def _touching(self, guess: Guess, fitted: RidgeFit) -> tuple[Array, Array]:
        """D^2 as fitted, and for the next fit. A kernel that is zero would enter along u / D^2."""
        squares = guess.squares
        if not self.two_norms:
            return squares, squares
        zero = (guess.d == 0)[self.spectra.owner]
        for _ in range(3):
            squares = self._squares(np.where(zero, fitted.u / squares, fitted.v))
        return np.where(zero, squares, guess.squares), squares

    def run(self, starts: list[tuple[Array, Array]]) -> bool:
        """From the best of these (v, f). Whether it converged, or ran out of time.

        Either way `progress` has the best iterate.
        """
        best = min((self._primal(*start) for start in starts), key=lambda point: point.objective)
        guess, retreats, length = self._guess_at(best), 0, 1.0
        for count in range(1, MAX_STEPS + 1):
            system, fitted, curvature = self._fit(guess)
            step = self._step(system, guess, fitted)
            f = step.f + fitted.b @ self.problem.free
            if not (new := self._primal(fitted.v, f)).objective <= best.objective * (1 + ROUNDING):
                if (retreats := retreats + 1) > MAX_RETREATS:
                    break
                best = self._between(best, new)
                guess, length = self._guess_at(best), length / 4
                continue
            best, change = new, system.beta(step.shift)
            # The dual point after the step has an error of second order, as the objective has.
            if self._is_final(count, new, fitted.b, fitted.beta - change, guess, step):
                if step.error > SETTLED:
                    self._polish(system, fitted, step)
                return True
            d = guess.d + length * (step.d - guess.d)
            guess = Guess(d, f + length * change / curvature, step.squares)
            length = min(2 * length, 1)
        return False

    def _primal(self, v: Array, f: Array) -> Primal:
        return Primal(v, f, self.problem.risk(f) + self.terms.value(v))

    def _guess_at(self, point: Primal) -> Guess:
        """The ridge that touches the penalty at this point, so that its fit points downhill."""
        squares = self._squares(point.v)
        d = np.where(self.kinked, self.spectra.norms(np.sqrt(squares) * point.v), 1.0)
        return Guess(d, point.f, squares)

    def _between(self, best: Primal, worse: Primal) -> Primal:
        for share in 0.5 ** np.arange(1, HALVINGS + 1):
            v, f = (a + share * (b - a) for a, b in ((best.v, worse.v), (best.f, worse.f)))
            if (point := self._primal(v, f)).objective < best.objective:
                return point
        return best

    def _combine(self, kernels: Array, x: Array, v: Array) -> tuple[Array, Array]:
        return weights.combine(self.problem.factors, self.spectra.starts, kernels, x, v)

    def _fit(self, guess: Guess) -> tuple[Ridge, RidgeFit, Array]:
        problem = self.problem
        derivatives = problem.loss.derivatives(problem.y, guess.f)
        assert derivatives is not None
        alpha, second = derivatives
        second = np.maximum(second, LEAST_CURVATURE * second.max())
        curvature = problem.weights * second
        variances = weights.variances(self.spectra.starts, guess.d, guess.squares, self.ridge)
        system = ridge_system(problem, variances, curvature)
        return system, system.fit(guess.f + alpha / second), curvature

    def _is_final(
        self, count: int, at: Primal, b: Array, beta: Array, guess: Guess, step: Step
    ) -> bool:
        problem, progress, stop = self.problem, self.progress, self.progress.stop
        if step.error**2 < WORTH_CERTIFYING * stop.tol or stop.settle_support or progress.late:
            alpha = problem.feasible(beta / problem.weights)
            bound = problem.lower_bound(self.terms, alpha, problem.correlations(alpha))
            progress.record(count, at.v, b, alpha, at.objective, bound)
        return progress.late or (progress.converged and self._is_settled(guess, step))

    def _is_settled(self, guess: Guess, step: Step) -> bool:
        stop, error = self.progress.stop, step.error
        if not stop.settle_support or self.progress.gap < EXACT_GAP:
            return True
        # With one norm Newton's step squares the error, so a step that hardly moves any weight
        # shows what the next would find.
        if not self.two_norms and (np.abs(step.d - guess.d) <= STEADY * guess.d).all():
            error **= 2
        return error < min(SETTLED, stop.tol)

    def _polish(self, system: Ridge, fitted: RidgeFit, step: Step) -> None:
        """Take the last step to first order, which needs no new factorisation.

        A gap of g leaves errors of sqrt(g) in f, which would sway a choice between close lams.
        """
        undone = system.fit(step.shift)
        v = fitted.v - undone.v + step.rates * self.spectra.spread(step.moves)
        v, b = v * self.spectra.spread(step.d > 0), fitted.b - undone.b
        self.progress.improve(v, b, self._primal(v, self.problem.predict(v, b)).objective)

    def _step(self, system: Ridge, guess: Guess, fitted: RidgeFit) -> Step:
        old, (squares, following) = guess.d, self._touching(guess, fitted)
        rates, scores, bends, error = weights.pulls(
            fitted.u, self.spectra.starts, old, squares, self.ridge, self.kinked
        )
        d, kept = 1.0 - self.kinked, weights.working_kernels(old, scores)
        (shifts, f), scores = self._combine(kept, rates, fitted.v), scores[kept]
        moves = np.zeros(len(d))
        if not len(kept):
            return Step(f, d, np.zeros(len(f)), rates, moves, following, error)
        # Newton's step for 1 / score = 1, which is linear in the weight of a single kernel. It
        # is longer than the plain step by about the score, and moves f no further.
        hessian = system.resistance(shifts)
        diagonal_of(hessian)[:] += bends[kept]
        d[kept] = minimise_on_orthant(hessian, old[kept], scores**2 * (1 - scores))
        moves[kept] = (d - old)[kept] / max(scores.max(), 1)
        return Step(f, d, moves[kept] @ shifts, rates, moves, following, error)
