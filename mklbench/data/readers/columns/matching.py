"""The features of a known schema, found in the tables of a test set or of new samples."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.levels import code
from mklbench.data.readers.columns.features import assemble, empty_rows
from mklbench.data.readers.joining.join import Joined, join
from mklbench.data.readers.loading import upright
from mklbench.data.readers.table import RawTable, Tables, matches
from mklbench.data.source import Source


def names_by_view(schema: Schema) -> dict[str, dict[str, int]]:
    """Each view's names, with their positions in the schema."""
    views: dict[str, dict[str, int]] = {}
    for k, column in enumerate(schema.columns):
        views.setdefault(column.view, {})[column.name] = k
    return views


def join_like(tables: Tables, names: dict[str, list[str]], source: Source) -> Joined:
    """Join tables that should hold the columns `names` of the training data."""
    tables = {view: _upright(table, names.get(view, [])) for view, table in tables.items()}
    reserved = {view: _reserved(table, names.get(view, [])) for view, table in tables.items()}
    return join(tables, reserved, source)


def _upright(table: RawTable, names: list[str]) -> RawTable:
    if table.is_array and len(table.columns) != _training_width(names) == len(table):
        return table.transposed()
    return upright(table, [name for name in names if not name.isdecimal()])


def _reserved(table: RawTable, names: list[str]) -> set[int]:
    """The features and the target, which cannot be ids however much they look it."""
    if _training_width(names) and len(names) == len(table.columns):
        return set(range(len(names)))
    return {j for name in names if (j := table.named(name)) is not None}


def match(
    joined: Joined, schema: Schema, source: Source, needed: Collection[int]
) -> tuple[Samples, list[str]]:
    """A view with no table is absent. Of the others, only the `needed` columns must be there."""
    n, absent, notes = len(joined), dict(joined.absent), []
    spare = {place for spec in source.drop for place in matches(joined.tables, spec)} | joined.keys
    dense: dict[int, Array] = {}
    bulk = []
    for view, names in names_by_view(schema).items():
        if view not in joined.tables:
            absent |= {view: np.ones(n, bool)} if view else {}
            continue
        table = replace(joined.tables[view], missing=(*schema.missing, *source.missing))
        found = _positions(table, list(names), {j for owner, j in spare if owner == view})
        lacking = [name for name, k in names.items() if name not in found and k in needed]
        if table.libsvm:
            lacking = [name for name in lacking if not name.startswith("feature ")]
        if refused := [name for name in lacking if not {name, f"{view}:{name}"} & {*source.impute}]:
            hint = "check --header" if table.header else "it has no header"
            raise InputError(
                f"{table.path} lacks the columns {some(refused)}; {hint}, or if they were not "
                "measured, give them to --impute, which predicts less well without them"
            )
        in_bulk, read = {}, {}
        for name, j in found.items():
            column = schema.columns[k := names[name]]
            if table.columns[j] is None and not column.levels:
                in_bulk[k] = j
            else:
                read[k] = _values(table, j, column, source)
                if column.levels and (unseen := int((read[k] == -1).sum())):
                    notes.append(f"{name!r} has a new level in {count(unseen, 'row')}")
        if table.block is not None:
            bulk.append((list(in_bulk), table.sparse_numbers(list(in_bulk.values()))))
        if view and read and table.block is None:
            absent[view] = absent[view] | empty_rows([(schema.columns[k], read[k]) for k in read])
        dense |= read | {names[name]: np.full(n, np.nan) for name in lacking}
    return Samples(assemble((n, len(schema.columns)), dense, bulk), absent=absent), notes


def _values(table: RawTable, j: int, column: Column, source: Source) -> Array:
    if column.time:
        return table.days(j, column.time, source.date_order or column.date_order).values
    if not column.levels:
        return table.numbers(j, "correct it: the column was numeric in training")
    known = set(column.levels)  # where NA was a level, it stays one
    both = zip(table.text(j), table.labels(j, column.declared))
    labels = [cell if cell in known else label for cell, label in both]
    return code(labels, column.levels, column.declared)


def _training_width(names: list[str]) -> int | None:
    """How wide the training file was, if it had no header."""
    found = [re.fullmatch(r"column \d+ of (\d+)", name) for name in names]
    return int(found[0][1]) if found and found[0] and all(found) else None


def _positions(table: RawTable, names: list[str], spare: set[int]) -> dict[str, int]:
    """Where those of the names are that the table has."""
    own = set(names)
    found = {name: j for name in names if (j := table.named(name)) is not None}
    found = {
        name: j for name, j in found.items() if table.names[j] == name or table.names[j] not in own
    }
    if len(found) == len(names) or (width := _training_width(names)) is None:
        return found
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
