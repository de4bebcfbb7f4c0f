"""A primal-dual interior point method for `Terms`, on a subset of the kernels and rows.

Each step is Mehrotra's predictor and corrector with one Cholesky factorisation. The number of
steps hardly depends on how correlated or badly scaled the kernels are.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior import cones
from mklbench.solvers.interior.barriers import LossBarrier, Pairs, PenaltyBarrier
from mklbench.solvers.interior.newton import ByCoefficients, BySamples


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
    bounds: Pairs
    cones: Pairs
    caps: Pairs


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
        self.loss.restrict(subset.rows, subset.rows[self.rows])
        self._select(subset)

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
        return max(self._complementarity() / objective, self.infeasibility)

    def _complementarity(self) -> float:
        return self._products(self.loss.pairs, self.penalty.cones, self.penalty.caps)

    def _products(self, bounds: Pairs, cone: Pairs, caps: Pairs) -> float:
        penalty = cone.slack @ cone.price + caps.slack @ caps.price
        return self.loss.complementarity(bounds) + float(penalty)

    def step(self, refine: bool = False) -> None:
        """`refine` solves twice, for the accuracy that the last steps need."""
        self.refine = refine
        loss, penalty = self.loss, self.penalty
        self._linearise()
        direction = self._direction(np.zeros(len(loss.rows)), np.zeros(len(penalty.cone)), 0.0)
        if loss.count or penalty.count:
            length = 1 / max(self._reach(direction), 1)
            now = self._complementarity()
            reached = self._products(*self._pairs_after(direction, length))
            # The loss and the penalty have equal shares, however many rows and kernels there are.
            parties = bool(loss.count) + bool(penalty.count)
            share = now * min(max(reached / now, 1e-3), 1) ** 3 / parties
            mu = share / max(penalty.count, 1)
            # A predictor that is blocked early says little about the second-order term.
            trust = min(1, 3 * length)
            bounds, cone, caps = (Pairs(trust * d.slack, d.price) for d in direction[2:])
            direction = self._direction(
                loss.pairs.aim(bounds, share / (loss.count or 1)),
                cones.aim(penalty.w, penalty.eta, penalty.cones.price, *cone, mu, penalty.starts),
                penalty.caps.aim(caps, mu),
            )
        length = 1 / max(self._reach(direction) / 0.99, 1)
        if not np.isfinite(direction.alpha.sum() + direction.cones.price.sum()):
            raise np.linalg.LinAlgError("the Newton step is not finite")
        loss.pairs, penalty.cones, penalty.caps = self._pairs_after(direction, length)
        loss.alpha = loss.alpha + length * direction.alpha
        penalty.v = penalty.v + length * direction.move.v
        self.b = self.b + length * direction.move.b
        self.infeasibility *= 1 - length
        self.stalls = self.stalls + 1 if length < 0.05 else 0

    def _linearise(self) -> None:
        weights, penalty = self.loss.row_weights, self.penalty
        f = np.concatenate([penalty.v, self.b]) @ self.design
        self.residual, self.stiffness = self.loss.linearise(f)
        system = penalty.linearise(), weights / self.stiffness
        slack = 0 if self.refine else 0.05
        self.single &= self.remaining(self.objective) > 1e-3
        try:
            self.system.factor(*system, np.float32 if self.single else np.float64, slack)
        except np.linalg.LinAlgError:
            self.single = False
            self.system.factor(*system, np.float64, 0)
        pulls = self.design @ (weights * self.loss.alpha)
        self.pull = pulls[: self.rank] - penalty.ridge * penalty.v
        self.imbalance = -pulls[self.rank :]
        self.coupled = None
        if penalty.left.any():
            self.coupled = self._solve(0 * self.pull, -penalty.left, 0 * self.residual, 0 * self.b)

    def _solve(self, r_v: Array, r_t: Array, rho: Array, imbalance: Array) -> Move:
        dv, db, beta = self.system.solve(r_v + self.penalty.pull(r_t), rho, imbalance)
        if self.refine:
            missed = rho - self.stiffness * beta / self.loss.row_weights
            missed -= np.concatenate([dv, db]) @ self.design
            more = self.system.solve(0 * r_v, missed, imbalance - self.design[self.rank :] @ beta)
            dv, db, beta = dv + more[0], db + more[1], beta + more[2]
        return Move(dv, db, beta, self.penalty.head_step(r_t, dv))

    def _direction(self, bound_aim: Array, cone_aim: Array, cap_aim: Array | float) -> Direction:
        """The Newton step that takes each multiplier towards its aim."""
        loss, penalty = self.loss, self.penalty
        r_t = cone_aim[penalty.heads] - penalty.cost
        r_t[penalty.capped] -= cap_aim
        rho = self.residual + loss.gather(loss.signs * bound_aim)
        move = self._solve(
            self.pull + penalty.gather(penalty.scales * cone_aim), r_t, rho, self.imbalance
        )
        if self.coupled:  # Sherman-Morrison, for the rank-one part of the coupling's Hessian
            size = penalty.right @ move.t / (1 - penalty.right @ self.coupled.t)
            move = Move(*(own + size * other for own, other in zip(move, self.coupled)))

        d_alpha = move.beta / self.loss.row_weights
        ds = penalty.scales * move.v[penalty.index]
        ds[penalty.heads] = move.t
        response = cones.dual_response(penalty.w, penalty.eta, ds, penalty.starts)
        return Direction(
            move,
            d_alpha,
            loss.pairs.step(loss.signs * d_alpha[loss.rows], bound_aim),
            Pairs(ds, cone_aim - penalty.cones.price - response),
            penalty.caps.step(-move.t[penalty.capped], cap_aim),
        )

    def _reach(self, direction: Direction) -> float:
        penalty = self.penalty
        return max(
            self.loss.pairs.reach(direction.bounds),
            penalty.caps.reach(direction.caps),
            *(
                cones.cone_reach(x, dx, penalty.starts)
                for x, dx in zip(penalty.cones, direction.cones)
            ),
        )

    def _pairs_after(self, direction: Direction, length: float) -> tuple[Pairs, Pairs, Pairs]:
        return (
            self.loss.pairs.moved(direction.bounds, length),
            self.penalty.cones.moved(direction.cones, length),
            self.penalty.caps.moved(direction.caps, length),
        )
