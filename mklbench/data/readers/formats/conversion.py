"""The matrices and DataFrames that libraries parse files into, as tables."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import times
from mklbench.data.levels import labels_of
from mklbench.data.readers.table import RawTable, Tables

MAX_SIDE = 5_000_000  # a sparse file of a few bytes can declare any shape
REAL_KINDS = "biuf"  # NumPy's kinds of boolean, integer and float
CELL_KINDS = REAL_KINDS + "U"  # and of text


def from_matrix(matrix: Any, path: str) -> RawTable:
    """A dense or sparse matrix as a table with no header."""
    if matrix.ndim != 2 or matrix.dtype.kind not in CELL_KINDS:
        raise InputError(
            f"{path} is not a matrix of real numbers: it has shape {matrix.shape} "
            f"and type {matrix.dtype}"
        )
    if sparse.issparse(matrix):
        if max(matrix.shape) > MAX_SIDE:
            raise InputError(f"{path} has shape {matrix.shape}, past the limit of {MAX_SIDE:,}")
        block = sparse.csc_array(matrix, dtype=float)
        return RawTable(path, None, [None] * matrix.shape[1], block=block)
    dtype = float if matrix.dtype.kind in REAL_KINDS else object
    return RawTable(path, None, list(matrix.T.astype(dtype)))


def stacked(array: Array, name: str, path: str) -> Tables:
    """The Gram matrices of an (n, n, M) or (M, n, n) array, as NAME1, NAME2, and so on."""
    return {
        f"{name}{k}": replace(from_matrix(layer, path), is_gram=True, stack=name)
        for k, layer in enumerate(layers_of(array), 1)
    }


def layers_of(array: Any) -> list[Any]:
    """The M matrices of an (n, n, M) or (M, n, n) array, with any labels that it has."""
    first, second, third = array.shape
    if first != second == third:
        return list(array)
    return [array[:, :, k] for k in range(third)]


def with_matrix(table: RawTable, matrix: Any, names: Iterable[str]) -> RawTable:
    """Add a matrix's columns, under these names, to a table that has no sparse ones."""
    more = from_matrix(matrix, table.path)
    header = [*(table.header or ()), *map(str, names)]
    return replace(table, header=header, columns=[*table.columns, *more.columns], block=more.block)


def from_frame(frame: Any, path: str) -> RawTable:
    """A DataFrame as a table. Its index comes first, unless it only counts the rows."""
    if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    dtypes = frame.dtypes.tolist()
    # Columns of one of NumPy's types are taken all at once. Long ids do not survive as floats.
    alike = defaultdict(list)
    for j, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            alike[dtype].append(j)
    plain: dict[int, Array] = {}
    for dtype, positions in alike.items():
        values = frame.iloc[:, positions].to_numpy(float if dtype.kind == "f" else dtype)
        plain.update(zip(positions, values.T))
    columns = [plain[j] if j in plain else _column(frame.iloc[:, j]) for j in range(len(dtypes))]
    nominal = frozenset(j for j, kind in enumerate(dtypes) if isinstance(kind, pd.CategoricalDtype))
    return RawTable(
        path, [str(name).strip() for name in frame.columns.tolist()], columns, nominal=nominal
    )


def _column(series: Any) -> Array:
    """A Series of any other type as numbers or text."""
    if series.dtype.kind in "iu" and not series.hasnans:
        return np.asarray(series.to_numpy())
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    if _has_whole_seconds(series):
        # Arrow writes whole seconds as pandas does, and many times faster.
        return strings(pa.array(series.dt.as_unit("s")).cast(pa.string()).to_pandas())
    return strings(series)


def _has_whole_seconds(series: Any) -> bool:
    """Whether a Series holds moments of our centuries, with no time zone and no fractions."""
    if not (isinstance(series.dtype, np.dtype) and np.issubdtype(series.dtype, np.datetime64)):
        return False
    return bool(times.are_usual(series) and series.dt.floor("s").equals(series))


def strings(values: Iterable[Any]) -> Array:
    """Any values as a column of text, which is empty where one is missing."""
    return np.array(labels_of(values, str.strip), object)
