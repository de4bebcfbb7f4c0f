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

# Single precision halves the cost of early steps, where the matrix is large enough to tell.
SINGLE_SIZE, SINGLE_GAP = 100, 1e-3
GRAM_SLACK = 0.05  # the share by which a step that is not refined may be off, to reuse a matrix
LARGEST_OTHER_FORM = 3000  # the most rows or coefficients at which `other_form` is heeded
STALLED = 0.05  # the length below which a step counts as a stall


class Point(NamedTuple):
    """The kernels' coefficients, the unpenalised ones, and the dual point."""

    v: Array
    b: Array
    alpha: Array


class Subset(NamedTuple):
    """The kernels and rows that are being solved for. Outside them, v and alpha are zero."""

    kernels: Array  # (M,) booleans
    rows: Array  # (n,) booleans


class InteriorPoint:
    """One run of the method. Its caller takes each `step`, and decides when to stop."""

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
        A `resumed` run begins near the boundary, where it would stall if its primal and dual
        steps had different lengths, so they have the same.
        """
        self.problem, self.other_form = problem, other_form
        self.infeasibility = gap  # how far the equations are from holding, as a relative gap
        self.stalls = 0  # short steps in a row
        curved = terms.coupling or terms.ridge.any() or problem.is_smooth
        self.two_lengths = not (curved or resumed)
        self.columns = np.empty(0, dtype=bool)  # (R,) marks the subset's coefficients
        self._select(subset)
        # Whether the Newton matrix is factored in single precision.
        self.single = min(self.design.shape) > SINGLE_SIZE and not other_form
        self.b = start.b
        v = start.v[self.columns]
        f = self.predict(v)
        self.objective = problem.risk(f) + terms.value(start.v)
        rows = subset.rows
        self.loss = LossBarrier(problem, rows, start.alpha[rows], f[rows], gap, self.objective)
        self.penalty = PenaltyBarrier(terms, subset.kernels, v, gap * self.objective)
        self._count_complementarity()

    def _select(self, subset: Subset) -> None:
        """Copy out the subset's factors with the free rows below, and pick the system's form."""
        problem = self.problem
        n_free = len(problem.free)
        self.rows = subset.rows
        columns = subset.kernels[problem.spectra.owner]
        if not np.array_equal(columns, self.columns) or not len(columns):
            self.columns = columns
            self.rank = int(columns.sum())
            self.all_rows = np.empty((self.rank + n_free, len(problem.y)))
            if self.rank:  # a tall problem comes here only without kernels, in another precision
                problem.factors.take(np.flatnonzero(columns), 0, self.all_rows[: self.rank], "clip")
            self.all_rows[self.rank :] = problem.free
        self.design = self.all_rows if self.rows.all() else self.all_rows.compress(self.rows, 1)
        n = self.design.shape[1]
        by_coefficients = self.rank <= n
        either_will_do = self.rank > 0 and max(self.rank, n) <= LARGEST_OTHER_FORM
        if self.other_form and either_will_do:
            by_coefficients = not by_coefficients
        self.system: ByCoefficients | BySamples
        if by_coefficients:
            self.system = ByCoefficients(self.design, n_free)
        else:
            self.system = BySamples(self.design, n_free, problem.spectra.ranks[subset.kernels])

    def restrict(self, subset: Subset, gap: float) -> None:
        """Go on with `subset`, which is a part of the present one.

        `gap` is the relative gap that dropping the rest opens, which the next steps make up for.
        """
        self.infeasibility = max(self.infeasibility, gap)
        self.two_lengths = False  # the longer step would shrink the products before that is done
        staying = subset.kernels[self.problem.spectra.owner][self.columns]
        self.penalty.restrict(subset.kernels, staying)
        self.loss.restrict(subset.rows[self.rows])
        self._select(subset)
        self._count_complementarity()

    def predict(self, v: Array) -> Array:
        """The outputs on all rows, from the coefficients of the subset's kernels."""
        return np.asarray(np.concatenate([v, self.b]).dot(self.all_rows))

    @property
    def point(self) -> Point:
        """The iterate as a point of the whole problem."""
        v, alpha = np.zeros(len(self.columns)), np.zeros(len(self.rows))
        v[self.columns] = self.penalty.v
        alpha[self.rows] = self.loss.alpha
        return Point(v, self.b, alpha)

    def remaining(self, objective: float) -> float:
        """A cheap estimate of the working set's relative gap."""
        return max(self.complementarity / objective, self.infeasibility)

    def _count_complementarity(self) -> None:
        """Add up the products of all slacks and prices. After this, each step keeps the sum."""
        bounds, cones, caps = self.loss.bounds, self.penalty.at, self.penalty.caps.at
        self.bound_weight = float(bounds.weights.sum())
        of_penalty = cones.slack @ cones.price + caps.slack @ caps.price
        of_loss = bounds.weights @ (bounds.at.slack * bounds.at.price)
        self.complementarity = float(of_loss + of_penalty)

    def step(self, refine: bool = False) -> None:
        """Take one step. To `refine` is to solve twice, for the accuracy that last steps need."""
        x = np.concatenate([self.penalty.v, self.b])
        dx, d_alpha, primal_length, dual_length, self.complementarity = take(
            self._linearise(x, refine), self.complementarity, self.bound_weight
        )
        x += primal_length * dx
        if not math.isfinite(self.complementarity + x.dot(x) + d_alpha.dot(d_alpha)):
            raise np.linalg.LinAlgError("the Newton step is not finite")
        self.penalty.v, self.b = x[: self.rank], x[self.rank :]
        self.loss.alpha = self.loss.alpha + dual_length * d_alpha
        length = min(primal_length, dual_length)
        self.infeasibility *= 1 - length
        self.stalls = self.stalls + 1 if length < STALLED else 0

    def _linearise(self, x: Array, refine: bool) -> Linearised:
        """Linearise the optimality conditions at x = (v, b), and factor their matrix."""
        loss, penalty = self.loss, self.penalty
        weights = loss.row_weights
        residual, stiffness = loss.linearise(x.dot(self.design))
        scaled, curvature = penalty.linearise()
        slack = 0 if refine else GRAM_SLACK
        self.single = self.single and self.remaining(self.objective) > SINGLE_GAP
        try:
            dtype = np.float32 if self.single else np.float64
            system = self.system.factor(curvature, weights / stiffness, dtype, slack)
        except np.linalg.LinAlgError:
            self.single = False
            system = self.system.factor(curvature, weights / stiffness, np.float64, 0)
        pull = self.design.dot(weights * loss.alpha)
        pull[: self.rank] -= penalty.ridge * penalty.v
        inequalities = loss.bounds, scaled, penalty.caps
        return Linearised(system, *inequalities, residual, weights, pull, refine, self.two_lengths)
