"""What the penalties on groups of kernels share."""

import numpy as np
from pydantic import NonNegativeInt

from mklbench import InputError, Penalty, Spectra


class Grouped(Penalty):
    """A penalty on groups of kernels, which are the dictionary's unless `groups` is set."""

    # For each group, the positions of its kernels, from 0.
    groups: tuple[tuple[NonNegativeInt, ...], ...] | None = None

    def members(self, spectra: Spectra) -> list[np.ndarray]:
        """List the kernels of each group. A kernel in no group is a group of its own."""
        if self.groups is None:
            return spectra.groups
        listed = {m for group in self.groups for m in group}
        if max(listed, default=0) >= len(spectra):
            raise InputError(
                f"groups names kernel {max(listed)}, and the last is {len(spectra) - 1}"
            )
        loose = [(m,) for m in range(len(spectra)) if m not in listed]
        return [np.unique(group) for group in (*self.groups, *loose) if group]


def by_size(groups: list[np.ndarray]) -> list[np.ndarray]:
    """Stack the groups of each size as the columns of one matrix, whose `len` is that size.

    cvxpy builds the norms of a matrix's columns much faster than as many single norms.
    """
    sizes = sorted({len(group) for group in groups})
    return [np.transpose([group for group in groups if len(group) == size]) for size in sizes]
