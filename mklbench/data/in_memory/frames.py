"""From arrays, sparse matrices, DataFrames and dicts of them, to samples.

`views` is always what `tables` returns: each view's table under its name.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse
from sklearn.utils.validation import check_array

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data import levels, text
from mklbench.data.batches import CELLS, batches
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.in_memory.alignment import aligned, has_two_levels, is_list_of_tables, is_views
from mklbench.data.in_memory.column_finder import ColumnFinder
from mklbench.data.in_memory.columns import (
    by_position,
    column_dtypes,
    column_numbers,
    is_plain,
    typed_column,
    typed_text,
)


class UnseenLevelWarning(UserWarning):
    """New rows hold a category that the training rows did not, which counts as missing."""


def tables(X: Any, y: Any = None) -> dict[str, Any]:
    """Each view's table, all with the same rows. A lone table is the view with no name."""
    if has_two_levels(X):
        X = {view: X[view] for view in X.columns.unique(level=0)}
    elif is_list_of_tables(X):
        X = {f"view {k}": table for k, table in enumerate(X, 1)}
    elif not is_views(X):
        return {"": _checked(X)}
    views = {
        str(view): table.to_frame() if isinstance(table, pd.Series) else _checked(table)
        for view, table in aligned(X, y).items()
    }
    sizes = {view: table.shape[0] for view, table in views.items()}
    if not sizes:
        raise InputError("X has no views")
    if len(set(sizes.values())) > 1:
        raise InputError(
            f"X needs views with equally many rows, not {sizes}; "
            "if samples lack a view, give DataFrames indexed by sample"
        )
    return views


def column_finder(views: dict[str, Any], X: Any) -> ColumnFinder:
    """Make the finder that turns an option's names and positions into columns of X."""
    columns = [
        Column(name, view=view)
        for view, table in views.items()
        for name in column_names(view, table)
    ]
    return ColumnFinder(columns, column_order(X, len(columns)))


def column_order(X: Any, width: int) -> list[int]:
    """For each column of X, its position once the columns are sorted by view."""
    if not has_two_levels(X):
        return list(range(width))
    view_numbers = pd.factorize(X.columns.get_level_values(0))[0]
    sorted_by_view = np.argsort(view_numbers, kind="stable")
    return list(np.argsort(sorted_by_view).tolist())  # the inverse permutation


def training_samples(
    views: dict[str, Any],
    finder: ColumnFinder,
    groups: Any = None,
    covariates: Any = None,
    categorical: Collection[int] = (),
    drop: Collection[int] = (),
    texts: Any = None,
) -> tuple[Samples, Schema]:
    """Read the training tables as samples, and work out their schema.

    Every choice of columns counts them as they are given, before any is dropped.
    """
    sources = [(table, i) for table in views.values() for i in range(table.shape[1])]
    dtypes = [dtype for table in views.values() for dtype in column_dtypes(table)]
    kept = [j for j in range(len(sources)) if j not in drop]
    new_positions = {j: k for k, j in enumerate(kept)}

    def renumbered(positions: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(new_positions[j] for j in positions if j in new_positions)

    unpenalised = finder.positions(covariates, "covariates")
    as_text = set(finder.positions(texts, "text"))
    if not as_text.isdisjoint(unpenalised):
        raise InputError("text= and covariates= name the same column; choose one")

    def typed(j: int) -> Column:
        if j in as_text:
            return typed_text(finder.columns[j], *sources[j])
        if is_plain(dtypes[j]) and j not in categorical:
            return finder.columns[j]
        return typed_column(finder.columns[j], *sources[j], j in categorical)

    columns = tuple(map(typed, kept))
    given_groups = finder.groups(groups, unpenalised)
    kept_groups = {name: renumbered(members) for name, members in given_groups.items()}
    kept_groups = {name: members for name, members in kept_groups.items() if members}
    schema = Schema(columns, kept_groups, renumbered(unpenalised))
    samples = _samples(_without(views, drop) if drop else views, schema)
    for view, lacking in samples.absent.items():
        if lacking.all():
            raise InputError(f"view {view!r} holds none of the samples; check its index")
    return samples, schema


def new_samples(views: dict[str, Any], schema: Schema) -> Samples:
    """Read tables in the form that training had. A view that is left out is absent in every row."""
    known = by_view(schema)
    has_unknown_views = bool(views.keys() - known.keys())
    lacks_lone_table = "" in known and "" not in views
    if has_unknown_views or lacks_lone_table:
        form = f"a dict with the views {some(known)}" if any(known) else "one table"
        given = f"the views {some(views)}" if any(views) else "one table"
        raise InputError(f"X must be {form}, as in training, not {given}")
    matched = {view: _matched(view, table, known[view]) for view, table in views.items()}
    # Models go through many rows a batch at a time, so those are not copied for their order alone.
    is_large = any(np.prod(table.shape) > CELLS for table in matched.values())
    samples = _samples(matched, schema, order=None if is_large else "C")
    for name, is_unseen in unseen_levels(samples, schema).items():
        message = f"{name!r} has a new level in {count(is_unseen.sum(), 'row')}"
        warnings.warn(f"{message}, which counts as missing", UnseenLevelWarning, stacklevel=2)
    return samples


def side_by_side(views: dict[str, Any], schema: Schema) -> pd.DataFrame:
    """The cells of DataFrames as they are, with the columns in the order of the schema."""
    known = by_view(schema)
    lacking = [view for view in known if view not in views]
    if lacking:
        raise InputError(f"X lacks the views {some(lacking)}")
    return pd.concat([_matched(view, views[view], known[view]) for view in known], axis=1)


def unseen_levels(samples: Samples, schema: Schema) -> dict[str, Array]:
    """For each column that has a level unknown to `schema`, (n,) booleans that mark those rows."""
    coded = [j for j, column in enumerate(schema.columns) if column.levels]
    codes: Any = samples.table[:, coded]
    if sparse.issparse(codes):
        codes = codes.toarray()
    unseen = codes == levels.UNSEEN
    return {schema.columns[j].full_name: marks for j, marks in zip(coded, unseen.T) if marks.any()}


def by_view(schema: Schema) -> dict[str, list[Column]]:
    """The columns of each view, which lie side by side in the schema."""
    views = defaultdict(list)
    for column in schema.columns:
        views[column.view].append(column)
    return dict(views)


def given_names(view: str, table: Any) -> list[str] | None:
    """The names of a table's columns, or None if it has none.

    As in scikit-learn, the columns of a lone table count as named only if all names are text.
    """
    if not isinstance(table, pd.DataFrame) or table.columns.equals(pd.RangeIndex(table.shape[1])):
        return None
    if not view and not all(isinstance(name, str) for name in table.columns.tolist()):
        return None
    if table.columns.has_duplicates:
        raise InputError(
            f"two columns are called {some(table.columns[table.columns.duplicated()])}"
        )
    return list(map(str, table.columns.tolist()))


def column_names(view: str, table: Any) -> list[str]:
    """The names of a table's columns, or else x0, x1, ..."""
    return given_names(view, table) or [f"x{j}" for j in range(table.shape[1])]


def _strings(views: dict[str, Any], known: dict[str, list[Column]]) -> dict[float, str]:
    """The strings of all text columns, as `Samples.strings` holds them."""
    strings: dict[float, str] = {}
    for view, table in views.items():
        for i, column in enumerate(known[view]):
            if column.text:
                strings |= text.by_key(text.strings_in(by_position(table)[:, i]))
    return strings


def _checked(table: Any) -> Any:
    """Any table as a DataFrame, a two-dimensional array or a CSR matrix."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "to_pandas"):  # Polars and Arrow
        return table.to_pandas()
    if isinstance(table, pd.Series | list | np.ndarray) and _is_strings(table):
        return pd.Series(table).to_frame()
    if getattr(table, "ndim", 2) == 3:
        raise InputError(
            f"X has the shape {table.shape}, so it is no table; if it holds Gram matrices, give "
            "kernels='precomputed', and if views, give them as a list"
        )
    return check_array(table, dtype=None, accept_sparse="csr", ensure_all_finite=False)


def _is_strings(cells: Any) -> bool:
    """Whether a Series, a list or an array is one column of strings, perhaps with gaps."""
    is_flat = getattr(cells, "ndim", 1) == 1
    return is_flat and pd.api.types.infer_dtype(cells, skipna=True) == "string"


def _without(views: dict[str, Any], drop: Collection[int]) -> dict[str, Any]:
    """Remove columns, which are counted across the views, and any view that has none left."""
    remaining = {}
    start = 0
    for view, table in views.items():
        kept = [i for i in range(table.shape[1]) if start + i not in drop]
        if kept:
            remaining[view] = by_position(table)[:, kept]
        start += table.shape[1]
    return remaining


def _matched(view: str, table: Any, columns: Sequence[Column]) -> Any:
    """Line a new table up with training's columns: by name in a view, and else by position."""
    names = given_names(view, table) if view else None
    if names:
        wanted = [column.name for column in columns]
        positions = pd.Index(names).get_indexer(wanted)
        missing = [name for name, j in zip(wanted, positions) if j < 0]
        if missing:
            raise InputError(f"view {view!r} lacks the columns {some(missing)}")
        return table.iloc[:, positions]
    if table.shape[1] != len(columns):
        owner = f"view {view!r}" if view else "X"
        raise InputError(
            f"{owner} has {table.shape[1]} columns, and had {len(columns)} in training"
        )
    return table


def _samples(views: dict[str, Any], schema: Schema, order: str | None = "C") -> Samples:
    """Put the views' numbers side by side, and mark the rows that lack each view."""
    if not schema.columns:
        raise InputError("X has no columns")
    known = by_view(schema)
    n = next(iter(views.values())).shape[0]
    given = {view: _numbers(table, known[view], order) for view, table in views.items()}
    is_sparse = any(map(sparse.issparse, given.values()))
    blocks, absent = [], {}
    for view, columns in known.items():
        if view in given:
            block = given[view]
            lacking = _empty_rows(block) if view else np.zeros(n, bool)
        else:
            shape = (n, len(columns))
            block = sparse.csr_array(shape) if is_sparse else np.full(shape, np.nan)
            lacking = np.ones(n, bool)
        blocks.append(sparse.csr_array(block) if is_sparse else block)
        if view and lacking.any():
            absent[view] = lacking
    table = blocks[0]
    if len(blocks) > 1:
        table = sparse.hstack(blocks, "csr") if is_sparse else np.hstack(blocks)
    return Samples(table, absent=absent, strings=_strings(views, known))


def _numbers(table: Any, columns: Sequence[Column], order: str | None) -> Any:
    """One view's table as a matrix of floats, which is sparse if the table is."""
    is_coded = [bool(c.levels or c.time or c.text or c.unit or c.limits) for c in columns]
    if not sparse.issparse(table) and any(is_coded):
        table = pd.DataFrame(table)
    if isinstance(table, pd.DataFrame):
        table = _frame_numbers(table, columns, is_coded)
    values = check_array(
        table, accept_sparse="csr", dtype=float, order=order, ensure_all_finite="allow-nan"
    )
    if sparse.issparse(values):
        values = sparse.csr_array(values, copy=True)
        values.sum_duplicates()
    return values


def _frame_numbers(frame: Any, columns: Sequence[Column], is_coded: list[bool]) -> Any:
    """A DataFrame as an array of floats. One whose columns are all sparse is left as it is."""
    dtypes = column_dtypes(frame)
    is_sparse = all(isinstance(d, pd.SparseDtype) and is_numeric_dtype(d) for d in dtypes)
    if is_sparse and not any(is_coded):
        return frame
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError("Complex data not supported")
    are_plain = np.array(list(map(is_plain, dtypes))) & ~np.array(is_coded)
    if are_plain.all():
        return frame.to_numpy(float)
    values = np.empty(frame.shape)
    for batch in batches(np.flatnonzero(are_plain), len(frame)):
        values[:, batch] = frame.iloc[:, batch].to_numpy(float)
    for j in np.flatnonzero(~are_plain).tolist():
        values[:, j] = column_numbers(frame.iloc[:, j], columns[j])
    return values


def _empty_rows(block: Any) -> Array:
    """Mark the rows of a dense or sparse matrix that hold nothing but NaN."""
    if sparse.issparse(block):
        gaps = sparse.csr_array((np.isnan(block.data), block.indices, block.indptr), block.shape)
    else:
        gaps = np.isnan(block)
    return np.asarray(gaps.sum(axis=1) == block.shape[1])
