"""Which columns say what sample a row is."""

import re
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np

from mklbench.data import cells
from mklbench.data.guards.subjects import MANY
from mklbench.data.levels import MISSING, whole
from mklbench.data.readers.formats.files import same_file
from mklbench.data.readers.joining.linking import overlap
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source

_WHO = "sample|patient|subject|participant|individual"
# The first names an id whatever the values are. The next two need many values, since `case` and
# `treatment_id` may be categories, and the last needs mostly distinct ones.
_NAMES = (
    re.compile(rf"(?i)(({_WHO})[\W_]?)?id|#?iid"),
    re.compile(rf"(?i)({_WHO}|case)([\W_]?(id|name|no\.?|number))?"),
    re.compile(r"(?i:.*[\W_]id|id[\W_].*|#?fid)|.*[a-z]I[Dd]"),
    re.compile(r"(?i)name|barcode|index|row([\W_]?(id|names?|no\.?|number))?|#"),
)


def is_id_name(name: str) -> bool:
    return _rank(name) < len(_NAMES)


def _rank(name: str) -> int:
    return next((i for i, pattern in enumerate(_NAMES) if pattern.fullmatch(name)), len(_NAMES))


def id_columns(table: RawTable) -> list[int]:
    """The columns whose names and values make them ids, the surest first."""
    found = []
    for j, name in enumerate(table.header or ()):
        if table.columns[j] is None or not (is_id_name(name) or is_row_label(table, j)):
            continue
        rank, few = _rank(name), 1 < len(set(table.text(j)) - MISSING) < MANY
        sure = rank == 0 or is_row_label(table, j) or (rank < 3 and not few)
        if is_discrete(table, j) and (sure or is_varied(table, j)):
            found.append((rank, j))
    return [j for _, j in sorted(found)]


def is_row_label(table: RawTable, j: int) -> bool:
    """Whether it is the nameless first column that pandas and R write."""
    return j == 0 and table.header is not None and table.header[0] in ("", "Unnamed: 0")


def is_row_number(table: RawTable, j: int) -> bool:
    """Such a column of 0, 1, 2, ... tells a row's place, and may have nothing to do with ids."""
    return is_row_label(table, j) and cells.counts_up(table.text(j))


def is_discrete(table: RawTable, j: int) -> bool:
    values = cells.numbers(table.column(j), table.decimal)
    return not (values[np.isfinite(values)] % 1).any()


def is_varied(table: RawTable, j: int) -> bool:
    """Whether the values mostly differ. A few repeats are a fault to report, not a category."""
    filled = list(filter(None, table.text(j)))
    return len(set(filled)) > 0.7 * len(filled)


def is_distinct(table: RawTable, j: int) -> bool:
    dense = table.columns[j] is not None
    return dense and is_discrete(table, j) and len(set(table.text(j))) == len(table)


def keys_of(table: RawTable, option: str | None, reserved: Collection[int] = ()) -> list[int]:
    """The columns that can serve as the table's id, the surest first. `option` is --id."""
    if option == "none":
        return []
    if option and (given := table.find(option)) is not None:
        return [given]
    found = [j for j in id_columns(table) if _rank(table.names[j]) == 0 or is_varied(table, j)]
    if table.columns[0] is not None and table.target != 0 and not table.is_array:
        if table.is_numeric(0):
            first = cells.numbers_rows(cells.numbers(table.column(0), table.decimal))
        else:
            first = is_varied(table, 0) and len(table) >= (5 if is_distinct(table, 0) else 10)
        found += [0] if first else []
    return [j for j in dict.fromkeys(found) if j not in reserved and not is_row_number(table, j)]


def key_pair(
    tables: tuple[RawTable, RawTable],
    reserved: tuple[Collection[int], Collection[int]],
    option: str | None,
) -> tuple[int, int] | None:
    """The columns of two tables that have the most ids in common.

    Besides their keys, a first column or one that both name will do, if its values tell as much.
    """
    keys = [keys_of(table, option, taken) for table, taken in zip(tables, reserved)]
    named = [id_columns(table) for table in tables]

    def may_serve(side: int, j: int) -> bool:
        table = tables[side]
        if j in keys[side] or option == "none" or (option and table.find(option) is not None):
            return j in keys[side]
        if j in reserved[side] or is_row_number(table, j) or table.is_array:
            return False
        return j in named[side] or (is_distinct(table, j) and not twins)

    twins, shared = same_file(tables[0].path, tables[1].path), shared_columns(*tables)
    common = {}
    for j, k in [*product([*keys[0], *named[0], 0], [*keys[1], 0]), *shared]:
        if may_serve(0, j) and may_serve(1, k):
            one, other = set(ids_of(tables[0], j)), set(ids_of(tables[1], k))
            both, fewer = overlap(other, one), min(len(one), len(other))
            telling = 2 * both >= fewer and (fewer >= MANY or (j, k) in shared)
            if telling or (j in keys[0] and k in keys[1]):
                common[j, k] = both, len(one & other)
    return max(common, key=common.__getitem__, default=None)


def date_features(
    tables: Tables, reserved: Mapping[str, Collection[int]], source: Source
) -> dict[str, set[int]]:
    """By view, a first column of dates or durations that would pass for an id, and is none.

    It is one only if its name or --id says so, or if other files are joined on it.
    """
    lead, joining = tables[""], {""} if source.gram else set()
    for view in filter(None, tables):
        pair = key_pair((lead, tables[view]), (reserved[""], reserved[view]), source.id)
        if pair and lead.time(pair[0]) and tables[view].time(pair[1]):
            joining |= {"", view}
    found = {}
    for view, table in tables.items():
        named = 0 in id_columns(table) or (source.id and table.find(source.id) == 0)
        if table.time(0) and not named and view not in joining:
            found[view] = {0}
    return found


def shared_columns(one: RawTable, other: RawTable) -> list[tuple[int, int]]:
    """The dense columns that have the same name in both."""
    own = [j for j, name in enumerate(one.header or ()) if one.columns[j] is not None and name]
    found = [(j, other.named(one.names[j])) for j in own if cells.is_word(one.names[j])]
    return [(j, k) for j, k in found if k is not None and other.columns[k] is not None]


def ids_of(table: RawTable, j: int) -> list[str]:
    return list(map(whole, table.text(j)))
