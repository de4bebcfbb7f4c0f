"""Which columns of the training tables are features, and their values."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data import cells
from mklbench.data.dataset import Column, Samples
from mklbench.data.guards import leaks
from mklbench.data.levels import MISSING, code, levels_of
from mklbench.data.readers.columns.target import Target, respelt
from mklbench.data.readers.formats.files import same_file
from mklbench.data.readers.joining.join import Joined
from mklbench.data.readers.joining.keys import id_columns
from mklbench.data.readers.table import Place, RawTable, Tables, select
from mklbench.data.source import Source

MAX_LEVELS = 20  # more levels than this, in under twice as many rows, are names or free text
FREE_TEXT, UNASKED = "mostly distinct text; --keep uses it", "in no view; --keep uses it"


class Choices(NamedTuple):
    """The columns that each option names, by view."""

    drop: dict[str, set[int]]
    categorical: dict[str, set[int]]
    covariates: dict[str, set[int]]
    keep: dict[str, set[int]]

    @classmethod
    def of(cls, tables: Tables, source: Source) -> "Choices":
        return cls(*(select(tables, getattr(source, f), f"--{f}") for f in cls._fields))

    def asked(self, view: str) -> set[int]:
        return self.categorical[view] | self.covariates[view] | self.keep[view]


class Features(NamedTuple):
    samples: Samples
    columns: tuple[Column, ...]
    places: list[Place]
    covariates: tuple[int, ...]
    left_out: dict[Place, str]  # with the reason
    notes: list[str]


def read_features(
    joined: Joined, source: Source, choices: Choices, target: Target, roles: dict[Place, str]
) -> Features:
    """`roles` holds the columns that serve another purpose, each with the reason to print."""
    tables, notes = joined.tables, list[str]()
    twin = next((v for v, t in tables.items() if v and same_file(t.path, tables[""].path)), None)
    if twin:
        roles = {(twin, j): why for (view, j), why in roles.items() if not view} | roles
    columns: dict[Place, Column] = {}
    left_out: dict[Place, str] = {}
    dense: dict[int, Array] = {}
    bulk, absent = [], dict(joined.absent)
    for view, table in tables.items():
        if twin and not view:
            continue
        asked = choices.asked(view)
        reasons = _excluded(joined, view, choices, source)
        reasons |= {j: why for (owner, j), why in roles.items() if owner == view}
        rest = [j for j in range(len(table.columns)) if j not in reasons]
        in_bulk = [j for j in rest if table.columns[j] is None and j not in asked]
        read = {}
        for j in sorted(set(rest).difference(in_bulk)):
            read[j] = _read(table, j, view, j in choices.categorical[view], source, notes)
            if why := _unfit(table, j, *read[j], j in asked, source):
                reasons[j] = why

        guarded = np.array([j for j in read if j not in reasons and j not in choices.keep[view]])
        matrix = np.array([read[j][1] for j in guarded]).reshape(-1, len(joined)).T
        copied = guarded[leaks.copies(matrix, target)].tolist()
        if in_bulk:
            copied += [in_bulk[k] for k in leaks.in_sparse(table.sparse_numbers(in_bulk), target)]
        reasons |= dict.fromkeys(copied, "copies the target")
        if view and not in_bulk:
            absent[view] = absent[view] | empty_rows([read[j] for j in read if j not in reasons])
        present = ~absent[view] if view else np.ones(len(joined), bool)
        for j in guarded[leaks.filled_for_one_class(matrix, target, present)].tolist():
            reasons.setdefault(j, "filled for one class only, which copies the target")

        left_out |= {(view, j): why for j, why in sorted(reasons.items())}
        kept = {j: k for k, j in enumerate((j for j in rest if j not in reasons), len(columns))}
        if view and not kept:
            why = "; ".join(_left_out(left_out, tables))
            raise InputError(f"{table.path} leaves view {view!r} empty: {why}")
        for j in kept:
            columns[view, j] = read[j][0] if j in read else Column(table.names[j], view=view)
        dense |= {kept[j]: read[j][1] for j in read if j in kept}
        if in_bulk := [j for j in in_bulk if j in kept]:
            bulk.append(([kept[j] for j in in_bulk], table.sparse_numbers(in_bulk)))
    return Features(
        Samples(assemble((len(joined), len(columns)), dense, bulk), absent=absent),
        tuple(columns.values()),
        list(columns),
        tuple(k for k, (view, j) in enumerate(columns) if j in choices.covariates[view]),
        left_out,
        _left_out(left_out, tables) + notes,
    )


def _excluded(joined: Joined, view: str, choices: Choices, source: Source) -> dict[int, str]:
    """The columns that need not even be read."""
    table, reasons = joined.tables[view], {}
    if not view and (len(joined.tables) > 1 or source.gram):
        reasons = dict.fromkeys(range(len(table.columns)), UNASKED)  # other outcomes, often
    reasons |= dict.fromkeys(table.aside, "not markers; --covariates or --keep uses them")
    reasons |= dict.fromkeys(id_columns(table) if source.id != "none" else (), "id")
    asked = choices.asked(view)
    reasons = {j: why for j, why in reasons.items() if j not in asked}
    return reasons | dict.fromkeys(choices.drop[view], "--drop")


def _read(
    table: RawTable, j: int, view: str, declared: bool, source: Source, notes: list[str]
) -> tuple[Column, Array]:
    name = table.names[j]
    time = "" if declared else table.time(j)
    if time:
        values, order = table.days(j, time, source.date_order)
        if order:
            notes.append(f"read the dates in {name!r} as {order}")
        return Column(name, view=view, time=time, date_order=order), values
    if not declared and table.is_numeric(j):
        remedy = "correct it; if the column holds codes and not amounts, give it to --categorical"
        return Column(name, view=view), table.numbers(j, remedy)
    labels, declared = table.labels(j, declared), declared or j in table.nominal
    levels = levels_of(labels, declared)
    notes += respelt(labels, levels, name)
    if "NA" in levels and j not in table.nominal:
        notes.append(f"took 'NA' in {name!r} as a level (--missing NA empties it)")
    return Column(name, levels, view, declared), code(labels, levels, declared)


def _unfit(
    table: RawTable, j: int, column: Column, values: Array, asked: bool, source: Source
) -> str:
    """Why the column cannot be a feature, if it cannot."""
    values, levels = values[~np.isnan(values)], len(column.levels)
    if not len(values):
        return "empty"
    if asked or column.time or j in table.nominal:
        return ""
    if levels > max(MAX_LEVELS, len(values) / 2) or levels == len(table) >= 5:
        return FREE_TEXT
    counting = not levels and len(values) == len(table) and cells.numbers_rows(values)
    return "row numbers; --keep uses it" if counting and source.id != "none" else ""


def empty_rows(read: Sequence[tuple[Column, Array]]) -> Array:
    """The rows that only pad a view. In a whole row of NA, that is no level."""
    empty = [np.isnan(values) for _, values in read]
    for cells_empty, (column, values) in zip(empty, read):
        if len(read) > 1 and column.levels:
            cells_empty |= np.isin(values, [k for k, v in enumerate(column.levels) if v in MISSING])
    return np.asarray(np.all(empty, axis=0))


def assemble(
    shape: tuple[int, int], dense: dict[int, Array], bulk: list[tuple[list[int], Any]]
) -> Any:
    """A table from single columns and sparse blocks, each with its place in it."""
    given = np.array(list(dense.values())).reshape(-1, shape[0]).T
    if not bulk and shape[1] < len(dense) + 20_000:  # a wide view that is absent needs no room
        table = np.full(shape, np.nan)
        table[:, list(dense)] = given
        return table
    places = np.array([k for part, _ in bulk for k in part] + list(dense), int)
    stored = sparse.hstack([*(block for _, block in bulk), sparse.csc_array(given)], "coo")
    return sparse.csr_array((stored.data, (stored.row, places[stored.col])), shape)


def _left_out(reasons: dict[Place, str], tables: Tables) -> list[str]:
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for (view, j), why in reasons.items():
        name = tables[view].names[j]
        names[why][f"{view}:{name}" if view and why != "id" else name] = None
    return [f"left out {some(labels, 8)} ({why})" for why, labels in names.items() if why]
