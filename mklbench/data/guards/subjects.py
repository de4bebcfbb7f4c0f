"""Columns that say which subject a row is from. Split between sides, a subject leaks its target."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset

MANY = 8  # fewer repeated values than this are an ordinary category, unless the name says otherwise
CHANCE = 1e-4

_WHO = "donor|patient|subject|participant|individual|person|animal|mouse|rat|speaker"
_NUMBER = r"[\W_]?(id|name|no\.?|number)"
_SURE_NAME = re.compile(rf"(?i)({_WHO}){_NUMBER}")
_LIKELY_NAME = re.compile(
    rf"(?i:({_WHO}|sample|batch|plate|cage|litter)({_NUMBER})?|.*[\W_]id|id[\W_].*|#?fid)"
    r"|.*[a-z]I[Dd]"
)


def refuse_undeclared_subjects(data: Dataset, remedy: str) -> None:
    """`remedy` names the ways out, with {name} for the column."""
    if found := subject_columns(data):
        raise subject_error(data.schema.columns[found[0]].full_name, remedy)


def subject_error(name: str, remedy: str) -> InputError:
    return InputError(
        f"the column {name!r} looks like a subject: its values repeat, and rows with the same "
        f"value have the same target; {remedy.replace('{name}', name)}"
    )


def is_subject_name(name: str) -> bool:
    """Whether a column of this name may say whose a row is, or which batch's."""
    return bool(_LIKELY_NAME.fullmatch(name))


def named_subject(
    name: str, values: Array, target: Array, classes: tuple[str, ...]
) -> Array | None:
    """(n,) Each row's subject, if the name suggests subjects and each has one target.

    Two subjects are enough. A row with no value stands alone.
    """
    known = np.isfinite(values)
    if not is_subject_name(name) or (values[known] % 1).any():
        return None
    distinct, subjects = np.unique(values, return_inverse=True, equal_nan=False)
    # With one value for each class, `disease_id` is only another name for the target.
    is_alias = np.isfinite(distinct).sum() <= len(classes) and not _SURE_NAME.fullmatch(name)
    if is_alias or not _fixes_target(values[known], target[known], ordered=False, least=2):
        return None
    return subjects


def lone_classes(subjects: Array, target: Array, classes: tuple[str, ...]) -> list[str]:
    """The classes that come from one subject, and so cannot be on both sides of a split."""
    return [name for k, name in enumerate(classes) if len(set(subjects[target == k])) == 1]


def column_values(data: Dataset, j: int) -> Array:
    """(n,) One column of the table, which may be sparse."""
    table: Any = data.samples.table
    return np.asarray(table[:, [j]].toarray()[:, 0] if sparse.issparse(table) else table[:, j])


def subject_columns(data: Dataset) -> list[int]:
    """The columns that look like subjects whose rows `data.clusters` does not keep together."""
    dense, found = not sparse.issparse(data.samples.table), []
    for j, column in enumerate(data.schema.columns):
        if (dense or column.levels) and not column.time:
            values = column_values(data, j)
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


def _fixes_target(values: Array, target: Array, ordered: bool, least: int = MANY) -> bool:
    _, first, level, sizes = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True
    )
    if (sizes > 1).sum() < least or (target != target[first][level]).any():
        return False
    shares = np.unique(target, return_counts=True)[1] / len(target)
    if (shares @ shares) ** (len(values) - len(sizes)) > CHANCE:
        return False
    # Cutting a measurement into bands fixes the target too. So does numbering subjects class by
    # class, but their rows then come together, or in equal numbers.
    banded = np.count_nonzero(np.diff(target[first])) < len(shares) < len(sizes)
    designed = np.count_nonzero(np.diff(values)) < len(sizes) or sizes.min() == sizes.max()
    return bool(not ordered or not banded or designed)
