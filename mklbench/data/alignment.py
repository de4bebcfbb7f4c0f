"""Views given as a dict of tables, brought to the same rows by their indexes."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from mklbench.core.errors import InputError
from mklbench.data.readers.wording import count, some

LABELLED = (pd.DataFrame, pd.Series)


def is_views(X: Any) -> bool:
    return isinstance(X, Mapping) and not issparse(X)  # SciPy's dok format is a dict too


def aligned(X: Any, y: Any = None) -> Any:
    """With a row in every view for each sample, which is empty where the sample lacks the view.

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
    if bare := [name for name in X if name not in indexes]:
        raise InputError(
            f"view {bare[0]!r} has no index, and the others do not list the same samples in the "
            "same order; make it a DataFrame indexed by sample"
        )
    ids = y.index if isinstance(y, LABELLED) else _order(list(indexes.values()), y is not None)
    for name, index in indexes.items():
        _require_ids(name, index, ids)
    if len(nowhere := reduce(pd.Index.difference, indexes.values(), ids)):
        raise InputError(
            f"no view has {count(len(nowhere), 'sample')} of y ({some(nowhere, 3)}); "
            "correct the ids, or leave those samples out"
        )
    return {name: view.reindex(ids) for name, view in X.items()}


def require_same_order(ids: Iterable[Any], y: Any) -> None:
    """One table goes with y by position, which their ids must not contradict."""
    rows, own = (list(map(str, x)) for x in (ids, y.index if isinstance(y, pd.Series) else ()))
    if own != rows and set(own) == set(rows):
        raise InputError(
            "X and y have the same ids in different orders; give y.loc[X.index] to match them by "
            "id, or y.to_numpy() to match them by position"
        )


def _is_default(index: Any) -> bool:
    return index.name is None and bool(index.equals(pd.RangeIndex(len(index))))


def _goes_by_position(target: Any, rows: Any) -> bool:
    """Whether the indexes are the same, or one is only pandas' count of the rows."""
    if len(target) != len(rows):
        return False
    counted = _is_default(target) or _is_default(rows)
    return bool(target.equals(rows) or (counted and not target.isin(rows).all()))


def _order(indexes: list[Any], has_target: bool) -> Any:
    """That of the first view with every sample, or else the sorted order that all of them keep."""
    every = reduce(pd.Index.union, (index.unique() for index in indexes))
    whole = [index for index in indexes if index.nunique() == len(every)]
    if has_target and not (whole and all(index.equals(whole[0]) for index in whole)):
        raise InputError("the views differ in their rows, so y must be a Series indexed like them")
    if whole:
        return whole[0]
    if all(index.is_monotonic_increasing for index in indexes):
        return every
    raise InputError(
        "no view has every sample, so the order of the rows is unclear; "
        "give one view all of them, with `.reindex(ids)`"
    )


def _require_ids(name: str, index: Any, ids: Any) -> None:
    if index.has_duplicates:
        raise InputError(f"view {name!r} repeats the ids {some(index[index.duplicated()], 3)}")
    if _is_default(index) and 0 < len(index) < ids.nunique():
        raise InputError(
            f"view {name!r} has {len(index)} rows for {len(ids)} samples, and its index only "
            "counts them; index it by sample, or name the index if those numbers are the ids"
        )
