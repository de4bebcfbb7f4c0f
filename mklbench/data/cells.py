"""What the text of a cell means: a number or a word."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.levels import MISSING

_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'\s]\d{3})+(,\d*)?"),
}
# A number with something around it, such as 12%, $5, (3.1), <0.01 or 7 kg.
_DECORATED = re.compile(r"\W{0,3}\d[\d.,'\s]*\D{0,8}")


def number(cell: str, decimal: str = ".") -> float:
    """The value of a cell, or NaN if it is not a number."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    # Python reads 1_2 as twelve.
    if "_" not in cell and not (decimal == "," and "." in cell):
        with suppress(ValueError):
            return float(cell.replace(decimal, "."))
    return np.nan


def numbers(cells: Array, decimal: str = ".") -> Array:
    """`number` of each cell, at once where they are all plain."""
    if cells.dtype != object:
        return cells.astype(float)
    text = "\0".join(cells)
    if "_" not in text and not (decimal == "," and "." in text):
        with suppress(ValueError):
            plain = text.replace(decimal, ".").split("\0")
            return np.array([cell or "nan" for cell in plain], float).reshape(len(cells))
    return np.array([number(cell, decimal) for cell in cells])


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return not (np.isnan(number(cell, ".")) and np.isnan(number(cell, ",")))


def is_word(cell: str) -> bool:
    return cell not in MISSING and not is_number(cell)


def is_decorated_number(cell: str) -> bool:
    return bool(_DECORATED.fullmatch(cell))


def counts_up(cells: Iterable[str]) -> bool:
    """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    cells = list(cells)
    return any(all(c == str(i) for i, c in enumerate(cells, start)) for start in (0, 1))


def numbers_rows(values: Array) -> bool:
    """Whether the values are 0 or 1 to n in some order, and too many for that to be chance."""
    n, low = len(values), values.min()
    return bool(n >= 5 and low in (0, 1) and (np.sort(values) == low + np.arange(n)).all())
