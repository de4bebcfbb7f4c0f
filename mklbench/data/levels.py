"""The one coder of categories, for files, DataFrames and saved models alike.

Declared levels are taken as written. In a column that nobody declared, spellings that differ only
in case, spaces or a final stop are one level, and so are 1, 1.0 and +1.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.labellings import as_they_come, first_rows

# `None` is absent on purpose: it is a common name for a class.
MISSING = frozenset(
    {"", "?", ".", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
)
UNSEEN = -1  # the code of a value that is none of the levels
_GENOTYPE = re.compile(r"(([a-z])[/|]?\2)+", re.I)  # pairs of one letter: Aa, A/a or AaBb
_WHOLE = re.compile(r"^\+?(-?\d+)([.,]0+)?$")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def label(value: Any) -> str:
    """Any cell as text, which is empty for None and NaN."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def labels_of(values: Iterable[Any], tidy: Callable[[str], str] = str) -> list[str]:
    """Each cell's `label`, after `tidy`. Each distinct value is worked on once."""
    cells: Any = values
    if getattr(cells, "dtype", object) == object:  # noqa: E721 (a dtype equals its type)
        # Objects that are equal, as 1 and True are, may have different labels.
        labels = list(cells)
        if set(map(type, labels)) != {str}:
            labels = list(map(label, labels))
        if tidy is str:
            return labels
        return list(map({text: tidy(text) for text in set(labels)}.__getitem__, labels))
    is_float = isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "f"
    codes = as_they_come(np.asarray(cells, float).view(np.int64) if is_float else cells)  # 0, -0
    distinct = cells.take(first_rows(codes))
    if isinstance(distinct, pd.Series):
        distinct = distinct.tolist()
    return list(np.array([tidy(label(value)) for value in distinct], object)[codes])


def fold(text: str) -> str:
    """What is left of a name or label without its case, stray spaces and final stop."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text


def whole(text: str) -> str:
    """Write a whole number plainly, so that +7 and 7.0 are 7. Any other text stays as it is."""
    return text if text.isalnum() else _WHOLE.sub(r"\1", text)


def natural_order(labels: Sequence[str]) -> list[int]:
    """The positions that sort labels with numbers first, by value, and then words."""
    by_text = sorted(range(len(labels)), key=labels.__getitem__)
    values = list(map(_value, labels))
    numbers = {i: values[i] or 0 for i in by_text if values[i] is not None}
    words = [i for i in by_text if values[i] is None]
    return sorted(numbers, key=numbers.__getitem__) + words


def naturally_sorted(labels: Iterable[str]) -> list[str]:
    """The distinct labels in their `natural_order`."""
    distinct = list(set(labels))
    return [distinct[i] for i in natural_order(distinct)]


def levels_of(values: Iterable[Any], declared: bool = False) -> tuple[str, ...]:
    """The distinct labels, each in its commonest spelling, whatever order the rows are in."""
    counts = Counter(filter(None, labels_of(values)))
    levels = sorted(counts)
    if not declared:
        key = _spelling_key(counts)
        commonest_first = sorted(levels, key=counts.__getitem__, reverse=True)
        spellings = {key(text): text for text in reversed(commonest_first)}
        levels = sorted(map(whole, spellings.values()))
    return tuple(levels[k] for k in natural_order(list(map(fold, levels))))


def by_spelling(labels: Sequence[str]) -> Array:
    """(n,) Numbers that are equal for the spellings of one undeclared level, and NaN for "".

    It is far quicker than `code` of `levels_of` on many levels, since it puts them in no order.
    """
    distinct = dict.fromkeys(filter(None, labels))
    keys = list(map(_spelling_key(distinct), distinct))
    first_with_key: dict[str, int] = {}
    numbers = dict(zip(distinct, map(first_with_key.setdefault, keys, range(len(keys)))))
    return np.fromiter(map(numbers.get, labels, repeat(np.nan)), float, len(labels))


def code(values: Iterable[Any], levels: tuple[str, ...], declared: bool = False) -> Array:
    """Each value's position among the levels: NaN if it is missing, and `UNSEEN` if it is new."""
    exact = {level: k for k, level in enumerate(levels)}

    @cache  # most values are written as their levels are, and need none of this
    def loosely() -> tuple[Callable[[str], str], dict[str, int], dict[Any, list[int]]]:
        """The key of a spelling, the level with each key, and the levels with each meaning."""
        key = _spelling_key(levels)
        by_meaning = defaultdict(list)
        for k, level in enumerate(levels):
            by_meaning[_meaning(level)].append(k)
        return key, {key(level): k for k, level in enumerate(levels)}, by_meaning

    def position(value: Any) -> float:
        """Find one value as it is written, or else by its spelling, or else by its meaning."""
        if isinstance(value, str) and value in MISSING:
            return np.nan
        key, by_key, by_meaning = loosely()
        text = label(value)
        alike = by_meaning.get(_meaning(text), [])
        # A number or a boolean has lost the spelling that it had in a file.
        if not isinstance(value, str) and len(alike) > 1:
            raise InputError(
                f"{text} may be the level {levels[alike[0]]!r} or {levels[alike[1]]!r}; "
                "give the column as text"
            )
        if text in exact:
            return exact[text]
        if text in MISSING:
            return np.nan
        if declared and isinstance(value, str):
            # A declared level must be spelt the same, but 7 and 7.0 stand in for each other.
            return exact.get(whole(text), exact.get(f"{text}.0", UNSEEN))
        if key(text) in by_key:
            return by_key[key(text)]
        return alike[0] if len(alike) == 1 else UNSEEN

    cells = values if isinstance(values, pd.Series) else np.fromiter(values, object)
    codes, distinct = pd.factorize(cells)
    # pandas codes None and NaN as -1, which picks the last entry.
    found = [exact[value] if value in exact else position(value) for value in distinct.tolist()]
    positions = np.array([*found, np.nan], float)
    return np.asarray(positions[codes])


def _spelling_key(labels: Collection[str]) -> Callable[[str], str]:
    """The function that gives all spellings of one undeclared level the same text."""
    genotypes = set(filter(_GENOTYPE.fullmatch, labels))  # in AA, Aa and aa, the case is the value
    has_mixed_case = not all(text.isupper() or text.islower() for text in genotypes)
    if len(genotypes) < len(labels) and not has_mixed_case:
        genotypes = set()  # such as the stages II and ii
    return lambda text: text if text in genotypes else whole(fold(text))


def _value(text: str) -> float | None:
    """A label's value, or None if it is no number."""
    if not _NUMBER.fullmatch(text):
        return None
    is_integer = text.lstrip("+-").isdecimal()
    return int(text) if is_integer else float(text)  # a long code does not survive as a float


def _meaning(text: str) -> str | float:
    """A label's value if it is a number, and otherwise its text as `fold` leaves it."""
    value = _value(text)
    return fold(text) if value is None else value
