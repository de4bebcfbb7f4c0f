"""A matrix that is written with one line for each pair: two ids, and their value."""

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data import cells
from mklbench.data.guards.ids import ids_of
from mklbench.data.levels import naturally_sorted
from mklbench.data.readers.grams.matrix import LabelledMatrix
from mklbench.data.readers.layout.lines import Lines
from mklbench.data.readers.table import RawTable

WIDTH = 3
MOST_COLUMNS = 8  # the ids of a wider list are among its first columns


def lists_pairs(first: Array, second: Array) -> bool:
    """Whether the first two of three columns, as text, list pairs: they are ids that repeat."""
    if len(first) <= WIDTH + 1:
        return False
    for ids in first, second:
        distinct = np.array(list(set(ids)), object)
        values = cells.numbers(distinct)
        has_fractions = (values[np.isfinite(values)] % 1).any()
        if has_fractions or len(distinct) == len(ids):
            return False
    return True


def refuse_other_lists(lines: Lines, name: str) -> None:
    """Refuse lines in which two columns repeat words, as in a list of pairs with other columns."""
    repeating = [
        column
        for column in lines.columns(range(min(lines.widths.min(), MOST_COLUMNS)))
        if cells.is_word(column[-1]) and len(set(column)) < len(column) - 1
    ]
    if len(repeating) >= 2:
        raise InputError(
            f"{name} looks like a list of pairs; give it three columns: two ids, and then the value"
        )


def from_pairs(name: str, table: RawTable, is_distance: bool) -> LabelledMatrix:
    """Make the matrix of a table of pairs. It is symmetric, unless both its sides are complete."""
    first, second = ids_of(table, 0), ids_of(table, 1)
    values = table.numbers(2, "correct it")
    if np.isnan(values).any():
        raise InputError(f"{table.where(int(np.isnan(values).argmax()), 2)}: the value is missing")
    row_ids, column_ids = naturally_sorted(first), naturally_sorted(second)
    is_complete = len(set(zip(first, second))) == len(row_ids) * len(column_ids)
    if not is_complete:
        row_ids = column_ids = naturally_sorted(row_ids + column_ids)
    at = pd.Index(row_ids).get_indexer(first), pd.Index(column_ids).get_indexer(second)
    matrix = np.full((len(row_ids), len(column_ids)), np.nan)
    matrix[at] = values
    clashes = np.flatnonzero(matrix[at] != values)
    if len(clashes):
        raise InputError(f"{table.where(clashes[0], 2)}: the same pair has another value below")
    if is_complete:
        return LabelledMatrix(name, matrix, row_ids, column_ids)
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    notes = _fill_unlisted(matrix, row_ids, name, is_distance)
    return LabelledMatrix(name, matrix, row_ids, column_ids, notes)


def _fill_unlisted(matrix: Array, ids: list[str], name: str, is_distance: bool) -> tuple[str, ...]:
    """Put zeros where the file leaves no doubt of them, and return a note. Refuse any other gap.

    A sample is at no distance from itself, and a list of similarities with no zero omits them.
    """
    is_unlisted = np.isnan(matrix)
    on_diagonal = np.eye(len(matrix), dtype=bool)
    omits_zeros = not is_distance and not (matrix == 0).any()
    may_be_unlisted = on_diagonal if is_distance else ~on_diagonal & omits_zeros
    gaps = np.argwhere(is_unlisted & ~may_be_unlisted)
    if len(gaps):
        i, j = gaps[0]
        remedy = "; if it holds distances, give it to --distance" if i == j else ""
        raise InputError(f"{name} has no line for the pair {ids[i]!r}, {ids[j]!r}{remedy}")
    matrix[is_unlisted] = 0
    if is_distance or not is_unlisted.any():
        return ()
    return (f"took the {count(is_unlisted.sum() // 2, 'pair')} that {name} omits as 0",)
