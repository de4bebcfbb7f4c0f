"""A dataset from arrays or DataFrames, as `read_dataset` makes one from files."""

from collections import Counter
from typing import Any, get_args

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.data import frames, levels
from mklbench.data.alignment import is_views
from mklbench.data.dataset import Dataset, Samples, Schema, Task
from mklbench.data.readers.target import FEW
from mklbench.data.readers.wording import count, some

OPTIONS = ("task", "groups", "covariates", "categorical", "drop", "split_by")


def make_dataset(
    X: Any,
    y: Any,
    *,
    task: Task | None = None,
    groups: Any = None,
    covariates: Any = None,
    categorical: Any = (),
    drop: Any = (),
    split_by: Any = None,
) -> Dataset:
    """`X` is a table, a dict of tables (the views), or Gram matrices of shape (n, n, M).

    `groups` and `covariates` are as for the estimators. `categorical` and `drop` name columns.
    `split_by` is a column's name, or one label for each row: equal ones are never split apart.
    """
    if X is None or y is None:
        raise InputError("X and y go together")
    if getattr(X, "ndim", 2) == 3:
        if any(given is not None for given in (groups, covariates)):
            raise InputError("Gram matrices have no columns for `groups` or `covariates`")
        views = {}
    else:
        views = frames.tables(X, y)
    if isinstance(split_by, str):
        drop, split_by = [*_listed(drop), split_by], _column(views, split_by)
    elif is_views(X) and isinstance(split_by, pd.Series) and isinstance(y, pd.Series):
        split_by = split_by.loc[y.index] if _same_samples(split_by, y) else split_by
    for name in _listed(categorical):
        views |= {v: views[v].astype({c: "category"}) for v, c in _places(views, name)}
    for name in dict.fromkeys(_listed(drop)):
        views |= {v: views[v].drop(columns=c) for v, c in _places(views, name)}
    views = {view: table for view, table in views.items() if table.shape[1]} or views

    samples, schema = (
        frames.training_samples(views, groups, covariates) if views else frames.training_grams(X)
    )
    target, classes, summary = _target(_vector(y, len(samples), "y"), task)
    if split_by is not None:
        clusters = pd.factorize(_vector(split_by, len(samples), "split_by"))[0]
    else:
        clusters = _repeated_ids(views)
    description = _describe(samples, schema, summary, clusters)
    return Dataset(samples, schema, target, classes, clusters, description=description)


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


def _same_samples(one: Any, other: Any) -> bool:
    return bool(one.index.is_unique and other.index.isin(one.index).all())


def _places(views: dict[str, Any], name: str) -> list[tuple[str, Any]]:
    """The views and columns that `COLUMN` or `VIEW: COLUMN` stands for."""
    places = [(view, c) for view, table in views.items() for c in getattr(table, "columns", ())]
    if found := [(view, c) for view, c in places if name in (c, f"{view}: {c}")]:
        return found
    raise unknown("column", str(name), (str(column) for _, column in places[:20]))


def _column(views: dict[str, Any], name: str) -> Any:
    """From whichever view holds it for each sample."""
    copies = [views[view][column].reset_index(drop=True) for view, column in _places(views, name)]
    return pd.concat(copies, axis=1).astype(object).bfill(axis=1).iloc[:, 0]


def _repeated_ids(views: dict[str, Any]) -> Array | None:
    """An index of names, or one that has a name, holds ids. Any other only counts rows."""
    for table in views.values():
        index = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(0)
        if index.has_duplicates and (index.name or not pd.api.types.is_numeric_dtype(index)):
            return np.asarray(pd.factorize(index, use_na_sentinel=False)[0])
    return None


def _vector(values: Any, rows: int, role: str) -> Any:
    table = pd.DataFrame(values)
    if table.shape[1] != 1:
        raise InputError(f"{role} must be one column, not {table.shape[1]}")
    if len(table) != rows:
        raise InputError(f"X has {count(rows, 'row')}, but {role} has {len(table)}")
    if gaps := table.iloc[:, 0].isna().sum():
        raise InputError(f"{role} has a missing value in {count(gaps, 'row')}; leave those out")
    return table.iloc[:, 0].infer_objects()


def _target(y: Any, task: Task | None) -> tuple[Array, tuple[str, ...], str]:
    """The values or codes, the classes, and what was decided, in words."""
    if task not in (None, *get_args(Task)):
        raise unknown("task", str(task), get_args(Task))
    distinct, whole = y.nunique(), pd.api.types.is_integer_dtype(y)
    if distinct < 2:
        raise InputError("the target has only one value")
    few = distinct <= (FEW if whole else 2)
    if task == "regression" or (task is None and pd.api.types.is_numeric_dtype(y) and not few):
        values = pd.to_numeric(y.astype(object), errors="coerce").to_numpy(float)
        if len(odd := y[~np.isfinite(values)]):
            raise InputError(f"regression needs finite numbers, but y holds {some(odd, 1)}")
        hint = task is None and distinct <= min(3 * FEW, len(y) / 2) and not (values % 1).any()
        advice = f" ({distinct} distinct integers: task='classification' makes classes)"
        return values, (), "regression" + advice * hint
    codes, found = pd.factorize(y, sort=True)
    classes = tuple(map(levels.label, found))
    if distinct > max(FEW, len(y) / 2):
        raise InputError(
            f"y has {distinct} classes in {len(y)} rows, such as {some(classes, 3)}; check `task`"
        )
    advice = " (task='regression' takes them as numbers)" * (
        task is None and whole and distinct > 2
    )
    return codes, classes, f"classification into {distinct} classes{advice}"


def _describe(samples: Samples, schema: Schema, target: str, clusters: Array | None) -> str:
    views = Counter(column.view for column in schema.columns if column.view)
    details = [f"{size} in {view}" for view, size in views.items()]
    details += [count(len(schema.groups), "group")] * bool(schema.groups)
    details += [count(len(schema.covariates), "covariate")] * bool(schema.covariates)
    contents = count(len(schema.columns), "feature") + f" ({', '.join(details)})" * bool(details)
    if schema.grams:
        contents = count(len(schema.grams), "Gram matrix", "Gram matrices")
    notes = [
        f"{view} is absent in {count(rows.sum(), 'row')}" for view, rows in samples.absent.items()
    ]
    if clusters is not None:
        notes.append(f"{count(clusters.max() + 1, 'subject')}, each on one side of every split")
    return "; ".join([f"{count(len(samples), 'row')}, {contents}, {target}", *notes])
