"""What the text of a cell means: a number, a label or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from mklbench.core.arrays import Array

# `None` is absent on purpose: it is a common name for a class.
MISSING = {"", "?", ".", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}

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
    return any(cells == [str(i + start) for i in range(len(cells))] for start in (0, 1))


def spell(value: float) -> str:
    """One spelling for each number, so that 1, 1.0 and +1 are the same label."""
    if value != value:
        return ""
    return str(int(value)) if float(value).is_integer() else str(value)


def fold(text: str) -> str:
    """What is left of a name or label without its case, stray spaces and final stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text


def natural(text: str) -> tuple[int, float, str]:
    """A sort key: numbers by value, then words."""
    value = number(text)
    return (1, 0, text) if np.isnan(value) else (0, value, text)


def levels_of(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels in their commonest spellings, whatever order the rows are in."""
    counts = Counter(label for label in labels if label)
    spellings: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(fold(label), label)
    return tuple(spellings[key] for key in sorted(spellings, key=natural))


def code(labels: Iterable[str], levels: tuple[str, ...]) -> Array:
    """Each label's position among the levels: -1 if it is not one, NaN if it is missing."""
    positions = {fold(level): float(i) for i, level in enumerate(levels)} | {"": np.nan}
    return np.array([positions.get(fold(label), -1.0) for label in labels])
