"""Turning a table that has its samples in columns."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data import cells
from mklbench.data.guards import ids
from mklbench.data.levels import whole
from mklbench.data.readers.joining.id_matching import overlap
from mklbench.data.readers.joining.keys import keys_of
from mklbench.data.readers.stored import Stored, WrittenNumbers
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source


def upright(table: RawTable, names: Collection[str]) -> RawTable:
    """Turn the table if `names` run down its first column and not along its header."""
    if not names or table.block is not None or any(table.find(name) is not None for name in names):
        return table
    names_run_down = not set(table.text(0)).isdisjoint(names) and ids.is_varied(table, 0)
    return transposed(table) if names_run_down and len(table.first_line) > 1 else table


def facing_lead(tables: Tables, source: Source) -> Tables:
    """Transpose each view that has the samples of the target's table in its columns."""
    if len(tables) == 1:
        return tables
    lead = tables[""]
    candidates = []  # the ids in each column of the target's table that may name the samples
    if source.find_ids:
        columns = keys_of(lead, source.id)
        if 0 not in columns and ids.is_distinct(lead, 0):
            columns.append(0)
        candidates = [ids.ids_of(lead, j) for j in columns]
    return {
        view: _facing(table, candidates, len(lead)) if view else table
        for view, table in tables.items()
    }


def transposed(table: RawTable, names_column: int | None = 0) -> RawTable:
    """Swap rows and columns, for a file that has a column for each sample.

    The file's first line becomes a column of ids. The column `names_column` becomes the
    header, and if it is None the features have no names. An array or a sparse table has
    neither ids nor names, so all of its cells stay values.
    """
    notes = (*table.notes, f"took the columns of {table.path} as samples")
    if table.block is not None:
        return replace(table, columns=[None] * len(table), block=table.block.T.tocsc(), notes=notes)
    sample_columns = [j for j in range(len(table.columns)) if j != names_column or table.is_array]
    columns = _rows_as_columns(table, sample_columns)
    header = None
    if not table.is_array:
        names = [""] * len(table) if names_column is None else table.text(names_column)
        start = 0 if table.header else 1  # without a header, the first row is that of the ids
        ids = np.array(table.first_line, object)[sample_columns]
        header = ["id", *names[start:]]
        columns = [ids, *columns[start:]]
    return RawTable(
        table.path,
        header,
        columns,
        decimal=table.decimal,
        missing=table.missing,
        date_order=table.date_order,
        limits=table.limits,
        notes=notes,
    )


def _rows_as_columns(table: RawTable, columns: list[int]) -> list[Stored]:
    """Each row of these columns, as a column. They are all text if any of them is."""

    @cache
    def text() -> Array:
        return np.array([table.text(j) for j in columns], object)

    def cells_of(i: int) -> Array:
        return text()[:, i]

    stored = [table.columns[j] for j in columns]
    written = [each.values for each in stored if isinstance(each, WrittenNumbers)]
    if written and len(written) == len(stored):
        by_row = enumerate(np.array(written).T)
        return [WrittenNumbers(values, partial(cells_of, i)) for i, values in by_row]
    if any(table.column(j).dtype == object for j in columns):
        return list(text().T)
    return list(np.array([table.column(j) for j in columns], float).T)


def _facing(table: RawTable, candidates: list[list[str]], n_samples: int) -> RawTable:
    """Turn the table if its columns are the samples, whose ids are one of the `candidates`."""
    if table.is_array:
        is_sideways = len(table) != n_samples and len(table.columns) == n_samples
        return transposed(table) if is_sideways else table
    if table.block is not None:
        return table
    across = list(map(whole, table.first_line[1:]))
    if not _may_be_ids(across, table):
        return table
    for samples in candidates:
        if _ids_run_across(table, across, samples):
            return transposed(table, _names_column(table, samples))
    return table


def _may_be_ids(across: list[str], table: RawTable) -> bool:
    """Whether the cells of the first line could be ids."""
    if any(map(cells.is_word, across)):
        return True
    # Numbers match by chance, so they must differ, and the first column must hold names.
    return len(set(across)) == len(across) > 0 and ids.is_distinct(table, 0)


def _ids_run_across(table: RawTable, across: list[str], samples: list[str]) -> bool:
    """Whether the first line holds many of the samples' ids, and more than any key column does."""
    if cells.counts_up(across) and set(across) != set(samples):
        return False
    found_across = overlap(samples, across)
    most_possible = min(len(set(samples)), len(across))
    if found_across <= 1 or 2 * found_across < most_possible:
        return False
    columns = {*keys_of(table, None), 0}
    return all(found_across > overlap(samples, ids.ids_of(table, j)) for j in columns)


def _names_column(table: RawTable, samples: list[str]) -> int | None:
    """The column that holds the features' names in a table with samples in columns, or None.

    It is the first column, or else a last one of text, provided that no sample's id heads it.
    """
    first_line = table.first_line
    if not overlap(samples, [whole(first_line[0])]):
        return 0
    last = len(table.columns) - 1
    if not overlap(samples, [whole(first_line[last])]) and not table.is_numeric(last):
        return last
    return None
