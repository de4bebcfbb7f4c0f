"""The features of a known schema, found in the tables of a test set or of new samples."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count, some
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.guards.screening import empty_rows
from mklbench.data.guards.table import TypedColumn, strings_of, text_column
from mklbench.data.levels import UNSEEN, code
from mklbench.data.readers.columns.features import SparseBlock, assemble
from mklbench.data.readers.joining.join import join
from mklbench.data.readers.joining.joined import Joined
from mklbench.data.readers.joining.orientation import transposed, upright
from mklbench.data.readers.naming import columns_named
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source


def names_by_view(schema: Schema) -> dict[str, dict[str, int]]:
    """By view, the position in the schema of each column's name."""
    views: dict[str, dict[str, int]] = {}
    for k, column in enumerate(schema.columns):
        views.setdefault(column.view, {})[column.name] = k
    return views


def join_like(tables: Tables, names: dict[str, list[str]], source: Source) -> Joined:
    """Join tables that should hold, in each view, the columns `names` of the training data."""
    tables = {view: _upright(table, names.get(view, [])) for view, table in tables.items()}
    reserved = {view: _reserved(table, names.get(view, [])) for view, table in tables.items()}
    return join(tables, reserved, source)


def match(
    joined: Joined, schema: Schema, source: Source, needed: Collection[int]
) -> tuple[Samples, list[str]]:
    """Read the schema's columns from the tables, as samples and notes.

    A view with no table is absent. Of the others, only the `needed` columns must be there.
    """
    n = len(joined)
    absent = dict(joined.absent)
    dropped = {ref for spec in source.drop for ref in columns_named(joined.tables, spec)}
    dense: dict[int, Array] = {}
    blocks: list[SparseBlock] = []
    notes: list[str] = []
    strings: dict[float, str] = {}
    for view, names in names_by_view(schema).items():
        if view not in joined.tables:
            if view:
                absent[view] = np.ones(n, bool)
            continue
        limits = max(schema.columns[k].limits for k in names.values())  # one, for all its numbers
        missing = (*schema.missing, *source.missing)
        table = replace(joined.tables[view], missing=missing, limits=limits)
        spare = {j for owner, j in dropped | joined.keys if owner == view}
        positions = _positions(table, list(names), spare)
        lacking = [name for name, k in names.items() if name not in positions and k in needed]
        for name in _imputed(table, view, lacking, source):
            dense[names[name]] = np.full(n, np.nan)

        typed, in_sparse = {}, {}  # by position in the schema
        for name, j in positions.items():
            k = names[name]
            if table.is_sparse(j) and not schema.columns[k].levels:
                in_sparse[k] = j
            else:
                typed[k] = _read_like(table, j, schema.columns[k])
                dense[k] = typed[k].values
                notes += typed[k].notes
        strings |= strings_of(typed.values())
        if table.block is not None:
            blocks.append((list(in_sparse), table.sparse_numbers(list(in_sparse.values()))))
        elif view and typed:
            absent[view] = absent[view] | empty_rows(typed.values())
    values = assemble((n, len(schema.columns)), dense, blocks)
    return Samples(values, absent=absent, strings=strings), notes


def _upright(table: RawTable, names: list[str]) -> RawTable:
    """Transpose the table if the training columns, called `names`, are its rows."""
    width = _training_width(names)
    if table.is_array and len(table) == width and len(table.columns) != width:
        return transposed(table)
    return upright(table, [name for name in names if not name.isdecimal()])


def _reserved(table: RawTable, names: list[str]) -> set[int]:
    """The positions of the training columns, which are never ids however much they look it."""
    if _training_width(names) and len(names) == len(table.columns):
        return set(range(len(names)))
    return {j for j in map(table.named, names) if j is not None}


def _imputed(table: RawTable, view: str, lacking: list[str], source: Source) -> list[str]:
    """The `lacking` columns that are to be filled with NaN. Each must be named by --impute."""
    if table.libsvm:  # a feature that such a file never mentions is zero
        lacking = [name for name in lacking if not name.startswith("feature ")]
    allowed = set(source.impute)
    refused = [name for name in lacking if allowed.isdisjoint([name, f"{view}:{name}"])]
    if refused:
        hint = "check --header" if table.header else "it has no header"
        raise InputError(
            f"{table.path} lacks the columns {some(refused)}; {hint}, or if they were not "
            "measured, give them to --impute, which predicts less well without them"
        )
    return lacking


def _read_like(table: RawTable, j: int, column: Column) -> TypedColumn:
    """Read column j in the way that `column` was read in training."""
    if column.text:
        return text_column(column, table.strings(j))
    if column.time:
        return TypedColumn(column, table.days(j, column.time, column.date_order).values)
    if not column.levels:
        remedy = "correct it: the column was numeric in training"
        return TypedColumn(column, table.numbers(j, remedy, column.unit))
    known = set(column.levels)  # where NA was a level, it stays one
    text = table.text(j)
    label_of = dict(zip(text, table.labels(j, column.declared))) | {cell: cell for cell in known}
    labels = list(map(label_of.__getitem__, text))
    values = code(labels, column.levels, column.declared)
    unseen = int(np.count_nonzero(values == UNSEEN))
    notes = [f"{column.name!r} has a new level in {count(unseen, 'row')}"] if unseen else []
    return TypedColumn(column, values, notes)


def _training_width(names: list[str]) -> int | None:
    """The training file's width, as made-up names such as "column 3 of 5" tell it.

    Returns None unless all the names are made up, as they are when the file had no header.
    """
    made_up = [re.fullmatch(r"column \d+ of (\d+)", name) for name in names]
    if made_up and made_up[0] and all(made_up):
        return int(made_up[0][1])
    return None


def _positions(table: RawTable, names: list[str], spare: set[int]) -> dict[str, int]:
    """Where the table has each of the training columns, for those that it has.

    They go by name or, if training had no header, by position without the `spare` columns.
    """
    exact = set(names)
    by_name = {}
    for name in names:
        j = table.named(name)
        # A loose spelling must not take the column that has another feature's very name.
        if j is not None and (table.names[j] == name or table.names[j] not in exact):
            by_name[name] = j
    width = _training_width(names)
    if len(by_name) == len(names) or width is None:
        return by_name
    if len(table.columns) == width:
        return {name: int(name.split()[1]) - 1 for name in names}  # "column 3 of 5"
    everything = range(len(table.columns))
    for columns in (everything, [j for j in everything if j not in spare]):
        if len(columns) == len(names):
            return dict(zip(names, columns))
    raise InputError(
        f"{table.path} has {count(len(table.columns), 'column')}, but the training file had no "
        f"header, so they go by position: give all {width} columns as in training, or only the "
        f"{count(len(names), 'feature')} (--drop removes others)"
    )
