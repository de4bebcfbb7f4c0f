"""Which columns of a table say what sample a row is."""

import re
from collections.abc import Callable, Collection
from enum import IntEnum
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.data import cells
from mklbench.data.guards.subjects import MANY_VALUES
from mklbench.data.guards.table import ViewTable
from mklbench.data.levels import MISSING, whole

VARIED = 0.7  # the share of distinct values above which a column's values mostly differ
# A first column of text is taken for ids from this many rows on: if all differ, or if most do.
ROWS_IF_DISTINCT = 5
ROWS_IF_VARIED = 10


class _Hint(IntEnum):
    """What a column's name says about its being an id, the surest first."""

    SURE = 0  # an id whatever the values are
    PERSON = 1  # needs many values, since `case` may be a category
    SUFFIX = 2  # needs many values, since `treatment_id` may be a category
    LABEL = 3  # needs values that mostly differ
    NONE = 4


_WHO = "sample|patient|subject|participant|individual"
# For example: sample_id is SURE, patient is PERSON, plate_id or plateID is SUFFIX, name is LABEL.
_NAMES = {
    _Hint.SURE: re.compile(rf"(?i)(({_WHO})[\W_]?)?id|#?iid"),
    _Hint.PERSON: re.compile(rf"(?i)({_WHO}|case)([\W_]?(id|name|no\.?|number))?"),
    _Hint.SUFFIX: re.compile(r"(?i:.*[\W_]id|id[\W_].*|#?fid)|.*[a-z]I[Dd]"),
    _Hint.LABEL: re.compile(r"(?i)name|barcode|index|row([\W_]?(id|names?|no\.?|number))?|#"),
}


_Question = TypeVar("_Question", bound=Callable[..., Any])


def _remembered(question: _Question) -> _Question:
    """Keep a question's answers for as long as their table lives, since each step asks again."""
    known: WeakKeyDictionary[ViewTable, dict[Any, Any]] = WeakKeyDictionary()

    @wraps(question)
    def answer(table: ViewTable, *columns: int) -> Any:
        answers = known.setdefault(table, {})
        if columns not in answers:
            answers[columns] = question(table, *columns)
        return answers[columns]

    return cast(_Question, answer)


def is_id_name(name: str) -> bool:
    """Whether a column of this name may hold ids."""
    return _hint(name) is not _Hint.NONE


def id_columns(table: ViewTable) -> list[int]:
    """The columns whose names and values make them ids, the surest first."""
    hinted = _hinted(tuple(table.header or ()))
    return [j for hint, j in hinted if not table.is_sparse(j) and _is_id(table, j, hint)]


def key_columns(table: ViewTable, reserved: Collection[int] = ()) -> list[int]:
    """The columns that can name the table's rows, the surest first, without the `reserved`."""
    candidates = [
        j for j in id_columns(table) if _hint(table.names[j]) is _Hint.SURE or is_varied(table, j)
    ]
    if 0 not in candidates and _starts_with_ids(table):
        candidates.append(0)
    return [j for j in candidates if j not in reserved and not is_row_number(table, j)]


def starts_with_times(table: ViewTable) -> bool:
    """Whether the first column holds dates or durations, and has no id's name.

    Such a column is often distinct, and would then pass for a key.
    """
    return bool(table.time(0)) and 0 not in id_columns(table)


def ids_of(table: ViewTable, j: int) -> list[str]:
    """The cells of a column as ids, in which 7 and 7.0 are the same."""
    return list(map(whole, table.text(j)))


def is_row_label(table: ViewTable, j: int) -> bool:
    """Whether the column is the nameless first one that pandas and R write."""
    return j == 0 and table.header is not None and table.header[0] in ("", "Unnamed: 0")


@_remembered
def is_row_number(table: ViewTable, j: int) -> bool:
    """Whether the column is a row label that counts 0, 1, 2, ..., and so may be no id at all."""
    return is_row_label(table, j) and cells.counts_up(table.text(j))


@_remembered
def is_discrete(table: ViewTable, j: int) -> bool:
    """Whether the column holds no fractions."""
    values = table.parsed(j)
    return not (np.floor(values) < values).any()


@_remembered
def is_varied(table: ViewTable, j: int) -> bool:
    """Whether the values mostly differ. A few repeats are a fault to report, not a category."""
    filled = list(filter(None, table.text(j)))
    return len(set(filled)) > VARIED * len(filled)


@_remembered
def is_distinct(table: ViewTable, j: int) -> bool:
    """Whether the column holds no fractions, and no value twice."""
    if table.is_sparse(j):
        return False
    return is_discrete(table, j) and len(set(table.text(j))) == len(table)


@lru_cache(maxsize=16)
def _hinted(header: tuple[str, ...]) -> list[tuple[_Hint, int]]:
    """The hints and positions of the first column and those with a hint, the surest first."""
    hints = map(_hint, header)
    return sorted((hint, j) for j, hint in enumerate(hints) if hint is not _Hint.NONE or j == 0)


def _hint(name: str) -> _Hint:
    """The surest hint whose pattern the name fits."""
    for hint, pattern in _NAMES.items():
        if pattern.fullmatch(name):
            return hint
    return _Hint.NONE


@_remembered
def _is_id(table: ViewTable, j: int, hint: _Hint) -> bool:
    """Whether a column's values bear out the hint in its name."""
    if is_row_label(table, j) or hint is _Hint.SURE:
        return is_discrete(table, j)
    if hint is _Hint.NONE or not is_discrete(table, j):
        return False
    may_be_category = 1 < len(set(table.text(j)) - MISSING) < MANY_VALUES
    if hint is _Hint.LABEL or may_be_category:
        return is_varied(table, j)
    return True


@_remembered
def _starts_with_ids(table: ViewTable) -> bool:
    """Whether the first column, whatever its name, numbers the rows or holds varied text."""
    if table.is_sparse(0) or not table.may_start_with_ids:
        return False
    if table.is_numeric(0):
        return cells.numbers_rows(table.parsed(0))
    least_rows = ROWS_IF_DISTINCT if is_distinct(table, 0) else ROWS_IF_VARIED
    return is_varied(table, 0) and len(table) >= least_rows
