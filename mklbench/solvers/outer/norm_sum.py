"""Minimises a sum of the norms of groups that may overlap: slopes.t + sum_g radius_g |t_g|.

Each group gets a copy of its norms, and the alternating direction method of multipliers makes the
copies agree. An iteration is one product with a small inverse, and ends at exact zeros. That soon
finds the groups in use but stalls on an ill-conditioned model, so it takes turns with Newton's
method on those groups. Clarabel takes what the two do not finish.

An *entry* is one kernel's place in one group, and group g has those from starts[g] up to
starts[g + 1]. Its *part* of the subgradient lies in a ball of its radius, on the edge unless the
group is zero.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.solvers.linalg import diagonal_of
from mklbench.solvers.outer.cones import Cones
from mklbench.solvers.outer.function import Groups, Minimum, Outer, Quadratic
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import cholesky

TURNS = (100, 100, 200, 400, 2000)  # the iterations of each turn of alternating directions
NEWTON_STEPS = 3  # between two turns
RELAXATION = 1.6  # the usual over-relaxation: a copy aims this many times as far as its norm
AGREEMENT = 0.1  # the copies must agree to this share of the model's tolerance
CLEARING_FINER = 100  # norms count as zero as if the solve were this many times finer than that
SWEEPS = 100  # at most, of `_absorb`
TINY = 1e-300  # added to parts, so that those of zero share alike
HELD = 1e-7  # a change in a group's multipliers that is too small to matter, over its radius


class _Layout(NamedTuple):
    """The groups of the k working kernels.

    Each kernel is also a last group of its own, of radius 0, which keeps its norm at or above 0.
    """

    starts: Array
    places: Array  # of each entry's kernel, among the working ones
    radii: Array


class NormSum(Outer):
    """A sum of the norms of groups, each with a single weight, which is its radius."""

    def __init__(self, groups: Groups, cones: Cones) -> None:
        self.starts, self.kernels, self.slopes = groups.starts, groups.kernels, groups.slopes
        self.cones = cones  # the same function, for what this method cannot do
        self.radii = groups.weights[groups.starts[:-1]]
        self.group = np.repeat(np.arange(len(self.radii)), np.diff(self.starts))  # of each entry

    @classmethod
    def takes(cls, groups: Groups) -> bool:
        """Whether this method applies: no group is latent, varies in weight or repeats a kernel."""
        group = np.repeat(np.arange(len(groups.starts) - 1), np.diff(groups.starts))
        one_weight = (groups.weights == groups.weights[groups.starts[group]]).all()
        distinct = np.unique([group, groups.kernels], axis=1).shape[1] == len(group)
        return bool(one_weight and distinct and not groups.latent)

    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        return self.cones.price(s, gain, tol)

    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """Take turns at alternating directions and Newton's method, or else fall back on cones."""
        # The whole objective is divided by lam.
        working = model.working
        hessian = model.hessian / lam
        pull = model.pull / lam - self.slopes
        layout, inside = self._lay_out(working)
        sizes = np.diff(layout.starts)
        # A copy is tied as stiffly as the model is curved. A third of that takes twice as long.
        ties = np.add.reduceat(hessian.diagonal()[layout.places], layout.starts[:-1]) / sizes
        inverse = _inverse_with(hessian, np.bincount(layout.places, ties.repeat(sizes)))

        # Begin at the present norms, and at the subgradient there.
        k = len(working)
        t = np.zeros(len(pull))
        t[working] = model.near[working]
        parts = self._on_edge(t[self.kernels])
        copies = t[working][layout.places]
        duals = np.append(parts[inside], np.zeros(k))
        tol = AGREEMENT * model.tol * self.radii.min() / np.sqrt(sizes.max())
        working_pull = pull[working]
        for iterations in TURNS:
            if _agree(inverse, working_pull, *layout, ties, copies, duals, tol, iterations):
                break
            _newton(hessian, working_pull, layout, copies, duals)
        else:
            return self.cones.minimise(model, lam)

        # The last k copies are the kernels' own. A norm is zero if any copy of it is.
        in_every_copy = np.bincount(layout.places, copies <= 0) == 0
        t[working] = model.cleared(copies[-k:] * in_every_copy, model.tol / CLEARING_FINER)
        pull[working] -= hessian @ t[working]
        parts[inside] = np.maximum(duals[:-k], 0)
        return self._minimum(t, pull, parts, lam)

    def _lay_out(self, working: Array) -> tuple[_Layout, Array]:
        """Cut the groups down to the working kernels. Also marks the entries that stay."""
        k = len(working)
        place_of_kernel = np.full(len(self.slopes), -1)
        place_of_kernel[working] = np.arange(k)
        inside = place_of_kernel[self.kernels] >= 0
        group = np.append(self.group[inside], len(self.radii) + np.arange(k))
        starts = np.flatnonzero(np.diff(group, prepend=-1, append=-1))  # where the group changes
        places = np.append(place_of_kernel[self.kernels[inside]], np.arange(k))
        radii = np.append(self.radii, np.zeros(k))[group[starts[:-1]]]
        return _Layout(starts, places, radii), inside

    def _minimum(self, t: Array, pulls: Array, parts: Array, lam: float) -> Minimum:
        """Complete the subgradient at t. The zero groups' parts take up what pull is left."""
        zero = self._norms(t[self.kernels]) == 0
        left = np.maximum(pulls - self._by_kernel(parts), 0)
        _absorb(self.starts, self.kernels, self.radii, zero, left, parts)
        parts = self._on_edge(parts)

        def feasible(s: Array) -> tuple[float, float]:
            # Each kernel's excess is shared among its groups as the subgradient is.
            excess = np.maximum(s / lam - self.slopes, 0)
            shares = parts + TINY
            total = self._by_kernel(shares)
            excess_by_entry = shares / total[self.kernels] * excess[self.kernels]
            loads = self._norms(excess_by_entry) / self.radii
            # The multiple must bring each group within its ball, and other kernels to their slopes.
            group_multiple = 1 / max(loads.max(), 1)
            in_no_group = (total == 0) & (excess > 0)
            lone_multiple = (lam * self.slopes[in_no_group] / s[in_no_group]).min(initial=1)
            return float(min(group_multiple, lone_multiple)), 0.0

        value = float(self.slopes @ t + self.radii @ self._norms(t[self.kernels]))
        return Minimum(t, value, lam * (self.slopes + self._by_kernel(parts)), feasible)

    def _norms(self, entries: Array) -> Array:
        """The norm of each group's entries."""
        return np.sqrt(np.add.reduceat(entries**2, self.starts[:-1]))

    def _by_kernel(self, entries: Array) -> Array:
        """The sum of each kernel's entries."""
        return np.bincount(self.kernels, entries, len(self.slopes))

    def _on_edge(self, entries: Array) -> Array:
        """Stretch each group's entries to its radius, unless they are zero."""
        norms = self._norms(entries)
        directions = entries / np.where(norms == 0, 1, norms)[self.group]
        return np.asarray(directions * self.radii[self.group])


def _inverse_with(hessian: Array, diagonal: Array) -> Array:
    """The inverse of hessian + diag(diagonal)."""
    matrix = hessian.T.copy("F")
    diagonal_of(matrix)[:] += diagonal
    lower = np.tril(lapack.dpotri(cholesky(matrix), lower=1, overwrite_c=1)[0])
    return np.ascontiguousarray(lower + np.tril(lower, -1).T)


@compiled
def _agree(
    inverse: Array,
    pull: Array,
    starts: Array,
    places: Array,
    radii: Array,
    ties: Array,
    copies: Array,
    duals: Array,
    tol: float,
    iterations: int,
) -> bool:
    """Run alternating directions, which change `copies` and `duals` in place.

    Returns whether the copies came to agree with their norms. `ties` are the groups' stiffnesses,
    and `inverse` is that of the Hessian with the ties added to its diagonal.
    """
    for _ in range(iterations):
        # The norms t minimise the model, with each tied to its copies.
        right = pull.copy()
        for g in range(len(ties)):
            for e in range(starts[g], starts[g + 1]):
                right[places[e]] += ties[g] * copies[e] - duals[e]
        t = inverse @ right
        # Each group's dual keeps the share that lies in its ball, and the rest is its new copy.
        error = 0.0
        for g in range(len(ties)):
            square = 0.0
            for e in range(starts[g], starts[g + 1]):
                duals[e] += ties[g] * (copies[e] + RELAXATION * (t[places[e]] - copies[e]))
                square += duals[e] ** 2
            for e in range(starts[g], starts[g + 1]):
                if radii[g]:
                    share = radii[g] / max(np.sqrt(square), radii[g])
                else:  # this group only keeps its copy at or above 0
                    share = 1.0 if duals[e] < 0 else 0.0
                new = (1 - share) * duals[e] / ties[g]
                miss = max(abs(new - copies[e]), abs(new - t[places[e]]))
                error = max(error, ties[g] * miss)
                copies[e] = new
                duals[e] = share * duals[e]
        if error <= tol:
            return True
    return False


def _newton(hessian: Array, pull: Array, layout: _Layout, copies: Array, duals: Array) -> None:
    """Move `copies` and `duals` in place, to the optimum at which the zero groups stay zero."""
    starts, places, radii = layout
    k = len(pull)
    group = np.repeat(np.arange(len(radii)), np.diff(starts))

    def group_norms(entries: Array) -> Array:
        """The norm of each entry's group. It is infinite at radius 0, so never counts as zero."""
        return np.where(radii > 0, np.sqrt(np.add.reduceat(entries**2, starts[:-1])), np.inf)[group]

    def divisors(t: Array) -> Array:
        """The norm of each entry's group at t, or infinity where that is zero."""
        norms = group_norms(t[places])
        return np.where(norms > 0, norms, np.inf)

    def outside_zero_groups(entries: Array) -> Array:
        """Mark the kernels that belong to no group whose entries are all zero."""
        return np.asarray(np.bincount(places, group_norms(entries) == 0) == 0)

    def objective(t: Array) -> float:
        lengths = np.sqrt(np.add.reduceat(t[places] ** 2, starts[:-1]))
        return float(t @ (hessian @ t / 2 - pull) + radii @ lengths)

    # Begin at the mean of each kernel's copies.
    t = np.maximum(np.bincount(places, copies) / np.bincount(places), 0)
    t *= outside_zero_groups(copies)
    before = objective(t)
    for _ in range(NEWTON_STEPS):
        free = outside_zero_groups(t[places])
        if not free.any():
            break
        # A group's norm has the curvature radius / norm across its direction, and none along it.
        inverses = 1 / divisors(t)
        across = radii[group] * inverses
        along = np.zeros((len(radii), k))
        along[group, places] = np.sqrt(across) * inverses * t[places]
        along = along[: len(radii) - k]
        diagonal = np.bincount(places, across)
        curvature = (hessian + np.diag(diagonal) - along.T @ along)[np.ix_(free, free)]
        gradient = hessian @ t + diagonal * t - pull
        t[free] = minimise_on_orthant(curvature, t[free], gradient[free])
    if not objective(t) < before:  # a group near zero is too curved for Newton's method
        return
    # A group in use gets its gradient as its dual. A zero kernel's own group takes what is left.
    across = radii[group] / divisors(t)
    copies[:] = t[places]
    duals[:] = np.where(across > 0, across * t[places], duals)
    held = np.bincount(places[:-k], duals[:-k], k)
    duals[-k:] = np.where(t == 0, np.minimum(pull - hessian @ t - held, 0), 0)


@compiled
def _absorb(
    starts: Array, kernels: Array, radii: Array, zero: Array, left: Array, parts: Array
) -> None:
    """Move the (M,) pull that is `left` into the `parts` of the `zero` groups, in place.

    Each group in turn takes as much as keeps its part within its ball.
    """
    for _ in range(SWEEPS):
        moved = False
        for g in range(len(radii)):
            if not zero[g]:
                continue
            square = 0.0
            for e in range(starts[g], starts[g + 1]):
                square += (parts[e] + left[kernels[e]]) ** 2
            share = radii[g] / max(np.sqrt(square), radii[g])
            for e in range(starts[g], starts[g + 1]):
                total = parts[e] + left[kernels[e]]
                moved = moved or abs(share * total - parts[e]) > HELD * radii[g]
                parts[e] = share * total
                left[kernels[e]] = (1 - share) * total
        if not moved:
            break
