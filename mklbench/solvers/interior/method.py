"""A primal-dual interior point method for `Terms`, on a subset of the kernels and rows.

Each step takes one Cholesky factorisation. Their number hardly depends on how correlated or badly
scaled the kernels are.
"""

import math
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior.barriers import LossBarrier, PenaltyBarrier
from mklbench.solvers.interior.newton import ByCoefficients, BySamples
from mklbench.solvers.interior.step import Linearised, take


class Point(NamedTuple):
    v: Array
    b: Array
    alpha: Array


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
        resumed: bool = False,
    ) -> None:
        """Begin near `start`, on the central path at the relative gap `gap`.

        `other_form` takes the larger form of the Newton system, which rounds differently.
        A `resumed` run begins too near the boundary for steps of two lengths, which would stall.
        """
        self.problem, self.other_form = problem, other_form
        self.infeasibility, self.stalls = gap, 0
        curved = terms.coupling or terms.ridge.any() or problem.loss.is_smooth(problem.y)
        self.linear = not (curved or resumed)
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

    def restrict(self, subset: Subset, gap: float) -> None:
        """Go on with part of the present subset. The next steps make up for the `gap` it opens."""
        self.infeasibility = max(self.infeasibility, gap)
        self.linear = False  # the longer step would shrink the products before that is done
        staying = subset.kernels[self.problem.spectra.owner][self.columns]
        self.penalty.restrict(subset.kernels, staying)
        self.loss.restrict(subset.rows[self.rows])
        self._select(subset)
        self._begin()

    def predict(self, v: Array) -> Array:
        """On all rows, from the coefficients of the subset's kernels."""
        return np.asarray(np.concatenate([v, self.b]).dot(self.all_rows))

    @property
    def point(self) -> Point:
        v, alpha = np.zeros(len(self.columns)), np.zeros(len(self.rows))
        v[self.columns], alpha[self.rows] = self.penalty.v, self.loss.alpha
        return Point(v, self.b, alpha)

    def remaining(self, objective: float) -> float:
        """A cheap estimate of the working set's relative gap."""
        return max(self.complementarity / objective, self.infeasibility)

    def _begin(self) -> None:
        bounds, penalty = self.loss.bounds, self.penalty
        self.bound_weight = float(bounds.weights.sum())
        own = penalty.at.slack @ penalty.at.price + penalty.caps.at.slack @ penalty.caps.at.price
        self.complementarity = float(bounds.weights @ (bounds.at.slack * bounds.at.price) + own)

    def step(self, refine: bool = False) -> None:
        """`refine` solves twice, for the accuracy that the last steps need."""
        x = np.concatenate([self.penalty.v, self.b])
        dx, d_alpha, primal, dual, self.complementarity = take(
            self._linearise(x, refine), self.complementarity, self.bound_weight
        )
        x += primal * dx
        if not math.isfinite(self.complementarity + x.dot(x) + d_alpha.dot(d_alpha)):
            raise np.linalg.LinAlgError("the Newton step is not finite")
        self.penalty.v, self.b = x[: self.rank], x[self.rank :]
        self.loss.alpha = self.loss.alpha + dual * d_alpha
        self.infeasibility *= 1 - min(primal, dual)
        self.stalls = self.stalls + 1 if min(primal, dual) < 0.05 else 0

    def _linearise(self, x: Array, refine: bool) -> Linearised:
        loss, penalty, weights = self.loss, self.penalty, self.loss.row_weights
        residual, stiffness = loss.linearise(x.dot(self.design))
        (scaled, curvature), slack = penalty.linearise(), 0 if refine else 0.05
        self.single = self.single and self.remaining(self.objective) > 1e-3
        try:
            dtype = np.float32 if self.single else np.float64
            system = self.system.factor(curvature, weights / stiffness, dtype, slack)
        except np.linalg.LinAlgError:
            self.single = False
            system = self.system.factor(curvature, weights / stiffness, np.float64, 0)
        pull = self.design.dot(weights * loss.alpha)
        pull[: self.rank] -= penalty.ridge * penalty.v
        return Linearised(
            system, loss.bounds, scaled, penalty.caps, residual, weights, pull, refine, self.linear
        )
