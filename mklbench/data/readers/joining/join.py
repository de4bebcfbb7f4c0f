"""Joining several tables of the same samples: on their ids, or else by position."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import cells
from mklbench.data.guards import ids
from mklbench.data.guards.subjects import MANY_VALUES
from mklbench.data.readers.joining.id_matching import left_over, locate
from mklbench.data.readers.joining.joined import Joined
from mklbench.data.readers.joining.keys import KeyCandidates, key_pair, shared_columns
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.source import Source


def join(tables: Tables, reserved: Mapping[str, Collection[int]], source: Source) -> Joined:
    """Bring the tables into the row order of the first, which is called the lead.

    If the lead is the target's table, it says which samples there are. Otherwise they are those
    of any view. A `reserved` column is never taken for an id.
    """
    lead_view, *other_views = tables
    lead = tables[lead_view]
    candidates = {view: KeyCandidates(tables[view], reserved[view], source.id) for view in tables}
    pairs = {view: key_pair(candidates[lead_view], candidates[view]) for view in other_views}
    keys = {(view, columns.keys[0]) for view, columns in candidates.items() if columns.keys}
    lead_key = _lead_key(candidates[lead_view], pairs.values(), source)
    samples = None
    if lead_key is not None:
        keys.add((lead_view, lead_key))
        samples = ids.ids_of(lead, lead_key)

    notes = [note for table in tables.values() for note in table.notes]
    rows = {view: np.arange(len(table)) for view, table in tables.items()}
    by_position = []
    for view, pair in pairs.items():
        table = tables[view]
        if pair is None:
            _check_unkeyed(candidates[lead_view], candidates[view])
            by_position.append(table)
            continue
        lead_column, view_column = pair
        keys |= {(lead_view, lead_column), (view, view_column)}
        on_lead_key = lead_column == lead_key
        wanted = samples if samples and on_lead_key else ids.ids_of(lead, lead_column)
        view_ids = ids.ids_of(table, view_column)
        if wanted == view_ids:
            if len(set(view_ids)) < len(view_ids):
                _check_order(lead, table, source)  # rows with one id go by position
            continue
        _check_keyed(lead, table, pair)
        rows[view], matching_notes = locate(wanted, view_ids, table.path, source.id_suffix)
        if lead_view and on_lead_key:  # the lead is a view, so this view may add samples
            extra = np.setdiff1d(np.arange(len(table)), rows[view])
            samples = wanted + [view_ids[i] for i in extra]
            rows[view] = np.r_[rows[view], extra]
        notes += matching_notes + left_over(view_ids, rows[view], table.path)
    for one, other in combinations([lead, *by_position], 2):
        _check_order(one, other, source)
    if by_position:
        notes.append("files joined by position")

    n_samples = len(samples or lead)
    rows = {view: _extended(view_rows, n_samples) for view, view_rows in rows.items()}
    return Joined(
        tables={view: table.take(rows[view]) for view, table in tables.items()},
        ids=samples,
        positions=np.arange(n_samples),
        keys=frozenset(keys),
        absent={view: view_rows < 0 for view, view_rows in rows.items() if view},
        by_position=bool(by_position),
        notes=tuple(notes),
    )


def _lead_key(
    lead: KeyCandidates, pairs: Collection[tuple[int, int] | None], source: Source
) -> int | None:
    """The lead's column that names the samples, or None if it has none.

    It is the lead's surest key, or else a column that a view is joined on, or else its row numbers.
    """
    if lead.keys:
        return lead.keys[0]
    for pair in pairs:
        if pair:
            return pair[0]
    return 0 if source.find_ids and ids.is_row_number(lead.table, 0) else None


def _extended(rows: Array, n_samples: int) -> Array:
    """Add -1 for each sample that only a later view brought in."""
    return np.pad(rows, (0, n_samples - len(rows)), constant_values=-1)


def _check_keyed(lead: RawTable, table: RawTable, pair: tuple[int, int]) -> None:
    """Refuse keys with a gap, and row numbers that are off by one."""
    starts = set()
    for keyed, j in zip((lead, table), pair):
        text = keyed.text(j)
        if "" in text:
            raise InputError(f"{keyed.where(text.index(''), j)}: the id is missing")
        values = cells.numbers(keyed.column(j))
        if cells.numbers_rows(values):
            starts.add(values.min())
    if starts == {0, 1} and len(lead) == len(table):
        raise InputError(
            f"one of {lead.path} and {table.path} numbers its rows from 0 and the other from 1; "
            "number them alike, or give --id none if their rows are in the same order"
        )


def _check_unkeyed(lead: KeyCandidates, view: KeyCandidates) -> None:
    """Refuse to join a view by position if ids may have been missed, or its length is wrong."""
    # A bare or sparse matrix has no room for ids, so none can have been missed in it.
    if view.table.header and view.table.block is None and not view.table.has_no_ids:
        _refuse_lone_ids(lead, view.table)
    _refuse_lone_ids(view, lead.table)
    if len(view.table) != len(lead.table):
        raise InputError(
            f"{view.table.path} has {len(view.table)} rows and {lead.table.path} has "
            f"{len(lead.table)}, with no ids to join them on; name the id column with --id, or "
            "check --header"
        )


def _refuse_lone_ids(keyed: KeyCandidates, other: RawTable) -> None:
    """Refuse to join by position if one table has real ids, and `other` has none to match them.

    Ids that only count the rows are no obstacle.
    """
    if not keyed.keys:
        return
    sample_ids = keyed.table.text(keyed.keys[0])
    if cells.counts_up(sample_ids):
        return
    option = "--id 1" if ids.is_row_number(other, 0) else "--id"
    raise InputError(
        f"{keyed.table.path} has sample ids, such as {sample_ids[0]!r}, but {other.path} has none; "
        f"name the id column with {option}, or give --id none if their rows are in the same order"
    )


def _check_order(one: RawTable, other: RawTable, source: Source) -> None:
    """Refuse to join by position if a shared column has the same values in another order."""
    if not source.find_ids:
        return
    for j, k in shared_columns(one, other):
        name = one.names[j]
        in_one, in_other = one.text(j), other.text(k)
        # Two columns of few values, such as x1 in two views, can agree in their counts by chance.
        is_telling = (
            len(set(in_one)) >= MANY_VALUES or ids.is_id_name(name) or name in source.targets
        )
        if is_telling and in_one != in_other and sorted(in_one) == sorted(in_other):
            raise InputError(
                f"{one.path} and {other.path} have the column {name!r} in different orders; name "
                "the id column with --id, or sort them alike (--id none if it only shares a name)"
            )
