"""A dataset from arrays or DataFrames, as `read_dataset` makes one from files."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data import events
from mklbench.data.copies import merged
from mklbench.data.dataset import Dataset
from mklbench.data.exposure import with_exposure
from mklbench.data.guards import clusters, ids
from mklbench.data.guards.choices import Choices, Reason
from mklbench.data.guards.screening import Screening, left_out_notes, screen
from mklbench.data.guards.table import ColumnRef
from mklbench.data.in_memory import frames, outcome
from mklbench.data.in_memory.alignment import (
    in_row_order,
    is_list_of_tables,
    require_same_order,
    row_ids,
)
from mklbench.data.in_memory.grams import training_grams
from mklbench.data.in_memory.memory_table import MemoryTable
from mklbench.data.in_memory.target import coded_target
from mklbench.data.option_style import OptionStyle
from mklbench.data.summary import contents, group_notes
from mklbench.data.target_column import CodedTarget
from mklbench.data.targets import Task
from mklbench.data.validity import is_gram

OPTIONS = (
    *("task", "groups", "covariates", "categorical", "drop", "keep", "split_by", "text"),
    *("event", "exposure"),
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
    text: Any = None,
    event: Any = None,
    exposure: Any = None,
) -> Dataset:
    """Build a dataset from arrays or DataFrames.

    The columns go through the same guards as those of a file. Ids, row numbers, free text, empty
    columns and copies of the target are left out, and rows that share an id or a subject stay on
    one side of every split. The dataset's `description` says what was done.

    A column is chosen by name (``"VIEW: COLUMN"`` in a view, or ``"VIEW"`` for all of it), by its
    position in `X` from 0, by a slice or by a boolean mask.

    Parameters
    ----------
    X : array, sparse matrix, DataFrame, dict or list of those, or array of shape (n, n, M)
        One table, a table for each view, or M Gram matrices. A DataFrame with two levels of
        columns is views too. The DataFrames of views are matched to `y` by index.
    y : array-like of shape (n,) or (n, targets)
        The target, with no missing value, or several of numbers, of which a row may lack some. A
        structured array of (event, time), as in scikit-survival, is a survival target.
    task : {"classification", "regression", "survival"}, optional
        By default `y` is classes if it is text, a category, two-valued, or of integer type with
        at most 10 values.
    groups : dict or list, optional
        Named groups of columns, as ``{"name": columns}`` or as one label for each column.
    covariates : columns, optional
        Columns that enter linearly, with no penalty.
    categorical : columns, optional
        Columns whose values, as written, are categories.
    drop : columns, optional
        Columns to leave out.
    keep : columns, optional
        Columns to use as features, whatever else they look like. ``slice(None)`` is all of them.
    split_by : str or array-like of shape (n,), optional
        A column's name, or one label for each row. Rows with equal ones are never split apart.
    text : columns, optional
        Columns of words or sequences, which get kernels on strings.
    event : str or array-like of shape (n,), optional
        Which of the times in `y` ended in the event: a column's name, or one value for each row.
        ``"COLUMN=VALUE"`` says which of the column's values mean that.
    exposure : column, optional
        What the counts in `y` were counted over, such as person-years.
    Returns
    -------
    Dataset
        The data, with its rows in the order in which they were given.

    Raises
    ------
    InputError
        If the data cannot be read, or a column looks like a subject and no option names it.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"id": [7, 8, 9, 11], "dose": [0.5, 1.5, 1.0, 2.5]})
    >>> print(make_dataset(X, [1.2, 3.1, 2.6, 4.4]).description)
    4 rows, 1 feature, regression on 'y'; left out 'id' (id)
    """
    if X is None or y is None:
        raise InputError("X and y go together")
    is_grams = _holds_grams(X)
    if is_grams and is_list_of_tables(X):
        X = np.dstack(X)
    if is_grams and any(option is not None for option in (groups, covariates, exposure)):
        raise InputError("Gram matrices have no columns for `groups`, `covariates` or `exposure`")
    given = _Given(X, views={} if is_grams else frames.tables(X, y))
    covariates = given.finder.with_exposure(covariates, exposure)
    choices = Choices(
        drop=given.by_view(drop, "drop"),
        categorical=given.by_view(categorical, "categorical"),
        covariates=given.by_view(covariates, "covariates"),
        keep=given.by_view(keep, "keep"),
        text=given.by_view(text, "text"),
        style=OptionStyle.PYTHON,
    )
    if exposure is not None:
        task = task or "regression"
    target, event_columns = _target(given, y, task, event)
    require_same_order(given.views, y, "y")

    keys = _keys(given.tables, choices)
    roles = dict.fromkeys(keys, Reason.ID) | dict.fromkeys(event_columns, Reason.TARGET)
    if split_by is None:
        roles |= clusters.subject_role(given.tables, choices, target, roles)
        together, notes = _found_clusters(given, choices, keys, roles)
    else:
        if isinstance(split_by, str):
            roles |= dict.fromkeys(given.refs(split_by, "split_by"), Reason.SPLIT_BY)
        together, notes = _declared_clusters(given, y, split_by)

    screening = screen(given.tables, choices, target, roles, presumed={}, absent={})
    left_out = left_out_notes(screening, given.tables, choices)
    if is_grams:
        samples, schema = training_grams(X)
    else:
        _require_features(screening, left_out)
        samples, schema = frames.training_samples(
            given.views,
            given.finder,
            groups,
            covariates,
            set(given.finder.positions(categorical, "categorical")),
            drop={k for k, ref in enumerate(given.all_refs) if ref in screening.left_out},
            texts=text,
        )
    data = target.dataset(samples, schema, clusters=together, ids=_ids(given, keys))
    if exposure is not None:
        (ref,) = given.refs(exposure, "exposure")
        if ref not in screening.features:
            raise InputError(f"the exposure is left out; {'; '.join(left_out)}")
        data = with_exposure(data, list(screening.features).index(ref))
    cleared = {view: choices.keep[view] | choices.categorical[view] for view in given.views}
    clusters.refuse_subjects(data, given.tables, screening, choices, cleared)
    return _described(data, target, [*notes, *group_notes(schema), *left_out, *screening.notes])


def _holds_grams(X: Any) -> bool:
    """Whether X is a stack of matrices, or a list of equally large Gram matrices."""
    if not is_list_of_tables(X):
        return np.ndim(X) == 3
    is_plain = all(isinstance(table, np.ndarray) and table.shape == X[0].shape for table in X)
    return is_plain and all(map(is_gram, X))


class _Given:
    """The tables of X, and the two ways to count their columns: across X, and within a view."""

    def __init__(self, X: Any, views: dict[str, Any]) -> None:
        self.views = views
        self.tables = {view: MemoryTable(view, table) for view, table in views.items()}
        self.n_rows = next(iter(views.values())).shape[0] if views else len(X)
        self.finder = frames.column_finder(views, X)
        self.all_refs = [(view, j) for view, table in views.items() for j in range(table.shape[1])]

    def refs(self, chosen: Any, option: str) -> list[ColumnRef]:
        """The columns that an option names."""
        return [self.all_refs[k] for k in self.finder.positions(chosen, option)]

    def by_view(self, chosen: Any, option: str) -> dict[str, set[int]]:
        """The columns that an option names, as positions in each view's table."""
        positions: dict[str, set[int]] = {view: set() for view in self.views}
        for view, j in self.refs(chosen, option):
            positions[view].add(j)
        return positions


def _target(
    given: _Given, y: Any, task: Task | None, event: Any
) -> tuple[CodedTarget, list[ColumnRef]]:
    """Read any kind of target. Returns it, and the columns of X that are part of it."""
    is_survival = event is not None or outcome.is_structured(y)
    if is_survival and task not in (None, "survival"):
        raise InputError(f"y holds survival times, so the task cannot be {task}")
    if event is not None:
        return _with_events(given, y, event)

    if is_survival or task == "survival":
        target = outcome.times_and_events(y)
    elif outcome.has_columns(y) and task in (None, "regression"):
        target = outcome.several_columns(y, may_be_censored=task is None)
        unlabelled = int(np.isnan(target.values).all(axis=1).sum())
        if unlabelled:
            raise InputError(f"y has no target in {count(unlabelled, 'row')}; leave those out")
    else:
        vector = _vector(y, given.n_rows, "y")
        target = coded_target(vector, task)
        if task is None and not target.classes:
            _refuse_lone_time(str(vector.name), given)
    if len(target.values) != given.n_rows:
        raise InputError(f"X has {count(given.n_rows, 'row')}, but y has {len(target.values)}")
    return target, []


def _with_events(given: _Given, y: Any, event: Any) -> tuple[CodedTarget, list[ColumnRef]]:
    """Read y as times, with their events from a vector or from the columns that are returned."""
    refs, marked = [], ""
    if isinstance(event, str):
        name, _, marked = event.partition("=")
        refs = given.refs(name, "event")
        values = _first_known(given.views, refs).rename(name)
    else:
        values = in_row_order(event, given.views, y, "event")
    times, flags = _vector(y, given.n_rows, "y"), _vector(values, given.n_rows, "event")
    return outcome.time_with_events(times, flags, tuple(filter(None, marked.split(",")))), refs


def _refuse_lone_time(name: str, given: _Given) -> None:
    """Stop at a y that is named like a time, if a column of X looks like its events."""
    if not events.is_time_name(name):
        return
    for table in given.views.values():
        event_name = outcome.event_beside(name, table) if isinstance(table, pd.DataFrame) else None
        if event_name:
            raise events.refuse_lone_time(name, event_name, OptionStyle.PYTHON)


def _keys(tables: dict[str, MemoryTable], choices: Choices) -> list[ColumnRef]:
    """The keys: for each view that has one, the surest column that names its rows."""
    keys = []
    for view, table in tables.items():
        if not table.header:
            continue
        reserved = choices.asked(view)
        if ids.starts_with_times(table):
            reserved.add(0)
        keys += [(view, j) for j in ids.key_columns(table, reserved)[:1]]
    return keys


def _ids(given: _Given, keys: list[ColumnRef]) -> tuple[str, ...]:
    """Each row's id, from an index of distinct ids, or else from a key column that has no gap.

    The result is empty if there is neither.
    """
    in_index = row_ids(given.views)
    if in_index and len(set(in_index)) == len(in_index):
        return in_index
    for view, j in keys:
        in_column = ids.ids_of(given.tables[view], j)
        if all(in_column):
            return tuple(in_column)
    return ()


def _found_clusters(
    given: _Given, choices: Choices, keys: list[ColumnRef], roles: dict[ColumnRef, Reason]
) -> tuple[Array | None, list[str]]:
    """Number the rows alike if they share an id or a subject, in a column or in the index.

    Returns the numbers and a note for the description, or None and no note if nothing links rows.
    """
    names, labellings = [], []
    for view, j in clusters.linking_columns(given.tables, choices, keys, roles):
        table = given.tables[view]
        names.append(table.names[j])
        labellings.append(clusters.cluster_codes(clusters.id_labels(table, j)))
    in_index = row_ids(given.views)
    if len(set(in_index)) < len(in_index):
        names.append("index")
        labellings.append(clusters.cluster_codes(in_index))
    if not labellings:
        return None, []
    together = merged(labellings)
    return together, [clusters.together_note(names, together)]


def _declared_clusters(given: _Given, y: Any, split_by: Any) -> tuple[Array, list[str]]:
    """Number the rows by the column or the labels of `split_by`. Returns the numbers and a note."""
    if isinstance(split_by, str):
        name = split_by
        labels = _first_known(given.views, given.refs(split_by, "split_by"))
    else:
        name = "split_by"
        labels = in_row_order(split_by, given.views, y, "split_by")
    together = pd.factorize(_vector(labels, given.n_rows, "split_by"))[0]
    return together, [clusters.together_note([name], together)]


def _first_known(views: dict[str, Any], copies: list[ColumnRef]) -> Any:
    """Merge the `copies` of a column in several views, taking each row's first known value."""
    if not all(isinstance(views[view], pd.DataFrame) for view, _ in copies):
        raise InputError("with an array, give `split_by` one label for each row")
    cells = [views[view].iloc[:, j].reset_index(drop=True) for view, j in copies]
    return pd.concat(cells, axis=1).astype(object).bfill(axis=1).iloc[:, 0]


def _vector(values: Any, n_rows: int, option: str) -> Any:
    """A Series with one value for each row, from any form of vector."""
    table = pd.DataFrame(values)
    if table.shape[1] != 1:
        raise InputError(f"{option} must be one column, not {table.shape[1]}")
    if len(table) != n_rows:
        raise InputError(f"X has {count(n_rows, 'row')}, but {option} has {len(table)}")
    vector = table.iloc[:, 0]
    gaps = vector.isna().sum()
    if gaps:
        raise InputError(f"{option} has a missing value in {count(gaps, 'row')}; leave those out")
    return vector.infer_objects()


def _require_features(screening: Screening, left_out: list[str]) -> None:
    """Refuse a view with no value at all, whose index must be wrong, and an X with no feature."""
    reasons: dict[str, set[Reason]] = {}
    for (view, _), reason in screening.left_out.items():
        reasons.setdefault(view, set()).add(reason)
    with_features = {view for view, _ in screening.features}
    for view in reasons:
        if view and view not in with_features and Reason.EMPTY in reasons[view]:
            raise InputError(f"view {view!r} holds none of the samples; check its index")
    if left_out and not with_features:
        why = "; ".join(left_out)
        raise InputError(f"X has no features; {why}; add some, or name them in keep=")


def _described(data: Dataset, target: CodedTarget, notes: list[str]) -> Dataset:
    """Give the data its description: what it holds, and then the notes."""
    headline = f"{count(len(data), 'row')}, {contents(data.schema, data.samples)}, {target.summary}"
    return replace(data, description="; ".join(dict.fromkeys([headline, *notes])))
