"""Matrices among *members*, such as parents or drugs, which a column of the samples names."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data import cells
from mklbench.data.dataset import Dataset
from mklbench.data.guards.ids import ids_of
from mklbench.data.readers.grams.matrix import LabelledMatrix
from mklbench.data.readers.joining.id_matching import id_matches
from mklbench.data.readers.joining.joined import Joined, column_in
from mklbench.data.source import Source


def member_columns(
    matrices: dict[str, LabelledMatrix], train: Joined, source: Source
) -> dict[str, str]:
    """By the name of a matrix, the column that it is joined on, unless that is the samples' id.

    It is the column of --join, or else the only one that holds the matrix's labels.
    """
    unknown = sorted(source.join.keys() - matrices.keys())
    if unknown:
        raise InputError(f"--join names {some(unknown)}, but the matrices are {some(matrices)}")
    lead = train.tables[""]
    columns = {}
    for name, matrix in matrices.items():
        if name in source.join:
            columns[name] = lead.names[lead.require(source.join[name], "--join")]
            if not matrix.row_ids:
                raise InputError(f"{matrix.name} has no labels to join on {columns[name]!r}")
        elif matrix.row_ids and not _names_samples(matrix.row_ids, train, source):
            holding = _columns_holding(matrix.row_ids, train)
            if len(holding) > 1:
                raise InputError(
                    f"the ids of {matrix.name} are in the columns {some(holding)} of {lead.path}; "
                    f"choose one, as in --join {name}={holding[0]}"
                )
            if holding:
                columns[name] = holding[0]
    return columns


def members_in(sets: Sequence[Joined], column: str) -> list[str]:
    """The member that a column of --data names in each sample, or "" where it names none."""
    lead = sets[0].tables[""]
    j = lead.named(column)
    if j is None:
        raise InputError(f"{lead.path} lacks the column {column!r}, on which a matrix is joined")
    return [member for table, k in column_in(sets, ("", j)) for member in ids_of(table, k)]


def sharing_notes(data: Dataset, sets: Sequence[Joined], columns: Collection[str]) -> list[str]:
    """Say which members a test row may share with training rows, and how to keep them apart."""
    columns = list(dict.fromkeys(columns))
    shared = [name for name in columns if _may_be_shared(members_in(sets, name), data)]
    if not shared:
        return []
    names = " and ".join(map(repr, shared))
    note = f"test rows may share their {names} with training rows"
    if data.is_test is not None:
        return [note]
    remedy = f"--split-by {shared[0]} tests on new ones"
    if len(columns) == 2:
        remedy += f", and --split-by {','.join(columns)} on pairs of new ones"
    return [f"{note}, so the scores are for known ones ({remedy})"]


def _names_samples(labels: list[str], train: Joined, source: Source) -> bool:
    """Whether a matrix's labels are the samples' own ids, or numbers, which match by chance."""
    if not any(map(cells.is_word, labels)):
        return True
    ids = train.ids or []
    if len(set(ids)) < len(ids):
        return False  # an id that repeats names a member
    exact, loose = id_matches(ids, labels)
    return bool(exact) or any(source.id_suffix or not match.suffix for match in loose)


def _columns_holding(labels: list[str], train: Joined) -> list[str]:
    """The columns of --data most of whose values are among the labels."""
    lead = train.tables[""]
    holding = []
    for j, name in enumerate(lead.names):
        values = set() if lead.is_sparse(j) else set(ids_of(lead, j)) - {""}
        if 2 * len(values.intersection(labels)) > len(values):
            holding.append(name)
    return holding


def _may_be_shared(members: list[str], data: Dataset) -> bool:
    """Whether some member's rows may lie on both sides of a split."""
    if data.is_test is not None:
        sides = data.is_test
    elif data.members is not None:
        return False
    else:
        sides = np.arange(len(data)) if data.clusters is None else data.clusters
    return bool(pd.Series(sides).groupby(members).nunique().max() > 1)
