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
UNSEEN = -1  # the code of a value that is none of the levels
_GENOTYPE = re.compile(r"(([a-z])[/|]?\2)+", re.I)  # pairs of one letter: Aa, A/a or AaBb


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
    """Write a whole number plainly, so that +7 and 7.0 are 7. Any other text stays as it is."""
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", text)


def natural(text: str) -> tuple[int, float, str]:
    """The key that sorts labels with numbers first, by value, and then words."""
    meaning = _meaning(text)
    return (1, 0, text) if isinstance(meaning, str) else (0, meaning, text)


def levels_of(values: Iterable[Any], declared: bool = False) -> tuple[str, ...]:
    """The distinct labels, each in its commonest spelling, whatever order the rows are in."""
    counts = Counter(filter(None, map(label, values)))
    spellings: dict[str, str] = {}
    key = str if declared else _spelling_key(counts)
    commonest_first = sorted(counts, key=lambda text: (-counts[text], text))
    for text in commonest_first:
        spellings.setdefault(key(text), text if declared else whole(text))
    return tuple(sorted(spellings.values(), key=lambda level: (natural(fold(level)), level)))


def code(values: Iterable[Any], levels: tuple[str, ...], declared: bool = False) -> Array:
    """Each value's position among the levels: NaN if it is missing, and `UNSEEN` if it is new."""
    exact = {level: k for k, level in enumerate(levels)}
    key = _spelling_key(levels)
    by_spelling = {key(level): k for k, level in enumerate(levels)}
    by_meaning = defaultdict(list)
    for k, level in enumerate(levels):
        by_meaning[_meaning(level)].append(k)

    def position(value: Any) -> float:
        """Find one value as it is written, or else by its spelling, or else by its meaning."""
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
        if key(text) in by_spelling:
            return by_spelling[key(text)]
        return alike[0] if len(alike) == 1 else UNSEEN

    codes, distinct = pd.factorize(np.fromiter(values, object))
    # pandas codes None and NaN as -1, which picks the last entry.
    positions = np.array([*map(position, distinct), np.nan], float)
    return np.asarray(positions[codes])


def _spelling_key(labels: Collection[str]) -> Callable[[str], str]:
    """The function that gives all spellings of one undeclared level the same text."""
    genotypes = set(filter(_GENOTYPE.fullmatch, labels))  # in AA, Aa and aa, the case is the value
    has_mixed_case = not all(text.isupper() or text.islower() for text in genotypes)
    if len(genotypes) < len(labels) and not has_mixed_case:
        genotypes = set()  # such as the stages II and ii
    return lambda text: text if text in genotypes else whole(fold(text))


def _meaning(text: str) -> str | float:
    """A label's value if it is a number, and otherwise its text as `fold` leaves it."""
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)  # a long code does not survive as a float
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(text)
    return fold(text)
