"""Newton's method on one weight for each kernel.

A norm |D v| is the least of |D v|^2 / (2 d) + d / 2 over d >= 0. For fixed weights d the fit is a
ridge regression, and what is left is a smooth convex function of M numbers. Its bounds give exact
zeros, and from a neighbouring lam it needs two or three steps, where an interior point needs seven.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge, RidgeFit, ridge_system

MAX_STEPS, MAX_RETREATS = 40, 8
LEAST_CURVATURE = 1e-9  # of a row's loss, as a share of the greatest
NEAR_ENTERING = 0.95  # the score from which a kernel takes part in a step
LEAST_ROOM = 30  # so many may join at once, or as many as are in use
ROUNDING = 1e-9  # a step may raise the objective by this share
HALVINGS = 7  # of a step that raised it by more
# The certificate costs a third of a step, so it waits until the squared error is this many
# tolerances.
WORTH_CERTIFYING = 30
EXACT_GAP = 1e-13
SETTLED = 1e-7  # the error in the optimality conditions at which the support is final


@compiled
def _sums_by_kernel(factors: Array, starts: Array, kernels: Array, x: Array) -> Array:
    """(kernels, n) x_m @ factors_m"""
    out = np.zeros((len(kernels), factors.shape[1]))
    for k, m in enumerate(kernels):
        total = out[k]
        for j in range(starts[m], starts[m + 1]):
            source, size = factors[j], x[j]
            for i in range(len(total)):
                total[i] += size * source[i]
    return out


@compiled
def _pulls(
    u: Array, starts: Array, d: Array, squares: Array, ridge: Array
) -> tuple[Array, Array, Array]:
    """How fast v grows with its kernel's weight at fixed u (R,); the ratio of each kernel's pull to
    its price, which is 1 if its weight is right (M,); and the curvature that a ridge adds (M,).
    """
    rates, scores, bends = np.empty_like(u), np.zeros_like(d), np.zeros_like(d)
    for m in range(len(d)):
        for j in range(starts[m], starts[m + 1]):
            inverse = 1 / (squares[j] + ridge[m] * d[m])
            rates[j] = squares[j] * inverse**2 * u[j]
            scores[m] += rates[j] * u[j]
            bends[m] += rates[j] * u[j] * ridge[m] * inverse
    return rates, np.sqrt(scores), bends


class Primal(NamedTuple):
    v: Array
    f: Array
    objective: float


class Guess(NamedTuple):
    d: Array  # (M,)
    f: Array  # (n,) where the loss is expanded
    squares: Array  # (R,) the diagonal of D^2


class Step(NamedTuple):
    d: Array  # (M,) the new weights
    shift: Array  # (n,) how far they would move f, if beta stayed as it is
    squares: Array
    error: float  # in the optimality conditions before the step, relative to the prices


def working_kernels(used: Array, scores: Array) -> Array:
    """Those in use, and the nearest to entering."""
    waiting = np.where(used, 0, scores)
    room = min(np.count_nonzero(waiting > NEAR_ENTERING), max(LEAST_ROOM, used.sum()))
    working = np.append(np.flatnonzero(used), np.argsort(-waiting, kind="stable")[:room])
    return np.asarray(working[scores[working] > 0])


class WeightNewton:
    def __init__(self, problem: Problem, terms: Terms, progress: Progress) -> None:
        self.problem, self.terms, self.progress = problem, terms, progress
        self.spectra = spectra = problem.spectra
        self.ridge, self.slope = 2 * terms.ridge[spectra.owner], terms.slope[spectra.owner]
        self.kinked = (terms.slope > 0) | (terms.weights is not None)
        self.two_norms = terms.weights is not None and terms.slope.any()

    def _squares(self, v: Array) -> Array:
        """D^2 for the one norm that lies above a kernel's two, and touches their sum at v."""
        weights, spectra = self.terms.weights, self.spectra
        if weights is None or not self.two_norms:
            return self.slope**2 if weights is None else weights**2
        first, second = spectra.norms(weights * v), self.terms.slope * spectra.norms(v)
        ratio = np.divide(second, first, out=np.ones(len(first)), where=first * second > 0)
        ratio = np.where(self.terms.slope > 0, ratio, 1e-300)[spectra.owner]
        return np.asarray((1 + ratio) * (weights**2 + self.slope**2 / ratio))

    def _touching(self, guess: Guess, fitted: RidgeFit) -> tuple[Array, Array]:
        """D^2 as fitted, and for the next fit. A kernel that is zero would enter along u / D^2."""
        squares = guess.squares
        if not self.two_norms:
            return squares, squares
        zero = (guess.d == 0)[self.spectra.owner]
        for _ in range(3):
            squares = self._squares(np.where(zero, fitted.u / squares, fitted.v))
        return np.where(zero, squares, guess.squares), squares

    def run(self, v: Array, b: Array) -> bool:
        """Whether it converged, or ran out of time. Either way `progress` has the best iterate."""
        problem = self.problem
        best = self._primal(v, problem.predict(v, b))
        guess, retreats, length = self._guess_at(best), 0, 1.0
        for step in range(1, MAX_STEPS + 1):
            system, fitted, curvature = self._fit(guess)
            f = fitted.b @ problem.free + self._sums(np.flatnonzero(guess.d), fitted.v).sum(axis=0)
            if not (new := self._primal(fitted.v, f)).objective <= best.objective * (1 + ROUNDING):
                if (retreats := retreats + 1) > MAX_RETREATS:
                    break
                best = self._between(best, new)
                guess, length = self._guess_at(best), length / 4
                continue
            best, (d, shift, squares, error) = new, self._step(system, guess, fitted)
            change = system.beta(shift)
            # The dual point after the step has an error of second order, as the objective has.
            if self._is_final(
                step, fitted._replace(beta=fitted.beta - change), best.objective, error
            ):
                return True
            d = guess.d + length * (d - guess.d)
            guess = Guess(d, f + length * change / curvature, squares)
            length = min(2 * length, 1)
        return False

    def _primal(self, v: Array, f: Array) -> Primal:
        return Primal(v, f, self.problem.risk(f) + self.terms.value(v))

    def _guess_at(self, point: Primal) -> Guess:
        """The ridge that touches the penalty at this point, so that its fit points downhill."""
        squares = self._squares(point.v)
        d = np.where(self.kinked, np.sqrt(self.spectra.sums(squares * point.v**2)), 1.0)
        return Guess(d, point.f, squares)

    def _between(self, best: Primal, worse: Primal) -> Primal:
        for share in 0.5 ** np.arange(1, HALVINGS + 1):
            v, f = (a + share * (b - a) for a, b in ((best.v, worse.v), (best.f, worse.f)))
            if (point := self._primal(v, f)).objective < best.objective:
                return point
        return best

    def _sums(self, kernels: Array, x: Array) -> Array:
        return _sums_by_kernel(self.problem.factors, self.spectra.starts, kernels, x)

    def _fit(self, guess: Guess) -> tuple[Ridge, RidgeFit, Array]:
        problem, d = self.problem, guess.d[self.spectra.owner]
        derivatives = problem.loss.derivatives(problem.y, guess.f)
        assert derivatives is not None
        alpha, second = derivatives
        second = np.maximum(second, LEAST_CURVATURE * second.max())
        curvature = problem.weights * second
        system = ridge_system(problem, d / (guess.squares + self.ridge * d), curvature)
        return system, system.fit(guess.f + alpha / second), curvature

    def _is_final(self, step: int, fitted: RidgeFit, objective: float, error: float) -> bool:
        problem, progress, stop = self.problem, self.progress, self.progress.stop
        if error**2 < WORTH_CERTIFYING * stop.tol or stop.settle_support or progress.late:
            alpha = problem.feasible(fitted.beta / problem.weights)
            bound = problem.lower_bound(self.terms, alpha, problem.correlations(alpha))
            progress.record(step, fitted.v, fitted.b, alpha, objective, bound)
        settled = (
            not stop.settle_support or error < min(SETTLED, stop.tol) or progress.gap < EXACT_GAP
        )
        return progress.late or (progress.converged and settled)

    def _step(self, system: Ridge, guess: Guess, fitted: RidgeFit) -> Step:
        old, (squares, following) = guess.d, self._touching(guess, fitted)
        ridge, used = 2 * self.terms.ridge, self.kinked & (old > 0)
        rates, scores, bends = _pulls(fitted.u, self.spectra.starts, old, squares, ridge)
        error = np.where(used, np.abs(scores - 1), scores - 1)[self.kinked].max(initial=0)
        d, kept = np.where(self.kinked, 0.0, 1.0), working_kernels(used, scores * self.kinked)
        if not len(kept):
            return Step(d, np.zeros(len(guess.f)), following, error)
        shifts, scores = self._sums(kept, rates), scores[kept]
        # Newton's step for 1 / score = 1, which is linear in the weight of a single kernel. It
        # is longer than the plain step by about the score, and moves f no further.
        hessian = system.resistance(shifts) + np.diag(bends[kept])
        d[kept] = minimise_on_orthant(hessian, old[kept], scores**2 * (1 - scores))
        return Step(d, (d - old)[kept] @ shifts / max(scores.max(), 1), following, error)
