"""Which column says what sample a row is."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers import cells
from mklbench.data.readers.table import Table
from mklbench.data.readers.wording import some

# From the surest to the least sure. The first two never name a measurement, unlike "lipid".
_NAMES = (
    re.compile(r"(?i)(sample[\W_]?)?id"),
    re.compile(r"(?i:.*[\W_]id|id[\W_].*|(patient|subject|case|row)id)|.*[a-z]I[Dd]"),
    re.compile(r"(?i)(sample|patient|subject|case)([\W_]?(name|no\.?|number))?|name|barcode"),
    re.compile(r"(?i)|unnamed: 0|index|row([\W_]?(names?|no\.?|number))?|no\.?|#"),
)


def is_id_name(name: str) -> bool:
    return bool(name) and _rank(name) < len(_NAMES)


def _rank(name: str) -> int:
    return next((i for i, pattern in enumerate(_NAMES) if pattern.fullmatch(name)), len(_NAMES))


def id_columns(table: Table) -> list[int]:
    """The columns that are named like ids and hold no fractions, the surest first."""
    ranks = {j: _rank(name) for j, name in enumerate(table.header or ())}
    found = [
        j
        for j, rank in ranks.items()
        if rank < len(_NAMES)
        and (j == 0 or (table.header and table.header[j]))
        and _is_discrete(table, j)
        and (rank < 2 or _is_varied(table, j))
    ]
    return sorted(found, key=ranks.__getitem__)


def numbers_rows(values: Array) -> bool:
    """Whether the values are 0 or 1 to n in some order, and too many for that to be chance."""
    n, low = len(values), values.min()
    return bool(n >= 5 and low in (0, 1) and (np.sort(values) == low + np.arange(n)).all())


def _is_discrete(table: Table, j: int) -> bool:
    values = cells.numbers(table.columns[j], table.decimal)
    return not (values[np.isfinite(values)] % 1).any()


def _is_varied(table: Table, j: int) -> bool:
    """Whether the values mostly differ. A few repeats are a fault to report, not a category."""
    return len(set(table.text(j)) - {""}) > 0.7 * len(table)


def find_keys(
    tables: Sequence[Table],
    option: str | None,
    reserved: Sequence[Collection[int]],
    known: Collection[str] = (),
) -> list[int | None]:
    """Each table's id column, never a `reserved` one. `known` names ids found in other files."""
    if option == "none":
        return [None] * len(tables)
    given = [table.find(option) if option else None for table in tables]
    if option and tables and all(j is None for j in given):
        tables[0].require(option, "--id")
    # A first column that several files share by name is their key, whatever it is called.
    firsts = Counter(table.names[0] for table in tables if table.header)
    shared = {name for name, files in firsts.items() if files > 1 and cells.is_word(name)}
    return [
        _guess(table, taken, shared | set(known)) if j is None else j
        for table, taken, j in zip(tables, reserved, given)
    ]


def _guess(table: Table, reserved: Collection[int], shared: Collection[str]) -> int | None:
    if table.sparse:
        return None
    candidates = id_columns(table)
    distinct = len(set(table.text(0))) == len(table)
    if not table.is_numeric(0) and len(table) >= (5 if distinct else 10):
        candidates.append(0)
    if distinct and table.names[0] in shared and _is_discrete(table, 0):
        candidates.append(0)
    if numbers_rows(cells.numbers(table.columns[0], table.decimal)):
        candidates.append(0)
    sure = [j for j in candidates if _rank(table.names[j]) == 0]
    varied = [j for j in candidates if _is_varied(table, j)]
    return next((j for j in sure + varied if j not in reserved), None)


def ids_of(table: Table, j: int) -> list[str]:
    return [tidy(cell) for cell in table.text(j)]


def tidy(sample: str) -> str:
    """An id that went through a column of floats is still the same id."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", sample)


def repeated(ids: Sequence[str]) -> list[str]:
    return sorted(sample for sample, times in Counter(ids).items() if times > 1)


def locate(wanted: Sequence[str], ids: Sequence[str], path: str, what: str = "row") -> Array:
    """Where each wanted id is among a file's own."""
    if twice := repeated(ids):
        raise InputError(
            f"{path} has more than one {what} for the ids {some(twice)}; "
            "remove the repeats, or name the right column with --id"
        )
    positions = {sample: i for i, sample in enumerate(ids)}
    if missing := [sample for sample in wanted if sample not in positions]:
        raise InputError(
            f"{path} has no {what} for the ids {some(missing)} (its own include {some(ids, 2)}); "
            "add them or remove those samples, or name the right column with --id"
        )
    return np.array([positions[sample] for sample in wanted], int)
