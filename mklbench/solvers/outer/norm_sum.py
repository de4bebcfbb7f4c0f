"""g(t) = slopes.t + sum_g |weights_g t_g|, over groups that may overlap.

Each group gets a copy of its norms, and the alternating direction method of multipliers makes the
copies agree. An iteration is one product with a small inverse, and ends at exact zeros. That soon
finds the groups in use but stalls on an ill-conditioned model, so it takes turns with Newton's
method on those groups. Clarabel takes what the two do not finish.
"""

import numpy as np
from scipy.linalg import lapack

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.solvers.grams import diagonal_of
from mklbench.solvers.outer.cones import Cones
from mklbench.solvers.outer.function import Groups, Minimum, Outer, Quadratic
from mklbench.solvers.smooth.orthant import minimise_on_orthant
from mklbench.solvers.smooth.ridge import cholesky

TURNS = (100, 100, 200, 400, 2000)  # iterations
NEWTON_STEPS, SWEEPS = 3, 100
RELAXATION = 1.6
HELD = 1e-7  # a change in a group's multipliers that is too small to matter, over its radius


@compiled
def _absorb(
    starts: Array, kernels: Array, radii: Array, zero: Array, left: Array, parts: Array
) -> None:
    """The `zero` groups in turn move what they can hold from `left` (M,) to their `parts`."""
    for _ in range(SWEEPS):
        moved = False
        for g in range(len(radii)):
            square = 0.0
            for e in range(starts[g], starts[g + 1] if zero[g] else 0):
                square += (parts[e] + left[kernels[e]]) ** 2
            share = radii[g] / max(np.sqrt(square), radii[g])
            for e in range(starts[g], starts[g + 1] if zero[g] else 0):
                total = parts[e] + left[kernels[e]]
                moved = moved or abs(share * total - parts[e]) > HELD * radii[g]
                parts[e], left[kernels[e]] = share * total, (1 - share) * total
        if not moved:
            break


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
    """Iterate `copies` and `duals` in place. A group of radius 0 keeps its copy at or above 0."""
    for _ in range(iterations):
        right, error = pull.copy(), 0.0
        for g in range(len(ties)):
            for e in range(starts[g], starts[g + 1]):
                right[places[e]] += ties[g] * copies[e] - duals[e]
        t = inverse @ right
        for g in range(len(ties)):
            square = 0.0
            for e in range(starts[g], starts[g + 1]):
                duals[e] += ties[g] * (copies[e] + RELAXATION * (t[places[e]] - copies[e]))
                square += duals[e] ** 2
            for e in range(starts[g], starts[g + 1]):
                share = (
                    radii[g] / max(np.sqrt(square), radii[g]) if radii[g] else 1.0 * (duals[e] < 0)
                )
                new = (1 - share) * duals[e] / ties[g]
                miss = max(abs(new - copies[e]), abs(new - t[places[e]]))
                copies[e], duals[e], error = new, share * duals[e], max(error, ties[g] * miss)
        if error <= tol:
            return True
    return False


def _newton(
    hessian: Array,
    pull: Array,
    starts: Array,
    places: Array,
    radii: Array,
    copies: Array,
    duals: Array,
) -> None:
    """Move `copies` and `duals` in place, to the optimum at which the zero groups stay zero."""
    count, group = len(pull), np.repeat(np.arange(len(radii)), np.diff(starts))

    def norms(entries: Array) -> Array:
        """Each entry's group's; infinite where that has no penalty, so that it is never zero."""
        return np.where(radii > 0, np.sqrt(np.add.reduceat(entries**2, starts[:-1])), np.inf)[group]

    def outside_zero_groups(entries: Array) -> Array:
        return np.asarray(np.bincount(places, norms(entries) == 0) == 0)

    def objective(t: Array) -> float:
        lengths = np.sqrt(np.add.reduceat(t[places] ** 2, starts[:-1]))
        return float(t @ (hessian @ t / 2 - pull) + radii @ lengths)

    t = np.maximum(np.bincount(places, copies) / np.bincount(places), 0)
    t *= outside_zero_groups(copies)
    before = objective(t)
    for _ in range(NEWTON_STEPS):
        if not (free := outside_zero_groups(t[places])).any():
            break
        inverses = 1 / np.where((sizes := norms(t[places])) > 0, sizes, np.inf)
        across, along = radii[group] * inverses, np.zeros((len(radii), count))
        along[group, places] = np.sqrt(across) * inverses * t[places]
        diagonal, along = np.bincount(places, across), along[: len(radii) - count]
        curvature = (hessian + np.diag(diagonal) - along.T @ along)[np.ix_(free, free)]
        gradient = hessian @ t + diagonal * t - pull
        t[free] = minimise_on_orthant(curvature, t[free], gradient[free])
    if not objective(t) < before:  # a group near zero is too curved for Newton's method
        return
    across = radii[group] / np.where((sizes := norms(t[places])) > 0, sizes, np.inf)
    copies[:], duals[:] = t[places], np.where(across > 0, across * t[places], duals)
    held = np.bincount(places[:-count], duals[:-count], count)
    duals[-count:] = np.minimum(pull - hessian @ t - held, 0) * (t == 0)


class NormSum(Outer):
    def __init__(self, groups: Groups, cones: Cones) -> None:
        self.starts, self.kernels, self.slopes = groups.starts, groups.kernels, groups.slopes
        self.radii, self.cones = groups.weights[groups.starts[:-1]], cones
        self.group = np.repeat(np.arange(len(self.radii)), np.diff(self.starts))

    @classmethod
    def takes(cls, groups: Groups) -> bool:
        """One weight for each group, and no kernel twice in it."""
        group = np.repeat(np.arange(len(groups.starts) - 1), np.diff(groups.starts))
        even = (groups.weights == groups.weights[groups.starts[group]]).all()
        distinct = np.unique([group, groups.kernels], axis=1).shape[1] == len(group)
        return bool(even and distinct and not groups.latent)

    def price(self, s: Array, gain: float, tol: float = 1e-8) -> tuple[float, float]:
        return self.cones.price(s, gain, tol)

    def _norms(self, entries: Array) -> Array:
        return np.sqrt(np.add.reduceat(entries**2, self.starts[:-1]))

    def _by_kernel(self, entries: Array) -> Array:
        return np.bincount(self.kernels, entries, len(self.slopes))

    def _value(self, t: Array) -> float:
        return float(self.slopes @ t + self.radii @ self._norms(t[self.kernels]))

    def _units(self, entries: Array) -> Array:
        """Each group's entries at length 1, or zero."""
        norms = self._norms(entries)
        return np.asarray(entries / (norms + (norms == 0))[self.group])

    def minimise(self, model: Quadratic, lam: float) -> Minimum:
        """In units of lam. Each kernel is also a group of its own, which keeps it positive."""
        working, hessian, pull = model.working, model.hessian / lam, model.pull / lam - self.slopes
        count, places, t = len(working), np.full(len(pull), -1), np.zeros(len(pull))
        places[working], t[working] = np.arange(count), model.near[working]
        inside = places[self.kernels] >= 0
        group = np.append(self.group[inside], len(self.radii) + np.arange(count))
        starts = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
        places, sizes = np.append(places[self.kernels[inside]], np.arange(count)), np.diff(starts)
        radii = np.append(self.radii, np.zeros(count))[group[starts[:-1]]]
        # A copy is tied as stiffly as the model is curved. A third of that takes twice as long.
        ties = np.add.reduceat(hessian.diagonal()[places], starts[:-1]) / sizes
        matrix = hessian.T.copy("F")
        diagonal_of(matrix)[:] += np.bincount(places, ties.repeat(sizes))
        inverse = np.tril(lapack.dpotri(cholesky(matrix), lower=1, overwrite_c=1)[0])
        inverse = np.ascontiguousarray(inverse + np.tril(inverse, -1).T)

        parts = self._units(t[self.kernels]) * self.radii[self.group]
        copies, duals = t[working][places], np.append(parts[inside], np.zeros(count))
        tol = 0.1 * model.tol * self.radii.min() / np.sqrt(sizes.max())
        own, layout = pull[working], (starts, places, radii)
        for iterations in TURNS:
            if _agree(inverse, own, *layout, ties, copies, duals, tol, iterations):
                break
            _newton(hessian, own, *layout, copies, duals)
        else:
            return self.cones.minimise(model, lam)
        t[working] = model.cleared(
            copies[-count:] * (np.bincount(places, copies <= 0) == 0), model.tol / 100
        )
        pull[working] -= hessian @ t[working]
        parts[inside] = np.maximum(duals[:-count], 0)
        return self._minimum(t, pull, parts, lam)

    def _minimum(self, t: Array, pulls: Array, parts: Array, lam: float) -> Minimum:
        """The zero groups' parts of the subgradient take up the other kernels' pulls too."""
        zero = self._norms(t[self.kernels]) == 0
        left = np.maximum(pulls - self._by_kernel(parts), 0)
        _absorb(self.starts, self.kernels, self.radii, zero, left, parts)
        parts = self._units(parts) * self.radii[self.group]

        def feasible(s: Array) -> tuple[float, float]:
            """Each kernel's excess is shared among its groups as the subgradient is."""
            excess, shares = np.maximum(s / lam - self.slopes, 0), parts + 1e-300
            total = self._by_kernel(shares)
            loads = self._norms(shares / total[self.kernels] * excess[self.kernels]) / self.radii
            alone = (total == 0) & (excess > 0)
            least = (lam * self.slopes[alone] / s[alone]).min(initial=1)
            return float(min(1 / max(loads.max(), 1), least)), 0.0

        return Minimum(t, self._value(t), lam * (self.slopes + self._by_kernel(parts)), feasible)
