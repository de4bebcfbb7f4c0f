"""Whether a table has its samples in columns, and so must be turned."""

from collections.abc import Collection

from mklbench.data import cells
from mklbench.data.guards import ids
from mklbench.data.levels import whole
from mklbench.data.readers.joining.id_matching import overlap
from mklbench.data.readers.joining.keys import keys_of
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source


def upright(table: RawTable, names: Collection[str]) -> RawTable:
    """Turn the table if `names` run down its first column and not along its header."""
    if table.block is not None or any(table.find(name) is not None for name in names):
        return table
    names_run_down = not set(table.text(0)).isdisjoint(names) and ids.is_varied(table, 0)
    return table.transposed() if names_run_down and len(table.first_line) > 1 else table


def facing_lead(tables: Tables, source: Source) -> Tables:
    """Transpose each view that has the samples of the target's table in its columns."""
    lead = tables[""]
    candidates = []  # the ids in each column of the target's table that may name the samples
    if source.find_ids:
        columns = keys_of(lead, source.id)
        if ids.is_distinct(lead, 0):
            columns.append(0)
        candidates = [ids.ids_of(lead, j) for j in columns]
    return {
        view: _facing(table, candidates, len(lead)) if view else table
        for view, table in tables.items()
    }


def _facing(table: RawTable, candidates: list[list[str]], n_samples: int) -> RawTable:
    """Turn the table if its columns are the samples, whose ids are one of the `candidates`."""
    if table.is_array:
        is_sideways = len(table) != n_samples and len(table.columns) == n_samples
        return table.transposed() if is_sideways else table
    if table.block is not None:
        return table
    across = list(map(whole, table.first_line[1:]))
    if not _may_be_ids(across, table):
        return table
    for samples in candidates:
        if _ids_run_across(table, across, samples):
            return table.transposed(_names_column(table, samples))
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
    found_down = max(overlap(samples, ids.ids_of(table, j)) for j in {*keys_of(table, None), 0})
    most_possible = min(len(set(samples)), len(across))
    return found_across > max(found_down, 1) and 2 * found_across >= most_possible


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
