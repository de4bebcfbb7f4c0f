"""The features of a known schema, found in the tables of a test set or of new samples."""

import re
from collections.abc import Collection

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Schema
from mklbench.data.readers import cells
from mklbench.data.readers.ids import find_keys
from mklbench.data.readers.join import Joined, Tables, join, matches
from mklbench.data.readers.table import Table
from mklbench.data.readers.wording import count, some
from mklbench.data.source import Source


def match(
    tables: Tables,
    schema: Schema,
    source: Source,
    *,
    sort: bool,
    options: tuple[str, str],
    known_ids: Collection[str] = (),
) -> tuple[Joined, Array]:
    """The joined tables and their features. `options` are those that gave the data and views."""
    names: dict[str, list[str]] = {view: [] for view in tables}
    for column in schema.columns:
        names.setdefault(column.view, []).append(column.name)
    for view in names.keys() - tables.keys():
        option = f"{options[1]} {view}=FILE" if view else f"{options[0]} FILE"
        raise InputError(f"the training data has the columns {some(names[view], 3)}: give {option}")

    spare: dict[str, set[int]] = {view: set() for view in tables}
    for spec in source.drop:
        for view, j in matches(tables, spec):
            spare[view].add(j)
    reserved = [_reserved(table, names[view], source) for view, table in tables.items()]
    joined = join(tables, find_keys(list(tables.values()), source.id, reserved, known_ids), sort)

    found = {}
    for view, table in tables.items():
        key = joined.keys[view]
        found[view] = _positions(table, names[view], spare[view] | ({key} - {None}))
    values = np.zeros((len(joined), len(schema.columns)))
    for k, column in enumerate(schema.columns):
        table, rows = tables[column.view], joined.rows[column.view]
        if (at := found[column.view][column.name]) is None:
            continue
        if column.levels:
            values[:, k] = cells.code(table.labels(at), column.levels)[rows]
            if unseen := int((values[:, k] == -1).sum()):
                joined.notes.append(f"{column.name!r} has a new level in {count(unseen, 'row')}")
        else:
            values[:, k] = table.numbers(at, "the column was numeric in training")[rows]
    return joined, values


def _reserved(table: Table, names: list[str], source: Source) -> set[int]:
    """The features and the target, which cannot be ids however much they look it."""
    if _training_width(names) and len(names) == len(table.columns):
        return set(range(len(names)))
    found = [table.named(name) for name in names]
    if source.target and (table.named(source.target) is not None or len(table.columns) == 1):
        found.append(table.find(source.target))
    return {j for j in found if j is not None}


def _training_width(names: list[str]) -> int | None:
    """How wide the training file was, if it had no header."""
    found = [re.fullmatch(r"column \d+ of (\d+)", name) for name in names]
    return int(found[0][1]) if found and found[0] and all(found) else None


def _positions(table: Table, names: list[str], spare: set[int | None]) -> dict[str, int | None]:
    found = {name: table.named(name) for name in names}
    missing = [name for name, j in found.items() if j is None]
    if not missing or (table.sparse and all(name.startswith("feature ") for name in missing)):
        return found
    width = _training_width(names)
    if width is None:
        hint = "check --header" if table.header else "it has no header"
        raise InputError(f"{table.path} lacks the columns {some(missing)}; {hint}")
    if len(table.columns) == width:
        return {name: int(name.split()[1]) - 1 for name in names}
    everything = range(len(table.columns))
    for columns in (everything, [j for j in everything if j not in spare]):
        if len(columns) == len(names):
            return dict(zip(names, columns))
    raise InputError(
        f"{table.path} has {count(len(table.columns), 'column')}, but the training file had no "
        f"header, so they go by position: give all {width} columns as in training, or only the "
        f"{count(len(names), 'feature')} (--drop removes others)"
    )
