"""What the guards may ask of a table, whether it came from a file or from Python."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from mklbench.core.arrays import Array
from mklbench.data import text
from mklbench.data.dataset import Column, Time

ColumnRef = tuple[str, int]  # a view, and the position of a column in that view's table


class TypedColumn(NamedTuple):
    """A column that has been read as a feature."""

    column: Column
    values: Array  # (n,) numbers, days or positions among the levels; NaN where missing
    notes: Sequence[str] = ()  # on how it was read
    strings: Sequence[str] = ()  # of a text column, whose values are their keys


def text_column(column: Column, strings: Sequence[str]) -> TypedColumn:
    """Read strings as a text column. It keeps any kind of text that it had in training."""
    column = replace(column, text=column.text or text.kind_of(strings))
    return TypedColumn(column, text.keys(strings), strings=strings)


def strings_of(columns: Iterable[TypedColumn | None]) -> dict[float, str]:
    """The strings of all these columns, as `Samples.strings` holds them."""
    return text.by_key(string for typed in columns if typed for string in typed.strings)


class ViewTable(Protocol):
    """One view's columns as the user gave them, with a row for each sample.

    Only `read` and `sparse_numbers` may refuse a cell, so that any column can be left out.
    """

    @property
    def path(self) -> str:
        """What a message calls the table."""

    @property
    def header(self) -> list[str] | None:
        """The names that the user gave the columns, or None if there are none."""

    @property
    def names(self) -> list[str]:
        """A unique name for each column, made up where there is none."""

    @property
    def may_start_with_ids(self) -> bool:
        """Whether its form allows ids in the first column. A bare matrix holds only values."""

    def __len__(self) -> int:
        """The number of rows."""

    def is_sparse(self, j: int) -> bool:
        """Whether the column is part of a sparse matrix."""

    def is_declared(self, j: int) -> bool:
        """Whether the column's own type says that it is categorical."""

    def is_numeric(self, j: int) -> bool:
        """Whether the column is meant as numbers, even if some cells spoil it."""

    def time(self, j: int) -> Time:
        """The kind of time that the column is meant as, or "" if it holds no times."""

    def text(self, j: int) -> list[str]:
        """The cells as they are written."""

    def labels(self, j: int) -> list[str]:
        """The cells as text, which is empty where a value is missing."""

    def strings(self, j: int) -> list[str]:
        """The cells of a text column, which are empty where a value is missing."""

    def parsed(self, j: int) -> Array:
        """The cells as numbers, with NaN for any that is not a number."""

    def read(self, j: int, view: str, categorical: bool) -> TypedColumn:
        """The column as a feature of `view`."""

    def sparse_numbers(self, columns: Sequence[int]) -> Any:
        """Many sparse columns at once, as a csc_array."""
