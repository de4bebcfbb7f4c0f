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
from mklbench.solvers.expansion import Expansion
from mklbench.solvers.linalg import diagonal_of
from mklbench.solvers.outer.function import Minimum, Quadratic
from mklbench.solvers.outer.reading import Composite
from mklbench.solvers.outer.smoothing import Smoothed
from mklbench.solvers.smooth.orthant import DAMPING
from mklbench.solvers.smooth.ridge import cholesky, ridge_fit, ridge_system
from mklbench.solvers.smooth.weights import combine
from mklbench.solvers.trend import Coefficients

MAX_STEPS = 150
MAX_STALLS = 4  # steps in a row that do not move, or that only wait for the support to settle
HALVINGS = 12  # the lengths that a line search tries
HARMLESS = 0.1  # a whole step may raise the objective by this share of the tolerance
LEAST_SLOPE = 1e-7  # as a share of the greatest
MANY_KERNELS = 50  # in use, above which a step costs far more than the exact dual norm

# To settle the support, the steps work to a share of the tolerance, which is at most SUPPORT_TOL,
# and the gap must end this many times below the tolerance.
SUPPORT_TOL, SUPPORT_SHARE, SUPPORT_MARGIN = 1e-6, 1e-2, 10
# A step that saves less than the gap over SLOW_STEPS makes the next ones this many times finer.
SLOW_STEPS, REFINEMENT, TIGHTEST_TOL = 100, 10, 1e-9
PRICE_FINER = 100  # the exact dual norm is found this many times more finely than a step

# The width of a barrier around a kink: first this share of the objective, then the gap over this.
FIRST_WIDTH, NARROWING = 0.01, 20
# A step considers at least ENTERING kernels at zero. It takes more if their pulls reach the share
# NEAR_ENTERING of their prices, up to MOST_ENTERING beyond the number in use.
ENTERING, NEAR_ENTERING, MOST_ENTERING = 10, 0.9, 100
LEAST_BEND = 1e-14  # added to the Hessian's diagonal, as a share of its greatest entry


class Iterate(NamedTuple):
    """A fit, with what is known of the outer function there."""

    v: Array
    b: Array
    t: Array  # the norms of v
    value: float  # at least the outer function there
    slopes: Array  # (M,) an estimate of its subgradient, without lam


class OuterNewton:
    """Solves one problem at one lam, and leaves the result in `progress`."""

    def __init__(self, problem: Problem, omega: Composite, lam: float, progress: Progress) -> None:
        self.problem, self.lam, self.progress = problem, lam, progress
        self.spectra = problem.spectra
        self.outer, self.weights = omega
        stop = progress.stop
        self.tol = min(stop.tol, SUPPORT_TOL) * SUPPORT_SHARE if stop.settle_support else stop.tol
        self.careful = False  # whether the last step had to be shortened

    def run(self, at: Iterate, alpha: Array, guess: Coefficients | None) -> Iterate | None:
        """Iterate from `at` and the dual point alpha, modelling the risk first at any `guess`.

        Returns the iterate that `progress` holds if it converged or ran out of time, and else None.
        """
        problem, progress = self.problem, self.progress
        best = at
        f = problem.predict(at.v, at.b)
        objective = problem.risk(f) + self.lam * at.value
        loss = Smoothed(problem, FIRST_WIDTH * objective, alpha)
        entering = ENTERING
        stalls = 0
        for step in range(1, MAX_STEPS + 1):
            centre, centre_f = at, f
            if guess and step == 1:  # its value is not known, but the model needs none
                centre = at._replace(v=guess.v, t=self.spectra.norms(self.weights * guess.v))
                centre_f = problem.predict(*guess)
            try:
                aim, alpha, minimum = self._aim(centre, centre_f, loss, objective, entering)
            except np.linalg.LinAlgError:  # as by rounding at the optimum; a certified fit stands
                return best if progress.converged else None
            loss.follow(alpha)

            old_support = at.t > 0
            smoothed_before = loss.risk(f) + self.lam * at.value
            at, f, length = self._search(loss, at, f, aim)
            self.careful = length < 1
            saved = smoothed_before - loss.risk(f) - self.lam * at.value

            objective = problem.risk(f) + self.lam * at.value
            alpha = problem.feasible(alpha)
            bound = self._bound(alpha, minimum, objective)
            progress.record(step, at.v, at.b, alpha, objective, bound)
            if progress.best[0] is at.v:
                best = at
            settled = length == 1 and np.array_equal(old_support, at.t > 0)
            stalled = not length or progress.converged
            stalls = stalls + 1 if stalled else 0
            if progress.late or stalls > MAX_STALLS or self._is_final(settled):
                break

            # Narrow the barrier once it is what keeps the gap open.
            gap = objective - progress.bound
            smoothed_is_solved = loss.width and length == 1 and saved < loss.width
            if gap < NARROWING * loss.width or smoothed_is_solved:
                loss.width = min(loss.width / 2, gap / NARROWING)
            elif saved < gap / SLOW_STEPS:  # only a large group can enter, or steps are too rough
                entering = min(2 * entering, len(at.t))
                self.tol = max(self.tol / REFINEMENT, TIGHTEST_TOL)
        return best if progress.converged or progress.late else None

    def _is_final(self, settled: bool) -> bool:
        """Whether to stop, given whether a whole step has left the support as it was."""
        if self.progress.stop.settle_support:
            return settled and self.progress.gap <= self.progress.stop.tol / SUPPORT_MARGIN
        return self.progress.converged

    def _bound(self, alpha: Array, minimum: Minimum, objective: float) -> float:
        """A lower bound on the optimum, from the feasible dual point alpha."""
        problem = self.problem
        dual_norms = self.spectra.norms(problem.correlations(alpha) / self.weights)
        multiple, conjugate = minimum.feasible(dual_norms)
        bound = problem.dual(multiple * alpha) - conjugate
        # The exact dual norm costs far less than a large step, and often saves one.
        # It is worth finding if only the rough multiple of alpha keeps the gap open.
        allowed_gap = self.progress.stop.tol * objective
        has_gap = minimum.rough and objective - bound > allowed_gap
        promising = has_gap and abs(objective - problem.dual(alpha)) < allowed_gap
        if promising and self.outer.homogeneous and np.sum(minimum.t > 0) > MANY_KERNELS:
            _, slope = self.outer.price(dual_norms, 1.0, max(self.tol / PRICE_FINER, TIGHTEST_TOL))
            exact_multiple = min(self.lam * slope, 1)  # the slope is 1 over the dual norm
            return max(bound, problem.dual(exact_multiple * alpha))
        return bound

    def _aim(
        self, at: Iterate, f: Array, loss: Smoothed, objective: float, entering: int
    ) -> tuple[Iterate, Array, Minimum]:
        """Find the end of the Newton step, the dual point there, and the small problem's result."""
        problem, spectra = self.problem, self.spectra

        # The ridge regression that prices the turns. theta is each kernel's variance in it.
        squares = self.weights**2
        expansion = Expansion(problem, f, loss.derivatives(f))
        slopes = self.lam * np.maximum(at.slopes, LEAST_SLOPE * (at.slopes.max() or 1))
        theta = at.t / slopes
        target, variances = expansion.target, theta[spectra.owner] / squares
        system = ridge_system(problem, variances, expansion.curvature, 0, expansion.contrasts)
        u = ridge_fit(system, target).u

        # The ridge's fit lies along u / weights^2, and so would a kernel that enters. That
        # converges faster than the present directions, but only they are sure to lead downhill.
        directions = np.where((at.t[spectra.owner] > 0) & self.careful, at.v, u / squares)
        directions = self._stretched(directions, np.ones(len(at.t)))
        pull = spectra.sums(directions * u)

        # The small problem, in the norms along those directions.
        working = _working_kernels(at.t, pull / slopes, entering)
        shifts = combine(problem.factors, spectra.starts, working, directions)
        hessian = _in_norms(system.resistance(shifts), theta[working])
        ridge_norms = theta[working] * pull[working]
        pull[working] += hessian @ ridge_norms
        model = Quadratic(working, hessian, pull, at.t, objective, self.tol)
        minimum = self.outer.minimise(model, self.lam)

        # Offsets along the directions take the ridge's fit to those norms, and it fits the rest.
        change = minimum.t[working] - ridge_norms
        offsets = np.zeros(len(pull))
        offsets[working] = change + theta[working] * (hessian @ change)
        rest = ridge_fit(system, target - offsets[working] @ shifts)
        v = rest.v + offsets[spectra.owner] * directions
        aim = Iterate(v, rest.b, minimum.t, minimum.value, minimum.slopes / self.lam)
        return aim, rest.beta / problem.weights, minimum

    def _stretched(self, v: Array, t: Array) -> Array:
        """Stretch each kernel's coefficients to the weighted norm t."""
        return self.spectra.rescale(self.weights * v, t) / self.weights

    def _search(
        self, loss: Smoothed, at: Iterate, f: Array, aim: Iterate
    ) -> tuple[Iterate, Array, float]:
        """Go towards `aim` as far as is downhill. Returns the iterate, its f and the length gone.

        The norms move in a straight line, along which convexity bounds the outer function.
        """
        now = loss.risk(f) + self.lam * at.value
        allowed = now + abs(now) * self.tol * HARMLESS
        for length in 0.5 ** np.arange(HALVINGS):
            # Interpolate every field, and then give the coefficients the interpolated norms.
            v, b, t, value, slopes = ((1 - length) * x + length * y for x, y in zip(at, aim))
            new = Iterate(self._stretched(v, t), b, t, value, slopes)
            moved = self.problem.predict(new.v, b)
            if loss.risk(moved) + self.lam * value <= (allowed if length == 1 else now):
                return new, moved, length
        return at._replace(slopes=aim.slopes), f, 0.0


def _working_kernels(t: Array, scores: Array, entering: int) -> Array:
    """The positions of the kernels in use, and of at least `entering` others of highest score."""
    scores = np.where(t > 0, np.inf, scores)
    n_used = int(np.sum(t > 0))
    n_wanted = int(np.sum(scores > NEAR_ENTERING))
    fewest, most = n_used + entering, 2 * n_used + MOST_ENTERING
    count = max(min(n_wanted, most), fewest)
    n_movable = int(np.sum(scores != 0))
    count = min(count, max(n_movable, 1))
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def _in_norms(resistance: Array, theta: Array) -> Array:
    """The risk's Hessian in the norms, (resistance^-1 - diag(theta))^-1.

    That is the ridge's resistance, without the ridge's own pull on the norms. By Woodbury's formula
    it is A + A T (I - T A T)^-1 T A, for the resistance A and T = diag(sqrt(theta)).
    """
    roots = np.sqrt(theta)
    half = roots[:, None] * resistance
    matrix = half * -roots
    diagonal_of(matrix)[:] += 1
    # Transposed, both are laid out as LAPACK wants them.
    solved = blas.dtrsm(1.0, cholesky(matrix.T), half.T, side=1, lower=1, trans_a=1, overwrite_b=1)
    hessian = resistance + solved @ solved.T
    # Keep it positive definite, in spite of rounding and of duplicated kernels.
    diagonal = diagonal_of(hessian)
    diagonal[:] = np.abs(diagonal) * (1 + DAMPING) + LEAST_BEND * (np.abs(diagonal).max() or 1)
    return np.asarray(hessian)
