"""An array, a sparse matrix or a DataFrame, as the guards see a table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import times
from mklbench.data.dataset import Column, Time
from mklbench.data.guards.table import TypedColumn
from mklbench.data.in_memory import frames
from mklbench.data.in_memory.columns import (
    as_floats,
    by_position,
    column_dtypes,
    column_numbers,
    is_plain,
    typed_column,
    unit_of,
)
from mklbench.data.levels import MISSING, labels_of
from mklbench.data.option_style import OptionStyle
from mklbench.data.summary import date_order_notes, spelling_notes
from mklbench.data.text import strings_in


class MemoryTable:
    """One of the tables of `frames.tables`, with the members of `guards.table.ViewTable`."""

    def __init__(self, view: str, table: Any) -> None:
        self.path = f"view {view!r}" if view else "X"
        self.header = frames.given_names(view, table)
        self.names = frames.column_names(view, table)
        self.may_start_with_ids = self.header is not None
        self._table = table
        self._dtypes = column_dtypes(table)
        if isinstance(table, pd.DataFrame):
            self._is_sparse = all(isinstance(dtype, pd.SparseDtype) for dtype in self._dtypes)
        else:
            self._is_sparse = sparse.issparse(table)

    def __len__(self) -> int:
        return int(self._table.shape[0])

    def is_sparse(self, j: int) -> bool:
        return self._is_sparse

    def is_declared(self, j: int) -> bool:
        return isinstance(self._dtypes[j], pd.CategoricalDtype)

    def is_numeric(self, j: int) -> bool:
        if self.is_declared(j):
            return False
        if is_numeric_dtype(self._cells(j)) or unit_of(self._cells(j)):
            return True
        n_filled = len(self) - self.labels(j).count("")
        return bool(2 * np.count_nonzero(~np.isnan(self.parsed(j))) > n_filled)

    def time(self, j: int) -> Time:
        return times.kind_in(self._cells(j))

    def text(self, j: int) -> list[str]:
        return labels_of(self._cells(j), str.strip)

    def labels(self, j: int) -> list[str]:
        return ["" if cell in MISSING else cell for cell in self.text(j)]

    def strings(self, j: int) -> list[str]:
        return strings_in(self._cells(j))

    def parsed(self, j: int) -> Array:
        cells = self._cells(j)
        if not is_numeric_dtype(cells):
            cells = pd.to_numeric(pd.Series(self.text(j)), errors="coerce")
        return as_floats(cells)

    def read(self, j: int, view: str, categorical: bool) -> TypedColumn:
        """Read the column as `frames.training_samples` will, with notes on how."""
        column = Column(self.names[j], view=view)
        if j in self._plain and not categorical:
            values = self._plain[j]
        else:
            column = typed_column(column, self._table, j, categorical)
            values = column_numbers(self._cells(j), column)
        if np.isinf(values).any():
            raise InputError(f"column {column.full_name!r} holds infinity; correct or empty it")
        notes = date_order_notes(column)
        if column.levels:
            labels = set(labels_of(self._cells(j)))
            notes += spelling_notes(labels, column.levels, column.name, OptionStyle.PYTHON)
        return TypedColumn(column, values, notes)

    def sparse_numbers(self, columns: Sequence[int]) -> Any:
        return self._by_column[:, list(columns)]

    @cached_property
    def _plain(self) -> dict[int, Array]:
        """The dense columns that hold plain numbers, as floats. They are converted all at once."""
        positions = [j for j, dtype in enumerate(self._dtypes) if is_plain(dtype)]
        if self._is_sparse or not positions:
            return {}
        is_whole = len(positions) == len(self._dtypes)
        part = self._table if is_whole else self._table.iloc[:, positions]
        values = part.to_numpy(float) if isinstance(part, pd.DataFrame) else np.asarray(part, float)
        return dict(zip(positions, values.T))

    @cached_property
    def _by_column(self) -> Any:
        """A sparse table, in the form that is quick to take columns from."""
        matrix = self._table if sparse.issparse(self._table) else self._table.sparse.to_coo()
        return sparse.csc_array(matrix, dtype=float)

    def _cells(self, j: int) -> Any:
        """One column, as a Series or a dense vector."""
        if self._is_sparse:
            return self.sparse_numbers([j]).toarray()[:, 0]
        return by_position(self._table)[:, j]
