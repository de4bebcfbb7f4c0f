"""A primal-dual interior point method for `Terms`, on a subset of the kernels and rows.

Each step is Mehrotra's predictor and corrector with one Cholesky factorisation. The number of
steps hardly depends on how correlated or badly scaled the kernels are.
"""

import math
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior.barriers import Bounds, Change, LossBarrier, PenaltyBarrier
from mklbench.solvers.interior.newton import ByCoefficients, BySamples

LONG, FURTHER = 0.8, 0.3  # a shorter step is corrected, with the aim of going this much further


class Point(NamedTuple):
    v: Array
    b: Array
    alpha: Array


class Move(NamedTuple):
    """A step in the unknowns of the Newton system."""

    v: Array
    b: Array
    beta: Array
    t: Array


class Direction(NamedTuple):
    move: Move
    alpha: Array
    changes: list[Change]  # one for each set of inequalities
    reach: float  # the reciprocal of its greatest length


class Subset(NamedTuple):
    """The part of a problem that is being solved. Outside it, v and alpha are zero."""

    kernels: Array  # (M,) booleans
    rows: Array  # (n,) booleans


class InteriorPoint:
    def __init__(
        self,
        problem: Problem,
        terms: Terms,
        subset: Subset,
        start: Point,
        gap: float,
        other_form: bool = False,
    ) -> None:
        """Begin near `start`, on the central path at the relative gap `gap`.

        `other_form` takes the larger form of the Newton system, which rounds differently.
        """
        self.problem, self.other_form = problem, other_form
        self.infeasibility, self.stalls = gap, 0
        self.columns = np.empty(0, dtype=bool)
        self._select(subset)
        # Single precision halves the cost of early steps, where the matrix is large enough to tell.
        self.single = min(self.design.shape) > 100 and not other_form
        self.b, v = start.b, start.v[self.columns]
        f, rows = self.predict(v), subset.rows
        self.objective = problem.risk(f) + terms.value(start.v)
        self.loss = LossBarrier(problem, rows, start.alpha[rows], f[rows], gap, self.objective)
        self.penalty = PenaltyBarrier(terms, subset.kernels, v, gap * self.objective)
        self._begin()

    def _select(self, subset: Subset) -> None:
        problem, k = self.problem, len(self.problem.free)
        columns, self.rows = subset.kernels[problem.spectra.owner], subset.rows
        if not np.array_equal(columns, self.columns) or not len(columns):
            self.columns, self.rank = columns, int(columns.sum())
            self.all_rows = np.empty((self.rank + k, len(problem.y)))
            problem.factors.take(np.flatnonzero(columns), 0, self.all_rows[: self.rank], "clip")
            self.all_rows[self.rank :] = problem.free
        self.design = self.all_rows if self.rows.all() else self.all_rows.compress(self.rows, 1)
        n = self.design.shape[1]
        swap = self.other_form and 0 < self.rank <= 3000 and n <= 3000
        self.system: ByCoefficients | BySamples
        if (self.rank <= n) != swap:
            self.system = ByCoefficients(self.design, k)
        else:
            self.system = BySamples(self.design, k, problem.spectra.ranks[subset.kernels])

    def restrict(self, subset: Subset) -> None:
        """Go on with a part of the present subset. The next step makes up for what is removed."""
        staying = subset.kernels[self.problem.spectra.owner][self.columns]
        self.penalty.restrict(subset.kernels, staying)
        self.loss.restrict(subset.rows[self.rows])
        self._select(subset)
        self._begin()

    def predict(self, v: Array) -> Array:
        """On all rows, from the coefficients of the subset's kernels."""
        return np.asarray(np.concatenate([v, self.b]) @ self.all_rows)

    @property
    def point(self) -> Point:
        v, alpha = np.zeros(len(self.columns)), np.zeros(len(self.rows))
        v[self.columns], alpha[self.rows] = self.penalty.v, self.loss.alpha
        return Point(v, self.b, alpha)

    def remaining(self, objective: float) -> float:
        """A cheap estimate of the working set's relative gap."""
        return max(self.complementarity / objective, self.infeasibility)

    def _begin(self) -> None:
        """The loss's inequalities come first."""
        caps = [self.penalty.caps] * bool(self.penalty.caps.count)
        self.inequalities: list[Bounds | PenaltyBarrier] = [self.loss.bounds, self.penalty, *caps]
        self.complementarity = sum(each.products(each.at, 0.0) for each in self.inequalities)

    def step(self, refine: bool = False) -> None:
        """`refine` solves twice, for the accuracy that the last steps need."""
        self.refine = refine
        loss, penalty, inequalities = self.loss, self.penalty, self.inequalities
        self._linearise()
        direction = self._direction()
        if parties := bool(loss.bounds.count) + bool(penalty.count):
            length, now = 1 / max(direction.reach, 1.0), self.complementarity
            steps = list(zip(inequalities, direction.changes))
            reached = sum([each.products(change.pairs, length) for each, change in steps])
            # The loss and the penalty have equal shares, however many rows and kernels there are.
            share = now * min(max(reached / now, 1e-3), 1.0) ** 3 / parties
            for each, change in steps:
                count = loss.bounds.count if each is loss.bounds else penalty.count
                # A predictor that is blocked early says little about the second-order term.
                each.aim(change.pairs, min(1.0, 3 * length), share / (count or 1))
            direction = self._lengthened(self._direction())
        length = 1 / max(direction.reach / 0.99, 1.0)
        steps = list(zip(inequalities, direction.changes))
        self.complementarity = sum([each.advance(change.pairs, length) for each, change in steps])
        loss.alpha = loss.alpha + length * direction.alpha
        penalty.v = penalty.v + length * direction.move.v
        self.b = self.b + length * direction.move.b
        if not math.isfinite(self.complementarity + loss.alpha @ loss.alpha):
            raise np.linalg.LinAlgError("the Newton step is not finite")
        self.infeasibility *= 1 - length
        self.stalls = self.stalls + 1 if length < 0.05 else 0

    def _lengthened(self, direction: Direction) -> Direction:
        """Gondzio's corrector, since mostly a few rows out of many block the step."""
        blocking = direction.changes[0]
        if not blocking.reach >= max(direction.reach, 1 / LONG):
            return direction
        self.loss.bounds.recentre(blocking.pairs, min(1.0, 1 / direction.reach + FURTHER))
        return min(direction, self._direction(), key=lambda each: each.reach)

    def _linearise(self) -> None:
        weights, penalty = self.loss.row_weights, self.penalty
        f = np.concatenate([penalty.v, self.b]) @ self.design
        self.residual, self.stiffness = self.loss.linearise(f)
        system = penalty.linearise(), weights / self.stiffness
        slack = 0 if self.refine else 0.05
        self.single = self.single and self.remaining(self.objective) > 1e-3
        try:
            self.system.factor(*system, np.float32 if self.single else np.float64, slack)
        except np.linalg.LinAlgError:
            self.single = False
            self.system.factor(*system, np.float64, 0)
        pulls = self.design @ (weights * self.loss.alpha)
        self.pull = pulls[: self.rank] - penalty.ridge * penalty.v
        self.imbalance = -pulls[self.rank :]
        self.coupled = None
        if penalty.rank_one:
            left = penalty.rank_one[0]
            self.coupled = self._solve(0 * self.pull, -left, 0 * self.residual, 0 * self.b)

    def _solve(self, r_v: Array, r_t: Array, rho: Array, imbalance: Array) -> Move:
        dv, db, beta = self.system.solve(self.penalty.eliminated(r_v, r_t), rho, imbalance)
        if self.refine:
            missed = rho - self.stiffness * beta / self.loss.row_weights
            missed -= np.concatenate([dv, db]) @ self.design
            more = self.system.solve(0 * r_v, missed, imbalance - self.design[self.rank :] @ beta)
            dv, db, beta = dv + more[0], db + more[1], beta + more[2]
        return Move(dv, db, beta, self.penalty.head_step(r_t, dv))

    def _direction(self) -> Direction:
        """The Newton step that takes each multiplier towards its aim."""
        loss, penalty = self.loss, self.penalty
        rho = loss.bounds.pushed(self.residual)
        move = self._solve(*penalty.residuals(self.pull), rho, self.imbalance)
        if self.coupled and penalty.rank_one:  # by the Sherman-Morrison formula
            right = penalty.rank_one[1]
            size = right @ move.t / (1 - right @ self.coupled.t)
            move = Move(*(own + size * other for own, other in zip(move, self.coupled)))
        d_alpha = move.beta / loss.row_weights
        changes = [loss.bounds.change(d_alpha), penalty.change(move.v, move.t)]
        if penalty.caps.count:
            changes.append(penalty.caps.change(move.t))
        return Direction(move, d_alpha, changes, max([change.reach for change in changes]))
