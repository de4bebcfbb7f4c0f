"""The one coder of categories, for files, DataFrames and saved models alike.

Declared levels are taken as written. In a column that nobody declared, spellings that differ only
in case, spaces or a final stop are one level, and so are 1, 1.0 and +1.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError

# `None` is absent on purpose: it is a common name for a class.
MISSING = frozenset(
    {"", "?", ".", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
)
_GENOTYPE = re.compile(r"(([a-z])[/|]?\2)+", re.I)


def label(value: Any) -> str:
    """Any cell as text, which is empty for None and NaN."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def fold(text: str) -> str:
    """What is left of a name or label without its case, stray spaces and final stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text


def whole(text: str) -> str:
    """A whole number is the same after it has been through a column of floats."""
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", text)


def natural(text: str) -> tuple[int, float, str]:
    """A sort key: numbers by value, then words."""
    meaning = _meaning(text)
    return (1, 0, text) if isinstance(meaning, str) else (0, meaning, text)


def levels_of(values: Iterable[Any], declared: bool = False) -> tuple[str, ...]:
    """The distinct labels, each in its commonest spelling, whatever order the rows are in."""
    counts = Counter(filter(None, map(label, values)))
    spellings: dict[str, str] = {}
    key = str if declared else _key(counts)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings.setdefault(key(text), text if declared else whole(text))
    return tuple(sorted(spellings.values(), key=lambda level: (natural(fold(level)), level)))


def code(values: Iterable[Any], levels: tuple[str, ...], declared: bool = False) -> Array:
    """Each value's position among the levels: NaN if it is missing, and -1 if it is unseen."""
    exact = {level: k for k, level in enumerate(levels)}
    key = _key(levels)
    spelt = {key(level): k for k, level in enumerate(levels)}
    alike = defaultdict(list)
    for k, level in enumerate(levels):
        alike[_meaning(level)].append(k)

    def position(value: Any) -> float:
        text = label(value)
        near = alike.get(_meaning(text), [])
        # A number or a boolean has lost the spelling that it had in a file.
        if not isinstance(value, str) and len(near) > 1:
            raise InputError(
                f"{text} may be the level {levels[near[0]]!r} or {levels[near[1]]!r}; "
                "give the column as text"
            )
        if text in exact:
            return exact[text]
        if text in MISSING:
            return np.nan
        if declared and isinstance(value, str):
            return exact.get(whole(text), exact.get(f"{text}.0", -1))
        return spelt.get(key(text), near[0] if len(near) == 1 else -1)

    codes, distinct = pd.factorize(np.fromiter(values, object))
    return np.asarray(np.array([*map(position, distinct), np.nan], float)[codes])


def _key(labels: Collection[str]) -> Callable[[str], str]:
    """What the spellings of one undeclared level share. In AA, Aa and aa, the case is the value."""
    pairs = set(filter(_GENOTYPE.fullmatch, labels))
    if len(pairs) < len(labels) and all(pair.isupper() or pair.islower() for pair in pairs):
        pairs = set()  # such as the stages II and ii
    return lambda text: text if text in pairs else whole(fold(text))


def _meaning(text: str) -> str | float:
    """What is left of a label once a program has parsed it."""
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)  # a long code does not survive as a float
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(text)
    return fold(text)
