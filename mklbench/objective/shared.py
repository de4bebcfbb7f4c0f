"""Several targets under the squared loss, which share their kernels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.objective.problem import TARGET_ROUNDING, Derivatives, Problem


class Pattern(NamedTuple):
    """Targets that are missing on the same rows."""

    targets: Array
    missing: Array  # those rows
    to_b: Array  # (n, k) from these targets' residuals to their best unpenalised coefficients


@dataclass(frozen=True, eq=False)
class SharedProblem(Problem):
    """A problem whose y is (T, n), with NaN where a row lacks a target.

    A row's loss is the sum of its squared errors on the targets that it has. v, b, f, alpha and u
    each get a first axis for the target. The penalty is taken of `pooled(v)`, so a kernel's norm is
    the root of the sum of its T squared norms.
    """

    kind = "several targets that share their kernels"
    floor = 0.0
    has_link = False
    has_derivatives = True
    is_smooth = True

    @cached_property
    def observed(self) -> Array:
        """(T, n) Marks the cells that are not missing."""
        observed = ~np.isnan(self.y)
        unseen = np.flatnonzero(~observed.any(axis=1))
        if len(unseen):
            raise InputError(f"target {unseen[0] + 1} of {len(self.y)} is missing on all the rows")
        return np.asarray(observed)

    @cached_property
    def filled(self) -> Array:
        """(T, n) The targets less the offset, with 0 where they are missing."""
        return np.ascontiguousarray(np.where(self.observed, self.y - self.offset, 0.0))

    @cached_property
    def patterns(self) -> list[Pattern]:
        """The targets, grouped by the rows that they lack."""
        groups: dict[bytes, list[int]] = {}
        for target, seen in enumerate(self.observed):
            groups.setdefault(seen.tobytes(), []).append(target)
        patterns = []
        for targets in groups.values():
            seen = self.observed[targets[0]]
            roots = np.sqrt(self.weights) * seen
            to_b = roots[:, None] * np.linalg.pinv(self.free * roots)
            patterns.append(Pattern(np.array(targets), np.flatnonzero(~seen), to_b))
        return patterns

    @cached_property
    def first_b(self) -> Array:
        return self.best_b(self.filled)

    @cached_property
    def scale(self) -> float:
        return self.risk(self.first_b @ self.free) ** 0.5 or 1.0

    @cached_property
    def rounding(self) -> float:
        return self._mean_product(self.filled, self.filled) * TARGET_ROUNDING**2

    def best_b(self, residuals: Array) -> Array:
        """(T, k) The least-squares fit of the free rows to each target's observed residuals."""
        b = np.empty((len(self.y), len(self.free)))
        for targets, _, to_b in self.patterns:
            b[targets] = residuals[targets] @ to_b
        return b

    def predict(self, v: Array, b: Array) -> Array:
        in_use = v.any(axis=0)
        if in_use.all():
            return np.asarray(v @ self.factors + b @ self.free)
        return np.asarray(v[:, in_use] @ self.factors[in_use] + b @ self.free)

    def risk(self, f: Array) -> float:
        residuals = (self.filled - f) * self.observed
        return self._mean_product(residuals, residuals)

    def derivatives(self, f: Array) -> Derivatives:
        return Derivatives(2 * (self.filled - f) * self.observed, np.full(len(self.weights), 2.0))

    def dual(self, alpha: Array) -> float:
        return self._mean_product(alpha, self.filled - alpha / 4)

    def correlations(self, alpha: Array) -> Array:
        # Transposed, each kernel's entries lie together in memory.
        return np.asarray((self.factors @ (self.weights * alpha).T).T)

    def feasible(self, alpha: Array) -> Array:
        return np.asarray((alpha - self.best_b(alpha) @ self.free) * self.observed)

    def _dual_terms(self, alpha: Array) -> Array:
        return np.asarray(np.abs(alpha * self.filled).sum(axis=0))

    def _mean_product(self, a: Array, b: Array) -> float:
        """The weighted mean over the rows of the sum over the targets."""
        return float(np.einsum("ti,ti->i", a, b).dot(self.weights))
