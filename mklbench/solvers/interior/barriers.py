"""The inequalities that the interior point keeps strictly true.

`LossBarrier` keeps alpha in the loss's domain, and `PenaltyBarrier` keeps each norm under the head
of its cone. Each starts centred near a given point, and adds its share to the Newton system.
"""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior import cones, pairs
from mklbench.solvers.interior.cones import ScaledCones
from mklbench.solvers.interior.curvature import Curvature
from mklbench.solvers.interior.pairs import Bounds, Pairs

# How far inside its inequalities a start must lie.
LEAST_SLACK = 1e-15  # of a bound, as a share of the size of alpha
LEAST_ROOM = 1e-10  # of a head above its norm, as a share of that norm
INSIDE_RADIUS = 0.95  # v is shrunk by this factor if there is a radius

LEVEL_ROUNDS = 3  # of the search for the heads' size under a coupling
LEAST_COST = 1e-290  # so that it has a logarithm


class LossBarrier:
    """The dual point alpha and its bounds, on the rows that are marked in `kept`."""

    def __init__(
        self, problem: Problem, kept: Array, alpha: Array, f: Array, gap: float, objective: float
    ) -> None:
        """Move `alpha` inside, to where its complementarity is the share `gap` of `objective`."""
        self.problem = problem
        self.y, self.row_weights = problem.y[kept], problem.weights[kept]
        self.offset = (problem.offset + np.zeros(len(kept)))[kept]
        # Each finite end of the domain is one bound: first the floors, and then the ceilings.
        low, high = (side[kept] for side in problem.domain)
        floors, ceilings = np.isfinite(low).nonzero()[0], np.isfinite(high).nonzero()[0]
        rows = np.concatenate([floors, ceilings])
        limits = np.append(low[floors], high[ceilings])
        signs = np.array([1.0, -1.0]).repeat([len(floors), len(ceilings)])
        weights = self.row_weights[rows]

        # Slacks are measured in `size`, and prices in objective / size.
        alpha = np.minimum(np.maximum(alpha, low), high)
        size = min(np.abs(alpha).max() or objective / problem.scale, (high - low).min())
        product = gap / (weights.sum() or 1)
        residual = f + self.offset - problem.loss.dual_derivatives(self.y, alpha)[0]
        slack = signs * (alpha[rows] - limits) / size
        price = np.maximum(signs * residual[rows], 0) * (size / objective)
        centred = _centred_slack(slack - price, product)

        # Move alpha to those slacks, and price each bound so that all products are equal.
        alpha = pairs.gathered(alpha, rows, size * (centred - slack), signs)
        margin = size * np.minimum(centred, 0.5)  # so that a row's two bounds cannot cross
        low[floors] += margin[: len(floors)]
        high[ceilings] -= margin[len(floors) :]
        self.alpha: Array = np.minimum(np.maximum(alpha, low), high)
        slack = np.maximum(signs * (self.alpha[rows] - limits), LEAST_SLACK * size)
        self.bounds = Bounds(Pairs(slack, product * objective / slack), rows, signs, weights)

    def restrict(self, staying: Array) -> None:
        """Go on with fewer rows, which `staying` marks among the present ones."""
        old = self.bounds
        kept = staying[old.rows]
        self.y, self.row_weights = self.y[staying], self.row_weights[staying]
        self.alpha, self.offset = self.alpha[staying], self.offset[staying]
        new_positions = staying.cumsum() - 1
        at = Pairs(old.at.slack[kept], old.at.price[kept])
        self.bounds = Bounds(at, new_positions[old.rows[kept]], old.signs[kept], old.weights[kept])

    def linearise(self, f: Array) -> tuple[Array, Array]:
        """Give (residual, stiffness) for the rows' equations  stiffness d_alpha + df = residual."""
        wanted_f, curvature = self.problem.loss.dual_derivatives(self.y, self.alpha)
        residual = wanted_f - self.offset - f
        return residual, self.bounds.stiffened(np.asarray(curvature, dtype=float))


def _centred_slack(difference: Array, product: float) -> Array:
    """The slack s > 0 for which s - price = `difference` and s * price = `product`."""
    root = np.sqrt(difference**2 + 4 * product) + np.abs(difference)
    # Each form is taken where it does not cancel.
    return np.asarray(np.where(difference > 0, root / 2, 2 * product / root))


class PenaltyBarrier:
    """The cones s = (t, scales v) of the working kernels, with their prices z.

    A kernel has a *weighted* cone for |weights v| and, next to it, a *plain* one for the terms in
    |v|, as far as the penalty has such terms. The cones lie end to end in one flat vector.
    """

    v: Array  # the working kernels' coefficients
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
        kept_entries, kept_caps = staying[self.cone], staying[self.capped]
        self.at = Pairs(self.at.slack[kept_entries], self.at.price[kept_entries])
        caps = Pairs(self.caps.at.slack[kept_caps], self.caps.at.price[kept_caps])
        self._lay_out(working)
        self._begin(caps)

    def _begin(self, caps: Pairs) -> None:
        """Set the caps, and the heads' costs, which only a coupling ever changes."""
        self.caps = Bounds(caps, self.capped, -np.ones(len(self.capped)), np.ones(len(self.capped)))
        self.cost = self.costs(self.at.slack[self.heads])

    def _lay_out(self, working: Array) -> None:
        """Work out where the cones of the `working` kernels lie in the flat vector."""
        terms, spectra = self.terms, self.terms.spectra
        columns = working[spectra.owner]
        self.ridge = 2 * terms.ridge[spectra.owner[columns]]  # each coefficient's curvature
        has_weighted = working & (terms.weights is not None)
        has_plain = working & ((terms.slope > 0) | bool(terms.coupling or terms.radius))

        # For each cone: its kernel, that kernel's first coefficient in v, and where its head lies.
        self.kernels, is_plain = np.nonzero(np.column_stack([has_weighted, has_plain]))
        ranks = spectra.ranks[self.kernels]
        self.first = np.cumsum(spectra.ranks * working)[self.kernels] - ranks
        self.starts = np.concatenate([[0], np.cumsum(ranks + 1)])
        self.heads = self.starts[:-1]
        self.plain = np.flatnonzero(is_plain)
        self.capped = self.plain if terms.radius else self.plain[:0]
        self.count = len(ranks) + len(self.capped)  # of inequalities

        # For each entry of the flat vector: its cone, its coefficient in v, and its scale.
        # A head points at the kernel's first coefficient, with scale 0.
        self.cone = np.repeat(np.arange(len(ranks)), ranks + 1)
        within = np.arange(self.starts[-1]) - self.heads[self.cone]
        self.index = self.first[self.cone] + np.maximum(within - 1, 0)
        self.scales = (within > 0).astype(float)
        if terms.weights is not None:
            self.scales *= np.where(is_plain[self.cone], 1, terms.weights[columns][self.index])

    def _centre(self, v: Array, product: float) -> None:
        """Raise each head above its norm, and price the cone, so that s.z is this `product`."""
        radius = self.terms.radius or np.inf
        self.v = v * INSIDE_RADIUS if self.terms.radius else v
        s = self.scales * self.v[self.index]
        norms = np.sqrt(np.add.reduceat(s * s, self.heads)) if self.count else s
        ceiling = np.full(len(norms), np.inf)
        ceiling[self.capped] = (norms[self.capped] + radius) / 2
        if self.terms.coupling and len(norms):
            ceiling[self.plain] = norms[self.plain] + self._coupled_level(product)
        # Below its ceiling, a head t lies where its price, product t / (t^2 - norm^2), equals its
        # cost. `room` is how far that is above the norm.
        costs = self.costs(ceiling)
        with np.errstate(divide="ignore", over="ignore"):
            half = product / (2 * costs)
            room = np.minimum(half + np.hypot(half, norms), ceiling) - norms
        room = np.maximum(room, LEAST_ROOM * norms)
        s[self.heads] = norms + room
        # The centred price is z = product (t, -x) / (t^2 - |x|^2).
        z = -s * (product / (room * (2 * norms + room)))[self.cone]
        z[self.heads] *= -1
        self.at = Pairs(s, z)
        slack = radius - s[self.heads[self.capped]]
        self._begin(Pairs(slack, product / slack))

    def _coupled_level(self, product: float) -> float:
        """The size of all heads at which a head times its cost is about this `product`."""
        level = 1.0
        for _ in range(LEVEL_ROUNDS):  # exact at once if the coupling is homogeneous of degree 2
            cost = self.costs(np.full(len(self.heads), level))[self.plain].mean()
            level *= np.sqrt(product / (level * cost))
        return level

    def _norms(self, t: Array) -> Array:
        """The plain cones' heads as M norms, with zero for the kernels left out."""
        return np.bincount(self.kernels[self.plain], t[self.plain], len(self.terms.spectra))

    def costs(self, t: Array) -> Array:
        """The penalty's derivative in each cone's head, at the heads t."""
        costs = np.ones(len(t))
        costs[self.plain] = self.terms.slopes(self._norms(t))[self.kernels[self.plain]]
        return costs

    def linearise(self) -> tuple[ScaledCones, Curvature]:
        """Linearise the cones' equations, and give the curvature in v that the heads leave."""
        w, eta = cones.scaling(*self.at, self.starts)
        if self.terms.coupling and self.count:
            cost, bend, left, right = self._coupled()
        else:
            cost, bend = self.cost, np.zeros(len(eta))
            left = right = eta[:0]
        if len(self.capped):
            bend = self.caps.stiffened(bend)
        layout = self.starts, self.first
        y, compliance, diagonal, kappa = cones.eliminate(
            w, eta, bend, self.scales, *layout, self.ridge
        )
        scaled = ScaledCones(
            self.at, *layout, self.scales, w, eta, y, compliance, cost, left, right
        )
        return scaled, Curvature(diagonal, kappa, y, *layout)

    def _coupled(self) -> tuple[Array, Array, Array, Array]:
        """Give (cost, bend, left, right) of the heads' equation in `ScaledCones`, with a coupling.

        Price and cost are matched in logarithms, where powers of t are straight lines.
        """
        assert self.terms.coupling
        plain = self.plain
        kernels = self.kernels[plain]
        t = self.at.slack[self.heads]
        price = self.at.price[self.heads[plain]]
        costs = self.costs(t)
        cost = np.maximum(costs[plain], LEAST_COST)
        diagonal, factor, vector = self.terms.coupling.hessian(self._norms(t))
        scaled_price = self.terms.strength * price
        bend, left, right = np.zeros((3, len(t)))
        bend[plain] = diagonal[kernels] / cost * scaled_price
        left[plain] = -factor * (vector[kernels] / cost) * scaled_price
        right[plain] = vector[kernels]
        costs[plain] = price * (1 + np.log(cost) - np.log(price))
        if not left.any():  # empty arrays say that there is no rank-one term
            return costs, bend, left[:0], right[:0]
        return costs, bend, left, right
