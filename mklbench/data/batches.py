"""Columns a batch at a time, which keeps a wide table's calls few and a long one's memory small."""

from collections.abc import Iterator, Mapping

import numpy as np

from mklbench.core.arrays import Array

CELLS = 1_000_000  # in a batch


def batches(positions: Array, length: int) -> Iterator[Array]:
    """Divide the positions of some columns, or rows, which each have `length` cells."""
    size = max(1, CELLS // max(1, length))
    return (positions[start : start + size] for start in range(0, len(positions), size))


def as_matrices(columns: Mapping[int, Array]) -> Iterator[tuple[Array, Array]]:
    """Put columns side by side. Yields each batch's positions, and its values as a matrix."""
    n_rows = len(next(iter(columns.values()), ()))
    for batch in batches(np.array(list(columns)), n_rows):
        yield batch, np.array([columns[j] for j in batch.tolist()]).T
