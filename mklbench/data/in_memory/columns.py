"""What kind each column of an array or a DataFrame is, and its values as floats."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import amounts, levels, text, times
from mklbench.data.cells import are_meant_as_numbers
from mklbench.data.dataset import Column


def by_position(table: Any) -> Any:
    """The table's indexer by position: `.iloc` for a DataFrame, and the array itself otherwise."""
    return table.iloc if isinstance(table, pd.DataFrame) else table


def column_dtypes(table: Any) -> list[Any]:
    """The dtype of each column."""
    is_frame = isinstance(table, pd.DataFrame)
    return list(table.dtypes.tolist()) if is_frame else [table.dtype] * table.shape[1]


def is_plain(dtype: Any) -> bool:
    """Whether it is one of NumPy's own real types, whose columns need no look one by one."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def typed_column(column: Column, table: Any, i: int, categorical: bool) -> Column:
    """Give `column` its levels or its kind of time, if column `i` of the table has either."""
    is_frame = isinstance(table, pd.DataFrame)
    if not categorical and not is_frame and is_numeric_dtype(table.dtype):
        return column
    if sparse.issparse(table):
        raise InputError(f"{column.full_name!r} is sparse, so it cannot be categorical")
    cells = by_position(table)[:, i]
    if categorical or isinstance(cells.dtype, pd.CategoricalDtype):
        return replace(column, levels=levels.levels_of(cells, declared=True), declared=True)
    time = times.kind_in(cells)
    if time:
        column = replace(column, time=time)
        return replace(column, date_order=times.column_days(cells, column).order)
    if not is_frame or is_numeric_dtype(cells):
        return column
    unit = unit_of(cells)
    if unit:
        return replace(column, unit=unit)
    return replace(column, levels=levels.levels_of(cells)) if _is_text(cells) else column


def unit_of(cells: Any) -> str:
    """The percent sign or the currency of a column of amounts that came as text, or else ""."""
    filled = list(filter(None, text.strings_in(cells)))
    unit = amounts.shared_unit(filled)
    return unit if unit and are_meant_as_numbers(np.array(filled, object)) else ""


def column_numbers(cells: Any, column: Column) -> Array:
    """A Series or a vector as floats: amounts, days, keys, or positions among the levels."""
    if column.text:
        return text.keys(text.strings_in(cells))
    if column.levels:
        return levels.code(cells, column.levels, column.declared)
    if column.time:
        return times.column_days(cells, column).values
    if column.unit or (column.limits and not is_numeric_dtype(cells)):
        return _amounts(cells, column)
    if is_numeric_dtype(cells):
        return as_floats(cells)
    # A numeric column that came as text or as objects.
    cells = pd.Series(cells).astype(object)
    cells = cells.mask(cells.isin(levels.MISSING))
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    words = cells[values.isna() & cells.notna()]
    if len(words):
        raise InputError(f"column {column.full_name!r} is numeric but holds {words.iloc[0]!r}")
    return as_floats(values)


def as_floats(cells: Any) -> Array:
    """A numeric Series or vector as floats, with NaN for pandas' own missing value."""
    if isinstance(cells, pd.Series):
        cells = cells.to_numpy(float, na_value=np.nan)
    return np.asarray(cells, float)


def _amounts(cells: Any, column: Column) -> Array:
    """The numbers of a column whose cells are written with a unit or a limit."""
    written = text.strings_in(cells)
    values = np.array([amounts.amount(cell, column.unit, column.limits) for cell in written])
    for cell, value in zip(written, values):
        if cell and np.isnan(value):
            wanted = f"numbers with {column.unit!r}" if column.unit else "numbers"
            raise InputError(f"column {column.full_name!r} takes {wanted}, but holds {cell!r}")
    return values


def typed_text(column: Column, table: Any, i: int) -> Column:
    """Give `column` the kind of text that column `i` of the table holds."""
    if is_numeric_dtype(by_position(table)[:, i].dtype):
        raise InputError(f"text= names {column.full_name!r}, which holds numbers")
    return replace(column, text=text.kind_of(text.strings_in(by_position(table)[:, i])))


def _is_text(cells: Any) -> bool:
    """Whether a Series holds words. It is an error if it mostly holds numbers beside them."""
    present = cells.dropna()
    codes, distinct = pd.factorize(present.astype(str))
    is_word = pd.Series(pd.to_numeric(distinct, errors="coerce").isna()[codes])
    if 0 < is_word.mean() < 0.5:
        raise InputError(
            f"column {cells.name!r} is numeric but holds {present[is_word.to_numpy()].iloc[0]!r}; "
            "mend it, or if the column holds codes and not amounts, give it the dtype 'category'"
        )
    return bool(is_word.any())
