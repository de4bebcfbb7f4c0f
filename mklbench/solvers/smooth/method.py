"""The iteration of Newton's method on the kernels' weights d.

Each step fits the ridge regression at the present weights, and solves a small quadratic programme
for the next. Its bounds give exact zeros. From a neighbouring lam it needs two or three steps,
where an interior point needs seven.
"""

from typing import Any, NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.loops import add
from mklbench.objective.problem import Problem, pooled
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress
from mklbench.solvers.expansion import Expansion
from mklbench.solvers.smooth import weights
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import Ridge, RidgeSolution, ridge_system

# A step may raise the objective by this share of it, and by this share of the tolerance.
ROUNDING, HARMLESS = 1e-9, 0.01
HALVINGS = 7  # of a step that raised it by more
STEEP, STRETCH = 0.9, 1.3  # after a fall to this share of the objective, try this multiple of f
# The certificate costs a third of a step, so it waits until the squared error is this many
# tolerances. Certifying a step earlier saves 5% of the steps, but takes 26% more certificates.
WORTH_CERTIFYING = 30
WORTH_POLISHING = 10  # the greatest gap, in tolerances, at which `_polish` is tried
EXACT_GAP = 1e-13  # at which the support is final, whatever the error
SETTLED = 1e-5  # the error in the optimality conditions at which the support is final
STEADY = 0.05  # a weight that changes by less than this share has hardly moved
WATCHED = 0.75  # a kernel at zero is looked at again if it has this share of the score to enter
# A step makes up for an inexact solve, and what it leaves must be less than its own error. So the
# solve must be this many times more exact than the step, whose error counts as at most ROUGHEST.
MORE_EXACT, ROUGHEST = 10, 0.1


class Primal(NamedTuple):
    """A fit: its coefficients, its outputs and its objective."""

    v: Array
    f: Array
    objective: float


class Guess(NamedTuple):
    """The weights and outputs from which the next ridge regression is set up."""

    d: Array  # (M,) the weights
    f: Array  # (n,) where the loss is expanded
    squares: Array  # (R,) the diagonal of D^2


class Swept(NamedTuple):
    """A ridge's fit and its derivatives in the weights, as `weights.sweep` finds them.

    u = factors @ beta are the fit's correlations.
    """

    v: Array
    f: Array
    rates: Array  # (R,) how fast v grows with its kernel's weight, at fixed u
    squares: Array  # (R,) the diagonal of D^2 for the next fit
    scores: Array  # (M,) |u / D|, which is 1 if the weight is right
    bends: Array  # (M,) the curvature that the penalty's own ridge adds
    working: Array  # (k,) the kernels that take part in the step
    # (k + 1, n) How fast f grows with their weights, at fixed u. The last row is what rounding has
    # left of the ridge's equations, which the step makes up for.
    shifts: Array

    def only(self, kept: Array) -> "Swept":
        """Keep only the working kernels that the (k,) mask marks."""
        if kept.all():
            return self
        return self._replace(working=self.working[kept], shifts=self.shifts[np.append(kept, True)])


class Ridged(NamedTuple):
    """The ridge regression of one step, and its fit."""

    model: Expansion  # of the risk
    system: Any  # a `Ridge`, or what a subclass has in its place
    fitted: RidgeSolution
    swept: Swept


class Step(NamedTuple):
    """A Newton step in the weights."""

    d: Array  # (M,) the new weights
    moves: Array  # (M,) v would move by these times the rates, if beta stayed as it is
    shift: Array  # (n,) and f by this
    error: float  # in the optimality conditions before the step: how far a score is from 1


@compiled
def _newton_step(
    resistance: Array, shifts: Array, working: Array, scores: Array, bends: Array, old: Array
) -> tuple[Array, Array, Array, float]:
    """Take Newton's step from the weights `old`, and return the fields of `Step`.

    It solves 1 / score = 1, which is linear in the weight of a single kernel. That step is longer
    than the plain one by about the score, so f is moved by the step over the greatest score.
    `resistance` is `Ridge.resistance` of the `shifts`. The other arrays are those of `Swept`.
    """
    k = len(working)
    top_score, error = 1.0, 0.0
    hessian = np.empty((k, k))
    start, gradient = np.empty(k), np.empty(k)
    for i, m in enumerate(working):
        score = scores[m] + resistance[k, i] / scores[m]  # as an exact solve would have left it
        top_score = max(top_score, score)
        error = max(error, abs(score - 1) if old[m] else score - 1)
        start[i] = old[m]
        gradient[i] = score**2 * (1 - score)
        for j in range(k):
            hessian[i, j] = resistance[i, j]
        hessian[i, i] += bends[m]
    new = minimise_on_orthant(hessian, start, gradient)
    d, moves = np.zeros_like(old), np.zeros_like(old)
    shift = np.zeros_like(shifts[k])
    for i, m in enumerate(working):
        d[m] = new[i]
        moves[m] = (new[i] - start[i]) / top_score
        add(shift, moves[m], shifts[i])
    add(shift, -1.0, shifts[k])
    return d, moves, shift, error


class WeightNewton:
    """Solves one problem whose penalty has no coupling, and leaves the result in `progress`."""

    entering = weights.NEAR_ENTERING  # the score from which a kernel at zero takes part in a step
    max_steps = 40
    max_retreats = 8  # from steps that raised the objective

    def __init__(self, problem: Problem, terms: Terms, progress: Progress) -> None:
        self.problem, self.terms, self.progress = problem, terms, progress
        self.spectra = problem.spectra
        self.ridge = 2 * terms.ridge  # (M,) the penalty's own curvature
        # The kernels that have a norm, and so a weight to find. The others have only a ridge.
        self.kinked = (terms.slope > 0) | (terms.weights is not None or bool(terms.coupling))
        self.ridge_only = None if self.kinked.all() else ~self.kinked
        second_norm = np.empty(0)  # the weights of the norm that is added to the RKHS norm, if any
        if terms.weights is not None and terms.two_norms:
            second_norm = terms.weights
        self.sweep_terms = self.ridge, self.kinked, second_norm, terms.slope
        self.watched = self.kinked  # the kernels at zero that a step looks at

    def run(self, v: Array, f: Array) -> bool:
        """Iterate from v and its outputs f. Returns whether it converged or ran out of time."""
        progress, stop = self.progress, self.progress.stop
        allowed_rise = 1 + ROUNDING + HARMLESS * stop.tol
        best = self._primal(v, f)
        guess = self._guess_at(best)
        retreats = 0
        length = 1.0  # of a step; it halves at each retreat, and then doubles back
        error = 1.0  # of the last step
        for count in range(1, self.max_steps + 1):
            # Fit the ridge. A step squares the error, and a gap of tol allows one of sqrt(tol).
            expected_error = min(error**2, ROUGHEST)
            slack = max(stop.tol**0.5, expected_error) / MORE_EXACT
            model, system, fitted, swept = self._fit_ridge(guess, slack)
            new = self._primal(swept.v, swept.f)

            # After a rise (or NaN) or a steep fall, choose another fit and set up the ridge there.
            if not new.objective <= best.objective * allowed_rise:
                retreats += 1
                if retreats > self.max_retreats:
                    break
                best = self._between(best, new)
                guess = self._guess_at(best)
                length /= 2
                error = 0.0  # so that the next solve is as exact as any
                continue
            longer = self._stretched(new) if new.objective < STEEP * best.objective else None
            if longer:
                best = longer
                guess = self._guess_at(best)
                continue

            best = new
            step = self._step(system, guess, swept)
            undone = self._undone(system, swept, step)
            # The dual point after the step has an error of second order, as the objective has.
            beta = fitted.beta - undone.beta
            may_have_converged = step.error**2 < WORTH_CERTIFYING * stop.tol
            if may_have_converged or progress.late or stop.settle_support:
                self.certify(count, new, fitted.b, beta)
                if progress.gap < WORTH_POLISHING * stop.tol:
                    self._polish(system, swept, step, fitted.b, undone)
                if progress.late or (progress.converged and self._is_settled(guess, step)):
                    return True

            if progress.trace:  # a certificate has failed, and it looks at every kernel
                self.watched = self.kinked
            else:
                self.watched = swept.scores >= WATCHED * self.entering
            d = step.d
            f = model.target - model.misfit(beta)
            if length < 1:
                d = guess.d + length * (d - guess.d)
                f = new.f + length * (f - new.f)
            guess = Guess(d, f, swept.squares)
            length = min(2 * length, 1)
            error = step.error
        return False

    def _primal(self, v: Array, f: Array) -> Primal:
        """The fit with the coefficients v and the outputs f, together with its objective."""
        return Primal(v, f, self.problem.risk(f) + self.terms.value(pooled(v)))

    def _guess_at(self, point: Primal) -> Guess:
        """Set up the ridge that lies above the penalty and touches it at `point`.

        The way from `point` to that ridge's fit is sure to lead downhill.
        """
        terms, spectra, v = self.terms, self.spectra, pooled(point.v)
        if terms.weights is None:
            squares = (terms.slope**2).repeat(spectra.ranks)
        elif terms.two_norms:
            squares = weights.touching(spectra.starts, v, terms.weights, terms.slope)
        else:
            squares = terms.weights**2
        d = spectra.norms(np.sqrt(squares) * v)  # the best weight is the norm |D v| itself
        return Guess(self._pin_ridge_only(d), point.f, squares)

    def _pin_ridge_only(self, d: Array) -> Array:
        """Set the weight of each kernel that has only a ridge to 1, and return d."""
        if self.ridge_only is not None:
            d[self.ridge_only] = 1
        return d

    def _between(self, best: Primal, worse: Primal) -> Primal:
        """Find a fit better than `best` on the way to `worse`, or else return `best`."""
        for share in 0.5 ** np.arange(1, HALVINGS + 1):
            v = best.v + share * (worse.v - best.v)
            f = best.f + share * (worse.f - best.f)
            point = self._primal(v, f)
            if point.objective < best.objective:
                return point
        return best

    def _stretched(self, point: Primal) -> Primal | None:
        """Multiply the whole fit while the objective falls steeply, or return None if it does not.

        Where classes are separated, f must grow many times over, and a step only adds to it.
        """
        longer = self._primal(STRETCH * point.v, STRETCH * point.f)
        if longer.objective < STEEP * point.objective:
            return self._stretched(longer) or longer
        return None

    def _fit_ridge(self, guess: Guess, slack: float) -> Ridged:
        """Fit the guess's ridge regression, whose solutions may be off by the share `slack`."""
        problem = self.problem
        model = Expansion(problem, guess.f)
        variances = weights.variances(self.spectra.starts, guess.d, guess.squares, self.ridge)
        system = ridge_system(problem, variances, model.curvature, slack, model.contrasts)
        fitted = system.solve(model.target)
        swept = self._sweep(system, fitted, guess)
        # The last shift is the residual of the ridge's equation target - f = misfit(beta).
        np.subtract(model.target - swept.f, model.misfit(fitted.beta), out=swept.shifts[-1])
        return Ridged(model, system, fitted, swept)

    def _resistance(self, system: Ridge, swept: Swept) -> Array:
        """The Hessian of the ridge's least objective, along the shifts."""
        return system.resistance(swept.shifts)

    def _undone(self, system: Ridge, swept: Swept, step: Step) -> RidgeSolution:
        """What the ridge takes back of the step's shift in f."""
        return system.solve(step.shift)

    def _sweep(self, system: Ridge, fitted: RidgeSolution, guess: Guess) -> Swept:
        """Finish the ridge's fit and score the kernels, in one pass over the factors."""
        problem = self.problem
        ridged = fitted.direct, system.pulled, fitted.beta
        at = guess.d, guess.squares, self.watched
        v, f, *rest = weights.sweep(
            problem.factors, self.spectra.starts, ridged, at, self.sweep_terms, self.entering
        )
        return Swept(v, f + fitted.b.dot(problem.free), *rest)

    def _step(self, system: Ridge, guess: Guess, swept: Swept) -> Step:
        """Find Newton's step in the weights of the working kernels."""
        if not len(swept.working):  # as under a pure ridge, no weight can move
            return Step(self._pin_ridge_only(0 * guess.d), 0 * guess.d, -swept.shifts[0], 0.0)
        if len(swept.working) > weights.LEAST_ROOM:
            admitted = weights.admitted(guess.d, swept.scores)
            swept = swept.only(admitted[swept.working])
        resistance = self._resistance(system, swept)
        d, moves, shift, error = _newton_step(
            resistance, swept.shifts, swept.working, swept.scores, swept.bends, guess.d
        )
        return Step(self._pin_ridge_only(d), moves, shift, error)

    def certify(self, count: int, at: Primal, b: Array, beta: Array) -> None:
        """Record the fit, with the lower bound from the ridge's dual solution beta."""
        problem = self.problem
        alpha = problem.feasible(beta / problem.weights)
        bound = problem.lower_bound(self.terms, alpha, problem.correlations(alpha))
        self.progress.record(count, at.v, b, alpha, at.objective, bound)

    def _is_settled(self, guess: Guess, step: Step) -> bool:
        """Whether the support is final. That is always so if the caller does not ask for it."""
        stop = self.progress.stop
        error = step.error
        if not stop.settle_support or self.progress.gap < EXACT_GAP:
            return True
        # Newton's step squares the error, so a step that hardly moves any weight shows what the
        # next would find.
        if (np.abs(step.d - guess.d) <= STEADY * guess.d).all():
            error **= 2
        return error < min(SETTLED, stop.tol)

    def _polish(
        self, system: Ridge, swept: Swept, step: Step, b: Array, undone: RidgeSolution
    ) -> None:
        """Take the last step to first order, which needs no new factorisation.

        A gap of g leaves errors of sqrt(g) in f, which would sway a choice between close lams.
        """
        problem = self.problem
        b = b - undone.b
        ridged = undone.direct, system.pulled, undone.beta
        change = swept.rates, step.moves, step.d
        v, f = weights.moved(problem.factors, self.spectra.starts, swept.v, ridged, change)
        polished = self._primal(v, f + b.dot(problem.free))
        self.progress.improve(v, b, polished.objective)
