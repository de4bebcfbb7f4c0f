"""How a coefficient vector divides among kernels, and the two norms of each component."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.errors import InputError
from mklbench.kernels.kernel import Kernel


@compiled
def _norms(v: Array, starts: Array) -> Array:
    norms = np.empty(len(starts) - 1)
    for m in range(len(norms)):
        total = 0.0
        for x in v[starts[m] : starts[m + 1]]:
            total += x * x
        norms[m] = np.sqrt(total)
    return norms


@dataclass(frozen=True, eq=False)
class Spectra:
    """Kernel m owns `ranks[m]` consecutive coefficients v_m, each with an eigenvalue in `mu`.

    Then |f_m|_K = |v_m| and |f_m|_n = |sqrt(mu_m) v_m|.
    """

    mu: Array  # (R,)
    ranks: Array  # (M,) may hold zeros
    labels: Array | None = None  # (M,) equal for kernels on the same view, group or columns
    named_groups: tuple[Array, ...] = ()  # the kernels in each group that a dictionary declares

    @classmethod
    def of(cls, kernels: Sequence[Kernel], mus: Sequence[Array]) -> "Spectra":
        seen: dict[object, int] = {}
        labels = [seen.setdefault(kernel.view or kernel.columns, len(seen)) for kernel in kernels]
        members: dict[str, list[int]] = {}
        for m, kernel in enumerate(kernels):
            for name in dict.fromkeys(kernel.groups):
                members.setdefault(name, []).append(m)
        ranks, groups = np.array([len(mu) for mu in mus]), tuple(map(np.array, members.values()))
        return cls(np.concatenate(mus), ranks, np.array(labels), groups)

    def __len__(self) -> int:
        return len(self.ranks)

    @cached_property
    def starts(self) -> Array:
        """(M + 1,) Kernel m owns the coefficients from starts[m] up to starts[m + 1]."""
        return np.concatenate([[0], np.cumsum(self.ranks)])

    @cached_property
    def owner(self) -> Array:
        """(R,) The kernel of each coefficient."""
        return np.repeat(np.arange(len(self)), self.ranks)

    @cached_property
    def groups(self) -> list[Array]:
        """The kernels of each declared group, which may overlap or nest. The other kernels are
        grouped by their view, their group of features or their columns.
        """
        labels = np.arange(len(self)) if self.labels is None else self.labels
        order = np.argsort(labels, kind="stable")
        order = order[~np.isin(order, np.concatenate([[], *self.named_groups]))]
        rest = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
        return [*self.named_groups, *rest]

    def only(self, kept: Array) -> "Spectra":
        """With rank 0 for the kernels not marked in `kept`."""
        return replace(self, mu=self.mu[kept[self.owner]], ranks=self.ranks * kept)

    def block(self, m: int) -> slice:
        return slice(self.starts[m], self.starts[m + 1])

    def each(self, value: float | Array) -> Array:
        """(M,) One number for all kernels, or one for each, as the latter."""
        if isinstance(value, float) or np.ndim(value) == 0:
            return np.full(len(self), value, dtype=float)
        if np.shape(value) != (len(self),):
            raise InputError(f"got {np.size(value)} values for {len(self)} kernels")
        return np.asarray(value, dtype=float)

    def spread(self, value: float | Array) -> Array:
        """(R,) Each kernel's number, repeated for its coefficients."""
        return self.each(value).repeat(self.ranks)

    def sums(self, values: Array) -> Array:
        """(M,) The sum of `values` (R,) over each kernel."""
        return np.bincount(self.owner, values, len(self)).astype(float, copy=False)

    def coefficients(self, v: Array) -> Array:
        """(R,) `v` as compiled loops take it. They check no bounds."""
        if (v := np.ascontiguousarray(v, float)).shape != self.mu.shape:
            raise InputError(f"got {v.size} values for {len(self.mu)} coefficients")
        return v

    def norms(self, v: Array) -> Array:
        """(M,) |v_m|, which is the RKHS norm."""
        return _norms(self.coefficients(v), self.starts)

    def empirical_norms(self, v: Array) -> Array:
        return self.norms(np.sqrt(self.mu) * v)

    def rescale(self, v: Array, norms: Array) -> Array:
        """(R,) `v` with each block stretched to the given norm. A zero block stays zero."""
        old = self.norms(v)
        stretched: Array = v * self.spread(norms / np.where(old > 0, old, 1))
        return stretched
