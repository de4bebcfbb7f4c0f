"""A dataset from arrays or DataFrames, as `read_dataset` makes one from files."""

from collections import Counter
from typing import Any, get_args

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.core.wording import count, some
from mklbench.data import levels, times
from mklbench.data.copies import merged
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.data.guards.subjects import (
    is_subject_name,
    named_subject,
    subject_columns,
    subject_error,
)
from mklbench.data.in_memory import frames
from mklbench.data.in_memory.alignment import in_row_order, require_same_order, row_ids
from mklbench.data.readers.columns.target import FEW
from mklbench.data.summary import time_columns
from mklbench.data.targets import Task

OPTIONS = ("task", "groups", "covariates", "categorical", "drop", "keep", "split_by")
SUBJECT_REMEDY = (
    "give split_by='{name}' to keep each one's rows together, or keep='{name}' if it is an "
    "ordinary feature"
)


def make_dataset(
    X: Any,
    y: Any,
    *,
    task: Task | None = None,
    groups: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    drop: Any = None,
    keep: Any = None,
    split_by: Any = None,
) -> Dataset:
    """`X` is a table, a dict of tables (the views), or Gram matrices of shape (n, n, M).

    `groups`, `covariates`, `categorical`, `drop` and `keep` choose columns as for the estimators.
    Those of `keep` are features even if they look like subjects.
    `split_by` is a column's name, or one label for each row: equal ones are never split apart.
    """
    if X is None or y is None:
        raise InputError("X and y go together")
    views = {} if np.ndim(X) == 3 else frames.tables(X, y)
    columns = frames.column_finder(views, X)
    declared = columns.positions(categorical, "categorical")
    left_out = set(columns.positions(drop, "drop"))
    if isinstance(split_by, str):
        places = columns.positions(split_by, "split_by")
        left_out.update(places)
        split_by = _first_known(views, [columns.columns[j] for j in places])
    else:
        split_by = in_row_order(split_by, views, y, "split_by")

    if views:
        samples, schema = frames.training_samples(
            views, columns, groups, covariates, declared, left_out
        )
    elif groups is None and covariates is None:
        samples, schema = frames.training_grams(X)
    else:
        raise InputError("Gram matrices have no columns for `groups` or `covariates`")
    target, classes, summary = _target(_vector(y, len(samples), "y"), task)
    ids = row_ids(views)
    is_unique = len(set(ids)) == len(ids)
    require_same_order(views, y, "y")
    asked = {*declared, *columns.positions(keep, "keep")}
    clusters, named = None, {}
    if split_by is not None:
        clusters = pd.factorize(_vector(split_by, len(samples), "split_by"))[0]
    else:
        unasked = {j: column for j, column in enumerate(columns.columns) if j not in asked}
        named = _named_subjects(views, unasked, target, classes)
        # Leaving out a subject's column does not stop its other columns from giving it away.
        labellings = [subjects for j, subjects in named.items() if j in left_out]
        if not is_unique:
            labellings.append(pd.factorize(np.array(ids))[0])
        clusters = merged(labellings) if labellings else None
    description = _describe(samples, schema, summary, clusters)
    ids = ids if is_unique else ()
    data = Dataset(samples, schema, target, classes, clusters, description=description, ids=ids)

    suspects = [columns.columns[j].full_name for j in named if _divides(clusters, named[j])]
    suspects += [schema.columns[j].full_name for j in subject_columns(data)]
    features = {columns.columns[j].full_name for j in asked}
    for name in suspects:
        if name not in features:
            raise subject_error(name, SUBJECT_REMEDY)
    return data


def _named_subjects(
    views: dict[str, Any], columns: dict[int, Column], target: Array, classes: tuple[str, ...]
) -> dict[int, Array]:
    """Each row's subject, by each of the columns that has a subject's name and fixes the target."""
    found = {}
    for j, column in columns.items():
        if is_subject_name(column.name):
            codes = pd.factorize(views[column.view][column.name])[0]
            values = np.where(codes < 0, np.nan, codes)
            subjects = named_subject(column.name, values, target, classes)
            if subjects is not None:
                found[j] = subjects
    return found


def _divides(clusters: Array | None, subjects: Array) -> bool:
    """Whether a split by `clusters` may put one subject on both sides."""
    return clusters is None or bool(merged([clusters, subjects]).max() < clusters.max())


def _first_known(views: dict[str, Any], copies: list[Column]) -> Any:
    """A column that several views may hold, from whichever has it for each sample."""
    if not all(isinstance(views[column.view], pd.DataFrame) for column in copies):
        raise InputError("with an array, give `split_by` one label for each row")
    cells = [views[column.view][column.name].reset_index(drop=True) for column in copies]
    return pd.concat(cells, axis=1).astype(object).bfill(axis=1).iloc[:, 0]


def _vector(values: Any, rows: int, role: str) -> Any:
    table = pd.DataFrame(values)
    if table.shape[1] != 1:
        raise InputError(f"{role} must be one column, not {table.shape[1]}")
    if len(table) != rows:
        raise InputError(f"X has {count(rows, 'row')}, but {role} has {len(table)}")
    if gaps := table.iloc[:, 0].isna().sum():
        raise InputError(f"{role} has a missing value in {count(gaps, 'row')}; leave those out")
    return table.iloc[:, 0].infer_objects()


def task_of(y: Any) -> Task:
    """Text, two values or a few integers are classes."""
    few = y.nunique() <= (FEW if pd.api.types.is_integer_dtype(y) else 2)
    is_amount = pd.api.types.is_numeric_dtype(y) or times.kind_in(y)
    return "regression" if is_amount and not few else "classification"


def _target(y: Any, task: Task | None) -> tuple[Array, tuple[str, ...], str]:
    """The values or codes, the classes, and what was decided, in words."""
    if task not in (None, *get_args(Task)):
        raise unknown("task", str(task), get_args(Task))
    distinct, whole = y.nunique(), pd.api.types.is_integer_dtype(y)
    if distinct < 2:
        raise InputError("the target has only one value")
    if (task or task_of(y)) == "regression":
        if times.kind_in(y):
            return times.numeric_target(y), (), "regression in days"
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
    details += time_columns(schema)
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
