"""Whether a column's values are those of subjects, such as patients with several rows each.

A subject whose rows are on both sides of a split leaks its target.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.batches import batches
from mklbench.data.dataset import Dataset

MANY_VALUES = 8  # a column with fewer is an ordinary category, unless its name says otherwise
OPENING = 2000  # rows, in which nearly any column shows that it holds no subjects
CHANCE = 1e-4  # an agreement of targets that is less likely than this is no accident

_WHO = "donor|patient|subject|participant|individual|person|animal|mouse|rat|speaker"
_NUMBER = r"[\W_]?(id|name|no\.?|number)"
_SURE_NAME = re.compile(rf"(?i)({_WHO}){_NUMBER}")
_LIKELY_NAME = re.compile(
    rf"(?i:({_WHO}|sample|batch|plate|cage|litter)({_NUMBER})?|.*[\W_]id|id[\W_].*|#?fid)"
    r"|.*[a-z]I[Dd]"
)


def is_subject_name(name: str) -> bool:
    """Whether a column of this name may say whose a row is, or which batch's."""
    return bool(_LIKELY_NAME.fullmatch(name))


def named_subject(
    name: str, values: Array, target: Array, classes: tuple[str, ...]
) -> Array | None:
    """(n,) Each row's subject as an integer, or None if the column does not hold subjects.

    It holds them if its name suggests so, and each of its values has one target. Two subjects are
    enough. A row with no value is a subject of its own.
    """
    known = np.isfinite(values)
    if not is_subject_name(name) or (values[known] % 1).any():
        return None
    # With one value for each class, `disease_id` is only another name for the target.
    if len(np.unique(values[known])) <= len(classes) and not _SURE_NAME.fullmatch(name):
        return None
    if not _fixes_target(values[known], target[known], least_repeated=2):
        return None
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def lone_classes(subjects: Array, target: Array, classes: tuple[str, ...]) -> list[str]:
    """The classes that come from one subject, and so cannot be on both sides of a split."""
    return [name for k, name in enumerate(classes) if len(np.unique(subjects[target == k])) == 1]


def column_values(data: Dataset, j: int) -> Array:
    """(n,) One column of the table, which may be sparse."""
    table: Any = data.samples.table
    return np.asarray(table[:, [j]].toarray()[:, 0] if sparse.issparse(table) else table[:, j])


def subject_columns(data: Dataset) -> list[int]:
    """The columns that look like subjects whose rows `data.clusters` does not keep together.

    A subject's age can pass too, so the likeliest comes first: categories, then by most values.
    """
    columns = data.schema.columns
    if sparse.issparse(data.samples.table):
        candidates = [j for j, column in enumerate(columns) if column.levels]
    else:
        candidates = [j for j in _not_ruled_out(data) if not columns[j].time]
    ranked = []
    for j in candidates:
        is_numeric = not columns[j].levels
        values = column_values(data, j)
        if is_subject(values, data, is_numeric):
            ranked.append((is_numeric, -len(np.unique(values)), j))
    return [j for _, _, j in sorted(ranked)]


def _not_ruled_out(data: Dataset) -> list[int]:
    """The columns of a dense table that may pass `is_subject`, by a look at all of them at once.

    The others have a fraction or a value with two targets in the first rows, or too few repeats.
    """
    rows = np.arange(min(len(data), OPENING))
    if data.clusters is not None:
        rows = np.unique(data.clusters[rows], return_index=True)[1]
    target = data.target_type.keys(data.target[rows])
    table = data.samples.table
    columns = []
    for batch in batches(np.arange(table.shape[1]), len(rows)):
        values = table[np.ix_(rows, batch)]
        is_whole = ~(np.floor(values) < values).any(axis=0)
        order = np.argsort(values[:, is_whole], axis=0)
        repeats = np.diff(np.take_along_axis(values[:, is_whole], order, 0), axis=0) == 0
        is_possible = ~(repeats & (np.diff(target[order], axis=0) != 0)).any(axis=0)
        if len(rows) == len(data):
            is_possible &= repeats.sum(axis=0) >= MANY_VALUES
        columns += batch[is_whole][is_possible].tolist()
    return columns


def is_subject(values: Array, data: Dataset, is_numeric: bool) -> bool:
    """Whether `values`, one for each row, are those of subjects, whatever their column's name."""

    target = data.target_keys

    def holds_in(rows: Array) -> bool:
        """Whether the values fix the target in `rows`, other than by being cut into bands."""
        if not _fixes_target(values[rows], target[rows], MANY_VALUES):
            return False
        return not (is_numeric and _is_cut_into_bands(values[rows], target[rows]))

    rows = np.flatnonzero(np.isfinite(values))
    if (values[rows] % 1).any():
        return False
    if data.clusters is not None:
        # Repeats within a cluster do no harm, so one row stands for each.
        rows = rows[np.unique(data.clusters[rows], return_index=True)[1]]
    if not holds_in(rows):
        return False
    table = data.samples.table
    if not is_numeric or sparse.issparse(table) or not table.shape[1]:
        return True
    # In copied rows, any measurement repeats with its target.
    is_copy = pd.DataFrame(np.c_[table[rows], values[rows]]).duplicated().to_numpy()
    return holds_in(rows[~is_copy])


def _fixes_target(values: Array, target: Array, least_repeated: int) -> bool:
    """Whether enough values repeat, and rows with equal values have one target, beyond chance."""
    _, first, level, sizes = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True
    )
    if np.count_nonzero(sizes > 1) < least_repeated:
        return False
    if (target != target[first][level]).any():
        return False
    shares = np.unique(target, return_counts=True)[1] / len(target)
    # By chance, each repeat of a value has that value's target as often as two random rows agree.
    two_rows_agree = shares @ shares
    repeats = len(values) - len(sizes)
    return bool(two_rows_agree**repeats <= CHANCE)


def _is_cut_into_bands(values: Array, target: Array) -> bool:
    """Whether the target was made by cutting the values into ranges, as `old` is made of age.

    Each value is known to have one target.
    """
    _, first, sizes = np.unique(values, return_index=True, return_counts=True)
    changes_of_target = np.count_nonzero(np.diff(target[first]))
    is_banded = changes_of_target < len(np.unique(target)) < len(sizes)
    # Subjects that are numbered class by class make bands too, but their rows then come together,
    # or in equal numbers.
    come_together = np.count_nonzero(np.diff(values)) < len(sizes)
    equally_many = sizes.min() == sizes.max()
    return bool(is_banded and not come_together and not equally_many)
