"""A matrix of similarities or distances, with any labels of its rows and columns."""

from typing import NamedTuple

from mklbench.core.arrays import Array


class LabelledMatrix(NamedTuple):
    """The similarities, or the distances, in one file."""

    name: str  # for messages
    values: Array  # a sample that it lacks has a row, or a column, of NaN
    row_ids: list[str] | None = None
    column_ids: list[str] | None = None
    notes: tuple[str, ...] = ()
    is_distance: bool = False
