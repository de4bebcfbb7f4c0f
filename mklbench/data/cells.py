"""What the text of a cell means: a number or a word."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import repeat

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.levels import MISSING

FEW_CELLS = 5  # enough cells to show a column's kind, or to rule out a pattern by chance
# By decimal mark, a number with marks between its thousands, or its lakhs.
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9](\d{0,2}([,'\u2019\s]\d{3})+|\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'\u2019\s]\d{3})+(,\d*)?"),
}
# Most words fail this, and far sooner than they fail to be converted.
_MAY_BE_NUMBER = re.compile(r"(?i)[\W\de]*+(inf(inity)?\s*)?")
_SIGNS = r"[%‰$¢£¥\u20a0-\u20c0]"  # the range is currencies
_DOLLARS = r"\b(?:US|AU?|CA?|HK|MX|NT|NZ|R|S)\$"
_CODES = r"\b(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN|CZK|kr|zł|Kč)\b"
UNITS = f"{_DOLLARS}|{_SIGNS}|{_CODES}"
# A number with something around it, such as 12%, $5, (3.1), <0.01 or 7 kg.
_DECORATED = re.compile(rf"([-(]?(?:{UNITS}))?\W{{0,3}}\d[\d.,'\u2019\s]*\D{{0,8}}")


def number(cell: str, decimal: str = ".") -> float:
    """The value of a cell, or NaN if it is not a number."""
    if not _MAY_BE_NUMBER.fullmatch(cell):
        return np.nan
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    # Python reads 1_2 as twelve.
    if "_" not in cell and not (decimal == "," and "." in cell):
        with suppress(ValueError):
            return float(cell.replace(decimal, "."))
    return np.nan


def numbers(cells: Array, decimal: str = ".") -> Array:
    """The value of each cell, or NaN. They are converted at once where all are plain numbers."""
    if cells.dtype != object:
        return cells.astype(float)
    text = "\0".join(cells)
    if "_" not in text and not (decimal == "," and "." in text):
        with suppress(ValueError):
            plain = text.replace(decimal, ".").split("\0")
            return np.array([cell or "nan" for cell in plain], float).reshape(len(cells))
    values = {cell: number(cell, decimal) for cell in set(filter(_MAY_BE_NUMBER.fullmatch, cells))}
    return np.fromiter(map(values.get, cells, repeat(np.nan)), float, len(cells))


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return not (math.isnan(number(cell, ".")) and math.isnan(number(cell, ",")))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark of a missing value."""
    return cell not in MISSING and not is_number(cell)


def are_meant_as_numbers(filled: Array) -> bool:
    """Whether the filled cells of a column are meant as amounts, even if some are not numbers."""
    sample = filled[:: len(filled) // FEW_CELLS + 1]
    if all(map(is_number, sample)):
        return True
    counts = Counter(filled)
    numeric = list(filter(is_number, filter(_MAY_BE_NUMBER.fullmatch, counts)))
    most_cells_numeric = 2 * sum(counts[cell] for cell in numeric) > len(filled)
    many_values_numeric = len(numeric) >= max(3, len(counts) / 5)
    if most_cells_numeric or many_values_numeric:
        return True
    # A few decorated numbers, like 1st, 2nd and 3rd, are levels. Many are measurements.
    decorated = list(filter(_DECORATED.fullmatch, counts))
    return len(decorated) > max(FEW_CELLS, len(counts) / 2)


def counts_up(cells: Iterable[str]) -> bool:
    """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    cells = list(cells)
    start = 0 if cells[:1] == ["0"] else 1
    return all(cell == str(i) for i, cell in enumerate(cells, start))


def numbers_rows(values: Array) -> bool:
    """Whether the values are row numbers: 0, 1, 2, ... or 1, 2, 3, ..., in any order."""
    return bool(are_row_numbers(values[:, None])[0])


def are_row_numbers(matrix: Array) -> Array:
    """Mark the columns that hold row numbers. Fewer than `FEW_CELLS` may count up by chance."""
    n = len(matrix)
    lowest = matrix.min(axis=0)
    marks: Array = np.isin(lowest, (0, 1)) & (matrix.max(axis=0) == lowest + n - 1)
    steps = np.sort(matrix[:, marks], axis=0) - lowest[marks]
    marks[marks] = (steps == np.arange(n)[:, None]).all(axis=0)
    return marks & (n >= FEW_CELLS)
