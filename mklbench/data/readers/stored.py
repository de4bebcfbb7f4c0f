"""The forms in which a table holds a column: numbers, strings, or numbers read from strings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array


@dataclass(frozen=True, eq=False)
class WrittenNumbers:
    """A column of text in which every cell is a plain, finite number, or is missing.

    Its strings are made only when they are asked for, as they are for ids such as 007.
    """

    values: Array
    cells: Callable[[], Array]

    def __len__(self) -> int:
        return len(self.values)


Stored = Array | WrittenNumbers


def as_written(column: Stored) -> Array:
    """The cells as the file has them: numbers or strings."""
    return column.cells() if isinstance(column, WrittenNumbers) else column


def plain_numbers(column: Stored) -> Array | None:
    """The values of a column that holds nothing but numbers and gaps, or else None."""
    if isinstance(column, WrittenNumbers):
        return column.values
    return None if column.dtype == object else column


def taken(column: Stored, rows: Array, with_gaps: bool) -> Stored:
    """Select the cells at the positions `rows`. If `with_gaps`, -1 stands for an empty cell."""

    def of(cells: Array) -> Array:
        if with_gaps:
            cells = np.append(cells, "" if cells.dtype == object else np.nan)
        return np.asarray(cells[rows])

    if isinstance(column, WrittenNumbers):
        cells = column.cells  # so that the old values can be freed
        return WrittenNumbers(of(column.values), lambda: of(cells()))
    return of(column)
