"""Views given as a dict of tables, brought to the same rows by their indexes."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from mklbench.core.errors import InputError
from mklbench.core.wording import count, some

LABELLED = (pd.DataFrame, pd.Series)


def is_views(X: Any) -> bool:
    """Whether X is a dict of tables."""
    return isinstance(X, Mapping) and not issparse(X)  # SciPy's dok format is a dict too


def is_list_of_tables(X: Any) -> bool:
    """Whether X is a list of arrays or DataFrames, and not a list of rows."""
    is_list = isinstance(X, list | tuple) and len(X) > 0
    return is_list and any(len(getattr(table, "shape", ())) == 2 for table in X)


def has_two_levels(X: Any) -> bool:
    """Whether X is a DataFrame whose columns are named by view and feature."""
    return isinstance(X, pd.DataFrame) and X.columns.nlevels == 2


def aligned(X: Any, y: Any = None) -> Any:
    """Give every view a row for each sample, which is empty where the sample lacks the view.

    The samples are those of `y`, if it has an index. Anything but a dict is returned as it is.
    """
    if not is_views(X):
        return X
    indexes = {name: view.index for name, view in X.items() if isinstance(view, LABELLED)}
    if not indexes:
        return X
    first = next(iter(indexes.values()))
    agree = all(index.equals(first) for index in indexes.values())
    if agree and (not isinstance(y, LABELLED) or _goes_by_position(y.index, first)):
        return X
    bare = [name for name in X if name not in indexes]
    if bare:
        raise InputError(
            f"view {bare[0]!r} has no index, and the others do not list the same samples in the "
            "same order; make it a DataFrame indexed by sample"
        )
    if isinstance(y, LABELLED):
        ids = y.index
    else:
        ids = _sample_order(list(indexes.values()), has_target=y is not None)
    for name, index in indexes.items():
        _require_ids(name, index, ids)
    in_no_view = reduce(pd.Index.difference, indexes.values(), ids)
    if len(in_no_view):
        raise InputError(
            f"no view has {count(len(in_no_view), 'sample')} of y ({some(in_no_view, 3)}); "
            "correct the ids, or leave those samples out"
        )
    return {name: view.reindex(ids) for name, view in X.items()}


def row_ids(views: Mapping[str, Any]) -> tuple[str, ...]:
    """The rows' ids, from the first index that holds text or has a name.

    Any other index only counts the rows. If all are such, the result is empty.
    """
    indexes = [table.index for table in views.values() if isinstance(table, pd.DataFrame)]
    for index in indexes:
        if index.name is not None or not pd.api.types.is_numeric_dtype(index):
            return tuple(map(str, index))
    return ()


def require_same_order(views: Mapping[str, Any], values: Any, role: str) -> None:
    """Refuse `values`, such as y, if their index has the ids of X in another order.

    They are matched to X by position, which would then be wrong. `role` names them in the error.
    """
    if not isinstance(values, LABELLED):
        return
    ids = row_ids(views)
    if not ids:
        return
    value_ids = tuple(map(str, values.index))
    if value_ids != ids and set(value_ids) == set(ids):
        raise InputError(
            f"X and {role} have the same ids in different orders; give {role}.loc[X.index] to "
            f"match them by id, or {role}.to_numpy() if the ids mean nothing"
        )


def in_row_order(values: Any, views: Mapping[str, Any], y: Any, role: str) -> Any:
    """Put `values`, such as one weight for each row, in the row order of the aligned `views`.

    Like `y`, they are matched by index to named views, and by position to a lone table. Values with
    no index are returned as they are. `role` names them in an error.
    """
    if not isinstance(values, LABELLED) or not views:
        return values
    if "" in views:
        require_same_order(views, values, role)
        return values
    indexes = [each.index for each in (*views.values(), y) if isinstance(each, LABELLED)]
    if not indexes:
        return values
    ids = next((index for index in indexes if not _is_default(index)), indexes[0])
    if _goes_by_position(values.index, ids):
        return values
    if values.index.has_duplicates:
        raise InputError(
            f"{role} repeats the ids {some(values.index[values.index.duplicated()], 3)}"
        )
    lacking = ids[~ids.isin(values.index)]
    if len(lacking):
        raise InputError(f"{role} lacks the ids {some(lacking, 3)}; index it like the views")
    return values.reindex(ids)


def _is_default(index: Any) -> bool:
    """Whether the index is only pandas' count of the rows."""
    return index.name is None and bool(index.equals(pd.RangeIndex(len(index))))


def _goes_by_position(index: Any, ids: Any) -> bool:
    """Whether rows with these two indexes are to be matched by position.

    They are if the indexes are equal. They also are if the indexes are equally long but hold
    different ids, and one of them only counts the rows.
    """
    if len(index) != len(ids):
        return False
    one_counts = _is_default(index) or _is_default(ids)
    return bool(index.equals(ids) or (one_counts and not index.isin(ids).all()))


def _sample_order(indexes: list[Any], has_target: bool) -> Any:
    """The samples' order when y has no index: that of the first view that has every sample.

    If no view has them all but each is sorted, it is the sorted union. Any other case is an error,
    and so is a target beside views whose order is in doubt.
    """
    all_ids = reduce(pd.Index.union, (index.unique() for index in indexes))
    complete = [index for index in indexes if index.nunique() == len(all_ids)]
    has_one_order = bool(complete) and all(index.equals(complete[0]) for index in complete)
    if has_target and not has_one_order:
        raise InputError("the views differ in their rows, so y must be a Series indexed like them")
    if complete:
        return complete[0]
    if all(index.is_monotonic_increasing for index in indexes):
        return all_ids
    raise InputError(
        "no view has every sample, so the order of the rows is unclear; "
        "give one view all of them, with `.reindex(ids)`"
    )


def _require_ids(name: str, index: Any, ids: Any) -> None:
    """Refuse a view whose index cannot say which samples its rows are."""
    if index.has_duplicates:
        raise InputError(f"view {name!r} repeats the ids {some(index[index.duplicated()], 3)}")
    if _is_default(index) and 0 < len(index) < ids.nunique():
        raise InputError(
            f"view {name!r} has {len(index)} rows for {len(ids)} samples, and its index only "
            "counts them; index it by sample, or name the index if those numbers are the ids"
        )
