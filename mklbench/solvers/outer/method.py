"""A proximal Newton method in the M norms t.

Each component is its norm times a direction. Turning a direction costs slope / (2 t) times the
square of the move, which is a ridge. With the turns and the intercept eliminated by one ridge
solve, the risk is a quadratic in t, and that plus the outer function is a small problem. Its
multipliers bound the conjugate, which gives the certificate.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.solvers.base import Progress
from mklbench.solvers.grams import diagonal_of
from mklbench.solvers.outer.function import Minimum, Quadratic
from mklbench.solvers.outer.reading import Composite
from mklbench.solvers.outer.smoothing import Smoothed
from mklbench.solvers.smooth.orthant import DAMPING
from mklbench.solvers.smooth.ridge import cholesky, ridge_fit, ridge_system
from mklbench.solvers.smooth.weights import LEAST_CURVATURE, combine
from mklbench.solvers.trend import Coefficients

MAX_STEPS, MAX_STALLS = 150, 4
LARGE = 50  # kernels
LEAST_SLOPE = 1e-7  # as a share of the greatest
FIRST_WIDTH, NARROWING = 0.01, 20  # of a barrier around a kink, as a share of the objective
# A step considers this many kernels at zero, and more of those whose pull nears their price.
ENTERING, NEAR_ENTERING = 10, 0.9


class Iterate(NamedTuple):
    v: Array
    b: Array
    t: Array  # the norms of v
    value: float  # at least the outer function there
    slopes: Array  # (M,) an estimate of its subgradient, without lam


class OuterNewton:
    def __init__(self, problem: Problem, omega: Composite, lam: float, progress: Progress) -> None:
        self.problem, self.lam, self.progress = problem, lam, progress
        self.spectra, self.outer, self.weights = problem.spectra, omega.outer, omega.weights
        stop = progress.stop
        self.tol = min(stop.tol, 1e-6) * 1e-2 if stop.settle_support else stop.tol
        self.careful = False

    def run(self, at: Iterate, alpha: Array, guess: Coefficients | None) -> Iterate | None:
        """The iterate that `progress` holds, if it converged or ran out of time."""
        problem, progress, best = self.problem, self.progress, at
        f = problem.predict(at.v, at.b)
        objective = problem.risk(f) + self.lam * at.value
        loss = Smoothed(problem, FIRST_WIDTH * objective, alpha)
        entering, stalls = ENTERING, 0
        for step in range(1, MAX_STEPS + 1):
            about, there = at, f
            if guess and step == 1:  # its value is not known, but the model needs none
                t = self.spectra.norms(self.weights * guess.v)
                about, there = at._replace(v=guess.v, t=t), problem.predict(*guess)
            aim, alpha, minimum = self._aim(about, there, loss, objective, entering)
            loss.follow(alpha)
            was, smoothed = at.t, loss.risk(f) + self.lam * at.value
            at, f, length = self._search(loss, at, f, aim)
            self.careful = length < 1
            saved = smoothed - loss.risk(f) - self.lam * at.value
            objective = problem.risk(f) + self.lam * at.value
            alpha = problem.feasible(alpha)
            progress.record(
                step, at.v, at.b, alpha, objective, self._bound(alpha, minimum, objective)
            )
            best = at if progress.best[0] is at.v else best
            settled = length == 1 and np.array_equal(was > 0, at.t > 0)
            stalls = stalls + 1 if not length or progress.converged else 0
            if progress.late or stalls > MAX_STALLS or self._is_final(settled):
                break
            gap = objective - progress.bound
            if gap < NARROWING * loss.width or (loss.width and length == 1 and saved < loss.width):
                loss.width = min(loss.width / 2, gap / NARROWING)
            elif saved < gap / 100:  # only a large group can enter, or the steps are too rough
                entering, self.tol = min(2 * entering, len(was)), max(self.tol / 10, 1e-9)
        return best if progress.converged or progress.late else None

    def _is_final(self, settled: bool) -> bool:
        if self.progress.stop.settle_support:
            return settled and self.progress.gap <= self.progress.stop.tol / 10
        return self.progress.converged

    def _bound(self, alpha: Array, minimum: Minimum, objective: float) -> float:
        problem, enough = self.problem, self.progress.stop.tol * objective
        s = self.spectra.norms(problem.correlations(alpha) / self.weights)

        c, conjugate = minimum.feasible(s)
        bound = problem.dual(c * alpha) - conjugate
        # The exact dual norm costs far less than a large step, and often saves one.
        has_gap = minimum.rough and objective - bound > enough
        promising = has_gap and abs(objective - problem.dual(alpha)) < enough
        if promising and self.outer.homogeneous and np.sum(minimum.t > 0) > LARGE:
            _, slope = self.outer.price(s, 1.0, max(self.tol / 100, 1e-9))
            return max(bound, problem.dual(min(self.lam * slope, 1) * alpha))
        return bound

    def _aim(
        self, at: Iterate, f: Array, loss: Smoothed, objective: float, entering: int
    ) -> tuple[Iterate, Array, Minimum]:
        """The end of the Newton step, and the dual point there."""
        problem, spectra, squares = self.problem, self.spectra, self.weights**2
        alpha, second = loss.derivatives(f)
        second = np.maximum(second, LEAST_CURVATURE * (second.max() or 1))
        slopes = self.lam * np.maximum(at.slopes, LEAST_SLOPE * (at.slopes.max() or 1))
        theta, target = at.t / slopes, f + alpha / second
        system = ridge_system(problem, theta[spectra.owner] / squares, problem.weights * second)
        u = ridge_fit(system, target).u
        # The ridge's fit lies along u / D^2, and a kernel that is zero would enter along it. That
        # converges faster than the present directions, but only they are sure to lead downhill.
        directions = np.where((at.t[spectra.owner] > 0) & self.careful, at.v, u / squares)
        directions = self._stretched(directions, np.ones(len(at.t)))
        pull = spectra.sums(directions * u)
        scores = np.where(at.t > 0, np.inf, pull / slopes)
        used, wanted = int(np.sum(at.t > 0)), int(np.sum(scores > NEAR_ENTERING))
        count = max(min(wanted, 2 * used + 100), used + entering)
        count = min(count, max(int(np.sum(scores != 0)), 1))
        working = np.sort(np.argsort(-scores, kind="stable")[:count])
        shifts = combine(problem.factors, spectra.starts, working, directions)
        hessian = _in_norms(system.resistance(shifts), theta[working])
        fitted = theta[working] * pull[working]  # the ridge's own norms, along the directions
        pull[working] += hessian @ fitted
        model = Quadratic(working, hessian, pull, at.t, objective, self.tol)
        minimum = self.outer.minimise(model, self.lam)

        change, offsets = minimum.t[working] - fitted, np.zeros(len(pull))
        offsets[working] = change + theta[working] * (hessian @ change)
        rest = ridge_fit(system, target - offsets[working] @ shifts)
        v = rest.v + offsets[spectra.owner] * directions
        aim = Iterate(v, rest.b, minimum.t, minimum.value, minimum.slopes / self.lam)
        return aim, rest.beta / problem.weights, minimum

    def _stretched(self, v: Array, t: Array) -> Array:
        return self.spectra.rescale(self.weights * v, t) / self.weights

    def _search(
        self, loss: Smoothed, at: Iterate, f: Array, aim: Iterate
    ) -> tuple[Iterate, Array, float]:
        """Norms move in a straight line, along which convexity bounds the outer function."""
        now = loss.risk(f) + self.lam * at.value
        allowed = now + abs(now) * self.tol * 1e-1
        for length in 0.5 ** np.arange(12):
            v, b, t, value, slopes = ((1 - length) * x + length * y for x, y in zip(at, aim))
            new = Iterate(self._stretched(v, t), b, t, value, slopes)
            moved = self.problem.predict(new.v, b)
            if loss.risk(moved) + self.lam * value <= (allowed if length == 1 else now):
                return new, moved, length
        return at._replace(slopes=aim.slopes), f, 0.0


def _in_norms(resistance: Array, theta: Array) -> Array:
    """(resistance^-1 - diag(theta))^-1, which takes out the ridge's own pull on the norms."""
    roots = np.sqrt(theta)
    half = roots[:, None] * resistance
    matrix = half * -roots
    diagonal_of(matrix)[:] += 1
    # Transposed, both are laid out as LAPACK wants them.
    solved = blas.dtrsm(1.0, cholesky(matrix.T), half.T, side=1, lower=1, trans_a=1, overwrite_b=1)
    hessian = resistance + solved @ solved.T
    diagonal = diagonal_of(hessian)
    diagonal[:] = np.abs(diagonal) * (1 + DAMPING) + 1e-14 * (np.abs(diagonal).max() or 1)
    return np.asarray(hessian)
