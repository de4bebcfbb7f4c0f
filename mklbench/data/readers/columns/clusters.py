"""Which rows of the training and test files must stay on one side of a split."""

from collections.abc import Mapping, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.copies import merged
from mklbench.data.guards.choices import Choices, Reason
from mklbench.data.guards.clusters import cluster_codes, id_labels, linking_columns, together_note
from mklbench.data.guards.table import ColumnRef
from mklbench.data.levels import code, levels_of
from mklbench.data.readers.joining.joined import Joined, column_in
from mklbench.data.readers.naming import columns_named
from mklbench.data.source import Source


def read_clusters(
    sets: Sequence[Joined], roles: Mapping[ColumnRef, Reason], choices: Choices
) -> tuple[Array | None, list[str]]:
    """Number the rows of all `sets` alike within a cluster. Returns the numbers and a note.

    The clusters are those of --split-by, or else those of a repeated id and of a subject. If there
    are none, the result is None and no note.
    """
    train = sets[0]
    refs = sorted(ref for ref, reason in roles.items() if reason is Reason.SPLIT_BY)[:1]
    if refs:
        labellings = [_declared(sets, refs[0])]
    else:
        refs = linking_columns(train.tables, choices, train.keys, roles)
        labellings = [_by_id(sets, ref) for ref in refs]
    if not refs:
        return None, []
    clusters = merged(labellings) if len(labellings) > 1 else labellings[0]
    names = [train.tables[view].names[j] for view, j in refs]
    return clusters, [together_note(names, clusters)]


def split_columns(train: Joined, source: Source) -> list[str]:
    """The columns of --split-by: none, one, or the two members of a pair."""
    if not source.split_by:
        return []
    if columns_named(train.tables, source.split_by):
        return [source.split_by]  # a name may hold a comma
    specs = [spec.strip() for spec in source.split_by.split(",")]
    if len(specs) > 2:
        raise InputError("--split-by takes one column, or the two that name the members of a pair")
    return specs


def read_pairs(sets: Sequence[Joined], source: Source) -> tuple[Array | None, list[str]]:
    """(n, 2) Number the members of each pair, if --split-by names two columns, and give a note.

    A member has one number in both columns, since a line may be a mother and a father.
    """
    specs = split_columns(sets[0], source)
    if len(specs) < 2:
        return None, []
    if source.test:
        raise InputError("--test fixes the test rows, so --split-by cannot keep two columns apart")
    refs = sorted(columns_named(sets[0].tables, spec)[0] for spec in specs)
    labels = [label for ref in refs for label in _split_labels(sets, ref)]
    first, second = (sets[0].tables[view].names[j] for view, j in refs)
    note = (
        f"a test row shares neither its {first!r} nor its {second!r} with any training row, so "
        "each split leaves out about half of the rows"
    )
    return np.reshape(code(labels, levels_of(labels)).astype(int), (2, -1)).T, [note]


def _declared(sets: Sequence[Joined], ref: ColumnRef) -> Array:
    """Number the rows by the column of --split-by."""
    labels = _split_labels(sets, ref)
    return code(labels, levels_of(labels)).astype(int)


def _split_labels(sets: Sequence[Joined], ref: ColumnRef) -> list[str]:
    """The labels in a column of --split-by, which every row must have."""
    labels: list[str] = []
    for table, j in column_in(sets, ref):
        table_labels = table.labels(j)
        if "" in table_labels:
            raise InputError(
                f"{table.where(table_labels.index(''), j)}: the value of --split-by is missing"
            )
        labels += table_labels
    if len(levels_of(labels)) == 1:
        raise InputError(f"{table.path}: --split-by {table.names[j]!r} has only one value")
    return labels


def _by_id(sets: Sequence[Joined], ref: ColumnRef) -> Array:
    """Number the rows by an id column. Those of a test file that lacks it stand alone."""
    view, j = ref
    name = sets[0].tables[view].names[j]
    labels: list[str | None] = []
    for joined in sets:
        column = joined.find(view, name)
        labels += id_labels(*column) if column else [None] * len(joined)
    return cluster_codes(labels)
