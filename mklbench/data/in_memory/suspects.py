"""The guards as the estimators use them.

An estimator takes every column of X, as scikit-learn expects. So it warns of a column that
`make_dataset` would leave out, and keeps a subject's rows together without dropping its column.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.errors import SuspectColumnWarning
from mklbench.core.wording import some
from mklbench.data.batches import batches
from mklbench.data.dataset import Dataset
from mklbench.data.guards import leaks, subjects
from mklbench.data.guards.ids import id_columns
from mklbench.data.guards.screening import is_free_text
from mklbench.data.in_memory.memory_table import MemoryTable
from mklbench.data.target_column import CodedTarget


def warn_of_suspect_columns(views: dict[str, Any], data: Dataset) -> None:
    """Warn of ids, free text and copies of the target. `data` has every column of the `views`."""
    if not views:
        return
    target = CodedTarget(data.target, data.target_type, data.target)
    copies = np.flatnonzero(leaks.copies_target(data.samples.table, target)).tolist()
    ids = [j for j in _ids(views) if j not in data.schema.texts]
    suspects = {
        "a copy of the target": copies,
        "a column that is filled for one class only": _filled_for_one_class(data, target),
        "an id": ids,
        "mostly distinct text": [j for j in _free_text(data) if j not in ids],
    }
    for fault, positions in suspects.items():
        if positions:
            names = some(data.schema.columns[j].full_name for j in positions)
            warnings.warn(
                f"X holds {fault}: {names}. The estimator uses every column, so remove any that "
                "is not meant as a feature, and name any words or sequences in text=",
                SuspectColumnWarning,
                stacklevel=2,
            )


def with_named_subjects(data: Dataset) -> Dataset:
    """Give the data clusters, if a column such as `donor_id` tells which rows share a subject."""
    for j, column in enumerate(data.schema.columns):
        if column.text or not subjects.is_subject_name(column.name):
            continue
        values = subjects.column_values(data, j)
        target = data.target_keys
        clusters = subjects.named_subject(column.name, values, target, data.classes)
        if clusters is not None and not subjects.lone_classes(clusters, target, data.classes):
            return replace(data, clusters=clusters)
    return data


def _ids(views: dict[str, Any]) -> list[int]:
    """The positions, across all views, of the id columns."""
    positions = []
    start = 0
    for view, table in views.items():
        positions += [start + j for j in id_columns(MemoryTable(view, table))]
        start += table.shape[1]
    return positions


def _free_text(data: Dataset) -> list[int]:
    """The positions of the columns of text that is mostly distinct."""
    return [
        j
        for j, column in enumerate(data.schema.columns)
        if column.levels
        and not column.declared
        and is_free_text(column, subjects.column_values(data, j))
    ]


def _filled_for_one_class(data: Dataset, target: CodedTarget) -> list[int]:
    """The positions of the columns that have values for one class only.

    Rows that lack a column's whole view are not counted.
    """
    table = data.samples.table
    if sparse.issparse(table):
        return []
    owners = np.array([column.view for column in data.schema.columns])
    has_gaps = np.isnan(table).any(axis=0)
    positions = []
    for view in np.unique(owners[has_gaps]):
        columns = np.flatnonzero(has_gaps & (owners == view))
        present = ~data.samples.absent.get(view, np.zeros(len(data), bool))
        for batch in batches(columns, len(data)):
            is_leak = leaks.filled_for_one_class(table[:, batch], target, present)
            positions += batch[is_leak].tolist()
    return positions
