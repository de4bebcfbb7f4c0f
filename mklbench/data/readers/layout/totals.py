"""The line of sums or means that a spreadsheet may end in."""

import re

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.cells import is_number, is_word, number, numbers
from mklbench.data.levels import fold, labels_of
from mklbench.data.readers.layout.lines import SAMPLE, Lines

_TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average")


def total_word(lines: Lines, decimal: str) -> str | None:
    """The word, such as Total, that marks the last row as a summary, or None if it is data.

    A word that also occurs above is a level. In a column of levels, the word counts only if the
    row's numbers do sum up their columns.
    """
    last = lines[-1].cells[:SAMPLE]
    if len(lines) < 3 or not any(_TOTAL.fullmatch(fold(cell)) for cell in last):
        return None
    columns = lines[:-1].columns(range(len(last)))
    for cell, column in zip(last, columns):
        if not _TOTAL.fullmatch(fold(cell)) or fold(cell) in labels_of(column, fold):
            continue
        holds_levels = len(set(column)) < len(column) and any(map(is_word, column))
        if not holds_levels or _mostly_sums_up(last, columns, decimal):
            return str(cell)
    return None


def _mostly_sums_up(last: list[str], columns: list[Array], decimal: str) -> bool:
    """Whether most numbers of the last row sum up the columns above them."""
    agree = [
        _sums_up(cell, column, decimal) for cell, column in zip(last, columns) if is_number(cell)
    ]
    return 2 * agree.count(True) > len(agree)


def _sums_up(cell: str, column: Array, decimal: str) -> bool:
    """Whether a number is the sum or the mean of a column that varies, to 1% of its spread."""
    values = numbers(column, decimal)
    values = values[np.isfinite(values)]
    if len(set(values)) < 2:
        return False
    errors = number(cell, decimal) - np.array([values.sum(), values.mean()])
    return bool(np.abs(errors).min() < values.std() / 100)
