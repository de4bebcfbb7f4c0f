"""From arrays, sparse matrices, DataFrames and dicts of them, to samples.

`views` is always what `tables` returns: each view's table under its name.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse
from sklearn.utils.validation import check_array

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data import amounts, levels, text, times
from mklbench.data.cells import are_meant_as_numbers
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.in_memory.alignment import aligned, has_two_levels, is_views
from mklbench.data.in_memory.column_finder import ColumnFinder
from mklbench.data.validity import refuse_lookalikes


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


def is_list_of_tables(X: Any) -> bool:
    """Whether X is a list of arrays or DataFrames, and not a list of rows."""
    is_list = isinstance(X, list | tuple) and len(X) > 0
    return is_list and any(len(getattr(table, "shape", ())) == 2 for table in X)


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
            return _text_column(finder.columns[j], *sources[j])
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
    samples = _samples(matched, schema)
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


def training_grams(X: Any) -> tuple[Samples, Schema]:
    """Read Gram matrices of shape (n, n, M) as samples, with a schema that names them."""
    grams = _grams(X)
    n, width, matrices = grams.shape
    if n != width:
        remedy = "if X holds features, choose other kernels, such as 'default'"
        if width == matrices:
            remedy = "put the kernels last, with np.moveaxis(X, 0, -1)"
        given = grams.shape if matrices > 1 else (n, width)
        raise InputError(f"precomputed kernels must have shape (n, n, M), not {given}; {remedy}")
    names = tuple(f"K{m}" for m in range(matrices))
    for m, name in enumerate(names):
        refuse_lookalikes(grams[:, :, m], f"Gram matrix {name}")
    return Samples(np.empty((n, 0)), grams, np.arange(n)), Schema(grams=names)


def new_grams(X: Any, schema: Schema, training_rows: int) -> Samples:
    """Read the similarities of new rows to the training rows as samples."""
    grams = _grams(X)
    wanted = (training_rows, len(schema.grams))
    if grams.shape[1:] != wanted:
        raise InputError(
            f"precomputed kernels must have shape (rows, *{wanted}), not {grams.shape}"
        )
    if not np.isfinite(grams).all():
        raise InputError("the precomputed kernels hold NaN or infinity")
    return Samples(np.empty((len(grams), 0)), grams)


def by_view(schema: Schema) -> dict[str, list[Column]]:
    """The columns of each view, which lie side by side in the schema."""
    views = defaultdict(list)
    for column in schema.columns:
        views[column.view].append(column)
    return dict(views)


def by_position(table: Any) -> Any:
    """The table's indexer by position: `.iloc` for a DataFrame, and the array itself otherwise."""
    return table.iloc if isinstance(table, pd.DataFrame) else table


def given_names(view: str, table: Any) -> list[str] | None:
    """The names of a table's columns, or None if it has none.

    As in scikit-learn, the columns of a lone table count as named only if all names are text.
    """
    if not isinstance(table, pd.DataFrame) or table.columns.equals(pd.RangeIndex(table.shape[1])):
        return None
    if not view and not all(isinstance(name, str) for name in table.columns):
        return None
    if table.columns.has_duplicates:
        raise InputError(
            f"two columns are called {some(table.columns[table.columns.duplicated()])}"
        )
    return [str(name) for name in table.columns]


def column_names(view: str, table: Any) -> list[str]:
    """The names of a table's columns, or else x0, x1, ..."""
    return given_names(view, table) or [f"x{j}" for j in range(table.shape[1])]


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


def _text_column(column: Column, table: Any, i: int) -> Column:
    """Give `column` the kind of text that column `i` of the table holds."""
    if is_numeric_dtype(by_position(table)[:, i].dtype):
        raise InputError(f"text= names {column.full_name!r}, which holds numbers")
    return replace(column, text=text.kind_of(text.strings_in(by_position(table)[:, i])))


def _strings(views: dict[str, Any], known: dict[str, list[Column]]) -> dict[float, str]:
    """The strings of all text columns, as `Samples.strings` holds them."""
    strings: dict[float, str] = {}
    for view, table in views.items():
        for i, column in enumerate(known[view]):
            if column.text:
                strings |= text.by_key(text.strings_in(by_position(table)[:, i]))
    return strings


def _grams(X: Any) -> Array:
    """Precomputed kernels as an array of floats with three axes. One matrix gets a last axis."""
    if is_views(X):
        raise InputError("precomputed kernels are one array: np.dstack(list(X.values()))")
    if is_list_of_tables(X):
        shapes = {matrix.shape for matrix in X}
        if len(shapes) > 1:
            raise InputError(f"precomputed kernels must have one shape, not {some(sorted(shapes))}")
        X = np.dstack(X)
    grams = check_array(X, dtype=float, allow_nd=True, ensure_all_finite=False, order="C")
    return np.atleast_3d(grams)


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


def _is_text(cells: Any) -> bool:
    """Whether a Series holds words. It is an error if it mostly holds numbers beside them."""
    present = cells.dropna()
    is_word = pd.to_numeric(present.astype(str), errors="coerce").isna()
    if 0 < is_word.mean() < 0.5:
        raise InputError(
            f"column {cells.name!r} is numeric but holds {present[is_word].iloc[0]!r}; "
            "mend it, or if the column holds codes and not amounts, give it the dtype 'category'"
        )
    return bool(is_word.any())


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


def _samples(views: dict[str, Any], schema: Schema) -> Samples:
    """Put the views' numbers side by side, and mark the rows that lack each view."""
    if not schema.columns:
        raise InputError("X has no columns")
    known = by_view(schema)
    n = next(iter(views.values())).shape[0]
    given = {view: _numbers(table, known[view]) for view, table in views.items()}
    is_sparse = any(map(sparse.issparse, given.values()))
    blocks, absent = [], {}
    for view, columns in known.items():
        if view in given:
            block = given[view]
            lacking = _empty_rows(block)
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


def _numbers(table: Any, columns: Sequence[Column]) -> Any:
    """One view's table as a matrix of floats, which is sparse if the table is."""
    is_coded = [bool(c.levels or c.time or c.text or c.unit or c.limits) for c in columns]
    if not sparse.issparse(table) and any(is_coded):
        table = pd.DataFrame(table)
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        for j, (column, dtype) in enumerate(zip(columns, table.dtypes)):
            if is_coded[j] or not is_numeric_dtype(dtype):
                table.isetitem(j, column_numbers(table.iloc[:, j], column))
    values = check_array(
        table, accept_sparse="csr", dtype=float, order="C", ensure_all_finite="allow-nan"
    )
    if sparse.issparse(values):
        values = sparse.csr_array(values, copy=True)
        values.sum_duplicates()
    return values


def _empty_rows(block: Any) -> Array:
    """Mark the rows of a dense or sparse matrix that hold nothing but NaN."""
    if sparse.issparse(block):
        gaps = sparse.csr_array((np.isnan(block.data), block.indices, block.indptr), block.shape)
    else:
        gaps = np.isnan(block)
    return np.asarray(gaps.sum(axis=1) == block.shape[1])
