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
    """The Euclidean norm of each block of `v`."""
    norms = np.empty(len(starts) - 1)
    for m in range(len(norms)):
        total = 0.0
        for x in v[starts[m] : starts[m + 1]]:
            total += x * x
        norms[m] = np.sqrt(total)
    return norms


@dataclass(frozen=True, eq=False)
class Spectra:
    """The eigenvalues of M kernels, and how a vector of R coefficients divides among them.

    Kernel m owns `ranks[m]` consecutive coefficients v_m, each with an eigenvalue in `mu`.
    Then |f_m|_K = |v_m| and |f_m|_n = |sqrt(mu_m) v_m|. The length of a `Spectra` is M.

    Attributes
    ----------
    mu : ndarray of shape (R,)
        The eigenvalues, one kernel after another.
    ranks : ndarray of shape (M,)
        The number of coefficients of each kernel, which may be zero.
    labels : ndarray of shape (M,) or None
        Integers that are equal for kernels on the same view, group of features or columns.
    named_groups : tuple of ndarray
        The kernels in each group that the dictionary declares.
    """

    mu: Array
    ranks: Array
    labels: Array | None = None
    named_groups: tuple[Array, ...] = ()

    @classmethod
    def of(cls, kernels: Sequence[Kernel], mu: Array, ranks: Array) -> "Spectra":
        """Add the kernels' groups to their eigenvalues.

        Parameters
        ----------
        kernels : sequence of Kernel
            The kernels, which say how they are grouped.
        mu : ndarray of shape (R,)
            The eigenvalues, one kernel after another.
        ranks : ndarray of shape (M,)
            How many each kernel has.

        Returns
        -------
        Spectra
        """
        label_of: dict[object, int] = {}
        labels = []
        members: dict[str, list[int]] = {}
        for m, kernel in enumerate(kernels):
            labels.append(label_of.setdefault(kernel.view or kernel.columns, len(label_of)))
            for name in dict.fromkeys(kernel.groups):
                members.setdefault(name, []).append(m)
        groups = tuple(np.array(group) for group in members.values())
        return cls(mu, ranks, np.array(labels), groups)

    def __len__(self) -> int:
        return len(self.ranks)

    @cached_property
    def starts(self) -> Array:
        """(M + 1,) Where each kernel's coefficients start, and where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.ranks)])

    @cached_property
    def owner(self) -> Array:
        """(R,) The kernel of each coefficient."""
        return np.repeat(np.arange(len(self)), self.ranks)

    @cached_property
    def groups(self) -> list[Array]:
        """The kernels of each group.

        The declared groups come first, and may overlap or nest. The other kernels are grouped by
        their view, their group of features or their columns.
        """
        labels = np.arange(len(self)) if self.labels is None else self.labels
        order = np.argsort(labels, kind="stable")
        declared = np.concatenate([[], *self.named_groups])
        others = order[~np.isin(order, declared)]
        if not len(others):
            return list(self.named_groups)
        boundaries = np.flatnonzero(np.diff(labels[others])) + 1
        return [*self.named_groups, *np.split(others, boundaries)]

    def only(self, kept: Array) -> "Spectra":
        """Give rank 0 to all but some of the kernels.

        Parameters
        ----------
        kept : ndarray of bool of shape (M,)
            The kernels that keep their coefficients.

        Returns
        -------
        Spectra
        """
        return replace(self, mu=self.mu[kept[self.owner]], ranks=np.where(kept, self.ranks, 0))

    def block(self, m: int) -> slice:
        """Locate one kernel's coefficients.

        Parameters
        ----------
        m : int
            The position of the kernel.

        Returns
        -------
        slice
        """
        return slice(self.starts[m], self.starts[m + 1])

    def positions(self, kernels: Array) -> Array:
        """Locate the coefficients of several kernels.

        Parameters
        ----------
        kernels : ndarray of int
            The positions of the kernels.

        Returns
        -------
        ndarray of int
            The positions of their coefficients, one kernel after another.
        """
        ranks = self.ranks[kernels]
        skipped = self.starts[kernels + 1] - ranks.cumsum()  # the others' coefficients before each
        return np.asarray(np.arange(ranks.sum()) + skipped.repeat(ranks))

    def each(self, value: float | Array) -> Array:
        """Give each kernel its number.

        Parameters
        ----------
        value : float or ndarray of shape (M,)
            One number for all kernels, or one for each.

        Returns
        -------
        ndarray of shape (M,)
        """
        if isinstance(value, float) or np.ndim(value) == 0:
            return np.full(len(self), value, dtype=float)
        if np.shape(value) != (len(self),):
            raise InputError(f"got {np.size(value)} values for {len(self)} kernels")
        return np.asarray(value, dtype=float)

    def spread(self, value: float | Array) -> Array:
        """Repeat each kernel's number for its coefficients.

        Parameters
        ----------
        value : float or ndarray of shape (M,)
            One number for all kernels, or one for each.

        Returns
        -------
        ndarray of shape (R,)
        """
        return self.each(value).repeat(self.ranks)

    def sums(self, values: Array) -> Array:
        """Add up values over each kernel's coefficients.

        Parameters
        ----------
        values : ndarray of shape (R,)
            One number for each coefficient.

        Returns
        -------
        ndarray of shape (M,)
        """
        return np.bincount(self.owner, values, len(self)).astype(float, copy=False)

    def coefficients(self, v: Array) -> Array:
        """Check and convert coefficients for compiled loops, which check no bounds.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The coefficients.

        Returns
        -------
        ndarray of shape (R,)
            The same values, as contiguous floats.
        """
        v = np.ascontiguousarray(v, float)
        if v.shape != self.mu.shape:
            raise InputError(f"got {v.size} values for {len(self.mu)} coefficients")
        return v

    def norms(self, v: Array) -> Array:
        """Compute each component's RKHS norm, |v_m|.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The coefficients.

        Returns
        -------
        ndarray of shape (M,)
        """
        return _norms(self.coefficients(v), self.starts)

    def empirical_norms(self, v: Array) -> Array:
        """Compute each component's root mean square on the training rows, |sqrt(mu_m) v_m|.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The coefficients.

        Returns
        -------
        ndarray of shape (M,)
        """
        return self.norms(np.sqrt(self.mu) * v)

    def rescale(self, v: Array, norms: Array) -> Array:
        """Stretch each kernel's coefficients to a given norm. A zero block stays zero.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The coefficients.
        norms : ndarray of shape (M,)
            The RKHS norms that they are to have.

        Returns
        -------
        ndarray of shape (R,)
        """
        old = self.norms(v)
        stretched: Array = v * self.spread(norms / np.where(old > 0, old, 1))
        return stretched
