"""The inequalities that the interior point keeps strictly true.

`LossBarrier` keeps alpha in the loss's domain, and `PenaltyBarrier` keeps each norm under its
epigraph variable. Each starts centred near a given point, and adds its share to the Newton system.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior import cones, pairs
from mklbench.solvers.interior.cones import Scaled
from mklbench.solvers.interior.curvature import Curvature
from mklbench.solvers.interior.pairs import Bounds, Pairs


class LossBarrier:
    """The slacks of alpha to its bounds, on the rows marked in `kept`."""

    def __init__(
        self, problem: Problem, kept: Array, alpha: Array, f: Array, gap: float, objective: float
    ) -> None:
        """Move `alpha` inside, to where its complementarity is the share `gap` of `objective`."""
        self.problem = problem
        self.y, self.row_weights = problem.y[kept], problem.weights[kept]
        low, high = (side[kept] for side in problem.domain)
        floors, ceilings = np.isfinite(low).nonzero()[0], np.isfinite(high).nonzero()[0]
        rows, bound = np.concatenate([floors, ceilings]), np.append(low[floors], high[ceilings])
        signs = np.array([1.0, -1.0]).repeat([len(floors), len(ceilings)])
        weights, alpha = self.row_weights[rows], np.minimum(np.maximum(alpha, low), high)
        size = min(np.abs(alpha).max() or objective / problem.scale, (high - low).min())
        product = gap / (weights.sum() or 1)
        residual = f - problem.loss.dual_derivatives(self.y, alpha)[0]
        slack = signs * (alpha[rows] - bound) / size
        excess = slack - np.maximum(signs * residual[rows], 0) * (size / objective)
        root = np.sqrt(excess**2 + 4 * product) + np.abs(excess)
        centred = np.where(excess > 0, root / 2, 2 * product / root)
        alpha = pairs.gathered(alpha, rows, size * (centred - slack), signs)
        margin = size * np.minimum(centred, 0.5)
        low[floors] += margin[: len(floors)]
        high[ceilings] -= margin[len(floors) :]
        self.alpha: Array = np.minimum(np.maximum(alpha, low), high)
        slack = np.maximum(signs * (self.alpha[rows] - bound), 1e-15 * size)
        self.bounds = Bounds(Pairs(slack, product * objective / slack), rows, signs, weights)

    def restrict(self, staying: Array) -> None:
        """Go on with fewer rows, which `staying` marks among the present ones."""
        old, kept = self.bounds, staying[self.bounds.rows]
        self.y, self.row_weights = self.y[staying], self.row_weights[staying]
        self.alpha, rows = self.alpha[staying], (staying.cumsum() - 1)[old.rows[kept]]
        at = Pairs(old.at.slack[kept], old.at.price[kept])
        self.bounds = Bounds(at, rows, old.signs[kept], old.weights[kept])

    def linearise(self, f: Array) -> tuple[Array, Array]:
        """(residual, stiffness): a step has  stiffness d_alpha + df = residual."""
        wanted, curvature = self.problem.loss.dual_derivatives(self.y, self.alpha)
        return wanted - f, self.bounds.stiffened(np.asarray(curvature, dtype=float))


class PenaltyBarrier:
    """The cones s = (t, scales v) of the working kernels, with their duals z.

    A kernel has one cone for |weights v| and, next to it, one for the terms in |v|.
    """

    v: Array
    at: Pairs  # s and z
    caps: Bounds  # the slacks to the radius

    def __init__(self, terms: Terms, working: Array, v: Array, complementarity: float):
        """Start near `v`, which has the working kernels' coefficients only."""
        self.terms = terms
        self._lay_out(working)
        self._centre(v, complementarity / max(self.count, 1))

    def restrict(self, working: Array, kept: Array) -> None:
        """Go on with fewer kernels. `kept` marks their coefficients among the present ones."""
        staying = working[self.kernels]
        self.v = self.v[kept]
        self.at = Pairs(*(x[staying[self.cone]] for x in self.at))
        caps = Pairs(*(x[staying[self.capped]] for x in self.caps.at))
        self._lay_out(working)
        self._begin(caps)

    def _begin(self, caps: Pairs) -> None:
        self.caps = Bounds(caps, self.capped, -np.ones(len(self.capped)), np.ones(len(self.capped)))
        self.cost = self.costs(self.at.slack[self.heads])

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
        norms = np.sqrt(np.add.reduceat(s * s, self.heads)) if self.count else s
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
        self.at = Pairs(s, z)
        slack = radius - s[self.heads[self.capped]]
        self._begin(Pairs(slack, mu / slack))

    def _norms(self, t: Array) -> Array:
        """(M,) The plain cones' heads, with zero for the kernels left out."""
        return np.bincount(self.kernels[self.plain], t[self.plain], len(self.terms.spectra))

    def costs(self, t: Array) -> Array:
        """The penalty's derivative in each cone's head."""
        costs = np.ones(len(t))
        costs[self.plain] = self.terms.slopes(self._norms(t))[self.kernels[self.plain]]
        return costs

    def linearise(self) -> tuple[Scaled, Curvature]:
        w, eta = cones.scaling(*self.at, self.starts)
        if self.terms.coupling and self.count:
            cost, bend, left, right = self._coupled()
        else:
            cost, bend, left, right = self.cost, np.zeros(len(eta)), eta[:0], eta[:0]
        bend = self.caps.stiffened(bend) if len(self.capped) else bend
        layout = self.starts, self.first
        y, compliance, diagonal, kappa = cones.eliminate(
            w, eta, bend, self.scales, *layout, self.ridge
        )
        scaled = Scaled(self.at, *layout, self.scales, w, eta, y, compliance, cost, left, right)
        return scaled, Curvature(diagonal, kappa, y, *layout)

    def _coupled(self) -> tuple[Array, Array, Array, Array]:
        """Match price and cost in logarithms, where powers of t are straight lines."""
        assert self.terms.coupling
        t, plain, kernels = self.at.slack[self.heads], self.plain, self.kernels[self.plain]
        costs, price = self.costs(t), self.at.price[self.heads[plain]]
        diagonal, factor, vector = self.terms.coupling.hessian(self._norms(t))
        cost, relative = np.maximum(costs[plain], 1e-290), self.terms.strength * price
        bend, left, right = np.zeros((3, len(t)))
        bend[plain] = diagonal[kernels] / cost * relative
        left[plain], right[plain] = -factor * (vector[kernels] / cost) * relative, vector[kernels]
        costs[plain] = price * (1 + np.log(cost) - np.log(price))
        return (costs, bend, left, right) if left.any() else (costs, bend, left[:0], right[:0])
