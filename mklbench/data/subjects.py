"""Columns that say which subject a row is from. Split between sides, a subject leaks its target."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset

MANY = 8  # fewer repeated values than this are an ordinary category
CHANCE = 1e-4


def refuse_undeclared_subjects(data: Dataset, remedy: str) -> None:
    """`remedy` names the ways out, with {name} for the column."""
    if found := subject_columns(data):
        raise subject_error(data.schema.columns[found[0]].full_name, remedy)


def subject_error(name: str, remedy: str) -> InputError:
    return InputError(
        f"the column {name!r} looks like a subject: it has many repeated values, and rows with the "
        f"same value have the same target; {remedy.replace('{name}', name)}"
    )


def subject_columns(data: Dataset) -> list[int]:
    """The columns that look like subjects whose rows `data.clusters` does not keep together."""
    table: Any = data.samples.table
    dense, found = not sparse.issparse(table), []
    for j, column in enumerate(data.schema.columns):
        if (dense or column.levels) and not column.time:
            values = table[:, j] if dense else table[:, [j]].toarray()[:, 0]
            if is_subject(values, data, ordered=not column.levels):
                found.append((not column.levels, -len(np.unique(values)), j))
    # A subject's age can pass too, so the likeliest comes first.
    return [j for *_, j in sorted(found)]


def is_subject(values: Array, data: Dataset, ordered: bool) -> bool:
    """Whether `values`, one for each row, are those of subjects. `ordered` ones are numbers."""
    rows = np.flatnonzero(np.isfinite(values))
    if (values[rows] % 1).any():
        return False
    if data.clusters is not None:
        rows = rows[np.unique(data.clusters[rows], return_index=True)[1]]
    if not _fixes_target(values[rows], data.target[rows], ordered):
        return False
    table = data.samples.table
    if not ordered or sparse.issparse(table) or not table.shape[1]:
        return True
    # In copied rows, any measurement repeats with its target.
    rows = rows[~pd.DataFrame(np.c_[table[rows], values[rows]]).duplicated().to_numpy()]
    return _fixes_target(values[rows], data.target[rows], ordered)


def _fixes_target(values: Array, target: Array, ordered: bool) -> bool:
    _, first, level, sizes = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True
    )
    if (sizes > 1).sum() < MANY or (target != target[first][level]).any():
        return False
    shares = np.unique(target, return_counts=True)[1] / len(target)
    if (shares @ shares) ** (len(values) - len(sizes)) > CHANCE:
        return False
    # Cutting a measurement into bands fixes the target too. So does numbering subjects class by
    # class, but their rows then come together, or in equal numbers.
    banded = np.count_nonzero(np.diff(target[first])) < len(shares) < len(sizes)
    designed = np.count_nonzero(np.diff(values)) < len(sizes) or sizes.min() == sizes.max()
    return bool(not ordered or not banded or designed)
