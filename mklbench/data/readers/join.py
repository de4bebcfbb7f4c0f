"""Several tables of the same samples, brought into one row order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers.cells import counts_up, natural
from mklbench.data.readers.formats import read_table
from mklbench.data.readers.ids import ids_of, locate, repeated
from mklbench.data.readers.table import Table
from mklbench.data.readers.wording import some
from mklbench.data.source import Source

Tables = dict[str, Table]  # by view; that of `data` is ""


@dataclass(frozen=True)
class Joined:
    tables: Tables
    keys: dict[str, int | None]  # each table's id column
    rows: dict[str, Array]  # each table's row for each sample
    ids: list[str] | None
    notes: list[str]

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))


def read_tables(data: str | None, views: dict[str, str], source: Source) -> Tables:
    if "" in views:
        raise InputError(f"the view in {views['']} needs a name, as in --view NAME=FILE")
    paths = ({"": data} if data else {}) | views
    return {view: read_table(path, source) for view, path in paths.items()}


def select(tables: Tables, specs: Collection[str], option: str) -> dict[str, set[int]]:
    """The columns that an option means: VIEW:COLUMN in one file, COLUMN in all that have it."""
    chosen: dict[str, set[int]] = {view: set() for view in tables}
    for spec in specs:
        for view, j in matches(tables, spec) or _refuse(tables, spec, option):
            chosen[view].add(j)
    return chosen


def matches(tables: Tables, spec: str) -> list[tuple[str, int]]:
    view, _, column = spec.partition(":")
    if view and view in tables and (j := tables[view].find(column)) is not None:
        return [(view, j)]
    return [(view, j) for view, table in tables.items() if (j := table.find(spec)) is not None]


def _refuse(tables: Tables, spec: str, option: str) -> list[tuple[str, int]]:
    if len(tables) == 1:
        next(iter(tables.values())).require(spec, option)
    paths = ", ".join(table.path for table in tables.values())
    raise InputError(f"none of {paths} has a column {spec!r} for {option}")


def join(tables: Tables, keys: Sequence[int | None], sort: bool) -> Joined:
    """The first table says which samples there are. `sort` puts them in the order of their ids."""
    key = dict(zip(tables, keys))
    ids = {view: ids_of(tables[view], j) for view, j in key.items() if j is not None}
    notes = [note for table in tables.values() for note in table.notes]
    lead = next(iter(tables))
    if len(ids) < len(tables):
        _check_positional(tables, ids)
        if len(tables) > 1:
            notes.append("files joined by position")
        rows = {view: np.arange(len(table)) for view, table in tables.items()}
        return Joined(tables, key, rows, ids.get(lead), notes)

    order = sorted(ids[lead], key=natural) if sort else ids[lead]
    if len(tables) == 1 and ("" in order or repeated(order)):
        # Nothing is joined on them, and repeated measurements are ordinary.
        notes.append(
            f"the ids {some(repeated(order) or [''])} are repeated or empty "
            "(--split-by keeps a sample's rows together)"
        )
        return Joined(tables, key, {lead: np.arange(len(order))}, ids[lead], notes)
    rows = {}
    for view, j in key.items():
        if j is not None and "" in ids[view]:
            raise InputError(f"{tables[view].where(ids[view].index(''), j)}: the id is missing")
        rows[view] = locate(order, ids[view], tables[view].path)
        if extra := sorted(set(ids[view]) - set(order), key=natural):
            notes.append(
                f"left out the ids {some(extra)} of {tables[view].path} "
                f"(not in {tables[lead].path})"
            )
    return Joined(tables, key, rows, order, notes)


def _check_positional(tables: Tables, ids: dict[str, list[str]]) -> None:
    """Position is safe only if no file orders its rows by anything else."""
    plain = next(table for view, table in tables.items() if view not in ids)
    for view, table in tables.items():
        if view in ids and not counts_up(ids[view]):
            raise InputError(
                f"{table.path} has sample ids, such as {ids[view][0]!r}, but {plain.path} has "
                "none; name the id column with --id, or give --id none to join by position"
            )
        if len(table) != len(plain):
            raise InputError(
                f"{table.path} has {len(table)} rows and {plain.path} has {len(plain)}, with no "
                "ids to join them on; name the id column with --id, or check --header"
            )
