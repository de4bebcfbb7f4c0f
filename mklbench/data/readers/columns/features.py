"""The features of the training tables: those columns that pass the guards, as one matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.guards.choices import Choices, Reason
from mklbench.data.guards.screening import Screening, left_out_notes, screen
from mklbench.data.guards.table import ColumnRef, strings_of
from mklbench.data.readers.formats.files import same_file
from mklbench.data.readers.joining.joined import Joined
from mklbench.data.readers.table import Tables
from mklbench.data.source import Source
from mklbench.data.target_column import CodedTarget

# A table with this many columns that have no values, as when a wide view is absent, is kept sparse.
MAX_EMPTY_COLUMNS = 20_000
ROWS_AT_ONCE = 4096  # so few stay in the processor's cache while their columns are filled in

SparseBlock = tuple[list[int], Any]  # positions in the whole table, and a matrix of those columns


class TrainingFeatures(NamedTuple):
    """The training rows' features, with what the guards said of every column."""

    samples: Samples
    schema: Schema  # without groups and Gram matrices
    screening: Screening
    notes: list[str]


def read_features(
    joined: Joined,
    source: Source,
    choices: Choices,
    target: CodedTarget,
    roles: Mapping[ColumnRef, Reason],
) -> TrainingFeatures:
    """Read every column that passes the guards. Those in `roles` serve another purpose."""
    tables = joined.tables
    presumed = _presumed_no_features(tables, source)
    twin = _twin_view(tables)
    if twin:
        # The view's columns stand for those of --data, and so take over their roles.
        inherited = {(twin, j): reason for (view, j), reason in roles.items() if not view}
        roles = {**inherited, **roles}
        tables = {view: table for view, table in tables.items() if view}
    screening = screen(tables, choices, target, roles, presumed, joined.absent)
    left_out = left_out_notes(screening, tables, choices)
    with_features = {view for view, _ in screening.features}
    for view, table in tables.items():
        if view and view not in with_features:
            raise InputError(f"{table.path} leaves view {view!r} empty: {'; '.join(left_out)}")

    strings = strings_of(screening.features.values())
    values = _matrix(screening, tables, len(joined))
    samples = Samples(values, absent=screening.absent, strings=strings)
    schema = _schema(screening, tables, choices, source)
    return TrainingFeatures(samples, schema, screening, left_out + screening.notes)


def assemble(shape: tuple[int, int], dense: dict[int, Array], blocks: list[SparseBlock]) -> Any:
    """Build a table from single columns and sparse blocks, each given with its positions."""
    if not blocks and shape[1] - len(dense) < MAX_EMPTY_COLUMNS:
        table = np.empty(shape)
        for start in range(0, shape[0], ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            table[rows] = np.nan
            for k, values in dense.items():
                table[rows, k] = values[rows]
        return table
    given = np.array(list(dense.values())).reshape(-1, shape[0]).T
    # Put the blocks and the dense columns side by side, then move each column to its position.
    sparse_positions = [k for block_positions, _ in blocks for k in block_positions]
    positions = np.array(sparse_positions + list(dense), int)
    matrices = [matrix for _, matrix in blocks]
    stored = sparse.hstack([*matrices, sparse.csc_array(given)], "coo")
    return sparse.csr_array((stored.data, (stored.row, positions[stored.col])), shape)


def _twin_view(tables: Tables) -> str | None:
    """The view that is read from the same file as --data, or None if there is none."""
    for view, table in tables.items():
        if view and same_file(table.path, tables[""].path):
            return view
    return None


def _presumed_no_features(tables: Tables, source: Source) -> dict[ColumnRef, Reason]:
    """The columns that are no features because of the file that they are in."""
    presumed = {}
    if len(tables) > 1 or source.matrices:
        # Beside views, the rest of the target's table often holds other outcomes.
        for j, name in enumerate(tables[""].names):
            presumed["", j] = Reason.MEMBER if name in source.join.values() else Reason.IN_NO_VIEW
    for view, table in tables.items():
        reason = Reason.HEADER if table.texts else Reason.NO_MARKER
        presumed |= {(view, j): reason for j in table.aside}
    return presumed


def _matrix(screening: Screening, tables: Tables, n_rows: int) -> Any:
    """The features' values, which are sparse if any file's are."""
    dense = {}
    in_sparse: dict[str, dict[int, int]] = {}  # by view, from a feature's position to its column
    for k, ((view, j), typed) in enumerate(screening.features.items()):
        if typed is None:
            in_sparse.setdefault(view, {})[k] = j
        else:
            dense[k] = typed.values
    blocks = [
        (list(columns), tables[view].sparse_numbers(list(columns.values())))
        for view, columns in in_sparse.items()
    ]
    return assemble((n_rows, len(screening.features)), dense, blocks)


def _schema(screening: Screening, tables: Tables, choices: Choices, source: Source) -> Schema:
    """The features' columns, and which of them are covariates."""
    columns, covariates = [], []
    for k, ((view, j), typed) in enumerate(screening.features.items()):
        columns.append(Column(tables[view].names[j], view=view) if typed is None else typed.column)
        if j in choices.covariates[view]:
            covariates.append(k)
    return Schema(tuple(columns), covariates=tuple(covariates), missing=source.missing)
