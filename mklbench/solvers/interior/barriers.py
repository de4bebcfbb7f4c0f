"""The inequalities that the interior point keeps strictly true.

`LossBarrier` keeps alpha in the loss's domain, and `PenaltyBarrier` keeps each norm under its
epigraph variable. Each starts centred near a given point, adds its share to the Newton system,
and completes the step in its own variables.
"""

from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior import cones
from mklbench.solvers.interior.curvature import Curvature


class Pairs(NamedTuple):
    """Slacks and their multipliers, or a step in them."""

    slack: Array
    price: Array

    def moved(self, step: "Pairs", length: float) -> "Pairs":
        return Pairs(self.slack + length * step.slack, self.price + length * step.price)

    def aim(self, step: "Pairs", mu: float) -> Array:
        """The prices that meet the slacks at the product mu, to second order along `step`."""
        return np.asarray((mu - step.slack * step.price) / self.slack)

    def step(self, change: Array, aim: Array | float) -> "Pairs":
        return Pairs(change, aim - self.price * (1 + change / self.slack))

    def reach(self, step: "Pairs") -> float:
        return max(map(cones.orthant_reach, self, step))


class LossBarrier:
    """The slacks of alpha to its bounds, on the rows marked in `kept`."""

    def __init__(
        self, problem: Problem, kept: Array, alpha: Array, f: Array, gap: float, objective: float
    ) -> None:
        """Move `alpha` inside, to where its complementarity is the share `gap` of `objective`."""
        self.problem = problem
        low, high = bounds = self._lay_out(kept)
        sides = (self.signs < 0).astype(int)
        bound = bounds[sides, self.rows]
        alpha = np.clip(alpha, low, high)
        size = min(np.abs(alpha).max() or objective / problem.scale, (high - low).min())
        product = gap / (self.count or 1)
        residual = f - problem.loss.dual_derivatives(self.y, alpha)[0]
        slack = self.signs * (alpha[self.rows] - bound) / size
        excess = slack - np.maximum(self.signs * residual[self.rows], 0) * size / objective
        root = np.sqrt(excess**2 + 4 * product)
        centred = np.where(excess > 0, (excess + root) / 2, 2 * product / (root + np.abs(excess)))
        push = size * self.gather(self.signs * (centred - slack))
        margin = size * np.minimum(centred, 0.5)
        limits = bounds.copy()
        limits[sides, self.rows] += self.signs * margin
        self.alpha = np.clip(alpha + push, *limits)
        slack = np.maximum(self.signs * (self.alpha[self.rows] - bound), 1e-15 * size)
        self.pairs = Pairs(slack, product * objective / slack)

    def _lay_out(self, kept: Array) -> Array:
        problem = self.problem
        self.y, self.row_weights = problem.y[kept], problem.weights[kept]
        bounds = np.stack([side[kept] for side in problem.domain])
        sides, self.rows = np.nonzero(np.isfinite(bounds))
        self.signs, self.weights = 1.0 - 2 * sides, self.row_weights[self.rows]
        self.count = float(self.weights.sum())
        return bounds

    def restrict(self, kept: Array, staying: Array) -> None:
        """Go on with fewer rows. `staying` marks them among the present ones."""
        self.alpha = self.alpha[staying]
        self.pairs = Pairs(*(x[staying[self.rows]] for x in self.pairs))
        self._lay_out(kept)

    def gather(self, values: Array) -> Array:
        return np.bincount(self.rows, values, len(self.y)).astype(float, copy=False)

    def complementarity(self, pairs: Pairs) -> float:
        return float(self.weights @ (pairs.slack * pairs.price))

    def linearise(self, f: Array) -> tuple[Array, Array]:
        """(residual, stiffness): a step has  stiffness d_alpha + df = residual."""
        wanted, curvature = self.problem.loss.dual_derivatives(self.y, self.alpha)
        return wanted - f, curvature + self.gather(self.pairs.price / self.pairs.slack)


class PenaltyBarrier:
    """The cones s = (t, scales v) of the working kernels, with their duals z.

    A kernel has one cone for |weights v| and, next to it, one for the terms in |v|.
    """

    v: Array
    cones: Pairs
    caps: Pairs  # the slacks to the radius

    def __init__(self, terms: Terms, working: Array, v: Array, complementarity: float):
        """Start near `v`, which has the working kernels' coefficients only."""
        self.terms = terms
        self._lay_out(working)
        self._centre(v, complementarity / max(self.count, 1))

    def restrict(self, working: Array, kept: Array) -> None:
        """Go on with fewer kernels. `kept` marks their coefficients among the present ones."""
        staying = working[self.kernels]
        self.v = self.v[kept]
        self.cones = Pairs(*(x[staying[self.cone]] for x in self.cones))
        self.caps = Pairs(*(x[staying[self.capped]] for x in self.caps))
        self._lay_out(working)

    def _lay_out(self, working: Array) -> None:
        terms, spectra = self.terms, self.terms.spectra
        columns = working[spectra.owner]
        self.ridge = 2 * terms.ridge[spectra.owner[columns]]
        weighted = working & (terms.weights is not None)
        plain = working & ((terms.slope > 0) | bool(terms.coupling or terms.radius))
        self.kernels, kinds = np.nonzero(np.column_stack([weighted, plain]))
        self.plain = np.flatnonzero(kinds)
        ranks = spectra.ranks[self.kernels]
        self.first = np.cumsum(spectra.ranks * working)[self.kernels] - ranks
        self.starts = np.concatenate([[0], np.cumsum(ranks + 1)])
        self.heads = self.starts[:-1]
        self.cone = np.repeat(np.arange(len(ranks)), ranks + 1)
        # A head points at the kernel's first coefficient, with scale 0.
        within = np.arange(self.starts[-1]) - self.heads[self.cone]
        self.index = self.first[self.cone] + np.maximum(within - 1, 0)
        self.scales = (within > 0).astype(float)
        if terms.weights is not None:
            self.scales *= np.where(kinds[self.cone], 1, terms.weights[columns][self.index])
        self.capped = self.plain if terms.radius else self.plain[:0]
        self.count = len(ranks) + len(self.capped)

    def _centre(self, v: Array, mu: float) -> None:
        radius = self.terms.radius or np.inf
        self.v = v * 0.95 if self.terms.radius else v
        s = self.scales * self.v[self.index]
        norms = np.sqrt(self.sums(s * s))
        ceiling = np.full(len(norms), np.inf)
        ceiling[self.capped] = (norms[self.capped] + radius) / 2
        if self.terms.coupling and len(norms):
            level = 1.0
            for _ in range(3):  # exact at once if the coupling is homogeneous of degree 2
                cost = self.costs(np.full(len(norms), level))[self.plain].mean()
                level *= np.sqrt(mu / (level * cost))
            ceiling[self.plain] = norms[self.plain] + level
        costs = self.costs(ceiling)
        with np.errstate(divide="ignore", over="ignore"):
            half = mu / (2 * costs)
            room = np.minimum(half + np.hypot(half, norms), ceiling) - norms
        room = np.maximum(room, 1e-10 * norms)
        s[self.heads] = norms + room
        z = -s * (mu / (room * (2 * norms + room)))[self.cone]
        z[self.heads] *= -1
        self.cones = Pairs(s, z)
        slack = radius - s[self.heads[self.capped]]
        self.caps = Pairs(slack, mu / slack)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.heads) if self.count else values

    def gather(self, values: Array) -> Array:
        """Add the cones' entries onto the coefficients that they stand for."""
        return np.bincount(self.index, values, len(self.v)).astype(float, copy=False)

    def _norms(self, t: Array) -> Array:
        """(M,) The plain cones' heads, with zero for the kernels left out."""
        return np.bincount(self.kernels[self.plain], t[self.plain], len(self.terms.spectra))

    def costs(self, t: Array) -> Array:
        """The penalty's derivative in each cone's head."""
        costs = np.ones(len(t))
        costs[self.plain] = self.terms.slopes(self._norms(t))[self.kernels[self.plain]]
        return costs

    def linearise(self) -> Curvature:
        """Eliminate the heads. Their equation is  z_0 + dz_0 = cost + bend dt + left right.dt."""
        s, z = self.cones
        t, price = s[self.heads], z[self.heads]
        self.cost, bend = self.costs(t), np.zeros(len(t))
        bend[self.capped] = self.caps.price / self.caps.slack
        self.left = self.right = np.zeros(len(t))
        if self.terms.coupling and self.count:
            with np.errstate(all="ignore"):
                diagonal, factor, vector = self.terms.coupling.hessian(self._norms(t))
            kernels, plain = self.kernels[self.plain], self.plain
            # Match price and cost in logarithms, where powers of t are straight lines.
            cost = np.maximum(self.cost[plain], 1e-290)
            relative = self.terms.strength * price[plain]
            self.left, self.right = np.zeros((2, len(t)))
            bend[plain] = diagonal[kernels] / cost * relative
            self.left[plain] = factor * (vector[kernels] / cost) * relative
            self.right[plain] = vector[kernels]
            self.cost[plain] = price[plain] * (1 + np.log(cost) - np.log(price[plain]))

        self.w, self.eta = cones.scaling(s, z, self.starts)
        square, head = self.eta**2, self.w[self.heads]
        per_entry = self.scales / square[self.cone]
        self.y, self.twice_head = per_entry * self.w, 2 * head
        self.compliance = square / (2 * head**2 - 1 + bend * square)
        kappa = 2 * (bend * square - 1) * self.compliance
        diagonal = self.ridge + self.gather(per_entry * self.scales)
        return Curvature(diagonal, kappa, self.y, self.starts, self.first)

    def pull(self, r_t: Array) -> Array:
        """What a residual in the heads' equations adds to the coefficients'."""
        return self.gather(self.y * (self.twice_head * self.compliance * r_t)[self.cone])

    def head_step(self, r_t: Array, dv: Array) -> Array:
        along = self.sums(self.y * dv[self.index])
        return np.asarray(self.compliance * (r_t + self.twice_head * along))
