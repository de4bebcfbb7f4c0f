"""Which columns are features, and why each of the others is left out."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.wording import some
from mklbench.data import cells, events
from mklbench.data.batches import as_matrices
from mklbench.data.dataset import Column
from mklbench.data.guards import leaks
from mklbench.data.guards.choices import Choices, Reason
from mklbench.data.guards.ids import ROWS_IF_DISTINCT, id_columns
from mklbench.data.guards.table import ColumnRef, TypedColumn, ViewTable, text_column
from mklbench.data.levels import MISSING
from mklbench.data.target_column import CodedTarget

MAX_LEVELS = 20  # more levels than this, with under two rows each, are names or free text


@dataclass
class Screening:
    """The verdict on every column of some tables."""

    # In order. A sparse column is None, since those are read many at once.
    features: dict[ColumnRef, TypedColumn | None] = field(default_factory=dict)
    left_out: dict[ColumnRef, Reason] = field(default_factory=dict)
    absent: dict[str, Array] = field(default_factory=dict)  # by view, the rows that lack it
    notes: list[str] = field(default_factory=list)  # on how columns were read


def screen(
    tables: Mapping[str, ViewTable],
    choices: Choices,
    target: CodedTarget,
    roles: Mapping[ColumnRef, Reason],
    presumed: Mapping[ColumnRef, Reason],
    absent: Mapping[str, Array],
) -> Screening:
    """Sort the columns of each view's table into features and those that are left out.

    `roles` are the columns that serve another purpose. Those in `presumed` are no features unless
    the user asks for them. `absent` marks, by view, the rows that are already known to lack it.
    """
    result = Screening(absent=dict(absent))
    for view, table in tables.items():
        reasons = _other_outcomes(table, view, choices) if target.kind.is_censored else {}
        reasons |= _left_unread(table, view, choices, roles, presumed)
        candidates = [j for j in range(len(table.names)) if j not in reasons]
        dense = _read_dense(table, view, candidates, choices)
        reasons |= _unfit_columns(table, view, dense, choices)

        guarded = [j for j in candidates if j not in reasons and j not in choices.keep[view]]
        dense_guarded = {j: dense[j].values for j in guarded if j in dense}
        sparse_guarded = [j for j in guarded if j not in dense]
        for j in _copies(table, dense_guarded, sparse_guarded, target):
            reasons[j] = Reason.COPY

        # A row that lacks the view is no evidence on which class a column is filled for.
        lacking = absent.get(view, np.zeros(len(table), bool))
        if view:
            if len(dense) == len(candidates):  # no row of a sparse matrix is empty
                lacking = lacking | empty_rows([dense[j] for j in dense if j not in reasons])
            result.absent[view] = lacking
        for j in _filled_for_one_class(dense_guarded, target, present=~lacking):
            reasons.setdefault(j, Reason.ONE_CLASS)

        result.features |= {(view, j): dense.get(j) for j in candidates if j not in reasons}
        result.left_out |= {(view, j): reasons[j] for j in sorted(reasons)}
        result.notes += [note for typed in dense.values() for note in typed.notes]
    return result


def left_out_notes(
    screening: Screening, tables: Mapping[str, ViewTable], choices: Choices
) -> list[str]:
    """Name the columns that were left out, in one note for each reason."""
    names: dict[Reason, list[str]] = defaultdict(list)
    for (view, j), reason in screening.left_out.items():
        name = tables[view].names[j]
        # The views share their id column, so it is named once.
        names[reason].append(f"{view}:{name}" if view and reason is not Reason.ID else name)
    return [
        f"left out {some(dict.fromkeys(columns), 8)} ({reason.in_words(choices.style)})"
        for reason, columns in names.items()
        if reason is not Reason.TARGET
    ]


def is_free_text(column: Column, values: Array) -> bool:
    """Whether a column has so many levels that it holds names or comments, and no categories."""
    n_levels = len(column.levels)
    n_filled = np.count_nonzero(~np.isnan(values))
    all_differ = n_levels == len(values) >= ROWS_IF_DISTINCT
    return bool(all_differ or n_levels > max(MAX_LEVELS, n_filled / 2))


def empty_rows(columns: Collection[TypedColumn]) -> Array:
    """Mark the rows that have no value in any of a view's columns, and so lack the view."""
    empty = []
    for column, values, *_ in columns:
        is_empty = np.isnan(values)
        if len(columns) > 1 and column.levels:
            # NA can be a level, but not in a whole row of NA.
            marks = [k for k, level in enumerate(column.levels) if level in MISSING]
            is_empty |= np.isin(values, marks)
        empty.append(is_empty)
    return np.asarray(np.all(empty, axis=0))


def _other_outcomes(table: ViewTable, view: str, choices: Choices) -> dict[int, Reason]:
    """The times and events of other outcomes, which would give a survival time away."""
    paired = events.other_outcomes(table.names)
    return {j: Reason.OUTCOME for j in paired if not choices.is_asked(view, j)}


def _left_unread(
    table: ViewTable,
    view: str,
    choices: Choices,
    roles: Mapping[ColumnRef, Reason],
    presumed: Mapping[ColumnRef, Reason],
) -> dict[int, Reason]:
    """The columns that are left out before they are read, so that no cell of theirs is an error."""
    reasons = {j: reason for (owner, j), reason in presumed.items() if owner == view}
    if choices.find_ids:
        reasons |= dict.fromkeys(id_columns(table), Reason.ID)
    for j in choices.asked(view):
        reasons.pop(j, None)
    reasons |= dict.fromkeys(choices.drop[view], Reason.DROPPED)
    return reasons | {j: reason for (owner, j), reason in roles.items() if owner == view}


def _read_dense(
    table: ViewTable, view: str, columns: list[int], choices: Choices
) -> dict[int, TypedColumn]:
    """Read the dense `columns`, and any sparse one that is to be categorical or a covariate."""
    categorical = choices.categorical[view]
    made_dense = categorical | choices.covariates[view]
    typed = {}
    for j in columns:
        if j in choices.text[view]:
            typed[j] = text_column(Column(table.names[j], view=view), table.strings(j))
        elif j in made_dense or not table.is_sparse(j):
            typed[j] = table.read(j, view, j in categorical)
    return typed


def _unfit_columns(
    table: ViewTable, view: str, dense: dict[int, TypedColumn], choices: Choices
) -> dict[int, Reason]:
    """The columns whose values rule them out as features: empty, free text or row numbers."""
    empty, counting = [], []
    for batch, matrix in as_matrices({j: typed.values for j, typed in dense.items()}):
        empty += batch[np.isnan(matrix).all(axis=0)].tolist()
        counting += batch[cells.are_row_numbers(matrix)].tolist()
    reasons = {}
    for j in [*counting, *(j for j, typed in dense.items() if typed.column.levels)]:
        column, values, *_ = dense[j]
        if choices.is_asked(view, j) or column.time or table.is_declared(j):
            continue
        if column.levels:
            if is_free_text(column, values):
                reasons[j] = Reason.FREE_TEXT
        elif choices.find_ids:
            reasons[j] = Reason.ROW_NUMBERS
    return reasons | dict.fromkeys(empty, Reason.EMPTY)


def _copies(
    table: ViewTable, dense: dict[int, Array], in_sparse: list[int], target: CodedTarget
) -> list[int]:
    """The positions of the columns, dense or sparse, that copy the target."""
    positions = []
    for batch, matrix in as_matrices(dense):
        positions += batch[leaks.copies_target(matrix, target)].tolist()
    if in_sparse:
        is_copy = leaks.copies_target(table.sparse_numbers(in_sparse), target)
        positions += np.array(in_sparse)[is_copy].tolist()
    return positions


def _filled_for_one_class(
    dense: dict[int, Array], target: CodedTarget, present: Array
) -> list[int]:
    """The positions of the dense columns that have values for one class only."""
    positions = []
    for batch, matrix in as_matrices(dense):
        positions += batch[leaks.filled_for_one_class(matrix, target, present)].tolist()
    return positions
